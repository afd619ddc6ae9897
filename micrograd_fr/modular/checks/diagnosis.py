"""Compare a hand-written gradient with finite differences, and classify the mistake."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.modular.introspection import MAX_STEPS
from micrograd_fr.testing.diagnostic import Diagnostic
from micrograd_fr.testing.guard import Guard

from .array_comparison import (
    describe_element,
    describe_unusable_result,
    find_scale_factor,
    is_close,
)
from .numerical_gradient import NumericalGradient


def diagnose_gradient(
    numerical: NumericalGradient,
    actual: ArrayLike | None,
    method: str,
    name: str,
    batch_size: int,
) -> Diagnostic | None:
    """Compare a gradient with finite differences.

    Args:
        numerical: The expected gradient.
        actual: The gradient under test.
        method: The method that computed `actual`.
        name: The name of the gradient in the report, such as "∂L/∂input".
        batch_size: The number of examples, to recognize a mean over the batch.

    Returns:
        None if `actual` is correct. Otherwise a diagnostic, whose category is "derivative" if no
        more specific one applies.
    """
    diagnostic = describe_unusable_result(method, name, actual)
    if diagnostic is not None:
        return diagnostic
    gradient = np.asarray(actual, dtype=float)
    shape = numerical.point.shape
    if gradient.shape != shape:
        category = _classify_wrong_shape(numerical, gradient)
        return Diagnostic(method, category, f"{name}.shape", shape, gradient.shape)

    results = {i: numerical.check_element(i, gradient.flat[i]) for i in numerical.indices}
    expected = {i: result.derivative.value for i, result in results.items()}
    wrong_indices = [i for i, result in results.items() if result.status == "wrong"]
    # A difference this small comes from an epsilon that guards a division, and is accepted.
    if all(np.isclose(gradient.flat[i], expected[i], rtol=1e-4, atol=0) for i in wrong_indices):
        return None

    index = max(wrong_indices, key=lambda i: abs(gradient.flat[i] - expected[i]))
    diagnostic = describe_element(
        method, "derivative", name, gradient, index, float(expected[index])
    )
    smooth_indices = [i for i, result in results.items() if result.one_sided is None]
    smooth_expected = np.nan_to_num([expected[i] for i in smooth_indices])
    factor = find_scale_factor(gradient.ravel()[smooth_indices], smooth_expected)
    if factor is None:
        category = _classify_wrong_values(numerical, gradient, smooth_indices, smooth_expected)
        return replace(diagnostic, category=category)
    if np.isclose(factor, -1):
        return replace(diagnostic, category="sign")
    detail, batch_exponent = _describe_factor(factor, batch_size, numerical.point.size)
    return replace(diagnostic, category="factor", detail=detail, batch_exponent=batch_exponent)


def is_caused_by_epsilon(fault: Diagnostic) -> bool:
    """Return whether `fault` is as small as the effect of `log(p + 1e-7)` at an extreme point."""
    if fault.category not in ("derivative", "not like", "unlike"):
        return False
    assert isinstance(fault.expected, float)
    assert isinstance(fault.actual, float)
    return math.isclose(fault.actual, fault.expected, rel_tol=0.01, abs_tol=1e-6)


def _describe_factor(factor: float, batch_size: int, element_count: int) -> tuple[str, int]:
    """Return `factor` as text, and k if it is batch_size**k or else 0."""
    for formula, known_factor, batch_exponent in [
        ("1/batch", 1 / batch_size, -1),
        ("batch", batch_size, 1),
        ("1/outputs", batch_size / element_count, 0),
        ("1/batch²", 1 / batch_size**2, -2),
    ]:
        if np.isclose(factor, known_factor):
            return f"{factor:.4g} ({formula})", batch_exponent
    return f"{factor:.4g}", 0


def _classify_wrong_shape(numerical: NumericalGradient, actual: Array) -> str:
    if actual.T.shape == numerical.point.shape and numerical.matches_array(actual.T):
        return "transpose"
    return "axis" if _is_sum_over_wrong_axis(actual, numerical.delta) else "shape"


def _classify_wrong_values(
    numerical: NumericalGradient, actual: Array, indices: list[int], expected: Array
) -> str:
    """Classify `actual`, given the `expected` values at the flat `indices`."""
    point, delta = numerical.point, numerical.delta
    if not actual.any():
        return "zero"
    if actual.T.shape == actual.shape and is_close(actual.T.ravel()[indices], expected):
        return "transpose"
    if numerical.output.shape == point.shape:
        diagonal = [numerical.estimate_jacobian_column(i).flat[i] for i in indices]
        if is_close(actual.ravel()[indices], delta.ravel()[indices] * diagonal):
            return "diagonal"
        # The directional derivative is J @ delta, whereas backward must return J.T @ delta.
        if is_close(actual, numerical.estimate_directional_derivative(delta)):
            return "transpose"
    return "axis" if _is_sum_over_wrong_axis(actual, delta) else "derivative"


def _is_sum_over_wrong_axis(actual: Array, delta: Array) -> bool:
    """Return whether `actual` sums `delta` over a non-batch axis, or over all axes."""
    if delta.ndim <= 1:
        return False
    sums = [delta.sum(axis=axis) for axis in (*range(1, delta.ndim), None)]
    return any(
        total.size in (1, actual.size) and is_close(actual.ravel(), total.ravel()) for total in sums
    )


def classify_backward_delta(module: Any, numerical: NumericalGradient, actual: Array) -> str:
    """Refine the category "derivative" by calling `backward_delta` with other arguments."""
    X, Y, delta = numerical.point, numerical.output, numerical.delta

    def run_backward(input: Array, delta: Array) -> Array:
        with Guard(MAX_STEPS):
            module_copy = copy.deepcopy(module)
            module_copy.forward(X.copy())
            result = module_copy.backward_delta(input.copy(), delta.copy())
            return np.array(result, float).reshape(X.shape)
        return np.full(X.shape, math.nan)

    if np.array_equal(actual, run_backward(X, 2 * delta + 1)):
        return "no delta"
    if Y.shape == X.shape:
        if np.array_equal(actual, delta) and np.allclose(Y.sum(axis=-1), 1):
            return "half a pair"
        result_for_output = run_backward(Y, delta)
        if np.isfinite(result_for_output).all() and numerical.matches_array(result_for_output):
            return "output"  # the formula expects the output, but is given the input
        if _is_gradient_at_output(module, numerical, actual):
            return "output"  # the formula expects the input, but is evaluated at the output

    first_row_delta = np.zeros_like(delta)
    first_row_delta[0] = delta[0]
    # A formula that is not linear in delta can be nonzero for a zero delta without mixing rows.
    difference = run_backward(X, first_row_delta) - run_backward(X, np.zeros_like(delta))
    backward_mixes_rows = np.abs(difference[1:]).max() > 0
    if backward_mixes_rows and not numerical.estimate_jacobian_column(0)[1:].any():
        return "axis"
    return "overlap" if _overwrites_overlapping_windows(numerical, actual) else "derivative"


def _is_gradient_at_output(module: Any, numerical: NumericalGradient, actual: Array) -> bool:
    with Guard(MAX_STEPS):  # the output may be outside the domain of forward
        forward = copy.deepcopy(module).forward
        at_output = NumericalGradient(forward, numerical.output, numerical.delta, 20)
        return bool(np.isfinite(at_output.output).all()) and at_output.matches_array(actual)
    return False


def _overwrites_overlapping_windows(numerical: NumericalGradient, actual: Array) -> bool:
    """Return whether each wrong element equals one window's contribution, not their sum."""
    has_overlap = False
    for index in numerical.indices:
        contributions = numerical.delta * numerical.estimate_jacobian_column(index)
        if contributions.ndim > 2:
            contributions = contributions.sum(axis=-1)  # over the output channels of each window
        if np.isclose(actual.flat[index], contributions.sum(), atol=1e-6):
            continue
        if not np.isclose(actual.flat[index], contributions, atol=1e-6).any():
            return False
        if np.count_nonzero(contributions) > 1:
            has_overlap = True
    return has_overlap
