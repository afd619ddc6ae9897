"""Plots of 2-D examples and of a classifier's decision boundary."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.grid import as_points, compute_bounds, make_grid
from micrograd_fr._utils.number_format import format_number
from micrograd_fr.training.metrics import as_class_indices, find_decision_threshold
from micrograd_fr.training.numpy_model_adapter import as_model

from .arguments import read_numbers
from .style import CLASS_COLORS, CLASS_MARKERS, DIVERGING_COLORMAP, get_or_create_axes


def data(X: ArrayLike, t: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot the examples, with a color and a marker for each class.

    Args:
        X: Points of shape (n, 2).
        t: Labels or one-hot rows. More than 10 distinct labels are shown on a continuous scale.
        ax: The axes to draw on. By default, a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If `X` does not have two columns.
    """
    points, targets = as_points(read_numbers(X), read_numbers(t))
    target_width = targets.shape[1]
    labels = targets[:, 0] if target_width == 1 else as_class_indices(targets, target_width)
    classes = np.unique(labels)
    x1, x2 = points.T
    ax = get_or_create_axes(ax)
    if len(classes) > len(CLASS_COLORS):
        ax.figure.colorbar(ax.scatter(x1, x2, c=labels, s=16, cmap="cividis"), ax=ax)
    else:
        for label in classes:
            style_index = _get_style_index(label, classes)
            in_class = labels == label
            ax.scatter(
                x1[in_class],
                x2[in_class],
                s=20,
                linewidth=0.4,
                edgecolor="#222222",
                color=CLASS_COLORS[style_index],
                marker=CLASS_MARKERS[style_index],
                label=format_number(label),
            )
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handletextpad=0)
    ax.set(xlabel="$x_1$", ylabel="$x_2$")
    return ax


def _get_style_index(label: float, classes: Array) -> int:
    """Index by the label where possible, so that a style does not depend on the other classes."""
    if set(classes) <= {-1, 1} or set(classes) <= set(range(len(CLASS_COLORS))):
        return max(0, int(label))  # −1 has the style of 0.
    return int(np.searchsorted(classes, label))


def boundary(
    model: object,
    X: ArrayLike,
    t: ArrayLike,
    *,
    threshold: float | None = None,
    resolution: int = 100,
    ax: Axes | None = None,
) -> Axes:
    """Plot the predicted class over the plane, with the examples on top.

    Args:
        model: A Module, an object with a NumPy `forward(X)`, or a list of such objects.
        X: Points of shape (n, 2), which also set the bounds of the plot.
        t: Labels or one-hot rows.
        threshold: The output that separates two classes, as in `accuracy`.
        resolution: The number of grid points along each axis.
        ax: The axes to draw on. By default, a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If `X` does not have two columns, or `resolution` is not from 2 to 1000.
    """
    classifier = as_model(model)
    points, targets = as_points(classifier._align_columns(read_numbers(X)), read_numbers(t))
    xs, ys, grid_points = make_grid(compute_bounds(points), resolution)
    scores = classifier.predict(grid_points).reshape(resolution, resolution, -1)
    class_count = scores.shape[2]
    if class_count == 1:
        margin = scores[..., 0] - find_decision_threshold(classifier, points, targets, threshold)
        limit = np.abs(margin).max() or 1.0
        levels = np.linspace(-limit, limit, 21)
        ax = get_or_create_axes(ax)
        ax.contourf(xs, ys, margin, levels, cmap=DIVERGING_COLORMAP, alpha=0.5)
        draw_zero_contour(ax, xs, ys, margin)
    else:
        colors = [CLASS_COLORS[index % len(CLASS_COLORS)] for index in range(class_count)]
        ax = get_or_create_axes(ax)
        ax.imshow(
            scores.argmax(axis=2),
            ListedColormap(colors),
            vmin=-0.5,
            vmax=class_count - 0.5,
            extent=(xs[0], xs[-1], ys[0], ys[-1]),
            origin="lower",
            aspect="auto",
            alpha=0.25,
        )
        for index in range(class_count):
            best_other_score = np.delete(scores, index, axis=2).max(axis=2)
            draw_zero_contour(ax, xs, ys, scores[..., index] - best_other_score)
    return data(points, targets, ax=ax)


def draw_zero_contour(ax: Axes, xs: Array, ys: Array, margin: Array) -> None:
    """Draw the curve on which `margin` changes sign, if there is one."""
    if margin.min() <= 0 < margin.max():
        ax.contour(xs, ys, margin, [0], colors="#333333", linewidths=1)
