"""The steps that `fit` takes, and the state in which it leaves the model."""

import numpy as np
import pandas as pd
import pytest

import micrograd_fr as mg
from micrograd_fr import datasets, losses, nn, optim
from tests.training.helpers import get_weights

X, t = datasets.xor(12)


def test_full_batch_descent_matches_numpy():
    model = nn.MLP(2, [1])
    expected_weights = np.array(get_weights(model))
    design_matrix = np.column_stack([X, np.ones(12)])
    history = mg.fit(model, X, t, epochs=5, optimizer=optim.SGD(model.parameters(), 0.1))
    assert len(history.loss) == 5
    for loss in history.loss:
        residuals = design_matrix @ expected_weights - t
        assert loss == pytest.approx(np.mean(residuals**2))
        expected_weights -= 0.1 * 2 * design_matrix.T @ residuals / 12
    assert get_weights(model) == pytest.approx(expected_weights)
    assert {parameter.grad for parameter in model.parameters()} == {0}


def test_each_epoch_visits_each_row_once_in_seeded_order():
    def record_row_orders(seed):
        visited_rows = []

        def record_target(prediction, target):
            visited_rows.append(target)
            return prediction * 0

        model = nn.MLP(1, [1])
        mg.fit(model, range(7), range(7), loss=record_target, epochs=2, batch_size=3, seed=seed)
        return visited_rows[-14:-7], visited_rows[-7:]

    first_order, second_order = record_row_orders(seed=0)
    assert sorted(first_order) == sorted(second_order) == list(range(7))
    assert first_order != second_order
    assert record_row_orders(seed=0) == (first_order, second_order)
    assert record_row_orders(seed=1) != (first_order, second_order)


def test_lists_arrays_and_data_frames_give_same_weights():
    def train_weights(inputs, targets):
        model = nn.TwoLayerTanh()
        mg.fit(model, inputs, targets, epochs=3, batch_size=5)
        return get_weights(model)

    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "t": t.astype(int)}, index=range(12, 0, -1))
    expected = train_weights(X, t)
    assert train_weights(X.tolist(), t[:, None].tolist()) == expected
    assert train_weights(frame[["a", "b"]], frame["t"]) == expected
    assert train_weights(frame[["a", "b"]].convert_dtypes(), frame[["t"]]) == expected


def test_parameters_outside_optimizer_stay_frozen():
    model = nn.TwoLayerTanh()
    initial_weights = get_weights(model)
    mg.fit(model, X, t, epochs=2, optimizer=optim.Adam(model.layers[1].parameters()))
    is_unchanged = [before == after for before, after in zip(initial_weights, get_weights(model))]
    assert is_unchanged == [True] * 6 + [False] * 3


def test_weight_decay_skips_parameter_that_loss_does_not_use(backend):
    model = nn.Linear(2, 1)
    model.unused = nn.Parameter(1.0)
    mg.fit(model, X, t, epochs=1, optimizer=optim.SGD(model.parameters(), 0.1, weight_decay=0.5))
    assert model.unused.data == 1


def test_undefined_input_gradient_does_not_stop_training():
    class SquareRootModel(nn.MLP):
        def forward(self, xs):
            return super().forward([xs[0].sqrt()])

    history = mg.fit(SquareRootModel(1, [1]), [0, 1, 4], [0, 1, 2], epochs=200)
    assert history.loss[-1] < 1e-6


def test_one_hot_targets_give_same_losses_as_class_indices(backend):
    inputs, _ = datasets.moons(30, noise=0.4)
    class_indices = np.arange(30) % 3
    loss_curves = []
    for targets in (class_indices, np.eye(3)[class_indices]):
        for compiled in (True, False):
            model = nn.MLP(2, [3], seed=0)
            history = mg.fit(
                model, inputs, targets, loss=losses.cross_entropy, epochs=3, compiled=compiled
            )
            loss_curves.append(history.loss)
    assert np.allclose(loss_curves, loss_curves[0], rtol=1e-12)


@pytest.mark.parametrize("lr", [3, 1e200])
def test_divergence_error_names_epoch_and_leaves_finite_weights(lr):
    model = nn.MLP(2, [4, 1], mg.relu)
    with pytest.raises(mg.DivergenceError, match=r"in epoch \d+.*smaller lr") as exc_info:
        mg.fit(model, 5 * X, t, optimizer=optim.SGD(model.parameters(), lr))
    assert np.isfinite(get_weights(model)).all()
    assert exc_info.value.history.loss


def test_keyboard_interrupt_leaves_last_complete_step():
    model = nn.TwoLayerTanh()
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)

    def interrupt_fourth_step(prediction, target):
        if optimizer.steps == 3:
            raise KeyboardInterrupt
        return losses.squared_error(prediction, target)

    with pytest.raises(KeyboardInterrupt) as exc_info:
        mg.fit(model, X, t, loss=interrupt_fourth_step, optimizer=optimizer, compiled=False)
    reference_model = nn.TwoLayerTanh()
    reference_optimizer = optim.SGD(reference_model.parameters(), lr=0.1, momentum=0.9)
    reference_history = mg.fit(
        reference_model, X, t, epochs=3, optimizer=reference_optimizer, compiled=False
    )
    assert exc_info.value.history.loss == reference_history.loss
    assert get_weights(model) == get_weights(reference_model)


def test_slow_divergence_warns_and_is_not_restarted():
    model = nn.Linear(1, 1, seed=0)
    optimizer = optim.SGD(model.parameters(), lr=1.1)
    with pytest.warns(UserWarning, match="diverged: the loss grew.*smaller lr"):
        history = mg.fit(model, [-1, 1], [3, 5], epochs=10, optimizer=optimizer)
    # Each step multiplies the residuals by 1 − 2 · lr.
    assert history.loss[-1] == pytest.approx(history.loss[0] * 1.2**18)


def test_callback_runs_once_per_epoch_on_unscaled_data():
    epoch_counts = []

    def record_epoch_count(history):
        epoch_counts.append(len(history.loss))

    mg.fit(nn.Linear(2, 1), 100 * X, t, epochs=5, callback=record_epoch_count)
    assert epoch_counts == [1, 2, 3, 4, 5]


def test_schedule_controls_default_optimizer():
    def train_weights(epochs):
        model = nn.TwoLayerTanh()
        mg.fit(model, X, t, epochs=epochs, schedule=lambda step: float(step < 2))
        return get_weights(model)

    assert train_weights(5) == train_weights(2) != train_weights(1)


def test_default_optimizer_learns_with_dropout():
    inputs, labels = datasets.xor()
    model = nn.Sequential(nn.Layer(2, 16, seed=0), nn.Dropout(0.2), nn.Linear(16, 1, seed=0))
    mg.fit(model, inputs, labels, epochs=200)
    assert mg.accuracy(model, inputs, labels) > 0.97
