"""Check a derivative against finite differences, with step sizes chosen from the function.

Rounding error dominates at small steps, and truncation error and kinks at large ones. Estimates
are therefore computed from the smallest step upwards, each with an error bound, until one is
inconsistent with the previous ones.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import Literal, NamedTuple

EPSILON = 2.0**-52
RELATIVE_TOLERANCE = 1e-6  # a derivative with a larger relative error is wrong
MAX_RELATIVE_UNCERTAINTY = 2e-5  # an error bound below this confirms a derivative to 0.01%

type Status = Literal["right", "wrong", "kink", "inconclusive"]


class Estimate(NamedTuple):
    """A value with a bound on its absolute error."""

    value: float
    error: float


class CheckResult(NamedTuple):
    """The result of `check_derivative`."""

    status: Status
    derivative: Estimate
    """The finite-difference estimate."""
    one_sided: tuple[float, float] | None = None
    """At a kink, the left and right derivatives."""


def check_derivative(
    f: Callable[[float], float], x: float, actual: Estimate, noise: float
) -> CheckResult:
    """Check whether `actual` is the derivative of `f` at `x`.

    Args:
        f: A function that returns NaN outside its domain.
        x: The point.
        actual: The derivative under test, with its own rounding error.
        noise: A bound on the absolute rounding error of `f`.

    Returns:
        The status, with the finite-difference estimate that decided it.
    """
    estimator = _Estimator(f, x, noise)
    default_step = _round_down_to_power_of_two(max(abs(x), 1.0)) * 2.0**-14
    if _is_confirmed_at_step(estimator, actual, default_step):
        return CheckResult("right", estimator.estimate_derivative(default_step))

    steps = [h for h in _list_steps(x, default_step) if estimator.is_defined(h)]
    if not steps:
        return CheckResult("inconclusive", Estimate(math.nan, math.inf))
    estimator.noise = max(noise, _measure_noise(estimator.compute_change, steps, actual.value))

    expected = _select_best(map(estimator.estimate_derivative, steps))
    jump = _select_best(map(estimator.estimate_jump, steps))
    discrepancy = abs(expected.value - actual.value)
    margin = 2 * expected.error + actual.error + RELATIVE_TOLERANCE * abs(expected.value)

    if abs(jump.value) > 8 * jump.error + RELATIVE_TOLERANCE * abs(expected.value):
        is_between_sides = discrepancy <= abs(jump.value) / 2 + margin + jump.error
        one_sided = expected.value - jump.value / 2, expected.value + jump.value / 2
        return CheckResult("kink" if is_between_sides else "wrong", expected, one_sided)

    if discrepancy > margin:
        # A small discrepancy may be an underestimated error bound, which a larger step reveals.
        if discrepancy < 100 * expected.error:
            for estimate in map(estimator.estimate_derivative, steps):
                if _is_confirmed(actual, estimate):
                    return CheckResult("right", estimate)
        return CheckResult("wrong", expected)

    is_zero = abs(actual.value) <= actual.error and expected.error * max(abs(x), 1.0) <= 1e-8
    is_conclusive = is_zero or _is_precise(actual, expected)
    return CheckResult("right" if is_conclusive else "inconclusive", expected)


class _Estimator:
    """Finite differences of `f` at `x`. Each estimate combines the steps h, 2h and 4h."""

    def __init__(self, f: Callable[[float], float], x: float, noise: float) -> None:
        center_value = f(x)
        self.center_value = center_value
        self.noise = noise
        self.compute_change: Callable[[float], float] = cache(lambda h: f(x + h) - center_value)

    def estimate_derivative(self, h: float) -> Estimate:
        """Apply Richardson extrapolation to central differences."""
        change = self.compute_change
        d1, d2, d4 = ((change(k * h) - change(-k * h)) / (2 * k * h) for k in (1, 2, 4))
        fine = (4 * d1 - d2) / 3
        coarse = (4 * d2 - d4) / 3
        return Estimate(fine, abs(fine - coarse) + self._bound_rounding_error(h))

    def estimate_jump(self, h: float) -> Estimate:
        """Estimate the right derivative minus the left derivative."""
        change = self.compute_change
        j1, j2, j4 = ((change(k * h) + change(-k * h)) / (k * h) for k in (1, 2, 4))
        fine = 2 * j1 - j2
        coarse = 2 * j2 - j4
        return Estimate(fine, abs(fine - coarse) + 5 * self._bound_rounding_error(h))

    def is_defined(self, h: float) -> bool:
        estimate = self.estimate_derivative(h)
        return math.isfinite(estimate.value + estimate.error)

    def _bound_rounding_error(self, h: float) -> float:
        magnitude = abs(self.center_value) + abs(self.compute_change(h))
        return 2 * (self.noise + EPSILON * magnitude) / h


def _is_precise(actual: Estimate, expected: Estimate) -> bool:
    return expected.error + actual.error <= MAX_RELATIVE_UNCERTAINTY * abs(actual.value)


def _is_confirmed(actual: Estimate, expected: Estimate) -> bool:
    tolerance = RELATIVE_TOLERANCE * abs(actual.value) + expected.error
    return abs(expected.value - actual.value) <= tolerance and _is_precise(actual, expected)


def _is_confirmed_at_step(estimator: _Estimator, actual: Estimate, step: float) -> bool:
    """The fast path, which decides most correct derivatives without a search over steps."""
    tolerance = RELATIVE_TOLERANCE * abs(actual.value)
    if not _is_confirmed(actual, estimator.estimate_derivative(step)):
        return False
    if not abs(estimator.estimate_jump(step).value) <= tolerance:
        return False
    # `step` may be wider than a feature of f, which only a much smaller step can resolve.
    nearby = estimator.estimate_derivative(step * 2.0**-18)
    return abs(nearby.value - actual.value) <= 2 * nearby.error + tolerance


def _list_steps(x: float, default_step: float) -> list[float]:
    """Return powers of two from near the resolution of `x` to 1,024 times `default_step`."""
    scale = _round_down_to_power_of_two(min(abs(x), 1.0) or 1.0)
    min_step = max(4 * math.ulp(x), scale * 2.0**-44, 1e-300)
    step_count = round(math.log2(default_step) - math.log2(min_step)) + 11
    return [math.ldexp(min_step, exponent) for exponent in range(step_count)]


def _select_best(estimates: Iterable[Estimate]) -> Estimate:
    """Return the most precise estimate before the first that contradicts its predecessors."""
    lower_bound, upper_bound = -math.inf, math.inf
    best = Estimate(0.0, math.inf)
    for estimate in estimates:
        lower_bound = max(lower_bound, estimate.value - 2 * estimate.error)
        upper_bound = min(upper_bound, estimate.value + 2 * estimate.error)
        if lower_bound > upper_bound or estimate.error > 100 * best.error > 0:
            break
        if estimate.error < best.error:
            best = estimate
    return best


def _measure_noise(
    compute_change: Callable[[float], float], steps: list[float], derivative: float
) -> float:
    """Measure rounding error that the graph hides, such as cancellation inside a primitive."""
    effective_steps = [h for h in steps if compute_change(h) or compute_change(-h)]
    if not effective_steps:  # an intermediate result such as 1 + x may absorb every step
        return EPSILON if derivative else 0.0
    first_step = effective_steps[0]
    if first_step > steps[0]:  # near x, f is either constant or quantized
        quantum = max(abs(compute_change(first_step)), abs(compute_change(-first_step)))
        is_quantized = derivative != 0 and quantum < 1e-12 + 1e-6 * abs(derivative)
        return quantum if is_quantized else 0.0
    # At the smallest steps f is linear on each side of x, so any curvature there is noise.
    return max(
        abs(compute_change(3 * sign * h) - 3 * compute_change(sign * h)) / 2
        for h in effective_steps[:5]
        for sign in (1, -1)
    )


def _round_down_to_power_of_two(x: float) -> float:
    """Steps are powers of two, so that x + h is exact."""
    return math.ldexp(0.5, math.frexp(x)[1])
