"""check_loss: test the output shape and the derivative of a hand-written loss."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array, as_float_array
from micrograd_fr.modular.batched import BatchedLoss, LossFunction
from micrograd_fr.modular.introspection import require_methods
from micrograd_fr.testing.diagnostic import Diagnostic
from micrograd_fr.testing.guard import supervise_check
from micrograd_fr.testing.members import list_public_methods

from .array_comparison import describe_mismatch, find_scale_factor, is_close
from .check_runner import CheckRunner
from .diagnosis import diagnose_gradient, is_caused_by_epsilon
from .loss_points import is_saturated, iter_other_points
from .numerical_gradient import DOMAIN_ERRORS, NumericalGradient, get_machine_epsilon
from .recorded_object import RecordedObject, Subject
from .report import ModuleReport
from .reproduction import Observation

_METHODS = ("forward", "backward")


def check_loss(
    obj: object,
    y: ArrayLike,
    yhat: ArrayLike,
    *,
    like: LossFunction | None = None,
    lang: str = "en",
) -> ModuleReport:
    """Check that a loss returns one value per example, and that backward is its derivative.

    Args:
        obj: An object with `forward(y, yhat)` and `backward(y, yhat)`. It is not modified.
        y: The targets, with examples along axis 0.
        yhat: The predictions, with examples along axis 0.
        like: A built-in loss that forward must match.
        lang: The language of the report, "en" or "fr".

    Returns:
        A report that is true if no mistake was found.

    Raises:
        TypeError: If `obj` is a class or lacks a method, or `like` is not a loss function.
        ValueError: If `y` and `yhat` have different numbers of rows.
    """
    require_methods(obj, _METHODS)
    reference = None if like is None else BatchedLoss(like)
    targets = np.array(y)
    predictions = as_float_array(yhat, "yhat").reshape(np.shape(yhat))
    if len(targets) != len(predictions):
        raise ValueError(
            f"y has {len(targets)} rows and yhat has {len(predictions)}. Pass one target per row."
        )
    # Too few rows, or as many rows as columns, would hide a wrong shape or factor.
    while len(predictions) < 3 or len(predictions) in predictions.shape[1:]:
        targets = np.concatenate([targets, targets[:1]])
        predictions = np.concatenate([predictions, predictions[:1]])
    if is_saturated(predictions):
        predictions = predictions.clip(0.01, 0.99)

    with supervise_check():
        report = _check_at_point(obj, targets, predictions, reference, CheckRunner(lang, *_METHODS))
        if not report:
            return report
        for other_y, other_yhat in iter_other_points(obj, targets, predictions):
            runner = CheckRunner(lang, *_METHODS)
            with suppress(*DOMAIN_ERRORS):  # the point may be outside the domain of `like`
                other_report = _check_at_point(obj, other_y, other_yhat, reference, runner)
                has_mistake = not all(map(is_caused_by_epsilon, other_report.faults))
                if has_mistake and not runner.is_outside_domain:
                    return replace(other_report, is_perturbed=True)
    return report


def _check_at_point(
    obj: object, y: Array, yhat: Array, reference: BatchedLoss | None, runner: CheckRunner
) -> ModuleReport:
    subject = Subject(runner, obj, "loss")
    runner.unchecked_names += [
        name for name in list_public_methods(type(obj)) if name not in _METHODS
    ]
    loss = subject.create_copy()
    with runner.check_methods("forward"):
        losses = loss.run_forward(y=y, yhat=yhat)
        _check_output_shape(runner, losses, yhat)
        if reference is not None and _compare_with_reference(runner, losses, reference, y, yhat):
            reference = None
    if "forward" in runner.checked_methods:
        with runner.check_methods("backward"):
            _check_backward(subject, loss, y, yhat, losses.value, reference)
    return runner.build_report(type(obj).__name__)


def _check_output_shape(runner: CheckRunner, losses: Observation, yhat: Array) -> None:
    batch_size = len(yhat)
    shape = losses.value.shape
    if losses.value.size == 1:
        runner.add_diagnostic(Diagnostic("forward", "one number"))
    elif shape == yhat.shape and yhat.size > batch_size:
        runner.add_diagnostic(Diagnostic("forward", "elementwise"))
    elif shape not in ((batch_size,), (batch_size, 1)):
        runner.abort_check(Diagnostic("forward", "shape", "shape", (batch_size,), shape), losses)


def _compare_with_reference(
    runner: CheckRunner, losses: Observation, reference: BatchedLoss, y: Array, yhat: Array
) -> bool:
    """Return whether `losses` match the reference, up to a conventional factor."""
    runner.has_reference = True
    expected = reference.forward(y, yhat)
    if losses.value.size == 1:
        actual = losses.value.reshape(())
        expected = np.array(expected.mean())
        expression = "np.sum(result)"
    else:
        actual = losses.value.reshape(len(yhat), -1).sum(axis=1)
        expression = f"np.reshape(result, ({len(yhat)}, -1)).sum(axis=1)"
    if np.allclose(actual, expected, rtol=1e-5, atol=1e-7):
        return True
    factor = find_scale_factor(actual, expected)
    if factor is not None and _is_conventional_factor(factor):
        runner.add_diagnostic(Diagnostic("forward", "scaled", detail=f"{factor:.4g}"))
        return True
    name = getattr(reference.loss, "__name__", "like")
    diagnostic = describe_mismatch("forward", "unlike", "loss", expected, actual, name)
    runner.add_diagnostic(diagnostic, losses._replace(expression=expression))
    return False


def _is_conventional_factor(factor: float) -> bool:
    """Return whether `factor` is n or 1/n, as for a half or a mean over the outputs."""
    if factor <= 0:
        return False
    ratio = max(factor, 1 / factor)
    return bool(np.isclose(ratio, round(ratio), rtol=1e-6, atol=0))


def _check_backward(
    subject: Subject,
    loss: RecordedObject,
    y: Array,
    yhat: Array,
    losses: Array,
    mismatched_reference: BatchedLoss | None,
) -> None:
    batch_size = len(yhat)
    observation = loss.call_method("backward", y=y, yhat=yhat)
    actual = observation.value
    numerical = NumericalGradient(
        subject.create_copy().make_forward_function("yhat", y=y),
        yhat,
        np.ones(losses.shape),
        epsilon=get_machine_epsilon(loss.obj, (), losses),
    )
    diagnostic = diagnose_gradient(numerical, actual, "backward", "∂L/∂yhat", batch_size)
    if diagnostic is not None and mismatched_reference is not None:
        # forward is wrong, so backward may be the correct derivative of the reference.
        numerical = NumericalGradient(
            lambda predictions: mismatched_reference.forward(y, predictions),
            yhat,
            np.ones(batch_size),
        )
        diagnostic = diagnose_gradient(numerical, actual, "backward", "∂L/∂yhat", batch_size)
    if diagnostic is None:
        return
    if diagnostic.batch_exponent == -1:
        diagnostic = Diagnostic("backward", "mean")
    elif diagnostic.batch_exponent == 1 and losses.size == 1:
        diagnostic = Diagnostic("forward", "mean")
    elif diagnostic.category == "derivative" and _is_fused_softmax_gradient(actual, y, yhat):
        diagnostic = replace(diagnostic, category="half a pair")
    subject.runner.add_diagnostic(diagnostic, observation)


def _is_fused_softmax_gradient(actual: Array, y: Array, yhat: Array) -> bool:
    """Return whether `actual` is p − y, or that divided by the batch size."""
    if yhat.ndim != 2 or yhat.min() < 0 or not np.allclose(yhat.sum(axis=1), 1):
        return False
    one_hot = y if y.shape == yhat.shape else y.reshape(-1, 1) == np.arange(yhat.shape[1])
    if one_hot.shape != yhat.shape:
        return False
    return any(is_close(factor * np.asarray(actual), yhat - one_hot) for factor in (1, len(y)))
