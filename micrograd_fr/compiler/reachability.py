"""The weights that a backward pass reaches, when that depends on the entries that `take` selects.

In eager mode `take` returns one entry of its table, so backward reaches no other. A trace has them
all as operands. An optimizer skips the unreached weights, so it must be told which those are.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache, reduce
from operator import and_, or_

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.engine.value import Value
from micrograd_fr.parameters import ParameterList
from micrograd_fr.parameters.parameter import get_row

from .ir import Trace, get_gradient_operands


def get_group(value: Value) -> object:
    """Return the list that an optimizer updates or skips along with `value`, or else `value`."""
    row = get_row(value)
    return row.table if row else value


def find_conditional_takes(path: Trace) -> list[int]:
    """Return the "take" instructions whose entries lead to different arrays or lists of weights.

    The result is empty if every example reaches the same ones anyway, as with an embedding.
    """
    instructions = path.instructions
    all_takes = [index for index in path.computed if instructions[index].opcode == "take"]
    if not all_takes:
        return []
    # For each instruction, bit sets of the groups that it reaches for some, and for all, examples.
    possible = [0] * len(instructions)
    bits: dict[object, int] = {}
    for buffer, start in path.buffers.items():
        possible[start : start + buffer.size] = [
            bits.setdefault(buffer, 1 << len(bits))
        ] * buffer.size
    for value, index in path.captured.items():
        possible[index] = bits.setdefault(get_group(value), 1 << len(bits))
    # Usually each table lies within one array or list, and no other instruction need be read.
    tables = {instructions[index].operands[1:] for index in all_takes}
    table_groups = (set(map(possible.__getitem__, table)) for table in tables)
    if all(len(groups) == 1 and 0 not in groups for groups in table_groups):
        return []
    certain = possible.copy()

    @cache  # The neurons of a layer share their operands.
    def unite_groups(operands: tuple[int, ...]) -> tuple[int, int]:
        return (
            reduce(or_, map(possible.__getitem__, operands), 0),
            reduce(or_, map(certain.__getitem__, operands), 0),
        )

    takes = []
    for index in path.computed:
        opcode, _, weights, bias = instruction = instructions[index]
        operands = get_gradient_operands(instruction)
        possible[index], certain[index] = unite_groups(operands)
        if weights:
            arrays = possible[weights[0]] | (0 if bias is None else possible[bias])
            possible[index] |= arrays
            certain[index] |= arrays
        elif opcode == "take":
            certain[index] = reduce(and_, map(certain.__getitem__, operands))
            if certain[index] != possible[index]:
                takes.append(index)
    possible_groups, certain_groups = unite_groups(tuple(path.outputs))
    return takes if possible_groups != certain_groups else []


def find_selected_weights(path: Trace, selections: Mapping[int, Array]) -> ParameterList:
    """Return the weights that a backward pass reaches for some examples that follow `path`.

    Args:
        path: The trace of one path.
        selections: For each of its conditional takes, the entry that each example selects.
    """
    # For each instruction, a bit set of the examples that reach it. -1 has every bit.
    examples: dict[int, int] = defaultdict(int, dict.fromkeys(path.outputs, -1))
    for index in reversed(path.computed):
        reaching = examples.get(index)
        if not reaching:
            continue
        _, _, weights, bias = instruction = path.instructions[index]
        operands = get_gradient_operands(instruction)
        if index in selections:
            for example, entry in enumerate(selections[index].tolist()):
                examples[operands[int(entry)]] |= reaching & (1 << example)
            continue
        for operand in (*operands, *weights[:1], *([] if bias is None else [bias])):
            examples[operand] |= reaching
    is_reached = bytearray(len(path.instructions))
    for index, reaching in examples.items():
        is_reached[index] = reaching != 0
    return path.select_captured(is_reached)
