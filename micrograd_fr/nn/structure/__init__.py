"""The layers, neurons and examples of a graph, read from the record that its modules left."""

from .calls import LayerCall, NeuronCall
from .layer_calls import find_layer_calls, find_layers
from .probe import Probe

__all__ = ["LayerCall", "NeuronCall", "Probe", "find_layer_calls", "find_layers"]
