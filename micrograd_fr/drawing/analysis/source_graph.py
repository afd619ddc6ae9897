"""The graph to draw, with checks for stale values and for accumulated gradients."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from micrograd_fr._utils.nested_list import flatten_list
from micrograd_fr.engine.coercion import is_sequence
from micrograd_fr.engine.graph import get_edges, has_gradient, is_stale, topological_order
from micrograd_fr.engine.value import Value
from micrograd_fr.nn.structure.names import GraphNamer

from .graph_adapter import copy_user_graph, is_user_node

# Larger graphs are sampled, because checking a node costs more than the rest of drawing it.
_MAX_STALENESS_CHECKS = 4000
_MAX_GRADIENT_CHECKS = 20_000


class SourceGraph:
    """A graph of Values in topological order.

    Args:
        outputs: A Value, a node of a user-defined class, or a nested list of either.
        caller_name: The public function to name in error messages.

    Raises:
        TypeError: If `outputs` is empty or contains anything but nodes.
    """

    def __init__(self, outputs: object, caller_name: str) -> None:
        nodes: list[Any] = flatten_list(outputs) if is_sequence(outputs) else [outputs]
        self.copies_by_id: dict[int, Value] = {}  # empty unless the class is user-defined
        self.roots: list[Value]
        if nodes and all(isinstance(node, Value) for node in nodes):
            self.roots = list(dict.fromkeys(nodes))
        elif nodes and all(map(is_user_node, nodes)):
            self.copies_by_id = copy_user_graph(nodes)
            self.roots = list(dict.fromkeys(self.copies_by_id[id(node)] for node in nodes))
        else:
            invalid = next((node for node in nodes if not isinstance(node, Value)), outputs)
            raise TypeError(
                f"{caller_name} needs a Value or a list of Values, got {type(invalid).__name__}. "
                "Build the expression from mg.Value(...), and pass its result. A user-defined "
                "class needs .data, .grad, and its parents in ._prev, ._children, .prev or "
                ".parents."
            )
        self.order = topological_order(*self.roots)
        self.namer = GraphNamer(self.roots, self.order)
        self.gradient: Callable[[Value], float | None] = self._get_stored_gradient
        """Returns the gradient to display for a node, or None. Callers may replace it."""
        self._has_gradients = any(map(has_gradient, self.roots))

    @property
    def is_user_defined(self) -> bool:
        """Whether the graph was copied from a user-defined node class."""
        return bool(self.copies_by_id)

    def resolve_node(self, obj: object) -> object:
        """Return the copy of `obj` if it is a user-defined node of this graph, or else `obj`."""
        return self.copies_by_id.get(id(obj), obj)

    def append_root(self, root: Value) -> None:
        """Make `root`, whose parents are the current roots, the only root."""
        self.roots = [root]
        self.order = [*self.order, root]
        self.namer = GraphNamer(self.roots, self.order)

    def _get_stored_gradient(self, node: Value) -> float | None:
        if self._has_gradients and (self.is_user_defined or has_gradient(node)):
            return node.grad
        return None

    def find_stale_nodes(self, priority_nodes: list[Value]) -> set[Value]:
        """Return the nodes computed from a leaf whose `.data` has since been assigned.

        Args:
            priority_nodes: The nodes to sample from if the graph is too large to check in full.
        """
        if self.is_user_defined:
            return set()
        sample = self.order
        if len(sample) > _MAX_STALENESS_CHECKS:
            sample = self._sample_nodes(priority_nodes)
        stale_nodes: set[Value] = set()
        if any(map(is_stale, sample)):
            for node in self.order:
                if not stale_nodes.isdisjoint(node.parents) or is_stale(node):
                    stale_nodes.add(node)
        return stale_nodes

    def _sample_nodes(self, priority_nodes: list[Value]) -> list[Value]:
        """Select the first child of each leaf, which is enough to detect a change to that leaf."""
        sample: list[Value] = []
        uncovered_leaves = {node for node in priority_nodes if node.operation is None}
        for node in priority_nodes:
            if not uncovered_leaves or len(sample) == _MAX_STALENESS_CHECKS:
                break
            parents = node.parents
            if not uncovered_leaves.isdisjoint(parents):
                sample.append(node)
                uncovered_leaves.difference_update(parents)
        return [*sample, *priority_nodes[:100], *self.order[-100:]]

    def has_accumulated_gradients(self, priority_nodes: list[Value]) -> bool:
        """Return whether some `.grad` differs from the sum of its children's contributions.

        Args:
            priority_nodes: The nodes to sample from if the graph is too large to check in full.
        """
        shows_stored_gradients = self.gradient == self._get_stored_gradient
        if not self._has_gradients or self.is_user_defined or not shows_stored_gradients:
            return False
        if len(self.order) <= _MAX_GRADIENT_CHECKS:
            checked_nodes = set(self.order)
        else:  # gradients accumulate in every leaf, so one is enough; prefer a Parameter
            leaves = (node for node in priority_nodes if node.operation is None)
            checked_nodes = {max(leaves, key=lambda x: (type(x) is not Value, abs(x.grad)))}
        expected_grads = defaultdict[Value, float](float)
        magnitudes = defaultdict[Value, float](float)
        for node in self.order:
            if not checked_nodes.isdisjoint(node.parents):
                for parent, local_grad in get_edges(node):
                    contribution = node.grad * local_grad
                    expected_grads[parent] += contribution
                    magnitudes[parent] += abs(contribution)
        return any(
            abs(node.grad - expected_grads[node]) > 1e-9 * magnitudes[node] + 1e-300
            for node in checked_nodes.difference(self.roots)
            if has_gradient(node)
        )
