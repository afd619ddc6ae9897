"""Graphs and node classes for the tests of drawings, of the explorer and of `explain`."""

from itertools import pairwise

import numpy as np

import micrograd_fr as mg
from micrograd_fr import Value, losses, nn

ROWS = np.random.default_rng(0).normal(size=(200, 4))


def build_classifier_loss(row_count=20):
    """Return a 4-8-3 classifier and its mean loss over `row_count` rows, after backward."""
    model = nn.MLP(4, [8, 3], seed=0)
    terms = [
        losses.cross_entropy(model(x), (i * i + 1) % 3) for i, x in enumerate(ROWS[:row_count])
    ]
    loss = sum(terms) / row_count
    loss.backward()
    return model, loss


def build_recurrence():
    """Return a recurrent layer and its loss after six time steps, after backward."""
    layer = nn.Layer(4, 3, seed=0)
    state = [0.1, 0.2, 0.3]
    for step in range(6):
        state = layer([step / 3, *state])
    loss = mg.total(state)
    loss.backward()
    return layer, loss


def build_two_layer_loss():
    """Return the loss of the 2-2-1 network on one example, after backward."""
    loss = nn.TwoLayerTanh(seed=0).loss([1.0, -2.0], 1)
    loss.backward()
    return loss


def build_logistic_map(step_count):
    """Return the end of a chain of 3 × `step_count` operations."""
    rate = Value(2.5, "a")
    x = Value(0.3)
    for _ in range(step_count):
        x = rate * x * (1 - x)
    return x


def make_scalar_mlp(sizes, leaf_class=Value):
    """Return the forward function of an MLP made of explicit products, as in micrograd."""
    rng = np.random.default_rng(1)
    layers = []
    for input_count, neuron_count in pairwise(sizes):
        matrix = rng.normal(size=(neuron_count, input_count + 1)).tolist()
        layers.append([list(map(leaf_class, row)) for row in matrix])

    def forward(xs):
        for layer in layers:
            xs = [sum((w * x for w, x in zip(row, xs)), row[-1]).tanh() for row in layer]
        return xs

    return forward


class MatrixModule(nn.Module):
    """A user-defined layer whose weights are a nested list of Parameters."""

    def __init__(self):
        self.W = [[nn.Parameter(0.1 * i - 0.2 * j) for i in range(4)] for j in range(3)]
        self.gain = nn.Parameter(2.0)

    def forward(self, xs):
        return [mg.dot(row, xs).tanh() for row in self.W]


class SetNode:
    """A user-defined node that stores its parents in a set, and no local gradients."""

    def __init__(self, data, parents=(), op=""):
        self.data = data
        self.grad = 0.0
        self._prev = set(parents)
        self._op = op

    def __add__(self, other):
        return SetNode(self.data + other.data, (self, other), "+")

    def __mul__(self, other):
        other = other if isinstance(other, SetNode) else SetNode(other)
        return SetNode(self.data * other.data, (self, other), "*")

    def tanh(self):
        return SetNode(np.tanh(self.data), [self], "tanh")


class SlotsNode:
    """A user-defined node that stores its local gradients, and no operation name."""

    __slots__ = ("_children", "_local_grads", "data", "grad")

    def __init__(self, data, children=(), local_grads=()):
        self.data = data
        self.grad = 0
        self._children = children
        self._local_grads = local_grads

    def __mul__(self, other):
        return SlotsNode(self.data * other.data, (self, other), (other.data, self.data))
