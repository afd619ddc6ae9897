"""Compare an array that the code under test returned with the expected one."""

from dataclasses import replace

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.testing.diagnostic import Diagnostic


def is_close(actual: Array, expected: Array) -> bool:
    """Return whether all differences are within 0.01% of the largest element of `expected`."""
    return bool(actual.size and np.abs(actual - expected).max() <= 1e-4 * np.abs(expected).max())


def find_scale_factor(actual: Array, expected: Array) -> float | None:
    """Return the nonzero k for which `actual` is close to k * `expected`, or None."""
    factor = float((actual * expected).sum() / ((expected**2).sum() or 1.0))  # least squares
    return factor if is_close(actual, factor * expected) and factor != 0 else None


def describe_element(
    method: str, category: str, name: str, actual: Array, flat_index: int, expected: float | None
) -> Diagnostic:
    """Return a diagnostic for one element of the array `name`, such as `name[0, 2]`."""
    index = tuple(map(int, np.unravel_index(flat_index, actual.shape)))
    element = f"{name}{list(index)}" if index else name
    return Diagnostic(method, category, element, expected, float(actual[index]), index=index)


def describe_mismatch(
    method: str, category: str, name: str, expected: Array, actual: Array, detail: str = ""
) -> Diagnostic:
    """Return a diagnostic for the shapes if they differ, and else for the largest difference."""
    if expected.shape != actual.shape:
        return Diagnostic(method, "shape", f"{name}.shape", expected.shape, actual.shape)
    index = int(np.abs(actual.astype(float) - expected).argmax())
    diagnostic = describe_element(
        method, category, name, actual, index, float(expected.flat[index])
    )
    return replace(diagnostic, detail=detail)


def describe_unusable_result(method: str, name: str, result: object) -> Diagnostic | None:
    """Return a diagnostic unless `result` is an array of finite real numbers."""
    if result is None:
        return Diagnostic(method, "nothing")
    try:
        array = np.asarray(result)
    except ValueError:  # it is ragged
        return Diagnostic(method, "not numeric")
    if array.dtype.kind not in "fiub":
        return Diagnostic(method, "not numeric")
    is_finite = np.isfinite(array)
    if not is_finite.all():
        return describe_element(method, "not finite", name, array, int(is_finite.argmin()), None)
    return None
