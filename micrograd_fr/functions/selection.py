"""Branch-free selection. Unlike `if` and indexing, these functions compile to a single path."""

from collections.abc import Sequence
from math import isnan, nan
from typing import Any

from micrograd_fr.engine.accessors import read_untraced
from micrograd_fr.engine.coercion import as_float, is_sequence, numpy_hooks
from micrograd_fr.engine.rules import equal, gate, maximum, minimum
from micrograd_fr.engine.tracing import is_tracing
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.engine.variadic import define_variadic


def _compute_where(operands: Sequence[float]) -> float:
    if any(map(isnan, operands)):
        return nan
    condition, a, b = operands
    return a if condition else b


_where = define_variadic(
    "where",
    _compute_where,
    lambda xs: [0.0, 1 - equal(xs[0], 0.0), equal(xs[0], 0.0)],
    has_inactive_branch=True,
    decomposition=lambda condition, a, b: gate(a, condition) + gate(b, equal(condition, 0.0)),
)


def where(condition: Any, a: Any, b: Any) -> Any:
    """Select `a` or `b`. The inactive branch receives no gradient.

    Args:
        condition: A Boolean, number, Value or array. Any nonzero number counts as true.
        a: The result where `condition` is true.
        b: The result where `condition` is false.

    Returns:
        A float, a Value if any argument is one, or an array if any argument is one.

    >>> where(2 > 1, 10, 20)
    10.0
    """
    if any(getattr(x, "ndim", 0) for x in (condition, a, b)):
        return numpy_hooks.elementwise(where, condition, a, b)
    return _where((condition, a, b))


def clip(x: Any, low: Any = None, high: Any = None) -> Any:
    """Limit `x` to an interval. Exactly at a bound, `x` receives half of the gradient.

    Args:
        x: A number, Value or array.
        low: The lower bound, or None for no bound.
        high: The upper bound, or None for no bound.

    Returns:
        minimum(maximum(x, low), high).
    """
    if low is not None:
        x = maximum(x, low)
    if high is not None:
        x = minimum(x, high)
    return x


# The operands of a take node are the index, then every entry of the table.


def _compute_take(operands: Sequence[float]) -> float:
    return nan if any(map(isnan, operands)) else operands[1 + int(operands[0])]


def _compute_take_local_grads(operands: Sequence[Scalar]) -> list[Scalar]:
    index = operands[0]
    if isinstance(index, Value):
        return [0.0, *(equal(index, k) for k in range(len(operands) - 1))]
    local_grads: list[Scalar] = [0.0] * len(operands)
    local_grads[1 + int(index)] = 1.0
    return local_grads


_take = define_variadic("take", _compute_take, _compute_take_local_grads, has_inactive_branch=True)


def take(table: Any, index: Scalar) -> Any:
    """Look up table[index], where `index` may be a Value.

    Args:
        table: A list, tuple or array of entries or of rows.
        index: A whole number from 0 to len(table) − 1.

    Returns:
        The entry or row at `index`.

    Raises:
        ValueError: If `index` is fractional or out of range.

    >>> take([[1, 2], [3, 4]], Value(1))
    [3, 4]
    """
    index_data = read_untraced(index) if isinstance(index, Value) else as_float(index)
    if not (0 <= index_data < len(table) and index_data % 1 == 0):
        raise ValueError(
            f"take needs a whole index from 0 to {len(table) - 1}, got {index_data:g}. "
            "Number the entries from 0, and give the table one entry per possible index."
        )
    if isinstance(index, Value) and is_tracing():
        return _trace_take(table, index)
    return table[int(index_data)]


def _trace_take(table: Any, index: Value) -> Any:
    """Build take nodes with every entry as an operand, since a trace is reused for any index."""
    first_entry = table[0]
    if not is_sequence(first_entry):
        return _take((index, *table))
    row = [_trace_take(column, index) for column in zip(*table, strict=True)]
    return numpy_hooks.array(row) if hasattr(first_entry, "ndim") else type(first_entry)(row)
