import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, plot
from micrograd_fr.training.history import History

X, t = mg.datasets.xor(20)


def test_gradients_plots_root_mean_square_of_weight_gradient(ax):
    model = nn.MLP(2, [1])
    weight, bias = model.state_dict().values()
    gradient = 2 * (X @ weight[0] + bias - t) @ X / len(X)
    actual = plot.gradients(model, X, t, ax=ax).lines[0].get_ydata()
    assert actual == pytest.approx([np.mean(gradient**2) ** 0.5])


def test_loss_plots_training_and_validation_curves():
    history = mg.fit(nn.TwoLayerTanh(), X, t, epochs=3, validation=(X, t))
    curves = [list(line.get_ydata()) for line in plot.loss(history).lines]
    assert curves == [history.loss, history.val_loss]


def test_history_displays_as_png():
    history = mg.fit(nn.TwoLayerTanh(), X, t, epochs=3, validation=(X, t))
    assert history._repr_png_().startswith(b"\x89PNG")


def get_legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().texts]


@pytest.mark.parametrize("form", ["list", "dict", "repeated_calls"])
def test_loss_compares_runs(ax, form):
    histories = [History(loss=[3, k], val_loss=[4, k], score=[0, 1]) for k in (1, 2, 3)]
    if form == "list":
        plot.loss(histories, label=["a", "_b", "run 3"], ax=ax)
    elif form == "dict":
        plot.loss(dict(zip(["a", "_b", "run 3"], histories)), ax=ax)
    else:
        for history, label in zip(histories, ["a", "_b", None]):
            plot.loss(history, label=label, ax=ax)
    assert get_legend_texts(ax) == ["a", "_b", "run 3", "validation"]
    assert [list(line.get_ydata()) for line in ax.lines[::2]] == [[3, 1], [3, 2], [3, 3]]
    assert len({line.get_color() for line in ax.lines}) == 3
    assert len(ax.figure.axes) == 2


def test_unlabeled_run_is_restyled_and_user_artists_are_kept(ax):
    plot.loss(History(loss=[2, 1], score=[0, 1]), ax=ax)
    ax.axhline(1, label="baseline")
    plot.loss([3, 2], ax=ax)
    assert get_legend_texts(ax) == ["run 1", "run 2", "baseline"]
    assert len(ax.figure.axes) == 2
    ax.clear()
    assert len(plot.loss([1, 0], ax=ax).lines) == 1


def test_wrong_number_of_labels_is_rejected():
    with pytest.raises(ValueError, match="expected 2, got 1"):
        plot.loss([History(), History()], label="a")


def test_gradients_includes_embedding():
    model = nn.Sequential(nn.Embedding(3, 2), nn.Flatten(), nn.MLP(4, [3, 1]))
    assert len(plot.gradients(model, [[0, 1], [2, 1]], [1, 0]).lines[0].get_ydata()) == 3


@pytest.mark.parametrize("step", [1, -1])
def test_zero_gradients_leave_axis_logarithmic(ax, step):
    zero_model, model = nn.MLP(2, [3, 1], init=lambda rng, nin: 0), nn.MLP(2, [3, 1], seed=0)
    for network in [model, zero_model][::step]:
        plot.gradients(network, X, t, ax=ax)
    assert ax.get_yscale() == "log"
    assert ax.get_ylim() == pytest.approx(plot.gradients(model, X, t).get_ylim())
    assert ax.collections[0].get_offsets()[:, 0].tolist() == [1, 2]
