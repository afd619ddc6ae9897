"""An optimizer skips the same weights in compiled code as in eager mode."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim
from micrograd_fr.compiler.graph_conversion import create_trace
from micrograd_fr.compiler.program import build_program
from tests.compiler.helpers import assert_training_matches_eager, get_weights

# Two indices from 0 to 2, and a real number.
_rng = np.random.default_rng(0)
X = np.column_stack([_rng.integers(3, size=(14, 2)), _rng.normal(size=14)])
TARGETS = _rng.normal(size=14)


class Model(nn.Module):
    def __init__(self, function):
        self.function = function
        self.a, self.b, self.c = nn.Parameter(0.3), nn.Parameter(-0.6), nn.Parameter(0.9)
        self.rows = [nn.ParameterArray([0.1 * k, 1.0 - k]) for k in range(3)]
        self.table = [[nn.Parameter(0.2 * k + j) for j in range(2)] for k in range(3)]
        self.experts = [nn.Linear(3, 8) for _ in range(3)]
        self.embedding = nn.Embedding(3, 2)
        self.gain = nn.Parameter(0.5)

    def forward(self, xs):
        return [self.gain * self.function(self, *xs)]


def build_optimizer(model):
    return optim.SGD(model.parameters(), 0.001, momentum=0.5, weight_decay=0.1)


def select_expert(m, i, j, x):
    return mg.total(mg.take([expert([i, j, x]) for expert in m.experts], i))


UNCONDITIONAL_FUNCTIONS = {
    "greater": lambda m, i, j, x: mg.greater(x, m.a) + mg.less(m.b, x) + mg.equal(m.c, x),
    "comparison": lambda m, i, j, x: (x > m.a) + (m.b <= x) + (m.c != 0.5),
    "greater and comparison": lambda m, i, j, x: (x > m.a) * x + mg.greater(x, m.b) * x,
    "unused greater": lambda m, i, j, x: (x > m.a) * x + (mg.greater(x, m.a) * x).detach(),
    "where": lambda m, i, j, x: mg.where(x > m.a, x, mg.where(mg.less(x, m.b), 1, m.c)),
    "NumPy comparison": lambda m, i, j, x: np.sum(np.greater(m.rows[1], x) * x),
    "weight in an index of take": lambda m, i, j, x: mg.take([x, 2 * x], mg.greater(x, m.a)),
    "weight in a list index": lambda m, i, j, x: [x, 2 * x][mg.greater(x, m.a)],
    "embedding": lambda m, i, j, x: mg.total(m.embedding.apply(i)),
    "rectangular list": lambda m, i, j, x: mg.total(mg.take(m.table, i)),
    "outputs of one layer": lambda m, i, j, x: mg.take(m.experts[0]([i, j, x]), i),
    "entries used elsewhere": lambda m, i, j, x: mg.take([m.a, m.b, x], i) + m.a * m.b,
}
CONDITIONAL_FUNCTIONS = {
    "Parameters": lambda m, i, j, x: mg.take([m.a, m.b, m.c], i) * x,
    "Parameter and constants": lambda m, i, j, x: mg.take([m.a, 1.0, x], i),
    "arrays": lambda m, i, j, x: mg.dot(list(mg.take(m.rows, i)), [x, 1.0]),
    "layers": select_expert,
    "nested": lambda m, i, j, x: mg.take([mg.take([m.a, m.b, x], j), m.c, x], i),
    "uniform index": lambda m, i, j, x: mg.take([m.a, m.b], mg.greater(m.c, 0.89)) * x,
    "on one path": lambda m, i, j, x: mg.take([m.a, m.b, m.c], i) if x > 0 else x,
    "on both paths": lambda m, i, j, x: mg.take([m.a, m.b, m.c], i if x > 0 else j),
}
FUNCTIONS = UNCONDITIONAL_FUNCTIONS | CONDITIONAL_FUNCTIONS


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_fit_with_momentum_and_weight_decay_matches_eager(name, batch_size, backend):
    def build_model():
        model = Model(FUNCTIONS[name])
        model.predict = lambda _, compiled: Model.predict(model, X, compiled)  # valid indices
        return model

    assert_training_matches_eager(build_model, X, TARGETS, build_optimizer, batch_size=batch_size)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_loop_with_mean_loss_matches_eager(name, backend):
    def train(compiled):
        mg.seed(0)
        model = Model(FUNCTIONS[name])
        optimizer = build_optimizer(model)
        for start in range(0, len(X), 2):
            optimizer.zero_grad()
            rows = slice(start, start + 2)
            mg.mean_loss(model, X[rows], TARGETS[rows], compiled=compiled).backward()
            optimizer.step()
        return get_weights(model)

    assert train(True) == pytest.approx(train(False), rel=1e-10, abs=1e-12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_only_conditional_weights_prevent_the_fused_training_loop(name):
    model = Model(FUNCTIONS[name])
    model.parameters()
    program = build_program([create_trace(model.forward, [0.0, 1.0, 0.5])], None)
    assert program.has_conditional_weights == (name in CONDITIONAL_FUNCTIONS)
