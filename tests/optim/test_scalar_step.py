"""SGD gives the same results on floats, on arrays and in a kernel."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim
from micrograd_fr.optim import rules


def train(step_count):
    model = nn.MLP(2, [2, 1], seed=0)
    sgd = optim.SGD(model.parameters(), 0.1, momentum=0.9, weight_decay=0.01)
    sgd.lr = np.float32(0.125)
    for _ in range(step_count):
        sgd.zero_grad()
        (model([1.0, -2.0]) ** 2).backward()
        sgd.step()
    return [parameter.data for parameter in model.parameters()], sgd.state.tolist()


def test_floats_and_arrays_give_the_same_bits(monkeypatch):
    actual = train(5)
    monkeypatch.setattr(rules, "MAX_SCALAR_SIZE", 0)
    assert actual == train(5)


def test_overflow_changes_nothing():
    weight = mg.Value(1.0)
    weight.grad = 1e300
    with pytest.raises(mg.GradientError):
        optim.SGD([weight], 1e300).step()
    assert weight.data == 1


@pytest.mark.parametrize("width", [2, 50, 200])
def test_array_of_learning_rates_applies_to_each_weight(backend, width):
    model = nn.MLP(width, [width, 1], seed=0)
    sgd = optim.SGD(model.parameters())
    sgd.lr = np.linspace(0, 0.1, len(sgd.parameters))
    mg.mean_loss(model, np.ones((4, width)), np.ones(4)).backward()
    expected = sgd.parameters.read_data() - sgd.lr * sgd.parameters.read_grads()
    sgd.step()
    assert sgd.parameters.read_data() == pytest.approx(expected)
