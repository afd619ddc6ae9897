"""A matrix product for a single example, whose vectors run along the weights instead.

With one example, the tiles of matmul_tiles.py would use one lane in LANES. Both routines here
handle one block of results; matmul.py describes the parameters.
"""

from itertools import product

from .matmul_tiles import write_products
from .simd import (
    INT64,
    LANES,
    Emitter,
    LLVMValue,
    Routine,
    Vector,
    VectorVariable,
    pack_lanes,
    sum_lanes,
    vector_routine,
)

VECTORS_PER_BLOCK = 2
BLOCK_SIZE = VECTORS_PER_BLOCK * LANES


def _define_block(is_row_major: bool) -> Routine:
    def emit_block(
        emitter: Emitter,
        tape: LLVMValue,
        result_list: LLVMValue,
        input_list: LLVMValue,
        input_count: LLVMValue,
        weights: LLVMValue,
        stride: LLVMValue,
        region: LLVMValue,
        mode: LLVMValue,
        bias_list: LLVMValue,
    ) -> None:
        emit_products = _emit_dot_products if is_row_major else _emit_column_sums
        vectors = emit_products(emitter, tape, input_list, input_count, weights, stride, region)
        # Unused lanes repeat the example's values, but must have a gradient of 0.
        is_first_lane = emitter.mask_first_lanes(INT64(1))
        is_forward = emitter.is_equal(region, 0)
        totals = []
        for vector, lane in product(vectors, range(LANES)):
            repeated = vector.shuffle_lanes([lane] * LANES)
            masked = repeated.where(is_forward, repeated.where(is_first_lane, 0))
            totals.append(VectorVariable(masked))
        with emitter.builder.if_then(emitter.builder.not_(emitter.is_equal(bias_list, 0))):
            for i, total in enumerate(totals):
                bias = emitter.load_broadcast(emitter.load_integer(tape, bias_list, i))
                total.set(total.get() + bias)
        rows = [emitter.load_integer(tape, result_list, i) for i in range(BLOCK_SIZE)]
        products = {(row, 0): total.get() for row, total in zip(rows, totals)}
        write_products(emitter.shift(region), mode, products)

    return vector_routine(emit_block)


def _emit_dot_products(
    emitter: Emitter,
    tape: LLVMValue,
    input_list: LLVMValue,
    input_count: LLVMValue,
    weights: LLVMValue,
    row_stride: LLVMValue,
    region: LLVMValue,
) -> list[Vector]:
    totals = [VectorVariable(emitter.create_zeros()) for _ in range(BLOCK_SIZE)]
    for k, count in emitter.loop_in_blocks(input_count, (LANES, 1)):
        rows = [emitter.load_integer(tape, input_list, k, lane) for lane in range(count)]
        padding = [emitter.create_zeros(1)] * (LANES - count)
        inputs = pack_lanes([emitter.load(row, region, lane_count=1) for row in rows] + padding)
        for i, total in enumerate(totals):
            row = emitter.load(weights, (row_stride, i), k, lane_count=count)
            row = pack_lanes([row, *padding]) if padding else row
            total.set(row.multiply_add(inputs, total.get()))
    sums = [total.get() for total in totals]
    return [sum_lanes(sums[start : start + LANES]) for start in range(0, BLOCK_SIZE, LANES)]


def _emit_column_sums(
    emitter: Emitter,
    tape: LLVMValue,
    input_list: LLVMValue,
    input_count: LLVMValue,
    weights: LLVMValue,
    column_stride: LLVMValue,
    region: LLVMValue,
) -> list[Vector]:
    # Each of LANES consecutive columns has its own totals, so that the additions are independent.
    totals = [
        [VectorVariable(emitter.create_zeros()) for _ in range(LANES)]
        for _ in range(VECTORS_PER_BLOCK)
    ]
    for k, count in emitter.loop_in_blocks(input_count, (LANES, 1)):
        for offset in range(count):
            x = emitter.load_broadcast(emitter.load_integer(tape, input_list, k, offset), region)
            column = emitter.add_offsets(weights, (column_stride, k), (column_stride, offset))
            for j, vector_totals in enumerate(totals):
                total = vector_totals[offset]
                total.set(emitter.load(column, j * LANES).multiply_add(x, total.get()))
    return [sum((total.get() for total in others), first.get()) for first, *others in totals]


row_major_block = _define_block(is_row_major=True)
column_major_block = _define_block(is_row_major=False)
