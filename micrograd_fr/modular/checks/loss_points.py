"""The other targets and predictions at which check_loss tests a loss.

The given ones can hide a mistake: they may be exact, inside a margin, or all on one side.
"""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.modular.introspection import MAX_STEPS
from micrograd_fr.testing.guard import Guard

from .numerical_gradient import NumericalGradient


def is_saturated(yhat: Array) -> bool:
    """Return whether `yhat` holds probabilities so close to 0 or 1 that a loss may clip them."""
    return _is_in_unit_interval(yhat) and bool(np.minimum(yhat, 1 - yhat).min() < 1e-6)


def iter_other_points(loss: Any, y: Array, yhat: Array) -> Iterator[tuple[Array, Array]]:
    """Yield pairs of targets and predictions that are likely to be in the domain of `loss`."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=yhat.shape)
    is_elementwise = y.shape == yhat.shape
    is_nonnegative = y.min() >= 0 and yhat.min() >= 0
    if is_elementwise and _has_unit_rows(y):  # every example may have the same class
        yield np.roll(y, 1, axis=-1), yhat
    elif _has_class_indices(y, yhat):
        yield ((y + 1) % yhat.shape[1]).astype(y.dtype), yhat
    if is_nonnegative and _is_in_unit_interval(yhat):  # the loss may require probabilities
        probabilities = rng.uniform(0.05, 0.95, yhat.shape)
        if _has_unit_rows(yhat):
            probabilities /= probabilities.sum(axis=-1, keepdims=True)
        yield y, probabilities
        if is_elementwise and y.max() <= 1 and not _has_unit_rows(y):
            yield 1.0 - y, probabilities
            yield 1.0 - y, 1 - probabilities
    elif is_nonnegative:  # it may require positive predictions
        yield y, (yhat + 0.1) * np.exp(noise)
        if is_elementwise:
            yield y, (y + 0.1) * np.exp(noise)
            yield y, (y + 0.1) * np.exp(-noise)
    if is_nonnegative and not _is_defined_everywhere(loss, y, yhat):
        return
    # A large distance suits only a regression: large logits saturate a clipped softmax.
    is_regression = is_elementwise and np.abs(y).max() > 1
    for center in [yhat, y] if is_elementwise else [yhat]:
        for distance in (0.3, 2.0, 12.0) if is_regression else (0.3, 2.0):
            offset = distance * np.sign(noise) * rng.uniform(0.7, 1.3, yhat.shape)
            yield y, center + offset
            yield y, center - offset


def _is_in_unit_interval(yhat: Array) -> bool:
    return bool(yhat.min() >= 0 and yhat.max() <= 1)


def _has_unit_rows(array: Array) -> bool:
    return array.ndim > 1 and array.shape[-1] > 1 and np.allclose(array.sum(axis=-1), 1)


def _has_class_indices(y: Array, yhat: Array) -> bool:
    has_one_target_per_row = yhat.ndim == 2 and y.size == len(yhat) < yhat.size
    return has_one_target_per_row and bool(np.isin(y, range(yhat.shape[1])).all())


def _is_defined_everywhere(loss: Any, y: Array, yhat: Array) -> bool:
    """Return whether forward has no pole at 0 or 1, and does not fail or clip beyond them."""
    probe = copy.deepcopy(loss)

    def estimate_magnitudes(center: float) -> Array:
        numerical = NumericalGradient(
            lambda predictions: probe.forward(y.copy(), predictions),
            center + 0.001 * yhat / (1 + yhat),
            np.ones(()),
            max_elements=40,
        )
        columns = map(numerical.estimate_jacobian_column, numerical.indices)
        return np.array([np.abs(column).max() for column in columns])

    with Guard(MAX_STEPS):
        outside = np.array([estimate_magnitudes(-2.4), estimate_magnitudes(3.4)])
        inside = np.array([estimate_magnitudes(0.01), estimate_magnitudes(0.99)])
        return bool((outside > 0).all() and inside.max() < 10 * outside.max())
    return False
