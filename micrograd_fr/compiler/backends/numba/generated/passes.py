"""Emit the forward and backward passes of one small program as straight-line code.

It reads the weights and the constants from the executor's memory, and keeps the rest in registers.

A *pack* is a tuple of instructions whose results share one vector. With several examples per vector
it has one instruction. With a single example, it has up to LANES instructions.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import batched, zip_longest
from math import nan

from micrograd_fr.compiler.backends.numba.elementwise import (
    HIGH_LATENCY_OPCODES,
    INTERLEAVED_VECTOR_COUNT,
    emit_rule,
)
from micrograd_fr.compiler.backends.numba.simd import LANES, Emitter, Vector, sum_lanes
from micrograd_fr.compiler.backends.numba.vector_math import replace_inf_with_nan
from micrograd_fr.compiler.lowering import Group, LoweredProgram
from micrograd_fr.compiler.opcodes import get_nonzero_grad_mask, get_operation
from micrograd_fr.functions.reductions import split_dot_operands

from .lanes import Lane, Product, accumulate_products, gather_lanes, list_lanes, split_vector

type Pack = tuple[int, ...]


class PassEmitter:
    """Emits both passes for `width` examples. Call `emit_forward` first, then `emit_backward`.

    Args:
        emitter: The emitter for the executor's memory.
        program: The program, whose first output is the loss.
        addresses: The address of each weight and constant in that memory.
        width: 1, or a multiple of LANES.
    """

    def __init__(
        self, emitter: Emitter, program: LoweredProgram, addresses: list[int], width: int
    ) -> None:
        self._emitter = emitter
        self._program = program
        self._addresses = addresses
        self._width = width
        self._zeros = emitter.create_zeros(max(width, LANES))
        self._pack_size = self._zeros.lane_count // width
        self._values: dict[int, list[Lane]] = {}
        self._packed_values: dict[Pack, Vector] = {}
        # For each pack of elementwise results, the local gradient for each operand.
        self._local_grads: dict[Pack, list[Vector]] = {}
        # The terms of the gradient of each pack of operands. They are multiplied only when needed.
        self._contributions: dict[Pack, list[Product]] = defaultdict(list)
        # For each instruction, the packs of operands that hold it, and its position in each.
        self._uses: dict[int, list[tuple[Pack, int]]] = defaultdict(list)
        self._pack_grads: dict[Pack, Vector] = {}

    # The forward pass

    def emit_forward(self, inputs: list[list[Lane]]) -> Vector:
        """Return the loss of each example, given the lanes of each input."""
        program = self._program
        self._values.update(enumerate(inputs))
        for group in program.varying_groups:
            match program.get_opcode(group):
                case "neuron" | "sum" | "inner":
                    self._forward_reduction(group)
                case "take":
                    self._forward_take(group)
                case _:
                    self._forward_elementwise(group)
        return self._get_values((program.outputs[0],))

    def _split_into_packs(self, indices: Iterable[int]) -> list[Pack]:
        return list(batched(indices, self._pack_size, strict=False))

    def _get_operand_packs(self, pack: Pack) -> list[Pack]:
        return list(zip(*self._program.get_operand_lists(list(pack))))

    def _get_values(self, pack: Pack) -> Vector:
        if not self._program.is_varying[pack[0]]:  # Loading it again is cheaper than keeping it.
            return self._load_uniform([self._addresses[index] for index in pack])
        if pack not in self._packed_values:
            lanes = [lane for index in pack for lane in self._values[index]]
            self._packed_values[pack] = gather_lanes(lanes, self._zeros)
        return self._packed_values[pack]

    def _load_uniform(self, addresses: list[int]) -> Vector:
        if addresses == list(range(addresses[0], addresses[0] + len(addresses))):
            vector = self._emitter.load(addresses[0], lane_count=self._pack_size)
            lanes = list_lanes(vector, count=len(addresses))
        else:
            lanes = [(self._emitter.load(address, lane_count=1), 0) for address in addresses]
        return gather_lanes(lanes * self._width, self._zeros)

    def _set_values(self, pack: Pack, vector: Vector) -> None:
        for slot, index in enumerate(pack):
            self._values[index] = list_lanes(vector, slot, self._width)

    def _forward_elementwise(self, group: Group) -> None:
        opcode = self._program.get_opcode(group)
        lane_count = self._zeros.lane_count
        interleaved_lanes = INTERLEAVED_VECTOR_COUNT * LANES * (opcode in HIGH_LATENCY_OPCODES)
        block_size = max(1, interleaved_lanes // lane_count)
        for block in batched(self._split_into_packs(group), block_size, strict=False):
            zeros = self._emitter.create_zeros(len(block) * lane_count)
            operands = []
            for packs in zip(*map(self._get_operand_packs, block)):
                lanes = [lane for pack in packs for lane in list_lanes(self._get_values(pack))]
                operands.append(gather_lanes(lanes, zeros))
            requires_grad = bool(self._program.requires_grad[group[0]])
            vectors = emit_rule(opcode, operands[0], operands[-1], requires_grad)
            for pack, (result, *local_grads) in zip(
                block, zip(*(split_vector(vector, lane_count) for vector in vectors))
            ):
                self._set_values(pack, result)
                self._local_grads[pack] = local_grads

    def _list_factors(self, index: int) -> list[tuple[Pack, Pack | None]]:
        """Return the terms of a reduction, as packs of first and of second factors."""
        opcode, operands, weights, _ = self._program.instructions[index]
        left, right = split_dot_operands(operands)[:2] if opcode == "inner" else (operands, weights)
        return list(zip_longest(self._split_into_packs(left), self._split_into_packs(right)))

    def _get_factor(self, pack: Pack | None) -> Vector | float:
        return 1.0 if pack is None else self._get_values(pack)

    def _forward_reduction(self, group: Group) -> None:
        is_layer = self._program.is_layer(group)
        product_lists = [
            [(self._get_values(a), self._get_factor(b)) for a, b in self._list_factors(index)]
            for index in group
        ]
        # With one instruction per vector, a sum can start from its bias, which saves an addition.
        starts_from_bias = is_layer and self._pack_size == 1
        totals = [self._zeros.coerce(-0.0)] * len(group)
        if starts_from_bias:
            totals = [self._get_values((bias,)) for bias in self._program.get_biases(group)]
        totals = accumulate_products(totals, product_lists)
        for pack, parts in zip(
            self._split_into_packs(group), batched(totals, self._pack_size, strict=False)
        ):
            result = parts[0]
            if self._pack_size > 1:
                result = sum_lanes([*parts, *[parts[0]] * (LANES - len(parts))])
            if not is_layer:
                result = replace_inf_with_nan(result)
            elif not starts_from_bias:
                result += self._get_values(tuple(self._program.get_biases(list(pack))))
            self._set_values(pack, result)

    def _forward_take(self, group: Group) -> None:
        for pack in self._split_into_packs(group):
            selectors, *table = self._get_operand_packs(pack)
            result = self._zeros.coerce(nan)
            for position, elements in enumerate(table):
                is_selected = self._get_values(selectors).equals(position)
                result = self._get_values(elements).where(is_selected, result)
            self._set_values(pack, result)

    # The backward pass

    def emit_backward(self, loss_grad: Vector) -> None:
        """Apply the chain rule down to the weights, given the gradient of each loss."""
        program = self._program
        self._add_contribution((program.outputs[0],), loss_grad, 1.0)
        for group in reversed(program.varying_groups):
            if not program.requires_grad[group[0]]:
                continue
            packs = self._split_into_packs(group)
            self._sum_contributions(group)
            for pack in packs:
                grad = self._get_grad(pack)
                match program.get_opcode(group):
                    case "neuron" | "sum" | "inner":
                        self._backward_reduction(pack, grad)
                    case "take":
                        self._backward_take(pack, grad)
                    case opcode:
                        self._backward_elementwise(opcode, pack, grad)

    def _add_contribution(self, pack: Pack, grad: Vector, local_grad: Vector | float) -> None:
        if not any(self._program.requires_grad[index] for index in pack):
            return
        if pack not in self._contributions:
            for slot, index in enumerate(pack):
                self._uses[index].append((pack, slot))
        self._contributions[pack].append((grad, local_grad))

    def _sum_contributions(self, indices: Sequence[int]) -> None:
        """Emit the contributions so far to each pack of operands that holds one of `indices`."""
        uses = (pack for index in indices for pack, _ in self._uses[index])
        packs = [pack for pack in dict.fromkeys(uses) if self._contributions[pack]]
        if packs:
            totals = [self._pack_grads.get(pack) or self._zeros.coerce(-0.0) for pack in packs]
            totals = accumulate_products(totals, [self._contributions[pack] for pack in packs])
            self._pack_grads.update(zip(packs, totals))
            self._contributions.update({pack: [] for pack in packs})

    def _get_grad(self, pack: Pack) -> Vector:
        """Return the gradient of `pack`, summed over all the uses of each instruction."""
        terms = []
        for uses in zip_longest(*(self._uses.get(index, ()) for index in pack)):
            lanes: list[Lane] = []
            for use in uses:
                if use is None:  # Only if the pack has several instructions, of one lane each.
                    lanes.append(None)
                else:
                    lanes += list_lanes(self._pack_grads[use[0]], use[1], self._width)
            terms.append(gather_lanes(lanes, self._zeros))
        return sum(terms[1:], terms[0]) if terms else self._zeros

    def _backward_elementwise(self, opcode: str, pack: Pack, grad: Vector) -> None:
        for operands, local_grad, is_nonzero in zip(
            self._get_operand_packs(pack), self._local_grads[pack], get_nonzero_grad_mask(opcode)
        ):
            if not is_nonzero:
                continue
            if get_operation(opcode).has_inactive_branch:  # It gives 0, even for a NaN gradient.
                masked = self._zeros.where(local_grad.equals(0), grad * local_grad)
                self._add_contribution(operands, masked, 1.0)
            else:
                self._add_contribution(operands, grad, local_grad)

    def _backward_reduction(self, pack: Pack, grad: Vector) -> None:
        if self._program.is_layer(list(pack)):
            self._add_contribution(tuple(self._program.get_biases(list(pack))), grad, 1.0)
        for slot, index in enumerate(pack):
            lanes = list_lanes(grad, slot, self._width) * self._pack_size
            repeated = gather_lanes(lanes, self._zeros)
            for a, b in self._list_factors(index):
                self._add_contribution(a, repeated, self._get_factor(b))
                if b is not None:
                    self._add_contribution(b, repeated, self._get_values(a))

    def _backward_take(self, pack: Pack, grad: Vector) -> None:
        selectors, *table = self._get_operand_packs(pack)
        for position, elements in enumerate(table):
            is_selected = self._get_values(selectors).equals(position)
            self._add_contribution(elements, grad.where(is_selected, 0), 1.0)

    # The gradients of the weights

    def emit_weight_grad(self, index: int, total: Vector) -> Vector:
        """Add each example's gradient for a weight to a lane of `total`, which has LANES lanes."""
        for grad, local_grad in self._contributions[(index,)]:
            parts = zip(split_vector(grad, LANES), split_vector(grad.coerce(local_grad), LANES))
            for a, b in parts:
                total = a.multiply_add(b, total)
        return total

    def emit_example_grads(self, indices: Pack) -> Vector:
        """Return the gradients of up to LANES weights, for a single example."""
        self._sum_contributions(indices)
        return self._get_grad(indices)
