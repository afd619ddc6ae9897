"""Records of any model, from the graph of each example."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr import nn
from micrograd_fr._utils.data_validation import Array, annotate_errors_with_row
from micrograd_fr._utils.nested_list import flatten_list, get_shape, unflatten_list
from micrograd_fr.engine import Value
from micrograd_fr.engine.graph import (
    extend_topological_order,
    get_scalar_parents,
    topological_order,
)
from micrograd_fr.nn.layers import WeightedModule
from micrograd_fr.nn.structure import find_layer_calls
from micrograd_fr.parameters import Parameter, ParameterArray, ParameterList
from micrograd_fr.parameters.parameter_list import as_parameter_list
from micrograd_fr.training.objective import Loss, Objective
from micrograd_fr.training.weight_copy import copy_with_own_weights

from .record import ACTIVATION_NAMES, LayerRecord

type Units = dict[Hashable, Value]
"""The output of each unit, in one call of a layer."""


@dataclass(eq=False)
class _Layer:
    """A layer, and what its calls have produced so far."""

    name: str
    weights: ParameterArray | dict[Hashable, list[Value]]
    """A built-in layer's array, or rows of Values."""
    activation_names: set[str] = field(default_factory=set)
    activations: list[dict[Hashable, float]] = field(default_factory=list)
    gradients: list[dict[Hashable, float]] = field(default_factory=list)

    def append(self, units: Units) -> None:
        self.activation_names |= {z.op for z in units.values()}
        self.activations.append({unit: z.data for unit, z in units.items()})
        self.gradients.append({unit: z.grad for unit, z in units.items()})

    def build_record(self) -> LayerRecord:
        if isinstance(self.weights, ParameterArray):
            weights, weight_gradients = self.weights.data.copy(), self.weights.grad.copy()
        else:
            rows = list(self.weights.values())
            weights = np.array([[weight.data for weight in row] for row in rows])
            weight_gradients = np.array([[weight.grad for weight in row] for row in rows])
        is_named = self.activation_names <= set(ACTIVATION_NAMES)
        return LayerRecord(
            name=self.name,
            activation="/".join(sorted(self.activation_names)) if is_named else "",
            activations=_stack_rows(self.activations),
            activation_gradients=_stack_rows(self.gradients),
            weights=weights,
            weight_gradients=weight_gradients,
        )


def record_eagerly(model: nn.Module, X: ArrayLike, t: ArrayLike, loss: Loss) -> list[LayerRecord]:
    """Return a record per layer, in the order of the forward pass. The work is done on a copy."""
    plain_weights = as_parameter_list(model.parameters()).scalars
    model, loss = copy_with_own_weights((model, loss), plain_weights)
    recorder = _Recorder(model, loss)
    objective = Objective(model, recorder.compute_loss, X, t)
    for row_index in range(objective.row_count):
        with annotate_errors_with_row(row_index):
            (objective.build_loss(row_index) / objective.row_count).backward()
        recorder.finish_example()
    return [layer.build_record() for layer in recorder.list_layers()]


class _Recorder:
    """Installs a forward hook on each built-in layer of `model`, which must be a private copy."""

    def __init__(self, model: nn.Module, loss: Loss) -> None:
        self._loss = loss
        self._calls: list[tuple[_Layer, Units]] = []
        self._roots: list[Value] = []
        self._depths: dict[_Layer, int] = {}
        self._layers: list[_Layer] = []
        self._layer_by_neuron: dict[Value, _Layer] = {}
        parameters = as_parameter_list(model.parameters())
        parameters.zero_grad()
        for buffer in parameters.buffers:
            buffer.requires_grad = True
        for scalar in parameters.scalars:
            if isinstance(scalar, Parameter) and not scalar.requires_grad:
                scalar.requires_grad = True

        hooked_modules: list[nn.Module] = []
        hooked_entries: list[Any] = []
        for path, module in _iter_paths(model, ""):
            is_layer = isinstance(module, WeightedModule) and not isinstance(module, nn.Neuron)
            if is_layer and not any(module is other for other in hooked_modules):
                hooked_modules.append(module)
                self._layers.append(_Layer(path or type(module).__name__, module.weight))
                self._install_hook(module, self._layers[-1])
                hooked_entries += [(x,) for x in (module.weight, module.bias) if x is not None]
        # The weights outside the built-in layers, with the path of their array.
        self._custom_paths: dict[Value, str] = {}
        hooked = ParameterList(hooked_entries)
        if len(hooked) < len(parameters):
            hooked_weights = set(hooked)
            self._custom_paths = {
                weight: name.partition("[")[0]
                for name, weight in model.named_parameters()
                if weight not in hooked_weights
            }
        self._neuron_parameters: set[Value] = set()
        self._first_uses: dict[Value, int] = {}

    def _install_hook(self, module: nn.Module, layer: _Layer) -> None:
        forward = module.forward

        def forward_and_record(xs: list[Any]) -> list[Any]:
            del vars(module)["forward"]  # `forward` may call itself on the rows of `xs`.
            try:
                outputs = forward(xs)
            finally:
                vars(module)["forward"] = forward_and_record
            # An embedding returns its weights, whose gradient would mix all their uses.
            nodes = [_as_computed_node(z) for z in flatten_list(outputs)]
            shape = get_shape(outputs)
            for start in range(0, len(nodes), shape[-1]):
                self._calls.append((layer, dict(enumerate(nodes[start : start + shape[-1]]))))
            return unflatten_list(nodes, shape)

        vars(module)["forward"] = forward_and_record

    def compute_loss(self, prediction: Any, target: Any) -> Any:
        """Call the loss, and keep the prediction for `finish_example`."""
        self._roots = [y for y in flatten_list(prediction) if isinstance(y, Value)]
        return self._loss(prediction, target)

    def finish_example(self) -> None:
        """Store the outputs and the gradients of the calls since the previous example."""
        if self._custom_paths:
            self._collect_custom_calls()
        positions = {
            node: position
            for position, node in enumerate(extend_topological_order(self._roots, {}, False))
        }
        consumers: dict[Value, list[Value | None]] = defaultdict(list)
        for root in self._roots:
            consumers[root].append(None)
        for node, position in positions.items():
            for parent in get_scalar_parents(node):
                consumers[parent].append(node)
                if parent in self._custom_paths:
                    self._first_uses.setdefault(parent, position)
        for layer, units in self._calls:
            first_output = next(iter(units.values()))
            self._depths.setdefault(layer, positions.get(first_output, len(positions)))
            layer.append(_follow_activation(units, consumers))
        self._calls = []

    def _collect_custom_calls(self) -> None:
        """Add the calls of layers that are made of separate neurons, or of a user's sums."""
        for call in find_layer_calls(topological_order(*self._roots)):
            rows = {neuron.weights[0]: neuron.weights for neuron in call.neurons}
            if not rows.keys() <= self._custom_paths.keys():
                continue
            layer = next(filter(None, map(self._layer_by_neuron.get, rows)), None)
            if layer is None:
                layer = _Layer(_find_common_path([self._custom_paths[w] for w in rows]), {})
                self._layers.append(layer)
            assert isinstance(layer.weights, dict)
            layer.weights.update(rows.items())
            self._layer_by_neuron |= dict.fromkeys(rows, layer)
            self._neuron_parameters.update(*(neuron.parameters for neuron in call.neurons))
            self._calls.append((layer, {neuron.weights[0]: neuron.z for neuron in call.neurons}))

    def list_layers(self) -> list[_Layer]:
        """Return the layers, including one without activations for each array that is in none."""
        arrays = defaultdict(list)
        for weight, path in self._custom_paths.items():
            if weight not in self._neuron_parameters:
                arrays[path].append(weight)
        layers = list(self._layers)
        depths: dict[_Layer, float] = defaultdict(lambda: np.inf, self._depths)
        for path, weights in arrays.items():
            layers.append(_Layer(path, {0: weights}))
            depths[layers[-1]] = min(self._first_uses.get(weight, np.inf) for weight in weights)
        return sorted(layers, key=depths.__getitem__)


def _iter_paths(module: nn.Module, path: str) -> Iterator[tuple[str, Any]]:
    yield path, module
    for name, child in module.children():
        yield from _iter_paths(child, f"{path}.{name}".lstrip("."))


def _as_computed_node(z: Value | float) -> Value:
    if not isinstance(z, Value):
        return Value(z)
    return z + 0.0 if z.operation is None else z


def _follow_activation(units: Units, consumers: dict[Value, list[Value | None]]) -> Units:
    """Return the outputs of the activation function that alone reads `units`, if there is one."""
    followers = {}
    for unit, node in units.items():
        match consumers[node]:
            case [Value() as z] if z.op in ACTIVATION_NAMES and node.op not in ACTIVATION_NAMES:
                followers[unit] = z
            case _:
                return units
    return followers


def _find_common_path(paths: Sequence[str]) -> str:
    levels = zip(*(path.split(".") for path in paths))
    shared_levels = takewhile(lambda names: len(set(names)) == 1, levels)
    return ".".join(names[0] for names in shared_levels) or paths[0]


def _stack_rows(rows: list[dict[Hashable, float]]) -> Array:
    """Return a column per unit, with NaN where a branch left the unit out of the graph."""
    units = dict.fromkeys(unit for row in rows for unit in row)
    table = [[row.get(unit, np.nan) for unit in units] for row in rows]
    return np.array(table).reshape(len(rows), len(units))
