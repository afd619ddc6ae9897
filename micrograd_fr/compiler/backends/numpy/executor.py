"""Execute a lowered program with one NumPy array operation per instruction group."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from micrograd_fr._utils.data_validation import Array, all_finite
from micrograd_fr.compiler.backends.executor import EMPTY_ARRAY, Executor
from micrograd_fr.compiler.lowering import Group, LoweredProgram

from .group_operations import (
    Buffers,
    Elementwise,
    Gather,
    GroupOperation,
    MatrixProduct,
    Reduction,
    RowSelection,
)

ELEMENTS_PER_CHUNK = 2**17  # A varying buffer of this size stays in the CPU cache.
MIN_CHUNK_SIZE = 32
MAX_CHUNK_SIZE = 4096


class NumPyExecutor(Executor):
    """Runs a batch in chunks of examples.

    Args:
        program: A program lowered with `batched=True`.
    """

    def __init__(self, program: LoweredProgram) -> None:
        leaf_count = len(program.uniform_leaves)
        uniform_indices = list(chain(*program.uniform_groups))
        varying_indices = list(chain(range(program.input_count), *program.varying_groups))
        addresses = program.address_uniform_leaves()
        addresses[uniform_indices] = leaf_count + np.arange(len(uniform_indices))
        addresses[varying_indices] = np.arange(len(varying_indices))

        self._uniform_values = np.zeros((leaf_count + len(uniform_indices), 1))
        self._uniform_grads = np.zeros((leaf_count + len(uniform_indices), 1))
        super().__init__(program, addresses, self._uniform_values[:, 0], self._uniform_grads[:, 0])
        self._varying_count = len(varying_indices)
        cached_examples = ELEMENTS_PER_CHUNK // self._varying_count
        self._chunk_size = min(max(cached_examples, MIN_CHUNK_SIZE), MAX_CHUNK_SIZE)
        # The varying values, then their gradients.
        self._workspace = np.empty((2, self._varying_count * self._chunk_size))

        self._uniform_operations = [
            Elementwise(group, program, addresses) for group in program.uniform_groups
        ]
        self._varying_operations = [
            self._build_operation(group, program, addresses) for group in program.varying_groups
        ]
        self._backward_operations = [
            operation
            for operation in reversed(self._varying_operations)
            if operation.results.requires_grad
        ]
        self._outputs = RowSelection(program.outputs, program, addresses)

    def _build_operation(
        self, group: Group, program: LoweredProgram, addresses: NDArray[np.intp]
    ) -> GroupOperation:
        match program.get_opcode(group):
            case "neuron":
                return MatrixProduct(
                    group, program, addresses, self._uniform_values, self._uniform_grads
                )
            case "sum" | "inner":
                return Reduction(group, program, addresses)
            case "take":
                return Gather(group, program, addresses)
            case _:
                return Elementwise(group, program, addresses)

    def _evaluate_rows(self, X: Array, T: Array, output_grads: Array, input_grads: Array) -> Array:
        outputs = self._run_passes(X, T, output_grads, input_grads, mask_inactive=False)
        if len(output_grads) and not (all_finite(self.gradient) and all_finite(input_grads)):
            # As in the engine, masking is slower, so it is used only to retry.
            self._run_passes(X, T, output_grads, input_grads, mask_inactive=True)
        return outputs

    def _run_passes(
        self, X: Array, T: Array, output_grads: Array, input_grads: Array, mask_inactive: bool
    ) -> Array:
        outputs = np.empty((len(X), self.output_count))
        column_count = X.shape[1]
        runs_backward = len(output_grads) > 0
        if runs_backward:
            self._uniform_grads.fill(0)
        if not _try_forward(self._uniform_operations, (self._uniform_values, EMPTY_ARRAY)):
            return np.full_like(outputs, np.nan)

        for start in range(0, len(X), self._chunk_size):
            chunk = slice(start, start + self._chunk_size)
            example_count = len(X[chunk])
            workspace = self._workspace[:, : self._varying_count * example_count]
            varying_values, varying_grads = workspace.reshape(2, -1, example_count)
            values = self._uniform_values, varying_values
            grads = self._uniform_grads, varying_grads
            varying_values[:column_count] = X[chunk].T
            if T.size:
                varying_values[column_count : self.input_count] = T[chunk].T
            if not _try_forward(self._varying_operations, values):
                outputs[chunk] = np.nan  # The eager fallback finds which of these rows fails.
                continue
            outputs[chunk] = varying_values[self._outputs.rows].T
            if runs_backward:
                varying_grads.fill(0)
                with np.errstate(all="ignore"):
                    self._outputs.accumulate(grads, output_grads[chunk].T)
                    for operation in self._backward_operations:
                        operation.backward(values, grads, mask_inactive)
                if input_grads.size:
                    input_grads[chunk] = varying_grads[: self.input_count].T

        if runs_backward and self._uniform_operations:
            with np.errstate(all="ignore"):
                for operation in reversed(self._uniform_operations):
                    operation.backward(values, grads, mask_inactive)
        return outputs


def _try_forward(operations: Sequence[GroupOperation], values: Buffers) -> bool:
    """Run the forward pass, and return False if an operation is undefined or overflows."""
    try:
        with np.errstate(all="raise", under="ignore"):
            for operation in operations:
                operation.forward(values)
    except ArithmeticError, ValueError:
        return False
    return True
