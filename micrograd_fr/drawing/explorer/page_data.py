"""Serialize a graph and its groups for static/graph.js.

An item reference is the index of a node, or −1 minus the index of a group.
"""

import json
import math
from collections.abc import Collection, Sequence
from itertools import batched
from typing import NamedTuple, TypedDict

from micrograd_fr._utils.number_format import (
    count_operand_digits,
    format_operand,
    get_operation_symbol,
    sanitize_label,
)
from micrograd_fr.drawing.analysis.example_graph import ExampleGraph, extract_example
from micrograd_fr.drawing.analysis.grouped_graph import (
    GroupedGraph,
    GroupKind,
    Item,
    NodeGroup,
    collect_nodes,
    get_representative_node,
)
from micrograd_fr.drawing.analysis.level_of_detail import (
    EXPANDED_KINDS_BY_LEVEL,
    MAX_BOXES,
    View,
    group_example,
)
from micrograd_fr.drawing.analysis.mean_loss_row import WHOLE_LOSS
from micrograd_fr.drawing.render.node_labels import Labeler, Style
from micrograd_fr.drawing.render.scene import Line
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.graph import get_active_edges
from micrograd_fr.engine.rules import NEG, complement
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.reductions import DOT, TOTAL, split_dot_operands
from micrograd_fr.training.mean_loss import MEAN_LOSS

# In a larger graph, some groups are locked: their nodes are omitted, so they cannot be expanded.
MAX_NODES = 20_000
MAX_EDGES = 400_000
MAX_GROUP_MEMBERS = 32  # a larger group expands to CHUNK_COUNT smaller groups
CHUNK_COUNT = 12
_MAX_SELECTABLE_TERMS = 200
_MAX_FORMULA_TERMS = 9
_TRUNCATED_FORMULA_TERMS = 6

type _JsonFloat = float | str
type _LineRecord = tuple[str, str, str | None, tuple[tuple[str, ...], ...]]


class _NodeRecord(NamedTuple):
    """A node. A tuple becomes a JSON array, which is much smaller than an object."""

    name: str = ""
    operation: str = ""
    value_text: str = ""
    value: _JsonFloat = 0
    gradient_symbol: str = ""
    grad: _JsonFloat = 1
    parent_indices: Sequence[int] = ()
    local_grads: Sequence[_JsonFloat] = ()
    formula: str = ""
    has_paired_parents: int = 0
    """1 for a dot whose operands are all nodes: its parents are the weights, then the inputs."""


class _GroupRecord(TypedDict):
    kind: GroupKind
    title: str
    lineIndices: list[int]
    nodeIndex: int | None  # of the representative node
    expanded: bool
    locked: bool
    members: list[int]


class _ExampleRecord(TypedDict):
    members: list[int]
    weights: list[int]


def serialize_graph(view: View, style: Style, expand_small_example: bool) -> dict[str, object]:
    """Return the nodes, groups and examples of the page, as data that JSON can encode.

    Args:
        view: The initial view of the graph, whose source has the gradient of every node.
        style: The options for the text.
        expand_small_example: Whether to expand a small example fully, whatever `view` collapses.
    """
    grads = {node: view.source.gradient(node) or 0.0 for node in view.source.order}
    return _GraphSerializer(view, grads, style, expand_small_example).serialize()


class _GraphSerializer:
    def __init__(
        self, view: View, grads: dict[Value, float], style: Style, expand_small_example: bool
    ) -> None:
        self.view = view
        self.grads = grads
        self.style = style
        self.extra_expanded_kinds: tuple[GroupKind, ...] = ()
        if expand_small_example and len(view.example.nodes) <= MAX_BOXES:
            self.extra_expanded_kinds = EXPANDED_KINDS_BY_LEVEL["examples"]

        order = view.source.order
        self.includes_all_nodes = _is_within_limits(order)
        includes_example = True
        self.locked_groups: list[NodeGroup] = []
        if not self.includes_all_nodes:
            includes_example = bool(view.remaining_items) and _is_within_limits(view.example.nodes)
            self.locked_groups = [
                group
                for group in view.graph.collapsed_groups
                if not includes_example or group in view.remaining_items
            ]
        self.locked_nodes = set(collect_nodes(self.locked_groups))

        # A locked node is included only if it represents its group or has an unlocked child.
        unlocked_nodes = [node for node in order if node not in self.locked_nodes]
        if not includes_example:
            unlocked_nodes = [node for node in unlocked_nodes if node not in view.graph.weights]
        included = {parent for node in unlocked_nodes for parent in node.parents}.union(
            unlocked_nodes, map(get_representative_node, self.locked_groups)
        )
        self.indices = {node: i for i, node in enumerate(filter(included.__contains__, order))}

        # The records of the nodes are followed by one proxy record for each locked group.
        record_count = len(self.indices) + len(self.locked_groups)
        self.node_records: list[_NodeRecord | None] = [None] * record_count
        self.group_records: list[_GroupRecord] = []
        self.line_indices: dict[_LineRecord, int] = {}  # deduplicates heat maps and other lines

    def serialize(self) -> dict[str, object]:
        view = self.view
        graph = view.graph
        example_count = len(view.batch.examples)
        max_examples = MAX_NODES if view.batch.kind == "examples" else _MAX_SELECTABLE_TERMS
        has_example_menu = (
            self.includes_all_nodes and 1 < example_count <= max_examples and view.level != "focus"
        )

        labeler = self._add_nodes(view.example, view.example.nodes, graph)
        item_count = len(graph.top_level_items) - len(view.remaining_items)
        examples = [self._serialize_example(graph.top_level_items[:item_count], graph, labeler)]
        remaining_items = view.remaining_items
        other_examples_title = None
        if has_example_menu:  # the page rebuilds the group of other examples after each selection
            other_examples, *remaining_items = remaining_items
            assert isinstance(other_examples, NodeGroup)
            other_examples_title = labeler.format_group_title(other_examples)
        remaining = [self._serialize_item(item, graph, labeler) for item in remaining_items]
        if has_example_menu:
            for index in range(example_count):
                if index != view.example_index:
                    examples.insert(index, self._serialize_other_example(index))
        other_nodes = [node for node, i in self.indices.items() if self.node_records[i] is None]
        self._add_nodes(view.example, other_nodes, graph)

        return {
            "nodes": self.node_records,
            "groups": self.group_records,
            "lines": list(self.line_indices),
            "examples": examples,
            "exampleIndex": view.example_index if has_example_menu else 0,
            "otherExamplesTitle": other_examples_title,
            "remainingItems": remaining,
            "outputIndex": self.indices.get(view.source.order[-1]),
        }

    def _get_sorted_indices(self, nodes: Collection[Value]) -> list[int]:
        return sorted(self.indices[node] for node in nodes if node in self.indices)

    def _serialize_other_example(self, index: int) -> _ExampleRecord:
        example = extract_example(self.view.source.namer, index)
        graph = group_example(example, self.view.level)
        labeler = self._add_nodes(example, example.nodes, graph)
        return self._serialize_example(graph.top_level_items, graph, labeler)

    def _serialize_example(
        self, items: list[Item], graph: GroupedGraph, labeler: Labeler
    ) -> _ExampleRecord:
        return {
            "members": [self._serialize_item(item, graph, labeler) for item in items],
            "weights": self._get_sorted_indices(graph.weights),
        }

    def _add_nodes(self, example: ExampleGraph, nodes: list[Value], graph: GroupedGraph) -> Labeler:
        """Create the missing records of `nodes`, and return the labeler used."""
        labeler = Labeler(self.view.source, example, self.style, graph)
        nodes = [node for node in nodes if node in self.indices]
        for node in nodes:
            labeler.update_operand_digits(node)
        for node in nodes:
            index = self.indices[node]
            if self.node_records[index] is None:
                self.node_records[index] = self._serialize_node(node, labeler)
        return labeler

    def _serialize_node(self, node: Value, labeler: Labeler) -> _NodeRecord:
        name = labeler.format_name(node)
        is_locked = node in self.locked_nodes
        parents = node.parents
        return _NodeRecord(
            name=name,
            operation=labeler.format_operation(node) if node.op else "",
            value_text=labeler.format_value(node),
            value=_encode_float(node.data),
            gradient_symbol=labeler.get_gradient_symbol(node, name),
            grad=_encode_float(self.grads[node]),
            parent_indices=[] if is_locked else [self.indices[parent] for parent in parents],
            local_grads=[] if is_locked else list(map(_encode_float, node.local_grads)),
            formula="" if is_locked else _format_formula(node, self.style.digits),
            has_paired_parents=int(node.operation is DOT and len(parents) == len(node.operands)),
        )

    def _serialize_item(self, item: Item, graph: GroupedGraph, labeler: Labeler) -> int:
        """Return a reference to `item`, after creating the records of the groups in it."""
        if isinstance(item, Value):
            return self.indices[item]
        line_indices = [self._intern_line(line) for line in labeler.summarize_group(item)]
        is_expanded = item in graph.expanded_groups
        is_locked = item in self.locked_groups
        if is_locked:
            members = [self.indices[node] for node in item.nodes if node in self.indices]
            members.append(self._add_proxy_node(item))
        else:
            items = item.members if is_expanded else _split_large_group(item)
            members = [self._serialize_item(member, graph, labeler) for member in items]
        if item.kind == "layer" and item.layer:
            title = labeler.format_layer_title(item.layer)
        else:
            title = labeler.format_group_title(item)
        node = get_representative_node(item)
        self.group_records.append(
            {
                "kind": item.kind,
                "title": title,
                "lineIndices": line_indices,
                "nodeIndex": None if node is None else self.indices.get(node),
                "expanded": is_expanded or item.kind in self.extra_expanded_kinds,
                "locked": is_locked,
                "members": members,
            }
        )
        return -len(self.group_records)

    def _intern_line(self, line: Line) -> int:
        record = line.text, line.role, line.fill, tuple(map(tuple, line.heat_map))
        return self.line_indices.setdefault(record, len(self.line_indices))

    def _get_proxy_index(self, group: NodeGroup) -> int:
        return len(self.indices) + self.locked_groups.index(group)

    def _add_proxy_node(self, group: NodeGroup) -> int:
        """Create the unnamed node that replaces the nodes of a locked group. Return its index.

        Its gradient is 1, and its local gradients are the group's total contributions.
        """
        group_nodes = set(group.nodes)
        contributions: dict[int, float] = {}
        for node in group.nodes:
            grad = self.grads[node]
            if not grad:
                continue
            for parent, local_grad in get_active_edges(node):
                if parent in group_nodes:
                    continue
                if parent in self.indices:
                    index = self.indices[parent]
                elif parent in self.locked_nodes:
                    index = self._get_proxy_index(self.view.graph.group_by_node[parent])
                else:
                    continue
                contributions[index] = contributions.get(index, 0.0) + grad * local_grad
        proxy_index = self._get_proxy_index(group)
        self.node_records[proxy_index] = _NodeRecord(
            parent_indices=list(contributions),
            local_grads=list(map(_encode_float, contributions.values())),
        )
        return proxy_index


def _is_within_limits(nodes: list[Value]) -> bool:
    return len(nodes) <= MAX_NODES and sum(len(node.parents) for node in nodes) <= MAX_EDGES


def _split_large_group(group: NodeGroup) -> list[Item]:
    """Return the members of `group`, in chunks if there are too many."""
    if len(group.members) <= MAX_GROUP_MEMBERS or group.kind == "neuron":
        return group.members
    chunk_size = math.ceil(len(group.members) / CHUNK_COUNT)
    chunks: list[Item] = []
    for i, members in enumerate(batched(group.members, chunk_size, strict=False)):
        member_range = i * chunk_size + 1, i * chunk_size + len(members)
        chunks.append(NodeGroup("chunk", list(members), member_range=member_range))
    return chunks


def _format_formula(node: Value, digits: int) -> str:
    """Return the operation of `node` applied to the values of its operands, such as "3 × 2"."""
    operation = node.operation
    if operation is None:
        return ""
    if operation in (MEAN_LOSS, WHOLE_LOSS):
        return ""  # it is no formula in its parents
    digits = count_operand_digits(node, digits)
    values = list(map(read_data, node.operands))
    limit = _MAX_FORMULA_TERMS + 1  # enough to detect that the formula must be truncated
    if operation is DOT:
        weights, inputs, biases = split_dot_operands(values)
        terms = [
            f"{format_operand(weight, digits)} × {format_operand(x, digits)}"
            for weight, x in zip(weights[:limit], inputs)
        ]
        terms += [format_operand(bias, digits) for bias in biases]
    else:
        terms = [format_operand(value, digits) for value in values[:limit]]
    if len(terms) > _MAX_FORMULA_TERMS:
        terms = [*terms[:_TRUNCATED_FORMULA_TERMS], "…"]
    if operation is complement.operation:
        return f"1 − {terms[0]}"
    if operation.infix:
        return f" {get_operation_symbol(node)} ".join(terms)
    if operation in (DOT, TOTAL):
        return " + ".join(terms)
    name = "−" if operation is NEG else sanitize_label(node.op)
    return f"{name}({', '.join(term.strip('()') for term in terms)})"


def _encode_float(x: float) -> _JsonFloat:
    """JSON has no infinity or NaN, so return those as strings that JavaScript's Number parses."""
    return x if math.isfinite(x) else json.dumps(x)
