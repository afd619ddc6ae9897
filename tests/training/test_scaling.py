"""With no optimizer, `fit` learns unscaled data, or refuses them before training."""

import warnings

import numpy as np
import pandas as pd
import pytest

import micrograd_fr as mg
from micrograd_fr import datasets, losses, nn, optim
from micrograd_fr.training.objective import Objective
from micrograd_fr.training.run_diagnostics import compute_baseline_loss
from tests.training.helpers import get_weights

U = np.random.default_rng(0).uniform(0, 1, (96, 4))
PAIR = U[:, :2]
T = PAIR @ [2, 3]

LEARNABLE = {
    "column up to 20": (PAIR * [20, 1], T),
    "column up to 500": (PAIR * [500, 1], T),
    "column up to 0.0002": (PAIR * [2e-4, 1], T),
    "columns from 0.001 to 100": (U * [0.001, 1, 10, 100], U.sum(axis=1)),
    "two columns up to 100": (PAIR * 100, T),
    "offset column": (PAIR + np.array([2.3, 0]), T),
    "constant column": (np.column_stack([PAIR, np.ones(96)]), T),
    "targets up to 5000": (PAIR, 1000 * T),
    "targets up to 0.05": (PAIR, 0.01 * T),
    "offset targets": (PAIR, T + 100),
}

UNLEARNABLE = {
    "large column": (PAIR * [1, 1e4], T, r"X .* column 1 \(from .*nn\.Standardise"),
    "tiny column": (PAIR * [1e-6, 1], T, "X .* column 0"),
    "years": (pd.DataFrame({"year": 2000 + 20 * U[:, 0], "b": U[:, 1]}), T, "column 'year'"),
    "offset column": (PAIR * [1, 0.001] + [0, 1], T, "X .* column 1"),
    "four saturating columns": (100 * U, T, "column 3"),
    "tiny targets": (PAIR, 1e-4 * T, r"t is .* column 0 .*standardise\(t\)"),
    "large targets": (PAIR, 1e5 * T, r"standardise\(t\)"),
    "offset targets": (PAIR, T + 1000, r"standardise\(t\)"),
}


def compute_r_squared(model, X, t):
    return 1 - np.mean((model.predict(X)[:, 0] - t) ** 2) / np.var(t)


class Wrapper(nn.Module):
    def __init__(self, input_factor):
        self.input_factor = input_factor
        self.network = nn.MLP(2, [8, 1], seed=0)

    def forward(self, xs):
        return self.network.forward([self.input_factor * x for x in xs])


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [None, 32])
@pytest.mark.parametrize("name", LEARNABLE)
def test_default_optimizer_learns_data_within_limits(name, batch_size):
    X, t = LEARNABLE[name]
    for activation in (mg.tanh, mg.relu):
        model = nn.MLP(X.shape[1], [8, 1], activation, seed=0)
        mg.fit(model, X, t, batch_size=batch_size)
        assert compute_r_squared(model, X, t) > 0.95


@pytest.mark.parametrize("target_scale", [1e-5, 1, 1e6])
@pytest.mark.parametrize("input_scale", [1e-6, 1, 1e6])
def test_linear_model_learns_straight_line_of_extreme_scale(input_scale, target_scale):
    x, t = input_scale * (U[:, 0] + 0.5), target_scale * (3 * U[:, 0] + 2)
    model = nn.Linear(1, 1, seed=0)
    mg.fit(model, x, t)
    assert compute_r_squared(model, x, t) > 0.999


@pytest.mark.parametrize("name", UNLEARNABLE)
def test_data_outside_limits_are_refused_before_training(name):
    X, t, message = UNLEARNABLE[name]
    model = nn.MLP(X.shape[1], [8, 1])
    initial_weights = get_weights(model)
    with pytest.raises(ValueError, match=message):
        mg.fit(model, X, t, callback=pytest.fail)
    assert get_weights(model) == initial_weights

    scaled_model = nn.Sequential(nn.Standardise(X), model)
    history = mg.fit(scaled_model, X, datasets.standardise(t), epochs=100)
    assert history.loss[-1] < 0.05


def test_explicit_optimizer_is_never_refused():
    model = nn.MLP(2, [8, 1])
    assert mg.fit(model, 1e4 * PAIR, T, epochs=1, optimizer=optim.Adam(model.parameters())).loss


def test_nearly_constant_pixel_is_not_refused():
    images = np.random.default_rng(0).uniform(-1, 1, (20, 64))
    images[:, 0] = np.linspace(-1, -0.999, 20)
    assert mg.fit(nn.MLP(64, [2, 1]), images, T[:20], epochs=1).loss


def test_module_that_scales_its_inputs_is_trained_without_warning():
    model = Wrapper(input_factor=1e-6)
    with warnings.catch_warnings(action="error"):
        mg.fit(model, 1e6 * PAIR, T, epochs=100)
    assert compute_r_squared(model, 1e6 * PAIR, T) > 0.95


def test_module_that_fails_on_unscaled_inputs_warns():
    with pytest.warns(UserWarning, match=r"learned little.*column 0.*nn\.Standardise"):
        mg.fit(Wrapper(input_factor=1), PAIR + 1e6, T, epochs=50)


def test_explicit_optimizer_that_fails_on_unscaled_inputs_warns():
    model = nn.MLP(2, [8, 2], seed=0)
    options = {"loss": losses.cross_entropy, "optimizer": optim.SGD(model.parameters(), 0.1)}
    with pytest.warns(UserWarning, match="learned little.*column 1"):
        mg.fit(model, PAIR * [1, 1e4], (U[:, 0] > 0.5).astype(int), epochs=50, **options)


@pytest.mark.parametrize(
    ("loss", "t", "output_count"),
    [
        (losses.squared_error, [[0, 1], [3, 1], [1, 7]], 2),
        (losses.hinge, [1, 1, -1], 1),
        (losses.logistic, [1, 1, -1], 1),
        (losses.binary_cross_entropy_with_logits, [1, 0, 0.25], 1),
        (losses.cross_entropy, [0, 1, 1], 2),
        (losses.cross_entropy, [[1, 0], [0, 1], [0.25, 0.75]], 2),
    ],
)
def test_baseline_loss_equals_loss_of_trained_bias(loss, t, output_count):
    model = nn.Linear(1, output_count)
    history = mg.fit(model, [0, 0, 0], t, loss=loss, optimizer=optim.Rprop(model.parameters()))
    baseline = compute_baseline_loss(Objective(model, loss, [0, 0, 0], t))
    assert baseline == pytest.approx(history.loss[-1], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [None, 32])
def test_default_optimizer_classifies_unscaled_columns(batch_size):
    X, labels = PAIR * [0.001, 100], (U[:, 0] > U[:, 1]).astype(int)
    model = nn.MLP(2, [8, 2], seed=0)
    mg.fit(model, X, labels, loss=losses.cross_entropy, batch_size=batch_size)
    assert mg.accuracy(model, X, labels) > 0.95
