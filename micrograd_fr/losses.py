"""Loss functions for one example.

Each takes `(prediction, target)`. It returns a Value if either holds one, and a float otherwise.
The two must have the same shape, apart from axes of length 1.
"""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from ._utils.data_validation import check_no_masks_or_dates
from ._utils.nested_list import flatten_list, get_shape
from .engine.accessors import read_untraced
from .engine.coercion import as_float, is_sequence
from .engine.rules import complement, equal, less, require
from .engine.tracing import is_tracing
from .engine.value import Scalar, Value
from .functions import (
    dot,
    exp,
    log,
    log1p,
    logsumexp,
    maximum,
    minimum,
    relu,
    sigmoid,
    softplus,
    total,
)
from .functions.reductions import compute_constant_max, is_softmax

__all__ = [
    "LabelError",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "hinge",
    "logistic",
    "perceptron",
    "squared_error",
]

type Scalars = Scalar | Sequence[Scalars] | NDArray[Any]


class LabelError(ValueError):
    """A target is invalid for the loss, or does not match the model's outputs."""


def squared_error(prediction: Scalars, target: Scalars) -> Any:
    """Compute (ŷ − y)², summed over the outputs.

    Args:
        prediction: The output ŷ, or a list of outputs.
        target: The target y of each output.

    Raises:
        LabelError: If the shapes of the arguments differ.
    """
    if type(prediction) is Value and type(target) is float:  # Fast path for the commonest call.
        return (prediction - target) ** 2
    return _sum_over_outputs(lambda output, y: (output - y) ** 2, prediction, target)


def hinge(prediction: Scalars, target: Scalars) -> Any:
    """Compute max(0, 1 − y·ŷ), summed over the outputs.

    Args:
        prediction: The score ŷ, or a list of scores.
        target: The label y of each score, −1 or +1.

    Raises:
        LabelError: If a label is not ±1, or the shapes of the arguments differ.
    """

    def compute_term(score: Scalar, label: Scalar) -> Scalar:
        return relu(1 - _validate_sign_label(label, "hinge") * score)

    return _sum_over_outputs(compute_term, prediction, target)


def perceptron(prediction: Scalars, target: Scalars) -> Any:
    """Compute max(0, −y·ŷ), summed over the outputs.

    Args:
        prediction: The score ŷ, or a list of scores.
        target: The label y of each score, −1 or +1.

    Raises:
        LabelError: If a label is not ±1, or the shapes of the arguments differ.
    """

    def compute_term(score: Scalar, label: Scalar) -> Scalar:
        # Unlike relu, maximum has a nonzero local gradient at 0, so zero weights can still learn.
        return maximum(-_validate_sign_label(label, "perceptron") * score, 0.0)

    return _sum_over_outputs(compute_term, prediction, target)


def logistic(prediction: Scalars, target: Scalars) -> Any:
    """Compute log(1 + exp(−y·ŷ)), summed over the outputs.

    Args:
        prediction: The score ŷ, or a list of scores.
        target: The label y of each score, −1 or +1.

    Raises:
        LabelError: If a label is not ±1, or the shapes of the arguments differ.
    """

    def compute_term(score: Scalar, label: Scalar) -> Scalar:
        return softplus(-_validate_sign_label(label, "logistic") * score)

    return _sum_over_outputs(compute_term, prediction, target)


def binary_cross_entropy(prediction: Scalars, target: Scalars) -> Any:
    """Compute −y·log(ŷ) − (1 − y)·log(1 − ŷ), summed over the outputs.

    Args:
        prediction: The probability ŷ, or a list of probabilities.
        target: The target y of each probability, from 0 to 1.

    Raises:
        ValueError: If a prediction is outside [0, 1].
        LabelError: If a target is outside [0, 1], or the shapes of the arguments differ.
    """

    def compute_term(probability: Scalar, y: Scalar) -> Scalar:
        _check_scalar(
            probability,
            _is_in_unit_interval,
            ValueError,
            "binary_cross_entropy needs a probability, got prediction={}. End the model with a "
            "sigmoid, or use binary_cross_entropy_with_logits.",
        )
        return _interpolate_losses(
            y, lambda: -log(probability), lambda: -_compute_log_complement(probability)
        )

    return _sum_over_outputs(compute_term, prediction, target)


def binary_cross_entropy_with_logits(prediction: Scalars, target: Scalars) -> Any:
    """Compute `binary_cross_entropy(sigmoid(prediction), target)`, stably for any logit.

    Args:
        prediction: A logit, or a list of logits.
        target: The target of each logit, from 0 to 1.

    Raises:
        LabelError: If a target is outside [0, 1], or the shapes of the arguments differ.
    """

    def compute_term(logit: Scalar, y: Scalar) -> Scalar:
        return _interpolate_losses(y, lambda: softplus(-logit), lambda: softplus(logit))

    return _sum_over_outputs(compute_term, prediction, target)


def cross_entropy(prediction: Scalars, target: Scalars) -> Any:
    """Compute −log softmax(prediction)[target].

    Args:
        prediction: One logit per class, before any softmax.
        target: A class index, or one probability per class, such as a one-hot row.

    Raises:
        LabelError: If `prediction` is a single score or the output of a softmax, or `target` is
            neither a valid class index nor a probability distribution.
    """
    logits = _flatten_scalars(prediction, "prediction")
    targets = _flatten_scalars(target, "target")
    class_count = len(logits)
    if class_count < 2:
        raise LabelError(
            f"cross_entropy needs one score per class, got {class_count}. Give the model one "
            "output per class, or use binary_cross_entropy_with_logits."
        )
    if is_softmax(logits[0]):
        raise LabelError(
            "cross_entropy applies softmax itself, but prediction is already a softmax output. "
            "Leave nn.Softmax() out of the model, and apply it only to read probabilities."
        )

    if len(targets) == class_count:
        _check_same_shape(prediction, target, class_count)
        probabilities = targets
        is_valid = _validate_distribution(probabilities)
    elif len(targets) == 1:
        class_index = _validate_class_index(targets[0], class_count)
        if not isinstance(targets[0], Value):
            # log Σ exp(xₖ − x_target). Subtracting first keeps a tiny loss from rounding to 0.
            target_logit = logits[class_index]
            return logsumexp(
                [0.0 if k == class_index else x - target_logit for k, x in enumerate(logits)]
            )
        # One trace serves every class, so a traced index becomes a one-hot row.
        probabilities = [equal(targets[0], k) for k in range(class_count)]
        is_valid = total(probabilities)
    else:
        raise LabelError(
            f"cross_entropy needs a class index, or a probability for each of the {class_count} "
            f"classes; got {len(targets)} numbers."
        )

    # Σ pₖ = 1, so `excess` is Σ exp(xₖ − max) − 1, and log1p keeps a tiny loss from rounding to 0.
    max_logit = compute_constant_max(logits)
    excess = total([exp(x - max_logit) - p for x, p in zip(logits, probabilities)])
    loss = max_logit - dot(probabilities, logits) + log1p(excess)
    return require(loss, is_valid) if is_tracing() else loss


def _sum_over_outputs(
    compute_term: Callable[[Scalar, Scalar], Scalar], prediction: Scalars, target: Scalars
) -> Any:
    if isinstance(prediction, Value) and type(target) is float:
        return compute_term(prediction, target)
    outputs = _flatten_scalars(prediction, "prediction")
    targets = _flatten_scalars(target, "target")
    if len(outputs) != len(targets):
        raise LabelError(
            f"This loss needs one target per output, got {len(outputs)} outputs and "
            f"{len(targets)} targets. For class indices, use losses.cross_entropy."
        )
    _check_same_shape(prediction, target, len(outputs))
    terms = [compute_term(output, y) for output, y in zip(outputs, targets)]
    return terms[0] if len(terms) == 1 else total(terms)


def _flatten_scalars(tree: Scalars, name: str) -> list[Scalar]:
    """Flatten `tree`, and convert each element that is not a Value to a float."""
    elements = flatten_list(tree)
    # Flattening an array turns a masked element into None, and a date into an int.
    if type(tree) is not int and not set(map(type, elements)) <= {Value, float}:
        check_no_masks_or_dates(tree, name)
    return [x if isinstance(x, Value) else as_float(x) for x in elements]


def _check_same_shape(prediction: Any, target: Any, size: int) -> None:
    """Raise LabelError if two trees of `size` scalars differ in shape."""
    if size <= 1 or len(prediction) == len(target) == size:
        return
    if _get_structure(prediction) != _get_structure(target):
        raise LabelError(
            f"The prediction has shape {get_shape(prediction)}, but the target has shape "
            f"{get_shape(target)}. Transpose or reshape the targets to match. A convolution "
            "outputs its channels on the last axis."
        )


def _get_structure(tree: Any) -> object:
    """Return `tree` as nested lists of None, without its axes of length 1. It may be ragged."""
    if not is_sequence(tree):
        return None
    children = [_get_structure(child) for child in tree]
    return children[0] if len(children) == 1 else children


def _check_scalar(
    x: Scalar, predicate: Callable[[Scalar], Scalar], error_type: type[Exception], message: str
) -> None:
    """Raise `error_type`, with `x` formatted into `message`, if `predicate(x)` is 0."""
    number = read_untraced(x)
    # NaN is let through, because backward reports the operation that produced it.
    if number == number and not predicate(number):
        raise error_type(message.format(f"{number:g}"))


def _validate_target(target: Scalar, predicate: Callable[[Scalar], Scalar], message: str) -> Scalar:
    """Return `target` after checking it. During tracing, the check also becomes a guard."""
    _check_scalar(target, predicate, LabelError, message)
    # A row that fails the guard is run again eagerly, which raises the error above.
    return require(target, predicate(target)) if is_tracing() else target


def _validate_sign_label(label: Scalar, loss_name: str) -> Scalar:
    message = f"{loss_name} needs labels −1 and +1, got {{}}. Convert 0/1 labels with 2 * t - 1."
    return _validate_target(label, lambda y: equal(abs(y), 1.0), message)


def _validate_class_index(target: Scalar, class_count: int) -> int:
    index = read_untraced(target)
    if not (0 <= index < class_count and index % 1 == 0):
        raise LabelError(
            f"cross_entropy needs a class index from 0 to {class_count - 1}, got {index:g}. "
            "Number the classes from 0, and give the model one output per class."
        )
    return int(index)


def _validate_distribution(probabilities: list[Scalar]) -> Scalar:
    """Check that `probabilities` are non-negative and sum to 1; return the traceable condition."""
    probability_sum = total(probabilities)
    sums_to_one = less(abs(probability_sum - 1), 1e-6)
    magnitudes: list[Any] = list(map(abs, probabilities))
    is_non_negative = equal(total(magnitudes), probability_sum)
    is_valid: Scalar = sums_to_one * is_non_negative
    if not read_untraced(is_valid):
        raise LabelError(
            "cross_entropy needs a class index, or non-negative probabilities that sum to 1, such "
            f"as [0, 1, 0]; got {[read_untraced(p) for p in probabilities[:10]]}."
        )
    return is_valid


def _is_in_unit_interval(x: Scalar) -> Scalar:
    """Return 1 or 0. It uses operations, not Python comparisons, so that it can be traced."""
    return equal(minimum(maximum(x, 0.0), 1.0), x)


def _interpolate_losses(
    target: Scalar, loss_if_one: Callable[[], Scalar], loss_if_zero: Callable[[], Scalar]
) -> Scalar:
    """Return target · loss_if_one() + (1 − target) · loss_if_zero()."""
    target = _validate_target(
        target,
        _is_in_unit_interval,
        "Binary cross-entropy needs targets from 0 to 1, got {}. Convert ±1 labels with "
        "(t + 1) / 2, and scale other targets into [0, 1].",
    )
    if not isinstance(target, Value) and target in (0, 1):
        # Skip the term whose coefficient is 0, because it may be 0 × inf.
        return loss_if_one() if target else loss_if_zero()
    return target * loss_if_one() + (1 - target) * loss_if_zero()


def _compute_log_complement(probability: Scalar) -> Scalar:
    """Return log(1 − probability)."""
    # sigmoid(a) rounds to 1 for a ≥ 37, but its complement sigmoid(−a) is still accurate.
    if isinstance(probability, Value) and probability.operation is sigmoid.operation:
        return log(complement(probability, sigmoid(-probability.parents[0])))
    return log1p(-probability)
