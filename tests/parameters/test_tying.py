"""Assigning one layer's array to another shares its parameters."""

import copy
import pickle

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import losses, nn, optim

X = np.random.default_rng(0).normal(size=(12, 7))


def build_autoencoder():
    model = nn.MLP(7, [4, 7], seed=0)
    model.layers[1].weight = model.layers[0].weight.T
    return model


def test_tied_layers_have_one_set_of_parameters():
    first, second = nn.Linear(3, 3), nn.Linear(3, 3)
    second.weight = first.weight
    assert len(nn.Sequential(first, second).parameters()) == 9 + 3 + 3
    assert second.weight[1, 2] is first.weight[1, 2]


@pytest.mark.parametrize("compiled", [False, True])
def test_transposed_tie_sums_both_gradients(compiled, backend):
    model = build_autoencoder()
    mg.mean_loss(model, X, X, compiled=compiled).backward()
    W, b, _, c = model.state_dict().values()
    hidden = np.tanh(X @ W.T + b)
    output_grads = 2 * (hidden @ W + c - X) / len(X)
    expected = hidden.T @ output_grads + (output_grads @ W.T * (1 - hidden**2)).T @ X
    assert model.layers[0].weight.grad == pytest.approx(expected)


def test_embedding_tied_to_the_output_layer_trains_alike_when_compiled(backend):
    def train(compiled):
        embedding, head = nn.Embedding(6, 5, seed=0), nn.Linear(5, 6, seed=1)
        embedding.weight = head.weight
        model = nn.Sequential(embedding, nn.Flatten(), head)
        options = {"optimizer": optim.Adam(model.parameters(), 0.1), "compiled": compiled}
        mg.fit(model, range(6), [1, 2, 3, 4, 5, 0], loss=losses.cross_entropy, epochs=9, **options)
        return embedding.weight.data

    assert train(True) == pytest.approx(train(False))
    assert not np.allclose(train(True), nn.Linear(5, 6, seed=1).weight.data)


def test_convolutions_can_be_tied():
    first, second = nn.Conv2D(2, 3, 4), nn.Conv2D(2, 3, 4, stride=2)
    second.weight = first.weight
    assert second.weight[3, 2, 1, 0] is first.weight[3, 2, 1, 0]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda obj: pickle.loads(pickle.dumps(obj))])
def test_tie_survives_a_copy(clone):
    model = build_autoencoder()
    encoder, decoder = clone(model).layers
    encoder.weight[1, 2] = 9
    assert decoder.weight[2, 1] is encoder.weight[1, 2]
    assert decoder.weight.data[2, 1] == 9 != model.layers[0].weight.data[1, 2]


def test_tie_survives_save_and_load(tmp_path):
    model = build_autoencoder()
    model.layers[0].weight *= 2
    model.save(tmp_path / "model.json")
    loaded = build_autoencoder().load(tmp_path / "model.json")
    assert loaded.layers[1].weight[2, 1] is loaded.layers[0].weight[1, 2]
    assert (loaded.predict(X) == model.predict(X)).all()


def test_batched_module_updates_a_tied_array_once():
    model = build_autoencoder()
    before = model.layers[0].weight.data.copy()
    batched = mg.modular.Batched(model)
    batched.backward_update_gradient(X, X)
    batched.update_parameters(0.1)
    expected = before - 0.1 * batched._gradient["layers.0.weight"].T
    assert model.layers[0].weight.data == pytest.approx(expected)
