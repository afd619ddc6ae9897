"""The options of `fit` that control the loop: resuming, schedules, early stopping, callbacks."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import datasets, nn, optim
from micrograd_fr.training import training_loop
from tests.training.helpers import eager_and_compiled, get_weights

X, t = datasets.moons(30, noise=0.4)
X_val, t_val = datasets.moons(30, noise=0.4, seed=1)


def build_model_and_optimizer(dropout):
    mg.seed(0)
    model = nn.Sequential(nn.Layer(2, 6), nn.Dropout(dropout), nn.Linear(6, 1))
    return model, optim.Adam(model.parameters(), 0.05)


@eager_and_compiled
@pytest.mark.parametrize("dropout", [0, 0.3])
def test_short_calls_and_resumed_run_match_one_long_call(backend, compiled, dropout, tmp_path):
    options = {"batch_size": 8, "schedule": lambda step: 1 - step / 100, "compiled": compiled}
    checkpoint_path = tmp_path / "checkpoint.json"
    reference_model, reference_optimizer = build_model_and_optimizer(dropout)
    model, optimizer = build_model_and_optimizer(dropout)
    mg.fit(reference_model, X, t, epochs=20, optimizer=reference_optimizer, **options)
    for epoch in range(20):
        mg.fit(model, X, t, epochs=1, optimizer=optimizer, **options)
        if epoch == 9:
            model.save(checkpoint_path, optimizer=optimizer)
            model, _ = build_model_and_optimizer(dropout)
            optimizer = optim.Adam(model.parameters())
            model.load(checkpoint_path, optimizer=optimizer)
    assert get_weights(model) == get_weights(reference_model)
    with pytest.raises(ValueError, match="that of Adam"):
        reference_model.load(checkpoint_path, optimizer=optim.SGD(reference_model.parameters()))


@eager_and_compiled
def test_schedule_and_sample_weights_match_numpy_without_shuffle(backend, compiled):
    model = nn.Linear(2, 1)
    optimizer = optim.SGD(model.parameters(), 0.1)
    sample_weight = np.arange(30) % 4
    expected_weights = np.array(get_weights(model))
    mg.fit(
        model,
        X,
        t,
        epochs=3,
        batch_size=10,
        optimizer=optimizer,
        shuffle=False,
        sample_weight=sample_weight,
        schedule=lambda step: 0.9**step,
        compiled=compiled,
    )
    design_matrix = np.column_stack([X, np.ones(30)])
    for step, batch in enumerate(np.split(np.arange(30), 3) * 3):
        residuals = design_matrix[batch] @ expected_weights - t[batch]
        weighted_residuals = residuals * sample_weight[batch] / sample_weight.mean()
        expected_weights -= 0.1 * 0.9**step * 2 * design_matrix[batch].T @ weighted_residuals / 10
    assert get_weights(model) == pytest.approx(expected_weights)
    assert optimizer.lr == 0.1


@eager_and_compiled
def test_negative_schedule_error_counts_steps_of_earlier_calls(backend, compiled):
    model = nn.Linear(2, 1)
    options = {"optimizer": optim.SGD(model.parameters(), 0.1), "compiled": compiled}
    mg.fit(model, X, t, epochs=3, batch_size=10, **options)
    with pytest.raises(ValueError, match=r"schedule\(9\) is -0.8"):
        mg.fit(model, X, t, schedule=lambda step: 1 - step / 5, **options)


@eager_and_compiled
def test_early_stopping_restores_best_weights(backend, compiled):
    model, optimizer = build_model_and_optimizer(dropout=0)
    options = {"validation": (X_val, t_val), "score": mg.accuracy, "compiled": compiled}
    history = mg.fit(model, X, t, optimizer=optimizer, patience=5, **options)
    best_index = int(np.argmin(history.val_loss))
    assert history.best_epoch == best_index + 1
    assert len(history.loss) == len(history.score) == history.best_epoch + 5 < 500
    restored_loss = np.mean((model.predict(X_val)[:, 0] - t_val) ** 2)
    assert restored_loss == pytest.approx(min(history.val_loss))
    assert history.score[best_index] == mg.accuracy(model, X, t)
    assert history.val_score[best_index] == mg.accuracy(model, X_val, t_val)


def test_callback_can_modify_model_and_optimizer_and_stop_training(backend):
    def train_with_callback(compiled):
        model, optimizer = build_model_and_optimizer(dropout=0.3)

        def modify_state(history):
            model[0].neurons[0].b.data = 0.0
            model[1].p = 0.1 * len(history.loss)
            optimizer.lr /= 2
            return len(history.loss) == 4

        history = mg.fit(model, X, t, optimizer=optimizer, callback=modify_state, compiled=compiled)
        return history.loss

    eager_losses = train_with_callback(compiled=False)
    assert train_with_callback(compiled=True) == pytest.approx(eager_losses, rel=1e-9)
    assert len(train_with_callback(compiled=None)) == 4


def test_progress_bar_is_full_after_early_stopping(capsys, monkeypatch):
    monkeypatch.setattr(training_loop, "BAR_DELAY", 0)
    history = mg.fit(nn.TwoLayerTanh(), X, t, validation=(X, -t), patience=3, compiled=False)
    epoch_count = len(history.loss)
    last_line = capsys.readouterr().err.strip().splitlines()[-1]
    assert epoch_count < 500
    assert last_line.startswith("100%")
    assert f" {epoch_count}/{epoch_count} " in last_line


def test_progress_bar_appears_only_after_delay(capsys, monkeypatch):
    monkeypatch.setattr(training_loop, "BAR_DELAY", 1e9)
    mg.fit(nn.TwoLayerTanh(), X, t, epochs=3, compiled=False)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(training_loop, "BAR_DELAY", 0)
    mg.fit(nn.TwoLayerTanh(), X, t, epochs=3, compiled=False)
    assert "3/3" in capsys.readouterr().err
