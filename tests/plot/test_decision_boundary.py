import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, plot

X, t = mg.datasets.xor(20)


def test_binary_boundary_is_where_output_is_zero(ax):
    model = nn.Linear(2, 1)
    model.load_state_dict({"weight": [[1, 2]], "bias": [0.5]})
    assert plot.boundary(model, X, t, resolution=20, ax=ax) is ax
    _, contour, *scatters = ax.collections
    assert contour.get_paths()[0].vertices @ [1, 2] == pytest.approx(-0.5)
    assert sum(len(scatter.get_offsets()) for scatter in scatters) == len(X)


def test_multiclass_boundary_shows_argmax(ax):
    model = nn.MLP(2, [3])
    plot.boundary(model, X, np.arange(20) % 3, resolution=10, ax=ax)
    left, _, bottom, _ = ax.images[0].get_extent()
    assert ax.images[0].get_array()[0, 0] == model.predict([[left, bottom]]).argmax()


def test_data_rejects_three_columns():
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        plot.data(np.ones((4, 3)), np.ones(4))
