"""Fully connected modules: Neuron, Layer, Linear and MLP."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from types import FunctionType, NoneType
from typing import Any, NoReturn

from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import as_count
from micrograd_fr._utils.nested_list import flatten_list, get_shape
from micrograd_fr._utils.rng import Seed, get_rng
from micrograd_fr.engine.origin import record_neurons
from micrograd_fr.engine.value import Value
from micrograd_fr.functions import tanh
from micrograd_fr.parameters import Parameter, ParameterArray, ParameterList
from micrograd_fr.parameters.affine import apply_affine
from micrograd_fr.parameters.buffer import check_parameter_count
from micrograd_fr.parameters.parameter import NEURON_WEIGHTS
from micrograd_fr.parameters.parameter_list import Entry

from .assignment import check_replacement
from .discovery import collect_entries
from .initialization import Initializer, sample_layer
from .module import Module

type Activation = Callable[[Value], Any] | None

_PLAIN_ACTIVATION_TYPES = {FunctionType, NoneType}


class WeightedModule(Module):
    """A built-in layer. Assigning numbers to one of its arrays copies them, and assigning another
    layer's array ties the two.

    Attributes:
        weight: The weights, in PyTorch's shape.
        bias: The biases, or None.
    """

    weight: ParameterArray
    bias: ParameterArray | None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("weight", "bias"):
            check_replacement(self, name, value)
        super().__setattr__(name, value)


class _Dense(WeightedModule):
    """activation(weight @ x + bias). Each row of `weight` is one neuron."""

    _is_layer = True

    def __init__(
        self, nin: int, nout: int, activation: Activation, bias: bool, init: Initializer, seed: Seed
    ) -> None:
        check_parameter_count(as_count(nin, "nin") * as_count(nout, "nout"))
        self._activations = [_check_activation(activation)] * nout
        gain = getattr(getattr(activation, "operation", None), "gain", 1.0)
        weights, biases = sample_layer(init, get_rng(seed), nin, nout, gain)
        self.weight = ParameterArray(weights)
        self.weight.buffer.table.name = NEURON_WEIGHTS
        self.bias = ParameterArray(biases) if bias else None

    def forward(self, xs: list[Any]) -> list[Value]:
        weight = self.weight
        if len(xs) != weight.shape[1] or type(xs[0]) is list:
            raise_input_shape_error(self, weight.shape[1], xs)
        outputs = apply_affine(weight, xs, self.bias)
        for j, activation in enumerate(self._activations):
            if activation is not None:
                outputs[j] = activation(outputs[j])
        record_neurons(outputs, [weight, self.bias, self._is_layer])
        return outputs

    @property
    def activation(self) -> Activation:
        """The activation of the first neuron. Assigning one sets that of every neuron."""
        return self._activations[0]

    @activation.setter
    def activation(self, function: Activation) -> None:
        self._activations = [_check_activation(function)] * len(self.weight)

    def _collect_own_entries(self, entries: list[Entry]) -> None:
        for name, attribute in vars(self).items():
            if name == "weight":  # neuron by neuron, as in micrograd
                entries.append((attribute,) if self.bias is None else (attribute, self.bias))
            elif name == "_activations":  # an activation may be a module with parameters
                if not _PLAIN_ACTIVATION_TYPES.issuperset(map(type, attribute)):
                    collect_entries({id(g): g for g in attribute}.items(), entries)
            elif name != "bias":
                collect_entries([(name, attribute)], entries)

    def children(self) -> list[tuple[str, Module]]:
        return [item for item in super().children() if not item[0].startswith("_activations")]

    def _iter_arrays(self) -> Iterator[tuple[str, Any]]:
        yield "weight", self.weight
        if self.bias is not None:
            yield "bias", self.bias

    def _get_activations(self) -> list[Activation]:
        return self._activations


class Neuron(_Dense):
    """Computes activation(w · x + b).

    Args:
        nin: The number of inputs.
        nonlin: False omits the activation, as in micrograd.
        activation: A function of one Value, or None for a linear neuron.
        bias: Whether to add the bias b.
        init: The standard deviation of Gaussian initial weights, or a function
            `(rng, nin) -> weight`; the bias then starts at 0. By default the weights are uniform,
            with a variance that suits the activation.
        seed: An integer or a `random.Random`. None uses the package's shared generator.

    Attributes:
        w: The list of weights.
        b: The bias, or None.

    Raises:
        TypeError: If `nin` is not an integer, `nonlin` a bool, or `activation` a function.
        ValueError: If `nin` or `init` is out of range.
    """

    _is_layer = False  # it may be one of several neurons that read the same inputs

    def __init__(
        self,
        nin: int,
        nonlin: bool = True,
        *,
        activation: Activation = tanh,
        bias: bool = True,
        init: Initializer = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(nin, 1, activation if _check_nonlin(nonlin) else None, bias, init, seed)

    @property
    def w(self) -> Sequence[Parameter]:
        return ParameterList([(self.weight,)])

    @w.setter
    def w(self, numbers: ArrayLike) -> None:
        self.weight[0].data = _refuse_values("w", numbers)

    @property
    def b(self) -> Any:
        return None if self.bias is None else self.bias[0]

    @b.setter
    def b(self, number: float) -> None:
        if self.bias is None:
            raise ValueError("This neuron has no bias. Build it with bias=True.")
        self.bias[0].data = _refuse_values("b", number)

    def _format_settings(self) -> str:
        return f"{self.weight.shape[1]}, {get_activation_name(self.activation)}"


class _LayerNeuron(Neuron):
    """A view of one row of a layer."""

    def __init__(self, layer: Layer, index: int) -> None:
        vars(self).update(_layer=layer, _index=index)

    _layer: Layer
    _index: int

    def _get_row(self, array: ParameterArray | None) -> Any:
        return None if array is None else array.slice_rows(self._index, self._index + 1)

    weight = property(lambda self: self._get_row(self._layer.weight))
    bias = property(lambda self: self._get_row(self._layer.bias))
    _activations = property(lambda self: [self._layer._activations[self._index]])

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "activation":
            self._layer._activations[self._index] = _check_activation(value)
        elif name in ("weight", "bias"):
            getattr(self, name).data = _refuse_values(name, value)
        elif name in ("w", "b", "requires_grad", "_columns"):
            object.__setattr__(self, name, value)
        else:
            raise AttributeError(f"A layer's neuron is a view, so it cannot store {name!r}.")

    def _collect_own_entries(self, entries: list[Entry]) -> None:
        collect_entries(enumerate([self.activation, self.weight, self.bias]), entries)

    def children(self) -> list[tuple[str, Module]]:
        return []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _LayerNeuron) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._layer, self._index))


_LayerNeuron.__name__ = "Neuron"  # for repr


class Layer(_Dense):
    """A fully connected layer: `nout` neurons that read the same `nin` inputs.

    Args:
        nin: The number of inputs.
        nout: The number of outputs.
        activation: A function applied to each output, or None.
        nonlin: False omits the activation, as in micrograd.
        bias: Whether each neuron has a bias.
        init: The distribution of the initial weights, as for Neuron.
        seed: An integer or a `random.Random`. None uses the package's shared generator.

    Attributes:
        neurons: A view of each row, as a Neuron.

    Raises:
        TypeError: If a size is not an integer, or `activation` is not a function.
        ValueError: If a size is less than 1, or the layer would exceed 5 million weights.
    """

    def __init__(
        self,
        nin: int,
        nout: int,
        *,
        activation: Activation = tanh,
        nonlin: bool = True,
        bias: bool = True,
        init: Initializer = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(nin, nout, activation if _check_nonlin(nonlin) else None, bias, init, seed)

    @property
    def neurons(self) -> tuple[Neuron, ...]:
        return tuple([_LayerNeuron(self, index) for index in range(len(self.weight))])

    def _format_settings(self) -> str:
        nout, nin = self.weight.shape
        activation_names = dict.fromkeys(map(get_activation_name, self._activations))
        return f"{nin}, {nout}, {'/'.join(activation_names)}"


class Linear(Layer):
    """Computes W · x + b: a Layer without an activation.

    Args:
        nin: The number of inputs.
        nout: The number of outputs.
        bias: Whether to add the bias b.
        init: The distribution of the initial weights, as for Neuron.
        seed: An integer or a `random.Random`. None uses the package's shared generator.
    """

    def __init__(
        self, nin: int, nout: int, *, bias: bool = True, init: Initializer = None, seed: Seed = None
    ) -> None:
        super().__init__(nin, nout, activation=None, bias=bias, init=init, seed=seed)

    def _format_settings(self) -> str:
        return super()._format_settings().removesuffix(", linear")


class MLP(Module):
    """A multilayer perceptron: fully connected layers applied in sequence.

    Args:
        nin: The number of inputs.
        nouts: The number of outputs of each layer.
        activation: The activation of the hidden layers.
        output: The activation of the last layer. None leaves it linear.
        seed: An integer or a `random.Random`. None uses the package's shared generator.
        bias: Whether each neuron has a bias.
        init: The distribution of the initial weights, as for Neuron.

    Attributes:
        layers: The list of Layers.

    Raises:
        TypeError: If `nouts` is not a non-empty sequence of integers.
    """

    def __init__(
        self,
        nin: int,
        nouts: Sequence[int],
        activation: Activation = tanh,
        output: Activation = None,
        seed: Seed = None,
        *,
        bias: bool = True,
        init: Initializer = None,
    ) -> None:
        if not hasattr(nouts, "__len__") or len(nouts) == 0:
            raise TypeError(
                "nouts must be a non-empty list of layer sizes, as in MLP(2, [16, 1]); "
                f"got {nouts!r:.60}."
            )
        sizes = [as_count(nin, "nin"), *(as_count(size, "nout") for size in nouts)]
        for input_count, output_count in pairwise(sizes):  # before any layer is allocated
            check_parameter_count(input_count * output_count)
        rng = get_rng(seed)
        activations = [activation] * (len(nouts) - 1) + [output]
        self.layers = [
            Layer(input_count, output_count, activation=function, bias=bias, init=init, seed=rng)
            for input_count, output_count, function in zip([nin, *nouts], nouts, activations)
        ]

    def forward(self, xs: list[Any]) -> list[Value]:
        for layer in self.layers:
            xs = layer.forward(xs)
        return xs

    def __getitem__(self, index: int | slice) -> Module:
        """Return one layer, or for a slice an MLP that shares the selected layers."""
        selected = self.layers[index]
        if not isinstance(selected, list):
            return selected
        submodel = MLP.__new__(MLP)
        submodel.layers = selected
        has_same_inputs = selected[:1] == self.layers[:1]
        submodel._columns = self._get_column_names() if has_same_inputs else None
        return submodel


def _check_nonlin(nonlin: bool) -> bool:
    if not isinstance(nonlin, bool):
        raise TypeError(
            f"nonlin must be True or False, got {nonlin!r:.60}. Pass an activation by keyword, "
            "as in Neuron(2, activation=mg.relu)."
        )
    return nonlin


def _check_activation(activation: Activation) -> Activation:
    if activation is not None and (not callable(activation) or isinstance(activation, type)):
        raise TypeError(
            f"activation must be a function such as mg.tanh, or None; got {activation!r}."
        )
    return activation


def _refuse_values(name: str, numbers: Any) -> Any:
    """Return `numbers`, unless it has Values: the neuron could copy them, but not use them."""
    if isinstance(numbers, ParameterList) or any(
        isinstance(x, Value) for x in flatten_list(numbers)
    ):
        raise TypeError(
            f"A neuron's {name} is stored in an array, so it takes numbers and not Values. Assign "
            "numbers or, to tie two layers, write a.weight = b.weight."
        )
    return numbers


def raise_input_shape_error(module: Module, expected_count: int, xs: list[Any]) -> NoReturn:
    """Raise ValueError because `module` takes a flat list of `expected_count` inputs, not `xs`."""
    shape = get_shape(xs)
    if len(shape) > 1:
        actual = f"shape {shape}"
        remedy = "To evaluate a batch, use model.predict(X); for one example, add nn.Flatten()."
    else:
        actual = str(shape[0])
        remedy = "Match the module's input size to the length of one example."
        if shape == (1,):
            remedy += " predict and fit read a flat list as a column: one example is [[x1, x2]]."
    raise ValueError(
        f"{module._format_title()} expects {expected_count} inputs, got {actual}. {remedy}"
    )


def get_activation_name(activation: Activation) -> str:
    """Return the name of `activation` for titles and saved files; "linear" for None."""
    if activation is None:
        return "linear"
    return getattr(activation, "__name__", type(activation).__name__)
