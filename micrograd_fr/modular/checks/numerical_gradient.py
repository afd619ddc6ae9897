"""Finite differences of a function of an array, one element at a time."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.modular.introspection import AttributePath, get_at_path
from micrograd_fr.testing.finite_differences import EPSILON, CheckResult, Estimate, check_derivative

from .array_comparison import find_scale_factor

MAX_ELEMENTS = 200  # for each array; a larger one is checked on a seeded sample
DOMAIN_ERRORS = (ArithmeticError, ValueError, AssertionError)  # raised outside the domain of f


class NumericalGradient:
    """The gradient of Σ delta · f(point) with respect to `point`. Elements have flat indices.

    Attributes:
        f: A function from an array with the shape of `point` to one with the shape of `delta`.
        point: The array at which `f` is differentiated.
        delta: The weight of each output.
        max_elements: The maximum number of elements of `point` to check.
        epsilon: The relative rounding error of `f`.
        fixed_step: The step for the estimates that only classify a mistake, and need no bound.
        output: f(point).
        indices: The elements that are checked, in increasing order.
    """

    def __init__(
        self,
        f: Callable[[Array], Any],
        point: Array,
        delta: Array,
        max_elements: int = MAX_ELEMENTS,
        epsilon: float = EPSILON,
    ) -> None:
        self.f = f
        self.point = point
        self.delta = delta
        self.max_elements = max_elements
        self.epsilon = epsilon
        self.fixed_step = 1e-6 if epsilon <= EPSILON else 2.0**-6
        self.output: Array = np.array(f(point.copy()), dtype=float)
        sample = np.random.default_rng(0).permutation(point.size)[:max_elements]
        self.indices: list[int] = sorted(sample.tolist())

    def check_element(self, index: int, actual: float) -> CheckResult:
        """Check whether `actual` is the element of the gradient at `index`."""
        x = self.point.flat[index]
        max_delta = np.abs(self.delta).max()
        # Only the outputs that depend on this element contribute rounding error.
        is_affected = self._compute_change(index, x + 1e-3 * max(abs(x), 1)) != 0
        magnitude = np.abs(self.delta * self.output)[is_affected].sum()
        if is_affected.any():
            magnitude += max_delta
        result = check_derivative(
            lambda value: float((self.delta * self._compute_change(index, value)).sum()),
            x,
            Estimate(actual, 64 * self.epsilon * max_delta),
            noise=8 * self.epsilon * magnitude,
        )
        # If several outputs are at a kink, valid subgradients can sum to almost any value.
        return result if result.one_sided is None else result._replace(status="kink")

    def matches_array(self, actual: Array) -> bool:
        """Return whether no checked element of `actual` is wrong."""
        return all(
            self.check_element(index, actual.flat[index]).status != "wrong"
            for index in self.indices
        )

    def find_scale_factor(self, actual: Array) -> float | None:
        """Return the nonzero k for which `actual` is k times the gradient, on 20 elements."""
        indices = self.indices[:20]
        expected = [(self.delta * self.estimate_jacobian_column(i)).sum() for i in indices]
        return find_scale_factor(actual.ravel()[indices], np.array(expected))

    def estimate_jacobian_column(self, index: int) -> Array:
        """Estimate the derivative of each output with respect to the element at `index`."""
        x = self.point.flat[index]
        above = self._compute_change(index, x + self.fixed_step)
        below = self._compute_change(index, x - self.fixed_step)
        return (above - below) / (2 * self.fixed_step)

    def estimate_directional_derivative(self, direction: Array) -> Array:
        """Estimate the derivative of each output along `direction`."""
        above = self._evaluate(self.point + self.fixed_step * direction)
        below = self._evaluate(self.point - self.fixed_step * direction)
        return (above - below) / (2 * self.fixed_step)

    def _compute_change(self, index: int, value: float) -> Array:
        """Return the change in the output when the element at `index` is set to `value`."""
        perturbed = self.point.copy()
        perturbed.flat[index] = value
        return np.asarray(self._evaluate(perturbed) - self.output)

    def _evaluate(self, point: Array) -> Array:
        try:
            return np.array(self.f(point), dtype=float).reshape(self.output.shape)
        except DOMAIN_ERRORS:
            return np.full_like(self.output, math.nan)


def get_machine_epsilon(module: object, paths: Iterable[AttributePath], output: Array) -> float:
    """Return the epsilon of the least precise dtype among `output` and the arrays at `paths`."""
    dtypes = [output.dtype, *(np.asarray(get_at_path(module, path)).dtype for path in paths)]
    return max([EPSILON, *(float(np.finfo(dtype).eps) for dtype in dtypes if dtype.kind == "f")])
