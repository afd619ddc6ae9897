"""Neuron, Layer, Linear and MLP."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn


def test_neuron_graph_is_one_dot_node_and_its_activation():
    neuron = nn.Neuron(2)
    xs = [Value(1), Value(2)]
    output = neuron(xs)
    assert (output.op, output.parents[0].op) == ("tanh", "dot")
    assert output.parents[0].parents == (*neuron.w, *xs, neuron.b)
    assert nn.Neuron(2, nonlin=False)(xs).op == "dot"


def test_mlp_matches_matrix_products_of_its_state_dict():
    model = nn.MLP(3, [5, 2])
    X = np.random.default_rng(0).normal(size=(4, 3))
    state = model.state_dict()
    hidden = np.tanh(X @ state["layers.0.weight"].T + state["layers.0.bias"])
    expected = hidden @ state["layers.1.weight"].T + state["layers.1.bias"]
    assert model.predict(X) == pytest.approx(expected)


def test_output_size_follows_last_layer():
    assert len(nn.MLP(3, [2, 1, 2])([1, 2, 3])) == 2
    assert nn.MLP(1, [1]).predict([1, 2, 3]).shape == (3, 1)


def test_wrong_input_count_is_rejected():
    with pytest.raises(ValueError, match="expects 3 inputs, got 2"):
        nn.Neuron(3)([1, 2])


def test_calling_with_a_batch_suggests_predict():
    with pytest.raises(ValueError, match=r"model\.predict"):
        nn.MLP(2, [1])(np.zeros((2, 2)))


def test_oversized_layer_is_rejected():
    with pytest.raises(ValueError, match="the limit is"):
        nn.Layer(10_000, 10_000)


def test_augmented_assignment_to_a_parameter_suggests_data():
    with pytest.raises(TypeError, match=r"p\.data"):
        for parameter in nn.Neuron(2).parameters():
            parameter -= 0.1 * parameter.grad


def test_assigned_weights_are_validated_used_and_saved(tmp_path):
    linear = nn.Linear(2, 1)
    linear.weight = [[2, 3]]
    linear.neurons[0].b = 0.0
    assert linear([1, 1]).data == 5
    with pytest.raises(ValueError, match=r"shape \(1, 2\)"):
        linear.weight = [2, 3, 4]
    linear.save(tmp_path / "model.json")
    assert nn.Linear(2, 1).load(tmp_path / "model.json")([1, 1]).data == 5


def test_mlp_without_biases_can_be_drawn():
    assert "w" in mg.draw(nn.MLP(2, [2, 1], bias=False)).svg


@pytest.mark.usefixtures("backend")
def test_mlp_slices_compose_to_the_whole_model():
    X, _ = mg.datasets.moons(21)
    autoencoder = nn.MLP(2, [4, 1, 4, 2])
    codes = autoencoder[:2].predict(X)
    assert codes.shape == (21, 1)
    assert autoencoder[2:].predict(codes) == pytest.approx(autoencoder.predict(X))
    assert autoencoder[1] is autoencoder.layers[1]
