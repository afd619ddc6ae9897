"""Assign an address to each instruction, and encode a lowered program; see tape_format.py."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from micrograd_fr.compiler.ir import Instruction
from micrograd_fr.compiler.lowering import (
    Group,
    LoweredProgram,
    MatrixLayout,
    WeightMatrix,
    expand_matrix,
    find_matrix_layout,
)
from micrograd_fr.compiler.opcodes import (
    OPCODE_NUMBERS,
    get_constant_grad_mask,
    get_nonzero_grad_mask,
    get_operation,
)
from micrograd_fr.compiler.tracer import CompileError

from . import tape_format as fmt

MAX_MEMORY_SIZE = 2**28  # In floats, so 2 GB. The operating system commits only the pages in use.
CACHE_LINE_SIZE = 8  # In floats. It is also the largest lane count.
PAGE_SIZE = 512  # In floats.
REGION_PADDING = 17 * CACHE_LINE_SIZE  # Maps an address to a different cache set in each region.


class Assembler:
    """Encodes one program on construction.

    Args:
        program: The program to encode.
        batch_size: The number of examples per batch, or 0 if the program is not batched.
        lane_count: The number of floats in a vector.

    Attributes:
        tape: The encoded program.
        addresses: The address of each instruction's result.
        chunk_size: The number of examples that the kernels process together.
        region_size: The number of floats in each memory region.

    Raises:
        CompileError: If the program needs more than MAX_MEMORY_SIZE floats.
    """

    def __init__(self, program: LoweredProgram, batch_size: int, lane_count: int) -> None:
        self._program = program
        self._is_batched = batch_size > 0
        self.addresses = program.address_uniform_leaves()
        self._addresses: Any = self.addresses.data  # A memoryview reads one element faster.
        self.chunk_size = _choose_chunk_size(batch_size, program.is_varying.count(True), lane_count)
        self._row_stride = _choose_row_stride(self.chunk_size)
        self._next_address = 0
        self._address_lists: list[int] = []
        self._broadcast_addresses: dict[int, int] = {}  # By the index of a uniform instruction.
        self._uniform_code: list[int] = []
        # Flat records of (node, operand, region of the local gradient, sign), in forward order.
        self._uniform_edges: list[int] = []
        # The results of each activation that uses the rows of its neurons, and the ones among them
        # whose backward pass is part of the next layer's.
        self._in_place_groups: set[tuple[int, ...]] = set()
        self._fused_groups: set[tuple[int, ...]] = set()

        self._lay_out_memory()
        self._encode_varying_groups()
        self.region_size = _round_up(self._next_address, PAGE_SIZE) + REGION_PADDING
        memory_size = fmt.REGION_COUNT * self.region_size
        if memory_size > MAX_MEMORY_SIZE:
            raise CompileError(
                f"The graph is too large: its tape needs {8 * memory_size / 2**30:.1f} GB, and the "
                "limit is 2 GB. Use a smaller function, or run it eagerly."
            )
        self.tape = self._build_tape()

    def _lay_out_memory(self) -> None:
        """Allocate the leaves, the uniform results (which are also encoded), and then the rows."""
        program = self._program
        inputs = range(program.input_count)
        self._next_address = len(program.uniform_leaves)
        if not self._is_batched:
            self._first_input = self._allocate_results(inputs, size=1)
        self._first_uniform_result = self._next_address
        for index in program.order:
            if not program.is_varying[index]:
                self._addresses[index] = self._encode_uniform(program.instructions[index])
        self._matrices = {
            matrix: self._lay_out_matrix(matrix) for matrix in program.weight_matrices
        }
        self._next_address = _round_up(self._next_address, CACHE_LINE_SIZE)
        self._panel = self._next_address
        self._next_address += max(
            fmt.PANEL_WIDTH * self.chunk_size, fmt.MAX_TILE_HEIGHT * fmt.PRODUCT_BLOCK_SIZE
        )
        if self._is_batched:
            self._first_input = self._allocate_results(inputs, self._row_stride)
        for group in program.varying_groups:
            if self._can_overwrite_operands(group):
                self._in_place_groups.add(tuple(group))
                for index, operands in zip(group, program.get_operand_lists(group)):
                    self._addresses[index] = self._addresses[operands[0]]
            else:
                self._allocate_results(group, self._row_stride)

    def _can_overwrite_operands(self, group: Group) -> bool:
        """Return whether `group` is an activation that can use the rows of its neurons.

        The backward pass reads no neuron's result, and fewer rows fit better in the cache.
        """
        program = self._program
        opcode = program.get_opcode(group)
        if opcode not in OPCODE_NUMBERS or get_nonzero_grad_mask(opcode) != (True,):
            return False
        return all(
            program.instructions[operand].opcode == "neuron" and self._use_counts[operand] == 1
            for (operand,) in program.get_operand_lists(group)
        )

    @cached_property
    def _use_counts(self) -> Counter[int]:
        """For each instruction, the number of its uses. A layer counts as one use of its inputs."""
        program = self._program
        operand_lists = [
            program.get_operand_lists(group[:1] if program.is_layer(group) else group)
            for group in program.varying_groups
        ]
        return Counter(chain(program.outputs, *chain.from_iterable(operand_lists)))

    def _allocate_results(self, indices: Iterable[int], size: int) -> int:
        """Allocate `size` floats for each instruction, and return the first address."""
        start = self._next_address
        for index in indices:
            self._addresses[index] = self._next_address
            self._next_address += size
        return start

    def _encode_uniform(self, instruction: Instruction) -> int:
        """Append a uniform instruction and its edges, and return the address of its result."""
        opcode, operands = instruction.opcode, instruction.operands
        result = self._next_address
        self._next_address += 1
        a, b = operands[0], operands[-1]
        self._uniform_code += OPCODE_NUMBERS[opcode], self._addresses[a], self._addresses[b]
        sign = -1 if get_operation(opcode).has_inactive_branch else 1
        is_nonzero = get_nonzero_grad_mask(opcode)
        requires_grad = self._program.requires_grad
        if requires_grad[a] and is_nonzero[0]:
            self._uniform_edges += result, self._addresses[a], fmt.LOCAL_GRAD_REGION, sign
        if len(operands) == 2 and requires_grad[b] and is_nonzero[1]:
            self._uniform_edges += result, self._addresses[b], fmt.LOCAL_GRAD_REGION + 1, sign
        return result

    def _lay_out_matrix(self, matrix: WeightMatrix) -> tuple[MatrixLayout, int]:
        """Return the layout of `matrix` and the write mode of its gradient."""
        requires_grad = any(map(self._program.has_trained_weight, matrix))
        layout = find_matrix_layout(self.addresses[expand_matrix(matrix)])
        if layout is None:  # Copy the scattered weights into a row-major matrix.
            layout = MatrixLayout(self._next_address, len(matrix[0]), 1)
            for weight in chain.from_iterable(matrix):
                self._encode_uniform(Instruction("identity", (weight,)))
        return layout, fmt.ADD if requires_grad else fmt.SKIP

    def _encode_varying_groups(self) -> None:
        """Encode the groups in the order of the backward pass, which determines the write modes."""
        program = self._program
        self._cleared_rows: list[int] = []
        # The rows that require a gradient and have not yet received a contribution.
        self._unwritten_rows: set[int] = set()
        if self._is_batched:
            self._cleared_rows = list(dict.fromkeys(program.outputs))
            rows = chain(range(program.input_count), *program.varying_groups)
            self._unwritten_rows = {index for index in rows if program.requires_grad[index]}
            self._unwritten_rows.difference_update(self._cleared_rows)
        encoded_groups = [self._encode_group(group) for group in reversed(program.varying_groups)]
        self._varying_code = list(chain.from_iterable(reversed(encoded_groups)))
        self._cleared_rows += sorted(self._unwritten_rows)

    def _encode_group(self, group: Group) -> list[int]:
        fields = [0] * fmt.GROUP_INSTRUCTION_SIZE
        fields[fmt.ROW_COUNT] = len(group)
        fields[fmt.RESULTS] = self._add_address_list(group)
        fields[fmt.REQUIRES_GRAD] = self._program.requires_grad[group[0]]
        match self._program.get_opcode(group):
            case "neuron":
                self._encode_matmul(group, fields)
            case "take":
                self._encode_gather(group, fields)
            case "sum" | "inner":
                self._encode_reduction(group, fields)
            case _:
                self._encode_elementwise(group, fields)
        if not fields[fmt.B]:  # The routines load B even if the opcode does not use it.
            fields[fmt.B] = fields[fmt.A]
        return fields

    def _encode_matmul(self, group: Group, fields: list[int]) -> None:
        inputs = self._program.instructions[group[0]].operands
        layout, weight_grad_mode = self._matrices[self._program.get_weight_matrix(group)]
        fields[fmt.OPCODE] = fmt.MATMUL
        fields[fmt.INNER_SIZE] = len(inputs)
        fields[fmt.A] = self._add_address_list(inputs)
        biases = self._program.get_biases(group)
        fields[fmt.B] = self._add_address_list(biases)
        fields[fmt.HAS_TRAINED_BIAS] = any(self._program.requires_grad[bias] for bias in biases)
        fields[fmt.WEIGHTS] = layout.start
        fields[fmt.WEIGHT_ROW_STRIDE] = layout.row_stride
        fields[fmt.WEIGHT_COLUMN_STRIDE] = layout.column_stride
        fields[fmt.A_GRAD_MODE] = self._choose_grad_mode(inputs)
        if fields[fmt.A_GRAD_MODE] == fmt.ASSIGN and self._can_fuse_activation(inputs, len(group)):
            fields[fmt.A_GRAD_MODE] = fmt.MULTIPLY
            self._fused_groups.add(inputs)
        fields[fmt.B_GRAD_MODE] = weight_grad_mode

    def _can_fuse_activation(self, inputs: tuple[int, ...], neuron_count: int) -> bool:
        """Return whether a layer can write the gradient of `inputs` in the mode MULTIPLY."""
        return (
            inputs in self._in_place_groups
            and neuron_count <= fmt.PRODUCT_BLOCK_SIZE
            and not any(get_constant_grad_mask(self._program.instructions[inputs[0]].opcode))
            and all(self._use_counts[index] == 1 for index in inputs)
        )

    def _encode_gather(self, group: Group, fields: list[int]) -> None:
        operand_lists = self._program.get_operand_lists(group)
        tables = [operands[1:] for operands in operand_lists]
        table_positions = {table: self._add_address_list(table) for table in dict.fromkeys(tables)}
        fields[fmt.OPCODE] = fmt.GATHER
        fields[fmt.INNER_SIZE] = len(tables[0])
        fields[fmt.TABLE_STRIDE] = self._program.is_varying[tables[0][0]]
        fields[fmt.A] = self._add_address_list([operands[0] for operands in operand_lists])
        fields[fmt.B] = fmt.HEADER_SIZE + len(self._address_lists)
        self._address_lists += [table_positions[table] for table in tables]
        # An element may be selected any number of times, so its gradient cannot be assigned.
        self._clear_unwritten_rows(chain.from_iterable(table_positions))

    def _encode_reduction(self, group: Group, fields: list[int]) -> None:
        operand_lists = self._program.get_reduction_operands(group)
        if self._program.get_opcode(group) == "sum":
            fields[fmt.OPCODE] = fmt.SUM
        elif self._program.is_sum_of_squares(group[0]):
            fields[fmt.OPCODE] = fmt.SUM_OF_SQUARES
            operand_lists = operand_lists[:1]
        else:
            fields[fmt.OPCODE] = fmt.INNER_PRODUCT
        fields[fmt.INNER_SIZE] = len(operand_lists[0]) // len(group)
        for position, operands in enumerate(operand_lists):
            fields[fmt.A + position] = self._add_address_list(operands)
            fields[fmt.A_GRAD_MODE + position] = self._choose_grad_mode(operands)

    def _encode_elementwise(self, group: Group, fields: list[int]) -> None:
        opcode = self._program.get_opcode(group)
        fields[fmt.OPCODE] = OPCODE_NUMBERS[opcode]
        fields[fmt.HAS_INACTIVE_BRANCH] = get_operation(opcode).has_inactive_branch
        for position, operands in enumerate(zip(*self._program.get_operand_lists(group))):
            fields[fmt.A + position] = self._add_address_list(operands, broadcast_uniform=True)
            fields[fmt.A_STRIDE + position] = self._program.is_varying[operands[0]]
            fields[fmt.A_HAS_CONSTANT_GRAD + position] = get_constant_grad_mask(opcode)[position]
            is_nonzero = get_nonzero_grad_mask(opcode)[position]
            grad_mode = self._choose_grad_mode(operands) if is_nonzero else fmt.SKIP
            fields[fmt.A_GRAD_MODE + position] = grad_mode
        fields[fmt.A_LOCAL_GRAD_REGION] = fmt.LOCAL_GRAD_REGION
        if tuple(group) in self._fused_groups:
            fields[fmt.A_LOCAL_GRAD_REGION], fields[fmt.A_GRAD_MODE] = fmt.GRAD_REGION, fmt.SKIP

    def _add_address_list(self, indices: Sequence[int], broadcast_uniform: bool = False) -> int:
        """Append the instructions' addresses to the tape, and return the position of the list.

        With `broadcast_uniform`, a uniform instruction is replaced by a vector-wide copy of it.
        """
        position = fmt.HEADER_SIZE + len(self._address_lists)
        for index in indices:
            if broadcast_uniform and not self._program.is_varying[index]:
                if index not in self._broadcast_addresses:
                    self._broadcast_addresses[index] = self._next_address
                    self._next_address += CACHE_LINE_SIZE
                self._address_lists.append(self._broadcast_addresses[index])
            else:
                self._address_lists.append(self._addresses[index])
        return position

    def _choose_grad_mode(self, operands: Sequence[int]) -> int:
        """Return the write mode for `operands`. ASSIGN for a first contribution saves zeroing."""
        targets = [index for index in operands if self._program.requires_grad[index]]
        if not targets:
            return fmt.SKIP
        if len(set(operands)) == len(operands) and self._unwritten_rows.issuperset(targets):
            self._unwritten_rows.difference_update(targets)
            return fmt.ASSIGN
        self._clear_unwritten_rows(targets)
        return fmt.ADD

    def _clear_unwritten_rows(self, indices: Iterable[int]) -> None:
        """Schedule the zeroing of those `indices` whose gradient has not been written yet."""
        rows = dict.fromkeys(filter(self._unwritten_rows.__contains__, indices))
        self._cleared_rows += rows
        self._unwritten_rows.difference_update(rows)

    def _build_tape(self) -> NDArray[np.int32]:
        edges = np.array(self._uniform_edges, dtype=np.int64).reshape(-1, 4)[::-1]
        nodes, operands, regions, signs = edges.T
        local_grad_addresses = (nodes + self.region_size * regions) * signs
        broadcasts = []
        for source, destination in self._broadcast_addresses.items():
            broadcasts += [destination, self._addresses[source]]
        sections: list[list[int] | NDArray[np.int64]] = [
            self._uniform_code,
            np.column_stack([nodes, operands, local_grad_addresses]).ravel(),
            broadcasts,
            self._varying_code,
            [self._addresses[index] for index in self._cleared_rows],
            [self._addresses[index] for index in self._program.outputs],
        ]
        header = [
            self.region_size,
            self.chunk_size,
            self._first_input,
            self._first_uniform_result,
            len(self._program.trained),
            self._row_stride,
            self._panel,
            *accumulate(map(len, sections), initial=fmt.HEADER_SIZE + len(self._address_lists)),
        ]
        parts = [header, self._address_lists, *sections]
        return np.concatenate([np.asarray(part, dtype=np.int32) for part in parts])


def _round_up(size: int, multiple: int) -> int:
    return size + -size % multiple


def _choose_chunk_size(batch_size: int, row_count: int, lane_count: int) -> int:
    """Split the batch into equal chunks of whole vectors, so that `row_count` rows fit in cache."""
    if row_count < 200:  # Training loads the examples only once if they all fit in one chunk.
        max_chunk_size = max(128, batch_size) if row_count * batch_size <= 2**14 else 128
    elif row_count < 4000:
        max_chunk_size = 96 if lane_count == 4 else 64
    elif row_count < 200_000:
        max_chunk_size = 32
    else:
        max_chunk_size = lane_count
    chunk_count = max(1, -(-batch_size // max_chunk_size))
    vectors_per_chunk = max(1, -(-batch_size // (chunk_count * lane_count)))
    if chunk_count > 1 and vectors_per_chunk > 8:  # The inner loops handle two vectors at once.
        vectors_per_chunk = _round_up(vectors_per_chunk, 2)
    return vectors_per_chunk * lane_count


def _choose_row_stride(chunk_size: int) -> int:
    """Pad a row to an odd number of cache lines, which spreads the rows over all cache sets."""
    if chunk_size <= CACHE_LINE_SIZE:
        return chunk_size
    line_count = -(-chunk_size // CACHE_LINE_SIZE)
    return (line_count | 1) * CACHE_LINE_SIZE
