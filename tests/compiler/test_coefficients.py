"""Floats that change at each step, and a Sequential that is rebuilt at each step."""

import gc
import weakref

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim
from tests.compiler.helpers import get_weights

pytestmark = pytest.mark.usefixtures("backend")

X = np.random.default_rng(0).normal(size=(12, 2))
t = np.arange(12) % 3
NUMBERS = [0.9, 0.8, 0.7, 0.6, 2.0, 0.0, -0.0, -0.5, 0.25, 1.0, 3.0]
TEMPLATE = """
import math, types
import numpy as np
import micrograd_fr as mg

log, state, w = [], types.SimpleNamespace(last=None, flag=False), mg.Value(0.25)
{start}
    beta, scale = 1.0, 1.5

    def set_variable(name, number):
        {scope} beta, scale
        beta, scale = (number, scale) if name == "beta" else (beta, number)

    def read_beta():
        return beta

    def loss(p, t, depth=1):
        {statement}
        return (p - t) ** 2 + scale * beta * p
{end}
"""
SCOPES = {
    "global": {"start": "if True:", "scope": "global", "end": ""},
    "closure": {
        "start": "def build():",
        "scope": "nonlocal",
        "end": "    return set_variable, loss\nset_variable, loss = build()",
    },
}
SHARED_TRACE_STATEMENTS = [
    "pass",
    "p = p * (1 - beta) + beta * beta / 3",
    "p = (p * p + 1) ** beta",
    "p = sum(beta * p**k for k in (1, 2))",
    "p = p + beta * w * w",
    "p = p * mg.grad(lambda x: mg.sin(beta * x))(p)",
]
OTHER_STATEMENTS = [
    "p = p * math.exp(beta)",
    "p = mg.where(p > beta, p, -p)",
    "p = p + (2 * beta == w) + (w * beta == w * 2)",
    "p = p * ((np.exp(beta) > 3) + (np.exp(beta) > 4))",
    "p = p if beta > 0.5 else math.exp(beta) * max(p - t, t - p)",
    "p = p if beta > 0.5 else math.exp(beta) * p",
    "p = p * beta if t < 2 else math.exp(beta) * max(p, -p)",
    "p = p * np.copysign(1, beta)",
    "p = p * read_beta()",
    "p = p + (loss(p, t, 0) if depth else 0)",
    "p = p * 2 if beta > 0.5 else p",
    "p = p * 2 if beta else p",
    "p = p * min(beta, 0.75) if p > 0 else p * int(beta)",
    "p = p + (beta in {0.25, 2.0})",
    "p = p + isinstance(beta, float) + (type(beta) is float)",
    "p = p + ((p > beta) + (p > -1))",
    "if beta < 0: log.append(t)",
    "if beta == 2: set_variable('beta', 2.5)",
    "state.last = beta",
    "state.flag = beta < 0",
]


def run_steps(scope, statement, changes, compiled):
    """Return the losses and gradients, the effects, and the model's number of traces."""
    namespace = {"__name__": "user"}
    exec(TEMPLATE.format(statement=statement, **SCOPES[scope]), namespace)
    model = nn.MLP(2, [3, 1], seed=0)
    results = []
    for change in changes:
        namespace["set_variable"](*change)
        mean = mg.mean_loss(model, X, t, loss=namespace["loss"], compiled=compiled)
        mean.backward()
        results += [mean.data, len(mean.parents), *(p.grad for p in model.parameters())]
    effects = repr([namespace["log"], namespace["state"]])
    return [*results, namespace["w"].grad], effects, mg.get_compile_report(model).trace_count


@pytest.mark.parametrize("number_type", [float, np.float64])
@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("statement", SHARED_TRACE_STATEMENTS + OTHER_STATEMENTS)
def test_changing_coefficient_matches_eager(statement, scope, number_type):
    changes = [("beta", number_type(number)) for number in NUMBERS]
    changes[7:7] = [("scale", 0.5), ("beta", 1)]
    actual, actual_effects, _ = run_steps(scope, statement, changes, None)
    expected, expected_effects, _ = run_steps(scope, statement, changes, False)
    assert actual == pytest.approx(expected, rel=1e-9, abs=1e-12)
    assert actual_effects == expected_effects


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("statement", SHARED_TRACE_STATEMENTS)
def test_coefficient_needs_no_trace_after_its_second_change(statement, scope):
    changes = [("beta", number) for number in NUMBERS]
    actual, _, trace_count = run_steps(scope, statement, changes, None)
    assert trace_count == 3
    assert actual == pytest.approx(run_steps(scope, statement, changes, False)[0], rel=1e-9)


def test_coefficient_that_other_code_reads_reuses_two_programs(lowered_traces):
    changes = [("beta", 1 / k) for k in range(2, 40)]
    run_steps("global", "p = p * read_beta()", changes, None)
    assert len(lowered_traces) == 2


def test_callback_changes_a_coefficient_during_fit():
    def train(compiled):
        beta = 1.0

        def anneal(_):
            nonlocal beta
            beta *= 0.5

        model = nn.MLP(2, [3, 1], seed=0)
        options = {"optimizer": optim.SGD(model.parameters(), 0.1), "compiled": compiled}
        mg.fit(
            model,
            X,
            t,
            loss=lambda p, y: (p - y) ** 2 + beta * p,
            epochs=8,
            callback=anneal,
            **options,
        )
        return get_weights(model)

    assert train(True) == pytest.approx(train(False), rel=1e-9)


def test_new_sequential_of_the_same_modules_shares_a_trace():
    first, second = nn.Layer(2, 3, seed=0), nn.Linear(3, 1, seed=1)
    for step in range(6):
        first.weight *= 0.9
        model = nn.Sequential(first, second)
        expected = np.mean((second.predict(first.predict(X, False), False)[:, 0] - t) ** 2)
        assert mg.mean_loss(model, X, t).data == pytest.approx(expected)
        report = mg.get_compile_report(model)
        assert (report.trace_count, report.backend == "eager") == (1, False), step


def test_new_sequential_follows_changes_to_itself_and_to_its_modules():
    layer, activation = nn.Layer(2, 1, seed=0), nn.Tanh()

    def assert_matches_eager(model):
        actual = mg.mean_loss(model, X, t, compiled=True).data
        assert actual == pytest.approx(np.mean([(model(x).data - y) ** 2 for x, y in zip(X, t)]))

    for step in range(5):
        layer.activation = [mg.tanh, mg.tanh, mg.tanh, mg.relu, None][step]
        model = nn.Sequential(layer, activation)
        assert_matches_eager(model)
        model.modules.append(nn.Sigmoid())
        assert_matches_eager(model)


@pytest.mark.parametrize("compiled", [None, False])
def test_new_sequential_may_change_itself_during_a_call(compiled):
    class AppendSigmoid(nn.Module):
        def forward(self, xs):
            if len(model) == 2:
                model.modules.append(nn.Sigmoid())
            return xs

    modules = nn.Linear(2, 1, seed=0), AppendSigmoid()
    means = []
    for _ in range(3):
        model = nn.Sequential(*modules)
        means.append(mg.mean_loss(model, X, t, compiled=compiled).data)
    assert means == pytest.approx([np.mean((model.predict(X)[:, 0] - t) ** 2)] * 3)


def test_modules_of_a_single_sequential_are_freed():
    model = nn.Sequential(nn.Layer(2, 1))
    for _ in range(3):
        mg.mean_loss(model, X, t)
    reference = weakref.ref(model[0])
    gc.disable()
    try:
        del model
        assert reference() is None
    finally:
        gc.enable()
