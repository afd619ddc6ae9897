"""Reading formats 1 and 2.

Their writers found parameters only in lists, tuples, dictionaries and object arrays, and a layer
was a list of `neurons`, each with an `activation`, a list `w` and a bias `b`.
"""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.interrupts import Update
from micrograd_fr._utils.nested_list import flatten_list, unflatten_list
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.value import Value
from micrograd_fr.nn.state_dict import WeightUpdate
from micrograd_fr.optim import Optimizer
from micrograd_fr.parameters import Parameter, ParameterArray, ParameterList
from micrograd_fr.parameters.parameter_list import as_parameter_list
lazy from micrograd_fr.nn.layers import Layer, Neuron
lazy from micrograd_fr.nn.module import Module

from .arrays import Node
from .decoder import prepare_attribute_updates
from .encoder import ModelIndex
from .legacy_constants import PatchedEncoder
from .parts import build_object, read_attributes

VERSIONS = 1, 2

_ACTIVATION_INPUTS = -2.3, -0.4, 0.6, 3.1


def parse_document(document: Node) -> Node:
    """Verify the checksums, decode the weights, and move the extras to the top level."""
    weights = {
        name: np.array(entry["values"], dtype=float).reshape(entry["shape"])
        for name, entry in document["weights"].items()
    }
    content = b"".join(weights[name].astype("<f8").tobytes() for name in sorted(weights))
    if hashlib.sha256(content).hexdigest() != document["sha256"]:
        raise ValueError("the weights do not match their checksum")
    extras: Node = {}
    if document["version"] == 2:
        extras = document["extras"]
        content = json.dumps(extras, sort_keys=True).encode()
        if hashlib.sha256(content).hexdigest() != document["extras_sha256"]:
            raise ValueError("the extras do not match their checksum")
    modules = dict(document["modules"])
    return extras | {"version": document["version"], "modules": modules, "weights": weights}


def get_architectures(model: Module, document: Node) -> tuple[dict[str, str], dict[str, str]]:
    """Return the saved architecture, and that of `model` as the file's writer would describe it."""
    current = model._describe_architecture()
    for prefix, module in _iter_named_modules(model):
        if isinstance(module, Neuron) and isinstance(module.activation, Module):
            current |= module.activation._describe_architecture(f"{prefix}activation")
    return document["modules"], _drop_undiscovered(model, current)


def prepare_updates(model: Module, index: ModelIndex, document: Node) -> list[Update]:
    """Return the updates that load the weights, the constants and the column names.

    Raises:
        ValueError: If the file does not fit `model`.
    """
    current_arrays = dict(model._iter_arrays())
    arrays = _drop_undiscovered(model, current_arrays)
    for name in document["weights"].keys() - arrays.keys():
        # parameters() and neuron.w were lists. As attributes they now have a key for each weight.
        values = [value for key, value in current_arrays.items() if key.startswith(f"{name}.")]
        saved = document["weights"][name]
        if len(values) == saved.size and all(isinstance(value, Value) for value in values):
            arrays[name] = unflatten_list(values, saved.shape)
    if "(others)" in document["weights"] or "(others)" in index.weights.arrays:
        named = set(flatten_list([_list_elements(array) for array in arrays.values()]))
        others = [value for value in _list_parameters(model) if value not in named]
        if others:
            arrays["(others)"] = others
    _check_activations(model, document.get("activations", {}))

    encoder = PatchedEncoder(index)
    for entry in document.get("constants", ()):
        encoder.apply_entry(model, entry)
    encoder.edit_parts(model)["_columns"] = tuple(document.get("columns", ())) or None
    attribute_updates = prepare_attribute_updates(model, encoder.encode(model), encoder)

    state: dict[str, Any] = dict(document["weights"])
    if encoder.weight_values:
        arrays["(constants)"] = list(encoder.weight_values)
        state["(constants)"] = list(encoder.weight_values.values())
    return [WeightUpdate(arrays, state).apply, *attribute_updates]


def convert_optimizer_state(model: Module, optimizer: Optimizer, saved: Node) -> Node | None:
    """Return the argument for `optimizer.load_state_dict`, or None if its parameters differ."""
    known = _list_parameters(model)
    indices = range(len(known)) if saved["trained"] == "all" else saved["trained"]
    moments = np.array(saved["state"], dtype=float)
    if len(indices) != moments.shape[1] or max(indices) >= len(known):
        return None
    columns = {known[index]: column for column, index in enumerate(indices)}
    if set(optimizer.parameters).intersection(known) != columns.keys():
        return None
    # A weight that the writer did not discover has never been updated.
    order = np.array([columns.get(parameter, -1) for parameter in optimizer.parameters])
    is_new = order < 0
    skipped_steps = is_new * float(saved["settings"]["steps"]) if is_new.any() else None
    state: Array = np.where(is_new, 0.0, moments[:, order])
    return saved | {"state": state, "skipped_steps": skipped_steps}


def _iter_named_modules(module: Module, prefix: str = "") -> Iterator[tuple[str, Module]]:
    yield prefix, module
    for name, child in module.children():
        yield from _iter_named_modules(child, f"{prefix}{name}.")


def _list_elements(array: Any) -> Any:
    return array.list_elements() if isinstance(array, ParameterArray) else array


def _get_searched_items(obj: object) -> Collection[tuple[Any, Any]] | None:
    """Return the keys and items of a container that the writers searched, otherwise None."""
    if isinstance(obj, np.ndarray):
        obj = obj.tolist() if obj.dtype == object else []
    if isinstance(obj, dict):
        return obj.items()
    return list(enumerate(obj)) if isinstance(obj, (list, tuple)) else None


def _drop_undiscovered[T](model: Module, by_name: Mapping[str, T]) -> dict[str, T]:
    """Omit the names that lead through a container that the writers did not search."""
    undiscovered = []
    for prefix, module in _iter_named_modules(model):
        stack = list(vars(module).items())
        while stack:
            name, obj = stack.pop()
            items = _get_searched_items(obj)
            if items is not None:
                stack += [(f"{name}.{key}", item) for key, item in items]
            elif isinstance(obj, Collection) and not isinstance(obj, (Module, str)):
                undiscovered.append(f"{prefix}{name}.")
    prefixes = tuple(undiscovered)
    return {name: item for name, item in by_name.items() if not name.startswith(prefixes)}


def _list_parameters(module: Module) -> list[Value]:
    """Return what `module.parameters()` returned to the writers."""
    found: list[Value] = []
    for name, attribute in vars(module).items():
        if not isinstance(module, (Layer, Neuron)) or name not in (
            "_activations",
            "weight",
            "bias",
        ):
            found += _search_parameters(attribute)
        elif name == "weight":
            for neuron in module.neurons if isinstance(module, Layer) else [module]:
                found += _search_parameters([neuron.activation, *neuron.w, neuron.b])
    if type(module).parameters is Module.parameters:
        return list(dict.fromkeys(found))
    # In the override, super().parameters() must give the earlier result too.
    attributes = read_attributes(module)
    attributes["_collect_own_entries"] = lambda entries: entries.extend(found)
    return list(as_parameter_list(build_object(module, attributes).parameters()))


def _search_parameters(obj: object) -> list[Value]:
    if isinstance(obj, Parameter):
        return [obj]
    if isinstance(obj, (ParameterArray, ParameterList)):
        return list(as_parameter_list(obj))
    if isinstance(obj, Module):
        return _list_parameters(obj)
    items = _get_searched_items(obj) or ()
    return [value for _, item in items for value in _search_parameters(item)]


def _check_activations(model: Module, saved: Mapping[str, list[float]]) -> None:
    """Compare users' activation functions with their saved values at four inputs."""
    for prefix, module in _iter_named_modules(model):
        name = prefix.removesuffix(".")
        if name not in saved:
            continue
        functions = {
            id(function): function
            for function in module._get_activations()
            if function and not hasattr(function, "operation") and not isinstance(function, Module)
        }
        actual = list(map(_evaluate_activation, functions.values()))
        for expected in np.reshape(saved[name], (-1, len(_ACTIVATION_INPUTS))):
            if actual and not any(np.allclose(row, expected, rtol=1e-9) for row in actual):
                raise ValueError(
                    f"The file is for another architecture: {name or 'the root module'} was saved "
                    "with a different activation function. Build the model as it was when saved."
                )


def _evaluate_activation(function: Any) -> list[float]:
    outputs = [0.0] * len(_ACTIVATION_INPUTS)
    for index, x in enumerate(_ACTIVATION_INPUTS):
        with suppress(ArithmeticError, ValueError):
            outputs[index] = read_data(function(Value(x)))
    return outputs
