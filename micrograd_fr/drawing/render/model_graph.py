"""Scenes of models: a small MLP neuron by neuron, and any other model module by module."""

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import flatten_rows
from micrograd_fr._utils.nested_list import flatten_list, get_shape
from micrograd_fr._utils.number_format import format_number, get_operation_symbol, sanitize_label
from micrograd_fr.drawing.analysis.level_of_detail import check_drawing_size
from micrograd_fr.drawing.analysis.module_activations import (
    ModuleCall,
    ValueTree,
    compute_path_contributions,
    iterate_leaf_modules,
    record_module_calls,
    trace_to_producers,
)
from micrograd_fr.engine.graph import compute_checked_gradients
from micrograd_fr.engine.rules import identity
from micrograd_fr.engine.value import Value
from micrograd_fr.nn import MLP, Layer, Module, Neuron, Parameter, Sequential, TwoLayerTanh
from micrograd_fr.nn.layers import get_activation_name
from micrograd_fr.nn.notation import format_layer_superscript, format_weight_name

from .caption import build_weight_legend
from .colors import WeightScale
from .node_labels import BLANK, Style
from .scene import Cluster, Edge, Line, NodeBox, Scene, make_heat_map

type LossFunction = Callable[[Any, Any], Value]

_MAX_WEIGHT_BOXES = 30
_MAX_WEIGHT_EDGES = 120
_MAX_MERGE_OPERATIONS = 4
_MAX_MERGE_PARAMETERS = 3
_MAX_VECTOR_ELEMENTS = 3


def build_model_scene(
    model: Module, example: object, target: object, loss: LossFunction, style: Style
) -> Scene:
    """Return the scene of `model`.

    Args:
        model: The model to draw.
        example: An input whose activations label the edges, or None.
        target: A target for `example`, which adds the gradients of `loss`, or None.
        loss: A function of the prediction and the target.
        style: The options for the text.

    Raises:
        TypeError: If `target` is given without `example`.
        ValueError: If `style` hides single nodes, or if the drawing is too large.
    """
    if style.hidden_node_selectors:
        raise ValueError(
            "For a model, hide accepts 'values' and 'gradients', got "
            f"{style.hidden_node_selectors[0]!r:.60}. To hide single nodes, draw the model's loss."
        )
    if example is not None:
        scene = _DataFlowBuilder(style, shows_activations=True).build(model, example, target, loss)
    elif target is not None:
        raise TypeError("target requires example: call draw(model, example, target).")
    elif (
        isinstance(model, MLP)
        and type(model) in (MLP, TwoLayerTanh)  # a subclass may override forward
        and len(model.parameters()) <= _MAX_WEIGHT_EDGES
    ):
        scene = _build_neuron_scene(model, style)
    else:
        scene = _build_module_scene(model, loss, style)
    if model.parameters():
        scene.notes.append(build_weight_legend(style.translate))
    check_drawing_size(len(scene.boxes), len(scene.edges))
    return scene


def _make_title_box(title: str) -> NodeBox:
    return NodeBox([Line(title, "title")])


def _build_neuron_scene(model: MLP, style: Style) -> Scene:
    parameters = model.parameters()
    layers = model.layers
    scale = WeightScale(parameter.data for parameter in parameters)
    has_superscripts = len(layers) > 1 and type(model) is MLP

    def make_weight_line(weight: Value, default_name: str) -> Line:
        name = sanitize_label(weight.label) or default_name
        text = f"{name} = {format_number(weight.data, style.digits)}"
        return Line(text, fill=scale.get_text_background(weight.data))

    sources = [_make_title_box(f"x{i + 1}") for i in range(len(layers[0].neurons[0].w))]
    scene = Scene(sources.copy(), clusters=[Cluster("", sources)])
    for layer_number, layer in enumerate(layers, start=1):
        cluster = Cluster(style.translate("layer {}", layer_number))
        superscript = format_layer_superscript(layer_number) if has_superscripts else ""
        for j, neuron in enumerate(layer.neurons, start=1):
            if layer is layers[-1]:
                box = _make_title_box(f"ŷ{j}" if len(layer.neurons) > 1 else "ŷ")
            else:
                box = _make_title_box(f"z{j}{superscript}")
            box.lines.append(Line(sanitize_label(get_activation_name(neuron.activation))))
            if isinstance(neuron.b, Value):
                box.lines.append(make_weight_line(neuron.b, format_weight_name(0, j) + superscript))
            for i, (source, weight) in enumerate(zip(sources, neuron.w), start=1):
                color = scale.get_stroke(weight.data)
                stroke_width = scale.get_stroke_width(weight.data)
                weight_box = None
                if len(parameters) <= _MAX_WEIGHT_BOXES:
                    line = make_weight_line(weight, format_weight_name(i, j) + superscript)
                    weight_box = NodeBox([line], tooltip=repr(weight.data))
                    box.weight_boxes.append(weight_box)
                    scene.edges.append(Edge(weight_box, box, [], color, stroke_width))
                scene.edges.append(Edge(source, box, [], color, stroke_width, weight_box))
            cluster.boxes.append(box)
        scene.boxes += cluster.boxes
        scene.clusters.append(cluster)
        sources = cluster.boxes
    return scene


def _build_module_scene(model: Module, loss: LossFunction, style: Style) -> Scene:
    """Return the graph of modules when there is no example to evaluate."""
    modules = list(iterate_leaf_modules(model))
    boxes = [_make_module_box(name, module, style) for name, module in modules]
    if _is_sequential(model):
        boxes.insert(0, _make_title_box("x"))
        return Scene(boxes, [Edge(source, target) for source, target in pairwise(boxes)])
    # Only a call of `forward` reveals the edges, so try an input that fits the first module.
    _, first_module = modules[0]
    if isinstance(first_module, Layer):
        first_module = first_module.neurons[0]
    if isinstance(first_module, Neuron):
        with suppress(ArithmeticError, ValueError, LookupError, TypeError):
            builder = _DataFlowBuilder(style, shows_activations=False)
            return builder.build(model, [0.5] * len(first_module.w), None, loss)
    return Scene(boxes, notes=[[Line(style.translate("For the links: draw(model, example)"))]])


def _is_sequential(model: Module) -> bool:
    children = [child for _, child in model.children()]
    if not children:
        return True
    sequential_forwards = (Sequential.forward, MLP.forward, TwoLayerTanh.forward)
    return type(model).forward in sequential_forwards and all(map(_is_sequential, children))


def _make_module_box(name: str, module: Module, style: Style) -> NodeBox:
    lines = [Line(sanitize_label(module._format_title()), "title")]
    parameter_count = len(module.parameters())
    if parameter_count:
        prefix = f"({sanitize_label(name)}) " if name else ""
        lines.append(Line(prefix + style.format_count("{} parameters", parameter_count)))
        largest_array = np.atleast_2d(max(module.state_dict().values(), key=np.size))
        lines.append(make_heat_map(flatten_rows(largest_array)))
    return NodeBox(lines, tooltip=sanitize_label(name))


class _DataFlowBuilder:
    """Builds a scene with one box for each module call made while evaluating an example."""

    def __init__(self, style: Style, shows_activations: bool) -> None:
        self.style = style
        self.shows_activations = shows_activations
        self.scene = Scene()
        self.grads: dict[Value, float] = {}
        self.box_by_call: dict[ModuleCall, NodeBox] = {}
        self.producer_by_node: dict[Value, ModuleCall] = {}

    def build(self, model: Module, example: object, target: object, loss: LossFunction) -> Scene:
        calls, outputs = record_module_calls(model, example)
        check_drawing_size(len(calls))
        output_box = _make_title_box("ŷ")
        if target is not None:
            loss_node = loss(outputs, target)
            self.grads = compute_checked_gradients(loss_node, checked=())
            output_box = self._make_loss_box(getattr(loss, "__name__", "loss"), loss_node)
        for call in calls:
            if call.module is None:
                self._add_call(call, _make_title_box(call.name))
            else:
                self._add_call(call, _make_module_box(call.name, call.module, self.style))
        self._add_call(ModuleCall("", None, inputs=outputs), output_box)
        if self.shows_activations:
            translate = self.style.translate
            delta_note = "δ = ∂L/∂z" if self.grads else translate("give a target for the δ")
            self.scene.notes.append([Line(translate("z: what goes forward")), Line(delta_note)])
        return self.scene

    def _make_loss_box(self, name: str, loss_node: Value) -> NodeBox:
        text = format_number(loss_node.data, self.style.digits)
        if "values" in self.style.hidden_quantities:
            text = BLANK
        return NodeBox([Line(sanitize_label(name), "title"), Line(f"L = {text}", "value")])

    def _add_call(self, call: ModuleCall, box: NodeBox) -> None:
        producers, path = trace_to_producers(call.inputs, self.producer_by_node)
        computed_nodes = [x for x in path if x.operation not in (None, identity.operation)]
        if computed_nodes or len(producers) > 1:  # such as the addition of a skip connection
            merge_box = self._make_merge_box(computed_nodes, path)
            contributions = compute_path_contributions(path, call.inputs, self.grads)
            for producer in producers:
                source = self.box_by_call[producer]
                self._add_edge(source, merge_box, producer.outputs, contributions)
            self._add_edge(merge_box, box, call.inputs, self.grads)
            # The merge is a producer too, because a later skip connection may start from it.
            merged_nodes = (node.parents[0] for node in flatten_list(call.inputs))
            outputs = [node for node in merged_nodes if node not in self.producer_by_node]
            self._register_producer(ModuleCall("", None, outputs=outputs), merge_box)
        elif producers:
            self._add_edge(self.box_by_call[producers[0]], box, call.inputs, self.grads)
        self._register_producer(call, box)

    def _register_producer(self, call: ModuleCall, box: NodeBox) -> None:
        self.scene.boxes.append(box)
        self.box_by_call[call] = box
        self.producer_by_node.update(dict.fromkeys(flatten_list(call.outputs), call))

    def _make_merge_box(self, computed_nodes: list[Value], path: list[Value]) -> NodeBox:
        symbols = list(dict.fromkeys(map(get_operation_symbol, computed_nodes)))
        title = ", ".join(symbols[:_MAX_MERGE_OPERATIONS]) or self.style.translate("joined")
        box = _make_title_box(title)
        parameters = [node for node in path if isinstance(node, Parameter)]
        for parameter in parameters[:_MAX_MERGE_PARAMETERS]:
            name = sanitize_label(parameter.label or parameter.name) or "w"
            box.lines.append(Line(f"{name} = {format_number(parameter.data, self.style.digits)}"))
        if len(parameters) > _MAX_MERGE_PARAMETERS:
            box.lines.append(Line("…"))
        return box

    def _add_edge(
        self, source: NodeBox, target: NodeBox, activations: ValueTree, grads: dict[Value, float]
    ) -> None:
        edge = Edge(source, target)
        self.scene.edges.append(edge)
        if not self.shows_activations:
            return
        nodes = flatten_list(activations)
        shape = get_shape(activations)
        hidden_quantities = self.style.hidden_quantities
        is_model_input = source is self.scene.boxes[0]
        z = self._format_vector([node.data for node in nodes], shape)
        if "values" in hidden_quantities and not is_model_input:
            z = 2 * BLANK
        edge.labels.append(f"z → {z}")
        if self.grads:
            delta = self._format_vector([grads.get(node, 0.0) for node in nodes], shape)
            if "gradients" in hidden_quantities:
                delta = 2 * BLANK
            edge.labels.append(f"δ ← {delta}")

    def _format_vector(self, elements: list[float], shape: tuple[int, ...]) -> str:
        texts = [format_number(x, self.style.digits) for x in elements[:_MAX_VECTOR_ELEMENTS]]
        if len(elements) <= _MAX_VECTOR_ELEMENTS:
            return f"({', '.join(texts)})"
        return f"({', '.join(texts[:-1])}, …) [{'×'.join(map(str, shape))}]"
