"""Assertions and utilities that the compiler's tests share."""

import os
import subprocess
import sys

import pytest

import micrograd_fr as mg
from micrograd_fr import optim

XOR_X, XOR_T = mg.datasets.xor(21)
MOONS_X, MOONS_T = mg.datasets.moons(24)

# Large enough that the cost model selects Numba.
TRAINING_SCRIPT = """
import sys
import micrograd_fr as mg

X, t = mg.datasets.moons(2000)
losses = []
for compiled in (True, False):
    model = mg.nn.MLP(2, [13, 6, 1], seed=0)
    sgd = mg.optim.SGD(model.parameters(), 0.005)
    losses += mg.fit(model, X, t, epochs=1, batch_size=4, optimizer=sgd, compiled=compiled).loss
assert abs(losses[0] - losses[1]) < 1e-9, losses
"""
JIT_SCRIPT = """
assert mg.jit(mg.grad(mg.sin))(0) == 1
assert mg.jit(mg.exp).map([0])[0] == 1
"""
PRINT_WHETHER_NUMBA_RAN = """
print("micrograd_fr.compiler.backends.numba.executor" in sys.modules)
"""


def run_script(source, **environment):
    """Run `source` in a new process. Return its stdout, and whether it compiled a kernel."""
    process = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", source],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip(), "compiling" in process.stderr


def get_weights(model):
    return [parameter.data for parameter in model.parameters()]


def trace_at(function, *arguments):
    """Return `mg.jit(function)`, already traced at `arguments`."""
    jitted = mg.jit(function)
    jitted(*arguments)
    return jitted


def build_sgd(model):
    return optim.SGD(model.parameters(), 0.05, 0.9, 0.01)


def assert_training_matches_eager(
    build_model, X=XOR_X, t=XOR_T, build_optimizer=build_sgd, epochs=2, **fit_options
):
    """Compare losses, weights, optimizer state and predictions for compiled=True and False."""

    def train(compiled):
        mg.seed(0)
        model = build_model()
        optimizer = build_optimizer(model)
        for _ in range(2):  # The second call resumes from the state that the first one left.
            history = mg.fit(
                model, X, t, epochs=epochs, optimizer=optimizer, compiled=compiled, **fit_options
            )
        return [
            *history.loss,
            *history.val_loss,
            *get_weights(model),
            *optimizer.state.ravel(),
            optimizer.steps,
            *model.predict(X * 2, compiled).ravel(),
        ]

    actual = train(compiled=True)
    expected = train(compiled=False)
    assert actual == pytest.approx(expected, rel=1e-10, abs=1e-12)
