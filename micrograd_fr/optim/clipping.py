"""Gradient clipping."""

from collections.abc import Iterable
from math import isfinite, sqrt
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.engine import GradientError
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.parameters.parameter_list import as_parameter_list


def clip_grad_norm(parameters: Iterable[Any], max_norm: float) -> float:
    """Scale the gradients down, if necessary, so that their Euclidean norm is at most `max_norm`.

    Args:
        parameters: Leaves or ParameterArrays, usually `model.parameters()`.
        max_norm: The largest norm to allow.

    Returns:
        The norm before clipping.

    Raises:
        ValueError: If `max_norm` is not positive.
        GradientError: If a gradient is not finite. Nothing changes.
    """
    max_norm = validate_max_norm("max_norm", max_norm)
    parameter_list = as_parameter_list(parameters)
    norm = compute_norm(parameter_list.read_grads())
    if not isfinite(norm):
        raise GradientError(f"The gradient's norm is {norm}. Call zero_grad(), then backward().")
    factor = compute_clip_factor(norm, max_norm)
    if factor < 1:
        for buffer in parameter_list.buffers:
            buffer.grad *= factor
        for scalar in parameter_list.scalars:
            scalar.grad = (scalar.grad or 0.0) * factor
    return norm


def validate_max_norm(name: str, max_norm: float) -> float:
    """Return `max_norm` as a float, or raise ValueError if it is not positive."""
    if not as_float(max_norm) > 0:
        raise ValueError(f"{name} must be greater than 0, got {max_norm}.")
    return as_float(max_norm)


def compute_norm(grads: Array) -> float:
    """Return the Euclidean norm, even if the squares overflow."""
    sum_of_squares = np.vdot(grads, grads)  # Unlike np.dot, this does not warn of an overflow.
    if isfinite(sum_of_squares):
        return sqrt(sum_of_squares)
    with np.errstate(all="ignore"):
        return float(np.hypot.reduce(grads))


def compute_clip_factor(norm: float, max_norm: float) -> float:
    """Return PyTorch's factor on the gradients. Numba compiles this too."""
    return min(1.0, max_norm / (norm + 1e-6))
