"""Python's branches on Values compile, with one trace for each path."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim
from micrograd_fr.compiler.trace_manager import MAX_PATHS
from tests.compiler.helpers import assert_training_matches_eager, get_weights

pytestmark = pytest.mark.usefixtures("backend")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 2))
t = X[:, 0] * 2 - X[:, 1]
TABLE = [3.0, -1.0, 0.5]


def huber(prediction, target):
    error = abs(prediction - target)
    return 0.5 * error**2 if error < 1 else error - 0.5


def halve_until_small(x, y):
    while abs(x) > 0.5:
        x = x / 2
    return x * y


FUNCTIONS = {
    "if": lambda x, y: x * y if x > 0 else -x,
    "max and min": lambda x, y: max(x, y, 0.3) * min(x, y),
    "sorted": lambda x, y: sorted([x, y, x * y])[1] * x,
    "or": lambda x, y: (mg.relu(x) or y) * 2,
    "chained comparison": lambda x, y: x * x if -1 < x < y else y,
    "while": halve_until_small,
    "index": lambda x, y: TABLE[abs(x * 3) // 1 % 3] * y,
    "domain": lambda x, y: mg.log(x) / x**0.5 if x > 0 else mg.sqrt(-x) * y,
    "object array": lambda x, y: np.clip(np.array([x, y]), -1, 1).sum() * x,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients_match_eager_and_need_no_fallback(name):
    def f(x, y):
        return FUNCTIONS[name](x, y) + 0 * x

    eager = mg.value_and_grad(f, (0, 1))
    expected = np.array([[value, *grads] for value, grads in map(eager, *X.T.tolist())])
    for_points, for_batches = mg.jit(eager), mg.jit(eager)
    actual = [[value, *grads] for value, grads in map(for_points, *X.T.tolist())]
    assert np.array(actual) == pytest.approx(expected)
    values, grads = for_batches.map(*X.T)
    assert np.column_stack([values, *grads]) == pytest.approx(expected)
    report = mg.get_compile_report(for_batches)
    assert report.backend != "eager"
    assert report.trace_count > 1


@pytest.mark.parametrize("batch_size", [None, 1, 7])
def test_training_with_branching_loss_matches_eager(batch_size):
    assert_training_matches_eager(
        lambda: nn.MLP(2, [13, 1]), X, t, loss=huber, batch_size=batch_size, epochs=3
    )


def test_loss_can_index_with_its_target():
    def loss(scores, target):
        return mg.logsumexp(scores) - scores[target]

    labels = np.arange(40) % 3
    assert_training_matches_eager(lambda: nn.MLP(2, [3]), X, labels, loss=loss, batch_size=8)


def test_dropout_on_a_later_path_matches_eager():
    class Model(nn.Module):
        def __init__(self):
            self.net, self.dropout = nn.MLP(2, [3, 1]), nn.Dropout()

        def forward(self, xs):
            return self.net.forward(self.dropout.forward(xs) if xs[0] > 1 else xs)

    assert_training_matches_eager(Model, X, t, batch_size=8, epochs=3)


def test_weights_of_paths_that_a_batch_misses_are_skipped_as_in_eager_mode():
    class Experts(nn.Module):
        def __init__(self):
            self.left, self.right = nn.Linear(2, 1), nn.Linear(2, 1)

        def forward(self, xs):
            return (self.left if xs[0] < 0 else self.right).forward(xs)

    def build_optimizer(model):
        return optim.Adam(model.parameters(), 0.01, weight_decay=0.1)

    assert_training_matches_eager(Experts, X, t, build_optimizer, batch_size=2)


def test_rows_beyond_the_path_limit_run_eagerly():
    table = list(range(100, 200))
    model = nn.MLP(1, [1], output=None)
    model.forward = lambda xs: [table[xs[0]] * xs[0]]
    indices = np.arange(2 * MAX_PATHS)
    assert (model.predict(indices, compiled=True)[:, 0] == (indices + 100) * indices).all()
    report = mg.get_compile_report(model)
    assert (report.backend, report.trace_count) == ("eager", MAX_PATHS)
    assert f"more than {MAX_PATHS} paths" in report.fallback_reason


def test_effect_on_a_rare_path_happens_once_per_row_and_in_order():
    def train(compiled):
        model = nn.MLP(2, [3, 1], seed=0)
        outliers = []

        def loss(prediction, target):
            if target > 3:
                outliers.append(target)
            return (prediction - target) ** 2 / (1 + len(outliers))

        mean = mg.mean_loss(model, X, t, loss=loss, compiled=compiled)
        mean.backward()
        grads = [parameter.grad for parameter in model.parameters()]
        sgd = optim.SGD(model.parameters())
        mg.fit(model, X, t, loss=loss, epochs=3, batch_size=8, optimizer=sgd, compiled=compiled)
        return [mean.data, *grads, *outliers, *get_weights(model)]

    assert t[0] <= 3 < t.max()
    assert train(None) == pytest.approx(train(False))


def test_paths_with_different_output_structures_give_eager_results():
    jitted = mg.jit(lambda x: (x, x) if x > 0 else x)
    assert [jitted(1.0), jitted(-1.0), jitted(2.0)] == [(1, 1), -1, (2, 2)]


@pytest.mark.parametrize(
    "compute_factor",
    [
        lambda p, t: (np.exp(t) > 3) + (np.exp(t) > 4),
        lambda p, t: (p < t * np.float64(2)) + (p > -100),
        lambda p, t: True + (np.array([t])[0] > 1),
        lambda p, t: (t > 0.5) + (t > 1),
        lambda p, t: np.copysign(1, -t),
    ],
)
def test_target_that_passes_through_numpy_matches_eager(backend, compute_factor):
    def compute_mean(compiled):
        return mg.mean_loss(
            abs,
            [1, 2, 3],
            [0.0, 0.7, 2.0],
            loss=lambda p, t: p * compute_factor(p, t),
            compiled=compiled,
        ).data

    assert compute_mean(None) == pytest.approx(compute_mean(False))
