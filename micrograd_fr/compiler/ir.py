"""The intermediate representation: the graph of one example, as a list of instructions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, Self

from micrograd_fr.engine.value import Value
from micrograd_fr.parameters import ParameterList
from micrograd_fr.parameters.buffer import ArrayElement, ParameterBuffer

MAX_PRINTED_INSTRUCTIONS = 200
_STRUCTURAL_CONSTANTS = (0, 2, 3)  # Lowering drops a term of 0, and specializes x**2 and x**3.


class Instruction(NamedTuple):
    """One operation. An instruction and its result are both identified by its index in the trace.

    Attributes:
        opcode: The name of the operation, or "input", "captured" or "constant" for a leaf.
        operands: The indices of the instructions whose results it reads. A leaf has none.
        weights: For a "neuron", one weight for each operand. The neurons of a layer share one
            tuple of operands, and a row of an array is a range, so neither is stored per weight.
        bias: For a "neuron", its bias, if it has one.
    """

    opcode: str
    operands: tuple[int, ...] = ()
    weights: Sequence[int] = ()
    bias: int | None = None


class Branch(NamedTuple):
    """A point where Python code used a Value to choose what to run.

    Attributes:
        operand: The index of the instruction that computes the Value.
        result: A bool for `if`, or an int for an index.
        computed_count: The number of computed instructions that precede the branch.
    """

    operand: int
    result: bool | int
    computed_count: int


INPUT = Instruction("input")
CAPTURED = Instruction("captured")
CONSTANT = Instruction("constant")


def get_gradient_operands(instruction: Instruction) -> tuple[int, ...]:
    """Return the operands that a backward pass would reach in eager mode, for some example."""
    opcode, operands, _, _ = instruction
    if opcode == "stop_gradient":  # In eager mode it is a leaf or a bool.
        return ()
    return operands[1:] if opcode == "take" else operands


@dataclass
class Trace:
    """A function of one example, as instructions in topological order.

    Attributes:
        input_count: The number of inputs. They are the first instructions.
        instructions: All instructions, leaves included.
        constants: The value of each "constant" instruction, by index.
        captured: The index of each Value created before the call, such as a weight. Its data is
            read each time the trace runs. Array elements are not listed.
        buffers: The index of the first element of each captured array. The others follow it.
        computed: The indices of the instructions that are not leaves, in increasing order.
        outputs: The index of each output.
        branches: For the trace of one path, the branches that it takes.
        path_masks: For merged paths, the instruction that is 1 where an example follows each.
        path_selectors: For each merged path, a map from its "take" instructions to the
            instructions of this trace that compute their indices.
        work: The cost of one eager call; see `estimate_work`.
    """

    input_count: int
    instructions: list[Instruction]
    constants: dict[int, float] = field(default_factory=dict)
    captured: dict[Value, int] = field(default_factory=dict)
    buffers: dict[ParameterBuffer, int] = field(default_factory=dict)
    computed: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    path_masks: list[int] = field(default_factory=list)
    path_selectors: list[dict[int, int]] = field(default_factory=list)
    work: int = 0

    @property
    def branch_results(self) -> list[bool | int]:
        """Identifies a path among those of one function."""
        return [branch.result for branch in self.branches]

    @cached_property
    def reads_last_input(self) -> bool:
        """Whether an instruction reads the last input."""
        last = self.input_count - 1
        operand_lists = {self.instructions[index].operands for index in self.computed}
        return any(last in operands for operands in operand_lists)

    def has_same_structure(self, other: Trace) -> bool:
        """Return whether both traces are lowered to the same program, apart from its constants."""
        return (
            self.buffers == other.buffers
            and self.outputs == other.outputs
            and self.path_masks == other.path_masks
            and self.instructions == other.instructions
            and self.captured == other.captured
            and all(
                a == b or (a not in _STRUCTURAL_CONSTANTS and b not in _STRUCTURAL_CONSTANTS)
                for a, b in zip(self.constants.values(), other.constants.values())
            )
        )

    def capture_last_inputs(self, values: Sequence[Value]) -> Self:
        """Replace the last inputs of one path by captured `values`, which get no gradient."""
        self.input_count -= len(values)
        for index, value in enumerate(values, self.input_count):
            self.captured[value] = len(self.instructions)
            self.instructions[index] = Instruction("stop_gradient", (self.captured[value],))
            self.instructions.append(CAPTURED)
        self.computed[:0] = range(self.input_count, self.input_count + len(values))
        self.branches = [
            branch._replace(computed_count=branch.computed_count + len(values))
            for branch in self.branches
        ]
        return self

    def format(self) -> str:
        """Return one line for each instruction, in which %i is the result of instruction i."""

        def format_operand(index: int) -> str:
            return repr(self.constants[index]) if index in self.constants else f"%{index}"

        def format_operands(indices: Sequence[int]) -> str:
            if len(indices) > 6:
                return f"{format_operands(indices[:2])}, ..., {format_operand(indices[-1])}"
            return ", ".join(map(format_operand, indices))

        lines = [f"{format_operands(range(self.input_count))} = inputs"]
        for buffer, start in self.buffers.items():
            elements = format_operands(range(start, start + buffer.size))
            lines.append(f"{elements} = array of shape {buffer.shape}")
        if self.captured:
            lines.append(f"{format_operands(list(self.captured.values()))} = captured Values")
        for index in self.computed[:MAX_PRINTED_INSTRUCTIONS]:
            opcode, operands, weights, bias = self.instructions[index]
            arguments = format_operands(operands)
            if weights:
                arguments += f", weights=[{format_operands(weights)}]"
            if bias is not None:
                arguments += f", bias=%{bias}"
            lines.append(f"%{index} = {opcode}({arguments})")
        if len(self.computed) > MAX_PRINTED_INSTRUCTIONS:
            lines.append(f"... and {len(self.computed) - MAX_PRINTED_INSTRUCTIONS:,} more")
        return "\n".join([*lines, f"return {format_operands(self.outputs)}"])

    def get_index(self, value: Value) -> int | None:
        """Return the index of a captured Value, or None if the trace does not use it."""
        if not isinstance(value, ArrayElement):
            return self.captured.get(value)
        start = self.buffers.get(value.buffer)
        return None if start is None else start + value.index

    def find_reached(self) -> ParameterList:
        """Return the captured arrays and Values that a backward pass reaches."""
        is_reached = bytearray(len(self.instructions))
        for index in self.outputs:
            is_reached[index] = True
        reached_layers: set[tuple[int, ...]] = set()
        for index in reversed(self.computed):
            _, operands, weights, bias = instruction = self.instructions[index]
            if not is_reached[index]:
                continue
            if weights:  # One element is enough, since an array is reached as a whole.
                is_reached[weights[0]] = is_reached[weights[0] if bias is None else bias] = True
                if operands in reached_layers:
                    continue
                reached_layers.add(operands)
            for operand in get_gradient_operands(instruction):
                is_reached[operand] = True
        return self.select_captured(is_reached)

    def select_captured(self, is_reached: bytearray) -> ParameterList:
        """Return the captured arrays and Values whose instructions are set in `is_reached`."""
        buffers = [
            buffer
            for buffer, start in self.buffers.items()
            if is_reached.find(1, start, start + buffer.size) >= 0
        ]
        scalars = [value for value, index in self.captured.items() if is_reached[index]]
        return ParameterList.from_storage(buffers, scalars)


class TraceBuilder:
    """Appends instructions to `trace`. Each method returns an index, and reuses an equal entry."""

    def __init__(self, input_count: int) -> None:
        self.trace = Trace(input_count, [INPUT] * input_count)
        self._indices: dict[Instruction | str, int] = {}

    def add_instruction(self, instruction: Instruction) -> int:
        instructions = self.trace.instructions
        index = self._indices.setdefault(instruction, len(instructions))
        if index == len(instructions):
            instructions.append(instruction)
            self.trace.computed.append(index)
        return index

    def add_constant(self, number: float) -> int:
        instructions = self.trace.instructions
        index = self._indices.setdefault(repr(number), len(instructions))  # Keeps 0.0 from -0.0.
        if index == len(instructions):
            instructions.append(CONSTANT)
            self.trace.constants[index] = number
        return index

    def capture_value(self, value: Value) -> int:
        instructions = self.trace.instructions
        index = self.trace.captured.setdefault(value, len(instructions))
        if index == len(instructions):
            instructions.append(CAPTURED)
        return index

    def capture_buffer(self, buffer: ParameterBuffer) -> int:
        """Return the index of the first element of `buffer`."""
        if buffer not in self.trace.buffers:
            self.trace.buffers[buffer] = len(self.trace.instructions)
            self.trace.instructions += repeat(CAPTURED, buffer.size)
        return self.trace.buffers[buffer]


def shift_range(indices: range, offset: int) -> range:
    """Return `indices` with `offset` added to each."""
    return range(indices.start + offset, indices.stop + offset, indices.step)
