"""Seeded programs with branches, loops, captured state and effects give eager mode's results."""

import random

import numpy as np
import pytest

import micrograd_fr as mg
from tests.compiler.helpers import get_weights

CONDITIONS = ["a > b", "a < 0", "t > 0.8", "abs(b) >= K", "-0.5 < a < 0.5", "state.flag", "t == 0"]
PURE_STATEMENTS = [
    "a = a * K + 0.1",
    "b = mg.tanh(a - b) * state.scale",
    "a = max(a, b, t)",
    "b = min(b, table[1])",
    "a, b = sorted([a, b])",
    "a = a + table[1 * (b > 0)]",
    "b = mg.log(a) if a > 0.1 else b",
    "a = a / b if abs(b) > 0.5 else a",
    "b = b + w * array[0]",
]
EFFECT_STATEMENTS = [
    "log.append(t)",
    "state.count += 1; a = a + state.count % 3",
    "b = b + rng.random()",
    "state.flag = not state.flag",
    "array[0] = array[0] * 0.99",
    "print(t)",
    "b = b + next(counter) % 2",
]
TEMPLATE = """
import itertools, random, types
import numpy as np
import micrograd_fr as mg

K = 0.7
table = [0.25, -0.5]
array = np.array([0.5])
state = types.SimpleNamespace(scale=1.5, flag=False, count=0)
log, rng, counter, w = [], random.Random(0), itertools.count(), mg.Value(0.3)

def loss(prediction, t):
    a, b = prediction
{body}
    return mg.tanh(a) * mg.tanh(b) + (prediction[0] - t) ** 2
"""
MUTATIONS = ["K = 0.4", "table[1] = 0.6", "array *= 2", "state.scale = 0.5", "state.flag = True"]


def generate_block(rng, depth):
    lines = []
    for _ in range(rng.randint(1, 3 if depth == 1 else 2)):
        kind = rng.random()
        if depth < 3 and kind < 0.3:
            lines += [f"if {rng.choice(CONDITIONS)}:", *generate_block(rng, depth + 1)]
            if rng.random() < 0.5:
                lines += ["else:", *generate_block(rng, depth + 1)]
        elif depth < 3 and kind < 0.4:
            lines += ["for _ in range(2):", *generate_block(rng, depth + 1)]
        else:
            lines.append(rng.choice(EFFECT_STATEMENTS if kind > 0.88 else PURE_STATEMENTS))
    return ["    " + line for line in lines]


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 60))]
)
def test_random_program_matches_eager(seed, capsys):
    rng = random.Random(seed)
    source = TEMPLATE.format(body="\n".join(generate_block(rng, 1)))
    mutations = rng.sample(MUTATIONS, 2)
    X = np.random.default_rng(seed).normal(size=(16, 2))
    t = X.sum(axis=1).round(1)

    def run(compiled):
        namespace = {"__name__": "user"}
        exec(source, namespace)
        model = mg.nn.MLP(2, [2], seed=seed)
        options = {"loss": namespace["loss"], "compiled": compiled}
        results = []
        for mutation in mutations:
            mean = mg.mean_loss(model, X, t, **options)
            mean.backward()
            results += [mean.data, *(parameter.grad for parameter in model.parameters())]
            exec(mutation, namespace)
            sgd = mg.optim.SGD(model.parameters(), 0.01)
            results += mg.fit(model, X, t, epochs=2, batch_size=6, optimizer=sgd, **options).loss
        effects = namespace["log"], namespace["state"], capsys.readouterr().out
        return [*results, *get_weights(model)], effects

    actual, actual_effects = run(None)
    expected, expected_effects = run(False)
    assert actual == pytest.approx(expected, rel=1e-8, abs=1e-11), source
    assert actual_effects == expected_effects, source


MODEL_TEMPLATE = """
import types
import numpy as np
import micrograd_fr as mg

K, step, last = 0.7, 0, 0
state = types.SimpleNamespace(scale=1.5, count=0, flag=False)
stack, log = [], []

class Model(mg.nn.Module):
    def __init__(self):
        self.layer, self.dropout = mg.nn.Layer(2, 12, seed=0), mg.nn.Dropout(0.3)
        self.gain = mg.nn.Parameter(0.5)

    def forward(self, xs):
        ys = self.layer(xs)
        {}
        {}
        return ys[:3]

def loss(ys, t):
    global last
    extra = stack.pop() if stack else 0
    {}
    {}
    return (ys[0] - t) ** 2 + K * ys[1] + ys[2] * (last + state.count + state.flag) + extra
"""
MODEL_STATEMENTS = [
    "ys = [y * state.scale + K for y in ys]",
    "ys = [y * self.gain for y in ys]",
    "ys = self.dropout(ys)",
    "ys = mg.softmax(ys)",
    "ys[0] = ys[0] * ys[1].detach()",
    "ys[0] = ys[0] * (xs[0] > 0)",
    "ys[0] = ys[0] * xs[0].data",
    "ys[0] = mg.Value(K)",
    "ys = list(np.array(ys) * 2)",
    "ys = ys[::-1] if xs[1] > 0 else ys",
    "stack[:] = [ys[5]]",
    "if step == 2: log.append(len(log))",
]
LOSS_STATEMENTS = [
    "ys.reverse()",
    "ys[0] = ys[0] * 2",
    "ys[1] = (ys[1] > 0) + (ys[2] > 0) + ys[1]",
    "ys[1] = ys[1] * (t + step in {1, 3})",
    "ys[1] = ys[1] * mg.grad(mg.tanh)(ys[0])",
    "last = t",
    "state.count += t > 0",
    "state.flag = ys[0] > 0.5",
    "if step == 2: log.append(t)",
    "K_squared = K * K; ys[2] = ys[2] * K_squared",
]
NUMBER_CHANGES = ["K *= 0.9", "K = 2", "state.scale += 1", "last = 0", "model.dropout.p = 0.1"]


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10, 100))]
)
@pytest.mark.parametrize("is_annealed", [False, True])
def test_random_model_and_loss_match_eager_while_numbers_change(seed, is_annealed):
    rng = random.Random(seed)
    statements = rng.sample(MODEL_STATEMENTS, 2) + rng.sample(LOSS_STATEMENTS, 2)
    source = MODEL_TEMPLATE.format(*statements)
    changes = rng.choices(NUMBER_CHANGES, k=5)
    if is_annealed:  # K becomes part of the trace.
        changes = ["K *= 0.9"] * 3 + changes
    X = np.random.default_rng(seed).normal(size=(9, 2))
    t = np.arange(9) % 3

    def run(compiled):
        mg.seed(seed)
        namespace = {"__name__": "user"}
        exec(source, namespace)
        model = namespace["model"] = namespace["Model"]()
        results = []
        for namespace["step"], change in enumerate(changes):
            mean = mg.mean_loss(model, X, t, loss=namespace["loss"], compiled=compiled)
            mean.backward()
            results += [mean.data, *(parameter.grad for parameter in model.parameters())]
            exec(change, namespace)
        return results, repr([namespace[name] for name in ("log", "state", "last", "stack")])

    actual, actual_effects = run(None)
    expected, expected_effects = run(False)
    assert actual == pytest.approx(expected, rel=1e-8, abs=1e-11), source
    assert actual_effects == expected_effects, source
