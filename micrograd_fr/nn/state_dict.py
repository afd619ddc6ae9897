"""Copying a model's weights to and from named float arrays."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.interrupts import apply_updates
from micrograd_fr._utils.nested_list import flatten_list, get_shape
from micrograd_fr.engine.accessors import assign_data, read_data
from micrograd_fr.engine.value import Value
from micrograd_fr.parameters import ParameterArray
from micrograd_fr.parameters.buffer import ArrayElement, ParameterBuffer


def read_weights(arrays: Mapping[str, Any]) -> dict[str, Array]:
    """Copy each ParameterArray or nested list of Values to a float array of the same shape."""
    state = {}
    for name, values in arrays.items():
        if isinstance(values, ParameterArray):
            state[name] = values.data.copy()
        else:
            elements = list(map(read_data, flatten_list(values)))
            state[name] = np.array(elements, dtype=float).reshape(get_shape(values))
    return state


class WeightUpdate:
    """New numbers for `arrays`, validated on construction. Nothing changes until `apply`.

    Raises:
        ValueError: If `state` does not fit. See `Module.load_state_dict`.
    """

    def __init__(self, arrays: Mapping[str, Any], state: Mapping[str, ArrayLike]) -> None:
        if set(state) != set(arrays):
            raise ValueError(
                f"The state dict is for another architecture: expected the keys {list(arrays)}, "
                f"got {list(state)}."
            )
        # NaN marks the elements that `state` has not given a number.
        self._buffers: dict[ParameterBuffer, Array] = {}
        self._scalars: dict[Value, float] = defaultdict(lambda: np.nan)
        for name, values in arrays.items():
            numbers = _validate_array(name, state[name], get_shape(values))
            if isinstance(values, ParameterArray):
                staged = values.select(self._get_staged(values.buffer))
                _check_tie(name, staged, numbers)
                staged[...] = numbers
            else:
                for value, number in zip(flatten_list(values), numbers.ravel().tolist()):
                    self._stage_scalar(name, value, number)

    def _get_staged(self, buffer: ParameterBuffer) -> Array:
        if buffer not in self._buffers:
            self._buffers[buffer] = np.full(buffer.size, np.nan)
        return self._buffers[buffer]

    def _stage_scalar(self, name: str, value: Any, number: float) -> None:
        if not isinstance(value, Value) or value.operation:
            if read_data(value) != number:
                raise ValueError(
                    f"{name} contains the constant {read_data(value)} where the state dict "
                    f"has {number}. Make that element an nn.Parameter."
                )
            return
        staged: Any = self._scalars
        key: Any = value
        if isinstance(value, ArrayElement):
            staged, key = self._get_staged(value.buffer), value.index
        if staged[key] == staged[key]:
            _check_tie(name, staged[key], number)
        staged[key] = number

    def apply(self) -> None:
        """Write the numbers. A KeyboardInterrupt is re-raised once they are all written."""
        apply_updates([self._write_numbers])

    def _write_numbers(self) -> None:
        for buffer, staged in self._buffers.items():
            np.copyto(buffer.data, staged, where=~np.isnan(staged))
        assign_data(list(self._scalars), self._scalars.values())


def _validate_array(name: str, data: ArrayLike, expected_shape: tuple[int, ...]) -> Array:
    array = data.data if isinstance(data, ParameterArray) else np.asarray(data)
    if array.shape != expected_shape:
        raise ValueError(
            f"{name} has shape {expected_shape} in the model, but {array.shape} in the "
            "state dict. Build the model with the same sizes."
        )
    if array.dtype.kind not in "fiu" or np.isnan(array).any():
        raise ValueError(f"{name} must contain only real numbers, and no NaN.")
    return array.astype(float)


def _check_tie(name: str, staged: Any, numbers: Any) -> None:
    if np.any((staged != numbers) & ~np.isnan(staged)):
        raise ValueError(
            f"{name} is tied to another weight, but the state dict gives them different values. "
            "Give tied weights equal values, or build the model without the tie."
        )
