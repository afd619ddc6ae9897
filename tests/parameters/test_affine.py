"""A layer that is evaluated in one call behaves like one `dot` for each neuron."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import Value, nn
from micrograd_fr.engine.graph import is_stale


def make_leaves(numbers):
    return [Value(x) for x in numbers]


@given(st.integers(1, 9), st.integers(1, 9), st.booleans(), st.integers(0, 99))
def test_gradients_match_the_matrix_formulas(nin, nout, has_bias, seed):
    rng = np.random.default_rng(seed)
    layer = nn.Layer(nin, nout, bias=has_bias, seed=seed)
    X = rng.normal(size=(2, nin))
    deltas = rng.normal(size=(2, nout)) * (rng.random(nout) < 0.7)
    rows = [make_leaves(x) for x in X]
    terms = [
        z * d for xs, delta in zip(rows, deltas) for z, d in zip(layer.forward(xs), delta) if d
    ]
    mg.total([Value(0), *terms]).backward()
    W = layer.weight.data
    sum_grads = deltas / np.cosh(X @ W.T + (layer.bias.data if has_bias else 0)) ** 2
    assert layer.weight.grad == pytest.approx(sum_grads.T @ X)
    assert np.array([[x.grad for x in xs] for xs in rows]) == pytest.approx(sum_grads @ W)
    assert not has_bias or layer.bias.grad == pytest.approx(sum_grads.sum(axis=0))


def test_each_sum_has_its_parents_and_local_gradients():
    layer = nn.Linear(6, 5)
    xs = make_leaves(range(5))
    node = layer.forward([*xs, 7.0])[2]
    assert node.op == "dot"
    assert node.parents == (*layer.weight[2], *xs, layer.bias[2])
    assert node.local_grads == (0, 1, 2, 3, 4, 7, *layer.weight.data[2, :5], 1)


@pytest.mark.parametrize("size", [2, 6, 30])
def test_backward_uses_the_weights_of_the_forward_pass(size):
    layer = nn.Linear(size, size)
    floats = layer.weight.data
    first_weights = floats.copy()
    first_inputs, second_inputs = (make_leaves(range(size)) for _ in range(2))
    first = layer(first_inputs)[0]
    assert not is_stale(first)
    floats *= 3
    (first + layer(second_inputs)[0]).backward()
    assert [x.grad for x in first_inputs] == first_weights[0].tolist()
    assert [x.grad for x in second_inputs] == floats[0].tolist()
    assert is_stale(first)


def test_second_derivative_passes_through_a_wide_layer():
    layer = nn.Layer(6, 5)
    x = np.linspace(-1, 1, 6)
    w = layer.weight.data[0]
    z = np.tanh(w @ x + layer.bias.data[0])
    hessian = mg.hessian(lambda x: layer(x)[0], detach=True)(x)
    assert hessian == pytest.approx(-2 * z * (1 - z**2) * np.outer(w, w))


def test_failed_pass_changes_no_array():
    layer = nn.Linear(6, 5)
    outputs = layer([1e200] * 6)
    outputs[1].backward()
    expected = layer.weight.grad.copy()
    with pytest.raises(mg.GradientError, match="overflows"):
        ((outputs[0] * 1e200).tanh() * 0 + (outputs[0] - outputs[0].data) * 1e200).backward()
    assert (layer.weight.grad == expected).all()
    assert expected[1].tolist() == [1e200] * 6


def test_inactive_branch_hides_an_infinite_input():
    layer = nn.Layer(6, 5, activation=mg.relu)
    layer.weight = -np.ones((5, 6))
    (mg.total(layer([np.inf] * 6)) + layer.bias[0]).backward()
    assert not layer.weight.grad.any()
    assert layer.bias.grad.tolist() == [1, 0, 0, 0, 0]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda obj: pickle.loads(pickle.dumps(obj))])
def test_copied_graph_sends_its_gradient_to_the_copied_model(clone):
    model = nn.MLP(6, [5, 1])
    output = model([1.0] * 6)
    output_copy, model_copy = clone((output, model))
    output_copy.backward()
    assert not model.layers[0].weight.grad.any()
    output.backward()
    assert [p.grad for p in model_copy.parameters()] == [p.grad for p in model.parameters()]


def test_model_and_graph_have_no_reference_cycles():
    gc.disable()
    try:
        model = nn.MLP(30, [30, 1])
        output = model([1.0] * 30)
        output.backward()
        mg.topological_order(output)
        floats = weakref.ref(model.layers[0].weight.buffer.data)
        del model, output
        assert floats() is None
    finally:
        gc.enable()
