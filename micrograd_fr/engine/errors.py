"""Errors that name the operation at which a gradient stops being finite."""

from math import isfinite

from .rules import power
lazy from .value import Value


class GradientError(ArithmeticError):
    """A gradient would be infinite or undefined."""


class GradientOverflow(GradientError):
    """The derivative exists, but is too large for a float."""


def describe_node(node: Value) -> str:
    """Format a node for an error message."""
    if node._op is None:
        return f"the leaf {node.label} = {node._data!r}" if node.label else f"a leaf {node._data!r}"
    call = node._op.format_call([getattr(x, "_data", x) for x in node.operands])
    return f"{node.label} = {call}" if node.label else call


def require_finite(root: Value) -> None:
    """Raise GradientOverflow if `root` is inf or NaN, naming the first non-finite operation."""
    if isfinite(root._data):
        return
    origin = root
    while non_finite := [parent for parent in origin.parents if not isfinite(parent._data)]:
        origin = non_finite[0]
    raise GradientOverflow(
        f"Cannot differentiate a result of {root._data!r}, which comes from "
        f"{describe_node(origin)}. Scale the inputs down or, when training, use a smaller lr."
    )


def build_gradient_error(node: Value, parent: Value) -> GradientError:
    """Build the error for a gradient that becomes non-finite between `node` and `parent`."""
    edges = zip(node.parents, node._get_local_grads())
    if all(isfinite(local_grad) for other, local_grad in edges if other is parent):
        return GradientOverflow(
            f"The gradient overflows at {describe_node(node)}. "
            "Scale the inputs or the weights down."
        )
    return build_no_derivative_error(node, parent)


def build_no_derivative_error(node: Value, parent: Value) -> GradientError:
    """Build the error for a node whose local gradient in `parent` is not finite."""
    remedy = "Move away from this point, or add a small constant to the operand."
    if node._op is power.operation and parent is node._b and getattr(node._a, "_data", node._a) < 0:
        remedy = (
            "A power of a negative base has no derivative in its exponent: use a plain exponent, "
            "as in x ** 2."
        )
    return GradientError(f"{describe_node(node)} has no finite derivative. {remedy}")
