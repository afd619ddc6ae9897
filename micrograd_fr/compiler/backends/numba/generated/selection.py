"""Decide whether to generate code. As in cost_model.py, only the workload matters, not a timer."""

from micrograd_fr.compiler.backends.numba.elementwise import is_vectorized
from micrograd_fr.compiler.backends.numba.simd import LANES
from micrograd_fr.compiler.lowering import LoweredProgram
from micrograd_fr.compiler.opcodes import OPCODE_NUMBERS

from .step import choose_width

# The size of a program is its number of operands and weights, plus this for each instruction.
INSTRUCTION_SIZE = 8

# Larger programs spill so many registers that the interpreter's loops are as fast.
MAX_SIZE_FOR_ONE_EXAMPLE = 7000
MAX_SIZE_FOR_ONE_PASS = 800
MAX_SIZE_FOR_LOOP = 300

BASE_COMPILE_SECONDS = 0.03
COMPILE_SECONDS_PER_VECTOR = 1e-3
SAVED_SECONDS_PER_GROUP = 20e-9
SAVED_SECONDS_PER_VECTOR = 0.3e-9


def can_generate(program: LoweredProgram) -> bool:
    """Return whether StepEmitter supports every instruction of `program`."""
    opcodes = set(map(program.get_opcode, program.varying_groups))
    return not program.uniform_groups and all(map(is_vectorized, opcodes & OPCODE_NUMBERS.keys()))


def is_worth_generating(program: LoweredProgram, batch_size: int, step_count: int) -> bool:
    """Return whether generated code should save more than its compilation in `step_count` steps."""
    width = choose_width(batch_size)
    max_size = MAX_SIZE_FOR_ONE_PASS if batch_size <= width else MAX_SIZE_FOR_LOOP
    if batch_size == 1:
        max_size = MAX_SIZE_FOR_ONE_EXAMPLE
    size = program.input_count
    for index in program.order:
        _, operands, weights, _ = program.instructions[index]
        size += INSTRUCTION_SIZE + len(operands) + len(weights)
        if size > max_size:
            return False
    emitted_vector_count = size * min(batch_size, width) / LANES
    saved_seconds = SAVED_SECONDS_PER_GROUP * len(program.varying_groups)
    saved_seconds += SAVED_SECONDS_PER_VECTOR * size * -(-batch_size // (2 * LANES))
    compile_seconds = BASE_COMPILE_SECONDS + COMPILE_SECONDS_PER_VECTOR * emitted_vector_count
    return saved_seconds * step_count > compile_seconds
