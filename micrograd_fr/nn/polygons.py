"""A three-layer network whose weights are constructed to classify a union of convex polygons."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array, as_float_array
from micrograd_fr.engine.value import Value
from micrograd_fr.functions import sign

from .layers import MLP

_ANGLE_TOLERANCE = 1e-9  # radians


# Saved files record the name of this activation.
def threshold(a: Value) -> Value:
    """Return +1 if a ≥ 0, otherwise −1. Unlike `sign`, this puts a polygon's boundary inside."""
    return sign(sign(a) + 0.5)


def polygon_network(polygons: Iterable[ArrayLike]) -> MLP:
    """Construct a network that outputs +1 in any of the polygons, and −1 elsewhere.

    The first layer has one neuron per edge, the second computes an AND per polygon, and the third
    computes an OR. Points on an edge are inside.

    Args:
        polygons: Convex polygons. Each is a list of vertices (x1, x2), in clockwise or
            counterclockwise order.

    Returns:
        An MLP with two inputs and one output.

    Raises:
        ValueError: If `polygons` is empty, or a polygon is not convex or has no area.

    Example:
        >>> triangle = polygon_network([[(0, 0), (2, 0), (0, 2)]])
        >>> triangle.predict([(0.5, 0.5), (2, 2)]).ravel().tolist()
        [1.0, -1.0]
    """
    outlines = [
        _orient_counterclockwise(polygon, f"Polygon {index}")
        for index, polygon in enumerate(polygons)
    ]
    if not outlines:
        raise ValueError("polygons must contain at least one polygon.")
    polygon_count = len(outlines)
    edge_counts = np.array([len(vertices) for vertices in outlines])
    edge_starts = np.vstack(outlines)
    edge_ends = np.vstack([np.roll(vertices, -1, axis=0) for vertices in outlines])

    model = MLP(2, [len(edge_starts), polygon_count, 1], threshold, threshold, seed=0)
    model.load_state_dict(
        {
            # Positive to the left of each edge, which is the interior side.
            "layers.0.weight": (edge_ends - edge_starts)[:, ::-1] * [-1, 1],
            "layers.0.bias": _compute_cross_products(edge_starts, edge_ends),
            # AND: k inputs of ±1 sum to k if all are +1, and to at most k − 2 otherwise.
            "layers.1.weight": np.eye(polygon_count).repeat(edge_counts, axis=1),
            "layers.1.bias": 1 - edge_counts,
            # OR: they sum to −k only if all are −1.
            "layers.2.weight": np.ones((1, polygon_count)),
            "layers.2.bias": [polygon_count - 1],
        }
    )
    return model


def _orient_counterclockwise(polygon: ArrayLike, name: str) -> Array:
    """Check that `polygon` is convex, and return its distinct vertices counterclockwise."""
    vertices = as_float_array(polygon, name)
    if vertices.shape[1:] != (2,):
        raise ValueError(
            f"{name} must be a list of vertices (x1, x2). For a single polygon, pass [vertices]."
        )
    differs_from_previous = (vertices != np.roll(vertices, 1, axis=0)).any(axis=1)
    vertices = vertices[differs_from_previous]
    edges = np.roll(vertices, -1, axis=0) - vertices
    next_edges = np.roll(edges, -1, axis=0)
    turn_angles = np.arctan2(
        _compute_cross_products(edges, next_edges), (edges * next_edges).sum(axis=1)
    )
    orientation = np.sign(turn_angles.sum())
    turns_one_way = (orientation * turn_angles > -_ANGLE_TOLERANCE).all()
    never_reverses = (abs(turn_angles) < np.pi - _ANGLE_TOLERANCE).all()
    winds_once = np.isclose(abs(turn_angles.sum()), 2 * np.pi)
    if not (turns_one_way and never_reverses and winds_once):
        raise ValueError(
            f"{name} is not convex, or has no area. List its corners in order around it, "
            "and cut any other shape into convex pieces."
        )
    return np.flipud(vertices) if orientation < 0 else np.asarray(vertices)


def _compute_cross_products(a: Array, b: Array) -> Array:
    """Return the 2D cross product of each row of `a` with the same row of `b`."""
    return np.asarray(a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0])
