"""The models whose files are in saved_files/, and the script that writes those files.

Each builder works in every release. The saved model has `offset=1.0`, and a test loads its file
into one with `offset=0.0`, whose weights and constants all differ. To add files, run this script
with the package that should write them on PYTHONPATH, and name an output directory and the models.
"""

import json
import sys
from collections import UserList, deque, namedtuple
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import micrograd_fr as mg
from micrograd_fr import Value, nn, optim

X = np.array([[0.5, -1.0], [1.5, 0.25], [-0.75, 2.0], [0.125, 0.5]])
TARGETS = [0.5, -0.5, 0.25, 0.0]

Pair = namedtuple("Pair", "first second")


class Reduction(Enum):
    SUM = 1.0
    MEAN = 0.5


@dataclass(frozen=True)
class Config:
    scale: float = 1.0


DEFAULT_CONFIG = Config()


class Centerer:
    __slots__ = ("mean",)

    def __init__(self, mean):
        self.mean = mean

    def apply(self, x):
        return x - self.mean


class Custom(nn.Module):
    def __init__(self, function, **attributes):
        self.function = function
        for name, attribute in attributes.items():
            setattr(self, name, attribute)

    def forward(self, xs):
        return self.function(self, xs)


class PReLU(nn.Module):
    def __init__(self, slope):
        self.slope = nn.Parameter(slope)
        self.gain = 1 + slope

    def forward(self, xs):
        return [self.gain * (mg.relu(x) - self.slope * mg.relu(-x)) for x in xs]


class ListedByHand(nn.Module):
    """Lists the weights in a deque and a frozendict, which earlier releases did not search."""

    def __init__(self, offset):
        self.queue = deque([nn.Layer(2, 2, seed=int(offset))])
        self.table = frozendict(last=nn.Linear(2, 1, seed=int(offset)))
        self.middle = nn.Layer(2, 2, seed=5 + int(offset))
        self.shift = Value(0.25 + offset)

    def parameters(self):
        others = [*self.table["last"].parameters(), self.shift, *self.queue[0].parameters()]
        return list(dict.fromkeys([*super().parameters(), *others]))

    def forward(self, xs):
        hidden = self.middle.forward(self.queue[0].forward(xs))
        return [self.table["last"].forward(hidden)[0] + self.shift]


class ScaledNeuron(nn.Neuron):
    def forward(self, xs):
        return [self.scale * super().forward(xs)[0]]


class HandWrittenLinear:
    def __init__(self, offset):
        self._parameters = np.array([[0.5 + offset], [-0.25]])
        self._gradient = np.zeros((2, 1))
        self.gain = 1 + int(offset)

    def forward(self, X):
        return self.gain * X @ self._parameters

    def backward_delta(self, X, delta):
        return self.gain * delta @ self._parameters.T

    def backward_update_gradient(self, X, delta):
        self._gradient += self.gain * X.T @ delta

    def update_parameters(self, gradient_step):
        self._parameters -= gradient_step * self._gradient

    def zero_grad(self):
        self._gradient[:] = 0


def build_mlp(offset):
    return nn.MLP(2, [3, 1], mg.relu, seed=int(offset))


def build_two_layer_tanh(offset):
    return nn.TwoLayerTanh(seed=int(offset))


def build_convolution_1d(offset):
    reshape = Custom(lambda _, xs: [xs, xs[::-1], [xs[0], xs[0]], [xs[1], 1.0]])
    convolution = nn.Conv1D(2, 2, 2, seed=int(offset))
    last = nn.Linear(2, 1, seed=int(offset))
    return nn.Sequential(reshape, convolution, nn.MaxPool1D(2), nn.Flatten(), nn.Tanh(), last)


def build_parameter_lists(offset):
    def forward(module, xs):
        return [mg.dot(module.matrix[0], xs) * module.named["gain"] + mg.dot(module.matrix[1], xs)]

    matrix = [[nn.Parameter(offset + i - j / 2) for j in range(2)] for i in range(2)]
    return Custom(forward, matrix=matrix, named={"gain": nn.Parameter(2 + offset)})


def build_shared_layer(offset):
    layer = nn.Layer(2, 2, seed=int(offset))
    return nn.Sequential(layer, layer, nn.Neuron(2, seed=int(offset)))


def build_mixed_activations(offset):
    model = nn.MLP(2, [3, 1], seed=int(offset))
    model.layers[0].neurons[1].activation = mg.relu
    model.layers[0].neurons[2].activation = lambda a: a * a
    return model


def build_stored_parameter_lists(offset):
    def forward(module, xs):
        return [module.layer.forward(xs)[0] + module.listed[-1] * module.rows[1][0]]

    layer = nn.Layer(2, 2, seed=int(offset))
    rows = [neuron.w for neuron in layer.neurons]
    return Custom(forward, listed=layer.parameters(), layer=layer, rows=rows)


def build_listed_by_hand(offset):
    return ListedByHand(offset)


# Format 1 could not store the rest.


def build_convolution_2d(offset):
    reshape = Custom(lambda _, xs: [[xs, xs[::-1]], [[xs[0], 1.0], [-1.0, xs[1]]]])
    return nn.Sequential(reshape, nn.Conv2D(2, 2, 1, bias=False, seed=int(offset)), nn.Flatten())


def build_normalized_embedding(offset):
    def forward(module, xs):
        (row,) = module.embedding.forward([1])
        scaled = module.standardise.forward(xs)
        return [module.norm.forward([row[0] * scaled[0], row[1], scaled[1]])[0]]

    norm = nn.LayerNorm(3)
    norm.weight[0].data += offset
    embedding = nn.Embedding(3, 2, seed=int(offset))
    return Custom(forward, embedding=embedding, standardise=nn.Standardise(X + offset), norm=norm)


def build_shared_prelu(offset):
    return nn.MLP(2, [2, 1], PReLU(0.25 + offset), seed=int(offset))


def build_prelu_per_neuron(offset):
    layer = nn.Layer(2, 2, seed=int(offset))
    for index, neuron in enumerate(layer.neurons):
        neuron.activation = PReLU(index / 4 + offset)
    return nn.Sequential(layer, nn.Neuron(2, activation=nn.Tanh(), seed=int(offset)))


def build_constant_bias(offset):
    neuron = ScaledNeuron(2, seed=int(offset))
    neuron.scale = 2 + offset
    neuron.b = 0.5 + offset
    layer = nn.Layer(2, 2, seed=int(offset))
    layer.neurons[0].b = 0.75 + offset
    return nn.Sequential(layer, neuron)


def build_hidden_layers(offset):
    seed = int(offset)
    captured = nn.MLP(2, [2, 2], PReLU(0.5 + offset), seed=seed)

    def forward(module, xs):
        hidden = module.namespace
        (filtered,) = hidden.convolution.forward([xs, xs[::-1]])
        (row,) = hidden.embedding.forward([1])
        normalized = hidden.norm.forward(hidden.standardise.forward(filtered))
        ys = captured.forward([normalized[0] + row[0], hidden.neuron.forward(filtered)[0] + row[1]])
        return module.last.forward(module.listed[0].forward(ys))

    namespace = SimpleNamespace(
        convolution=nn.Conv1D(2, 2, 2, seed=seed),
        embedding=nn.Embedding(2, 2, seed=seed),
        norm=nn.LayerNorm(2),
        standardise=nn.Standardise(X + offset),
        neuron=nn.Neuron(2, seed=seed),
    )
    namespace.norm.bias[0].data = offset
    listed = UserList([nn.Layer(2, 2, seed=seed)])
    return Custom(forward, namespace=namespace, listed=listed, last=nn.Linear(2, 1, seed=seed))


def build_nested_constants(offset):
    def forward(module, xs):
        x = module.shift(module.closure(module.method(xs[0]))) * module.config.scale
        x = x * module.pair.second * module.table[0, 1] * module.helper.inner.gains[1]
        x = x * module.reduction._value_ + module.alias.inner.gains[0] + mg.dot(module.values, xs)
        return module.layer.forward([x / 100 + module.words.index("a"), xs[1] - module.mean[1]])

    helper = SimpleNamespace(inner=SimpleNamespace(gains=np.array([offset, 2 + offset])))
    return Custom(
        forward,
        layer=nn.Layer(2, 1, seed=int(offset)),
        config=Config(3.0) if offset else DEFAULT_CONFIG,
        reduction=Reduction.MEAN if offset else Reduction.SUM,
        helper=helper,
        alias=helper,
        method=Centerer(offset).apply,
        closure=lambda x, gain=1 + offset: gain * x + offset,
        shift=partial(lambda x, amount: x + amount, amount=3 * offset),
        pair=Pair(1.0, np.float32(2 + offset)),
        table={(0, 1): 1 + offset},
        words=["a", "b"] if offset else ["b", "a"],
        mean=X.mean(axis=0) if offset else None,
        values=[Value(0.5 + offset), Value(offset) * 2],
    )


def build_manual(offset):
    return mg.modular.Manual(HandWrittenLinear(offset))


def build_manual_with_batched(offset):
    return mg.modular.Manual(mg.modular.Batched(nn.Linear(2, 1, seed=int(offset))))


BUILDERS = {
    name.removeprefix("build_"): builder
    for name, builder in dict(globals()).items()
    if name.startswith("build_")
}


def compute_outputs(model):
    return [model(row).data for row in X.tolist()]


def train_model(model, optimizer):
    for row, target in zip(X.tolist(), TARGETS):
        optimizer.zero_grad()
        ((model(row) - target) ** 2).backward()
        optimizer.step()


def write_files(output_directory, names):
    """Save each model, and record its outputs, both when it is saved and after more training."""
    output_directory.mkdir(exist_ok=True)
    expected = {}
    for name in names:
        model = BUILDERS[name](1.0)
        optimizer = optim.Adam(model.parameters(), lr=0.02)
        train_model(model, optimizer)
        path = output_directory / f"{name}.json"
        expected[name] = {"outputs": compute_outputs(model)}
        if hasattr(optimizer, "state_dict"):
            model.save(path, optimizer=optimizer)
            train_model(model, optimizer)
            expected[name]["resumed_outputs"] = compute_outputs(model)
        else:
            model.save(path)
    (output_directory / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_files(Path(sys.argv[1]), sys.argv[2:] or BUILDERS)
