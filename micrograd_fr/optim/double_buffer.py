"""Memory for the result of a step, so that a step that fails changes nothing."""

from functools import cached_property

import numpy as np

from micrograd_fr._utils.data_validation import Array


class DoubleBuffer:
    """Two arrays that are used in turn. For a large model, allocating one costs more than a step.

    Args:
        state_shape: The shape of the optimizer's state.
    """

    def __init__(self, state_shape: tuple[int, ...]) -> None:
        self._state_count, self.weight_count = state_shape

    @cached_property
    def _arrays(self) -> list[Array]:
        """Allocated on demand, because the fused loop of `fit` does not need them."""
        return [np.zeros((1 + self._state_count, self.weight_count)) for _ in range(2)]

    def get_unused(self, state: Array) -> Array:
        """Return an array that does not hold `state`: a row for the weights, then a new state."""
        first, second = self._arrays
        return second if state.base is first else first
