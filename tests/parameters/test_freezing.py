"""Weights that are frozen, or that the loss does not reach, do not move."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim

X, t = mg.datasets.moons(16)


class Gain(nn.Module):
    def __init__(self, size):
        self.gains = [nn.Parameter(1.0) for _ in range(size)]

    def forward(self, xs):
        return [gain * x for gain, x in zip(self.gains, xs)]


class Detach(nn.Module):
    def forward(self, xs):
        return [x.detach() for x in xs]


def read_weights(module):
    return [parameter.data for parameter in module.parameters()]


def train_with_fit(model, optimizer, compiled):
    mg.fit(model, X, t, epochs=3, optimizer=optimizer, compiled=compiled)


def train_with_manual_loop(model, optimizer, compiled):
    for _ in range(3):
        optimizer.zero_grad()
        mg.mean_loss(model, X, t, compiled=compiled).backward()
        optimizer.step()


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("train", [train_with_fit, train_with_manual_loop])
@pytest.mark.parametrize("is_frozen", [False, True], ids=["detached", "frozen"])
def test_weight_decay_skips_layers_without_a_gradient(is_frozen, train, compiled, backend):
    body = nn.Sequential(Gain(2), nn.Layer(2, 3), nn.Layer(3, 9))
    head = nn.Linear(9, 1)
    model = nn.Sequential(body, head) if is_frozen else nn.Sequential(body, Detach(), head)
    body.requires_grad = not is_frozen
    body_weights, head_weights = read_weights(body), read_weights(head)
    train(model, optim.Adam(model.parameters(), 0.01, weight_decay=1e-4), compiled)
    assert read_weights(body) == body_weights
    assert not set(read_weights(head)) & set(head_weights)


def test_frozen_module_gets_no_gradient_until_it_is_unfrozen():
    model = nn.Sequential(Gain(2), nn.MLP(2, [13, 1]))
    model.requires_grad = False
    x = mg.Value(0.5)
    model([x, 1.0]).backward()
    assert x.grad and not model.requires_grad
    assert not any(parameter.grad for parameter in model.parameters())
    model.requires_grad = True
    model([x, 1.0]).backward()
    assert all(parameter.grad for parameter in model.parameters())


def test_callback_can_freeze_an_array(backend):
    model = nn.MLP(2, [4, 1])
    weight = model.layers[0].weight
    snapshots = []

    def freeze(_):
        weight.requires_grad = False
        snapshots.append(weight.data.copy())

    mg.fit(model, X, t, epochs=3, optimizer=optim.Adam(model.parameters()), callback=freeze)
    assert (snapshots[0] == snapshots[2]).all()


@pytest.mark.parametrize("width", [2, 20])
def test_reached_weight_decays_even_if_its_gradient_is_zero(width):
    layer = nn.Layer(2, width, activation=mg.relu, bias=False)
    layer.weight = -np.ones((width, 2))
    mg.total(layer([1, 1])).backward()
    optim.SGD(layer.parameters(), 0.1, weight_decay=1).step()
    assert (layer.weight.data == -0.9).all()


def test_gradient_assigned_by_hand_is_applied():
    layer = nn.Linear(2, 1, init=0)
    layer.weight.grad = [[1, 2]]
    optim.SGD([layer.weight, layer.bias], 0.5).step()
    assert read_weights(layer) == [-0.5, -1, 0]


@pytest.mark.parametrize("name", ["trainable", "frozen", "require_grad"])
def test_misspelled_flag_is_refused(name):
    for module in (nn.Linear(2, 1), nn.MLP(2, [1]), nn.Conv1D(2, 1, 1)):
        with pytest.raises(AttributeError, match="requires_grad = False"):
            setattr(module, name, False)


def test_part_of_an_array_cannot_be_frozen():
    layer = nn.Linear(2, 2)
    for part in (layer.weight[0], layer.weight[0, 0], layer.neurons[0]):
        with pytest.raises((TypeError, ValueError), match=r"optimi[sz]er"):
            part.requires_grad = False


def test_fit_refuses_a_fully_frozen_model():
    with pytest.raises(ValueError, match="requires_grad = True"):
        mg.fit(nn.Linear(2, 1).requires_grad_(False), X, t)
