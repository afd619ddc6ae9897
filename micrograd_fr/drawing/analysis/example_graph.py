"""Split a graph into one example, with its layers, and groups for the rest of the batch."""

from functools import cached_property
from operator import attrgetter

from micrograd_fr.engine.graph import topological_order
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.reductions import TOTAL
from micrograd_fr.nn import Parameter
from micrograd_fr.nn.structure import LayerCall, find_layer_calls
from micrograd_fr.nn.structure.batch import SUMS, Batch
from micrograd_fr.nn.structure.names import GraphNamer
from micrograd_fr.training.mean_loss import MEAN_LOSS

from .grouped_graph import GroupKind, Item, NodeGroup, collect_nodes
from .node_grouping import group_nodes

_MAX_VISIBLE_CONSTANTS = 4


class ExampleGraph:
    """The `nodes` of one example in topological order, with their layers, names and weights."""

    def __init__(self, nodes: list[Value], namer: GraphNamer) -> None:
        self.nodes = nodes
        self._namer = namer
        # With a mean_loss, one box holds all the weights, so none can be drawn with its neuron.
        self.has_mean_loss = MEAN_LOSS in map(attrgetter("operation"), nodes)
        self.layers: list[LayerCall] = []
        if not self.has_mean_loss:
            self.layers = namer.layer_calls if nodes is namer.order else find_layer_calls(nodes)
        self.weights = {
            weight
            for layer in self.layers
            for neuron in layer.neurons
            for weight in neuron.parameters
        }

    @cached_property
    def names(self) -> dict[Value, str]:
        """The names of `nodes`, and of the nodes that sum the batch."""
        return self._namer.name_example(self.nodes, self.layers)

    def get_name(self, node: Value) -> str:
        """Return the name of any node of the graph. That of another example has its index."""
        return self.names.get(node) or self._namer.names[node]

    @cached_property
    def items(self) -> list[Item]:
        """The top-level nodes and groups."""
        return group_nodes(self.nodes, self.layers, self.weights)


def extract_example(namer: GraphNamer, example_index: int) -> ExampleGraph:
    """Return one example of the graph of `namer`."""
    batch = namer.batch
    if len(batch.examples) == 1 and not batch.extra_terms:
        return ExampleGraph(namer.order, namer)
    return ExampleGraph(topological_order(*batch.examples[example_index]), namer)


def group_remaining_nodes(
    batch: Batch, example_index: int, example: ExampleGraph, order: list[Value]
) -> list[Item]:
    """Group the nodes of `order` that are outside `example`.

    Returns:
        The group of the other examples, then any constants, the penalty and the final sums.
    """
    if example.nodes is order:
        return []
    example_nodes = set(example.nodes)
    reductions = batch.reductions
    items: list[Item] = []
    if batch.examples[0][0].operation is not None:  # otherwise the leaves are the terms
        constants = [
            parent
            for nodes in reductions.values()
            for node in nodes
            if node.operation is not TOTAL
            for parent in node.parents
            if parent.operation is None and parent not in example_nodes
        ]
        items += dict.fromkeys(constants[:_MAX_VISIBLE_CONSTANTS])
    if batch.extra_terms:
        reduction = reductions.get("extra_terms", [])
        items += _group_extra_terms(batch.extra_terms, reduction, example_nodes)
    for nodes in (reductions.get("examples", []), reductions.get("both", [])):
        sums, scalings = _split_after_last_sum(nodes)
        items += [NodeGroup("sum", [*sums], sums[-1:])] if len(sums) > 2 else sums
        items += scalings

    grouped_nodes = example_nodes.union(collect_nodes(items))
    others: list[Item] = [node for node in order if node not in grouped_nodes]
    if len(batch.examples) > 1:
        outputs = [nodes[-1] for i, nodes in enumerate(batch.examples) if i != example_index]
        items.insert(0, NodeGroup(batch.kind, others, outputs))
    elif others:  # leaves that only the extra terms use
        are_weights = all(isinstance(node, Parameter) for node in others)
        kind: GroupKind = "weights" if are_weights else "leaves"
        items.insert(0, NodeGroup(kind, others, collect_nodes(others)))
    return items


def _group_extra_terms(
    terms: list[Value], reduction: list[Value], example_nodes: set[Value]
) -> list[Item]:
    ancestors = topological_order(*terms)
    nodes = [node for node in ancestors if node.operation and node not in example_nodes]
    leaves = [node for node in ancestors if node.operation is None]
    sums, scalings = _split_after_last_sum(reduction)
    if all(isinstance(leaf, Parameter) for leaf in leaves):
        return [NodeGroup("penalty", [*nodes, *sums], leaves), *scalings]
    return [NodeGroup("terms", [*nodes, *sums], terms), *scalings]


def _split_after_last_sum(nodes: list[Value]) -> tuple[list[Value], list[Value]]:
    end = len(nodes)
    while end and nodes[end - 1].operation not in SUMS:
        end -= 1
    return nodes[:end], nodes[end:]
