"""Check one derivative of a graph, and use the graph to explain a result that is not "right"."""

import math
from collections.abc import Callable, Iterator
from functools import cache

from micrograd_fr.engine import GradientError, Value, topological_order
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.errors import describe_node, require_finite
from micrograd_fr.engine.graph import compute_checked_gradients, get_active_edges, get_edges

from .finite_differences import EPSILON, CheckResult, Estimate, Status, check_derivative

MAX_CHECKED_PRIMITIVES = 50  # nodes of user-defined primitives, for each derivative

type Evaluator = Callable[[], list[Value]]  # builds the graph from the leaves' current data
type LeafFunction = Callable[[float], list[float]]  # from one leaf's data to all the outputs


def make_leaf_function(evaluate: Evaluator, leaf: Value, output_count: int) -> LeafFunction:
    """Return the outputs as a cached function of `leaf.data`, which each call restores."""

    @cache
    def evaluate_at(x: float) -> list[float]:
        original_data = leaf.data
        leaf.data = x
        try:
            return [output.data for output in evaluate()]
        except ArithmeticError, ValueError:  # x is outside the domain
            return [math.nan] * output_count
        finally:
            leaf.data = original_data

    return evaluate_at


class AutogradGradient:
    """The gradient of one output, with bounds on the rounding error that its graph can cause."""

    def __init__(self, output: Value, leaves: list[Value]) -> None:
        require_finite(output)
        self._grads = compute_checked_gradients(output, checked=set(leaves))
        # The gradient with every local gradient replaced by its absolute value, so that no
        # contributions cancel. The rounding error of the true gradient is proportional to it.
        self._magnitudes = dict.fromkeys(self._grads, 0.0)
        self._magnitudes[output] = 1.0
        for node in reversed(self._grads):
            if self._magnitudes[node]:
                for parent, local_grad in get_active_edges(node):
                    self._magnitudes[parent] += self._magnitudes[node] * abs(local_grad)
        error_terms = (
            abs(grad) * _get_rounding_scale(node) for node, grad in self._grads.items() if node.op
        )
        self._output_noise = EPSILON * sum(filter(math.isfinite, error_terms))

    def get_derivative(self, leaf: Value) -> float:
        """Return the derivative of the output with respect to `leaf`."""
        return self._grads.get(leaf, 0.0)

    def check_derivative(
        self, leaf: Value, evaluate_at: LeafFunction, output_index: int = 0
    ) -> CheckResult:
        """Compare the derivative for `leaf` with finite differences of one output."""
        actual = Estimate(self.get_derivative(leaf), 16 * EPSILON * self._magnitudes.get(leaf, 0.0))
        return check_derivative(
            lambda x: evaluate_at(x)[output_index], leaf.data, actual, self._output_noise
        )


def _get_rounding_scale(node: Value) -> float:
    """Return the total magnitude of the floats that were rounded to compute `node`."""
    operation = node.operation
    if operation is not None and operation.arity is None and operation.built_in:
        terms = (parent.data * local_grad for parent, local_grad in get_edges(node))
        return abs(node.data) + sum(map(abs, terms))
    return abs(node.data)


def is_wrong_nearby(evaluate: Evaluator, leaf: Value, output_index: int) -> bool:
    """Return whether the derivative is wrong when `leaf` is moved slightly off a kink."""
    original_data = leaf.data
    leaf.data = original_data + 2.0**-12 * max(abs(original_data), 1)
    try:
        outputs = evaluate()
        output = outputs[output_index]
        evaluate_at = make_leaf_function(evaluate, leaf, len(outputs))
        result = AutogradGradient(output, [leaf]).check_derivative(leaf, evaluate_at, output_index)
        status, _ = diagnose_result(result, output, leaf, order=1)
        return status == "wrong"
    except ArithmeticError, ValueError:
        return False
    finally:
        leaf.data = original_data


def diagnose_result(
    result: CheckResult, output: Value, leaf: Value, order: int
) -> tuple[Status, str]:
    """Return the final status and its explanation, from the nodes between `leaf` and `output`."""
    if result.status == "right":
        return "right", ""
    dependents = _find_dependents(leaf, output)
    kink_node = next(filter(_is_at_kink, dependents), None)
    primitive_nodes = [
        node for node in dependents if node.operation and not node.operation.built_in
    ]
    for node in primitive_nodes[:MAX_CHECKED_PRIMITIVES]:
        for operand_index, status in _check_local_gradients(node, dependents):
            if status == "wrong":
                suffix = f" for argument {operand_index}" if len(node.operands) > 1 else ""
                return "wrong", f"The derivative of {describe_node(node)} is wrong{suffix}."
            if status == "kink":
                kink_node = node

    if kink_node is not None or result.status == "kink":
        return "kink", _describe_kink(result, kink_node)
    if math.isnan(result.derivative.value):
        return "inconclusive", "f is undefined at points arbitrarily close to this one."
    if result.status == "inconclusive":
        error_bound = result.derivative.error
        return "inconclusive", f"Rounding error (±{error_bound:.2g}) hides the derivative."
    location = "" if order == 1 else " in f or in the derivative passed to mg.primitive"
    return "wrong", (
        f"Look for a .data, a .detach() or a plain float{location} that drops a gradient, "
        "or for a subtraction of nearly equal numbers."
    )


def _find_dependents(leaf: Value, output: Value) -> dict[Value, None]:
    """Return `leaf` and the nodes that depend on it, as a set in topological order."""
    dependents = {leaf: None}
    for node in topological_order(output):
        if not dependents.keys().isdisjoint(node.parents):
            dependents[node] = None
    return dependents


def _is_at_kink(node: Value) -> bool:
    if node.operation is None or node.operation.is_kink is None:
        return False
    return bool(node.operation.is_kink(*map(read_data, node.operands)))


def _describe_kink(result: CheckResult, kink_node: Value | None) -> str:
    location = "This point" if kink_node is None else describe_node(kink_node)
    message = f"{location} is a kink, where no derivative exists: check at a nearby point."
    if result.one_sided is None:
        return message
    left, right = result.one_sided
    return f"The derivative is {left:.6g} on the left and {right:.6g} on the right. {message}"


def _check_local_gradients(
    node: Value, dependents: dict[Value, None]
) -> Iterator[tuple[int, Status]]:
    """Check the operation of `node` in isolation, for each operand that is in `dependents`."""
    assert node.operation is not None
    apply = node.operation.apply
    leaves = [Value(read_data(operand)) for operand in node.operands]
    for index, (operand, leaf) in enumerate(zip(node.operands, leaves)):
        if not isinstance(operand, Value) or operand not in dependents:
            continue
        evaluate_at = make_leaf_function(lambda: [apply(*leaves)], leaf, output_count=1)
        try:
            result = AutogradGradient(apply(*leaves), [leaf]).check_derivative(leaf, evaluate_at)
        except GradientError:
            continue
        yield index, result.status
