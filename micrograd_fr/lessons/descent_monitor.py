"""Observation of a student's training loop, to explain why it does not learn."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
lazy from unittest.mock import patch


class DescentMonitor:
    """Records the data and the gradients of some weights at each call of `backward`.

    Args:
        weights: The nodes to train, of any engine, by name. The loop may replace them.
    """

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self._weights = weights
        self._initial_data = self._read("data")
        self._previous_data = self._initial_data
        self._previous_grads: list[float] | None = None
        self._has_stale_grads = False

    @contextmanager
    def observe_backward(self) -> Iterator[None]:
        """Wrap the `backward` method of the weights' class for the duration of the context."""
        node_class = type(next(iter(self._weights.values())))
        original_backward = node_class.backward

        def backward(*args: object, **kwargs: object) -> object:
            data = self._read("data")
            grads = self._read("grad")
            # Accumulating over examples is correct. Accumulating across an update is not.
            if data != self._previous_data and grads == self._previous_grads and any(grads):
                self._has_stale_grads = True
            result = original_backward(*args, **kwargs)
            self._previous_data = data
            self._previous_grads = self._read("grad")
            return result

        with patch.object(node_class, "backward", backward):
            yield

    def get_hint(self) -> str:
        """Return the likely cause of a low score, as a key of the translation catalog."""
        if self._previous_grads is None:
            return "Your function never calls backward()."
        if self._read("data") == self._initial_data:
            if not any(self._previous_grads):
                return "The weights receive no gradient. Compute the loss with nodes, not .data."
            return (
                "The weights have not changed. Write `weight.data -= …`, before resetting the "
                "gradients: `weight -= …` only creates a new node."
            )
        if self._has_stale_grads:
            return "The gradients accumulate from one step to the next. Reset them to zero."
        return "Check the sign and the size of the update, and the number of steps."

    def _read(self, attribute: str) -> list[float]:
        return [getattr(weight, attribute) for weight in self._weights.values()]
