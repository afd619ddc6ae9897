"""The checks that `fit` runs before it changes any weight.

They take what they need from the first real row. They call the model or the loss again only where
that is known to have no effect.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from micrograd_fr import losses
from micrograd_fr._utils.data_validation import Array, annotate_errors_with_row, flatten_rows
from micrograd_fr._utils.nested_list import flatten_list
from micrograd_fr.compiler import CompileError
from micrograd_fr.compiler.eager_fallback import build_stale_value_error, collect_graph
from micrograd_fr.compiler.guard import Guard
from micrograd_fr.compiler.recording import Recording
from micrograd_fr.engine import Value
from micrograd_fr.engine.graph import get_call_output
from micrograd_fr.functions.reductions import DOT, is_softmax
from micrograd_fr.nn import Module, Parameter
from micrograd_fr.nn.training_mode import ModeOverride
from micrograd_fr.optim import Optimizer
from micrograd_fr.parameters import ParameterArray, ParameterList
from micrograd_fr.parameters.affine import AffineCall
from micrograd_fr.parameters.buffer import ParameterBuffer
from micrograd_fr.parameters.parameter_list import as_parameter_list

from .objective import Objective, ShapeGroup

_SIGNED_SCORE_LOSSES = (
    losses.hinge,
    losses.perceptron,
    losses.logistic,
    losses.binary_cross_entropy_with_logits,
)


class SampleAnalysis(NamedTuple):
    """What one example reveals about the model and the loss."""

    prediction: Any
    is_pure: bool
    """Whether evaluating the example had no effect."""
    leaves: set[object]
    """The leaves of its graph, as `_get_owner` gives them."""
    persistent_paths: dict[Any, str]
    """The access path of each Value and buffer that was reachable before and after the call."""
    model_leaves: list[object]
    """Those that the prediction uses, or that the model holds for other rows."""
    precomputed_nodes: list[Value]
    """Those that are nodes of the graph, with their ancestors, in topological order."""
    validated_parameters: list[ParameterList]
    """The parameters of the last optimizer that passed `check_graph`."""


def get_sample_analysis(group: ShapeGroup) -> SampleAnalysis:
    """Return the cached analysis of the group. If there is none, this evaluates its first row."""
    if group.sample is None:
        group.sample = group.function.memo.get("sample")
    if group.sample is None:
        with annotate_errors_with_row(group.row_indices[0], "Before training, at"):
            analyze_sample(group, group.function.observe_row(*group.arrays, 0, None))
    sample: SampleAnalysis = group.sample
    return sample


def analyze_sample(group: ShapeGroup, recording: Recording) -> None:
    """Set `group.sample` from the row that was just recorded, and cache it with the trace."""
    prediction = group.example_loss.prediction
    guard = recording.guard or Guard(group.model, ())
    paths = guard.paths
    if recording.has_changed_state:  # A Value that forward has replaced is not a weight.
        remaining = guard.retake(group.model).paths
        paths = {owner: path for owner, path in paths.items() if owner in remaining}
    graph = collect_graph(recording.row.outputs)
    prediction_graph = collect_graph(flatten_list(prediction))
    prediction_leaves = _collect_leaves(prediction_graph)
    held = [
        owner
        for owner in Guard(group.model, (), guard.names).paths
        if isinstance(owner, (Parameter, ParameterBuffer))
        or not (recording.has_changed_state or _depends_on_parameter(owner))
    ]
    group.sample = group.function.memo["sample"] = SampleAnalysis(
        prediction,
        recording.is_pure,
        leaves=_collect_leaves(graph) | prediction_leaves,
        persistent_paths=paths,
        model_leaves=[leaf for leaf in [*prediction_leaves, *held] if leaf in paths],
        precomputed_nodes=collect_graph(node for node in graph if node.operation and node in paths),
        validated_parameters=[],
    )


def _depends_on_parameter(node: Value) -> bool:
    """Return whether `node` is a result that forward has stored, as opposed to a weight."""
    leaves = _collect_leaves(collect_graph([node]))
    return any(isinstance(leaf, (Parameter, ParameterBuffer)) for leaf in leaves)


def _get_owner(value: Value) -> object:
    """Return the buffer of an array element, and any other Value itself."""
    return getattr(value, "buffer", value)


def _collect_owners(parameters: ParameterList) -> set[object]:
    return {*parameters.buffers, *map(_get_owner, parameters.scalars)}


def _collect_leaves(graph: Iterable[Value]) -> set[object]:
    leaves = {_get_owner(node) for node in graph if not node.operation}
    for output in filter(None, map(get_call_output, graph)):
        if isinstance(output.call, AffineCall):
            leaves.update(a.buffer for a in (output.call.weight, output.call.bias) if a is not None)
    return leaves


def check_parameters(
    objective: Objective, optimizer: Optimizer | None, compiled: bool | None
) -> None:
    """Check the type of `optimizer`. With None, look for weights that `parameters()` misses.

    Raises:
        TypeError: If `optimizer` is not an Optimizer instance.
        ValueError: If `optimizer` is None, and the model uses unregistered weights.
    """
    if optimizer is None:  # There is nothing to train, so there will be no first row.
        group = objective.groups[0]
        check_graph(group.model, get_sample_analysis(group), ParameterList(), compiled)
    elif not isinstance(optimizer, Optimizer):
        raise TypeError(
            "optimizer must be an instance such as optim.SGD(model.parameters(), 0.1), got "
            f"{optimizer!r:.60}."
        )


def check_graph(
    model: Module, sample: SampleAnalysis, parameters: ParameterList, compiled: bool | None
) -> None:
    """Check that the steps of an optimizer will reach the model's output.

    Args:
        model: The module to train.
        sample: The analysis of one example.
        parameters: The optimizer's parameters.
        compiled: The argument of `fit`. If True, a stale Value raises CompileError.

    Raises:
        ValueError: If `parameters` are another model's, or the model uses unregistered weights or
            a Value that was computed from its weights outside `forward`.
    """
    if any(map(parameters.has_same_storage, sample.validated_parameters)):
        return
    trained = _collect_owners(parameters)
    # A parameter need not be the model's, because a loss can have its own.
    unused = trained - sample.leaves
    if unused:
        unused -= _collect_owners(as_parameter_list(model.parameters()))
    if unused and (trained.isdisjoint(sample.leaves) or unused - sample.persistent_paths.keys()):
        raise ValueError(
            "optimizer holds parameters of another model, so this model would not be trained. "
            "After building a model, build a new optimizer from model.parameters()."
        )
    for node in sample.precomputed_nodes:  # Topological order finds the earliest stale node.
        if not trained.isdisjoint(map(_get_owner, node.parents)):
            raise build_stale_value_error(node, CompileError if compiled else ValueError)
    _check_unregistered_leaves(model, sample, trained)
    sample.validated_parameters[:] = [parameters]


def _check_unregistered_leaves(model: Module, sample: SampleAnalysis, trained: set[object]) -> None:
    """Raise ValueError if the prediction uses a leaf that is neither trained nor registered."""
    unregistered = set(sample.model_leaves) - trained
    if not unregistered:
        return
    for array in model._get_all_arrays().values():
        is_array = isinstance(array, ParameterArray)
        unregistered -= {array.buffer} if is_array else set(map(_get_owner, flatten_list(array)))
    leaves = sorted(unregistered, key=sample.persistent_paths.__getitem__)
    for leaf in leaves:
        if isinstance(leaf, (Parameter, ParameterBuffer)):
            raise ValueError(
                f"The model uses the weights in `{sample.persistent_paths[leaf]}`, which "
                "parameters() does not find, so they would not be trained. Store their module as "
                "an attribute of the model, and make any object that holds it an nn.Module."
            )
    if leaves:
        raise ValueError(
            f"`{sample.persistent_paths[leaves[0]]}` holds plain Values, which would never be "
            "trained. Create each weight with nn.Parameter(number), and use a plain number for a "
            "constant."
        )


def check_targets(objective: Objective, reference: ShapeGroup | None = None) -> None:
    """Check the targets against the loss and the range of the model's outputs.

    Args:
        objective: The model, the loss and the data.
        reference: A group whose sample also serves for rows of its shape. If evaluating it had
            effects, rows of other shapes are not checked.

    Raises:
        LabelError: If the loss rejects a target, or the model's output cannot reach it.
        ValueError: If the model rejects a row, or ends in the softmax of a single output.
    """
    for group in objective.groups:
        try:
            if reference is not None and reference.shapes == group.shapes:
                _check_group_targets(group, reference)
            elif reference is None or get_sample_analysis(reference).is_pure:
                _check_group_targets(group, group)
        except Exception as error:
            objective.explain_ragged_error(error)
            raise


def _check_group_targets(group: ShapeGroup, sampled_group: ShapeGroup) -> None:
    prediction = get_sample_analysis(sampled_group).prediction
    outputs = flatten_list(prediction)
    if len(outputs) == 1 and is_softmax(outputs[0]):
        raise ValueError(
            "The softmax of a single output is always 1. End the model with nn.Sigmoid(), or give "
            "it one output per class."
        )
    targets = flatten_rows(group.t)
    # A loss that was traced without a branch is pure for every target, like the built-in ones.
    program = sampled_group.function.program
    is_built_in = getattr(group.loss, "__module__", None) == losses.__name__
    if is_built_in or (program is not None and not program.trace.path_masks):
        indices = _select_probe_rows(targets)
        memo = group.function.memo if group is sampled_group else {}
        # A loop that calls fit for each epoch need not check the same targets again.
        if memo.get("checked targets") != targets[indices].tobytes():
            _check_labels(group, prediction, indices)
            memo["checked targets"] = targets[indices].tobytes()
    for output_index, output in enumerate(outputs):
        _check_output_range(output, group, targets[:, output_index % targets.shape[1]])


def _check_labels(group: ShapeGroup, prediction: object, indices: list[int]) -> None:
    for index in indices:
        try:
            with ModeOverride(group.example_loss.format.training, key=0.0):
                group.loss(prediction, group.get_target(index))
        except losses.LabelError as error:
            raise losses.LabelError(f"{_format_location(group, index)}: {error}") from None
        except ArithmeticError, ValueError:
            continue  # `prediction` belongs to another row, so the error may not apply to this one.


def _select_probe_rows(targets: Array) -> list[int]:
    """Return row 0 and the rows of the minimum, the maximum, a non-integer and a zero.

    If a built-in loss rejects any target, it rejects one of these.
    """
    flat_indices = [
        targets.argmin(),
        targets.argmax(),
        (targets != targets.round()).argmax(),
        (targets == 0).argmax(),
    ]
    return sorted({0} | {int(flat_index) // targets.shape[1] for flat_index in flat_indices})


def _format_location(group: ShapeGroup, index: int) -> str:
    return f"{group.target_name}, row {group.row_indices[index]} (counting from 0)"


def _check_output_range(output: object, group: ShapeGroup, targets: Array) -> None:
    """Raise LabelError if the range of the model's last operation does not suit the loss."""
    loss = group.loss
    operation = getattr(output, "operation", None)
    low, high = operation.bounds if operation else (-math.inf, math.inf)
    range_description = (
        f"the model ends in {getattr(output, 'op', '')}, whose range is [{low:g}, {high:g}]"
    )
    if loss is losses.squared_error and (targets.min() < low or targets.max() > high):
        index = int(np.argmax((targets < low) | (targets > high)))
        raise losses.LabelError(
            f"{_format_location(group, index)} is {targets[index]:g}, but {range_description}. "
            "Rescale the targets, or use a linear output (output=None)."
        )
    if low == 0 and loss in _SIGNED_SCORE_LOSSES:
        raise losses.LabelError(
            f"{loss.__name__} needs scores of both signs, but {range_description}. "
            "Use a linear output (output=None)."
        )
    if loss is losses.binary_cross_entropy and (low == -1 or operation is DOT):
        raise losses.LabelError(
            "binary_cross_entropy needs probabilities. End the model with a sigmoid "
            "(output=mg.sigmoid), or use binary_cross_entropy_with_logits."
        )
