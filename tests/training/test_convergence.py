"""The default optimizer converges on synthetic and real data. `pytest -s` prints the figures."""

import statistics

import numpy as np
import pandas as pd
import pytest

import micrograd_fr as mg
from micrograd_fr import datasets, losses, nn, optim


@pytest.mark.parametrize("batch_size", [None, 10])
@pytest.mark.parametrize("max_x", [1, 10, 30])
def test_default_optimizer_fits_straight_line(max_x, batch_size):
    x = np.linspace(0, max_x, 50)
    model = nn.Linear(1, 1)
    mg.fit(model, x, 2 * x + 1, batch_size=batch_size)
    assert model.predict(x)[:, 0] == pytest.approx(2 * x + 1, abs=0.02 * max_x)


@pytest.mark.slow
@pytest.mark.parametrize("activation", [mg.tanh, mg.relu, mg.sigmoid])
@pytest.mark.parametrize("hidden_sizes", [[100], [500], [64, 64]])
def test_default_optimizer_fits_wide_layers(hidden_sizes, activation):
    X, t = datasets.xor()
    model = nn.MLP(2, [*hidden_sizes, 1], activation)
    history = mg.fit(model, X, t, epochs=3000 if activation is mg.sigmoid else 500)
    assert mg.accuracy(model, X, t) > 0.97
    assert history.loss[-1] < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("generate_dataset", [datasets.xor, datasets.band])
def test_two_layer_tanh_converges_for_90_percent_of_seeds(generate_dataset):
    success_count = 0
    for seed in range(100):
        model = nn.TwoLayerTanh(seed=seed)
        X, t = generate_dataset(seed=seed)
        mg.fit(model, X, t, optimizer=optim.SGD(model.parameters(), 0.1, momentum=0.9))
        if mg.accuracy(model, X, t) >= 0.95:
            success_count += 1
    print(generate_dataset.__name__, success_count)
    assert success_count >= 90


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file_name", "output_count", "loss", "min_accuracy"),
    [
        ("banknote_authentication.csv", 1, losses.binary_cross_entropy_with_logits, 0.98),
        ("iris.csv", 3, losses.cross_entropy, 0.93),
    ],
)
def test_median_test_accuracy_on_real_data_reaches_minimum(
    data_directory, file_name, output_count, loss, min_accuracy
):
    frame = pd.read_csv(data_directory / file_name, header=None)
    labels, _ = pd.factorize(frame[4])
    threshold = 0 if output_count == 1 else None
    accuracies = []
    for seed in range(5):
        X_train, X_test, t_train, t_test = datasets.split(frame[[0, 1, 2, 3]], labels, seed=seed)
        X_train, X_test = datasets.standardise(X_train, X_test)
        model = nn.MLP(4, [6, output_count], seed=seed)
        mg.fit(model, X_train, t_train, loss=loss, epochs=15, batch_size=16, seed=seed)
        accuracies.append(mg.accuracy(model, X_test, t_test, threshold=threshold))
    print(file_name, accuracies)
    assert statistics.median(accuracies) >= min_accuracy


@pytest.mark.slow
def test_default_optimizer_does_not_overfit_separable_classes(data_directory):
    X, t = datasets.load_usps(data_directory / "USPS_test.txt")
    accuracies = []
    for build_optimizer in (lambda _: None, lambda weights: optim.SGD(weights, 0.1, momentum=0.9)):
        model = nn.MLP(256, [32, 10], mg.relu, seed=0)
        optimizer = build_optimizer(model.parameters())
        mg.fit(model, X[:500] / 2, t[:500], loss=losses.cross_entropy, optimizer=optimizer)
        accuracies.append(mg.accuracy(model, X[500:] / 2, t[500:]))
    assert accuracies[0] > accuracies[1] - 0.03
