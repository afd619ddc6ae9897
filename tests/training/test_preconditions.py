"""Invalid arguments of `fit` raise an error that locates the problem."""

import math

import numpy as np
import pandas as pd
import pytest

import micrograd_fr as mg
from micrograd_fr import datasets, losses, nn, optim
from tests.training.helpers import get_weights

X, t = datasets.moons(30, noise=0.4)
ROWS = [[0, 1], [1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("inputs", "targets", "options", "message"),
    [
        ([[0, 1], [1, None], [1, 1]], [1, 1, 1], {}, "row 1, column 1 .* is missing"),
        (pd.DataFrame({"a": [1, 2], "b": [3, None]}), [1, 1], {}, "row 1, column 'b' .* missing"),
        (np.ma.masked_equal(ROWS, 0), [1, 1, 1], {}, "row 0, column 0 .* missing"),
        ([[0, 1], [1, 0], ["?", 1]], [1, 1, 1], {}, r"row 2, column 0 .* text '\?'"),
        (ROWS, ["a", "b", "a"], {}, "t, row 0 .* text"),
        (ROWS, [1, math.inf, 1], {}, "row 1 .* infinite"),
        ([[0, 1], [1], [1, 1]], [1, 1, 1], {}, "row 1 .* same number"),
        (ROWS, [1, 1], {}, "3 rows but t has 2"),
        ([], [], {}, "empty"),
        ([[1, 2, 3]], [1], {}, "expects 2 inputs, got 3"),
        (ROWS, [1, 1, 2], {}, "row 2 .* ends in tanh"),
        (ROWS, [1, -1, 0], {"loss": losses.hinge}, "row 2 .* labels −1 and"),
        (ROWS, [1, -1, 0.5], {"loss": lambda score, y: losses.logistic(score, y) + 1}, "row 2"),
        (ROWS, [1, 0, 1], {"loss": losses.binary_cross_entropy}, "sigmoid"),
        (ROWS, [1, 0, 1], {"loss": losses.cross_entropy}, "one score per class"),
        (ROWS, [1, 1, 1], {"validation": (ROWS, [1, 1, 5])}, "validation t, row 2"),
        (ROWS, [1, 1, 1], {"batch_size": 0}, "batch_size must be at least 1"),
    ],
)
def test_invalid_data_raise_before_any_weight_changes(inputs, targets, options, message):
    model = nn.TwoLayerTanh()
    with pytest.raises(ValueError, match=message):
        mg.fit(model, inputs, targets, **({"batch_size": 1} | options))
    assert get_weights(model) == get_weights(nn.TwoLayerTanh())


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"x": ["12,3"]}, 'decimal=","'), ({"x;y": ["12;3"]}, 'sep=";"')],
)
def test_misparsed_csv_error_suggests_read_csv_option(columns, message):
    with pytest.raises(ValueError, match=message):
        mg.fit(nn.Linear(1, 1), pd.DataFrame(columns), [1])


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"patience": 3}, TypeError, "Pass validation="),
        ({"schedule": 0.5}, TypeError, "schedule must be a function"),
        ({"sample_weight": [1, 2]}, ValueError, "each of the 30 rows"),
        ({"sample_weight": [-1] * 30}, ValueError, "none negative"),
    ],
)
def test_invalid_option_raises(options, error_type, message):
    with pytest.raises(error_type, match=message):
        mg.fit(nn.Linear(2, 1), X, t, **options)


def test_optimizer_of_another_model_raises():
    optimizer = optim.SGD(nn.TwoLayerTanh().parameters())
    with pytest.raises(ValueError, match="another model"):
        mg.fit(nn.TwoLayerTanh(), X, t, optimizer=optimizer)


def test_softmax_before_cross_entropy_raises(backend):
    model = nn.Sequential(nn.Linear(2, 3), nn.Softmax())
    with pytest.raises(ValueError, match=r"Leave nn\.Softmax\(\) out"):
        mg.fit(model, X, np.arange(30) % 3, loss=losses.cross_entropy, epochs=3)


def test_softmax_of_single_output_raises(backend):
    with pytest.raises(ValueError, match="always 1"):
        mg.fit(nn.Sequential(nn.Linear(2, 1), nn.Softmax()), X, t > 0)


@pytest.mark.parametrize("compiled", [None, False])
@pytest.mark.parametrize("batch_size", [None, 1, 2])
def test_loss_is_called_once_for_each_real_row(compiled, batch_size):
    targets = []

    def loss(prediction, target):
        targets.append(target)
        return (prediction - target) ** 2

    options = {"loss": loss, "batch_size": batch_size, "compiled": compiled}
    mg.fit(nn.Linear(2, 1), ROWS, [1, 2, 3], epochs=2, validation=(ROWS[:1], [4]), **options)
    assert sorted(targets[:3]) == sorted(targets[4:7]) == [1, 2, 3]
    assert targets[3::4] == [4, 4]
    assert len(targets) == 8


def test_repeated_fit_without_optimizer_draws_new_dropout_masks():
    def collect_losses():
        model = nn.Sequential(nn.Dropout(), nn.Linear(2, 1, seed=0))
        options = {"epochs": 1, "schedule": lambda _: 0}
        return [mg.fit(model, X, t, **options).loss[0] for _ in range(3)]

    first_losses = collect_losses()
    assert len(set(first_losses)) == 3
    assert collect_losses() == first_losses


UNRELATED_MODEL = nn.MLP(2, [3, 1])


@pytest.mark.slow
def test_module_with_a_fitted_scaler_trains_beside_an_unrelated_model():
    from sklearn.preprocessing import StandardScaler

    class Scaled(nn.Module):
        def __init__(self):
            self.scaler = StandardScaler().fit(X)
            self.linear = nn.Linear(2, 1)

        def forward(self, xs):
            return self.linear(list((np.array(xs) - self.scaler.mean_) / self.scaler.scale_))

    history = mg.fit(Scaled(), X, t, epochs=20, compiled=True)
    assert history.loss[-1] < history.loss[0]


def test_refused_fit_does_not_record_column_names():
    model = nn.Linear(1, 1)
    with pytest.raises(ValueError, match="expects 1 inputs"):
        mg.fit(model, pd.DataFrame({"a": [0, 1], "b": [1, 0]}), [0, 1])
    mg.fit(model, pd.DataFrame({"a": [0, 1]}), [0, 1], epochs=1)
