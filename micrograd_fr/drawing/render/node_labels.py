"""The text in the box of a node or of a collapsed group."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from micrograd_fr._utils.data_validation import as_count
from micrograd_fr._utils.grid import sample_indices
from micrograd_fr._utils.locale.translation import make_translator
from micrograd_fr._utils.number_format import (
    count_operand_digits,
    format_number,
    get_operation_symbol,
    sanitize_label,
)
from micrograd_fr.drawing.analysis.example_graph import ExampleGraph
from micrograd_fr.drawing.analysis.focus import get_neuron_number
from micrograd_fr.drawing.analysis.grouped_graph import (
    GroupedGraph,
    GroupKind,
    Item,
    NodeGroup,
    get_representative_node,
)
from micrograd_fr.drawing.analysis.source_graph import SourceGraph
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.reductions import DOT
from micrograd_fr.nn.notation import get_delta_name
from micrograd_fr.nn.structure import LayerCall, NeuronCall
from micrograd_fr.nn.structure.names import find_named_nodes, find_sums_by_delta

from .colors import ZERO_FILL, GradientScale
from .operation_text import format_operation
from .scene import MAX_HEAT_MAP_CELLS, Line, NodeBox, make_heat_map

# The strings that `hide=` accepts. "slopes" means the local gradients.
type Quantity = Literal["values", "slopes", "gradients"]
QUANTITIES: tuple[Quantity, ...] = ("values", "slopes", "gradients")

BLANK = "______"
_MAX_DIGITS = 17  # enough to identify any float
_MAX_TOOLTIP_LENGTH = 500
_MAX_SAMPLED_OPERATIONS = 5000

# {} is the number of the group's outputs.
_TITLE_BY_KIND: dict[GroupKind, str] = {
    "layer": "{} neurons",
    "inputs": "{} inputs",
    "leaves": "{} values",
    "weights": "{} parameters",
    "model": "{} parameters",
    "mean_loss": "mean loss",
    "examples": "other examples: {}",
    "terms": "other terms: {}",
    "penalty": "penalty on {} weights",
    "sum": "Σ",
    "middle": "the steps between",
    "upstream": "upstream",
    "remainder": "the rest",
}
_SINGULARS = {
    "{} neurons": "1 neuron",
    "{} values": "1 value",
    "{} parameters": "1 parameter",
    "penalty on {} weights": "penalty on 1 weight",
}
_KINDS_WITH_SIZE_IN_TITLE = ("same_operation", "inputs", "leaves", "weights", "model")


@dataclass
class Style:
    """The options of `draw` that affect the text but not the grouping."""

    lang: str = "en"
    digits: int = 3
    hide: Collection[object] = ()

    def __post_init__(self) -> None:
        self.translate = make_translator(self.lang)
        self.digits = min(_MAX_DIGITS, as_count(self.digits, "digits"))
        if not isinstance(self.hide, (list, tuple, set)):
            self.hide = [self.hide]
        self.hidden_quantities = set(filter(_is_quantity, self.hide))
        self.hidden_node_selectors = [entry for entry in self.hide if not _is_quantity(entry)]

    def format_count(self, template: str, count: int) -> str:
        """Translate `template` with `count` in its field, in the singular if `count` is 1."""
        return self.translate(_SINGULARS.get(template, template) if count == 1 else template, count)


def _is_quantity(entry: object) -> bool:
    return isinstance(entry, str) and entry in QUANTITIES


class Labeler:
    """Builds the node boxes of `graph`, all with the same color scale.

    Raises:
        ValueError: If an entry of `style.hide` matches no node.
    """

    def __init__(
        self, source: SourceGraph, example: ExampleGraph, style: Style, graph: GroupedGraph
    ) -> None:
        self.source = source
        self.example = example
        self._graph = graph
        self.style = style
        self.translate = style.translate
        self.neuron_sums = {neuron.a for layer in example.layers for neuron in layer.neurons}
        self.hidden_nodes: set[Value] = set()
        self._hidden_deltas: set[Value] = set()
        for selector in style.hidden_node_selectors:
            self._hide_nodes(selector)
        grads = map(self.get_gradient, graph.representative_nodes + graph.visible_weights)
        self.scale = GradientScale(grad for grad in grads if grad is not None)
        self._digits_by_node: dict[Value, int] = {}
        for node in graph.visible_nodes:
            self.update_operand_digits(node)

    def _hide_nodes(self, selector: object) -> None:
        namer = self.source.namer
        sums: list[Value] = []
        if isinstance(selector, str):
            names = self.example.names
            nodes = find_named_nodes(selector, names.items())
            if not nodes:
                sums = find_sums_by_delta(selector, names, self.example.layers)
            if not nodes and not sums:  # the name may have the index of its example
                nodes = find_named_nodes(selector, namer.names.items())
                sums = find_sums_by_delta(selector, namer.names, namer.layer_calls)
        else:
            selected_node = self.source.resolve_node(selector)
            nodes = [node for node in self.source.order if node is selected_node]
        if not nodes and not sums:
            raise ValueError(
                "hide accepts 'values', 'slopes', 'gradients', and nodes of the graph or their "
                f"names; got {selector!r:.60}."
            )
        self.hidden_nodes.update(nodes)
        self._hidden_deltas.update(sums)

    def update_operand_digits(self, node: Value) -> None:
        """Show the parents of `node` with enough digits to reproduce its displayed value."""
        if self.is_hidden("values", node):
            return
        digits = count_operand_digits(node, self.style.digits)
        if digits > self.style.digits:
            for parent in node.parents:
                self._digits_by_node[parent] = max(digits, self._digits_by_node.get(parent, 0))

    def is_hidden(self, quantity: Quantity, node: Value) -> bool:
        """Return whether `quantity` is replaced by a blank for `node`."""
        if node in self.hidden_nodes or (quantity == "gradients" and node in self._hidden_deltas):
            return True
        if quantity == "values" and node.operation is None:
            return False  # a worksheet starts from the values of the leaves
        return quantity in self.style.hidden_quantities

    def get_gradient(self, node: Value) -> float | None:
        """Return the gradient, or None if it is unknown or hidden, so no color reveals it."""
        return None if self.is_hidden("gradients", node) else self.source.gradient(node)

    @cached_property
    def stale_nodes(self) -> set[Value]:
        return self.source.find_stale_nodes(self.example.nodes)

    def format_name(self, node: Value) -> str:
        return sanitize_label(self.example.get_name(node))

    def format_value(self, node: Value) -> str:
        if self.is_hidden("values", node):
            return BLANK
        return format_number(node.data, self._digits_by_node.get(node, self.style.digits))

    def format_named_value(self, node: Value) -> str:
        """Return "name = value"."""
        return f"{self.format_name(node)} = {self.format_value(node)}"

    def get_gradient_symbol(self, node: Value, name: str) -> str:
        """Return "δj" if `node` is a neuron's sum whose `name` is "aj", and otherwise "∇"."""
        delta_name = get_delta_name(name) if node in self.neuron_sums else None
        return delta_name or "∇"

    def format_layer_title(self, layer: LayerCall) -> str:
        return f"{self.translate('layer {}', layer.number)} {layer.subscript}".rstrip()

    def format_neuron_title(self, neuron: NeuronCall) -> str:
        return self.translate("neuron {}", get_neuron_number(neuron))

    def format_group_title(self, group: NodeGroup) -> str:
        if group.member_range:
            return self.translate("{} to {}", *group.member_range)
        if group.neuron:
            return self.format_neuron_title(group.neuron)
        layer = _get_layer(group)
        if group.kind == "layer" and layer:
            return self._format_neuron_count(layer)
        if group.kind == "layer_calls" and layer:
            layer_name = self.translate("layer {}", layer.number)
            return self.translate("{} × [{}]", len(group.members), layer_name)
        if group.kind == "same_operation":
            nodes = group.outputs
            digits = self.style.digits
            texts = {format_operation(node, lambda _: "( )", digits) for node in nodes}
            has_common_text = len(texts) == 1 and len(nodes[0].parents) == 1
            operation = texts.pop() if has_common_text else get_operation_symbol(nodes[0])
            return self.translate("{} × [{}]", len(nodes), operation.removeprefix("( ) "))
        return self.style.format_count(_TITLE_BY_KIND[group.kind], len(group.outputs))

    def _format_neuron_count(self, layer: LayerCall) -> str:
        if layer.weight is not None and len(layer.neurons) < len(layer.weight):
            return self.translate("{} of {} neurons", len(layer.neurons), len(layer.weight))
        return self.style.format_count("{} neurons", len(layer.neurons))

    def format_operation(self, node: Value) -> str:
        """Return the operation of a computed node, on one or more lines."""
        if self.source.is_user_defined:  # the order of its operands is unknown
            return get_operation_symbol(node)
        if node in self.neuron_sums and node.operation is DOT and node.parents == node.operands:
            return get_operation_symbol(node)  # the weight boxes show the terms
        digits = self.style.digits
        has_constants = len(node.parents) < len(node.operands)
        if has_constants and not any(self.is_hidden("values", x) for x in (node, *node.parents)):
            digits = count_operand_digits(node, digits)
        # An edge from a collapsed group does not tell which of its nodes is the operand.
        groups = self._graph.group_by_node
        reads_hidden_node = node not in groups and any(
            get_representative_node(groups[x]) is not x for x in node.parents if x in groups
        )
        return format_operation(node, self.format_name, digits, reads_hidden_node)

    def build_box(self, item: Item) -> NodeBox:
        """Return the box of a node or of a collapsed group."""
        box = self._build_node_box(item) if isinstance(item, Value) else self._build_group_box(item)
        node = get_representative_node(item)
        if node is None:
            return box
        if node.op:
            text = self.format_value(node) if node is item else self.format_named_value(node)
            box.lines.append(Line(text, "value"))
        symbol = self.get_gradient_symbol(node, self.format_name(node))
        grad = self.get_gradient(node)
        if self.is_hidden("gradients", node):
            box.lines.append(Line(f"{symbol} {BLANK}", "grad", ZERO_FILL))
        elif grad is not None:
            text = f"{symbol} {format_number(grad, self.style.digits, signed=True)}"
            box.lines.append(Line(text, "grad", self.scale.get_fill(grad)))
            box.tooltip += f", ∇ {grad!r}"
        return box

    def _build_node_box(self, node: Value) -> NodeBox:
        name = self.format_name(node)
        if node.op:
            title = f"{name} = {self.format_operation(node)}"
            lines = [Line(text, "title") for text in title.split("\n")]
        else:
            lines = [Line(self.format_named_value(node), "value")]
        tooltip = sanitize_label(node.label, _MAX_TOOLTIP_LENGTH) or name
        if not self.is_hidden("values", node):
            tooltip += f" {node.data!r}"
        return NodeBox(lines, tooltip, stale=node in self.stale_nodes)

    def _build_group_box(self, group: NodeGroup) -> NodeBox:
        stale = bool(self.stale_nodes) and not self.stale_nodes.isdisjoint(group.nodes)
        tooltip = f"{len(group.nodes):,} ⊞"
        return NodeBox(self.summarize_group(group), tooltip, is_collapsed=True, stale=stale)

    def summarize_group(self, group: NodeGroup) -> list[Line]:
        """Return the lines of the group's box, except those of its representative node."""
        lines = [Line(f"⊞ {self.format_group_title(group)}", "title")]
        layer = _get_layer(group)
        if layer:
            lines += self._summarize_neurons(group, layer)
        elif group.kind == "mean_loss":
            lines.append(Line(self.style.format_count("{} parameters", len(group.outputs) - 1)))
        elif group.kind not in _KINDS_WITH_SIZE_IN_TITLE:
            lines.append(Line(self.style.format_count("{} values", len(group.nodes))))
            if group.kind in ("middle", "chunk"):
                lines += _summarize_operations(group.nodes)
        if get_representative_node(group) is None and group.outputs and group.kind != "penalty":
            lines += self._summarize_ranges(group.outputs)
        return lines

    def _summarize_neurons(self, group: NodeGroup, layer: LayerCall) -> list[Line]:
        neurons = [group.neuron] if group.neuron else layer.neurons
        all_neurons = neurons
        lines = []
        if group.kind == "layer":
            lines.append(Line(self.format_layer_title(layer)))
        elif group.kind == "layer_calls":
            lines.append(Line(self._format_neuron_count(layer)))
            calls = (member.layer for member in group.members if isinstance(member, NodeGroup))
            all_neurons = [neuron for call in calls if call for neuron in call.neurons]
        activation_counts = Counter(map(_format_activation, all_neurons))
        for activation, neuron_count in activation_counts.items():
            text = sanitize_label(activation, 20)
            if len(activation_counts) > 1:
                text = f"{neuron_count} × [{text or self.translate('linear|activation')}]"
            if text:
                lines.append(Line(text))
        if self.hidden_nodes.isdisjoint(weight for neuron in neurons for weight in neuron.weights):
            lines.append(_make_weight_heat_map(neurons))
        return lines

    def _summarize_ranges(self, nodes: list[Value]) -> list[Line]:
        """Return lines for the range of the values of `nodes` and for their largest gradient."""
        if not self.hidden_nodes.isdisjoint(nodes):
            return []
        lines = []
        digits = self.style.digits
        if not self.is_hidden("values", nodes[0]):
            values = [node.data for node in nodes]
            low = format_number(min(values), digits)
            high = format_number(max(values), digits)
            lines.append(Line(low if low == high else f"{low} … {high}", "value"))
        grads = [grad for grad in map(self.get_gradient, nodes) if grad is not None]
        if grads:
            largest_grad = max(grads, key=abs)
            text = f"max |∇| {format_number(abs(largest_grad), digits)}"
            lines.append(Line(text, "grad", self.scale.get_fill(largest_grad)))
        return lines


def _format_activation(neuron: NeuronCall) -> str:
    return ", ".join(dict.fromkeys(map(get_operation_symbol, neuron.activation)))


def _get_layer(group: NodeGroup) -> LayerCall | None:
    """Return the group's layer call, or the first one if the group contains several."""
    if group.kind == "layer_calls" and isinstance(group.members[0], NodeGroup):
        return group.members[0].layer
    return group.layer


def _summarize_operations(nodes: list[Value]) -> list[Line]:
    sample = nodes[:_MAX_SAMPLED_OPERATIONS]
    counts = Counter(get_operation_symbol(node) for node in sample if node.op)
    if not counts:
        return []
    return [Line(", ".join(symbol for symbol, _ in counts.most_common(4)))]


def _make_weight_heat_map(neurons: list[NeuronCall]) -> Line:
    columns = sample_indices(min(len(neuron.weights) for neuron in neurons), MAX_HEAT_MAP_CELLS)
    return make_heat_map(np.array([[x.weights[i].data for i in columns] for x in neurons]))
