"""`mean_loss`: a compiled batch loss for a training loop that the user writes."""

from collections.abc import Callable
from math import isfinite
from typing import Any

from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.rng import noise_rng
from micrograd_fr.compiler import Workload
from micrograd_fr.compiler.eager_fallback import BackwardResult, concatenate_results
from micrograd_fr.engine import Value
from micrograd_fr.engine.multi_output import MultiOutputCall, OutputGradients
from micrograd_fr.engine.origin import record_outputs
from micrograd_fr.engine.variadic import make_first_order_operation
from micrograd_fr.losses import squared_error
from micrograd_fr.nn import Module
from micrograd_fr.optim.clipping import compute_norm
from micrograd_fr.parameters import ParameterList

from .batch_rows import BatchRows
from .objective import RNG_KEY_BITS, Loss, Objective, ObjectiveOptions
from .shared_traces import call_with_trace_owner

# The cost model sees one call at a time. Assuming a long loop lets it amortize Numba's startup.
EXPECTED_CALL_COUNT = 10_000

_OPTIONS = ObjectiveOptions(training=None)

MEAN_LOSS = make_first_order_operation(
    "mean_loss",
    "mean_loss supports first derivatives only. For higher orders, build the mean explicitly: "
    "mg.total([loss(model(x), y) for x, y in zip(X, t)]) / len(X).",
)


def mean_loss(
    model: Module | Callable[[Any], Any],
    X: ArrayLike,
    t: ArrayLike,
    *,
    loss: Loss = squared_error,
    compiled: bool | None = None,
) -> Value:
    """Compute the mean of `loss(model(x), target)` over the rows of X and t, as a single node.

    >>> import micrograd_fr as mg
    >>> model = mg.nn.Linear(1, 1)
    >>> model.load_state_dict({"weight": [[2.0]], "bias": [0.0]})
    >>> loss = mean_loss(model, [1, 3], [0, 0], compiled=False)
    >>> loss.backward()
    >>> loss.data, model.neurons[0].w[0].grad
    (20.0, 20.0)

    Args:
        model: A module, or any function of one example. A function receives a Value if `X` is
            flat, and otherwise a list of Values. Dropout follows `train()` and `eval()`.
        X: The inputs, one example per row: a list, an array or a data frame.
        t: The targets, one per row.
        loss: A function of `(prediction, target)` for one example.
        compiled: True or False to force compiled or eager execution. None compiles if it is safe.

    Returns:
        A Value whose parents are the weights. It can be combined with other Values, such as a
        penalty, before `backward()`. It supports first derivatives only.

    Raises:
        ValueError: If the data are invalid, or the model uses a Value that was computed from its
            weights before this call.
        GradientError: If the gradient of a row is undefined.
        CompileError: If `compiled=True` and the model or the loss cannot be compiled.
    """
    arguments = loss, X, t, _OPTIONS
    base_key = noise_rng.getrandbits(RNG_KEY_BITS)
    results = call_with_trace_owner(
        lambda owner: _backpropagate(Objective(owner, *arguments), base_key, compiled), model
    )
    node = make_mean_loss_node(results)
    record_outputs(node, BatchRows(model, arguments, base_key, results))  # For drawings.
    return node


def _backpropagate(
    objective: Objective, base_key: int, compiled: bool | None
) -> list[BackwardResult]:
    """Return one result for each shape group or, if their order matters, for each row."""
    for group in objective.groups:
        if group.may_draw_random_numbers():
            group.set_rng_keys(base_key)
    if len(objective.groups) > 1 and objective.groups[0].function.program is None:
        first = _backpropagate_row(objective, 0, compiled)
        if objective.groups[0].function.program is None:  # The model may have effects.
            rest = range(1, objective.row_count)
            return [first] + [_backpropagate_row(objective, i, compiled) for i in rest]
    output_grad = 1 / objective.row_count
    results = []
    for group in objective.groups:
        workload = Workload(len(group.X), EXPECTED_CALL_COUNT)
        # Differentiate with respect to every captured Value (None) and no input element (()).
        result = group.function.backward(
            *group.arrays, output_grad, workload, compiled, None, (), group.annotate_row
        )
        results.append(result)
    return results


def _backpropagate_row(
    objective: Objective, row_index: int, compiled: bool | None
) -> BackwardResult:
    """Return the loss of one row, and its contribution to the gradient of the mean."""
    group, index = objective.locate_row(row_index)
    X, T = (array[index : index + 1] for array in group.arrays)
    return group.function.backward(
        X,
        T,
        1 / objective.row_count,
        Workload(1),
        compiled,
        None,
        (),
        lambda _: group.annotate_row(index),
    )


def make_mean_loss_node(results: list[BackwardResult]) -> Value:
    """Combine the backward passes of a batch's shape groups into one node.

    Args:
        results: For each group, the loss of each row and the group's contribution to the gradient
            of the mean.

    Returns:
        The mean loss, whose local gradients are the summed contributions. It is a leaf if the loss
        uses no weights.
    """
    outputs, _, weights, gradient = (
        results[0] if len(results) == 1 else concatenate_results(results)
    )
    losses = outputs.ravel().tolist()
    mean = sum(losses) / len(losses)
    if not weights:
        return Value(mean)
    return _MeanLossCall(weights, gradient).make_outputs(MEAN_LOSS, [mean])[0]


class _MeanLossCall(MultiOutputCall):
    """One output, whose local gradients are already computed, in the storage order of `weights`."""

    __slots__ = ("_gradient", "_weights")

    def __init__(self, weights: ParameterList, gradient: Array) -> None:
        self.inputs = weights.scalars
        self._weights = weights
        self._gradient = gradient

    def list_operands(self, index: int) -> tuple[Value, ...]:
        return tuple(self._weights.list_in_storage_order())

    def compute_local_grads(self, index: int) -> list[float]:
        return self._gradient.tolist()  # type: ignore[no-any-return]

    def compute_input_grads(self, output_grads: OutputGradients) -> list[float]:
        scale = output_grads[0]
        return [scale * grad for grad in self._gradient[self._weights.scalar_offset :].tolist()]

    def are_array_grads_bounded(self, output_grads: OutputGradients) -> bool:
        # If its square is finite, a contribution is too small to overflow any finite gradient.
        bound = output_grads[0] * compute_norm(self._gradient)
        return isfinite(bound * bound)

    def add_array_grads(self, output_grads: OutputGradients, targets: Any = None) -> None:
        scale = output_grads[0]
        gradient = self._gradient if scale == 1 else scale * self._gradient
        for buffer, part in self._weights.slices:
            target = buffer.get_gradient_target(targets)
            if target is not None:
                target += gradient[part]
