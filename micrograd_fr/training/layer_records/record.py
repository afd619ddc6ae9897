"""The result of one forward and backward pass over a data set, for one layer."""

from dataclasses import dataclass

from micrograd_fr._utils.data_validation import Array

ACTIVATION_NAMES = ("tanh", "sigmoid", "relu", "leaky_relu", "gelu", "softplus")
"""The functions that count as a layer's activation when they alone read its outputs."""


@dataclass(frozen=True, eq=False, repr=False)
class LayerRecord:
    """The arrays of one layer. Every gradient is that of the mean loss.

    Attributes:
        name: The layer's path in the model, such as "layers.0".
        activation: The name of its activation function, or "" if it has no named one.
        activations: Its outputs, with a column per unit and a row per example. A convolution, an
            embedding or a recurrent layer has a row for each position of each example.
        activation_gradients: The gradient for each element of `activations`.
        weights: A copy of its weights, without the biases.
        weight_gradients: The gradient for each element of `weights`.
    """

    name: str
    activation: str
    activations: Array
    activation_gradients: Array
    weights: Array
    weight_gradients: Array
