"""Enumeration of the paths along which a gradient flows from an output to other nodes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from math import isfinite
from typing import NamedTuple

from micrograd_fr.engine.graph import get_edges
from micrograd_fr.engine.rules import complement
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.simplify import get_parent_indices

MAX_PATH_COUNT = 1000  # counts saturate here, because they can grow exponentially


class Edge(NamedTuple):
    """The use of `parent` as the operand of `child` at `operand_index`."""

    child: Value
    operand_index: int
    parent: Value
    local_grad: float


type GradientPath = list[Edge]  # ordered from the output to the input


class PathFinder:
    """The subgraph that connects some input nodes to an output.

    Args:
        order: A graph in topological order. Its last node is the output.
        inputs: The nodes at which paths may start.
        grads: The gradient of each node.

    Attributes:
        output: The last node of `order`.
        child_edges: For each node, the edges to its children that lead to the output.
        path_counts: For each node, the number of paths to the output, up to MAX_PATH_COUNT.
    """

    def __init__(
        self, order: list[Value], inputs: Iterable[Value], grads: dict[Value, float]
    ) -> None:
        self.output = order[-1]
        self.child_edges: dict[Value, list[Edge]] = defaultdict(list)
        dependent_nodes = set(inputs)
        for node in order:
            for index, (parent, local_grad) in zip(get_parent_indices(node), get_edges(node)):
                # The second operand of complement only makes its result more accurate.
                is_auxiliary = node.operation is complement.operation and index == 1
                # A contribution to an inactive branch may be inf or NaN.
                is_finite = isfinite(local_grad * grads[node])
                if parent in dependent_nodes and is_finite and not is_auxiliary:
                    self.child_edges[parent].append(Edge(node, index, parent, local_grad))
                    dependent_nodes.add(node)

        self.path_counts = {self.output: 1}
        for node in reversed(order[:-1]):
            edges = [edge for edge in self.child_edges[node] if self.path_counts[edge.child]]
            self.child_edges[node] = edges
            path_count = sum(self.path_counts[edge.child] for edge in edges)
            self.path_counts[node] = min(path_count, MAX_PATH_COUNT)

    def find_fan_out_nodes(self) -> set[Value]:
        """Return the nodes that have several edges towards the output."""
        return {node for node, edges in self.child_edges.items() if len(edges) > 1}

    def find_paths(
        self, start: Value, stop_nodes: Collection[Value], max_count: int
    ) -> list[GradientPath]:
        """List the paths from a node towards the output, depth first.

        Args:
            start: The node at the input end of each path.
            stop_nodes: Nodes at which a path ends before it reaches the output.
            max_count: The number of paths to follow in full. Each later one ends at its next node,
                whose gradient accounts for the rest. Paths can share a long chain, so following
                them all would take quadratic time.

        Returns:
            The paths, each ordered from the output end to `start`.
        """
        paths: list[GradientPath] = []
        stack = [[edge] for edge in reversed(self.child_edges[start])]
        while stack:
            edges = stack.pop()
            node = edges[-1].child
            if node is self.output or node in stop_nodes or len(paths) >= max_count:
                paths.append(edges[::-1])
                continue
            first_edge, *other_edges = self.child_edges[node]
            stack += [[*edges, edge] for edge in reversed(other_edges)]
            edges.append(first_edge)  # in place, since copying would be quadratic on a long chain
            stack.append(edges)
        return paths
