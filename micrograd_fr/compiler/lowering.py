"""Rewrite a trace with the opcodes that the back ends implement, and group its instructions."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from micrograd_fr.functions.reductions import split_dot_operands
from micrograd_fr.parameters import ParameterList

from .ir import CONSTANT, Instruction, Trace
from .opcodes import EXPONENT_BY_OPCODE, get_nonzero_grad_mask

_OPCODE_BY_EXPONENT = {exponent: opcode for opcode, exponent in EXPONENT_BY_OPCODE.items()}
_ADDITION_OPCODES = ("+", "total")
_NO_OP = Instruction("nop")
_INDICES_PER_CHUNK = 8192  # Avoids temporary arrays with an element for each weight.

# Every int in these aliases is an instruction index.
type FactorPair = tuple[int, int]
type Group = list[int]
type WeightMatrix = tuple[Sequence[int], ...]


class _SumOfProducts(NamedTuple):
    products: list[FactorPair]
    other_terms: list[int]


class _InstructionTable(dict[int, Instruction]):
    """Instructions by index. The leaves, one for each weight, are not copied from the trace."""

    def __init__(self, trace: Trace) -> None:
        super().__init__({index: trace.instructions[index] for index in trace.computed})
        self._traced = trace.instructions

    def __missing__(self, index: int) -> Instruction:
        return self._traced[index] if index < len(self._traced) else _NO_OP


class LoweredProgram:
    """A trace rewritten with elementwise opcodes and four variadic ones.

    An instruction is *varying* if its result differs between examples, and *uniform* otherwise.
    The variadic opcodes are always varying. Their operands are:

    - "neuron": varying inputs, with uniform `weights` and a uniform `bias`;
    - "sum": varying terms;
    - "inner": n varying left factors and n varying right factors;
    - "take": a varying index and the elements of a table.

    Instructions keep the index that they have in the trace, and new ones are appended.

    Args:
        trace: The trace to lower. It is not modified.
        trained: The captured Values to compute gradients for.
        differentiated: The indices of the inputs to compute gradients for.
        batched: If False, the program evaluates one point, and every instruction is uniform.

    Attributes:
        is_varying: For each instruction, whether it is varying.
        requires_grad: For each instruction, whether the backward pass must reach it.
        order: The indices of the non-leaf instructions, in topological order.
        trained, outputs: The instruction indices of those Values; `trained` is in storage order.
    """

    def __init__(
        self, trace: Trace, trained: ParameterList, differentiated: Sequence[int], batched: bool
    ) -> None:
        self.input_count = trace.input_count
        self.instructions = _InstructionTable(trace)
        self.constants = dict(trace.constants)
        self.trace = trace
        self.is_varying = bytearray(len(trace.instructions))
        self.is_varying[: self.input_count] = [batched] * self.input_count
        self.requires_grad = bytearray(len(trace.instructions))
        self._trained_scalar_offset = trained.scalar_offset
        self.trained = self._index_trained(trained)
        np.frombuffer(self.requires_grad, np.uint8)[self.trained] = True
        for index in differentiated:
            self.requires_grad[index] = True
        self._layer_inputs: dict[tuple[int, ...], tuple[tuple[int, ...], bool]] = {}
        self.order: list[int] = []
        self._zero = self._add_constant(0)

        fused_sums: dict[int, _SumOfProducts] = {}
        if batched:
            for index in trace.computed:
                # A dot lists its uniform weights first, so `any` exits sooner in reverse.
                operands = reversed(self.instructions[index].operands)
                self.is_varying[index] = any(map(self.is_varying.__getitem__, operands))
            fused_sums = self._fuse_sums(trace)
        for index in trace.computed:
            if index in fused_sums:
                self._lower_sum_of_products(index, *fused_sums[index])
            else:
                self._lower_instruction(index)
        self.outputs = [self._broadcast(index) if batched else index for index in trace.outputs]

    def _index_trained(self, trained: ParameterList) -> NDArray[np.int32]:
        """Return the index of each trained Value. An unused one gets a new index."""
        parts = []
        for buffer in trained.buffers:
            start = self.trace.buffers.get(buffer)
            if start is None:
                start = len(self.is_varying)
                self.is_varying += bytes(buffer.size)
                self.requires_grad += bytes(buffer.size)
            parts.append(np.arange(start, start + buffer.size, dtype=np.int32))
        indices = map(self.trace.get_index, trained.scalars)
        scalars = [self._allocate_index() if index is None else index for index in indices]
        return np.concatenate([*parts, np.array(scalars, dtype=np.int32)])

    @cached_property
    def varying_groups(self) -> list[Group]:
        """The varying instructions, in groups that each run as one array operation."""
        return self._build_groups(is_varying=True)

    @cached_property
    def uniform_groups(self) -> list[Group]:
        """The uniform instructions, grouped likewise."""
        return self._build_groups(is_varying=False)

    @cached_property
    def weight_matrices(self) -> list[WeightMatrix]:
        """The distinct weight matrices of all layers."""
        layers = filter(self.is_layer, self.varying_groups)
        return list(dict.fromkeys(map(self.get_weight_matrix, layers)))

    @cached_property
    def uniform_leaves(self) -> NDArray[np.int32]:
        """The uniform leaves in memory order.

        Trained leaves come first, so that an optimizer sees one contiguous array. An array keeps
        its layout, and separate weights are put in row-major order, so that no matrix needs a copy.
        """
        rows = [row for matrix in self.weight_matrices for row in matrix if type(row) is tuple]
        weights = np.fromiter(chain.from_iterable(rows), np.intp)
        used, first_positions = np.unique(weights, return_index=True)
        first_use = dict(zip(used.tolist(), first_positions.tolist()))

        def sort_by_first_use(indices: Iterable[int]) -> NDArray[np.int32]:
            return np.array(sorted(indices, key=lambda i: first_use.get(i, len(weights))), np.int32)

        trained_arrays, trained_scalars = np.split(self.trained, [self._trained_scalar_offset])
        parts = [trained_arrays, sort_by_first_use(trained_scalars.tolist())]
        is_trained = np.frombuffer(self.requires_grad, bool)
        for buffer, start in self.trace.buffers.items():
            indices = np.arange(start, start + buffer.size, dtype=np.int32)
            parts.append(indices[~is_trained[start : start + buffer.size]])
        scalars = sort_by_first_use([*self.trace.captured.values(), *self.constants])
        return np.concatenate([*parts, scalars[~is_trained[scalars]]])

    def address_uniform_leaves(self) -> NDArray[np.intp]:
        """Return an address for each instruction: from 0 for the uniform leaves, otherwise −1."""
        addresses = np.full(len(self.is_varying), -1)
        for start in range(0, len(self.uniform_leaves), _INDICES_PER_CHUNK):
            chunk = self.uniform_leaves[start : start + _INDICES_PER_CHUNK]
            addresses[chunk] = np.arange(start, start + len(chunk))
        return addresses

    def get_opcode(self, group: Group) -> str:
        """Return the opcode that the instructions of `group` share."""
        return self.instructions[group[0]].opcode

    def get_operand_lists(self, group: Group) -> list[tuple[int, ...]]:
        """Return the operands of each instruction of `group`."""
        return [self.instructions[index].operands for index in group]

    def is_layer(self, group: Group) -> bool:
        """Return whether `group` consists of neurons. They all read the same inputs."""
        return self.get_opcode(group) == "neuron"

    def is_sum_of_squares(self, index: int) -> bool:
        """Return whether instruction `index` is the inner product of a vector with itself."""
        opcode, operands, _, _ = self.instructions[index]
        if opcode != "inner":
            return False
        left, right, _ = split_dot_operands(operands)
        return bool(left == right)

    def get_reduction_operands(self, group: Group) -> list[list[int]]:
        """Return [terms] for a "sum" group, or [left factors, right factors] for an "inner" one."""
        operand_lists = self.get_operand_lists(group)
        if self.get_opcode(group) == "sum":
            return [list(chain.from_iterable(operand_lists))]
        left, right, _ = zip(*map(split_dot_operands, operand_lists))
        return [list(chain.from_iterable(left)), list(chain.from_iterable(right))]

    def get_weight_matrix(self, layer: Group) -> WeightMatrix:
        """Return the indices of the weights of `layer`, with one row per neuron."""
        return tuple([self.instructions[index].weights for index in layer])

    def get_biases(self, layer: Group) -> list[int]:
        """Return the index of the bias of each neuron of `layer`."""
        biases = [self.instructions[index].bias for index in layer]
        return [self._zero if bias is None else bias for bias in biases]

    def has_trained_weight(self, weights: Sequence[int]) -> bool:
        """Return whether any weight of one neuron requires a gradient."""
        if isinstance(weights, range) and weights.step > 0:
            return 1 in self.requires_grad[weights.start : weights.stop : weights.step]
        return any(map(self.requires_grad.__getitem__, weights))

    def count_reads(self, index: int) -> int:
        """Return the number of elements that instruction `index` reads for one example."""
        opcode, operands, weights, _ = self.instructions[index]
        return 1 if opcode == "take" else len(operands) + len(weights)

    def _build_groups(self, is_varying: bool) -> list[Group]:
        """Group instructions by depth, opcode and signature, in order of increasing depth."""
        depths: dict[int, int] = defaultdict(int)
        groups: dict[tuple[int, str, Hashable], Group] = defaultdict(list)
        signature: Hashable
        # The neurons of a layer share their operands.
        layer_depths: dict[tuple[int, ...], int] = {}
        for index in self.order:
            if self.is_varying[index] != is_varying:
                continue
            opcode, operands, weights, _ = self.instructions[index]
            requires_grad = self.requires_grad[index]
            if opcode == "neuron":
                signature = operands, requires_grad, self._locate_row(weights)
            elif opcode == "take":
                signature = len(operands), requires_grad, self.is_varying[operands[1]]
            elif opcode in ("sum", "inner"):
                signature = len(operands), requires_grad, self.is_sum_of_squares(index)
            else:
                signature = tuple([(self.is_varying[i], self.requires_grad[i]) for i in operands])
            depth = layer_depths.get(operands) or 1 + max(map(depths.__getitem__, operands))
            if weights:
                layer_depths[operands] = depth
            depths[index] = depth
            groups[depth, opcode, signature].append(index)
        for group in groups.values():
            if self.is_layer(group) and self._locate_row(self.instructions[group[0]].weights):
                group.sort(key=lambda index: self.instructions[index].weights[0])
        return sorted(groups.values(), key=lambda group: depths[group[0]])

    def _locate_row(self, weights: Sequence[int]) -> tuple[int, int] | None:
        """Return the array that `weights` start in and their stride, or None if there is none.

        Neurons that agree on both can use that array as their matrix, without a copy.
        """
        position = bisect_right(self._buffer_bounds, weights[0])
        stride = weights[1] - weights[0] if len(weights) > 1 else 1
        return (position, stride) if position % 2 else None

    @cached_property
    def _buffer_bounds(self) -> list[int]:
        buffers = self.trace.buffers.items()
        return [bound for buffer, start in buffers for bound in (start, start + buffer.size)]

    def _allocate_index(self, instruction: Instruction = _NO_OP) -> int:
        index = len(self.is_varying)
        self.instructions[index] = instruction
        self.is_varying.append(False)
        self.requires_grad.append(False)
        return index

    def _add_constant(self, value: float) -> int:
        index = self._allocate_index(CONSTANT)
        self.constants[index] = float(value)
        return index

    def _add_elementwise(self, opcode: str, *operands: int) -> int:
        return self._emit_elementwise(self._allocate_index(), Instruction(opcode, operands))

    def _emit_elementwise(self, index: int, instruction: Instruction) -> int:
        """Store an elementwise instruction at `index`, schedule it, and return `index`."""
        first, last = instruction.operands[0], instruction.operands[-1]
        if instruction.opcode == "*" and first == last:
            instruction = Instruction("**2", (first,))  # One local gradient to store, not two.
        is_nonzero = get_nonzero_grad_mask(instruction.opcode)
        self.instructions[index] = instruction
        self.is_varying[index] = self.is_varying[first] or self.is_varying[last]
        through_first = self.requires_grad[first] and is_nonzero[0]
        through_last = self.requires_grad[last] and is_nonzero[-1]
        self.requires_grad[index] = bool(through_first or through_last)
        self.order.append(index)
        return index

    def _emit_variadic(self, index: int, instruction: Instruction) -> int:
        """Store a variadic instruction at `index`, schedule it, and return `index`."""
        self.instructions[index] = instruction
        self.is_varying[index] = True
        self.requires_grad[index] = any(map(self.requires_grad.__getitem__, instruction.operands))
        self.order.append(index)
        return index

    def _emit_neuron(self, index: int, neuron: Instruction) -> int:
        """Store and schedule a neuron that has at least one varying input."""
        if neuron.operands not in self._layer_inputs:
            # Broadcasting a uniform input keeps the neuron's weights in one matrix row.
            inputs = tuple(map(self._broadcast, neuron.operands))
            any_requires_grad = any(map(self.requires_grad.__getitem__, inputs))
            self._layer_inputs[neuron.operands] = inputs, any_requires_grad
        inputs, any_requires_grad = self._layer_inputs[neuron.operands]
        self.instructions[index] = Instruction("neuron", inputs, neuron.weights, neuron.bias)
        self.is_varying[index] = True
        self.requires_grad[index] = (
            any_requires_grad
            or (neuron.bias is not None and self.requires_grad[neuron.bias])
            or self.has_trained_weight(neuron.weights)
        )
        self.order.append(index)
        return index

    def _broadcast(self, index: int) -> int:
        """Return a varying instruction that has the same result as instruction `index`."""
        if not self.is_varying[index]:
            index = self._add_elementwise("identity", index)
            self.is_varying[index] = True
        return index

    def _lower_instruction(self, index: int) -> None:
        instruction = self.instructions[index]
        opcode, operands = instruction.opcode, instruction.operands
        if opcode == "dot":
            weights, inputs, bias = split_dot_operands(operands)
            self._lower_neuron(index, Instruction("neuron", inputs, weights, *bias))
        elif opcode == "neuron":
            self._lower_neuron(index, instruction)
        elif opcode == "take":
            self._lower_take(index, operands[0], operands[1:])
        elif opcode == "total":
            self._lower_total(index, operands)
        elif opcode == "**" and self.constants.get(operands[1]) in _OPCODE_BY_EXPONENT:
            power_opcode = _OPCODE_BY_EXPONENT[self.constants[operands[1]]]
            self._emit_elementwise(index, Instruction(power_opcode, operands[:1]))
        elif instruction is not _NO_OP:
            self._emit_elementwise(index, instruction)

    def _lower_total(self, index: int, terms: Sequence[int]) -> None:
        varying_terms = tuple(filter(self.is_varying.__getitem__, terms))
        if len(varying_terms) > 2:
            varying_sum = Instruction("sum", varying_terms)
            if len(varying_terms) == len(terms):
                self._emit_variadic(index, varying_sum)
                return
            terms = [term for term in terms if not self.is_varying[term]]
            terms.append(self._emit_variadic(self._allocate_index(), varying_sum))
        while len(terms) > 2:  # Pairwise, so that each level of the tree forms one group.
            sums = [self._add_elementwise("+", a, b) for a, b in zip(terms[::2], terms[1::2])]
            terms = [*sums, *terms[2 * len(sums) :]]
        opcode = "+" if len(terms) == 2 else "identity"
        self._emit_elementwise(index, Instruction(opcode, tuple(terms)))

    def _lower_take(self, index: int, selector: int, table: tuple[int, ...]) -> None:
        if self.is_varying[selector]:
            elements = table
            if any(map(self.is_varying.__getitem__, table)):
                elements = tuple(map(self._broadcast, table))
            self._emit_variadic(index, Instruction("take", (selector, *elements)))
            # No gradient flows to the selector.
            self.requires_grad[index] = any(map(self.requires_grad.__getitem__, table))
            return
        # There is no uniform "take" opcode, so multiply the table by a one-hot vector.
        one_hot = [
            self._add_elementwise("equal", selector, self._add_constant(position))
            for position in range(len(table))
        ]
        element = self._allocate_index()
        self._lower_sum_of_products(element, list(zip(one_hot, table)), [])
        is_in_range = self._allocate_index()
        self._lower_total(is_in_range, one_hot)
        self._emit_elementwise(index, Instruction("require", (element, is_in_range)))

    def _lower_neuron(self, index: int, neuron: Instruction) -> None:
        is_varying = self.is_varying.__getitem__
        biases = [] if neuron.bias is None else [neuron.bias]
        is_array_row = isinstance(neuron.weights, range)
        parameters = biases if is_array_row else chain(neuron.weights, biases)
        if any(map(is_varying, parameters)) or not any(map(is_varying, neuron.operands)):
            self._lower_sum_of_products(index, list(zip(neuron.weights, neuron.operands)), biases)
        else:
            self._emit_neuron(index, neuron)

    def _lower_sum_of_products(
        self, index: int, products: list[FactorPair], other_terms: list[int]
    ) -> None:
        """Lower Σ a·b + Σ other_terms to as few instructions as the operands allow."""
        products_by_varying_count: list[list[FactorPair]] = [[], [], []]
        for a, b in products:
            if self.is_varying[a] and not self.is_varying[b]:
                a, b = b, a  # The uniform factor is the weight, and goes first.
            products_by_varying_count[self.is_varying[a] + self.is_varying[b]].append((a, b))

        reductions: list[Instruction] = []
        for varying_count, pairs in enumerate(products_by_varying_count):
            if varying_count == 0 or len(pairs) < 2:
                other_terms += [self._add_elementwise("*", a, b) for a, b in pairs]
                continue
            left, right = zip(*pairs)
            if varying_count == 2:
                reductions.append(Instruction("inner", (*left, *right)))
                continue
            bias = next((term for term in other_terms if not self.is_varying[term]), self._zero)
            if bias != self._zero:
                other_terms.remove(bias)
            reductions.append(Instruction("neuron", right, left, bias))

        if len(reductions) == 1 and not other_terms:
            self._emit_reduction(index, reductions[0])
            return
        terms = [self._emit_reduction(self._allocate_index(), each) for each in reductions]
        terms += other_terms
        self._lower_total(index, terms or [self._zero])

    def _emit_reduction(self, index: int, instruction: Instruction) -> int:
        emit = self._emit_neuron if instruction.opcode == "neuron" else self._emit_variadic
        return emit(index, instruction)

    def _fuse_sums(self, trace: Trace) -> dict[int, _SumOfProducts]:
        """Flatten trees of additions, such as `sum(w * x for ...) + b`, keyed by their root.

        The additions and products that a root absorbs are replaced with no-ops.
        """
        instructions, is_varying = self.instructions, self.is_varying
        roots = [
            index
            for index in reversed(trace.computed)
            if instructions[index].opcode in _ADDITION_OPCODES and is_varying[index]
        ]
        if not roots:
            return {}
        # Only varying instructions are absorbed, so the weights of a large layer are not counted.
        computed = [instructions[index] for index in trace.computed]
        layer_inputs = {each.operands for each in computed if each.weights}
        other_operands = [each.operands for each in computed if not each.weights]
        uses = chain(trace.outputs, *layer_inputs, *other_operands)
        use_counts = Counter(filter(is_varying.__getitem__, uses))
        fused_sums = {}
        for root in roots:
            if instructions[root] is _NO_OP:  # A larger sum has absorbed it.
                continue
            products: list[FactorPair] = []
            other_terms: list[int] = []
            stack = list(reversed(instructions[root].operands))
            while stack:
                index = stack.pop()
                opcode, operands, _, _ = instructions[index]
                is_absorbable = use_counts[index] == 1
                if is_absorbable and opcode in _ADDITION_OPCODES:
                    stack += operands[::-1]
                elif is_absorbable and opcode == "*":
                    products.append((operands[0], operands[1]))
                elif is_absorbable and opcode == "**" and self.constants.get(operands[1]) == 2:
                    products.append((operands[0], operands[0]))
                else:
                    if self.constants.get(index) != 0:
                        other_terms.append(index)
                    continue
                instructions[index] = _NO_OP
            fused_sums[root] = _SumOfProducts(products, other_terms)
        return fused_sums


def expand_matrix(matrix: WeightMatrix) -> NDArray[np.intp]:
    """Return the instruction indices of `matrix` as a 2-D array."""
    if not all(isinstance(row, range) for row in matrix):
        return np.array(matrix, dtype=np.intp)
    starts, steps = np.array([(row.start, row.step) for row in matrix]).T  # type: ignore[attr-defined]
    indices: NDArray[np.intp] = steps[:, None] * np.arange(len(matrix[0]))
    indices += starts[:, None]
    return indices


class MatrixLayout(NamedTuple):
    """Element (i, k) of a matrix is at address `start + i * row_stride + k * column_stride`."""

    start: int
    row_stride: int
    column_stride: int


def find_matrix_layout(addresses: NDArray[np.intp]) -> MatrixLayout | None:
    """Describe a matrix by its strides, so that a back end can use it without a copy.

    Args:
        addresses: The address of each element, as a 2-D array.

    Returns:
        The layout if the matrix is row-major or column-major; otherwise None.
    """
    row_count, column_count = addresses.shape
    start = int(addresses[0, 0])
    row_stride = int(addresses[1, 0]) - start if row_count > 1 else column_count
    column_stride = int(addresses[0, 1]) - start if column_count > 1 else 1
    row_starts = start + row_stride * np.arange(row_count)[:, None]
    offsets = column_stride * np.arange(column_count)
    step = max(1, _INDICES_PER_CHUNK // column_count)
    is_strided = all(
        (addresses[row : row + step] == row_starts[row : row + step] + offsets).all()
        for row in range(0, row_count, step)
    )
    is_row_major = column_stride == 1 and row_stride >= column_count
    is_column_major = row_stride == 1 and column_stride >= row_count > 1
    if is_strided and (is_row_major or is_column_major):
        return MatrixLayout(start, row_stride, column_stride)
    return None
