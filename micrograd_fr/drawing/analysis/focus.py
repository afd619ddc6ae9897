"""Select one part of a graph: a neuron, a layer, or the neighborhood of a node."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from micrograd_fr._utils.locale.translation import translate
from micrograd_fr.engine.graph import extend_topological_order
from micrograd_fr.engine.value import Value
from micrograd_fr.nn import Module
from micrograd_fr.nn.notation import normalize_name
from micrograd_fr.nn.structure import LayerCall, NeuronCall
from micrograd_fr.nn.structure.names import find_named_nodes, find_sums_by_delta

from .example_graph import ExampleGraph
from .grouped_graph import GroupedGraph, GroupKind, Item, NodeGroup, collect_nodes
from .node_grouping import make_layer_group

MAX_NEIGHBORS = 30
MAX_NEIGHBORS_PER_STEP = 8  # in each direction
MAX_INPUT_BOXES = 24  # a wider neuron has each input written in the box of its weight
_MAX_SUM_NODES = 130  # a longer explicit sum of products stays collapsed


class NeuronSelection(NamedTuple):
    """Some or all of the neurons of one layer call."""

    layer: LayerCall
    neurons: list[NeuronCall]


type FocusTarget = Value | NeuronSelection


def get_neuron_number(neuron: NeuronCall) -> int:
    """Return the number in a label such as "a3", or else the neuron's number in its layer.

    TwoLayerTanh numbers its neurons across layers, and records this only in its labels.
    """
    match = re.fullmatch(r"a(\d+)", neuron.a.label, re.ASCII)
    return int(match[1]) if match else neuron.number


def resolve_focus(example: ExampleGraph, focus: object) -> FocusTarget | None:
    """Find what `focus` refers to in `example`.

    Args:
        example: The nodes to search.
        focus: A node, a module, or the name of a node, a neuron or a layer.

    Returns:
        A node or a selection of neurons, or None if there is no match. A neuron's weighted sum
        selects the whole neuron.
    """
    if isinstance(focus, Module):
        return _find_module_neurons(example, focus)
    if isinstance(focus, str):
        names = example.names
        nodes = find_named_nodes(focus, ((node, names[node]) for node in example.nodes))
        nodes = nodes or find_sums_by_delta(focus, names, example.layers)
        if not nodes:
            query = normalize_name(focus).lower()
            selections = _iterate_selection_names(example)
            return next((x for name, x in selections if name == query), None)
        focus = nodes[0]
    for layer in example.layers:
        for neuron in layer.neurons:
            if neuron.a is focus:
                return NeuronSelection(layer, [neuron])
    return next((node for node in example.nodes if node is focus), None)


def _find_module_neurons(example: ExampleGraph, module: Module) -> NeuronSelection | None:
    parameters = set(module.parameters())
    for layer in example.layers:
        neurons = [neuron for neuron in layer.neurons if parameters.issuperset(neuron.parameters)]
        if neurons:
            return NeuronSelection(layer, neurons)
    return None


def _iterate_selection_names(example: ExampleGraph) -> Iterator[tuple[str, NeuronSelection]]:
    """Yield every normalized name of each layer and neuron, in each language."""
    for lang in ("en", "fr"):
        for layer in example.layers:
            layer_name = normalize_name(translate("layer {}", lang, layer.number))
            for call_suffix in ("", normalize_name(layer.subscript)):
                yield layer_name + call_suffix, NeuronSelection(layer, layer.neurons)
                for neuron in layer.neurons:
                    name = normalize_name(translate("neuron {}", lang, get_neuron_number(neuron)))
                    selection = NeuronSelection(layer, [neuron])
                    yield name + call_suffix, selection
                    yield layer_name + name + call_suffix, selection
                    yield layer_name + call_suffix + name, selection


def group_around_focus(
    target: FocusTarget, example: ExampleGraph, order: list[Value], radius: int
) -> GroupedGraph:
    """Show `target` between one group for its ancestors and one for all other nodes.

    Args:
        target: The node or the neurons to show.
        example: The example that contains `target`.
        order: The whole graph, in topological order.
        radius: How many edges to follow in each direction if `target` is a node.
    """
    items: list[Item] = []
    weights: set[Value] = set()
    expanded_kinds: tuple[GroupKind, ...] = ()
    if isinstance(target, Value):
        neighbors = _find_neighbors(target, example, order, radius)
        items += [node for node in order if node in neighbors]
    else:
        layer, neurons = target
        weights = {weight for neuron in neurons for weight in neuron.parameters}
        inputs = dict.fromkeys(x for x in neurons[0].inputs if isinstance(x, Value))
        if len(inputs) <= MAX_INPUT_BOXES:
            items += inputs
        items.append(make_layer_group(layer, neurons))
        expands_neuron = len(neurons) == 1 and len(neurons[0].sum_nodes) <= _MAX_SUM_NODES
        expanded_kinds = ("layer", "neuron") if expands_neuron else ("layer",)

    focused_nodes = collect_nodes(items)
    ancestors = extend_topological_order(focused_nodes, {})
    visible_nodes = weights.union(focused_nodes)
    hidden_nodes = [node for node in order if node not in visible_nodes]
    upstream = NodeGroup("upstream", [node for node in hidden_nodes if node in ancestors])
    remainder = NodeGroup("remainder", [node for node in hidden_nodes if node not in ancestors])
    if upstream.members:
        items.insert(0, upstream)
    if remainder.members:
        items.append(remainder)
    return GroupedGraph(items, weights, expanded_kinds)


def _find_neighbors(
    center: Value, example: ExampleGraph, order: list[Value], radius: int
) -> set[Value]:
    """Return ancestors and descendants within `radius` edges, preferring those in `example`."""
    neighbors = {center}
    example_nodes = set(example.nodes)
    ancestors = [center]
    descendants = [center]
    for _ in range(radius):
        parents = list(dict.fromkeys(parent for node in ancestors for parent in node.parents))
        frontier = set(descendants)
        children = [node for node in order if not frontier.isdisjoint(node.parents)]
        children = [node for node in children if node in example_nodes] or children
        max_count = min(MAX_NEIGHBORS_PER_STEP, max(0, MAX_NEIGHBORS - len(neighbors)) // 2)
        ancestors = parents[:max_count]
        descendants = children[:max_count]
        if not ancestors and not descendants:
            break
        neighbors.update(ancestors, descendants)
    return neighbors
