"""One use of a layer or of a neuron. A batch, a recurrence or a convolution makes several."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

from micrograd_fr.engine.value import Value
from micrograd_fr.parameters import ParameterArray
from micrograd_fr.parameters.parameter import ParameterRow, get_row


class WindowPosition(NamedTuple):
    """The part of its input that a convolution reads for one position of its output."""

    position: tuple[int, ...]
    kernel_size: int
    stride: int
    channel_count: int

    def list_input_indices(self) -> list[tuple[int, ...]]:
        """Return the index of each input in the example. A single channel has no index."""
        starts = [coordinate * self.stride for coordinate in self.position]
        ranges = [range(start, start + self.kernel_size) for start in starts]
        if self.channel_count > 1:
            ranges.append(range(self.channel_count))
        return list(product(*ranges))


@dataclass(eq=False)
class NeuronCall:
    """z = g(a), where a = Σ weight × input + bias.

    Attributes:
        a: The weighted sum.
        weights: One weight for each input.
        inputs: Values or plain numbers.
        bias: A Value, a plain number or None.
        sum_nodes: The nodes that compute `a`: one dot, or many products and additions.
        activation: The nodes of g, in topological order. Empty for a linear neuron.
        number: The neuron's index in its layer, from 1.
    """

    a: Value
    weights: list[Value]
    inputs: list[Any]
    bias: Any
    sum_nodes: list[Value]
    activation: list[Value] = field(default_factory=list)
    number: int = 0

    @property
    def z(self) -> Value:
        return self.activation[-1] if self.activation else self.a

    @property
    def parameters(self) -> list[Value]:
        has_own_bias = isinstance(self.bias, Value) and self.bias.operation is None
        return [*self.weights, self.bias] if has_own_bias else self.weights

    @property
    def row(self) -> ParameterRow | None:
        """The position of the weights in their model, if they are one row of an array."""
        row = get_row(self.weights[0])
        return row if row == get_row(self.weights[-1]) else None


@dataclass(eq=False)
class LayerCall:
    """The neurons of one layer, in the model's order, on one list of inputs.

    Attributes:
        neurons: The neurons that the graph uses.
        number: The layer's number, from 1, in the order in which the graph reaches the layers.
        index: Which call of the layer this is, from 0. None if it is the only one.
        weight: The layer's array, with one row for each neuron. None if the neurons are separate
            modules, or are computed by a user's module.
        window: For a convolution, the window of this call.
    """

    neurons: list[NeuronCall]
    number: int = 0
    index: int | None = None
    weight: ParameterArray | None = None
    window: WindowPosition | None = None

    @property
    def subscript(self) -> str:
        """What distinguishes the calls of a layer: "[2]", a position such as "[0, 3]", or ""."""
        if self.window:
            return str(list(self.window.position))
        return "" if self.index is None else f"[{self.index}]"
