"""The lecture's network and its notation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from micrograd_fr import nn
from micrograd_fr.testing.strategies import numbers


@given(st.lists(numbers(), min_size=11, max_size=11), st.sampled_from([-1, 1]))
def test_deltas_and_gradients_match_the_lecture_formulas(weights_and_inputs, y):
    model = nn.TwoLayerTanh()
    *weights, x1, x2 = weights_and_inputs
    w = dict(zip(model.weights, weights))
    model.set_weights(**w)

    z1 = np.tanh(w["w11"] * x1 + w["w21"] * x2 + w["w01"])
    z2 = np.tanh(w["w12"] * x1 + w["w22"] * x2 + w["w02"])
    output = np.tanh(w["w13"] * z1 + w["w23"] * z2 + w["w03"])
    delta3 = 2 * (output - y) * (1 - output**2)
    delta1 = delta3 * w["w13"] * (1 - z1**2)
    delta2 = delta3 * w["w23"] * (1 - z2**2)
    expected_deltas = {"δ1": delta1, "δ2": delta2, "δ3": delta3}
    expected_grads = {
        "w11": delta1 * x1, "w21": delta1 * x2, "w01": delta1,
        "w12": delta2 * x1, "w22": delta2 * x2, "w02": delta2,
        "w13": delta3 * z1, "w23": delta3 * z2, "w03": delta3,
    }  # fmt: skip

    assert model.deltas([x1, x2], y) == pytest.approx(expected_deltas, abs=1e-13)
    model.loss([x1, x2], y).backward()
    actual_grads = {name: parameter.grad for name, parameter in model.weights.items()}
    assert actual_grads == pytest.approx(expected_grads, abs=1e-13)


def test_assigning_a_named_weight_updates_its_neuron():
    model = nn.TwoLayerTanh()
    model.w21 = 0.5
    assert model.layers[0].neurons[0].w[1].data == 0.5


def test_nodes_have_the_lecture_labels():
    labels = set(nn.TwoLayerTanh().nodes([1, 2], 1))
    assert {"x1", "x2", "a1", "z2", "a3", "ŷ", "y", "L"} < labels


def test_unknown_weight_name_is_rejected_and_changes_nothing():
    model = nn.TwoLayerTanh()
    model.w21 = 0.5
    with pytest.raises(AttributeError, match="w11, w21, w01"):
        model.w31 = 1
    with pytest.raises(AttributeError):
        model.set_weights(w21=9, w99=1)
    assert model.w21.data == 0.5


def test_weight_names_stay_unique_with_two_digit_indices():
    assert len(nn.TwoLayerTanh(12, 12).weights) == 12 * 13 + 13
