"""Equality, hashing and type tests on arguments behave as on plain numbers, or raise."""

import functools
import math
import numbers

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from micrograd_fr.modular import Batched


def test_arguments_compare_by_data():
    value, grad = mg.value_and_grad(lambda x: np.sum(x[x == np.max(x)]))(np.array([2.0, 2, 1]))
    assert (value, grad.tolist()) == (4, [1, 1, 0])
    assert mg.value_and_grad(lambda x, y: x if x == y else x * y, (0, 1))(2, 2) == (2, (1, 0))
    assert mg.value_and_grad(lambda x, y: x if x * 2 != y else -x)(1, 2) == (-1, -1)
    assert mg.grad(mg.grad(lambda x: x**3 if x + x == 2 * x else x))(2) == 12
    assert mg.value_and_grad(lambda p: p[0] * p.count(p[1]))([3, 3, 1])[0] == 6
    assert mg.value_and_grad(lambda p: np.unique(p).sum())(np.array([3.0, 3, 1]))[0] == 4


class EqualityModel(nn.Module):
    def __init__(self):
        self.a = nn.Parameter(1)
        self.b = nn.Parameter(1)

    def forward(self, xs):
        assert self.a not in [self.b]
        assert [self.a, self.b].index(self.b) == 1
        return [xs[0] * (xs[0] == xs[1]), xs[1] * (self.a * xs[0] == self.b * xs[1])]


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_model_inputs_compare_by_data_and_parameters_by_identity(compiled):
    rows = [[1, 1], [1, 2]]
    model = EqualityModel()
    assert [y.data for y in model([1, 1])] == [1, 1]
    assert model.predict(rows, compiled).tolist() == [[1, 1], [0, 0]]
    assert Batched(model, compiled).backward_delta(rows, np.ones((2, 2))).shape == (2, 2)

    def loss(y, _target):
        return y[0] + 10 * (y[0] == y[1])

    assert mg.mean_loss(model, rows, [0, 0], loss=loss, compiled=compiled).data == 10.5
    assert mg.fit(model, rows, [0, 0], loss=loss, epochs=1, compiled=compiled).loss == [10.5]


def test_nodes_independent_of_arguments_compare_by_identity():
    a, b = Value(1), Value(1)
    nodes = [a * 2, b * 2]

    def f(x):
        assert nodes.index(nodes[1]) == 1
        assert a not in [b]
        assert a not in np.array([b])
        return x

    assert mg.grad(f)(2) == 1
    order = mg.topological_order(nn.MLP(2, [1])([1, 1]))
    assert [order.index(node) for node in order] == list(range(len(order)))


@pytest.mark.parametrize(
    "f",
    [
        lambda p: p[0] * {1: 10}.get(p[0], 0),
        lambda p: p[0] * len(set(p)),
        lambda p: sum(map(functools.cache(lambda x: x * x), p)),
    ],
)
@pytest.mark.parametrize("transform", [mg.grad, mg.hessian])
def test_hashing_an_argument_raises(transform, f):
    with pytest.raises(TypeError, match=r"Use x\.data as the key"):
        transform(f)([1, 1])


def test_package_can_hash_an_argument_during_the_call():
    arguments = []

    def f(x):
        arguments.append(x)
        assert len(mg.topological_order(x * x)) == 2
        assert mg.explain(x * x, x).total == 6
        return x * {3: 10}[x.data]

    assert mg.grad(f)(3) == 10
    assert len(set(arguments)) == 1
    assert not isinstance(arguments[0], int)


def match_float(x):
    match x:
        case float():
            return True
    return False


@pytest.mark.parametrize("point", [3.0, 3])
@pytest.mark.parametrize(
    "predicate",
    [
        np.isscalar,
        match_float,
        lambda x: isinstance(x, float),
        lambda x: isinstance(x, int),
        lambda x: isinstance(x, numbers.Real),
        lambda x: isinstance(x, (list, np.ndarray)),
    ],
)
def test_type_test_matches_plain_number_in_one_call(predicate, point):
    calls = []

    def f(x):
        calls.append(x)
        return x * x * (5 if predicate(x) else 1)

    scale = 5 if predicate(point) else 1
    assert mg.value_and_grad(f)(point) == (9 * scale, 6 * scale)
    assert len(calls) == 1
    assert mg.grad(mg.grad(f))(point) == 2 * scale
    assert len(calls) == 2


def test_argument_is_still_a_value():
    assert mg.grad(lambda x: x.exp() if isinstance(x, Value) else math.exp(x))(0.0) == 1


@pytest.mark.parametrize("transform", [mg.grad, lambda f: mg.jit(mg.grad(f))])
def test_wrapping_a_replaced_number_keeps_its_gradient(transform):
    def function(x):
        wrapped = mg.Value(x) if isinstance(x, (int, float)) else x
        return wrapped * mg.Value(2 * x, label="double") * mg.Value(5)

    gradient = transform(function)
    assert [gradient(3.0), gradient(-1.0)] == [60, -20]
    assert mg.hessian(function)(3.0) == 20
    assert mg.jvp(function, (3.0,), (1.0,)) == (90, 60)
