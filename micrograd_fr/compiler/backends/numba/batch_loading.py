"""Load a chunk of examples into memory, and seed the backward pass of their mean loss."""

from . import tape_format as fmt
from .kernel_cache import subroutine
from .simd import (
    FLOAT64,
    LANES,
    Emitter,
    LLVMValue,
    Pointer,
    Routine,
    Vector,
    VectorVariable,
    pack_lanes,
    sum_lanes,
    transpose_block,
    vector_routine,
)


def load_row_indices(
    emitter: Emitter,
    order: LLVMValue,
    first_example: LLVMValue,
    example_count: LLVMValue,
    lane_count: int = LANES,
) -> list[LLVMValue]:
    """Return `order[first_example + lane]` for each lane. Unused lanes repeat the last example."""
    builder = emitter.builder
    last_example = emitter.add_offsets(example_count, -1)
    rows = []
    for lane in range(lane_count):
        example = emitter.add_offsets(first_example, lane)
        is_in_range = builder.icmp_signed("<", example, last_example)
        rows.append(emitter.load_integer(order, builder.select(is_in_range, example, last_example)))
    return rows


def _define_loader(block_width: int) -> Routine:
    """Return a routine that transposes blocks of LANES examples by `block_width` columns."""

    def emit_loader(
        emitter: Emitter,
        first_row: LLVMValue,
        row_stride: LLVMValue,
        data: LLVMValue,
        column_count: LLVMValue,
        order: LLVMValue,
        example_count: LLVMValue,
        first_column: LLVMValue,
        loaded_column_count: LLVMValue,
    ) -> None:
        source = emitter.rebase(data)
        with emitter.loop(example_count, LANES) as first_example:
            example_starts = [
                emitter.add_offsets((data_row, column_count), first_column)
                for data_row in load_row_indices(emitter, order, first_example, example_count)
            ]
            next_example = emitter.add_offsets(first_example, LANES)
            next_rows = load_row_indices(emitter, order, next_example, example_count)
            with emitter.loop(loaded_column_count, block_width) as column:
                if block_width > 1:  # The CPU cannot predict which rows a shuffled batch has.
                    for data_row in next_rows:
                        source.prefetch((data_row, column_count), column)
                block = [
                    source.load(start, column, lane_count=block_width) for start in example_starts
                ]
                transposed = transpose_block(block) if block_width > 1 else [pack_lanes(block)]
                for offset, vector in enumerate(transposed):
                    row = emitter.add_offsets(first_column, column, offset)
                    emitter.store(vector, first_row, (row, row_stride), first_example)

    return vector_routine(emit_loader)


_load_square_blocks = _define_loader(LANES)
_load_single_columns = _define_loader(1)


@subroutine
def load_examples(
    tape: Pointer,
    memory: Pointer,
    first_row: int,
    data: Pointer,
    column_count: int,
    order: Pointer,
    example_count: int,
) -> None:
    """Copy `data[order[:example_count]]`, transposed, to the rows from address `first_row`.

    Unused lanes repeat the last example, so that their results are finite.
    """
    arguments = first_row, tape[fmt.ROW_STRIDE], data, column_count, order, example_count
    remainder = column_count % LANES
    blocked_count = column_count - remainder
    if blocked_count:
        _load_square_blocks(memory, (*arguments, 0, blocked_count))
    if remainder:
        _load_single_columns(memory, (*arguments, blocked_count, remainder))


@vector_routine
def seed_loss_gradient(
    emitter: Emitter,
    loss_row: LLVMValue,
    grad_row: LLVMValue,
    example_count: LLVMValue,
    batch_size: LLVMValue,
) -> Vector:
    """Set the gradient of `example_count` losses to 1 / `batch_size`, and return their sum."""
    builder = emitter.builder
    total = VectorVariable(emitter.create_zeros())
    loss_grad = 1 / emitter.broadcast_float(builder.sitofp(batch_size, FLOAT64))
    with emitter.loop(example_count, LANES) as column:
        is_used = emitter.mask_first_lanes(builder.sub(example_count, column))
        total.set(total.get() + emitter.load(loss_row, column).where(is_used, 0))
        emitter.store(loss_grad.where(is_used, 0), grad_row, column)
    return sum_lanes([total.get()])
