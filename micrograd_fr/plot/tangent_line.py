"""A plot of a scalar function and its tangent line."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.number_format import format_number
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.engine.graph import compute_checked_gradients
from micrograd_fr.engine.tracing import ArgumentScope
from micrograd_fr.engine.value import Scalar, Value

from .arguments import read_numbers
from .style import BLUE, CURVE_FIGSIZE, ORANGE, get_or_create_axes

type ScalarFunction = Callable[[Value], Scalar]


def tangent(f: ScalarFunction, x: float, *, span: float = 3.0, ax: Axes | None = None) -> Axes:
    """Plot `f` and its tangent at `x`. The curve has gaps where `f` is undefined.

    Args:
        f: A function of one Value.
        x: The point of tangency.
        span: The plot covers `x - span` to `x + span`.
        ax: The axes to draw on. By default, a new figure.

    Returns:
        The axes.
    """
    x = as_float(read_numbers(x))
    leaf = Value(x)
    result = _evaluate(f, leaf)
    y = result if isinstance(result, Value) else Value(result)
    derivative = compute_checked_gradients(y, checked={leaf}).get(leaf, 0.0)

    xs = np.linspace(x - span, x + span, 301)
    tangent_xs = xs[100:201]  # The middle third.
    label = f"$f'$({format_number(x)}) = {format_number(derivative)}"
    ax = get_or_create_axes(ax, CURVE_FIGSIZE)
    ax.plot(xs, _sample_function(f, xs), color=BLUE, label="$f$")
    ax.plot(tangent_xs, y.data + derivative * (tangent_xs - x), color=ORANGE, label=label)
    ax.plot(x, y.data, "o", color=ORANGE)
    ax.set_xlabel("$x$")
    ax.legend(frameon=False)
    return ax


def _evaluate(f: ScalarFunction, x: Value) -> Scalar:
    with ArgumentScope([x]):
        return f(x)


def _sample_function(f: ScalarFunction, xs: Array) -> Array:
    """Return `f` at each of `xs`, with NaN where it is undefined and on both sides of a pole."""
    ys = np.full(len(xs), np.nan)
    for index, x in enumerate(xs):
        with suppress(ArithmeticError, ValueError):
            ys[index] = read_data(_evaluate(f, Value(x)))
    # At a pole, f changes sign in a step whose direction is opposite to both adjacent steps.
    steps = np.diff(ys)
    reverses_direction = (steps[1:-1] * steps[:-2] < 0) & (steps[1:-1] * steps[2:] < 0)
    changes_sign = ys[1:-2] * ys[2:-1] < 0
    pole_indices = 1 + np.flatnonzero(reverses_direction & changes_sign)
    ys[pole_indices] = ys[pole_indices + 1] = np.nan
    return ys
