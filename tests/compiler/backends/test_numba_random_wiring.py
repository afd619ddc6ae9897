"""Layers that share inputs, results and weights in random ways train as in eager mode."""

import random

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim
from micrograd_fr.compiler.cost_model import force_backend
from tests.compiler.helpers import assert_training_matches_eager

ACTIVATIONS = [mg.tanh, mg.relu, mg.sigmoid, abs, lambda z: z.detach(), lambda z: z * z / 4]


class RandomWiring(nn.Module):
    """Each layer reads random earlier results, possibly twice, and may reuse a matrix."""

    def __init__(self, seed, max_width):
        rng = random.Random(seed)
        self.layers, self.sources, self.activations = [], [], []
        result_count = 3
        for _ in range(rng.randint(1, 3)):
            layer = nn.Linear(rng.randint(1, max_width), rng.randint(1, max_width))
            if self.layers and rng.random() < 0.4:
                weight = rng.choice([self.layers[-1].weight, self.layers[-1].weight.T])
                layer = nn.Linear(*weight.shape[::-1])
                layer.weight = weight
            nout, nin = layer.weight.shape
            latest = [(result_count - 1 - i) % result_count for i in range(nin)]
            self.sources.append(rng.choice([latest, rng.choices(range(result_count), k=nin)]))
            self.layers.append(layer)
            # With two activations, a neuron's sum has two uses.
            self.activations.append(rng.sample(ACTIVATIONS, rng.randint(1, 2)))
            result_count += nout * len(self.activations[-1])
        self.output_sources = rng.choices(range(result_count), k=5)
        self.head = nn.Linear(5, 1)

    def forward(self, xs):
        results = list(xs)
        for layer, sources, activations in zip(self.layers, self.sources, self.activations):
            sums = np.ravel(layer([results[i] for i in sources]))
            results += [activation(z) for activation in activations for z in sums]
        return self.head([results[i] for i in self.output_sources]) + mg.total(results[3:]) / 50


@pytest.mark.slow
@pytest.mark.parametrize(("backend_name", "max_width"), [("numba", 60), ("generated", 6)])
@pytest.mark.parametrize("seed", range(12))
def test_random_wiring_matches_eager(seed, backend_name, max_width):
    pytest.importorskip("numba")
    rng = np.random.default_rng(seed)
    batch_size = int(rng.choice([1, 1, 3, 8, 21, 110]))
    X, t = rng.normal(size=(batch_size + 2, 3)), rng.normal(size=batch_size + 2)
    with force_backend(backend_name):
        assert_training_matches_eager(
            lambda: RandomWiring(seed, max_width),
            X,
            t,
            lambda model: optim.SGD(model.parameters(), 0.005, 0.5),
            epochs=1,
            batch_size=batch_size,
        )
