"""Convert the graph of a traced call to instructions."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from micrograd_fr.engine.coercion import as_float
from micrograd_fr.engine.graph import get_call_output
from micrograd_fr.engine.multi_output import LazyEdges
from micrograd_fr.engine.operation import Operation
from micrograd_fr.engine.rules import identity, relu, sigmoid, tanh
from micrograd_fr.engine.traced_bool import TracedBool
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.functions.reductions import DOT, split_dot_operands
from micrograd_fr.parameters.affine import AffineCall
from micrograd_fr.parameters.buffer import ArrayElement

from .ir import Branch, Instruction, Trace, TraceBuilder, shift_range
from .tracer import CompileError, Tracer

MAX_NODE_COUNT = 2_000_000
_WORK_PER_CALL = 40
_WORK_PER_NODE = 12
_ACTIVATIONS = {tanh.operation, relu.operation, sigmoid.operation}
_MIN_ACTIVATION_COUNT = 8  # Fewer are faster to convert one by one.


def estimate_work(graph: Iterable[Value]) -> int:
    """Return the time needed to build the nodes of `graph` eagerly, in units of about 50 ns."""
    work = _WORK_PER_CALL
    for node in graph:
        if node.operation:
            output = get_call_output(node)
            read_count = len(node.operands) if output is None else len(output.call.inputs) // 16
            work += _WORK_PER_NODE + read_count
    return work


def describe_primitive(operation: Operation) -> str:
    """Return the reason why a graph with a user-defined `operation` cannot be compiled."""
    return (
        f"The primitive {operation.name} is Python code, which a compiled function cannot call. "
        "Write it with the package's functions."
    )


def create_trace(
    function: Callable[[list[Value]], Sequence[Scalar]], point: Sequence[float]
) -> Trace:
    """Trace a pure `function`, from a list of Values to its outputs, at the inputs `point`."""
    inputs = [Value(x) for x in point]
    tracer = Tracer(inputs)
    return build_trace(tracer, tracer.run(lambda: function(inputs[:])))


def build_trace(
    tracer: Tracer, outputs: Sequence[Scalar], precomputed: Iterable[Value] = ()
) -> Trace:
    """Convert the graph of a traced call to instructions.

    Args:
        tracer: The tracer that ran the call.
        outputs: The call's results.
        precomputed: Nodes that existed before the call. They become "captured" leaves.

    Returns:
        The trace of the path that the call took.

    Raises:
        CompileError: If the graph has a user-defined primitive, or over MAX_NODE_COUNT nodes.
    """
    converter = _GraphConverter(tracer, precomputed)
    trace = converter.builder.trace
    for node, result in tracer.branches:
        (operand,) = converter.convert([node])
        trace.branches.append(Branch(operand, result, len(trace.computed)))
    trace.outputs = converter.convert([y if isinstance(y, Value) else as_float(y) for y in outputs])
    trace.work = converter.work
    return trace


class _Activations(NamedTuple):
    """Nodes that apply one operation to outputs of one layer. They are converted together."""

    nodes: Sequence[Any]
    outputs: list[LazyEdges]


class _GraphConverter:
    """Adds the instructions for a graph to `builder`, with each node after its operands.

    Attributes:
        work: What `estimate_work` gives for the nodes converted so far.
    """

    def __init__(self, tracer: Tracer, precomputed: Iterable[Value]) -> None:
        self.builder = TraceBuilder(len(tracer.arguments))
        self.work = _WORK_PER_CALL
        self._indices: dict[Scalar, int] = dict(zip(tracer.arguments, count()))
        self._local_leaves = set(tracer.leaves)
        self._precomputed = set(precomputed)
        self._layers: dict[object, list[Instruction]] = {}  # The neurons of each AffineCall.

    def convert(self, roots: Iterable[Scalar]) -> list[int]:
        """Return the index of each root, after adding it and its ancestors, depth first."""
        indices, layers = self._indices, self._layers
        results: list[int] = []
        # Below the operands of a node are None, the node, and their position in `results`.
        stack: list[Any] = list(roots)[::-1]
        while stack:
            node = stack.pop()
            if node is None:
                node, start = stack.pop(), stack.pop()
                if type(node) is _Activations:
                    self._add_activations(*node)
                    del results[start:]
                    continue
                index = indices[node] = self._add_node(node, tuple(results[start:]))
                del results[start:]
            elif node in indices:
                index = indices[node]
            elif not isinstance(node, Value) or node.operation is None or node in self._precomputed:
                index = self._add_leaf(node)
            else:
                if node.operation is not DOT:
                    stack += len(results), node, None, *node.operands[::-1]
                    continue
                output = _get_layer_output(node)
                if output is None or output.call not in layers:
                    operands = node.operands if output is None else output.call.operands
                    stack += len(results), node, None, *operands[::-1]
                    inputs = split_dot_operands(operands)[1] if output is None else operands
                    if activations := self._find_activations(inputs):
                        stack += len(results), activations, None, *activations.nodes[0].operands
                    continue
                index = self._add_neuron(node, output)
            results.append(index)
        return results

    def _find_activations(self, nodes: Sequence[Any]) -> _Activations | None:
        """Return `nodes` as _Activations, if they are such nodes and are not yet converted."""
        operation = (
            getattr(nodes[0], "operation", None) if len(nodes) >= _MIN_ACTIVATION_COUNT else None
        )
        if operation not in _ACTIVATIONS or nodes[0] in self._indices or self._precomputed:
            return None
        first = _get_layer_output(nodes[0].operands[0])
        if first is None or not all(type(x) is Value and x.operation is operation for x in nodes):
            return None
        outputs: list[Any] = [get_call_output(x.operands[0]) for x in nodes]
        is_one_layer = all(output is not None and output.call is first.call for output in outputs)
        return _Activations(nodes, outputs) if is_one_layer else None

    def _add_activations(self, nodes: Sequence[Any], outputs: list[LazyEdges]) -> None:
        add_instruction, call = self.builder.add_instruction, outputs[0].call
        layer = self._layers[call]
        neurons = tuple([add_instruction(layer[output.index]) for output in outputs])
        instructions = _build_activations(nodes[0].operation.name, neurons)
        self._indices.update(zip(nodes, map(add_instruction, instructions)))
        # The first neuron is already counted.
        self.work += (len(nodes) - 1) * (_WORK_PER_NODE + len(call.inputs) // 16)
        self.work += len(nodes) * (_WORK_PER_NODE + 1)

    def _add_leaf(self, leaf: Scalar) -> int:
        if not isinstance(leaf, Value):
            index = self.builder.add_constant(leaf)
            if leaf == 0:  # As keys, 0.0 and -0.0 are equal.
                return index
        elif isinstance(leaf, ArrayElement):
            index = self.builder.capture_buffer(leaf.buffer) + leaf.index
        elif leaf in self._local_leaves:
            index = self.builder.add_constant(leaf.data)
        else:
            index = self.builder.capture_value(leaf)
        self._indices[leaf] = index
        return index

    def _add_node(self, node: Any, operands: tuple[int, ...]) -> int:
        operation = node.operation
        if not operation.built_in:
            raise CompileError(describe_primitive(operation))
        if len(self._indices) > MAX_NODE_COUNT:
            raise CompileError(
                f"The graph of one example has more than {MAX_NODE_COUNT:,} nodes, which is the "
                "compiler's limit. Use a smaller function, or run it eagerly."
            )
        if operation is DOT and (output := _get_layer_output(node)):
            self._layers[output.call] = self._build_layer(output.call, operands)
            return self._add_neuron(node, output)
        work = self.work = self.work + _WORK_PER_NODE + len(operands)
        if operation.decomposition:
            (index,) = self.convert([operation.decomposition(*node.operands)])
            self.work = work  # Eager mode does not build the decomposition.
            return index
        opcode = operation.name
        if operation is identity.operation:
            if not isinstance(node, TracedBool):
                return operands[0]
            opcode = "stop_gradient"
        # Equivalent to Instruction(...), whose __new__ is a Python-level call per node.
        instruction = tuple.__new__(Instruction, (opcode, operands, (), None))
        return self.builder.add_instruction(instruction)

    def _add_neuron(self, node: Value, output: LazyEdges) -> int:
        self.work += _WORK_PER_NODE + len(output.call.inputs) // 16
        instruction = self._layers[output.call][output.index]
        index = self._indices[node] = self.builder.add_instruction(instruction)
        return index

    def _build_layer(self, call: AffineCall, inputs: tuple[int, ...]) -> list[Instruction]:
        weight, bias = call.weight, call.bias
        start = self.builder.capture_buffer(weight.buffer)
        row = weight.get_row_indices(0)
        row_stride = weight.get_row_indices(1).start - row.start
        biases = None
        if bias is not None:
            biases = shift_range(bias.get_row_indices(0), self.builder.capture_buffer(bias.buffer))
        return _build_neurons(inputs, shift_range(row, start), row_stride, weight.shape[0], biases)


def _get_layer_output(node: Value) -> Any:
    """Return the LazyEdges of an output of an AffineCall, and None for any other node."""
    output = get_call_output(node)
    return output if output is not None and isinstance(output.call, AffineCall) else None


@lru_cache(maxsize=64)  # A new trace of the same model asks for the same layers.
def _build_neurons(
    inputs: tuple[int, ...], first_row: range, row_stride: int, row_count: int, biases: range | None
) -> list[Instruction]:
    """Return the instruction for each neuron of a layer. The caller must not modify the list."""
    return [
        Instruction("neuron", inputs, shift_range(first_row, row * row_stride), bias)
        for row, bias in enumerate(biases or [None] * row_count)
    ]


@lru_cache(maxsize=64)
def _build_activations(opcode: str, neurons: tuple[int, ...]) -> list[Instruction]:
    return [Instruction(opcode, (neuron,)) for neuron in neurons]
