"""Neural network modules, built from scalar Values."""

from micrograd_fr.parameters import Parameter, ParameterArray

from .convolution import AvgPool1D, AvgPool2D, Conv1D, Conv2D, MaxPool1D, MaxPool2D
from .dropout import Dropout, Noise
from .embedding import Embedding
from .features import Features, Rescale
from .layers import MLP, Layer, Linear, Neuron
from .module import Module
from .normalization import LayerNorm, Standardise
from .polygons import polygon_network
from .sequential import Flatten, ReLU, Sequential, Sigmoid, Softmax, Tanh
from .two_layer_tanh import TwoLayerTanh

__all__ = [
    "MLP",
    "AvgPool1D",
    "AvgPool2D",
    "Conv1D",
    "Conv2D",
    "Dropout",
    "Embedding",
    "Features",
    "Flatten",
    "Layer",
    "LayerNorm",
    "Linear",
    "MaxPool1D",
    "MaxPool2D",
    "Module",
    "Neuron",
    "Noise",
    "Parameter",
    "ParameterArray",
    "ReLU",
    "Rescale",
    "Sequential",
    "Sigmoid",
    "Softmax",
    "Standardise",
    "Tanh",
    "TwoLayerTanh",
    "polygon_network",
]
