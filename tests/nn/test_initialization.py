"""Initial weights and seeds."""

import math
import random

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn


def get_weights(module):
    return tuple(parameter.data for parameter in module.parameters())


def test_different_seeds_give_different_weights():
    assert get_weights(nn.MLP(2, [3, 1], seed=0)) != get_weights(nn.MLP(2, [3, 1], seed=1))


def test_unseeded_modules_differ_and_repeat_after_reseeding():
    weights = [get_weights(nn.MLP(2, [1, 1])) for _ in range(6)]
    assert len(set(weights)) == 6
    mg.seed(0)
    assert get_weights(nn.MLP(2, [1, 1])) == weights[0]
    assert get_weights(nn.Neuron(2)) != get_weights(nn.Neuron(2))


@pytest.mark.parametrize("activation", [mg.tanh, mg.relu])
def test_default_init_preserves_output_scale_through_ten_layers(activation):
    X = np.random.default_rng(0).normal(size=(10, 50))
    outputs = nn.MLP(50, [50] * 10, activation).predict(X, compiled=False)
    assert 0.1 < outputs.std() < 3


def test_numeric_init_is_the_standard_deviation():
    assert nn.Linear(400, 5, init=0.02).weight.std() == pytest.approx(0.02, rel=0.1)


def test_callable_init_receives_the_input_count():
    assert nn.Layer(4, 2, init=lambda rng, nin: 1 / nin).weight.tolist() == [[0.25] * 4] * 2


def test_large_layer_has_the_weights_of_successive_uniform_draws():
    nin, nout = 130, 70  # more than one chunk of draws
    rng = random.Random(5)
    bound = math.sqrt(3 / nin)
    draws = np.array([[rng.random() for _ in range(nin + 1)] for _ in range(nout)])
    layer = nn.Linear(nin, nout, seed=5)
    assert (layer.weight.data == 2 * bound * draws[:, :-1] - bound).all()
    assert (layer.bias.data == (2 * draws[:, -1] - 1) / math.sqrt(nin)).all()
