"""Read-only algorithms on a graph: topological order, edges and checked gradients."""

from collections.abc import Collection, Iterable, Sequence
from itertools import filterfalse, islice
from math import isfinite
from typing import Any

from .errors import build_gradient_error
lazy from .multi_output import LazyEdges
lazy from .value import Value


def topological_order(*roots: Value) -> list[Value]:
    """List the roots and all their ancestors, with each node after its parents.

    Args:
        *roots: The nodes to start from.

    Returns:
        Each node once, leaves included. With one root, that root comes last.
    """
    return list(extend_topological_order(roots, {}))


def extend_topological_order(
    roots: Iterable[Value], visited: dict[Value, None], expand_arrays: bool = True
) -> dict[Value, None]:
    """Append the roots and their ancestors to `visited` in topological order, and return it.

    This is the traversal of `Value._topological_sort`, except that it does not write to the nodes.
    With `expand_arrays=False`, it skips the array elements that only a multi-output call uses.
    """
    stack = list(roots)[::-1]
    finished_parents = None  # The outputs of a call share theirs, which need only one search.
    while stack:
        node = stack.pop()
        while True:
            if node._da is not None and node._a not in visited:
                stack.append(node)
                node = node._a
                continue
            if node._db is not None and node._b not in visited:
                stack.append(node)
                node = node._b
                continue
            if node._variadic is not None and node not in visited:
                parents = node._variadic[0] if expand_arrays else get_scalar_parents(node)
                if parents is not finished_parents:
                    unvisited = list(filterfalse(visited.__contains__, parents))
                    if unvisited:
                        stack.append(node)
                        stack.extend(reversed(unvisited))
                        break
                    finished_parents = parents
            visited[node] = None
            break
    return visited


def collect_unvisited(
    roots: Iterable[Value], visited: dict[Value, Any], expand_arrays: bool = True
) -> list[Value]:
    """Like `extend_topological_order`, but return only the nodes that it appends."""
    previous_count = len(visited)
    extend_topological_order(roots, visited, expand_arrays)
    return list(islice(reversed(visited), len(visited) - previous_count))[::-1]


def get_call_output(node: Value) -> LazyEdges | None:
    """Return the `.call` and the `.index` of an output of a multi-output call, or else None."""
    return None if isinstance(node._variadic, tuple) else node._variadic


def get_scalar_parents(node: Value) -> Sequence[Value]:
    """Return the parents of `node`, without the arrays of a multi-output call."""
    output = get_call_output(node)
    return node.parents if output is None else output.call.inputs


def get_edges(node: Value) -> list[tuple[Value, float]]:
    """Return (parent, local gradient) for each parent of `node`."""
    if node._variadic is not None:
        return list(zip(node._variadic[0], node._variadic[1]))
    edges = [] if node._da is None else [(node._a, node._da)]
    if node._db is not None:
        edges.append((node._b, node._db))
    return edges


def get_active_edges(node: Value) -> list[tuple[Value, float]]:
    """Like `get_edges`, without the inactive branches, such as that of a ReLU below 0."""
    if node._op is not None and node._op.has_inactive_branch:
        return [edge for edge in get_edges(node) if edge[1] != 0]
    return get_edges(node)


def has_gradient(node: Value) -> bool:
    """Return whether `.grad` was computed or assigned, as opposed to being the initial 0."""
    return node._has_gradient()


def is_stale(node: Value) -> bool:
    """Return whether `node` would evaluate differently now, because a parent leaf was assigned."""
    output = get_call_output(node)
    if output is not None:
        return output.call.is_stale(output.index)
    if node._op is None or None not in [parent._op for parent in node.parents]:
        return False
    try:
        reevaluated = node._op.apply(*node.operands)
    except ArithmeticError, ValueError:
        return True
    except TypeError:  # a first-order operation cannot be evaluated again
        return False
    recorded = [node._data, *node._get_local_grads()]
    current = [reevaluated._data, *reevaluated._get_local_grads()]
    return recorded != current and repr(recorded) != repr(current)  # as text, NaN equals NaN


def compute_checked_gradients(
    root: Value, checked: Collection[Value] | None = None
) -> dict[Value, float]:
    """Return ∂root/∂node for every node, skipping inactive branches. No `.grad` changes.

    Raises:
        GradientError: If the gradient of a node in `checked` (by default, any leaf) is not finite.
    """
    order = topological_order(root)
    grads = {root: 1.0}
    # For each node with a non-finite gradient, the edge at which it first became non-finite.
    failing_edges: dict[Value, tuple[Value, Value]] = {}
    for node in reversed(order):
        if node not in grads:
            continue
        for parent, local_grad in get_active_edges(node):
            grads[parent] = grads.get(parent, 0.0) + grads[node] * local_grad
            if not isfinite(grads[parent]):
                failing_edges.setdefault(parent, failing_edges.get(node, (node, parent)))
    for node, edge in failing_edges.items():
        is_checked = node._op is None if checked is None else node in checked
        if is_checked:
            raise build_gradient_error(*edge)
    return {node: grads.get(node, 0.0) for node in order}


def compute_unchecked_gradients(order: list[Value], xs: list[Value]) -> list[float] | None:
    """Return the gradient of `order[-1]` in each of `xs`, or None if it is not finite.

    This uses the nodes' `.grad` as scratch space: they must be private to the caller, and all 0.
    """
    order[-1]._backpropagate(order)
    grads = [x._grad for x in xs]
    for node in order:
        node._grad = 0.0
    return grads if isfinite(sum(grads)) else None
