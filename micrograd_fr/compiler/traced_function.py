"""The calling convention of the functions that the compiler accepts."""

from collections.abc import Sequence
from typing import Any, Protocol

from micrograd_fr._utils.data_validation import Array


class TracedFunction(Protocol):
    """A function of one example.

    It receives its owner as an argument and must not store it: the owner holds the compilation
    cache, so a reference back to the owner would be a cycle.

    Targets are plain numbers in eager mode. Two optional attributes describe the other arguments:
    `takes_numbers` is True if the inputs replace plain numbers too, and `integer_indices` holds
    the indices, among the inputs followed by the targets, of the numbers that are ints. With
    `loss` and `replace_loss`, it can have the coefficients of coefficients.py.
    """

    @property
    def dependencies(self) -> Sequence[object]:
        """The user's functions and objects that the call uses, other than the owner."""

    def __call__(
        self, owner: Any, inputs: list[Any], targets: list[Any], /
    ) -> tuple[list[Any], Any]:
        """Evaluate one example.

        Args:
            owner: The model that the function belongs to, or None.
            inputs: The elements of one row of X, as Values or plain numbers.
            targets: The elements of one row of T, likewise.

        Returns:
            The outputs as a flat list, and their structure (a shape or a TreeDef).
        """


def get_row(array: Array, row_index: int) -> list[float]:
    """Return one row of a 2-D array as floats, or [] if the array is empty."""
    return array[row_index].tolist() if array.size else []
