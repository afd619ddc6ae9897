"""The lecture's two-layer tanh network, with every node labeled in the lecture's notation."""

import re
from typing import Any

from micrograd_fr._utils.rng import Seed, get_rng
from micrograd_fr.engine.graph import compute_checked_gradients, topological_order
from micrograd_fr.engine.tracing import is_argument
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.functions import tanh
from micrograd_fr.losses import squared_error

from .layers import MLP
from .notation import format_weight_name

_WEIGHT_NAME_PATTERN = re.compile(r"w\d+(_\d+)?")
_MAX_INITIAL_WEIGHT = 0.3  # with larger weights, a third of the runs on XOR fail to converge


class TwoLayerTanh(MLP):
    """ŷ = g(w13·z1 + w23·z2 + w03), where zj = g(aj), aj = w1j·x1 + w2j·x2 + w0j and g = tanh.

    The attribute `wij` is the weight from input or neuron i to neuron j, and `w0j` is the bias of
    neuron j. Hidden neurons are numbered from 1, followed by the output neuron. If an index
    exceeds 9, an underscore separates the two: `w2_10`.

    Args:
        inputs: The number of inputs.
        hidden: The number of hidden neurons.
        seed: An integer or a `random.Random`. None uses the package's shared generator.

    Example:
        >>> model = TwoLayerTanh()
        >>> model.w13 = 0.5
        >>> model.w13.data
        0.5
    """

    def __init__(self, inputs: int = 2, hidden: int = 2, seed: Seed = 0) -> None:
        # These weights are overwritten below. A fixed seed avoids advancing the shared generator.
        super().__init__(inputs, [hidden, 1], tanh, tanh, seed=0)
        rng = get_rng(seed)
        neurons = [neuron for layer in self.layers for neuron in layer.neurons]
        for j, neuron in enumerate(neurons, start=1):
            bound = min(_MAX_INITIAL_WEIGHT, len(neuron.w) ** -0.5)
            for i, parameter in enumerate([neuron.b, *neuron.w]):
                parameter.label = format_weight_name(i, j)
                parameter.data = rng.uniform(-1, 1) * bound

    def forward(self, xs: list[Any]) -> list[Value]:
        for i, x in enumerate(xs, start=1):
            if is_argument(x) and not x.label:  # never label a Value that the user created
                x.label = f"x{i}"
        hidden_outputs = self.layers[0].forward(xs)
        (output,) = self.layers[1].forward(hidden_outputs)
        for j, z in enumerate([*hidden_outputs, output], start=1):
            z.label = f"z{j}"
            z.parents[0].label = f"a{j}"
        output.label = "ŷ"
        return [output]

    def loss(self, x: Any, y: Scalar) -> Value:
        """Compute the squared error L = (ŷ − y)² on one example.

        Args:
            x: The inputs.
            y: The target.

        Returns:
            The node L, whose graph is labeled in the lecture's notation.
        """
        prediction = self(x)
        target = y if isinstance(y, Value) else Value(y, "y")
        loss: Value = squared_error(prediction, target)
        loss.label = "L"
        return loss

    def nodes(self, x: Any, y: Scalar | None = None) -> dict[str, Value]:
        """Evaluate one example and look up its nodes.

        Args:
            x: The inputs.
            y: The target. If it is given, the graph includes the loss L.

        Returns:
            The labeled nodes by label, such as "x1", "w11", "a1", "z1" and "ŷ".
        """
        root = self(x) if y is None else self.loss(x, y)
        return {node.label: node for node in topological_order(root) if node.label}

    def deltas(self, x: Any, y: Scalar) -> dict[str, float]:
        """Compute each neuron's error δj = ∂L/∂aj on one example, without changing any `.grad`.

        Args:
            x: The inputs.
            y: The target.

        Returns:
            The errors by name: "δ1", "δ2" and so on.
        """
        nodes = self.nodes(x, y)
        gradients = compute_checked_gradients(nodes["L"])
        neuron_count = len(self.layers[0].neurons) + 1
        return {f"δ{j}": gradients[nodes[f"a{j}"]] for j in range(1, neuron_count + 1)}

    @property
    def weights(self) -> dict[str, Value]:
        """The parameters by name, biases included."""
        return {parameter.label: parameter for parameter in self.parameters()}

    def set_weights(self, **weights: float) -> None:
        """Set several weights. Nothing changes if any argument is rejected.

        Args:
            **weights: The new values by name, such as `w11=1`.

        Raises:
            AttributeError: If a name is not a weight of this network.
            TypeError: If a value is not a real number.
            ValueError: If a value is NaN.
        """
        # Value() validates each number before the first assignment.
        updates = [(getattr(self, name), Value(number)) for name, number in weights.items()]
        for parameter, new_value in updates:
            parameter.data = new_value.data

    def __getattr__(self, name: str) -> Value:
        if not _WEIGHT_NAME_PATTERN.fullmatch(name):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")
        weights = self.weights
        if name not in weights:
            raise AttributeError(
                f"{type(self).__name__} has no weight {name}. Its weights are {', '.join(weights)}."
            )
        return weights[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if _WEIGHT_NAME_PATTERN.fullmatch(name):
            getattr(self, name).data = value
        else:
            super().__setattr__(name, value)
