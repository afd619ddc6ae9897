"""The backward pass over a batch in eager mode, used when an executor cannot compute it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import batched
from math import isfinite
from typing import NamedTuple

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.engine.accessors import compute_leaf_gradients, read_data
from micrograd_fr.engine.errors import describe_node, require_finite
from micrograd_fr.engine.graph import (
    compute_checked_gradients,
    extend_topological_order,
    is_stale,
    topological_order,
)
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.functions import dot
from micrograd_fr.parameters import ParameterList
from micrograd_fr.parameters.buffer import ArrayElement, ParameterBuffer

from .recording import EvaluatedRow

type RowAnnotator = Callable[[int], AbstractContextManager[object]]

ROWS_PER_GRAPH = 16  # Bounds the memory of the backward pass.

STALE_VALUE_MESSAGE = (
    "{} was computed from the weights before this call, so it is not updated when they change. "
    "Compute it inside forward."
)

# As the bias of a dot, this makes the result a node even if all outputs are plain numbers.
_ZERO_BIAS = Value(0.0)


class BackwardResult(NamedTuple):
    """The result of a forward and a backward pass over a batch.

    Attributes:
        outputs: The outputs, with one row per example.
        inputs: The gradient with respect to the differentiated inputs, with one row per example.
        weights: The Values that `gradient` refers to.
        gradient: The gradient with respect to each weight, in storage order, summed over the
            examples.
    """

    outputs: Array
    inputs: Array
    weights: ParameterList
    gradient: Array


def run_eager_backward(
    rows: range,
    evaluate_row: Callable[[int], EvaluatedRow],
    get_output_grads: Callable[[int], Array],
    annotate_row: RowAnnotator,
    weights: ParameterList | None,
    differentiated: Sequence[int],
) -> BackwardResult:
    """Compute the gradient of Σ output_grad · output by building graphs.

    Args:
        rows: The indices of the examples in their batch.
        evaluate_row: Maps such an index to that example's nodes.
        get_output_grads: Maps the number of outputs to an array of shape (rows, outputs). It is a
            callback because that number is unknown until a row has been evaluated.
        annotate_row: Maps an index to a context manager that names that row in errors.
        weights: The Values to compute gradients for. None selects every leaf that the function
            uses but did not create.
        differentiated: The indices of the inputs to compute gradients for.

    Returns:
        The outputs and the gradients.

    Raises:
        ArithmeticError, ValueError: If an output or a gradient is undefined or not finite, or the
            graph contains a stale Value.
    """
    output_rows: list[list[float]] = []
    input_grad_rows: list[list[float]] = []
    totals = GradientTotals()
    for chunk in batched(rows, ROWS_PER_GRAPH, strict=False):
        input_lists, output_lists, _, leaf_lists, _ = zip(*map(evaluate_row, chunk))
        if chunk[0] == rows[0]:
            check_no_stale_values(collect_graph(output_lists[0]))
            output_grads = get_output_grads(len(output_lists[0]))
        row_terms = [
            dot(outputs, output_grads[row].tolist(), _ZERO_BIAS)
            for row, outputs in zip(chunk, output_lists)
        ]
        root = dot(row_terms, [1.0] * len(row_terms))
        grads, calls = compute_leaf_gradients(root)
        local_leaves = {_ZERO_BIAS}.union(*leaf_lists)
        input_leaves = [inputs[i] for inputs in input_lists for i in differentiated]
        is_finite = isfinite(root.data + sum(grads.values())) and all(
            call.are_array_grads_bounded(vjp.output_grads) for call, vjp in calls.items()
        )
        if is_finite:
            for call, vjp in calls.items():
                call.add_array_grads(vjp.output_grads, totals)
        else:
            leaves = {node for node in topological_order(root) if node.operation is None}
            checked = leaves - local_leaves if weights is None else set(weights)
            terms = dict(zip(chunk, row_terms))
            grads = _compute_gradients_by_row(terms, {*checked, *input_leaves}, annotate_row)
        for leaf, grad in grads.items():
            if leaf not in local_leaves:
                totals.add(leaf, grad)
        for inputs, outputs in zip(input_lists, output_lists):
            output_rows.append(list(map(read_data, outputs)))
            input_grad_rows.append([grads.get(inputs[i], 0.0) for i in differentiated])
    if weights is None:
        weights = ParameterList.from_storage(totals, totals.scalars)
    outputs_array = np.array(output_rows, dtype=float)
    return BackwardResult(outputs_array, np.array(input_grad_rows), weights, totals.gather(weights))


def evaluate_point_eagerly(row: EvaluatedRow, differentiated: Sequence[int]) -> Array:
    """Return the array that `Executor.evaluate_point` would give for `row`."""
    outputs = np.array(list(map(read_data, row.outputs)), float)
    if not differentiated or len(outputs) != 1:
        return outputs
    result = run_eager_backward(
        range(1),
        lambda _: row,
        lambda _: np.ones((1, 1)),
        nullcontext,
        ParameterList(),
        differentiated,
    )
    input_grads = np.zeros(len(row.inputs))
    input_grads[differentiated] = result.inputs[0]
    return np.append(outputs, input_grads)


def concatenate_results(
    parts: Sequence[BackwardResult], weights: ParameterList | None = None
) -> BackwardResult:
    """Combine the results for parts of a batch. By default, `weights` are all of theirs."""
    totals = GradientTotals()
    for part in parts:
        totals.add_flat(part.weights, part.gradient)
    if weights is None:
        weights = ParameterList.from_storage(totals, totals.scalars)
    outputs = np.concatenate([part.outputs for part in parts])
    has_input_grads = parts[0].inputs.size > 0
    inputs = np.concatenate([part.inputs for part in parts]) if has_input_grads else parts[0].inputs
    return BackwardResult(outputs, inputs, weights, totals.gather(weights))


class GradientTotals(dict[ParameterBuffer, Array]):
    """Sums of gradients, apart from any `.grad`: an array for each buffer, and `scalars`."""

    def __init__(self) -> None:
        self.scalars: dict[Value, float] = defaultdict(float)

    def __missing__(self, buffer: ParameterBuffer) -> Array:
        return self.setdefault(buffer, np.zeros(buffer.size))

    def add(self, leaf: Value, grad: float) -> None:
        if isinstance(leaf, ArrayElement):
            self[leaf.buffer].data[leaf.index] += grad  # type: ignore[call-overload]
        else:
            self.scalars[leaf] += grad

    def add_flat(self, weights: ParameterList, gradient: Array) -> None:
        """Add a gradient that is in the storage order of `weights`."""
        for buffer, part in weights.slices:
            self[buffer] += gradient[part]
        for leaf, grad in zip(weights.scalars, gradient[weights.scalar_offset :].tolist()):
            self.add(leaf, grad)

    def gather(self, weights: ParameterList) -> Array:
        """Return the sums for `weights`, in storage order."""
        scalars = [
            self[leaf.buffer][leaf.index] if isinstance(leaf, ArrayElement) else self.scalars[leaf]
            for leaf in weights.scalars
        ]
        return np.concatenate([*map(self.__getitem__, weights.buffers), np.array(scalars, float)])


def _compute_gradients_by_row(
    terms_by_row: dict[int, Value], leaves: set[Value], annotate_row: RowAnnotator
) -> dict[Value, float]:
    """Run the checked pass, which skips inactive branches and reports the row that fails."""
    totals: dict[Value, float] = defaultdict(float)
    for row, term in terms_by_row.items():
        with annotate_row(row):
            for output in term.parents:
                require_finite(output)
            grads = compute_checked_gradients(term, checked=leaves)
        for node, grad in grads.items():
            if node in leaves:
                totals[node] += grad
    return totals


def collect_graph(outputs: Iterable[Scalar]) -> list[Value]:
    """Return the Values among `outputs` and their ancestors, in topological order."""
    roots = [output for output in outputs if isinstance(output, Value)]
    return list(extend_topological_order(roots, {}, expand_arrays=False))


def check_no_stale_values(nodes: Iterable[Value]) -> None:
    """Raise ValueError if an operand of one of `nodes` has changed since the node was computed."""
    for node in nodes:
        if node.operation and node.operation.built_in and is_stale(node):
            raise build_stale_value_error(node)


def build_stale_value_error(node: Value, error_class: type[Exception] = ValueError) -> Exception:
    """Return an `error_class` for a `node` that was computed from the weights outside forward."""
    return error_class(STALE_VALUE_MESSAGE.format(f"The Value {describe_node(node)}"))
