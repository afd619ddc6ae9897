"""Layout of a model as columns of node boxes, with the edges between them."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from micrograd_fr._utils.nested_list import flatten_list
from micrograd_fr._utils.number_format import format_number
from micrograd_fr.engine.graph import topological_order
from micrograd_fr.engine.origin import record_while_tracing
from micrograd_fr.engine.rules import NEG
from micrograd_fr.engine.tracing import InternalScope
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.nn import Module, Parameter
from micrograd_fr.nn.layers import WeightedModule
from micrograd_fr.nn.structure import NeuronCall, find_layer_calls, find_layers
from micrograd_fr.nn.training_mode import ModeOverride

MAX_LAYERS = 7
MAX_NEURONS = 16
MAX_FORMULA_LENGTH = len("sin(3*x1)")  # The room to the left of an input box.


@dataclass(eq=False)
class NodeBox:
    """An input, a neuron, or an intermediate result between two layers."""

    node: Value
    neuron: NeuronCall | None = None
    edges: list[tuple[NodeBox, Value | None]] = field(default_factory=list)
    """The source of each incoming edge, and its weight if it has one."""


type Columns = list[list[NodeBox]]


def build_columns(inputs: list[Value], outputs: Sequence[Scalar]) -> Columns:
    """Lay out the graph from `inputs` to `outputs`.

    Column 0 holds the inputs as the first layers receive them, after any scaling or feature map.
    """
    columns: Columns = [[]]
    boxes: dict[Value, NodeBox] = {}

    def add_input_box(node: Value) -> NodeBox:
        box = boxes.setdefault(node, NodeBox(node))
        columns[0].append(box)
        return box

    def add_missing_boxes(operands: Sequence[Scalar]) -> None:
        intermediates = []
        for node in dict.fromkeys(x for x in operands if isinstance(x, Value) and x not in boxes):
            frontier = _find_frontier(node, boxes)
            sources = [boxes[ancestor] for ancestor in frontier if ancestor in boxes]
            if not any(source.neuron or source.edges for source in sources):
                add_input_box(node)
                continue
            for x in inputs:
                if x in frontier and x not in boxes:  # A skip connection from a raw input.
                    sources.append(add_input_box(x))
            intermediates.append(NodeBox(node, edges=[(source, None) for source in sources]))
        if intermediates:
            boxes.update((box.node, box) for box in intermediates)
            columns.append(intermediates)

    def add_neuron_box(neuron: NeuronCall) -> None:
        operands = [*zip(neuron.inputs, neuron.weights), (neuron.bias, None)]
        edges = [
            (boxes[x], weight) for x, weight in operands if isinstance(x, Value) and x in boxes
        ]
        box = NodeBox(neuron.z, neuron, edges)
        columns[-1].append(box)
        boxes[neuron.z] = boxes[neuron.a] = box

    with InternalScope():
        order = topological_order(*(y for y in outputs if isinstance(y, Value)))
        for layer in find_layer_calls(order):
            add_missing_boxes([x for neuron in layer.neurons for x in _get_neuron_inputs(neuron)])
            columns.append([])
            for neuron in layer.neurons:
                add_neuron_box(neuron)
        add_missing_boxes(outputs)
    return columns


def flatten_columns(columns: Columns) -> list[NodeBox]:
    """Return the boxes in the order by which the front end indexes them."""
    return [box for column in columns for box in column]


def find_bias_names(model: Module) -> list[str]:
    """Return the names, as in `named_parameters`, of the parameters that `model` uses as biases."""
    with ModeOverride(training=False):
        layers = find_layers(model([0.5, 0.5]))
    biases = {neuron.bias for layer in layers for neuron in layer}
    for module in model.iter_modules():
        if isinstance(module, WeightedModule) and module.bias is not None:
            biases.update(module.bias.flat)
    return [name for name, parameter in model.named_parameters() if parameter in biases]


def name_inputs(nodes: list[Value], coordinates: list[Value]) -> list[str]:
    """Name each node by its formula in the two `coordinates`, or as `f(x1)` if that is long."""
    formulas = dict(zip(coordinates, ("x1", "x2")))
    for node in topological_order(*nodes):
        if node not in formulas:
            formulas[node] = _format_formula(node, formulas)
    names = []
    for node in nodes:
        ancestors = set(topological_order(node))
        arguments = ",".join(formulas[x] for x in coordinates if x in ancestors)
        names.append(formulas[node] or f"f({arguments})")
    return names


def _format_formula(node: Value, formulas: dict[Value, str]) -> str:
    """Return the formula of `node` from those of its parents, or "" if it would be too long."""
    if node.operation is None:
        return "" if isinstance(node, Parameter) else format_number(node.data)
    operands = [formulas[x] if isinstance(x, Value) else format_number(x) for x in node.operands]
    if not all(operands):
        return ""
    symbol = node.op.replace("**", "^")
    if symbol == "*" and operands[0] == operands[1]:
        symbol, operands = "^", [operands[0], "2"]
    elif symbol == "*" and not isinstance(node.operands[1], Value):
        operands.reverse()
    terms = [x if re.fullmatch(r"[\w.]+", x) else f"({x})" for x in operands]
    if node.operation is NEG:
        formula = f"−{terms[0]}"
    elif node.operation.infix:
        formula = symbol.replace("-", "−").join(terms)
    else:
        formula = f"{symbol}({','.join(operands)})"
    return formula if len(formula) <= MAX_FORMULA_LENGTH else ""


def check_network_size(columns: Columns) -> None:
    """Raise ValueError if the network has no layer, or is too large to display."""
    layer_sizes = [len(column) for column in columns[1:] if column[0].neuron]
    if not 0 < len(layer_sizes) <= MAX_LAYERS or max(map(len, columns)) > MAX_NEURONS:
        raise ValueError(
            f"The Playground supports 1 to {MAX_LAYERS} layers of up to {MAX_NEURONS} neurons, "
            f"but model has layer sizes {layer_sizes}. Use mg.fit and mg.plot for this model."
        )


class BoxProbe(Module):
    """Wraps `model` to output the value of each node box, followed by the model's outputs."""

    def __init__(self, model: Module) -> None:
        self.model = model

    def forward(self, xs: list[Any]) -> list[Scalar]:
        with record_while_tracing():
            outputs = flatten_list(self.model(xs))
        return [*(box.node for box in flatten_columns(build_columns(xs, outputs))), *outputs]


def _find_frontier(node: Value, boxes: dict[Value, NodeBox]) -> list[Value]:
    """Search breadth-first from `node` for its nearest ancestors that have a box or are leaves."""
    frontier = []
    visited = {node}
    queue = deque([node])
    while queue:
        current = queue.popleft()
        if current in boxes or current.operation is None:
            frontier.append(current)
            continue
        for parent in current.parents:
            if parent not in visited:
                visited.add(parent)
                queue.append(parent)
    return frontier


def _get_neuron_inputs(neuron: NeuronCall) -> list[Scalar]:
    """Return the neuron's inputs, including its bias if that is not a leaf."""
    if isinstance(neuron.bias, Value) and neuron.bias.operation is not None:
        return [*neuron.inputs, neuron.bias]
    return neuron.inputs
