"""Compiled training matches eager training for built-in layers, losses and optimizers."""

import _thread
import itertools
import signal
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import losses, nn, optim, testing
from micrograd_fr.compiler import Executor
from tests.compiler.helpers import XOR_T as t
from tests.compiler.helpers import XOR_X as X
from tests.compiler.helpers import assert_training_matches_eager, get_weights

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.slow
@given(testing.networks(max_width=14), st.integers(1, 25))
def test_generated_network_matches_eager(model, batch_size):
    initial_state = model.state_dict()

    def reset_model():
        model.load_state_dict(initial_state)
        return model

    # The learning rate is small because an unstable run would amplify rounding differences.
    assert_training_matches_eager(
        reset_model,
        build_optimizer=lambda model: optim.SGD(model.parameters(), 0.005, 0.5),
        batch_size=batch_size,
    )


@pytest.mark.parametrize("batch_size", [1, 2, 3, 4])
def test_batch_smaller_than_simd_vector_matches_eager(batch_size):
    assert_training_matches_eager(
        lambda: nn.MLP(2, [19, 9, 1]), X[:7], t[:7], batch_size=batch_size
    )


@pytest.mark.parametrize(
    ("loss", "output_count", "output_activation", "targets"),
    [
        (losses.hinge, 1, None, t),
        (losses.perceptron, 1, None, t),
        (losses.logistic, 1, None, t),
        (losses.binary_cross_entropy, 1, mg.sigmoid, t > 0),
        (
            losses.binary_cross_entropy_with_logits,
            3,
            None,
            np.random.default_rng(0).random((21, 3)),
        ),
        (losses.cross_entropy, 3, None, np.arange(21) % 3),
        (lambda y, target: abs(y - target) ** 1.5 + mg.cos(y), 1, None, t),
    ],
)
def test_loss_with_adam_and_validation_matches_eager(
    loss, output_count, output_activation, targets
):
    assert_training_matches_eager(
        lambda: nn.MLP(2, [5, output_count], output=output_activation),
        X,
        targets,
        build_optimizer=lambda model: optim.Adam(model.parameters(), 0.01, weight_decay=0.1),
        loss=loss,
        batch_size=8,
        validation=(X[:5], targets[:5]),
    )


@pytest.mark.slow
def test_partly_frozen_wide_layer_in_several_chunks_matches_eager():
    rng = np.random.default_rng(0)
    assert_training_matches_eager(
        lambda: nn.MLP(300, [5, 1]),
        rng.normal(size=(150, 300)),
        rng.normal(size=150),
        build_optimizer=lambda model: optim.SGD(model.parameters()[::-2], 0.01),
        epochs=1,
    )


def test_frozen_output_layer_matches_eager():
    assert_training_matches_eager(
        lambda: nn.MLP(2, [3, 1]),
        build_optimizer=lambda model: optim.SGD(model.layers[0].parameters(), 0.1),
    )


def test_convolutional_network_matches_eager():
    def build_model():
        return nn.Sequential(
            nn.Conv1D(3, 2, 5, seed=0),
            nn.MaxPool1D(2),
            nn.ReLU(),
            nn.Conv1D(2, 5, 2, seed=1),
            nn.Flatten(),
            nn.Linear(6, 1, seed=2),
        )

    signals = np.random.default_rng(0).integers(-1, 2, (21, 10, 2))
    assert_training_matches_eager(build_model, signals, batch_size=6)


class CustomUpdateSGD(optim.SGD):
    @staticmethod
    def update(weight, grad, first_moment, second_moment, step, settings):
        return weight - settings[0] * np.tanh(grad) / step, first_moment + grad, second_moment


class PerParameterScheduleSGD(optim.SGD):
    def settings(self):
        return np.linspace(0, 0.3, len(self.parameters)) / (1 + self.steps), 0.5, 0.0


@pytest.mark.parametrize("optimizer_class", [CustomUpdateSGD, PerParameterScheduleSGD])
def test_optimizer_subclass_matches_eager(optimizer_class):
    assert_training_matches_eager(
        nn.TwoLayerTanh,
        build_optimizer=lambda model: optimizer_class(model.parameters(), 0.1),
        batch_size=4,
    )


@pytest.fixture
def default_sigint_handler():
    """Install Python's SIGINT handler, which a background job does not have."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.slow
@pytest.mark.usefixtures("default_sigint_handler")
def test_keyboard_interrupt_leaves_weights_of_a_complete_step(monkeypatch):
    model = nn.MLP(2, [8, 1], seed=0)
    optimizer = optim.SGD(model.parameters(), 1e-4)
    set_weights = Executor.set_weights
    call_numbers = itertools.count(1)
    has_trained = threading.Event()

    def set_weights_and_notify(executor, weights):
        if next(call_numbers) == 3:  # The trainer calls this before each run of steps.
            has_trained.set()
        set_weights(executor, weights)

    def interrupt_training():
        if has_trained.wait(timeout=300):
            _thread.interrupt_main()

    monkeypatch.setattr(Executor, "set_weights", set_weights_and_notify)
    threading.Thread(target=interrupt_training, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        mg.fit(model, X, t, epochs=3 * 10**7, optimizer=optimizer, progress=False)
    assert optimizer.steps > 0

    reference = nn.MLP(2, [8, 1], seed=0)
    reference_optimizer = optim.SGD(reference.parameters(), 1e-4)
    mg.fit(reference, X, t, epochs=optimizer.steps, optimizer=reference_optimizer, compiled=True)
    assert get_weights(model) == get_weights(reference)
