"""Copy a graph built from a user-defined node class into Values, so that it can be drawn.

User-defined nodes are keyed by `id`, because they may not be hashable.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, Protocol, TypeIs
from zlib import crc32

from micrograd_fr.engine.rules import ADD, MUL
from micrograd_fr.engine.value import Value
from micrograd_fr.engine.variadic import make_first_order_operation, make_variadic_node

_PARENT_ATTRIBUTES = ("_prev", "_children", "prev", "parents")
_BINARY_OPERATIONS = {"+": ADD, "*": MUL}


class UserNode(Protocol):
    """A node of a user-defined class. It also has one of `_PARENT_ATTRIBUTES`."""

    data: object
    grad: object


class _NodeRecord(NamedTuple):
    node: UserNode
    edges: list[tuple[UserNode, object]]
    """Each parent with its local gradient, or with None if the class does not store it."""
    is_ordered: bool
    """False if the parents are stored in a set."""


class _SortKey(NamedTuple):
    """Orders nodes by content, because a set's iteration order changes from run to run."""

    negative_depth: int  # negated so that the deepest node sorts first
    label: str
    operation_name: str
    data: str
    grad: str
    child_count: int
    ancestor_checksum: int


def is_user_node(obj: object) -> TypeIs[UserNode]:
    """Return whether `obj` has `data`, `grad` and an attribute that holds its parents."""
    has_parents = any(hasattr(obj, name) for name in _PARENT_ATTRIBUTES)
    return has_parents and hasattr(obj, "data") and hasattr(obj, "grad")


def copy_user_graph(roots: Iterable[UserNode]) -> dict[int, Value]:
    """Copy `roots` and their ancestors into Values.

    Args:
        roots: The outputs of the graph.

    Returns:
        The copy of each node, by the node's `id`. An unknown local gradient is NaN.

    Raises:
        ValueError: If the graph has a cycle.
        TypeError: If a node's data, gradient or local gradient is not a scalar.
    """
    records = _collect_records(roots)
    child_counts = Counter(id(parent) for record in records.values() for parent, _ in record.edges)
    copies: dict[int, Value] = {}
    sort_keys: dict[int, _SortKey] = {}
    for node_id in _sort_topologically(records):
        node, edges, is_ordered = records[node_id]
        if not is_ordered:
            edges = sorted(edges, key=lambda edge: sort_keys[id(edge[0])])
        operation_name = _convert_to_text(getattr(node, "_op", ""))
        data = _convert_to_float(node.data, "data")
        grad = _convert_to_float(node.grad or 0.0, "grad")
        copied_edges = [(copies[id(parent)], local_grad) for parent, local_grad in edges]
        copy = _make_node(operation_name, data, copied_edges)
        copy.label = label = _convert_to_text(getattr(node, "label", ""))
        copy.grad = grad
        copies[node_id] = copy

        parent_keys = [sort_keys[id(parent)] for parent, _ in edges]
        sort_keys[node_id] = _SortKey(
            negative_depth=min((key.negative_depth for key in parent_keys), default=1) - 1,
            label=label,
            operation_name=operation_name,
            data=repr(data),
            grad=repr(grad),
            child_count=child_counts[node_id],
            ancestor_checksum=crc32(ascii(list(map(tuple, parent_keys))).encode()),
        )
    return copies


def _collect_records(roots: Iterable[UserNode]) -> dict[int, _NodeRecord]:
    records: dict[int, _NodeRecord] = {}
    stack = list(roots)
    while stack:
        node = stack.pop()
        if id(node) not in records:
            records[id(node)] = record = _read_node(node)
            stack += [parent for parent, _ in record.edges]
    return records


def _read_node(node: UserNode) -> _NodeRecord:
    attributes = (getattr(node, name, None) for name in _PARENT_ATTRIBUTES)
    container: Iterable[Any] = next(filter(None, attributes), ())
    if isinstance(container, Mapping):
        container = container.items()
    is_ordered = not isinstance(container, (set, frozenset))
    parents = list(container)
    local_grads = getattr(node, "_local_grads", None)
    can_pair_by_index = is_ordered or len(parents) == 1
    if all(isinstance(entry, tuple) and len(entry) == 2 for entry in parents):
        edges = parents
    elif isinstance(local_grads, Mapping):
        edges = [(parent, local_grads.get(parent)) for parent in parents]
    elif local_grads is not None and len(local_grads) == len(parents) and can_pair_by_index:
        edges = list(zip(parents, local_grads))
    else:
        edges = [(parent, None) for parent in parents]
    return _NodeRecord(node, [edge for edge in edges if is_user_node(edge[0])], is_ordered)


def _sort_topologically(records: dict[int, _NodeRecord]) -> list[int]:
    parent_ids = {
        node_id: [id(parent) for parent, _ in record.edges] for node_id, record in records.items()
    }
    try:
        return list(TopologicalSorter(parent_ids).static_order())
    except CycleError:
        raise ValueError(
            "The graph has a cycle: a node is its own ancestor. An operation must return a new "
            "node, and must not modify the parents of its operands."
        ) from None


def _make_node(operation_name: str, data: float, edges: list[tuple[Value, object]]) -> Value:
    if not edges:
        if not math.isnan(data):
            return Value(data)
        edges = [(Value(0.0), None)]  # a leaf cannot hold NaN, so this node needs a dummy parent
    if len(edges) == 2 and operation_name in _BINARY_OPERATIONS:
        operation = _BINARY_OPERATIONS[operation_name]
    else:
        operation = make_first_order_operation(
            operation_name or "f", "A node copied from a user-defined class cannot be re-evaluated."
        )
    parents = tuple(parent for parent, _ in edges)
    local_grads = [_convert_local_grad(local_grad) for _, local_grad in edges]
    return make_variadic_node(operation, data, parents, local_grads)


def _convert_local_grad(local_grad: object) -> float:
    if local_grad is None or callable(local_grad):
        return math.nan
    return _convert_to_float(local_grad, "local gradient")


def _convert_to_text(obj: object) -> str:
    return "" if obj is None else str(getattr(obj, "__name__", obj))


def _convert_to_float(obj: object, field_name: str) -> float:
    scalar: Any = obj.data if is_user_node(obj) else obj
    try:
        return float(scalar)
    except TypeError, ValueError:
        raise TypeError(
            f"A node's {field_name} must be a scalar, got {obj!r:.60}. Only graphs of scalars "
            "can be drawn."
        ) from None
