"""A contour plot of a loss or a function, with the trajectories of training runs."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.patheffects import withStroke
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.grid import Bounds, compute_bounds, make_grid
from micrograd_fr._utils.locale.translation import translate
from micrograd_fr._utils.number_format import sanitize_label
from micrograd_fr.engine import Value
from micrograd_fr.losses import squared_error
from micrograd_fr.nn import Module
from micrograd_fr.training.history import History
from micrograd_fr.training.objective import Loss

from .arguments import Labels, label_runs, read_numbers
from .comparison import draw_legend, get_comparison, redraw
from .style import escape_mathtext, get_or_create_axes, get_run_color
from .surfaces import Surface, build_function_surface, build_model_surface

LEVEL_COUNT = 20
# A surface whose maximum is this many times its median would be one color on a linear scale.
MIN_RATIO_FOR_LOG_SCALE = 10
MAX_LOG_RANGE = 1e6


def landscape(
    model: Module | Callable[[Any, Any], Any],
    X: ArrayLike | None = None,
    t: ArrayLike | None = None,
    weights: Sequence[Value | str] | None = None,
    *,
    directions: ArrayLike | None = None,
    history: Any = None,
    label: Labels = None,
    loss: Loss | None = None,
    span: float = 3.0,
    bounds: Bounds | None = None,
    resolution: int = 31,
    lang: str = "en",
    ax: Axes | None = None,
) -> Axes:
    """Plot a function `f(x, y)`, or the mean loss on a plane through a model's current weights.

    The weights do not change. Without `weights` or `directions`, the plane is the one that best
    fits the trajectories in `history`, or else a random one with a fixed seed. A later call with
    the same `ax` adds its trajectories to the surface of the first.

    Args:
        model: The model to evaluate, or a function of two numbers.
        X: For a model, the inputs, one example per row.
        t: For a model, the targets.
        weights: Two parameters, or their labels, that span the plane.
        directions: Two vectors that span the plane, each with one element per parameter.
        history: A run of `fit(..., keep_weights=True)`, or an array with a row per step: all the
            weights, or (x, y). For several runs, a list of these, or a dict of them by label.
        label: The name of the run in the legend, or a list with one name per run.
        loss: A function `loss(prediction, target)`. By default, that of the first History, or
            else the squared error.
        span: The minimum distance from the current weights, or from (0, 0) for a function, to
            each edge of the plot.
        bounds: `(left, right, bottom, top)`, to use instead of `span` and the trajectories.
        resolution: The number of grid points along each axis.
        lang: "en" or "fr".
        ax: The axes to draw on. By default, a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: If a model comes without `X` and `t`, or a function with a model's arguments.
        ValueError: If `weights` or `directions` does not span a plane, `history` lacks its weights
            or its loss function, the surface is nowhere finite, or `ax` shows another surface.
    """
    runs = [] if history is None else label_runs(history, label, _is_run)
    if isinstance(model, Module) and X is not None and t is not None:
        loss = loss or _get_loss_function([run for _, run in runs])
        surface = build_model_surface(model, X, t, loss, weights, directions)
    elif _is_function(model) and all(x is None for x in (X, t, weights, directions, loss)):
        surface = build_function_surface(cast(Any, model))
    else:
        raise TypeError(
            "Call plot.landscape(model, X, t) with an nn.Module, or plot.landscape(f) with a "
            "function f(x, y) and no X, t, weights, directions or loss."
        )

    comparison = get_comparison(ax, "landscape")
    if comparison.surface is not None and not comparison.surface.matches(surface):
        raise ValueError(
            "ax already shows another surface. To add a run, pass the same function, or the same "
            "architecture, data, loss and plane. Otherwise use new axes."
        )
    surface = comparison.surface = comparison.surface or surface
    comparison.runs += [(name, _read_trajectory(run, surface)) for name, run in runs]
    offsets = [trajectory - surface.center for _, trajectory in comparison.runs]
    basis = surface.basis
    if basis is None:
        basis = _compute_principal_directions(np.vstack([0 * surface.center, *offsets]))
    paths = [offset @ np.linalg.pinv(basis) + surface.origin for offset in offsets]

    if bounds is None:
        bounds = compute_bounds(np.vstack([*paths, surface.origin - span, surface.origin + span]))
    elif len(bounds) != 4 or not (bounds[0] < bounds[1] and bounds[2] < bounds[3]):
        raise ValueError(f"bounds must be (left, right, bottom, top), increasing; got {bounds}.")
    xs, ys, grid_points = make_grid(bounds, resolution)
    heights = surface.evaluate(basis, grid_points - surface.origin).reshape(resolution, resolution)
    if not np.isfinite(heights).any():
        raise ValueError(f"The surface is undefined everywhere in {bounds}. Pass other bounds.")

    ax = get_or_create_axes(ax, (5.2, 3.8))
    with redraw(ax, "landscape", comparison):
        _draw_contours(ax, xs, ys, heights, translate(surface.height_label, lang))
        _draw_paths(ax, paths, comparison.format_labels(lang))
        if isinstance(model, Module):
            ax.plot(*surface.origin, "w*", markersize=13, markeredgecolor="k", markeredgewidth=0.5)
    xlabel, ylabel = (escape_mathtext(sanitize_label(name)) for name in surface.axis_labels)
    ax.set(xlabel=xlabel, ylabel=ylabel, xlim=bounds[:2], ylim=bounds[2:])
    return ax


def _is_function(obj: object) -> bool:
    return callable(obj) and not isinstance(obj, Module)


def _is_run(obj: object) -> bool:
    return isinstance(obj, History) or np.ndim(read_numbers(obj)) == 2


def _get_loss_function(runs: list[object]) -> Loss:
    loss = next((run.loss_function for run in runs if isinstance(run, History)), squared_error)
    if loss is None:
        raise ValueError("history was pickled without its loss function. Pass it again as loss=.")
    return loss


def _read_trajectory(run: object, surface: Surface) -> Array:
    """Return the finite rows of `run`. A run that diverged has others."""
    points = np.array(run.weights if isinstance(run, History) else read_numbers(run), dtype=float)
    if points.shape[1:] != surface.center.shape:
        raise ValueError(
            f"history needs a row of {len(surface.center)} numbers per step, got shape "
            f"{points.shape}. To record a model's weights, use fit(..., keep_weights=True)."
        )
    return points[np.isfinite(points).all(axis=1)]


def _compute_principal_directions(offsets: Array) -> Array:
    """Return the first two right singular vectors, or random ones if `offsets` is too short."""
    if len(offsets) <= 3:
        offsets = np.random.default_rng(0).normal(size=(2, offsets.shape[1]))
    return np.linalg.svd(offsets, full_matrices=False).Vh[:2]


def _draw_contours(ax: Axes, xs: Array, ys: Array, heights: Array, label: str) -> None:
    finite = heights[np.isfinite(heights)]
    low, high = finite.min(), finite.max()
    if low >= 0 and 0 < MIN_RATIO_FOR_LOG_SCALE * np.median(finite) < high:
        low = max(low, min(high / MAX_LOG_RANGE, np.median(finite) / 100))
        levels = np.geomspace(low, high, LEVEL_COUNT + 1)
        heights = np.maximum(heights, low)
        contours = ax.contourf(xs, ys, heights, levels, cmap="cividis", norm=LogNorm())
        ax.figure.colorbar(contours, ax=ax, label=label, ticks=LogLocator())
    else:
        contours = ax.contourf(xs, ys, heights, LEVEL_COUNT, cmap="cividis")
        ax.figure.colorbar(contours, ax=ax, label=label)


def _draw_paths(ax: Axes, paths: list[Array], labels: list[str]) -> None:
    handles = []
    for index, (path, label) in enumerate(zip(paths, labels)):
        style: dict[str, Any] = {"color": "white", "linewidth": 1.3}
        if label:  # The outline separates any color from the surface.
            outline = withStroke(linewidth=2.8, foreground="white")
            style = {"color": get_run_color(index), "linewidth": 1.5, "path_effects": [outline]}
        handles += ax.plot(*path.T, marker="o", markersize=4, markevery=[0], label=label, **style)
    if any(labels):
        draw_legend(ax, handles, fontsize="small", framealpha=0.9)
