"""The Playground on the user's `X` and `t`."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr.widgets import Playground
from tests.widgets.playground.helpers import CLUSTERS, LABELS, UNSCALED_CLUSTERS


@pytest.mark.parametrize(
    "t",
    [
        pytest.param(LABELS, id="indices"),
        pytest.param(LABELS > 0, id="booleans"),
        pytest.param(np.where(LABELS, 1, 0), id="binary"),
        pytest.param(np.where(LABELS, 1, -1), id="signed"),
        pytest.param(np.eye(3)[LABELS], id="one_hot"),
    ],
)
def test_model_classifies_unscaled_points(t):
    playground = Playground(UNSCALED_CLUSTERS, t, lr=0.1)
    playground.step(100)
    assert mg.accuracy(playground.model, UNSCALED_CLUSTERS, t) == 1
    _, _, _, top = playground._scene["bounds"]
    assert top > 1000


@pytest.mark.parametrize("classes", [[1, 2, 3], ["setosa", "versicolor", "virginica"]])
def test_each_distinct_label_gets_one_output(classes):
    playground = Playground(CLUSTERS, np.array(classes)[LABELS], lr=0.1)
    playground.step(100)
    assert playground._scene["class_names"] == list(map(str, classes))
    assert (playground.model.predict(CLUSTERS).argmax(axis=1) == LABELS).all()
    assert playground.classes == classes
    targets = playground.encode_labels(np.array(classes)[LABELS])
    assert mg.accuracy(playground.model, CLUSTERS, targets) == 1
    with pytest.raises(ValueError, match="label 7"):
        playground.encode_labels([7])


@pytest.mark.slow
def test_regression_predicts_in_units_of_targets():
    prices = 1e5 + 100 * UNSCALED_CLUSTERS[:, 1]
    playground = Playground(UNSCALED_CLUSTERS, prices)
    playground.step(200)
    assert playground.model.predict(UNSCALED_CLUSTERS)[:, 0] == pytest.approx(prices, rel=0.03)


def test_noise_is_relative_to_standard_deviation_and_keeps_epoch():
    playground = Playground(UNSCALED_CLUSTERS, LABELS)
    playground.step(3)
    noiseless_points = playground._session.X
    assert sorted(noiseless_points.tolist()) == sorted(UNSCALED_CLUSTERS.tolist())
    playground.noise = 0.5
    noise = playground._session.X - noiseless_points
    assert noise.std(axis=0) == pytest.approx(0.5 * UNSCALED_CLUSTERS.std(axis=0), rel=0.3)
    assert playground._frame["epoch"] == 3


def test_three_columns_are_rejected():
    with pytest.raises(ValueError, match=r"\(n, 2\)"):
        Playground(np.ones((8, 3)), np.ones(8))


@pytest.mark.slow
@pytest.mark.parametrize("t", [[0, 1, 1, 0], [-1, 1, 1, -1]])
def test_every_row_of_truth_table_is_learnt(t):
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    playground = Playground(X, t)
    playground.step(500)
    assert playground.test_share == 0
    assert playground.history.val_loss == []
    assert mg.accuracy(playground.model, X, t) == 1


def test_color_bar_labels_are_distinct_far_from_zero():
    playground = Playground(CLUSTERS, 6.52 + 1e-4 * CLUSTERS[:, 0])
    assert len(set(playground._frame["colorbar_labels"])) == 3
