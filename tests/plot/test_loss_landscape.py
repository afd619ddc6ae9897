import math

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, plot

X, t = mg.datasets.xor(20)


def test_landscape_draws_trajectory_and_leaves_weights_unchanged(ax):
    model = nn.TwoLayerTanh()
    history = mg.fit(model, X, t, epochs=5, keep_weights=True)
    plot.landscape(model, X, t, ["w11", model.w23], history=history, resolution=4, ax=ax)
    assert ax.lines[0].get_xydata() == pytest.approx(np.array(history.weights)[:, [0, 7]])
    assert [p.data for p in model.parameters()] == history.weights[-1].tolist()


def test_default_plane_shows_every_point_of_trajectory():
    model = nn.TwoLayerTanh()
    history = mg.fit(model, X, t, epochs=5, keep_weights=True)
    trajectory = plot.landscape(model, X, t, history=history, resolution=3).lines[0]
    assert len(trajectory.get_xdata()) == 6


def test_landscape_rejects_history_without_weights():
    model = nn.TwoLayerTanh()
    with pytest.raises(ValueError, match="keep_weights"):
        plot.landscape(model, X, t, history=mg.fit(model, X, t, epochs=1))


def test_landscape_rejects_repeated_weight():
    with pytest.raises(ValueError, match="two different"):
        plot.landscape(nn.TwoLayerTanh(), X, t, ["w11", "w11"])


def test_landscape_defaults_to_loss_of_history():
    model = nn.Linear(2, 1, seed=0)
    history = mg.fit(model, X, t, loss=mg.losses.logistic, epochs=3, keep_weights=True)
    default_max, logistic_max, squared_max = (
        plot.landscape(model, X, t, history=history, resolution=3, loss=loss).collections[0].zmax
        for loss in (None, mg.losses.logistic, mg.losses.squared_error)
    )
    assert default_max == logistic_max != squared_max


@pytest.mark.parametrize("weights", [None, ["w11", "w21"]])
@pytest.mark.parametrize("is_one_call", [True, False])
def test_runs_share_one_surface_legend_and_color_bar(ax, weights, is_one_call):
    models = [nn.TwoLayerTanh(seed=seed) for seed in range(3)]
    histories = [mg.fit(model, X, t, epochs=3, keep_weights=True) for model in models]
    if is_one_call:
        plot.landscape(models[0], X, t, weights, history=histories, resolution=3, ax=ax)
    else:
        for model, history in zip(models, histories):
            plot.landscape(model, X, t, weights, history=history, resolution=3, ax=ax)
    assert (len(ax.figure.axes), len(ax.collections)) == (2, 1)
    assert [text.get_text() for text in ax.get_legend().texts] == ["run 1", "run 2", "run 3"]
    assert len({line.get_color() for line in ax.lines[:3]}) == 3
    if weights:
        assert ax.lines[2].get_xydata() == pytest.approx(np.array(histories[2].weights)[:, :2])


@pytest.mark.parametrize(
    "f",
    [lambda x, y: math.tanh(x) + y, lambda x, y: x.tanh() + y, lambda x, y: np.tanh(x) + y],
)
def test_function_is_plotted_with_trajectories(f):
    paths = {"a": [(0, 1), (1, 1), (math.inf, 0)], "b": np.array([[1.0, 0.0], [0.0, 0.0]])}
    ax = plot.landscape(f, history=paths, bounds=(-1, 2, 0, 3), resolution=4)
    assert ax.collections[0].zmax == pytest.approx(math.tanh(2) + 3)
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [1, 1]]


def test_function_may_be_undefined_in_part_of_plot():
    ax = plot.landscape(lambda x, y: math.log(x) + y**0.5, bounds=(-1, 1, -4, 4), resolution=5)
    assert ax.collections[0].zmax == 2


def test_another_surface_on_same_axes_is_rejected(ax):
    plot.landscape(lambda x, y: x * y, history=[(0, 0), (1, 1)], resolution=3, ax=ax)
    with pytest.raises(ValueError, match="another surface"):
        plot.landscape(lambda x, y: x + y, resolution=3, ax=ax)
    assert len(ax.lines) == 1


def test_model_without_data_is_rejected():
    with pytest.raises(TypeError, match=r"landscape\(model, X, t\)"):
        plot.landscape(nn.TwoLayerTanh())
