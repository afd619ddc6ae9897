"""The forward and backward passes over a tape; see tape_format.py.

The subroutines and vector routines of this back end share these parameters:

- `tape`, `memory`: pointers to the tape and to its memory.
- `instruction`: the tape position of a group instruction.
- `*_list`: the tape position of a list of addresses.
- `example_count`: the number of examples in the current chunk.
- `width`: `example_count`, rounded up to a multiple of LANES.
"""

import numpy as np

from . import tape_format as fmt
from .elementwise import (
    backward_elementwise,
    fill_row,
    forward_elementwise,
    run_uniform_code,
    zero_row,
)
from .gather import run_gather
from .kernel_cache import inline_subroutine, macro, subroutine
from .matmul import backward_matmul, forward_matmul
from .reductions import accumulate_row_sum, backward_reduction, forward_reduction
from .simd import LANES, Pointer


@subroutine
def forward_uniform(tape: Pointer, memory: Pointer) -> None:
    """Compute the uniform instructions, such as a penalty on the weights."""
    if tape[fmt.UNIFORM_CODE] < tape[fmt.UNIFORM_EDGES]:
        run_uniform_code(memory, (tape, tape[fmt.FIRST_UNIFORM_RESULT], tape[fmt.REGION_SIZE]))


@subroutine
def backward_uniform(tape: Pointer, memory: Pointer) -> None:
    """Apply the chain rule along each edge of the uniform instructions."""
    grad_offset = fmt.GRAD_REGION * tape[fmt.REGION_SIZE]
    # An edge often reads the gradient just written, and a register is faster than a reload.
    last_address = -1
    last_grad = 0.0
    for edge in range(tape[fmt.UNIFORM_EDGES], tape[fmt.BROADCASTS], fmt.EDGE_SIZE):
        node, operand, local_grad_address = tape[edge], tape[edge + 1], tape[edge + 2]
        if local_grad_address > 0 or memory[-local_grad_address] != 0:
            node_grad = last_grad if node == last_address else memory[grad_offset + node]
            contribution = node_grad * memory[abs(local_grad_address)]
            last_address = operand
            last_grad = memory[grad_offset + operand] + contribution
            memory[grad_offset + operand] = last_grad


@inline_subroutine
def begin_batch(tape: Pointer, memory: Pointer) -> None:
    """Compute the uniform instructions, and broadcast the values that varying ones read."""
    if tape[fmt.UNIFORM_CODE] < tape[fmt.UNIFORM_EDGES]:
        forward_uniform(tape, memory)
    grad_offset = fmt.GRAD_REGION * tape[fmt.REGION_SIZE]
    for broadcast in range(tape[fmt.BROADCASTS], tape[fmt.VARYING_CODE], fmt.BROADCAST_SIZE):
        destination, source = tape[broadcast], tape[broadcast + 1]
        fill_row(memory, (destination, source, LANES))
        zero_row(memory, (grad_offset + destination, LANES))


@inline_subroutine
def end_batch(tape: Pointer, memory: Pointer) -> None:
    """Propagate the gradient accumulated over all chunks through the uniform instructions."""
    grad_offset = fmt.GRAD_REGION * tape[fmt.REGION_SIZE]
    for broadcast in range(tape[fmt.BROADCASTS], tape[fmt.VARYING_CODE], fmt.BROADCAST_SIZE):
        destination, source = tape[broadcast], tape[broadcast + 1]
        accumulate_row_sum(memory, (grad_offset + source, grad_offset + destination, LANES))
    if tape[fmt.UNIFORM_EDGES] < tape[fmt.BROADCASTS]:
        backward_uniform(tape, memory)


@macro
def forward_varying(
    tape: Pointer, memory: Pointer, width: int, example_count: int, store_local_grads: int
) -> None:
    """Compute the varying instructions for one chunk. `store_local_grads` is 0 or 1."""
    start, stop = tape[fmt.VARYING_CODE], tape[fmt.CLEARED_ROWS]
    for instruction in range(start, stop, fmt.GROUP_INSTRUCTION_SIZE):
        opcode = tape[instruction + fmt.OPCODE]
        if opcode == fmt.GATHER:
            # With a literal, Numba would compile run_gather once for each direction.
            run_gather(tape, memory, instruction, width, np.bool_(False))
        elif opcode <= fmt.SUM:
            forward_reduction(memory, (tape, instruction, width))
        elif opcode == fmt.MATMUL:
            forward_matmul(tape, memory, instruction, example_count)
        else:
            needs_local_grads = store_local_grads & tape[instruction + fmt.REQUIRES_GRAD]
            forward_elementwise(memory, (tape, instruction, needs_local_grads, width))


@inline_subroutine
def zero_gradients(tape: Pointer, memory: Pointer, width: int) -> None:
    """Zero the gradient of each row that the backward pass adds to without assigning it first."""
    grad_offset = fmt.GRAD_REGION * tape[fmt.REGION_SIZE]
    for position in range(tape[fmt.CLEARED_ROWS], tape[fmt.OUTPUTS]):
        zero_row(memory, (grad_offset + tape[position], width))


@macro
def backward_varying(tape: Pointer, memory: Pointer, width: int, example_count: int) -> None:
    """Apply the chain rule to the varying instructions of one chunk, in reverse order."""
    last = tape[fmt.CLEARED_ROWS] - fmt.GROUP_INSTRUCTION_SIZE
    for instruction in range(last, tape[fmt.VARYING_CODE] - 1, -fmt.GROUP_INSTRUCTION_SIZE):
        if not tape[instruction + fmt.REQUIRES_GRAD]:
            continue
        opcode = tape[instruction + fmt.OPCODE]
        if opcode == fmt.GATHER:
            run_gather(tape, memory, instruction, example_count, np.bool_(True))
        elif opcode == fmt.MATMUL:
            backward_matmul(tape, memory, instruction, width, example_count)
        else:
            for position in range(2):
                if tape[instruction + fmt.A_GRAD_MODE + position] == fmt.SKIP:
                    continue
                if opcode <= fmt.SUM:
                    backward_reduction(memory, (tape, instruction, position, width))
                else:
                    backward_elementwise(memory, (tape, instruction, position, width))
