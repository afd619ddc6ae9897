"""The interface that every back end implements."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from micrograd_fr._utils.data_validation import Array, all_finite
from micrograd_fr.compiler.lowering import LoweredProgram
from micrograd_fr.engine.accessors import read_all_data

EMPTY_ARRAY = np.zeros((0, 0))


def as_slice(indices: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """Return an equivalent slice if `indices` are consecutive, since NumPy copies that faster."""
    if len(indices) and (np.diff(indices) == 1).all():
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices


class Executor(ABC):
    """Runs a lowered program on many examples.

    An example's inputs are its row of X followed by its row of T. Where eager mode would raise,
    an executor returns NaN, and the caller then runs that example eagerly.

    Args:
        program: The program to run.
        addresses: For each uniform instruction, the index of its result in `memory`. The trained
            weights must come first.
        memory: The buffer of results.
        grads: The buffer of gradients, with the same layout.

    Attributes:
        weights: A view of the trained weights in `memory`.
        gradient: A view of their gradients.
        weight_indices: For each trained Value, in storage order, its index in `weights`.
    """

    def __init__(
        self,
        program: LoweredProgram,
        addresses: NDArray[np.intp],
        memory: Array,
        grads: Array,
    ) -> None:
        self.input_count = program.input_count
        self.output_count = len(program.outputs)
        self._memory = memory
        memory[addresses[list(program.constants)]] = list(program.constants.values())
        self._constant_addresses = addresses[list(program.trace.constants)]
        self._arrays = [
            (as_slice(addresses[start : start + buffer.size]), buffer.data)
            for buffer, start in program.trace.buffers.items()
        ]
        self._scalars = list(program.trace.captured)
        self._scalar_addresses = addresses[list(program.trace.captured.values())]
        self.weight_indices = addresses[program.trained]
        self._gradient_index = as_slice(self.weight_indices)
        self.weights = memory[: len(self.weight_indices)]
        self.gradient = grads[: len(self.weight_indices)]

    def load_constants(self, constants: dict[int, float]) -> None:
        """Load the constants of a trace that has the same structure as the program's."""
        self._memory[self._constant_addresses] = list(constants.values())

    def load_captured(self) -> None:
        """Load the current data of the captured Values."""
        memory = self._memory
        for index, data in self._arrays:
            memory[index] = data
        if self._scalars:
            data = np.fromiter(read_all_data(self._scalars), float, len(self._scalars))
            memory[self._scalar_addresses] = data

    def set_weights(self, weights: Array) -> None:
        """Use `weights` instead of the data of the trained Values, until `load_captured`."""
        self.weights[:] = weights

    def copy_gradient(self) -> Array:
        """Return the gradient in the storage order of the trained Values."""
        return np.array(self.gradient[self._gradient_index])

    def forward(self, X: Array, T: Array = EMPTY_ARRAY) -> Array:
        """Return the outputs for inputs `X` and targets `T`, with one row per example."""
        return self._evaluate_rows(X, T, EMPTY_ARRAY, EMPTY_ARRAY)

    def backward(
        self, X: Array, T: Array, output_grads: Array, inputs: bool
    ) -> tuple[Array, Array]:
        """Run both passes, and store the weights' gradient, summed over the rows, in `gradient`.

        Args:
            X: The inputs, with one row per example.
            T: The targets, likewise, or an empty array.
            output_grads: The gradient with respect to each output of each example.
            inputs: Whether to return the gradient with respect to the inputs.

        Returns:
            The outputs, and the gradient with respect to each example's inputs (or an empty array).
        """
        input_grads = np.empty((len(X), self.input_count)) if inputs else EMPTY_ARRAY
        self.gradient.fill(0)
        return self._evaluate_rows(X, T, output_grads, input_grads), input_grads

    def evaluate_point(self, point: Array, with_gradient: bool) -> Array | None:
        """Evaluate one example.

        Args:
            point: The inputs, as a 1-D array.
            with_gradient: Whether to append the gradient of the first output.

        Returns:
            The outputs and the optional gradient in one array, or None if any is not finite.
        """
        if with_gradient:
            results = np.hstack(self.backward(point[None], EMPTY_ARRAY, np.ones((1, 1)), True))[0]
        else:
            results = self.forward(point[None])[0]
        return results if all_finite(results) and not np.isnan(point).any() else None

    @abstractmethod
    def _evaluate_rows(self, X: Array, T: Array, output_grads: Array, input_grads: Array) -> Array:
        """Return the outputs and, unless `output_grads` is empty, run the backward pass.

        All arrays are 2-D. `input_grads` is filled in place, unless it is empty.
        """
