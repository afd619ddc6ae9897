"""Formatting of numbers, labels and operations for display."""

import math
from collections.abc import Callable, Sequence

from micrograd_fr.engine import Value
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.graph import is_stale

MAX_DIGITS = 17  # enough significant digits to identify any float64


def format_number(x: float, digits: int = 3, signed: bool = False) -> str:
    """Format a number with a typographic minus sign.

    A number that is exact with at most three extra digits is written exactly, and an integer part
    is written in full. A number that only rounds to an integer keeps its zeros: 2.001 is "2.00".

    Args:
        x: The number.
        digits: The number of significant digits.
        signed: Whether a positive number starts with "+".

    Returns:
        The formatted number.
    """
    sign = "+" if signed and x != 0 and not math.isnan(x) else ""
    x = x + 0.0  # converts an int to a float, and −0.0 to 0.0
    extended_text = f"{x:{sign}.{digits + 3}g}"
    # Digits after the 15th are rounding error: 1.15 * 1.15 is 1.3224999999999998.
    is_exact = float(extended_text) in (x, float(f"{x:.15g}")) and not 0 < abs(x) < 1e-300
    text = extended_text if is_exact else f"{x:{sign}.{digits}g}"
    if "e+" in text and abs(x) < (1e15 if x % 1 == 0 else 1e9):
        text = f"{x:{sign}.0f}"
    elif not is_exact and text.lstrip("+-").isdigit():
        text = f"{x:{sign}#.{digits}g}".rstrip(".")
    return "−" + text[1:] if text[0] == "-" else text


def round_as_displayed(x: float, digits: int) -> float:
    """Return the float that `format_number(x, digits)` displays."""
    return float(format_number(x, digits).replace("−", "-"))


def count_required_digits(
    compute: Callable[..., float], operands: Sequence[float], result: float, digits: int
) -> int:
    """Count the digits at which the displayed operands reproduce the displayed result.

    With three digits, 2.0001234 − 2 = 0.000123 would be displayed as 2.00 − 2 = 0.000123.

    Args:
        compute: Computes the result from the operands.
        operands: The exact operands.
        result: The exact result.
        digits: The number of significant digits displayed for `result`.

    Returns:
        The smallest sufficient count, from `digits` to MAX_DIGITS.
    """
    if not math.isfinite(result):
        return digits
    last_digit_unit = 10.0 ** (math.floor(math.log10(abs(result))) + 1 - digits) if result else 0.0
    if abs(result) < 1e9:  # the integer part is displayed in full
        last_digit_unit = min(last_digit_unit, 1.0)
    tolerance = 1.001 * last_digit_unit
    displayed_result = round_as_displayed(result, digits)
    for operand_digits in range(digits, MAX_DIGITS):
        try:
            recomputed = compute(*(round_as_displayed(x, operand_digits) for x in operands))
        except ArithmeticError, ValueError:  # rounding has left the domain, as in log(1 − 1)
            continue
        if abs(recomputed - displayed_result) <= tolerance:
            return operand_digits
    return MAX_DIGITS


def count_operand_digits(node: Value, digits: int) -> int:
    """Apply `count_required_digits` to the operands of a node.

    Args:
        node: The node whose operands are displayed.
        digits: The number of significant digits displayed for `node.data`.

    Returns:
        The required count, or `digits` if `node` is a leaf, is stale, has a user-defined
        operation or has more than 100 operands.
    """
    op = node.operation
    if op is None or not op.built_in or len(node.operands) > 100:
        return digits
    operands = list(map(read_data, node.operands))
    required_digits = count_required_digits(op.evaluate, operands, node.data, digits)
    return digits if required_digits == MAX_DIGITS and is_stale(node) else required_digits


def format_operand(x: float, digits: int = 3) -> str:
    """Format `x` like `format_number`, in parentheses if it is negative."""
    text = format_number(x, digits)
    return f"({text})" if x < 0 else text


def sanitize_label(text: str, max_length: int = 40) -> str:
    """Make a label safe to display on one line.

    Args:
        text: The label.
        max_length: The length above which the label is truncated with an ellipsis.

    Returns:
        `text`, with Python escape sequences for the unprintable characters, which include all
        that XML forbids. No-break spaces are kept.
    """
    escaped = "".join(
        char if char.isprintable() or char in "\xa0\u202f" else ascii(char)[1:-1] for char in text
    )
    return escaped if len(escaped) <= max_length else escaped[: max_length - 1] + "…"


def get_operation_symbol(node: Value) -> str:
    """Return the symbol of the operation that computed `node`, or its name if it has none."""
    return sanitize_label(node.operation.symbol or node.op)
