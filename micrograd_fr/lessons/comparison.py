"""Comparison of a student's numbers with the expected ones.

The accepted answers form an interval around the expected one, so a closer answer never fails.
"""

from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.number_format import MAX_DIGITS, format_number
from micrograd_fr.engine.coercion import is_sequence

MIN_DISPLAYED_DIGITS = 4

type Index = tuple[int, ...]


def round_significant(x: float, digits: int) -> float:
    """Round `x` to `digits` significant digits."""
    return float(f"{x:.{digits}g}")


def compute_tolerances(expected: Array, digits: int) -> Array:
    """Return the largest accepted absolute error for each element of `expected`.

    It is the error of rounding to `digits` significant digits, and at least one part in
    10 ** (digits + 1), for an answer that was computed from rounded numbers.
    """
    rounded = np.reshape([round_significant(x, digits) for x in expected.flat], expected.shape)
    tolerances = np.maximum(np.abs(rounded - expected), np.abs(expected) / 10 ** (digits + 1))
    return np.asarray(tolerances)


def find_largest_error(actual: Array, expected: Array, tolerances: Array) -> tuple[float, Index]:
    """Return the largest absolute error that exceeds its tolerance, or 0, and its index."""
    with np.errstate(invalid="ignore"):  # inf - inf
        errors = np.nan_to_num(np.abs(actual - expected), nan=np.inf)
    errors = np.where((actual == expected) | (errors <= tolerances), 0.0, errors)
    if not errors.any():
        return 0.0, ()
    index = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    return float(errors[index]), index


def count_distinguishing_digits(a: float, b: float) -> int:
    """Return the number of significant digits at which `a` and `b` are displayed differently."""
    for digits in range(MIN_DISPLAYED_DIGITS, MAX_DIGITS):
        if round_significant(a, digits) != round_significant(b, digits):
            return digits
    return MAX_DIGITS


def convert_to_floats(tree: Any) -> object:
    """Convert a nested list of numbers, or of nodes of any engine, to floats."""
    if is_sequence(tree):
        return [convert_to_floats(element) for element in tree]
    if hasattr(tree, "grad"):
        return float(tree.data)
    return float(tree + 0)  # The addition rejects a string, which float() would parse.


def format_value(value: Any, digits: int = MIN_DISPLAYED_DIGITS) -> str:
    """Format a function, an argument or a result for the feedback."""
    if is_sequence(value):
        return f"[{', '.join(format_value(element, digits) for element in value)}]"
    if isinstance(value, (int, float, np.number, np.ndarray)):
        return format_number(float(value), digits)
    return str(getattr(value, "__name__", f"{value!r:.80}"))
