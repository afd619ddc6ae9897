"""A graph whose nodes are partitioned into nested groups, each collapsed or expanded."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Literal

from micrograd_fr.engine.value import Value
from micrograd_fr.nn.structure import LayerCall, NeuronCall

type GroupKind = Literal[
    "neuron",
    "layer",
    "layer_calls",  # several calls of one layer at the same depth
    "same_operation",  # nodes with the same operation at the same depth
    "inputs",  # leaves that feed a layer
    "leaves",  # other leaves
    "weights",
    "model",  # the parameters of a mean_loss, when other nodes also use them
    "mean_loss",
    "examples",  # the other examples of a batch
    "terms",  # the other terms of a long sum
    "penalty",
    "sum",
    "middle",  # everything between the two ends of a deep graph
    "upstream",  # the ancestors of a focus
    "remainder",  # the other nodes outside a focus
    "chunk",  # consecutive members of a large group, in the explorer
]
type Item = Value | NodeGroup


@dataclass(eq=False)
class NodeGroup:
    """Nodes that are drawn as one box when collapsed, and as `members` when expanded."""

    kind: GroupKind
    members: list[Item]
    outputs: list[Value] = field(default_factory=list)
    """The nodes that the collapsed box summarizes, such as a layer's outputs."""
    layer: LayerCall | None = None
    neuron: NeuronCall | None = None
    member_range: tuple[int, int] | None = None
    """For a chunk, the indices of its first and last member in the enclosing group, from 1."""

    @cached_property
    def nodes(self) -> list[Value]:
        """Every node in the group, including those of nested groups."""
        return collect_nodes(self.members)

    @cached_property
    def parents(self) -> dict[Value, None]:
        """The parents of `nodes` as an ordered set. Some may be inside the group."""
        return dict.fromkeys(chain.from_iterable(node.parents for node in self.nodes))


def collect_nodes(items: Iterable[Item]) -> list[Value]:
    """Return the nodes of `items` in order, with every group flattened."""
    nodes: list[Value] = []
    for item in items:
        if isinstance(item, NodeGroup):
            nodes += item.nodes
        else:
            nodes.append(item)
    return nodes


def get_representative_node(item: Item) -> Value | None:
    """Return the node whose value and gradient the box of `item` shows, if there is one."""
    if isinstance(item, Value):
        return item
    return item.outputs[0] if item.kind in ("neuron", "sum", "mean_loss") else None


def is_group_of_kind(item: Item, kind: GroupKind) -> bool:
    return isinstance(item, NodeGroup) and item.kind == kind


class GroupedGraph:
    """The nodes and collapsed groups that are visible once some kinds of group are expanded.

    Args:
        top_level_items: The outermost nodes and groups, in topological order.
        weights: The neurons' weights, which belong to no item. Each is drawn beside the node
            that uses it, so that a shared weight never looks like an edge between its uses.
        expanded_kinds: The kinds of group to replace by their members, at any depth.
    """

    def __init__(
        self,
        top_level_items: list[Item],
        weights: Collection[Value] = (),
        expanded_kinds: Collection[GroupKind] = (),
    ) -> None:
        self.top_level_items = top_level_items
        self.weights = weights
        self.expanded_groups: list[NodeGroup] = []
        self.items = top_level_items
        while expanded_kinds and self._expand_one_level(expanded_kinds):
            pass

    def _expand_one_level(self, kinds: Collection[GroupKind]) -> bool:
        """Expand the visible groups of these `kinds`, and return whether there were any."""
        previous_count = len(self.expanded_groups)
        items: list[Item] = []
        for item in self.items:
            if isinstance(item, NodeGroup) and item.kind in kinds:
                self.expanded_groups.append(item)
                items += item.members
            else:
                items.append(item)
        self.items = items
        return len(self.expanded_groups) > previous_count

    @cached_property
    def collapsed_groups(self) -> list[NodeGroup]:
        return [item for item in self.items if isinstance(item, NodeGroup)]

    @cached_property
    def group_by_node(self) -> dict[Value, NodeGroup]:
        """The collapsed group that contains each hidden node."""
        group_by_node: dict[Value, NodeGroup] = {}
        for group in self.collapsed_groups:
            group_by_node.update(dict.fromkeys(group.nodes, group))
        return group_by_node

    @cached_property
    def visible_nodes(self) -> list[Value]:
        """The nodes that have a box of their own."""
        return [item for item in self.items if isinstance(item, Value)]

    @cached_property
    def visible_weights(self) -> list[Value]:
        """The weights that are drawn beside `visible_nodes`."""
        parents = (parent for node in self.visible_nodes for parent in node.parents)
        return [parent for parent in parents if parent in self.weights]

    @cached_property
    def representative_nodes(self) -> list[Value]:
        """The nodes whose values the boxes of `items` show."""
        return [node for node in map(get_representative_node, self.items) if node is not None]

    def find_sources(self, item: Item) -> list[Item]:
        """Return the other items that have an edge to `item`, excluding weights."""
        parents = item.parents
        sources: dict[Item, None] = dict.fromkeys(map(self.group_by_node.get, parents, parents))
        return [source for source in sources if source is not item and source not in self.weights]
