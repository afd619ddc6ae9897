"""Operations on any number of operands, such as dot. One node then holds a neuron's whole sum."""

from collections.abc import Sequence
from functools import cache
from itertools import compress
from math import nan
from typing import Any, NoReturn

from .coercion import as_float
from .operation import DOMAIN_ERRORS, Operation, Rule
from .value import Value

_allocate = object.__new__


def make_variadic_node(
    op: Operation, data: float, parents: tuple[Value, ...], local_grads: Sequence[float]
) -> Value:
    """Return the node for a result and local gradients that were computed elsewhere."""
    node = _allocate(Value)  # this runs once per neuron, so it inlines _make_node
    node._data = data
    node._grad = 0.0
    node._op = op
    node._variadic = parents, local_grads, parents
    node._a = node._da = node._b = node._db = node._visit = None
    return node


@cache
def make_first_order_operation(name: str, error_message: str) -> Operation:
    """Return an operation whose local gradients are plain floats. Higher orders raise TypeError."""

    def raise_error(*_: object) -> NoReturn:
        raise TypeError(error_message)

    class FirstOrderOperation(Operation):
        def __reduce__(self) -> tuple[Any, ...]:
            return make_first_order_operation, (name, error_message)

    return FirstOrderOperation(name, raise_error, raise_error, raise_error, None, built_in=False)


def define_variadic(name: str, evaluate: Rule, local_gradients: Rule, **fields: Any) -> Rule:
    """Define an operation. Both rules take one sequence, and so does the returned function."""

    def apply(operands: tuple[Any, ...]) -> Any:
        try:
            data = [x._data for x in operands]
            parents = operands
        except AttributeError:  # some operands are plain numbers
            is_value = [isinstance(x, Value) for x in operands]
            operands = _convert_constants(operands, is_value)
            data = [x if type(x) is float else x._data for x in operands]
            parents = tuple(compress(operands, is_value))
        try:
            result = evaluate(data)
        except DOMAIN_ERRORS as error:
            raise op.build_domain_error(error, data, bool(parents)) from None
        if not parents:
            return result
        try:
            local_grads = local_gradients(data)
        except DOMAIN_ERRORS:
            local_grads = [nan] * len(data)
        if parents is not operands:
            local_grads = list(compress(local_grads, is_value))
        edges = parents, local_grads, operands
        return parents[0]._make_node(op, result, None, None, None, None, edges)

    def build_local_gradients(operands: Sequence[Any], _: Any, indices: Sequence[int]) -> list[Any]:
        graphs = local_gradients(list(operands))
        return [graphs[i] for i in indices]

    op = Operation(
        name,
        apply=lambda *xs: apply(xs),
        evaluate=lambda *xs: evaluate(xs),
        local_gradients=build_local_gradients,
        arity=None,
        **fields,
    )
    apply.operation = op  # type: ignore[attr-defined]
    return apply


def _convert_constants(operands: tuple[Any, ...], is_value: list[bool]) -> tuple[Any, ...]:
    converted = [
        x if is_node or (type(x) is float and x == x) else as_float(x)
        for x, is_node in zip(operands, is_value)
    ]
    return tuple(converted)
