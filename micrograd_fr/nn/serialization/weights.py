"""The `weights` section of a file: the state dict, with its ties and its frozen arrays."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.interrupts import Update
from micrograd_fr._utils.nested_list import flatten_list, get_shape
from micrograd_fr.engine.value import Value
from micrograd_fr.nn.state_dict import WeightUpdate, read_weights
from micrograd_fr.parameters import Parameter, ParameterArray, ParameterList
from micrograd_fr.parameters.buffer import ArrayElement, ParameterBuffer, is_parameter_memory

from .arrays import Node, decode_array, encode_array, find_view_offset, hash_array


class WeightIndex:
    """Numbers the weights of a state dict, so that a file can refer to them.

    The arrays are concatenated in order of name, and a weight's index is its first position.

    Args:
        arrays: ParameterArrays or nested lists of Values, by name.

    Attributes:
        ties: For each array that repeats earlier weights, the name of the array that has the first
            of them, and a digest of its indices.
    """

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.arrays = arrays
        self.ties: dict[str, Node] = {}
        # Indices are floats, so that NaN can mark an element that is not in the state dict.
        self._buffers: dict[ParameterBuffer, Array] = {}
        self._scalars: dict[Value, float] = {}
        names = sorted(arrays)
        starts = [0]
        for name in names:
            shape = get_shape(arrays[name])
            positions = np.arange(np.prod(shape), dtype=float).reshape(shape) + starts[-1]
            starts.append(starts[-1] + positions.size)
            indices = self._register_array(arrays[name], positions)
            repeated = indices[indices != positions]
            if repeated.size:
                source = names[np.searchsorted(starts, repeated[0], side="right") - 1]
                self.ties[name] = {"to": source, "indices": hash_array(indices)}

    def _register_array(self, array: Any, positions: Array) -> Array:
        if isinstance(array, ParameterArray):
            indices = array.select(self._get_buffer_indices(array.buffer))
            np.copyto(indices, positions, where=np.isnan(indices))
            return indices
        pairs = zip(flatten_list(array), positions.ravel().tolist())
        return np.reshape([self._register_scalar(*pair) for pair in pairs], positions.shape)

    def _register_scalar(self, value: object, position: float) -> float:
        if isinstance(value, ArrayElement):
            indices = self._get_buffer_indices(value.buffer)
            indices[value.index] = np.fmin(indices[value.index], position)
            return float(indices[value.index])
        return self._scalars.setdefault(value, position) if isinstance(value, Value) else position

    def _get_buffer_indices(self, buffer: ParameterBuffer) -> Array:
        if buffer not in self._buffers:
            self._buffers[buffer] = np.full(buffer.size, np.nan)
        return self._buffers[buffer]

    def _get_scalar_index(self, value: object) -> float:
        if isinstance(value, ArrayElement) and value.buffer in self._buffers:
            return float(self._buffers[value.buffer][value.index])
        return self._scalars.get(value, np.nan) if isinstance(value, Value) else np.nan

    def identify_weights(self, obj: Any) -> str | None:
        """Return a digest of the indices in `obj`, or None unless it consists of these weights."""
        indices = self._find_indices(obj)
        return None if indices is None or np.isnan(indices).any() else hash_array(indices)

    def _find_indices(self, obj: Any) -> Array | None:
        if isinstance(obj, Value):
            return np.array(self._get_scalar_index(obj))
        if type(obj) in (list, tuple) and obj and isinstance(obj[0], Value):
            return np.array(list(map(self._get_scalar_index, obj)))
        if isinstance(obj, ParameterArray) and obj.buffer in self._buffers:
            return obj.select(self._buffers[obj.buffer])
        if isinstance(obj, ParameterList):
            parts = [self._buffers.get(b, np.full(b.size, np.nan)) for b in obj.buffers]
            parts.append(np.array(list(map(self._get_scalar_index, obj.scalars))))
            return np.concatenate(parts)[obj.storage_indices] if obj else None
        if isinstance(obj, np.ndarray) and is_parameter_memory(obj):  # such as layer.weight.data
            for buffer, indices in self._buffers.items():
                offset = find_view_offset(obj, buffer.data)
                if offset is not None:
                    return np.ndarray(obj.shape, float, indices, offset, obj.strides)
        return None


def encode_weights(index: WeightIndex) -> dict[str, Node]:
    """Return the `weights` section.

    Raises:
        ValueError: If a weight is NaN, which `load` would reject.
    """
    section = {}
    for name, numbers in read_weights(index.arrays).items():
        if np.isnan(numbers).any():
            raise ValueError(f"Cannot save {name}, because it contains NaN. Assign real numbers.")
        section[name] = encode_array(numbers.astype("<f8", copy=False))
        flags = [getattr(x, "requires_grad", True) for x in _list_freezable(index.arrays[name])]
        if not all(flags):
            section[name]["requires_grad"] = flags if any(flags) else False
        if name in index.ties:
            section[name]["tie"] = index.ties[name]
    return section


def prepare_weight_updates(index: WeightIndex, section: Mapping[str, Node]) -> list[Update]:
    """Return the updates that load a `weights` section.

    Raises:
        ValueError: If the names, shapes or ties differ from those of the model.
    """
    state = {name: decode_array(node) for name, node in section.items()}
    shapes = {name: get_shape(array) for name, array in index.arrays.items()}
    if shapes == {name: array.shape for name, array in state.items()}:  # or WeightUpdate raises
        for name, node in section.items():
            _check_tie(name, node.get("tie"), index.ties.get(name))
    updates: list[Update] = [WeightUpdate(index.arrays, state).apply]
    for name, node in section.items():
        targets = _list_freezable(index.arrays[name])
        flags = np.broadcast_to(node.get("requires_grad", True), len(targets)).tolist()
        for target, flag in zip(targets, flags):
            if getattr(target, "requires_grad", True) != flag:
                updates.append(_prepare_freezing(name, target, flag))
    return updates


def _list_freezable(array: Any) -> list[Any]:
    return [array] if isinstance(array, ParameterArray) else flatten_list(array)


def _prepare_freezing(name: str, target: Any, requires_grad: bool) -> Update:
    if isinstance(target, (ParameterArray, ArrayElement)):
        target = ParameterArray.from_buffer(target.buffer)
    elif not requires_grad and type(target) is not Parameter:
        raise ValueError(f"{name} was frozen when it was saved. Make it an nn.Parameter.")
    return partial(setattr, target, "requires_grad", requires_grad)


def _check_tie(name: str, saved: Node | None, current: Node | None) -> None:
    if saved == current:
        return
    in_file, in_model = (f"tied to {tie['to']}" if tie else "not tied" for tie in (saved, current))
    if in_file == in_model:
        in_model = "tied to another view of it, such as its transpose,"
    raise ValueError(
        f"{name} is {in_file} in the file, but {in_model} in the model. Build the model with the "
        "same ties as when it was saved, as in b.weight = a.weight."
    )
