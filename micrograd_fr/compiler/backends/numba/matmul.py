"""The MATMUL instruction: a weight matrix times a matrix with one column per example.

BLAS is not used because it needs evenly spaced rows, whereas these are given by an address list,
and because its call overhead exceeds the time of a small layer.

`weights` and `target` are the address of a matrix's first element, and `row_stride` and
`column_stride` are its strides. interpreter.py describes the other common parameters.
"""

from typing import Any

import numpy as np

from . import matmul_tiles as tiles
from . import matvec
from . import tape_format as fmt
from .kernel_cache import inline_subroutine, subroutine
from .reductions import accumulate_row_sum
from .simd import LANES, Pointer

# The number of a layer's inputs that are processed together, so that their rows stay in cache.
GRADIENT_BLOCK_SIZE = 48
MIN_PACKED_INPUT_SIZE = 4096  # In floats. Smaller inputs leave the weights in the fastest cache.
# Below this ratio, transposing a gradient's right factors takes less time than summing lanes.
MAX_EXAMPLES_PER_LEFT_ROW = 2


@subroutine
def _multiply(
    tape: Pointer,
    memory: Pointer,
    results: tuple[int, int],
    inputs: tuple[int, int],
    layout: tuple[int, int, int],
    region: int,
    example_count: int,
    mode: int,
    bias_list: int,
) -> None:
    """Write result[i] = bias[i] + Σₖ weight[i, k] · input[k] according to `mode`.

    `results` and `inputs` are each (address list, row count), `layout` is (weights, row stride,
    column stride), and `region` is the offset of the values or of the gradients. `bias_list` is 0
    if there is no bias.
    """
    result_list, result_count = results
    input_list, input_count = inputs
    weights, row_stride, column_stride = layout
    done = 0
    uses_matvec = example_count == 1 and input_count >= 2 * LANES
    while uses_matvec and done + matvec.BLOCK_SIZE <= result_count:
        block = tape, result_list + done, *inputs, weights + done * row_stride
        writing = region, mode, bias_list and bias_list + done
        if column_stride == 1:
            matvec.row_major_block(memory, (*block, row_stride, *writing))
        else:
            matvec.column_major_block(memory, (*block, column_stride, *writing))
        done += matvec.BLOCK_SIZE
    rest = result_list + done, result_count - done
    bias_list = bias_list and bias_list + done
    width = -(-example_count // LANES) * LANES
    packs_weights = row_stride == 1 and input_count * width >= MIN_PACKED_INPUT_SIZE
    for k in range(0, input_count, fmt.PRODUCT_BLOCK_SIZE):
        input_block = input_list + k, min(fmt.PRODUCT_BLOCK_SIZE, input_count - k)
        matrix = weights + done * row_stride + k * column_stride, row_stride, column_stride
        options = region, mode, bias_list, width, packs_weights
        tiles.multiply_in_tiles(memory, (tape, *rest, *input_block, *matrix, *options))
        mode, bias_list = fmt.ADD, 0


@inline_subroutine
def _accumulate_matrix_gradient(
    tape: Pointer,
    memory: Pointer,
    left_rows: tuple[int, int, int],
    right_rows: tuple[int, int, int],
    target: int,
    row_stride: int,
    example_count: int,
) -> None:
    """Add the sum over examples of left[i] · right[k] to target[i, k].

    `left_rows` and `right_rows` are each (address list, row count, offset of the memory region).
    """
    left_list, left_count, left_offset = left_rows
    right_list, right_count, right_offset = right_rows
    start = 0
    uses_panel = example_count < MAX_EXAMPLES_PER_LEFT_ROW * left_count
    while uses_panel and start + LANES <= right_count:
        count = min(fmt.PANEL_WIDTH, (right_count - start) // LANES * LANES)
        tiles.fill_panel(memory, (tape, right_list + start, count, right_offset, example_count))
        tiles.accumulate_panel_products(
            memory, (tape, *left_rows, count, target + start, row_stride, example_count)
        )
        start += count
    while start < right_count:
        stop = min(start + GRADIENT_BLOCK_SIZE, right_count)
        i = 0
        while i < left_count:
            has_three_rows = i + 3 <= left_count
            k = start
            while k < stop:
                has_full_vector = k + LANES <= stop
                factors = left_list + i, left_offset, right_list + k, right_offset
                arguments = tape, *factors, target + i * row_stride + k, row_stride, example_count
                if has_three_rows and has_full_vector:
                    tiles.gradient_tile_3xn(memory, arguments)
                elif has_three_rows:
                    tiles.gradient_tile_3x1(memory, arguments)
                elif has_full_vector:
                    tiles.gradient_tile_1xn(memory, arguments)
                else:
                    tiles.gradient_tile_1x1(memory, arguments)
                k += LANES if has_full_vector else 1
            i += 3 if has_three_rows else 1
        start = stop


@inline_subroutine
def _read_field(tape: Pointer, instruction: int, field: int) -> Any:
    """Read a field as an int64, so that Numba compiles one version of each subroutine."""
    return np.int64(tape[instruction + field])


@inline_subroutine
def forward_matmul(tape: Pointer, memory: Pointer, instruction: int, example_count: int) -> None:
    """Compute weights · inputs + biases."""
    _multiply(
        tape,
        memory,
        (
            _read_field(tape, instruction, fmt.RESULTS),
            _read_field(tape, instruction, fmt.ROW_COUNT),
        ),
        (_read_field(tape, instruction, fmt.A), _read_field(tape, instruction, fmt.INNER_SIZE)),
        (
            _read_field(tape, instruction, fmt.WEIGHTS),
            _read_field(tape, instruction, fmt.WEIGHT_ROW_STRIDE),
            _read_field(tape, instruction, fmt.WEIGHT_COLUMN_STRIDE),
        ),
        np.int64(0),
        example_count,
        np.int64(fmt.ASSIGN),
        _read_field(tape, instruction, fmt.B),
    )


@inline_subroutine
def backward_matmul(
    tape: Pointer, memory: Pointer, instruction: int, width: int, example_count: int
) -> None:
    """Apply the chain rule to the inputs, the biases and the weights."""
    grad_offset = fmt.GRAD_REGION * tape[fmt.REGION_SIZE]
    result_list = _read_field(tape, instruction, fmt.RESULTS)
    result_count = _read_field(tape, instruction, fmt.ROW_COUNT)
    input_list = _read_field(tape, instruction, fmt.A)
    input_count = _read_field(tape, instruction, fmt.INNER_SIZE)
    weights = _read_field(tape, instruction, fmt.WEIGHTS)
    row_stride = _read_field(tape, instruction, fmt.WEIGHT_ROW_STRIDE)
    column_stride = _read_field(tape, instruction, fmt.WEIGHT_COLUMN_STRIDE)

    input_grad_mode = _read_field(tape, instruction, fmt.A_GRAD_MODE)
    if input_grad_mode != fmt.SKIP:
        # The transposed product. It runs in the gradient region.
        _multiply(
            tape,
            memory,
            (input_list, input_count),
            (result_list, result_count),
            (weights, column_stride, row_stride),
            grad_offset,
            example_count,
            input_grad_mode,
            np.int64(0),
        )

    bias_list = _read_field(tape, instruction, fmt.B)
    bias_count = result_count if tape[instruction + fmt.HAS_TRAINED_BIAS] else 0
    blocked_count = bias_count - bias_count % LANES
    if blocked_count:
        tiles.accumulate_bias_grads(
            memory, (tape, bias_list, result_list, blocked_count, grad_offset, width)
        )
    for i in range(blocked_count, bias_count):
        bias = tape[bias_list + i]
        accumulate_row_sum(memory, (grad_offset + bias, grad_offset + tape[result_list + i], width))

    if tape[instruction + fmt.B_GRAD_MODE] != fmt.SKIP:
        result_grads = result_list, result_count, grad_offset
        input_values = input_list, input_count, 0
        target = grad_offset + weights
        if column_stride == 1:
            _accumulate_matrix_gradient(
                tape, memory, result_grads, input_values, target, row_stride, example_count
            )
        else:  # The matrix is column-major, as tied weights may be.
            _accumulate_matrix_gradient(
                tape, memory, input_values, result_grads, target, column_stride, example_count
            )
