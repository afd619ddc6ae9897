"""The entry points that Python calls: train, evaluate many rows, or evaluate one point."""

from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from micrograd_fr._utils.data_validation import Array

from . import tape_format as fmt
from .batch_loading import load_examples, seed_loss_gradient
from .generated.native import call_step_function
from .interpreter import (
    backward_uniform,
    backward_varying,
    begin_batch,
    end_batch,
    forward_uniform,
    forward_varying,
    zero_gradients,
)
from .kernel_cache import kernel, macro
from .simd import LANES, Pointer, get_pointer
from .update_rules import clip_gradient, update_in_place

# Numba's notation for types. The arrays are C-contiguous.
_INT = "i8"
_FLOAT = "f8"
_INT32_1D = "i4[::1]"
_INDEX_1D = "intp[::1]"
_INDEX_2D = "intp[:, ::1]"
_FLOAT_1D = "f8[::1]"
_FLOAT_2D = "f8[:, ::1]"


@macro
def _compute_gradient(
    tape: Pointer,
    memory: Pointer,
    data: tuple[Pointer, int, Pointer, int],
    order: NDArray[np.intp],
    is_loaded: bool,
) -> float:
    """Add the gradient of a batch's mean loss to memory, and return the sum of its losses.

    `data` holds X, T and their column counts, and `order` the batch's row indices.
    `is_loaded` says that memory still holds the same examples.
    """
    X, x_column_count, T, t_column_count = data
    batch_size = len(order)
    grad_offset = fmt.GRAD_REGION * tape[fmt.REGION_SIZE]
    loss_row = tape[tape[fmt.OUTPUTS]]
    # As an int32, this would make Numba compile a second version of load_examples.
    input_row: Any = np.int64(tape[fmt.FIRST_INPUT])
    target_row = input_row + x_column_count * tape[fmt.ROW_STRIDE]
    loss_sum = 0.0
    begin_batch(tape, memory)
    for start in range(0, batch_size, tape[fmt.CHUNK_SIZE]):
        count = min(tape[fmt.CHUNK_SIZE], batch_size - start)
        width = -(-count // LANES) * LANES
        if not is_loaded:
            rows = get_pointer(order[start:])
            load_examples(tape, memory, input_row, X, x_column_count, rows, count)
            load_examples(tape, memory, target_row, T, t_column_count, rows, count)
        forward_varying(tape, memory, width, count, 1)
        zero_gradients(tape, memory, width)
        loss_sum += seed_loss_gradient(
            memory, (loss_row, grad_offset + loss_row, count, batch_size)
        )
        backward_varying(tape, memory, width, count)
    end_batch(tape, memory)
    return loss_sum


@kernel(
    tape_array=_INT32_1D,
    memory_array=_FLOAT_1D,
    X=_FLOAT_2D,
    T=_FLOAT_2D,
    row_orders=_INDEX_2D,
    batch_size=_INT,
    start_step=_INT,
    stop_step=_INT,
    loss_sums=_FLOAT_1D,
    max_loss_sum=_FLOAT,
    optimizer_index=_INT,
    settings=_FLOAT_1D,
    state=_FLOAT_2D,
    optimizer_step_count=_INT,
    lr_factors=_FLOAT_1D,
    max_grad_norm=_FLOAT,
    step_function=_INT,
)
def train(
    tape_array: NDArray[np.int32],
    memory_array: Array,
    X: Array,
    T: Array,
    row_orders: NDArray[np.intp],
    batch_size: int,
    start_step: int,
    stop_step: int,
    loss_sums: Array,
    max_loss_sum: float,
    optimizer_index: int,
    settings: Array,
    state: Array,
    optimizer_step_count: int,
    lr_factors: Array,
    max_grad_norm: float,
    step_function: int,
) -> int:
    """Run training steps. `NumbaExecutor.train` describes the parameters and the result."""
    tape = get_pointer(tape_array)
    memory = get_pointer(memory_array)
    data = get_pointer(X), X.shape[1], get_pointer(T), T.shape[1]
    weight_count = np.int64(tape[fmt.TRAINED_COUNT])
    grads = get_pointer(memory_array[fmt.GRAD_REGION * tape[fmt.REGION_SIZE] :])
    variables = weight_count, grads, get_pointer(state), weight_count, memory, 0
    row_count = len(X)
    fits_one_chunk = row_count <= min(batch_size, tape[fmt.CHUNK_SIZE])
    steps_per_epoch = -(-row_count // batch_size)
    epoch = start_step // steps_per_epoch
    batch_start = start_step % steps_per_epoch * batch_size
    for step in range(start_step, stop_step):
        batch_stop = min(batch_start + batch_size, row_count)
        order = row_orders[min(epoch, len(row_orders) - 1), batch_start:batch_stop]
        lr = settings[0] * lr_factors[step - start_step] if len(lr_factors) else settings[0]
        step_number = optimizer_step_count + step - start_step + 1.0
        if step_function:
            arrays = memory, get_pointer(state), get_pointer(settings), data[0], data[2]
            arguments = *arrays, get_pointer(order), len(order), lr, step_number
            loss_sum = call_step_function(step_function, arguments)
        else:
            is_loaded = fits_one_chunk and step > start_step
            loss_sum = _compute_gradient(tape, memory, data, order, is_loaded)
            if max_grad_norm < np.inf:
                clip_gradient(grads, weight_count, max_grad_norm)
            numbers = lr, settings[1], settings[2], settings[3], settings[4], settings[5]
            rule_arguments = optimizer_index, *variables, step_number, *numbers
            loss_sum += update_in_place(memory, rule_arguments)  # It gives 0 or NaN.
        if not isfinite(loss_sum):
            return -1 - step
        loss_sums[epoch] += loss_sum
        batch_start = batch_stop
        if batch_stop == row_count:
            if not loss_sums[epoch] <= max_loss_sum:
                return step + 1
            epoch += 1
            batch_start = 0
    return stop_step


@kernel(
    tape_array=_INT32_1D,
    memory_array=_FLOAT_1D,
    X=_FLOAT_2D,
    T=_FLOAT_2D,
    output_grads=_FLOAT_2D,
    outputs=_FLOAT_2D,
    input_grads=_FLOAT_2D,
    identity_order=_INDEX_1D,
    start_row=_INT,
    stop_row=_INT,
)
def evaluate_rows(
    tape_array: NDArray[np.int32],
    memory_array: Array,
    X: Array,
    T: Array,
    output_grads: Array,
    outputs: Array,
    input_grads: Array,
    identity_order: NDArray[np.intp],
    start_row: int,
    stop_row: int,
) -> None:
    """Fill `outputs[start_row:stop_row]` and, if there are `output_grads`, run the backward pass.

    `input_grads` is filled unless it is empty. `identity_order` is `arange(chunk size)`.
    """
    tape = get_pointer(tape_array)
    memory = get_pointer(memory_array)
    order = get_pointer(identity_order)
    grad_offset = fmt.GRAD_REGION * tape[fmt.REGION_SIZE]
    row_stride = tape[fmt.ROW_STRIDE]
    # As an int32, this would make Numba compile a second version of load_examples.
    input_row: Any = np.int64(tape[fmt.FIRST_INPUT])
    target_row = input_row + X.shape[1] * row_stride
    output_count = outputs.shape[1]
    runs_backward = int(len(output_grads) > 0)
    begin_batch(tape, memory)
    for start in range(start_row, stop_row, tape[fmt.CHUNK_SIZE]):
        count = min(tape[fmt.CHUNK_SIZE], stop_row - start)
        width = -(-count // LANES) * LANES
        load_examples(tape, memory, input_row, get_pointer(X[start:]), X.shape[1], order, count)
        load_examples(tape, memory, target_row, get_pointer(T[start:]), T.shape[1], order, count)
        forward_varying(tape, memory, width, count, runs_backward)
        for k in range(output_count):
            row = tape[tape[fmt.OUTPUTS] + k]
            for example in range(count):
                outputs[start + example, k] = memory[row + example]
        if not runs_backward:
            continue
        zero_gradients(tape, memory, width)
        for k in range(output_count):
            row = grad_offset + tape[tape[fmt.OUTPUTS] + k]
            for example in range(count):
                memory[row + example] += output_grads[start + example, k]
        backward_varying(tape, memory, width, count)
        for k in range(input_grads.shape[1]):
            row = grad_offset + input_row + k * row_stride
            for example in range(count):
                input_grads[start + example, k] = memory[row + example]
    if runs_backward:
        end_batch(tape, memory)


@kernel(tape_array=_INT32_1D, memory_array=_FLOAT_1D, point=_FLOAT_1D, results=_FLOAT_1D)
def evaluate_point(
    tape_array: NDArray[np.int32], memory_array: Array, point: Array, results: Array
) -> bool:
    """Fill `results` with the outputs at `point`, and return whether they are all finite.

    If `results` is longer than the outputs, the rest receives the gradient of the first output.
    """
    tape = get_pointer(tape_array)
    memory = get_pointer(memory_array)
    grad_offset = fmt.GRAD_REGION * tape[fmt.REGION_SIZE]
    first_input = tape[fmt.FIRST_INPUT]
    output_count = tape[fmt.END] - tape[fmt.OUTPUTS]
    for i in range(len(point)):
        memory[first_input + i] = point[i]
        memory[grad_offset + first_input + i] = 0.0
    forward_uniform(tape, memory)
    for i in range(output_count):
        results[i] = memory[tape[tape[fmt.OUTPUTS] + i]]
    if len(results) > output_count:
        memory[grad_offset + tape[tape[fmt.OUTPUTS]]] = 1.0
        backward_uniform(tape, memory)
        for i in range(len(point)):
            results[output_count + i] = memory[grad_offset + first_input + i]
    zero_if_finite = 0.0
    for result in results:
        zero_if_finite += result * 0.0
    return zero_if_finite == 0.0
