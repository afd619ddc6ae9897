"""Layers of every shape, on both back ends, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import modular, nn

SIZES = st.integers(1, 37)


@given(SIZES, SIZES, st.sampled_from([1, 1, 2, 13, 25, 97]), st.booleans())
def test_layer_matches_the_matrix_formulas(backend, nin, nout, row_count, is_transposed):
    rng = np.random.default_rng(0)
    layer = nn.Layer(nin, nout)
    if is_transposed:
        layer.weight = nn.Linear(nout, nin).weight.T
    batched = modular.Batched(layer, compiled=True)
    X, delta = rng.normal(size=(row_count, nin)), rng.normal(size=(row_count, nout))
    outputs = np.tanh(X @ layer.weight.data.T + layer.bias.data)
    sum_grads = delta * (1 - outputs**2)
    batched.backward_update_gradient(X, delta)
    assert np.allclose(batched.forward(X), outputs)
    assert np.allclose(batched.backward_delta(X, delta), sum_grads @ layer.weight.data)
    assert np.allclose(batched._gradient, X.T @ sum_grads)
    assert np.allclose(batched._bias_gradient, sum_grads.sum(axis=0))


@pytest.mark.parametrize("row_count", [1, 4, 8, 29])
def test_input_that_a_layer_reads_repeatedly_gets_every_contribution(backend, row_count):
    rng = np.random.default_rng(0)
    layer = nn.Linear(11, 9)
    X = rng.normal(size=(row_count, 2))
    columns = rng.integers(2, size=11)

    def sum_outputs(x):
        return mg.total(layer([x[column] for column in columns]))

    expected = np.bincount(columns, layer.weight.data.sum(axis=0))
    assert np.allclose(mg.jit(mg.grad(sum_outputs)).map(X), expected)


@pytest.mark.parametrize("row_count", [1, 7, 70])
@pytest.mark.parametrize("sizes", [(5, 9, 3), (3, 17, 70), (400, 11, 385), (2, 390, 384)])
@pytest.mark.parametrize("activation", ["tanh", "relu", "negative"])
def test_two_layers_match_the_matrix_formulas(backend, activation, sizes, row_count):
    """The sizes cover a fused activation, packed weights, and sums that take several blocks."""
    function, reference, derivative = {
        "tanh": (mg.tanh, np.tanh, lambda z: np.cosh(z) ** -2),
        "relu": (mg.relu, lambda z: np.maximum(z, 0), lambda z: z > 0),
        "negative": (lambda z: -z, np.negative, lambda z: -1),
    }[activation]
    rng = np.random.default_rng(0)
    model = nn.MLP(sizes[0], sizes[1:], function, seed=0)
    X, t = rng.normal(size=(row_count, sizes[0])), rng.normal(size=(row_count, sizes[2]))
    W1, b1, W2, b2 = model.state_dict().values()
    sums = X @ W1.T + b1
    output_grads = 2 * (reference(sums) @ W2.T + b2 - t) / row_count
    sum_grads = output_grads @ W2 * derivative(sums)
    mg.mean_loss(model, X, t, compiled=True).backward()
    first, second = model.layers
    assert np.allclose(second.weight.grad, output_grads.T @ reference(sums))
    assert np.allclose(first.weight.grad, sum_grads.T @ X)
    assert np.allclose(first.bias.grad, sum_grads.sum(axis=0))
