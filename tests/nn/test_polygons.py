"""polygon_network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from micrograd_fr.nn import polygon_network

POINTS = np.random.default_rng(0).uniform(-3, 3, (60, 2))

INVALID_POLYGONS = {
    "concave": [(0, 0), (2, 0), (1, 0.5), (2, 2), (0, 2)],
    "self-intersecting": [(0, 0), (1, 1), (1, 0), (0, 1)],
    "pentagram": [(np.cos(0.8 * np.pi * k), np.sin(0.8 * np.pi * k)) for k in range(5)],
    "collinear": [(0, 0), (1, 1), (2, 2)],
    "segment": [(0, 0), (1, 1)],
    "point": [(1, 1)],
}


@st.composite
def convex_polygons(draw):
    """Vertices on a circle, in clockwise or counterclockwise order."""
    angles = draw(st.sets(st.integers(0, 359), min_size=3, max_size=7))
    is_clockwise = draw(st.booleans())
    radius = draw(st.floats(0.5, 3))
    center = draw(st.floats(-2, 2))
    vertices = radius * np.exp(1j * np.radians(sorted(angles, reverse=is_clockwise))) + center
    return np.column_stack([vertices.real, vertices.imag])


@pytest.mark.slow
@given(st.lists(convex_polygons(), min_size=1, max_size=3))
def test_classification_matches_matplotlib(polygons):
    is_inside = np.any([Path(polygon).contains_points(POINTS) for polygon in polygons], axis=0)
    expected = np.where(is_inside, 1, -1)
    assert (polygon_network(polygons).predict(POINTS)[:, 0] == expected).all()


def test_points_on_a_shared_edge_are_inside():
    lower_half = [(0, 0), (0.3, 0), (0.6, 0), (0.6, 0.7), (0, 0)]
    upper_half = [(0, 0), (0, 0.7), (0.6, 0.7)]
    diagonal = np.linspace(0, 0.99, 50)[:, None] * [0.6, 0.7]
    assert (polygon_network([lower_half, upper_half]).predict(diagonal) == 1).all()


@pytest.mark.parametrize("vertices", INVALID_POLYGONS.values(), ids=INVALID_POLYGONS)
def test_non_convex_or_degenerate_polygon_is_rejected(vertices):
    with pytest.raises(ValueError, match="Polygon 1 is not convex"):
        polygon_network([[(0, 0), (1, 0), (0, 1)], vertices])
