"""Vector routines that compute one tile of a matrix product, small enough to fit in registers.

matmul.py describes the parameters.
"""

from . import tape_format as fmt
from .simd import (
    INT64,
    LANES,
    Emitter,
    LLVMValue,
    Routine,
    Vector,
    VectorVariable,
    sum_lanes,
    transpose_block,
    vector_routine,
)

# For each number of rows in a product tile, its possible widths in vectors. The largest tile takes
# three quarters of the registers, of which CPUs with 8 lanes have twice as many.
_WIDE_TILES = (2, 1) if LANES == 4 else (4, 2, 1)
_PRODUCT_TILE_SHAPES = {fmt.MAX_TILE_HEIGHT: _WIDE_TILES, 4: _WIDE_TILES, 2: (4, 1), 1: (8, 2, 1)}
_PANEL_TILE_WIDTHS = {LANES: (3 * LANES, 2 * LANES, LANES), 1: (6 * LANES, LANES)}


def write_products(
    emitter: Emitter, mode: LLVMValue, products: dict[tuple[LLVMValue, int], Vector]
) -> None:
    """Write vectors according to `mode`. Each key is an address and a constant offset from it."""
    for case in emitter.switch(mode, [fmt.SKIP, fmt.ASSIGN, fmt.ADD, fmt.MULTIPLY]):
        for target, product in products.items():  # One at a time: a layer may read a row twice.
            if case == fmt.ADD:
                product += emitter.load(*target)
            elif case == fmt.MULTIPLY:
                product *= emitter.load(*target)
            if case != fmt.SKIP:
                emitter.store(product, *target)


@vector_routine
def multiply_in_tiles(
    emitter: Emitter,
    tape: LLVMValue,
    result_list: LLVMValue,
    result_count: LLVMValue,
    input_list: LLVMValue,
    input_count: LLVMValue,
    weights: LLVMValue,
    row_stride: LLVMValue,
    column_stride: LLVMValue,
    region: LLVMValue,
    mode: LLVMValue,
    bias_list: LLVMValue,
    width: LLVMValue,
    packs_weights: LLVMValue,
) -> None:
    """Write result[i] = bias[i] + Σₖ weight[i, k] · input[k] according to `mode`.

    If `packs_weights` is 1, the matrix is column-major, and each strip of rows is first copied to
    the panel, where it takes fewer cache lines.
    """
    builder = emitter.builder
    has_bias = builder.not_(emitter.is_equal(bias_list, 0))
    panel = emitter.load_integer(tape, fmt.PANEL)
    should_pack = emitter.is_equal(packs_weights, 1)
    for first, row_count in emitter.loop_in_blocks(result_count, list(_PRODUCT_TILE_SHAPES)):
        rows = range(row_count)
        tile_widths = [count * LANES for count in _PRODUCT_TILE_SHAPES[row_count]]
        first_weight = emitter.add_offsets(weights, (row_stride, first))
        weight_stride = column_stride
        if row_count == fmt.MAX_TILE_HEIGHT:
            with builder.if_then(should_pack), emitter.loop(input_count) as k:
                source = emitter.shift(first_weight, (column_stride, k))
                emitter.store(source.load(0, lane_count=row_count), panel, (k, row_count))
                source.prefetch(2 * row_count)
            first_weight = builder.select(should_pack, panel, first_weight)
            weight_stride = builder.select(should_pack, INT64(row_count), column_stride)
        for column, tile_width in emitter.loop_in_blocks(width, tile_widths):
            offsets = range(0, tile_width, LANES)
            tile = {(i, j): VectorVariable(emitter.create_zeros()) for i in rows for j in offsets}
            with builder.if_then(has_bias):
                for (i, _), total in tile.items():
                    bias = emitter.load_integer(tape, bias_list, first, i)
                    total.set(emitter.load_broadcast(bias))
            columns = emitter.shift(region, column)
            with emitter.loop(input_count) as k:
                input_row = emitter.load_integer(tape, input_list, k)
                inputs = [columns.load(input_row, j) for j in offsets]
                weight_column = emitter.shift_opaquely(first_weight, (weight_stride, k))
                for i in rows:
                    weight = weight_column.load_broadcast((row_stride, i))
                    for j, vector in zip(offsets, inputs):
                        tile[i, j].set(weight.multiply_add(vector, tile[i, j].get()))
            targets = [emitter.load_integer(tape, result_list, first, i) for i in rows]
            write_products(columns, mode, {(targets[i], j): tile[i, j].get() for i, j in tile})


def _define_gradient_tile(row_count: int, column_count: int) -> Routine:
    """Return a routine that adds the sum over examples of left[i] · right[k] to target[i, k]."""

    def emit_tile(
        emitter: Emitter,
        tape: LLVMValue,
        left_list: LLVMValue,
        left_offset: LLVMValue,
        right_list: LLVMValue,
        right_offset: LLVMValue,
        target: LLVMValue,
        row_stride: LLVMValue,
        example_count: LLVMValue,
    ) -> None:
        tile = [
            [VectorVariable(emitter.create_zeros()) for _ in range(column_count)]
            for _ in range(row_count)
        ]
        left_rows = [
            emitter.add_offsets(emitter.load_integer(tape, left_list, i), left_offset)
            for i in range(row_count)
        ]
        right_rows = [
            emitter.add_offsets(emitter.load_integer(tape, right_list, k), right_offset)
            for k in range(column_count)
        ]
        with emitter.loop(example_count, LANES) as example:
            lefts = [emitter.load(row, example) for row in left_rows]
            for k, right_row in enumerate(right_rows):
                right = emitter.load(right_row, example)
                for left, totals in zip(lefts, tile):
                    totals[k].set(left.multiply_add(right, totals[k].get()))
        for i, totals in enumerate(tile):
            target_row = emitter.add_offsets(target, (row_stride, i))
            previous = emitter.load(target_row, lane_count=column_count)
            emitter.store(previous + sum_lanes([total.get() for total in totals]), target_row)

    return vector_routine(emit_tile)


@vector_routine
def fill_panel(
    emitter: Emitter,
    tape: LLVMValue,
    right_list: LLVMValue,
    right_count: LLVMValue,
    right_offset: LLVMValue,
    example_count: LLVMValue,
) -> None:
    """Transpose `right_count` rows, a multiple of LANES, into one panel row per example."""
    panel = emitter.load_integer(tape, fmt.PANEL)
    with emitter.loop(right_count, LANES) as k:
        rows = [emitter.load_integer(tape, right_list, k, lane) for lane in range(LANES)]
        with emitter.loop(example_count, LANES) as example:
            block = [emitter.load(row, right_offset, example) for row in rows]
            for lane, vector in enumerate(transpose_block(block)):
                emitter.store(vector, panel, (example, fmt.PANEL_WIDTH), lane * fmt.PANEL_WIDTH, k)


@vector_routine
def accumulate_panel_products(
    emitter: Emitter,
    tape: LLVMValue,
    left_list: LLVMValue,
    left_count: LLVMValue,
    left_offset: LLVMValue,
    right_count: LLVMValue,
    target: LLVMValue,
    row_stride: LLVMValue,
    example_count: LLVMValue,
) -> None:
    """Add the sum over examples of left[i] · panel[k] to target[i, k]. This sums no lanes."""
    panel = emitter.shift(emitter.load_integer(tape, fmt.PANEL))
    for first, row_count in emitter.loop_in_blocks(left_count, (LANES, 1)):
        rows = range(row_count)
        left_rows = [emitter.load_integer(tape, left_list, first, i) for i in rows]
        for k, tile_width in emitter.loop_in_blocks(right_count, _PANEL_TILE_WIDTHS[row_count]):
            offsets = range(0, tile_width, LANES)
            tile = {(i, j): VectorVariable(emitter.create_zeros()) for i in rows for j in offsets}
            with emitter.loop(example_count) as example:
                rights = [panel.load((example, fmt.PANEL_WIDTH), k, j) for j in offsets]
                lefts = emitter.shift_opaquely(left_offset, example)
                for i, row in enumerate(left_rows):
                    left = lefts.load_broadcast(row)
                    for j, right in zip(offsets, rights):
                        tile[i, j].set(left.multiply_add(right, tile[i, j].get()))
            targets = emitter.shift_opaquely(target, (row_stride, first), k)
            for (i, j), total in tile.items():
                targets.store(targets.load((row_stride, i), j) + total.get(), (row_stride, i), j)


@vector_routine
def accumulate_bias_grads(
    emitter: Emitter,
    tape: LLVMValue,
    bias_list: LLVMValue,
    result_list: LLVMValue,
    result_count: LLVMValue,
    grad_offset: LLVMValue,
    width: LLVMValue,
) -> None:
    """Add the sum of each result's gradients to its bias. `result_count` is a multiple of LANES."""
    with emitter.loop(result_count, LANES) as first:
        rows = [emitter.load_integer(tape, result_list, first, i) for i in range(LANES)]
        totals = [VectorVariable(emitter.create_zeros()) for _ in rows]
        with emitter.loop(width, LANES) as column:
            for total, row in zip(totals, rows):
                total.set(total.get() + emitter.load(grad_offset, row, column))
        sums = sum_lanes([total.get() for total in totals])
        for i in range(LANES):
            bias = emitter.add_offsets(grad_offset, emitter.load_integer(tape, bias_list, first, i))
            emitter.store(emitter.load(bias, lane_count=1) + sums.shuffle_lanes([i]), bias)


# Tiles are named rows × columns, where n is LANES.
gradient_tile_3xn = _define_gradient_tile(3, LANES)
gradient_tile_3x1 = _define_gradient_tile(3, 1)
gradient_tile_1xn = _define_gradient_tile(1, LANES)
gradient_tile_1x1 = _define_gradient_tile(1, 1)
