"""Conversion of the user's numbers to float64, with an error for anything else."""

from decimal import Decimal
from numbers import Real
from types import SimpleNamespace
from typing import Any

# The engine does not import NumPy. functions/numpy_dispatch.py installs here the four functions
# that handle arrays: `array`, `elementwise`, `ufunc` and `function`.
numpy_hooks = SimpleNamespace()

DATE_REMEDY = (
    "Convert dates and durations to numbers in a unit of your choice, as in "
    '(dates - dates.min()) / np.timedelta64(1, "D").'
)


def as_float(number: Any) -> float:
    """Convert a real number to a float.

    Raises:
        TypeError: For a string, None, a complex number, a date, a sequence or a Value.
        ValueError: For NaN or a masked element.
    """
    if not isinstance(number, (float, int)):
        if getattr(number, "shape", None) == () and hasattr(number, "dtype"):
            check_array_is_numeric(number)
            number = number.item()  # a NumPy scalar, or a 0-dimensional array
        if not isinstance(number, (Real, Decimal)):
            raise TypeError(
                f"Expected a real number, got {type(number).__name__} {number!r:.60}. "
                + _suggest_conversion(number)
            )
    result = float(number)
    if result != result:
        raise ValueError("Expected a real number, got NaN. Look for a missing value in the data.")
    return result


def check_array_is_numeric(array: Any) -> None:
    """Reject a NumPy array or scalar that NumPy would silently convert to meaningless numbers.

    Raises:
        TypeError: For dates and durations, which would become counts of an arbitrary unit.
        ValueError: For a masked element, which would become 0 or the number under the mask.
    """
    if getattr(array.dtype, "kind", None) in ("m", "M"):
        raise TypeError(f"Expected real numbers, got {array.dtype}. {DATE_REMEDY}")
    if hasattr(array, "filled") and array.mask.any():
        raise ValueError(
            "Expected real numbers, got a masked element. Fill it in with .filled(number), or "
            "select the other elements."
        )


def as_constant(operand: Any) -> float | None:
    """Convert an operand that is not a Value to a float, or return None for an array."""
    if type(operand) is float and operand == operand:
        return operand
    if type(operand) is int:
        return float(operand)
    return None if getattr(operand, "ndim", 0) else as_float(operand)


def is_sequence(obj: object) -> bool:
    """Return whether `obj` is a list, a tuple or an array, as opposed to a scalar."""
    return isinstance(obj, (list, tuple)) or getattr(obj, "ndim", 0) > 0


def _suggest_conversion(obj: object) -> str:
    if hasattr(obj, "backward"):
        return "Use the Value itself, or its .data for the number alone."
    if isinstance(obj, str):
        return "Convert a string with float(text)."
    if hasattr(obj, "__len__"):
        return "A Value holds one number: handle the elements one by one."
    return "Pass an int or a float."
