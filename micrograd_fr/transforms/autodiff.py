"""Reverse and forward mode on an existing graph, with floats or graphs as results.

No function here changes a `.grad`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from typing import Any

from micrograd_fr.engine.accessors import read_untraced
from micrograd_fr.engine.errors import GradientError, build_gradient_error, require_finite
from micrograd_fr.engine.graph import (
    compute_checked_gradients,
    get_active_edges,
    get_edges,
    topological_order,
)
from micrograd_fr.engine.rules import leaky
from micrograd_fr.engine.tracing import InternalScope, is_tracing, report_read
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.functions.simplify import Simplifier, get_parent_indices


def gradients(y: Value, xs: Iterable[Value], create_graph: bool = False) -> list[Any]:
    """Compute ∂y/∂x for each node x of an existing graph, without changing any `.grad`.

    Args:
        y: The node to differentiate.
        xs: The nodes to differentiate with respect to.
        create_graph: Whether to return Values, which can be differentiated again.

    Returns:
        One float or Value per node of `xs`. It is 0 if `y` does not depend on that node.

    Raises:
        TypeError: If `y` is not a Value, or `xs` is not an iterable of Values.
        GradientError: If `y` or a gradient is not finite or, with `create_graph=True`, if a leaf
            was assigned after `y` was computed.

    >>> x = Value(2.0)
    >>> (dy_dx,) = gradients(x**3, [x], create_graph=True)
    >>> dy_dx.data, gradients(dy_dx, [x])
    (12.0, [12.0])
    """
    inputs = list(xs) if isinstance(xs, Iterable) else None
    if inputs is None or not all(isinstance(node, Value) for node in [y, *inputs]):
        raise TypeError("y must be a Value and xs a list of Values, as in gradients(y, [x]).")
    require_finite(y)
    with InternalScope():
        if create_graph:
            order = topological_order(y)
            return list(map(as_value, build_gradient_graphs(order, inputs, Simplifier(order))))
        report_read(y)
        return compute_gradients(y, inputs)


def as_value(x: Scalar) -> Value:
    """Return `x` if it is a Value, otherwise a new leaf that holds it."""
    return x if isinstance(x, Value) else Value(x)


def compute_gradients(output: Value, inputs: Sequence[Value]) -> list[float]:
    """Return ∂output/∂x for each x in `inputs`, or raise GradientError if one is not finite."""
    grads = compute_checked_gradients(output, checked=set(inputs))
    return [grads.get(x, 0.0) for x in inputs]


def build_gradient_graphs(
    order: list[Value], inputs: Sequence[Value], simplifier: Simplifier
) -> list[Scalar]:
    """Run reverse mode on Values instead of floats, so that the gradients are differentiable.

    Args:
        order: A graph in topological order. Its last node is the output.
        inputs: The nodes to differentiate with respect to.
        simplifier: Builds the new nodes.

    Returns:
        One gradient per input: a float if it is constant, otherwise a Value.

    Raises:
        GradientError: If the gradient of an input is not finite.
    """
    output = order[-1]
    input_set = set(inputs)
    active_operands = _find_active_operands(order, inputs)
    contributions: dict[Value, list[Scalar]] = defaultdict(list, {output: [1.0]})
    grads: dict[Value, Scalar] = {}
    for node in reversed(order):
        if node not in contributions:
            continue
        grad = simplifier.sum(contributions.pop(node))
        grads[node] = grad
        if node in active_operands:
            indices = active_operands[node]
            operands: tuple[Any, ...] = node.operands
            for index, local_grad in zip(
                indices, simplifier.compute_local_gradients(node, indices)
            ):
                contributions[operands[index]].append(simplifier.multiply(grad, local_grad))
        if node in input_set and not isfinite(read_untraced(grad)):
            compute_gradients(output, inputs)  # raises an error that names the operation
            raise GradientError(
                f"The gradient is {read_untraced(grad)} at the input {read_untraced(node)!r}. "
                "Evaluate it at another point."
            )
    return [grads.get(x, 0.0) for x in inputs]


def build_tangent_graphs(
    order: list[Value], input_tangents: Mapping[Value, Scalar], outputs: list[Value]
) -> list[Scalar]:
    """Run forward mode on Values instead of floats, so that the tangents are differentiable.

    Args:
        order: A graph in topological order.
        input_tangents: The component of the direction for each input node.
        outputs: The nodes to differentiate.

    Returns:
        The tangent (directional derivative) of each output: a float if it is constant, otherwise
        a Value.

    Raises:
        GradientError: If a tangent that an output depends on is not finite.
    """
    simplifier = Simplifier(order)
    active_operands = _find_active_operands(order, input_tangents)

    # Skip the nodes that only feed inactive branches: their local gradients may not exist.
    required_nodes = set(outputs)
    for node in reversed(active_operands):
        if node in required_nodes:
            required_nodes.update(_get_operand_nodes(node, active_operands[node]))

    tangents = dict(input_tangents)
    for node, indices in active_operands.items():
        if node not in required_nodes:
            continue
        local_grads = simplifier.compute_local_gradients(node, indices)
        contributions = [
            simplifier.multiply(local_grad, tangents[parent])
            for parent, local_grad in zip(_get_operand_nodes(node, indices), local_grads)
        ]
        tangent = simplifier.sum(contributions)
        if not isfinite(read_untraced(tangent)):
            raise build_gradient_error(node, node.parents[0])
        tangents[node] = tangent
    return [tangents.get(output, 0.0) for output in outputs]


def compute_tangents(
    order: list[Value], input_tangents: Mapping[Value, float], outputs: Sequence[Value]
) -> list[float]:
    """Run forward mode on the local gradients stored in the nodes.

    Args:
        order: A graph in topological order.
        input_tangents: The component of the direction for each input node.
        outputs: The nodes to differentiate.

    Returns:
        The tangent (directional derivative) of each output.

    Raises:
        GradientError: If the tangent of an output is not finite.
    """
    tangents = dict(input_tangents)
    # For each non-finite tangent, the edge (node, parent) where it first became non-finite.
    failing_edges: dict[Value, tuple[Value, Value]] = {}
    for node in order:
        if node in input_tangents:
            continue
        for parent, local_grad in get_active_edges(node):
            if parent in tangents:
                tangents[node] = tangents.get(node, 0.0) + local_grad * tangents[parent]
                if not isfinite(tangents[node]):
                    failing_edges.setdefault(node, failing_edges.get(parent, (node, parent)))
    for output in outputs:
        if output in failing_edges:
            raise build_gradient_error(*failing_edges[output])
    return [tangents.get(output, 0.0) for output in outputs]


def _find_active_operands(order: list[Value], inputs: Iterable[Value]) -> dict[Value, list[int]]:
    """Map each node that depends on `inputs` to the indices of its operands that do."""
    dependent_nodes = set(inputs)
    active_operands = {}
    # A trace keeps its inactive branches, because other inputs may activate them.
    prunes_branches = not is_tracing()
    for node in order:
        op = node.operation
        if op is None:
            continue
        operands = node.operands
        indices = [index for index, operand in enumerate(operands) if operand in dependent_nodes]
        if op.has_inactive_branch and prunes_branches:
            # A trainable negative_slope of 0 gives a zero local gradient with a nonzero derivative.
            is_trainable_leaky_relu = op is leaky.operation and isinstance(operands[1], Value)
            if not is_trainable_leaky_relu:
                edges = zip(get_parent_indices(node), get_edges(node))
                local_grads = {index: local_grad for index, (_, local_grad) in edges}
                indices = [index for index in indices if local_grads[index] != 0]
        if indices:
            active_operands[node] = indices
            dependent_nodes.add(node)
    return active_operands


def _get_operand_nodes(node: Value, indices: list[int]) -> list[Value]:
    """Return the operands at `indices`, which `_find_active_operands` has found to be Values."""
    operands: tuple[Any, ...] = node.operands
    return [operands[index] for index in indices]
