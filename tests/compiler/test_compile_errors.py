"""A function that cannot be traced raises CompileError, with the cause and a remedy."""

import copy
import math
import random
import re

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from tests.compiler.helpers import XOR_X as X

RNG = np.random.default_rng(0)
WEIGHT = Value(2)


@pytest.mark.parametrize("expression", ["x * x.data", "w.data * x", "x * int(y.item())"])
def test_data_read_error_quotes_source_line(expression, tmp_path):
    path = tmp_path / "user.py"
    path.write_text(f"def f(x, y):\n    return {expression}\n")
    namespace = {"w": Value(1)}
    exec(compile(path.read_text(), path, "exec"), namespace)
    pattern = rf"user.py, line 2, `return {re.escape(expression)}`.*mg.maximum"
    with pytest.raises(mg.CompileError, match=pattern):
        mg.jit(namespace["f"])(1, 2)


def test_rng_and_iterator_are_rejected():
    rng = np.random.default_rng(0)
    counter = iter(range(9))
    for f in (
        lambda x: x * (rng.random() < 2),
        lambda x: x * (random.random() < 2),
        lambda x: x + next(counter),
    ):
        with pytest.raises(mg.CompileError, match="random"):
            mg.jit(f)(1)


@pytest.mark.parametrize("regularizer", [nn.Dropout(), nn.Noise(0.1)])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_jit_with_active_dropout_suggests_eval(regularizer, is_wrapped):
    model = nn.Sequential(nn.Linear(1, 3), regularizer, nn.Linear(3, 1)).train()
    jitted = mg.jit((lambda x: model(x)) if is_wrapped else model)
    with pytest.raises(mg.CompileError, match=r"Dropout or Noise\. Call model\.eval\(\)"):
        jitted(1.0)
    model.eval()
    assert jitted(1.0) == pytest.approx(model(1.0).data)


def test_user_primitive_is_rejected_by_name():
    with pytest.raises(mg.CompileError, match="primitive sinh"):
        mg.jit(mg.primitive(math.sinh, math.cosh))(1)


def sinc(x):
    try:
        return mg.sin(x) / x
    except ZeroDivisionError:
        return 1.0


def dropout(xs):
    return [x * (RNG.random() < 2) for x in xs]


@pytest.mark.parametrize(
    ("f", "pattern"),
    [
        (lambda x: {0: 1.0, 1: 10.0}.get(x, 0.0), "key of a dictionary"),
        (lambda x: copy.copy(WEIGHT) * x, r"copy\.copy.*reads its data"),
        (lambda x: float(f"{x:.2f}"), "reads its data"),
        (lambda x: 1 if type(x) is int else 2, r"`\(lambda x: 1 if type.*tests a type"),
        (lambda x: 1 if isinstance(x + 1, int) else 2, "tests a type"),
        (lambda x: 1 if np.isscalar(x + 1) else 2, "tests a type"),
        (lambda x: x * WEIGHT.grad, r"uses \.grad"),
        (sinc, "error is caught"),
        (lambda x: dropout([x]), "random"),
        (lambda x: x * (np.random.default_rng().random() < 2), "random"),
    ],
)
def test_indirect_read_or_randomness_is_rejected(f, pattern):
    with pytest.raises(mg.CompileError, match=pattern):
        mg.jit(f)(0)


@pytest.mark.parametrize("reads_grad", [False, True])
def test_backward_inside_jit_suggests_value_and_grad(reads_grad):
    def run_backward(x):
        (x * x).backward()
        return x

    def get_gradient(x):
        return run_backward(x).grad

    with pytest.raises(mg.CompileError, match=r"value_and_grad.*mean_loss"):
        mg.jit(get_gradient if reads_grad else run_backward)(1)


def test_index_that_is_not_a_whole_input_suggests_take():
    table = [[nn.Parameter(k), nn.Parameter(-k)] for k in range(3)]

    class IndexedByValue(nn.Module):
        def forward(self, xs):
            return table[xs[0]]

    with pytest.raises(TypeError, match=r"mg\.take"):
        IndexedByValue()(0.5)
    with pytest.raises(TypeError, match=r"mg\.take"):
        table[Value(1)]


@pytest.mark.parametrize(
    "get_class_weight",
    [lambda target: {1: 5}.get(target, 1), lambda target: 1 + target * (type(target) is int)],
    ids=["dictionary key", "type test"],
)
def test_loss_that_needs_plain_number_target_is_rejected(get_class_weight):
    def loss(y, target):
        return get_class_weight(target) * y

    with pytest.raises(mg.CompileError):
        mg.fit(nn.MLP(2, [1]), X, [0] * 20 + [1], loss=loss, compiled=True)
