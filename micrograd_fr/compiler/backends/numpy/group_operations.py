"""The forward and backward pass of each kind of instruction group, as NumPy array operations.

The results of varying instructions are the rows of one buffer, with a column per example. Those of
uniform instructions are the rows of a one-column buffer, so that broadcasting combines the two.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.compiler.lowering import Group, LoweredProgram, expand_matrix, find_matrix_layout
from micrograd_fr.compiler.opcodes import get_nonzero_grad_mask, get_operation

from .rules import build_forward_function, build_local_grad

type Buffers = tuple[Array, Array]  # (uniform, varying), so that `is_varying` is the index
type IndexArray = NDArray[np.intp]


class RowSelection:
    """The buffer rows of some instructions, which are either all uniform or all varying.

    Args:
        indices: The instruction indices. They may repeat.
        program: The program that they belong to.
        addresses: The buffer row of every instruction.
    """

    def __init__(
        self, indices: Sequence[int], program: LoweredProgram, addresses: NDArray[np.intp]
    ) -> None:
        self.is_varying = program.is_varying[indices[0]]
        self.requires_grad = any(map(program.requires_grad.__getitem__, indices))
        rows = addresses[list(indices)].tolist()
        self.rows: slice | IndexArray
        # For repeated rows: (sort order, distinct rows, start of each row's segment).
        self._segments: tuple[IndexArray, IndexArray, IndexArray] | None = None
        stride = rows[1] - rows[0] if len(rows) > 1 else 1
        if stride > 0 and rows == list(range(rows[0], rows[0] + stride * len(rows), stride)):
            self.rows = slice(rows[0], rows[-1] + 1, stride)  # A slice gives a view, not a copy.
        else:
            self.rows = np.array(rows)
            if len(set(rows)) < len(rows):
                order = np.argsort(self.rows, kind="stable")
                distinct_rows, starts = np.unique(self.rows[order], return_index=True)
                self._segments = order, distinct_rows, starts

    def read(self, buffers: Buffers) -> Array:
        """Return the selected rows of `buffers`: a view if they are evenly spaced, else a copy."""
        buffer = buffers[self.is_varying]
        return buffer[self.rows] if type(self.rows) is slice else buffer.take(self.rows, axis=0)

    def accumulate(self, grads: Buffers, contributions: Array) -> None:
        """Add `contributions` to the selected rows of `grads`, summing over examples if uniform."""
        if not self.is_varying:
            contributions = np.add.reduce(contributions, axis=1, keepdims=True)
        buffer = grads[self.is_varying]
        if type(self.rows) is slice:
            view = buffer[self.rows]
            view += contributions
        elif self._segments is None:
            buffer[self.rows] = self.read(grads) + contributions
        else:
            order, distinct_rows, starts = self._segments
            buffer[distinct_rows] += np.add.reduceat(contributions.take(order, axis=0), starts)


class GroupOperation(Protocol):
    """One group of instructions. Its result rows are consecutive, so reading them gives a view."""

    results: RowSelection

    def forward(self, values: Buffers) -> None:
        """Compute the group's rows of `values`."""

    def backward(self, values: Buffers, grads: Buffers, mask_inactive: bool) -> None:
        """Add the group's contributions to its operands' rows of `grads`.

        With `mask_inactive`, an inactive branch contributes 0 even if its gradient is not finite.
        """


class Elementwise:
    """Instructions with the same unary or binary opcode."""

    def __init__(self, group: Group, program: LoweredProgram, addresses: NDArray[np.intp]) -> None:
        opcode = program.get_opcode(group)
        self.results = RowSelection(group, program, addresses)
        self._operands = [
            RowSelection(indices, program, addresses)
            for indices in zip(*program.get_operand_lists(group))
        ]
        self._function = build_forward_function(opcode)
        self._has_inactive_branch = get_operation(opcode).has_inactive_branch
        self._edges = [
            (operand, build_local_grad(opcode, position))
            for position, operand in enumerate(self._operands)
            if operand.requires_grad and get_nonzero_grad_mask(opcode)[position]
        ]

    def forward(self, values: Buffers) -> None:
        operands = [operand.read(values) for operand in self._operands]
        self._function(*operands, out=self.results.read(values))

    def backward(self, values: Buffers, grads: Buffers, mask_inactive: bool) -> None:
        grad = self.results.read(grads)
        local_grad: Array | float
        for operand, rule in self._edges:
            if callable(rule):
                local_grad = rule([rows.read(values) for rows in (*self._operands, self.results)])
            else:
                local_grad = rule
            is_one = type(local_grad) is float and local_grad == 1
            contributions = grad if is_one else grad * local_grad
            if mask_inactive and self._has_inactive_branch:
                contributions = np.where(local_grad == 0, 0.0, contributions)
            operand.accumulate(grads, contributions)


class Reduction:
    """Sums, or inner products, with the same number of terms."""

    def __init__(self, group: Group, program: LoweredProgram, addresses: NDArray[np.intp]) -> None:
        self.results = RowSelection(group, program, addresses)
        operand_lists = program.get_reduction_operands(group)
        self._factors = [RowSelection(indices, program, addresses) for indices in operand_lists]
        self._term_count = len(operand_lists[0]) // len(group)
        self._terms_shape = len(group), self._term_count, -1

    def forward(self, values: Buffers) -> None:
        terms = self._factors[0].read(values)
        if len(self._factors) == 2:
            terms = terms * self._factors[1].read(values)
        np.add.reduce(terms.reshape(self._terms_shape), axis=1, out=self.results.read(values))

    def backward(self, values: Buffers, grads: Buffers, mask_inactive: bool) -> None:
        grad = self.results.read(grads).repeat(self._term_count, axis=0)
        is_sum = len(self._factors) == 1
        for factor, other_factor in zip(self._factors, self._factors[::-1]):
            if factor.requires_grad:
                factor.accumulate(grads, grad if is_sum else grad * other_factor.read(values))


class Gather:
    """Table lookups (opcode "take"), in which each example selects its own element."""

    def __init__(self, group: Group, program: LoweredProgram, addresses: NDArray[np.intp]) -> None:
        selectors = [operands[0] for operands in program.get_operand_lists(group)]
        tables = [operands[1:] for operands in program.get_operand_lists(group)]
        self.results = RowSelection(group, program, addresses)
        self._selectors = RowSelection(selectors, program, addresses)
        self._is_table_varying = program.is_varying[tables[0][0]]
        self._table_rows = np.array([[addresses[index] for index in table] for table in tables])

    def forward(self, values: Buffers) -> None:
        selectors = self._selectors.read(values)
        positions = selectors.astype(np.intp)
        table_size = self._table_rows.shape[1]
        if (positions != selectors).any() or positions.min() < 0 or positions.max() >= table_size:
            raise ValueError(f"An index of take is not an integer in range({table_size}).")
        flat_indices = np.take_along_axis(self._table_rows, positions, axis=1)
        if self._is_table_varying:
            example_count = selectors.shape[1]
            flat_indices = flat_indices * example_count + np.arange(example_count)
        self._flat_indices = flat_indices  # Saved for the backward pass.
        buffer = values[self._is_table_varying]
        buffer.take(flat_indices, out=self.results.read(values), mode="clip")

    def backward(self, values: Buffers, grads: Buffers, mask_inactive: bool) -> None:
        flat_grads = grads[self._is_table_varying].ravel()
        np.add.at(flat_grads, self._flat_indices.ravel(), self.results.read(grads).flatten())


class MatrixProduct:
    """Neurons that read the same inputs."""

    def __init__(
        self,
        group: Group,
        program: LoweredProgram,
        addresses: NDArray[np.intp],
        uniform_values: Array,
        uniform_grads: Array,
    ) -> None:
        inputs = program.instructions[group[0]].operands
        matrix = program.get_weight_matrix(group)
        self.results = RowSelection(group, program, addresses)
        self._inputs = RowSelection(inputs, program, addresses)
        self._biases = RowSelection(program.get_biases(group), program, addresses)
        self._weights_require_grad = any(map(program.has_trained_weight, matrix))
        self._shape = len(group), len(inputs)
        self._scattered_weights: RowSelection | None = None
        weights = expand_matrix(matrix)
        layout = find_matrix_layout(addresses[weights])
        if layout is None:
            self._scattered_weights = RowSelection(weights.ravel().tolist(), program, addresses)
        else:
            item_size = uniform_values.itemsize
            strides = item_size * layout.row_stride, item_size * layout.column_stride
            self._matrix = as_strided(uniform_values[layout.start :], self._shape, strides)
            self._matrix_grad = as_strided(uniform_grads[layout.start :], self._shape, strides)

    def forward(self, values: Buffers) -> None:
        if self._scattered_weights is not None:
            self._matrix = self._scattered_weights.read(values).reshape(self._shape)
        results = self.results.read(values)
        np.matmul(self._matrix, self._inputs.read(values), out=results)
        results += self._biases.read(values)

    def backward(self, values: Buffers, grads: Buffers, mask_inactive: bool) -> None:
        grad = self.results.read(grads)
        if self._inputs.requires_grad:
            self._inputs.accumulate(grads, np.dot(self._matrix.T, grad))
        if self._biases.requires_grad:
            self._biases.accumulate(grads, grad)
        if self._weights_require_grad:
            contributions = np.dot(grad, self._inputs.read(values).T)
            if self._scattered_weights is None:
                self._matrix_grad += contributions
            else:
                self._scattered_weights.accumulate(grads, contributions.reshape(-1, 1))
