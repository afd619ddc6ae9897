"""The GATHER instruction, which implements mg.take in constant time per example."""

from math import nan

from . import tape_format as fmt
from .kernel_cache import subroutine
from .simd import Pointer


@subroutine
def run_gather(
    tape: Pointer, memory: Pointer, instruction: int, width: int, is_backward: bool
) -> None:
    """Copy each selected element to the result or, if `is_backward`, accumulate its gradient."""
    grad_offset = fmt.GRAD_REGION * tape[fmt.REGION_SIZE]
    table_size = tape[instruction + fmt.INNER_SIZE]
    table_stride = tape[instruction + fmt.TABLE_STRIDE]
    for row in range(tape[instruction + fmt.ROW_COUNT]):
        result_row = tape[tape[instruction + fmt.RESULTS] + row]
        index_row = tape[tape[instruction + fmt.A] + row]
        table = tape[tape[instruction + fmt.B] + row]
        for column in range(width):
            index = memory[index_row + column]
            result = result_row + column
            if not (0 <= index < table_size and index == int(index)):
                memory[result] = nan
                continue
            element = tape[table + int(index)] + column * table_stride
            if is_backward:
                memory[grad_offset + element] += memory[grad_offset + result]
            else:
                memory[result] = memory[element]
