"""Each way of combining weights and activations trains as it does in eager mode."""

import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim
from tests.compiler.helpers import XOR_T, XOR_X, assert_training_matches_eager

pytestmark = pytest.mark.usefixtures("backend")


class CustomModel(nn.Module):
    """Uses its weights in a pattern that no built-in module has."""

    def __init__(self, pattern):
        self.pattern = pattern
        self.first = nn.Layer(2, 5, seed=0)
        self.second = nn.Layer(5, 5, seed=1)
        self.gain = nn.Parameter(0.7)
        self.unused = nn.Parameter(1.0)
        self.offset = 0.6

    def forward(self, xs):
        hidden = self.first(xs)
        return [mg.total(PATTERNS[self.pattern](self, xs, hidden)) * self.gain]


def get_weight_column(layer, index):
    return [neuron.w[index] for neuron in layer.neurons]


PATTERNS = {
    "shared weights": lambda model, xs, hidden: model.second(model.second(hidden)),
    "transposed weights": lambda model, xs, hidden: [
        mg.dot(get_weight_column(model.second, i), model.second(hidden)) ** 2 for i in range(5)
    ],
    "scattered weights": lambda model, xs, hidden: [
        *(mg.dot(neuron.w[::-1], hidden, model.gain) for neuron in model.second.neurons),
        *model.second(hidden),
    ],
    "skip connection": lambda model, xs, hidden: [
        *(a * b for a, b in zip(hidden, model.second(hidden))),
        *xs,
    ],
    "explicit sum of products": lambda model, xs, hidden: [
        sum((w * h for w, h in zip(neuron.w, hidden)), neuron.b).relu()
        for neuron in model.second.neurons
    ],
    "computed weights": lambda model, xs, hidden: [
        mg.dot(mg.softmax(neuron.w), hidden, neuron.b.exp()) for neuron in model.second.neurons
    ],
    "attention": lambda model, xs, hidden: [
        mg.dot(mg.softmax(hidden), model.second(hidden), xs[0])
    ],
    "uniform and varying inputs": lambda model, xs, hidden: [
        *model.second([hidden[0], hidden[0], xs[1], 1.0, model.gain]),
        mg.dot(hidden, get_weight_column(model.first, 0), hidden[1]),
    ],
    "uniform output": lambda model, xs, hidden: [model.gain.sin(), model.offset, 2.0],
    "inactive branch": lambda model, xs, hidden: [
        *(h.relu() ** 0.5 for h in hidden),
        model.gain * hidden[0].detach(),
    ],
    "eager fallback steps": lambda model, xs, hidden: [
        mg.maximum((hidden[0] * hidden[0].relu()).sqrt(), 0.1)
    ],
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_custom_module_matches_eager(pattern):
    assert_training_matches_eager(
        lambda: CustomModel(pattern),
        build_optimizer=lambda model: optim.SGD(model.parameters(), 0.01, 0.5, 0.1),
        batch_size=9,
    )


def test_uniform_value_precomputed_from_weights_is_rejected():
    model = CustomModel("uniform output")
    model.offset = model.gain * 2
    with pytest.raises(mg.CompileError, match="inside forward"):
        mg.fit(model, XOR_X, XOR_T, compiled=True)
