"""Bounding boxes, grids and evenly spaced indices, for plots of two-dimensional data."""

import numpy as np

from .data_validation import Array, as_count, as_examples

type Bounds = tuple[float, float, float, float]  # left, right, bottom, top

MAX_RESOLUTION = 1000
MARGIN_FRACTION = 0.12


def as_points(X: object, t: object = None) -> tuple[Array, Array]:
    """Validate a data set of two-dimensional points.

    Args:
        X: The points, of shape (n, 2).
        t: One target per point. None uses `X` as the targets.

    Returns:
        The points and the targets, as arrays.

    Raises:
        ValueError: If the data are invalid, or `X` does not have two columns.
    """
    points, targets = as_examples(X, X if t is None else t)
    if points.shape[1:] != (2,):
        raise ValueError(
            f"A two-dimensional plot needs X of shape (n, 2), got {points.shape}. "
            "Select two columns, as in X[:, :2]."
        )
    return points, targets


def compute_bounds(points: Array) -> Bounds:
    """Return the bounding box of `points`, with a margin on every side."""
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.where(high > low, MARGIN_FRACTION * (high - low), 1.0)
    left, bottom = (low - margin).tolist()
    right, top = (high + margin).tolist()
    return left, right, bottom, top


def make_grid(bounds: Bounds, resolution: int) -> tuple[Array, Array, Array]:
    """Build a regular grid.

    Args:
        bounds: The box that the grid covers.
        resolution: The number of points along each axis.

    Returns:
        The x coordinates, the y coordinates, and the resolution² points, from the bottom row up.

    Raises:
        ValueError: If `resolution` is not from 2 to MAX_RESOLUTION.
    """
    if as_count(resolution, "resolution", minimum=2) > MAX_RESOLUTION:
        raise ValueError(f"resolution must be at most {MAX_RESOLUTION}, got {resolution}.")
    left, right, bottom, top = bounds
    xs = np.linspace(left, right, resolution)
    ys = np.linspace(bottom, top, resolution)
    return xs, ys, np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)


def sample_indices(length: int, max_count: int) -> list[int]:
    """Return at most `max_count` evenly spaced indices from `range(length)`."""
    positions = np.linspace(0, length - 1, min(length, max_count))
    return [round(position) for position in positions.tolist()]
