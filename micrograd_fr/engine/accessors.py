"""Reading and writing the data and gradients of nodes from outside the engine."""

from collections.abc import Iterable, Sequence
from typing import Any

from . import tracing
from .coercion import as_float
from .finite_check import flush_array_elements, is_frozen
from .multi_output import Calls
from .value import Scalar, Value


def read_data(x: Scalar) -> float:
    """Return `x.data` for a Value, and `x` itself for a plain number."""
    return x.data if isinstance(x, Value) else x


def read_untraced(x: Scalar) -> float:
    """Like `read_data`, but hidden from the tracer. Only for checks that cannot change a result."""
    return x._data if isinstance(x, Value) else x


def read_all_data(values: Sequence[Value]) -> list[float]:
    """Return the data of each Value."""
    if tracing.listeners:
        tracing.report_read(*values)
    return [value._data for value in values]


def unpack_operands(
    xs: Sequence[Any],
) -> tuple[tuple[Scalar, ...], tuple[Value, ...], list[float]]:
    """Return the operands with their constants as floats, the Values among them, and all data."""
    operands = tuple(xs)
    try:
        return operands, operands, [x._data for x in operands]
    except AttributeError:  # some operands are plain numbers
        operands = tuple([x if isinstance(x, Value) else as_float(x) for x in operands])
        parents = tuple([x for x in operands if isinstance(x, Value)])
        return operands, parents, list(map(read_untraced, operands))


def assign_data(leaves: Sequence[Value], data: Iterable[float]) -> None:
    """Set the data of each leaf. The caller has validated the floats."""
    if tracing.listeners:
        tracing.report_read(*leaves)
    for leaf, scalar in zip(leaves, data):
        leaf._data = scalar
        leaf._was_assigned = True


def was_assigned(node: Value) -> bool:
    """Return whether the data of `node` has been set since its creation, as training does."""
    return hasattr(node, "_was_assigned")


def compute_leaf_gradients(root: Value) -> tuple[dict[Value, float], Calls]:
    """Run an unchecked backward pass that changes the `.grad` of no leaf.

    Returns:
        ∂root/∂leaf for every scalar leaf, and the calls whose arrays have yet to get theirs.
    """
    calls: Calls = {}
    order, leaves = root._topological_sort(calls)
    saved_grads = [leaf._grad for leaf in leaves]
    try:
        for leaf in leaves:
            leaf._grad = 0.0
        root._backpropagate(order)
        return {leaf: 0.0 if is_frozen(leaf) else leaf._grad for leaf in leaves}, calls
    finally:
        for leaf, grad in zip(leaves, saved_grads):
            leaf._grad = grad


def add_gradient(leaf: Value, contribution: float) -> None:
    """Add to the gradient of `leaf`, and record that a backward pass has reached it."""
    leaf._grad += contribution
    leaf._visit = True
    flush_array_elements([leaf])


def clear_gradients(leaves: Iterable[Value]) -> None:
    """Reset the leaves to their state before any backward pass."""
    for leaf in leaves:
        leaf.grad = 0.0
        leaf._visit = None
