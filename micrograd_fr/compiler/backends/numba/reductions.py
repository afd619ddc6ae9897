"""Vector routines for sums and inner products. interpreter.py describes the common parameters."""

from itertools import product

from . import tape_format as fmt
from .simd import LANES, Emitter, LLVMValue, VectorVariable, sum_lanes, vector_routine
from .vector_math import replace_inf_with_nan

_REDUCTION_OPCODES = [fmt.SUM, fmt.INNER_PRODUCT, fmt.SUM_OF_SQUARES]


def _load_opcode_index(emitter: Emitter, tape: LLVMValue, instruction: LLVMValue) -> LLVMValue:
    """Return the index of the instruction's opcode in _REDUCTION_OPCODES."""
    opcode = emitter.load_integer(tape, instruction, fmt.OPCODE)
    return emitter.add_offsets(fmt.SUM, (opcode, -1))


@vector_routine
def forward_reduction(
    emitter: Emitter, tape: LLVMValue, instruction: LLVMValue, width: LLVMValue
) -> None:
    """Compute the instruction's rows. The individual products are never stored."""
    row_count = emitter.load_integer(tape, instruction, fmt.ROW_COUNT)
    result_list = emitter.load_integer(tape, instruction, fmt.RESULTS)
    a_list = emitter.load_integer(tape, instruction, fmt.A)
    b_list = emitter.load_integer(tape, instruction, fmt.B)
    term_count = emitter.load_integer(tape, instruction, fmt.INNER_SIZE)
    selector = _load_opcode_index(emitter, tape, instruction)
    for opcode in emitter.switch(selector, _REDUCTION_OPCODES):
        with emitter.loop(row_count) as row, emitter.loop(width, LANES) as column:
            total = VectorVariable(emitter.create_zeros())
            with emitter.loop(term_count) as term:
                a_row = emitter.load_integer(tape, a_list, (row, term_count), term)
                b_row = emitter.load_integer(tape, b_list, (row, term_count), term)
                a = emitter.load(a_row, column)
                b = emitter.load(b_row, column)
                factors = {fmt.SUM: a.coerce(1), fmt.INNER_PRODUCT: b, fmt.SUM_OF_SQUARES: a}
                total.set(a.multiply_add(factors[opcode], total.get()))
            # Eager mode may raise where a square overflows, so an infinity triggers the fallback.
            result_row = emitter.load_integer(tape, result_list, row)
            emitter.store(replace_inf_with_nan(total.get()), result_row, column)


@vector_routine
def backward_reduction(
    emitter: Emitter,
    tape: LLVMValue,
    instruction: LLVMValue,
    position: LLVMValue,
    width: LLVMValue,
) -> None:
    """Apply the chain rule to the terms or left factors (`position` 0), or the right ones (1)."""
    row_count = emitter.load_integer(tape, instruction, fmt.ROW_COUNT)
    result_list = emitter.load_integer(tape, instruction, fmt.RESULTS)
    term_count = emitter.load_integer(tape, instruction, fmt.INNER_SIZE)
    operand_list = emitter.load_integer(tape, instruction, position, fmt.A)
    cofactor_list = emitter.load_integer(tape, instruction, (position, -1), fmt.B)
    grad_mode = emitter.load_integer(tape, instruction, position, fmt.A_GRAD_MODE)
    region_size = emitter.load_integer(tape, fmt.REGION_SIZE)
    grad_offset = emitter.add_offsets((region_size, fmt.GRAD_REGION))

    opcode_index = _load_opcode_index(emitter, tape, instruction)
    selector = emitter.add_offsets((opcode_index, 2), grad_mode, -fmt.ASSIGN)
    cases = list(product(_REDUCTION_OPCODES, (fmt.ASSIGN, fmt.ADD)))
    for opcode, mode in emitter.switch(selector, cases):
        with emitter.loop(row_count) as row, emitter.loop(term_count) as term:
            result_row = emitter.load_integer(tape, result_list, row)
            operand_row = emitter.load_integer(tape, operand_list, (row, term_count), term)
            cofactor_row = emitter.load_integer(tape, cofactor_list, (row, term_count), term)
            with emitter.loop(width, LANES) as column:
                cofactor = emitter.load(cofactor_row, column)
                local_grads = {
                    fmt.SUM: cofactor.coerce(1),
                    fmt.INNER_PRODUCT: cofactor,
                    fmt.SUM_OF_SQUARES: cofactor + cofactor,
                }
                contribution = emitter.load(result_row, grad_offset, column) * local_grads[opcode]
                target = emitter.add_offsets(operand_row, column, grad_offset)
                if mode == fmt.ADD:
                    contribution += emitter.load(target)
                emitter.store(contribution, target)


@vector_routine
def accumulate_row_sum(
    emitter: Emitter, target: LLVMValue, row: LLVMValue, width: LLVMValue
) -> None:
    """Add the sum of `width` elements from address `row` to the float at address `target`."""
    total = VectorVariable(emitter.create_zeros())
    with emitter.loop(width, LANES) as column:
        total.set(total.get() + emitter.load(row, column))
    emitter.store(emitter.load(target, lane_count=1) + sum_lanes([total.get()]), target)
