"""Models and data that several test files of this directory share."""

from types import SimpleNamespace

import numpy as np

import micrograd_fr as mg
from micrograd_fr import Value, nn

TOKENS = np.random.default_rng(0).integers(5, size=(21, 3))


class FunctionModule(nn.Module):
    """A module with the given attributes, whose forward pass is `function(module, xs)`."""

    def __init__(self, function, **attributes):
        vars(self).update(attributes, function=function)

    def forward(self, xs):
        return self.function(self, xs)


def build_model_with_plain_values(offset=0.0):
    """The weights in `w` are Values instead of Parameters."""

    def forward(module, xs):
        return module.layer.forward([mg.dot(module.w, xs)])

    return FunctionModule(forward, w=[Value(0.5 + offset), Value(-0.5)], layer=nn.Layer(1, 1))


def build_model_with_unregistered_layer(offset=0.0):
    """One layer is inside an object that parameters() does not search."""

    def forward(module, xs):
        return module.last.forward(module.namespace.layer.forward(xs))

    namespace = SimpleNamespace(layer=nn.Layer(2, 1))
    return FunctionModule(forward, namespace=namespace, last=nn.Layer(1, 1))


def build_embedding_model():
    """Maps a row of TOKENS to one output."""
    return nn.Sequential(nn.Embedding(5, 4), nn.LayerNorm(4), nn.Flatten(), nn.Linear(12, 1))
