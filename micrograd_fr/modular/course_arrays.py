"""A module's weights, and a gradient for them, as float arrays in the course's layout."""

from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any, Literal

import numpy as np

from micrograd_fr._utils.data_validation import Array, all_finite
from micrograd_fr._utils.nested_list import flatten_list, get_shape
from micrograd_fr.nn import Embedding, LayerNorm, Module
from micrograd_fr.nn.layers import WeightedModule
from micrograd_fr.optim.clipping import compute_norm
from micrograd_fr.parameters import ParameterArray, ParameterList
from micrograd_fr.parameters.parameter_list import as_parameter_list


class CourseArrays:
    """Views of a module's ParameterArrays, and copies of its separate Parameters.

    Attributes:
        parameters: The module's parameters.
        gradient: A flat gradient for them, in storage order. It is independent of their `.grad`.
    """

    def __init__(self, module: Module) -> None:
        self.parameters = as_parameter_list(module.parameters())
        self._named_arrays = module._get_all_arrays()
        self._transposed_names = set(_iter_transposed_names(module))
        self._scalars = ParameterList(self.parameters.scalars)
        self._scalar_data = self._scalars.read_data()
        self._loaded_scalar_data = self._scalar_data.copy()
        self.zero_grad()

    def zero_grad(self) -> None:
        self.gradient = np.zeros(len(self.parameters))

    def synchronize(self) -> None:
        """Copy edits of the copies to the separate Parameters, and their changes to the copies."""
        if not self._scalars.scalars:
            return
        is_edited = self._scalar_data != self._loaded_scalar_data
        current = self._scalars.read_data()
        is_valid = all_finite(self._scalar_data[is_edited])
        if is_valid and is_edited.any():
            current = np.where(is_edited, self._scalar_data, current)
            self._scalars.write_data(current)
        self._scalar_data[:] = self._loaded_scalar_data = current
        if not is_valid:
            raise ValueError("Parameters must be finite. The module's parameters are unchanged.")

    def get_views(self, kind: Literal["weights", "gradients"]) -> dict[str, Array]:
        """Return the trainable arrays by name. Editing one edits the weights or the gradient."""
        is_weights = kind == "weights"
        flat_arrays = {
            buffer: buffer.data if is_weights else self.gradient[part]
            for buffer, part in self.parameters.slices
        }
        scalars = (
            self._scalar_data if is_weights else self.gradient[self.parameters.scalar_offset :]
        )
        scalar_indices = {value: index for index, value in enumerate(self.parameters.scalars)}
        views = {}
        for name, array in self._named_arrays.items():
            if isinstance(array, ParameterArray) and array.buffer in flat_arrays:
                view = array.select(flat_arrays[array.buffer])
            else:
                indices = [scalar_indices.get(value, -1) for value in flatten_list(array)]
                if -1 in indices:  # not trainable, like the statistics of Standardise
                    continue
                view = _select_scalars(scalars, indices).reshape(get_shape(array))
            is_transposed_here = name in self._transposed_names
            views[name] = np.moveaxis(view, (0, 1), (-1, -2)) if is_transposed_here else view
        return views

    def assign(self, kind: Literal["weights", "gradients"], arrays: Mapping[str, Any]) -> None:
        """Copy all of `arrays` into the views of the same names, or raise ValueError."""
        views = self.get_views(kind)
        new_arrays = {name: np.array(array, dtype=float) for name, array in arrays.items()}
        for name, array in new_arrays.items():
            if name not in views:
                raise ValueError(f"The module has no array {name!r}. It has {list(views)}.")
            if array.shape != views[name].shape:
                raise ValueError(f"{name} must have shape {views[name].shape}, got {array.shape}.")
            if not all_finite(array):
                raise ValueError(f"{name} would not be finite. Use a smaller gradient_step.")
        for name, array in new_arrays.items():
            views[name][...] = array
        self.synchronize()

    @np.errstate(all="ignore")
    def descend(self, learning_rate: float) -> None:
        """Subtract `learning_rate` times the gradient from the weights that are not frozen."""
        self.synchronize()
        change = learning_rate * self.gradient
        norm = compute_norm(change)
        # If its square is finite, the change is too small to make any finite weight overflow.
        if not isfinite(norm * norm) and not all_finite(self.parameters.read_data() - change):
            raise ValueError(
                "The parameters would not be finite, so they are unchanged. Use a smaller "
                "gradient_step."
            )
        for buffer, part in self.parameters.slices:
            if buffer.requires_grad:
                buffer.data -= change[part]
        if self._scalars.scalars:
            scalar_change = change[self.parameters.scalar_offset :]
            self._scalar_data -= scalar_change * self._scalars.find_unfrozen()
            self.synchronize()


def _select_scalars(flat: Array, indices: list[int]) -> Array:
    """Return a view if `indices` are consecutive; otherwise a copy, which refuses edits."""
    if indices == list(range(indices[0], indices[0] + len(indices))):
        return flat[indices[0] : indices[0] + len(indices)]
    selected = flat[indices]
    selected.flags.writeable = False
    return selected


def is_transposed(module: Module) -> bool:
    """Return whether the course's layout of `module.weight` is the transpose of PyTorch's."""
    return isinstance(module, WeightedModule) and not isinstance(module, (Embedding, LayerNorm))


def _iter_transposed_names(module: Module, prefix: str = "") -> Iterator[str]:
    if is_transposed(module):
        yield f"{prefix}weight"
    for name, child in module.children():
        yield from _iter_transposed_names(child, f"{prefix}{name}.")
