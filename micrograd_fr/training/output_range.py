"""Interval arithmetic that bounds a model's output for all inputs and weights."""

from math import inf

from micrograd_fr.engine import Scalar, Value
from micrograd_fr.engine.operation import Operation
from micrograd_fr.engine.rules import ADD, MUL, NEG, SUB, divide, identity, power

type Interval = tuple[float, float]

_UNBOUNDED = (-inf, inf)
_ARITHMETIC_OPERATIONS = (ADD, SUB, NEG, MUL, divide.operation, power.operation, identity.operation)


def infer_output_range(output: Scalar, max_depth: int = 6) -> Interval:
    """Bound `output` from the last operations of its graph.

    Propagating through arithmetic shows, for example, that 1 / (1 + exp(−a)) is in [0, 1].

    Args:
        output: A node or a constant.
        max_depth: The number of arithmetic operations to propagate through.

    Returns:
        A lower and an upper bound, either of which may be infinite.
    """
    if not isinstance(output, Value):
        return output, output
    operation: Operation | None = output.operation
    if operation is None:
        return _UNBOUNDED
    if max_depth == 0 or operation not in _ARITHMETIC_OPERATIONS:
        return operation.bounds
    intervals = [infer_output_range(operand, max_depth - 1) for operand in output.operands]
    left, right = intervals[0], intervals[-1]
    if operation is ADD:
        return left[0] + right[0], left[1] + right[1]
    if operation is SUB:
        return left[0] - right[1], left[1] - right[0]
    if operation is NEG:
        return -left[1], -left[0]
    if operation is MUL:
        return _multiply_intervals(left, right)
    if operation is divide.operation:
        return _multiply_intervals(left, _invert_interval(right))
    if operation is power.operation:
        # Only x ** -1 is bounded here, because that is how micrograd writes division.
        return _invert_interval(left) if right == (-1, -1) else _UNBOUNDED
    return left  # identity


def _multiply_intervals(left: Interval, right: Interval) -> Interval:
    # As a bound, 0 × inf is 0, not NaN.
    products = [a * b if a and b else 0.0 for a in left for b in right]
    return min(products), max(products)


def _invert_interval(interval: Interval) -> Interval:
    low, high = interval
    return (1 / high, 1 / low) if low > 0 or high < 0 else _UNBOUNDED
