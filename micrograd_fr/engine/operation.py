"""The definition of an operation, and the decorators that turn a rule into a function.

A local gradient is written with the package's own functions. On floats it gives the number that
backward uses. On Values it gives a graph, which can be differentiated again, printed or compiled.
It must therefore not branch on its operands: see `step` in rules.py.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, nan
from typing import TYPE_CHECKING, Any, Protocol, overload

from . import tracing
from .coercion import as_constant, numpy_hooks

# These modules import this one. mypy orders such a cycle only by TYPE_CHECKING.
if TYPE_CHECKING:
    from .value import Scalar, Value
else:
    lazy from .value import Scalar, Value

type Rule = Callable[..., Any]
"""A formula that accepts floats and Values alike."""

_allocate = object.__new__

# The built-in operations, by name. Those made by mg.primitive are not listed.
OPERATIONS: dict[str, Operation] = {}

# What `math` raises outside a function's domain. In a local gradient it is stored as NaN, so that
# the forward pass succeeds and only backward reports it.
DOMAIN_ERRORS = (ArithmeticError, ValueError)


@dataclass(frozen=True, eq=False)
class Operation:
    """One definition, shared by backward, higher orders, printed formulas and compiled code."""

    name: str
    apply: Rule
    """From operands to the result: a node if any operand is a Value, otherwise a float."""
    evaluate: Rule
    """From floats to the result."""
    local_gradients: Callable[[Sequence[Any], Any, Sequence[int]], Sequence[Any]]
    """From (operands, result, operand indices) to the local gradients there, as graphs."""
    arity: int | None
    """The number of operands; None for a variadic operation."""
    has_inactive_branch: bool = False
    """Whether a local gradient of 0 means "locally constant", as for a ReLU below 0."""
    is_kink: Rule | None = None
    """Whether these operands are at a point where the derivative does not exist."""
    bounds: tuple[float, float] = (-inf, inf)
    """The range of the result."""
    gain: float = 1.0
    """As an activation: the variance of a neuron's initial weights, times its input count."""
    decomposition: Rule | None = None
    """The same result from simpler operations, for the compiler."""
    numpy_name: str = ""
    """The name of the equivalent NumPy function."""
    symbol: str = ""
    """What drawings show, if not the name."""
    infix: bool = False
    display_gradient: Rule | None = None
    """From (operand, result) to the local gradient in its textbook form. For display only."""
    built_in: bool = True

    def __post_init__(self) -> None:
        if self.built_in:
            OPERATIONS[self.name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        if self.built_in:
            return _get_operation, (self.name,)
        return getattr, (self.apply, "operation")

    def format_call(self, operands: Sequence[float]) -> str:
        """Format the operation for an error message: `log(0.0)`, `(-2.0) ** 0.5`."""
        if self.infix:
            return f" {self.name} ".join(f"({x!r})" if x < 0 else repr(x) for x in operands)
        ellipsis = ", ..." if len(operands) > 6 else ""
        return f"{self.name}({', '.join(map(repr, operands[:6]))}{ellipsis})"

    def build_domain_error(
        self, error: Exception, operands: Sequence[float], has_parents: bool
    ) -> Exception:
        """Build an error of the same type as `error` that names the operation and its operands."""
        if has_parents:
            tracing.report_failure()
        call = self.format_call(operands)
        if isinstance(error, OverflowError):
            return OverflowError(f"{call} is too large for a float. Scale the operand down.")
        error_type = ZeroDivisionError if isinstance(error, ZeroDivisionError) else ValueError
        return error_type(
            f"{call} is undefined ({error}). Keep the operands in the domain of {self.name}."
        )


def _get_operation(name: str) -> Operation:
    return OPERATIONS[name]


def unary(local_grad: Rule, name: str = "", **fields: Any) -> Callable[[Rule], Unary]:
    """Return a decorator that extends a function of one float to Values and arrays.

    Args:
        local_grad: A formula in the operand x and the result y, or another unary operation.
        name: The operation's name. By default, that of the decorated function.
        **fields: Other fields of the `Operation`.
    """
    evaluate_grad = local_grad.operation.evaluate if hasattr(local_grad, "operation") else None

    def decorate(evaluate: Rule) -> Any:
        def apply(x: Any, /) -> Any:
            is_value = isinstance(x, Value)
            a = x._data if is_value else as_constant(x)
            if a is None:
                return numpy_hooks.elementwise(apply, x)
            if a != a:  # NaN propagates
                return x._make_node(op, nan, x, nan, None, None)
            try:
                y = evaluate(a)
            except DOMAIN_ERRORS as error:
                raise op.build_domain_error(error, [a], is_value) from None
            if not is_value:
                return y
            try:
                da = evaluate_grad(a) if evaluate_grad else local_grad(a, y)
            except DOMAIN_ERRORS:
                da = nan
            if type(x) is not Value:  # a subclass may override _make_node
                return x._make_node(op, y, x, da, None, None)
            node = _allocate(Value)  # every activation runs this, so it inlines _make_node
            node._op, node._data = op, y
            node._a, node._da = x, da
            node._grad = 0.0
            node._b = node._db = node._variadic = node._visit = None
            return node

        def build_local_gradients(xs: Sequence[Any], y: Any, _: Sequence[int]) -> list[Any]:
            return [local_grad(*xs) if evaluate_grad else local_grad(*xs, y)]

        op = Operation(
            name or evaluate.__name__, apply, evaluate, build_local_gradients, 1, **fields
        )
        return _wrap_rule(evaluate, op)

    return decorate


def binary(
    local_grad_a: Rule, local_grad_b: Rule, name: str = "", **fields: Any
) -> Callable[[Rule], Binary]:
    """Like `unary`, for two operands. Each local gradient is a formula in a, b and the result y."""

    def decorate(evaluate: Rule) -> Any:
        def apply(first: Any, second: Any, /) -> Any:
            first_is_value = isinstance(first, Value)
            second_is_value = isinstance(second, Value)
            a = first._data if first_is_value else as_constant(first)
            b = second._data if second_is_value else as_constant(second)
            if a is None or b is None:
                return numpy_hooks.elementwise(apply, first, second)
            try:
                y = evaluate(a, b) if a == a and b == b else nan  # NaN propagates
            except DOMAIN_ERRORS as error:
                has_parents = first_is_value or second_is_value
                raise op.build_domain_error(error, [a, b], has_parents) from None
            try:
                da = local_grad_a(a, b, y) if first_is_value else None
            except DOMAIN_ERRORS:
                da = nan
            if not second_is_value:
                return first._make_node(op, y, first, da, b, None) if first_is_value else y
            try:
                db = local_grad_b(a, b, y)
            except DOMAIN_ERRORS:
                db = nan
            return second._make_node(op, y, first if first_is_value else a, da, second, db)

        def build_local_gradients(xs: Sequence[Any], y: Any, indices: Sequence[int]) -> list[Any]:
            return [(local_grad_a, local_grad_b)[i](*xs, y) for i in indices]

        op = Operation(
            name or evaluate.__name__, apply, evaluate, build_local_gradients, 2, **fields
        )
        return _wrap_rule(evaluate, op)

    return decorate


def _wrap_rule(rule: Rule, op: Operation) -> Any:
    """Give `op.apply` the name and the source of `rule`, which help() and `??` then show."""
    function: Any = functools.update_wrapper(op.apply, rule)
    function.operation = op
    # The interpreter specializes bytecode for its callees, so each operation gets its own copy.
    function.__code__ = function.__code__.replace(co_name=rule.__name__)
    return function


class Unary(Protocol):
    """For type checkers: a function of a number, a Value or an array, or a method of Value."""

    operation: Operation

    @overload
    def __call__(self, x: Value, /) -> Value: ...
    @overload
    def __call__(self, x: float, /) -> float: ...
    @overload
    def __call__(self, x: Any, /) -> Any: ...
    def __get__(self, x: object, cls: type, /) -> Callable[[], Value]: ...


class Binary(Protocol):
    """Like `Unary`, with two operands."""

    operation: Operation

    @overload
    def __call__(self, a: Value, b: Scalar, /) -> Value: ...
    @overload
    def __call__(self, a: float, b: Value, /) -> Value: ...
    @overload
    def __call__(self, a: float, b: float, /) -> float: ...
    @overload
    def __call__(self, a: Any, b: Any, /) -> Any: ...
    def __get__(self, a: object, cls: type, /) -> Callable[[Scalar], Value]: ...
