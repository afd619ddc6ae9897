"""Merge the traces of a function's paths into one trace without branches.

Every path is computed for every example, and masks select the result. An example that follows
none of the paths fails a `require` instruction, so the executor returns NaN for it.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from fractions import Fraction
from functools import cache

from .ir import Branch, Instruction, Trace, TraceBuilder, shift_range

# For each opcode that can fail, a valid value for each operand; None accepts any value.
_SAFE_OPERANDS: dict[str, tuple[float | None, ...]] = {
    **dict.fromkeys(["log", "log2", "log10", "sqrt", "acosh"], (1.0,)),
    **dict.fromkeys(["exp", "exp2", "expm1", "sinh", "cosh", "log1p"], (0.0,)),
    **dict.fromkeys(["asin", "acos", "atanh", "take"], (0.0,)),
    **dict.fromkeys(["/", "//", "%", "require"], (None, 1.0)),
    "**": (1.0,),
}


def merge_paths(paths: Sequence[Trace]) -> Trace:
    """Return a trace that gives, for each example, the outputs of the path that it follows."""
    if not paths[0].branches:
        return paths[0]
    # The first merge only finds the instructions that every path executes. They need no mask.
    plain = _PathMerger(paths[0].input_count)
    mappings = [plain.add_path(path, unmasked=path.computed) for path in paths]
    path_counts = Counter(index for mapping in mappings for index in set(mapping.values()))
    merger = _PathMerger(paths[0].input_count)
    for path, mapping in zip(paths, mappings):
        is_shared = {index for index in path.computed if path_counts[mapping[index]] == len(paths)}
        merger.add_path(path, unmasked=is_shared)
    trace = merger.select_outputs(is_exhaustive=_are_exhaustive(paths))
    trace.work = max(path.work for path in paths)
    return trace


def _are_exhaustive(paths: Sequence[Trace]) -> bool:
    """Return whether `paths` are all the leaves of a binary decision tree."""
    if any(type(branch.result) is not bool for path in paths for branch in path.branches):
        return False
    return sum(Fraction(1, 2 ** len(path.branches)) for path in paths) == 1


class _PathMerger(TraceBuilder):
    """Copies paths into one trace, in which equal instructions appear once."""

    def __init__(self, input_count: int) -> None:
        super().__init__(input_count)
        self._path_outputs: list[list[int]] = []

    def add_path(self, path: Trace, unmasked: Collection[int]) -> dict[int, int]:
        """Copy `path`, and return the new index of each instruction but the array elements.

        Args:
            path: The trace of one path.
            unmasked: The instructions to copy as they are. Any other that can fail gets valid
                operands in the examples that do not reach it.
        """
        unmasked = set(unmasked)
        mapping = {index: index for index in range(path.input_count)}
        mapping |= {index: self.add_constant(x) for index, x in path.constants.items()}
        mapping |= {index: self.capture_value(value) for value, index in path.captured.items()}
        array_shifts = [
            (start, self.capture_buffer(buffer) - start) for buffer, start in path.buffers.items()
        ]

        def translate(index: int) -> int:
            if index in mapping:
                return mapping[index]
            return index + next(shift for start, shift in reversed(array_shifts) if start <= index)

        @cache  # The neurons of a layer share their operands.
        def translate_all(indices: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(map(translate, indices))

        mask: int | None = None
        start = 0
        for branch in [*path.branches, None]:
            stop = None if branch is None else branch.computed_count
            for index in path.computed[start:stop]:
                opcode, operands, weights, bias = path.instructions[index]
                if isinstance(weights, range):
                    weights = shift_range(weights, translate(weights.start) - weights.start)
                bias = None if bias is None else translate(bias)
                instruction = Instruction(opcode, translate_all(operands), weights, bias)
                if mask is not None and index not in unmasked:
                    instruction = self._mask_operands(instruction, mask)
                mapping[index] = self.add_instruction(instruction)
            if branch is not None:
                condition = self._add_condition(branch, translate(branch.operand))
                mask = condition if mask is None else self._add("*", mask, condition)
                start = branch.computed_count
        assert mask is not None
        self.trace.path_masks.append(mask)
        takes = [index for index in path.computed if path.instructions[index].opcode == "take"]
        selectors = {index: translate(path.instructions[index].operands[0]) for index in takes}
        self.trace.path_selectors.append(selectors)
        self._path_outputs.append(list(map(translate, path.outputs)))
        return mapping

    def select_outputs(self, is_exhaustive: bool) -> Trace:
        """Add the instructions that select each output, and return the finished trace."""
        masks = self.trace.path_masks
        for candidates in zip(*self._path_outputs):
            output = candidates[0]
            if len(set(candidates)) > 1:
                terms = [self._add("gate", *pair) for pair in zip(candidates, masks)]
                output = self._add("total", *terms)
            if not is_exhaustive:
                output = self._add("require", output, self._add("total", *masks))
            self.trace.outputs.append(output)
        return self.trace

    def _add(self, opcode: str, *operands: int) -> int:
        return self.add_instruction(Instruction(opcode, operands))

    def _add_condition(self, branch: Branch, operand: int) -> int:
        """Return an instruction that is 1 where the branch has its recorded result, else 0."""
        if branch.result is True:
            return operand
        if branch.result is not False:  # In eager mode an index is an int.
            operand = self._add("stop_gradient", operand)
        return self._add("equal", operand, self.add_constant(float(branch.result)))

    def _mask_operands(self, instruction: Instruction, mask: int) -> Instruction:
        """Make `instruction` succeed where `mask` is 0, because a NaN would reach the outputs."""
        operands = list(instruction.operands)
        if instruction.opcode == "**" and self.trace.constants.get(operands[1]) in (2, 3):
            return instruction
        for position, safe_value in enumerate(_SAFE_OPERANDS.get(instruction.opcode, ())):
            if safe_value is None or operands[position] in self.trace.constants:
                continue
            operands[position] = self._add("gate", operands[position], mask)
            if safe_value:
                is_masked = self._add("equal", mask, self.add_constant(0.0))
                operands[position] = self._add("+", operands[position], is_masked)
        return instruction._replace(operands=tuple(operands))
