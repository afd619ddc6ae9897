"""Convert a GroupedGraph to a Scene: its node boxes, their edges, and the frames around them."""

import math
from operator import mul

from micrograd_fr._utils.number_format import format_number, format_operand
from micrograd_fr.drawing.analysis.grouped_graph import (
    GroupedGraph,
    Item,
    NodeGroup,
    get_representative_node,
    is_group_of_kind,
)
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.graph import get_edges
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.reductions import DOT, split_dot_operands

from .node_labels import BLANK, Labeler
from .scene import Cluster, Edge, Line, NodeBox, Scene

_MAX_WEIGHT_BOXES = 100
_WIDE_NEURON_TERMS = 12  # how many of its terms a neuron with more weights shows


def build_scene(graph: GroupedGraph, labeler: Labeler) -> Scene:
    """Return the scene of `graph`, without a caption."""
    return _SceneBuilder(graph, labeler).build()


class _SceneBuilder:
    def __init__(self, graph: GroupedGraph, labeler: Labeler) -> None:
        self.graph = graph
        self.labeler = labeler
        self.boxes = {item: labeler.build_box(item) for item in graph.items}
        self.scene = Scene(list(self.boxes.values()))

    def build(self) -> Scene:
        for item in self.graph.items:
            if isinstance(item, NodeGroup):
                self._add_group_edges(item)
            else:
                self._add_node_edges(item)
        self._add_neuron_frames()
        for inputs in self._add_layer_clusters():
            self._add_input_clusters(inputs)
        return self.scene

    def _add_group_edges(self, group: NodeGroup) -> None:
        local_grads = _compute_neuron_local_grads(group) if group.neuron else {}
        for source in self._select_sources(group):
            node = get_representative_node(source)
            self._add_edge(
                self.boxes[source], group, None if node is None else local_grads.get(node)
            )

    def _select_sources(self, group: NodeGroup) -> list[Item]:
        """Return the sources of `group`, without those whose edges would only add clutter."""
        if group.kind in ("upstream", "examples"):
            return []
        sources = self.graph.find_sources(group)
        if group.kind == "penalty":
            return [source for source in sources if is_group_of_kind(source, "weights")]
        layers = [other.layer for other in self.graph.expanded_groups if other.layer]
        if group.kind == "remainder" and layers:
            # The inputs of the focused neurons also feed the other neurons of their layer.
            inputs = {x for layer in layers for x in layer.neurons[0].inputs}
            return [x for x in sources if x not in inputs and not is_group_of_kind(x, "upstream")]
        return sources

    def _add_node_edges(self, node: Value) -> None:
        parents = {i: x for i, x in enumerate(node.operands) if isinstance(x, Value)}
        omitted_indices = self._select_omitted_weights(node)
        shown_parents = {i: x for i, x in parents.items() if i not in omitted_indices}
        weight_boxes = self._add_weight_boxes(node, shown_parents)
        if omitted_indices:
            self._add_omitted_terms_box(node, omitted_indices)
        first_half, second_half, _ = split_dot_operands(range(len(node.operands)))
        # For each operand of a dot, the index of the operand that it multiplies.
        paired_indices = dict(zip([*first_half, *second_half], [*second_half, *first_half]))

        source_groups: dict[NodeGroup, None] = {}
        weight_edges: dict[int, Edge] = {}
        input_edges: dict[NodeBox | None, Edge] = {}  # by the weight box that they pass through
        for i, (parent, local_grad) in zip(parents, get_edges(node)):
            source = self.graph.group_by_node.get(parent, parent)
            if i in omitted_indices:
                continue
            if i in weight_boxes:
                weight_edges[i] = self._add_edge(weight_boxes[i], node, local_grad, labeled=False)
            elif isinstance(source, NodeGroup) and get_representative_node(source) is not parent:
                source_groups[source] = None
            else:
                weight_box = weight_boxes.get(paired_indices[i]) if i in paired_indices else None
                # The local gradient of an input is its weight, which the weight box shows.
                labeled = weight_box is None
                edge = self._add_edge(self.boxes[source], node, local_grad, labeled=labeled)
                edge.weight_box = weight_box
                input_edges[weight_box] = edge
        for group in source_groups:
            self._add_edge(self.boxes[group], node, None)

        for i, box in weight_boxes.items():
            if box in input_edges:  # the two edges form one line from the input to the sum
                weight_edges[i].color = input_edges[box].color
                weight_edges[i].stroke_width = input_edges[box].stroke_width
            elif i in paired_indices and paired_indices[i] not in weight_boxes:
                text = self._format_input(node.operands[paired_indices[i]])
                box.lines.insert(1, Line(f"× {text}"))  # the input has no box of its own

    def _select_omitted_weights(self, node: Value) -> set[int]:
        """Return the operand indices of the weights that a very wide neuron does not show."""
        if node.operation is not DOT:
            return set()
        first, second, _ = split_dot_operands(node.operands)
        if len(first) <= _MAX_WEIGHT_BOXES or any(x in self.boxes for x in (*first, *second)):
            return set()
        terms = _compute_terms(node)
        indices = sorted(range(len(terms)), key=lambda i: -abs(terms[i]))[_WIDE_NEURON_TERMS:]
        offset = 0 if first[0] in self.graph.weights else len(first)
        return {i + offset for i in indices if node.operands[i + offset] in self.graph.weights}

    def _add_omitted_terms_box(self, node: Value, omitted_indices: set[int]) -> None:
        labeler = self.labeler
        terms = _compute_terms(node)
        total = sum(terms[i % len(terms)] for i in omitted_indices)
        text = format_number(total, labeler.style.digits)
        if not labeler.hidden_nodes.isdisjoint(node.parents):
            text = BLANK
        title = labeler.translate("{} smaller terms", len(omitted_indices))
        lines = [Line(f"⊞ {title}", "title"), Line(f"Σ w·x = {text}", "value")]
        box = NodeBox(lines, is_collapsed=True)
        self.boxes[node].weight_boxes.append(box)
        self._add_edge(box, node, None)

    def _add_weight_boxes(self, node: Value, parents: dict[int, Value]) -> dict[int, NodeBox]:
        """Create boxes for the weights of `node`. Return the attached ones, by operand index."""
        box = self.boxes[node]
        weights = {i: parent for i, parent in parents.items() if parent in self.graph.weights}
        if node.operation is DOT:
            weight_boxes = {i: self.labeler.build_box(weight) for i, weight in weights.items()}
            box.weight_boxes = list(weight_boxes.values())
            return weight_boxes
        for weight in weights.values():  # a sum of explicit products is drawn as it was written
            if weight not in self.boxes:
                self.boxes[weight] = self.labeler.build_box(weight)
                self.scene.boxes.insert(self.scene.boxes.index(box), self.boxes[weight])
        return {}

    def _format_input(self, operand: Value | float) -> str:
        if isinstance(operand, Value):
            return self.labeler.format_named_value(operand)
        return format_number(operand, self.labeler.style.digits)

    def _add_edge(
        self, source: NodeBox, target: Item, local_grad: float | None, *, labeled: bool = True
    ) -> Edge:
        labeler = self.labeler
        edge = Edge(source, self.boxes[target])
        self.scene.edges.append(edge)
        node = get_representative_node(target)
        if local_grad is None or node is None:
            return edge
        # A local gradient can reveal a hidden node: for a product, it is the other operand.
        if labeler.is_hidden("slopes", node) or not labeler.hidden_nodes.isdisjoint(node.parents):
            label = f"× {BLANK}"
        elif math.isnan(local_grad) and labeler.source.is_user_defined:
            return edge  # the class does not store its local gradients
        else:
            label = f"×{format_operand(local_grad, labeler.style.digits)}"
            grad = labeler.get_gradient(node)
            if grad is not None:
                contribution = grad * local_grad
                edge.color = labeler.scale.get_stroke(contribution)
                edge.stroke_width = labeler.scale.get_stroke_width(contribution)
        if labeled:
            edge.labels = [label]
        return edge

    def _add_neuron_frames(self) -> None:
        for group in self.graph.expanded_groups:
            neuron = group.neuron
            if neuron is None or neuron.a.operation is not DOT:
                continue
            box = self.boxes[neuron.a]
            box.frame_title = self.labeler.format_neuron_title(neuron)
            outgoing_edges = [edge for edge in self.scene.edges if edge.source is box]
            if neuron.activation and len(outgoing_edges) == 1 and box.weight_boxes:
                box.activation_box = outgoing_edges[0].target
                self.scene.boxes.remove(box.activation_box)

    def _add_layer_clusters(self) -> list[list[Value]]:
        """Add a cluster for each expanded layer, and return the inputs of each."""
        inputs_by_layer = []
        for group in self.graph.expanded_groups:
            layer = group.layer
            if group.kind != "layer" or layer is None:
                continue
            boxes = [self._get_neuron_box(member) for member in group.members]
            if all(box.is_collapsed or box.frame_title for box in boxes):
                self.scene.clusters.append(Cluster(self.labeler.format_layer_title(layer), boxes))
                inputs_by_layer.append([x for neuron in layer.neurons for x in neuron.inputs])
        return inputs_by_layer

    def _get_neuron_box(self, item: Item) -> NodeBox:
        """Return the box of a collapsed neuron, or the box of an expanded neuron's sum."""
        if item not in self.boxes and isinstance(item, NodeGroup) and item.neuron:
            item = item.neuron.a
        return self.boxes[item]

    def _add_input_clusters(self, inputs: list[Value]) -> None:
        """Cluster the `inputs` of one layer by operation, which keeps them in order."""
        clusters = self.scene.clusters
        unclustered = set(self.scene.boxes).difference(*(cluster.boxes for cluster in clusters))
        nodes = [x for x in dict.fromkeys(inputs) if self.boxes.get(x) in unclustered]
        for operation in dict.fromkeys(node.operation for node in nodes):
            members = [node for node in nodes if node.operation is operation]
            if set(members).isdisjoint(parent for node in members for parent in node.parents):
                clusters.append(Cluster("", [self.boxes[node] for node in members]))


def _compute_terms(node: Value) -> list[float]:
    """Return the products that the dot `node` adds up."""
    first, second, _ = split_dot_operands(list(map(read_data, node.operands)))
    return list(map(mul, first, second))


def _compute_neuron_local_grads(group: NodeGroup) -> dict[Value, float]:
    """Return the derivative of a collapsed neuron's output with respect to each of its inputs."""
    grads = {group.outputs[0]: 1.0}
    for node in reversed(group.nodes):
        for parent, local_grad in get_edges(node):
            grads[parent] = grads.get(parent, 0.0) + grads.get(node, 0.0) * local_grad
    return grads
