"""The check around a backward pass: every leaf ends with a finite gradient, or none changes."""

from collections.abc import Iterable
from math import isfinite, sumprod
from typing import Any

from . import tracing
from .errors import GradientOverflow, describe_node, require_finite
from .graph import compute_checked_gradients, topological_order
lazy from .multi_output import Calls
lazy from .value import Value


class FiniteCheck:
    """Saves the leaves' gradients on entry, and checks them on exit.

    Arrays of parameters receive their gradients only after that check.
    """

    __slots__ = ("calls", "leaves", "root", "saved_grads")

    def __init__(self, root: Value, leaves: list[Value], calls: Calls) -> None:
        self.calls = calls
        self.root = root
        self.leaves = leaves

    def __enter__(self) -> None:
        if tracing.listeners:
            tracing.report_backward()
        if not isfinite(self.root._data):
            require_finite(self.root)
        self.saved_grads = [leaf._grad for leaf in self.leaves]
        try:
            sum(self.saved_grads)
        except TypeError:  # PyTorch users clear a gradient with None
            self._set_grads([grad or 0.0 for grad in self.saved_grads])

    def __exit__(self, error_type: object, _error: object, _traceback: object) -> None:
        try:
            # An inf or a NaN anywhere propagates to a leaf, so checking the leaves is enough. If
            # its square is finite, a sum is also too small to overflow the gradient of an array.
            grads = [leaf._grad for leaf in self.leaves]
            is_bounded = error_type is None and isfinite(sumprod(grads, grads))
            if is_bounded and (not self.calls or self._try_add_call_grads()):
                flush_array_elements(self.leaves)
                return
        except BaseException:  # after Ctrl-C, no sum may remain for the next pass to flush
            self._set_grads(self.saved_grads)
            raise
        self._set_grads(self.saved_grads)
        if error_type is None:
            self._retry_checked()

    def _try_add_call_grads(self) -> bool:
        """Add to the arrays of the multi-output calls, or return False if one could overflow."""
        for call, vjp in self.calls.items():
            if not call.are_array_grads_bounded(vjp.output_grads):
                return False
        for call, vjp in self.calls.items():
            call.add_array_grads(vjp.output_grads)
        return True

    def _retry_checked(self) -> None:
        """Repeat the pass without inactive branches, which may remove the NaN, or else raise."""
        nodes = topological_order(self.root)
        leaves = dict.fromkeys(node for node in nodes if node._op is None and not is_frozen(node))
        grads = compute_checked_gradients(self.root, checked=leaves)
        for leaf in leaves:
            grads[leaf] += leaf.grad or 0.0
            if not isfinite(grads[leaf]):
                raise GradientOverflow(
                    f"Adding to the earlier gradient ({leaf.grad!r}) of {describe_node(leaf)} "
                    f"gives {grads[leaf]!r}. Reset gradients between passes, with zero_grad()."
                )
        for node, grad in grads.items():
            node.grad = grad
        flush_array_elements(leaves)  # this adds 0, and marks their arrays as reached

    def _set_grads(self, grads: list[float]) -> None:
        for leaf, grad in zip(self.leaves, grads):
            leaf._grad = grad


def flush_array_elements(leaves: Iterable[Any]) -> None:
    """For each leaf that is an element of an array, move its `_grad` to that array's gradient.

    Its `.grad` is a property that reads the array, which is slow. So backward sums in its `_grad`
    slot, as for any node, and that slot is 0 between passes. See parameters/buffer.py.
    """
    for leaf in leaves:
        view = leaf._grad_view
        if view is not None:
            buffer = leaf.buffer
            if buffer.requires_grad:
                buffer.was_reached = True
                view[leaf.index] += leaf._grad
            leaf._grad = 0.0


def is_frozen(leaf: Value) -> bool:
    """Return whether `leaf` is a Parameter whose gradient is discarded."""
    return not getattr(leaf, "requires_grad", True)
