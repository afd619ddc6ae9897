"""Build the reference for `like=`: a built-in module with the weights of the module under test."""

import copy
import inspect
import math
from collections.abc import Callable, Iterator
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.nested_list import flatten_list
from micrograd_fr.modular.batched import Batched
from micrograd_fr.modular.introspection import ArraysByPath, is_bias
from micrograd_fr.nn import Module

MAX_LAYOUTS = 24  # the permutations of four axes

type ModuleLike = Module | Callable[..., Any]


class _FunctionModule(Module):
    """A function of a list, such as mg.log_softmax, as a module."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def forward(self, xs: list[Any]) -> list[Any]:
        return flatten_list(self.function(np.array(xs)))

    def _format_title(self) -> str:
        return self.function.__name__


class _Layout(NamedTuple):
    """One interpretation of a hand-written parameter array."""

    weight: Array
    bias: Array | None = None
    """Set if the bias is a row of the same array."""


def iter_reference_modules(like: ModuleLike, parameters: ArraysByPath) -> Iterator[Batched]:
    """Yield a copy of `like` for each possible layout of `parameters`, the course's first.

    Raises:
        TypeError: If `like` is neither a module instance nor a function.
        ValueError: If no array in `parameters` fits one of the weights of `like`.
    """
    if inspect.isfunction(like):
        like = _FunctionModule(like)
    if not isinstance(like, Module):
        raise TypeError(
            f"like= takes a module instance, such as nn.Linear(3, 2); got {like!r:.60}."
        )
    for layout_index in range(MAX_LAYOUTS):
        reference = Batched(copy.deepcopy(like))
        layout_count = _copy_parameters(
            parameters, reference._arrays.get_views("weights"), layout_index
        )
        yield reference
        if layout_index + 1 >= layout_count:
            return


def _copy_parameters(
    parameters: ArraysByPath, destination: dict[str, Array], layout_index: int
) -> int:
    """Fill `destination` in place, and return the largest number of layouts of any weight."""
    unused_arrays = [parameters[path] for path in sorted(parameters, key=is_bias)]
    max_layout_count = 0
    for name, weight in destination.items():
        if name.endswith("bias"):
            continue
        bias = destination.get(name.removesuffix("weight") + "bias", np.zeros(0))
        source = _pop_array(unused_arrays, weight.size, weight.size + bias.size)
        layouts = [] if source is None else list(_iter_layouts(source, weight.shape))
        if not layouts:
            shapes = [array.shape for array in parameters.values()]
            raise ValueError(
                f"like= has weights of shape {weight.shape}, but your module's parameters have "
                f"shapes {shapes}. Build like= with the same sizes."
            )
        max_layout_count = max(max_layout_count, len(layouts))
        layout = layouts[layout_index % len(layouts)]
        weight[...] = layout.weight
        source_bias = _pop_array(unused_arrays, bias.size) if layout.bias is None else layout.bias
        bias[...] = 0 if source_bias is None else source_bias.ravel()
    return max_layout_count


def _pop_array(arrays: list[Array], *sizes: int) -> Array | None:
    """Remove and return the first of `arrays` that has one of `sizes`."""
    for index, array in enumerate(arrays):
        if array.size in sizes:
            return arrays.pop(index)
    return None


def _iter_layouts(source: Array, shape: tuple[int, ...]) -> Iterator[_Layout]:
    """Yield each way to read a weight of this `shape` from `source`."""
    if source.size != math.prod(shape):
        for matrix in (source, source.T):
            if matrix.ndim == 2 and matrix.shape[1] == shape[-1]:
                yield _Layout(matrix[:-1].reshape(shape), bias=matrix[-1])
                yield _Layout(matrix[1:].reshape(shape), bias=matrix[0])
        return
    for axes in permutations(range(len(shape))):
        stored_shape = tuple(shape[axis] for axis in axes)
        if source.shape == stored_shape or source.ndim != len(shape):
            yield _Layout(source.reshape(stored_shape).transpose(np.argsort(axes)))
