"""Group the nodes of one example: by layer and neuron, by depth, or all but the two ends."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import islice

from micrograd_fr.engine.value import Value
from micrograd_fr.nn import Parameter
from micrograd_fr.nn.structure import LayerCall, NeuronCall
from micrograd_fr.training.mean_loss import MEAN_LOSS

from .grouped_graph import GroupedGraph, GroupKind, Item, NodeGroup, collect_nodes

MIN_GROUP_SIZE = 4
_MAX_COMPARED_CONSUMERS = 3

# What remains visible at each end of a graph whose middle is collapsed.
_MAX_END_DEPTH = 3
_MAX_HEAD_CANDIDATES = 100
_MAX_HEAD_ITEMS = 8
_MAX_LABELED_LEAVES = 6
_MAX_TAIL_ITEMS = 14
_MAX_TAIL_SOURCES = 6


def group_nodes(nodes: list[Value], layers: list[LayerCall], weights: set[Value]) -> list[Item]:
    """Partition `nodes` into groups and single nodes.

    Args:
        nodes: The nodes of one example, in topological order.
        layers: The layer calls among them.
        weights: The weights of those layers, which are left out of the result.

    Returns:
        The top-level items, in topological order.
    """
    mean_losses = [node for node in nodes if node.operation is MEAN_LOSS]
    if mean_losses:
        items = _group_mean_losses(nodes, mean_losses)
    elif layers:
        items = _group_layers(nodes, layers, weights)
    else:
        items = list(nodes)
    return _group_by_depth(items)


def make_layer_group(layer: LayerCall, neurons: list[NeuronCall]) -> NodeGroup:
    """Return a group for `layer` that contains one group for each of `neurons`."""
    members: list[Item] = [
        NodeGroup("neuron", [*neuron.sum_nodes, *neuron.activation], [neuron.z], layer, neuron)
        for neuron in neurons
    ]
    return NodeGroup("layer", members, [neuron.z for neuron in neurons], layer)


def _group_mean_losses(nodes: list[Value], mean_losses: list[Value]) -> list[Item]:
    """Group a mean_loss with its leaves, or the leaves alone if other nodes also use them."""
    leaves = dict.fromkeys(
        parent for node in mean_losses for parent in node.parents if parent.operation is None
    )
    parameters: list[Value] = [leaf for leaf in leaves if isinstance(leaf, Parameter)]
    parameters = parameters or list(leaves)
    others = [node for node in nodes if node not in leaves]
    mean_loss = mean_losses[0]
    if any(not leaves.keys().isdisjoint(node.parents) for node in others if node is not mean_loss):
        return [NodeGroup("model", list(leaves), parameters), *others]
    group = NodeGroup("mean_loss", [*leaves, mean_loss], [mean_loss, *parameters])
    return [group if node is mean_loss else node for node in others]


def _group_layers(nodes: list[Value], layers: list[LayerCall], weights: set[Value]) -> list[Item]:
    grouped_nodes = set(weights)
    group_by_sum: dict[Value, Item] = {}
    for layer in layers:
        group = make_layer_group(layer, layer.neurons)
        grouped_nodes.update(group.nodes)
        group_by_sum |= {neuron.a: group for neuron in layer.neurons}
    # A layer's inputs all precede its first sum, so a group at that index keeps the order valid.
    items = (
        group_by_sum.get(node, node)
        for node in nodes
        if node not in grouped_nodes or node in group_by_sum
    )
    return list(dict.fromkeys(items))


def _group_by_depth(items: list[Item]) -> list[Item]:
    """Group the items that apply the same operation or layer at the same depth, then the leaves."""
    depths: dict[Item, int] = defaultdict(int)
    get_depth = depths.__getitem__
    leaves: list[Value] = []
    inner_items: list[Item] = []
    for item in items:
        parents = item.parents
        if isinstance(item, NodeGroup):
            depths[item] = depth = 1 + max(map(get_depth, parents), default=0)
            depths.update(dict.fromkeys(item.nodes, depth))
            inner_items.append(item)
        elif parents:
            depths[item] = 1 + max(map(get_depth, parents))
            inner_items.append(item)
        else:
            leaves.append(item)

    group_by_item: dict[Item, Item] = {}
    for group in _find_parallel_groups(inner_items, depths):
        group_by_item |= dict.fromkeys(group.members, group)
        depths[group] = depths[group.members[0]]
    if group_by_item:
        unique_items = dict.fromkeys(map(group_by_item.get, inner_items, inner_items))
        inner_items = sorted(unique_items, key=get_depth)
    group_by_leaf = _group_leaves(leaves, inner_items)
    if not group_by_leaf and not group_by_item:
        return items
    return [*dict.fromkeys(map(group_by_leaf.get, leaves, leaves)), *inner_items]


def _find_parallel_groups(items: list[Item], depths: dict[Item, int]) -> list[NodeGroup]:
    count_by_depth = Counter(map(depths.__getitem__, items))
    if len(count_by_depth) == len(items):  # a chain: skip the loop, which could be long
        return []
    candidates: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        if isinstance(item, NodeGroup):
            candidates[depths[item], item.layer.number if item.layer else item].append(item)
        elif count_by_depth[depths[item]] >= MIN_GROUP_SIZE:
            candidates[depths[item], item.op].append(item)
    groups = []
    for members in candidates.values():
        if len(members) < MIN_GROUP_SIZE:
            continue
        if isinstance(members[0], NodeGroup):
            calls = (member for member in members if isinstance(member, NodeGroup))
            outputs = [output for call in calls for output in call.outputs]
            groups.append(NodeGroup("layer_calls", members, outputs))
        else:
            groups.append(NodeGroup("same_operation", members, collect_nodes(members)))
    return groups


def _group_leaves(leaves: list[Value], inner_items: list[Item]) -> dict[Value, Item]:
    """Group the leaves that have the same consumers. Return the group of each grouped leaf."""
    if len(leaves) < MIN_GROUP_SIZE:
        return {}
    consumers_by_leaf: dict[Value, list[Item]] = {leaf: [] for leaf in leaves}
    for item in inner_items:
        for node in item.parents:
            if node in consumers_by_leaf and len(consumers_by_leaf[node]) < _MAX_COMPARED_CONSUMERS:
                consumers_by_leaf[node].append(item)
    candidates: dict[tuple[bool, tuple[Item, ...]], list[Value]] = defaultdict(list)
    for leaf in leaves:
        candidates[isinstance(leaf, Parameter), tuple(consumers_by_leaf[leaf])].append(leaf)

    group_by_leaf: dict[Value, Item] = {}
    for (are_parameters, consumers), members in candidates.items():
        labeled_count = sum(bool(leaf.label) for leaf in members)
        if labeled_count <= MIN_GROUP_SIZE:  # a few labeled leaves keep their own boxes
            members = [leaf for leaf in members if not leaf.label]
        if len(members) >= MIN_GROUP_SIZE:
            kind = _classify_leaves(are_parameters, consumers)
            group_by_leaf |= dict.fromkeys(members, NodeGroup(kind, list(members), members))
    return group_by_leaf


def _classify_leaves(are_parameters: bool, consumers: tuple[Item, ...]) -> GroupKind:
    if are_parameters:
        return "weights"
    if any(isinstance(item, NodeGroup) and item.kind != "same_operation" for item in consumers):
        return "inputs"
    return "leaves"


def collapse_middle(graph: GroupedGraph) -> list[Item]:
    """Return the items near the leaves of `graph`, one group, and the items near its root."""
    head = _select_head(graph)
    tail = dict.fromkeys(islice(_iterate_ancestors(graph, graph.items[-1]), _MAX_TAIL_ITEMS))
    visible = head.keys() | tail.keys()
    middle = NodeGroup("middle", [item for item in graph.items if item not in visible])

    # A tail item that is an ancestor of the middle would form a cycle, so it joins the middle.
    visible_count = len(visible)
    stack = [item for item in tail if not middle.parents.keys().isdisjoint(collect_nodes([item]))]
    while stack:
        item = stack.pop()
        if item in visible and item not in head:
            visible.remove(item)
            stack += [source for source in graph.find_sources(item) if source in tail]
    if len(visible) < visible_count:
        middle = NodeGroup("middle", [item for item in graph.items if item not in visible])
    if not middle.members:
        return graph.items
    visible_tail = [item for item in filter(visible.__contains__, graph.items) if item not in head]
    return [*head, middle, *visible_tail]


def _select_head(graph: GroupedGraph) -> dict[Item, int]:
    """Return the first few items with their depth, counted from 1 at the leaves."""
    depths: dict[Item, int] = {}
    for item in islice(filter(graph.find_sources, graph.items), _MAX_HEAD_CANDIDATES):
        sources = graph.find_sources(item)
        new_leaves = {
            source: 1
            for source in sources
            if source not in depths and not graph.find_sources(source)
        }
        known_depths = depths | new_leaves
        if all(source in known_depths for source in sources):
            depth = 1 + max(known_depths[source] for source in sources)
            if depth <= _MAX_END_DEPTH and len(known_depths) < _MAX_HEAD_ITEMS:
                depths = known_depths | {item: depth}
    labeled_leaves = (
        item
        for item in graph.items
        if isinstance(item, Value) and item.operation is None and item.label
    )
    return depths | dict.fromkeys(islice(labeled_leaves, _MAX_LABELED_LEAVES), 1)


def _iterate_ancestors(graph: GroupedGraph, root: Item) -> Iterator[Item]:
    """Yield `root` and its nearest ancestors, breadth first."""
    frontier = [root]
    for _ in range(_MAX_END_DEPTH + 1):
        yield from frontier
        sources = (x for item in frontier for x in graph.find_sources(item)[-_MAX_TAIL_SOURCES:])
        frontier = list(dict.fromkeys(sources))
