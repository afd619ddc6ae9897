"""A model that exposes the neurons of another."""

from typing import Any

from micrograd_fr._utils.nested_list import flatten_list
from micrograd_fr.engine.origin import record_while_tracing
from micrograd_fr.nn.module import Module

from .layer_calls import find_layers


class Probe(Module):
    """Wraps `model` to output the activation of each of its neurons, then its own outputs."""

    def __init__(self, model: Module) -> None:
        self.model = model

    def forward(self, xs: list[Any]) -> list[Any]:
        with record_while_tracing():
            outputs = flatten_list(self.model(xs))
        return [neuron.z for layer in find_layers(outputs) for neuron in layer] + outputs
