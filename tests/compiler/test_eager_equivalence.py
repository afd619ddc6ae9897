"""compiled=None gives the results of compiled=False for functions with state or side effects."""

import time
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import losses, nn, optim
from tests.compiler.helpers import MOONS_T as t
from tests.compiler.helpers import MOONS_X as X
from tests.compiler.helpers import get_weights
from tests.compiler.stateful_models import (
    CALLERS,
    STATE_KINDS,
    STATE_LOCATIONS,
    build_stateful_model,
)


def assert_default_matches_eager(build_model_and_loss, epochs=3, **fit_options):
    def train(compiled):
        model, loss = build_model_and_loss()
        history = mg.fit(model, X, t, loss=loss, epochs=epochs, compiled=compiled, **fit_options)
        return [
            *history.loss,
            *model.predict(X, compiled).ravel(),
            mg.mean_loss(model, X, t, loss=loss, compiled=compiled).data,
            *model.predict(X, compiled).ravel(),
            *get_weights(model),
        ]

    actual = train(compiled=None)
    expected = train(compiled=False)
    assert actual == pytest.approx(expected, rel=1e-9, abs=1e-12)


@pytest.mark.slow
@given(
    kind=st.sampled_from(list(STATE_KINDS)),
    location=st.sampled_from(list(STATE_LOCATIONS)),
    caller=st.sampled_from(list(CALLERS)),
    seed=st.integers(0, 99),
)
def test_generated_stateful_model_matches_eager(kind, location, caller, seed):
    build = partial(build_stateful_model, kind, location, caller, seed)
    assert_default_matches_eager(build, batch_size=8)


@pytest.mark.parametrize("kind", STATE_KINDS)
def test_each_kind_of_state_matches_eager(kind):
    assert_default_matches_eager(partial(build_stateful_model, kind, "attribute", "forward"))


@pytest.mark.slow
@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("location", STATE_LOCATIONS)
def test_rng_in_each_location_matches_eager(location, caller):
    assert_default_matches_eager(partial(build_stateful_model, "numpy rng", location, caller))


def test_clock_is_read_for_every_row():
    model = nn.MLP(1, [1], output=lambda a: a * 0 + time.perf_counter_ns())
    assert len(set(model.predict(np.zeros(5000)).ravel())) > 100
    with pytest.raises(mg.CompileError, match="perf_counter_ns"):
        model.predict([0], compiled=True)


def test_print_prevents_compilation_only_when_it_executes(capsys):
    class LoggingModel(nn.Module):
        verbose = False

        def forward(self, xs):
            assert len(xs) == 1
            if self.verbose:
                print("row")
            return xs

    model = LoggingModel()
    model.predict([1, 2, 3], compiled=True)
    model.verbose = True
    model.predict([1, 2, 3])
    assert capsys.readouterr().out == "row\n" * 3


def test_equality_of_values_linked_to_inputs_only_by_tracing_matches_eager():
    a, b = nn.Parameter(1), nn.Parameter(1)
    model = nn.MLP(1, [1], output=lambda y: y * (a * (y > 9) == b * (y > 8)))
    assert (model.predict(X[:, :1]) == model.predict(X[:, :1], compiled=False)).all()


def test_loss_that_counts_its_calls_matches_eager():
    def build_model_and_loss():
        model = nn.MLP(2, [3, 1], seed=0)
        call_count = 0

        def loss(y, target):
            nonlocal call_count
            call_count += 1
            decay = 0.1 if call_count > 10 * len(X) else 0.0
            return (y - target) ** 2 + decay * sum(p * p for p in model.parameters())

        return model, loss

    assert_default_matches_eager(build_model_and_loss, epochs=14)


def test_module_that_logs_its_inputs_receives_each_row_once():
    class InputLogger(nn.Module):
        def __init__(self):
            self.inputs = []

        def forward(self, xs):
            self.inputs.append(xs[0])
            return xs

    model = InputLogger()
    model.predict(np.arange(10_000))
    assert [x.data for x in model.inputs] == list(range(10_000))


class ClippedSGD(optim.SGD):
    def settings(self):
        return self.lr / (1 + max(abs(p.grad) for p in self.parameters)), 0.0, 0.0


class DecayingGradSGD(optim.SGD):
    def zero_grad(self):
        for parameter in self.parameters:
            parameter.grad *= 0.5


class SoftSignSGD(optim.SGD):
    def step(self):
        for parameter in self.parameters:
            parameter.data -= self.lr * np.tanh(parameter.grad)


@pytest.mark.parametrize("optimizer_class", [ClippedSGD, DecayingGradSGD, SoftSignSGD, optim.SGD])
@pytest.mark.parametrize("loss_reads_optimizer", [False, True])
def test_optimizer_overrides_and_state_match_eager(optimizer_class, loss_reads_optimizer):
    def train(compiled):
        model = nn.MLP(2, [4, 1], seed=0)
        optimizer = optimizer_class(model.parameters(), 0.1)

        def decaying_loss(y, target):
            return (y - target) ** 2 / (1 + optimizer.steps)

        history = mg.fit(
            model,
            X,
            t,
            loss=decaying_loss if loss_reads_optimizer else losses.hinge,
            epochs=3,
            batch_size=10,
            optimizer=optimizer,
            validation=(X, t),
            compiled=compiled,
        )
        return [*history.loss, *history.val_loss, *get_weights(model)]

    expected = pytest.approx(train(compiled=False), rel=1e-9)
    assert train(compiled=None) == expected
    assert train(compiled=True) == expected
