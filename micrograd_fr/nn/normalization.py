"""Modules that normalize their inputs to mean 0 and standard deviation 1."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import as_count, as_float_array, get_column_names
from micrograd_fr._utils.nested_list import flatten_list, get_shape, unflatten_list
from micrograd_fr.datasets.preprocessing import compute_mean_and_scale
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.engine.value import Value
from micrograd_fr.functions import dot, sqrt, total
from micrograd_fr.parameters import ParameterArray
from micrograd_fr.parameters.buffer import check_parameter_count

from .layers import WeightedModule, raise_input_shape_error
from .module import Module


class Standardise(Module):
    """Standardizes each column, as `datasets.standardise(X)` does.

    As the first module of a model, it lets the model take raw data. Its mean and scale are saved
    with the weights, but are not trained.

    Args:
        X: The training inputs, one example per row, from which the statistics are computed.
    """

    def __init__(self, X: ArrayLike) -> None:
        mean, scale = compute_mean_and_scale(as_float_array(X, "X"))
        self.shape = mean.shape
        self._columns = get_column_names(X)
        self.mean = list(map(Value, mean.ravel().tolist()))
        self.scale = list(map(Value, scale.ravel().tolist()))

    def forward(self, xs: list[Any]) -> list[Any]:
        elements = flatten_list(xs)
        if get_shape(xs) != self.shape or len(elements) != len(self.mean):
            raise ValueError(
                f"Standardise expects examples of shape {self.shape}, got {get_shape(xs)}. "
                "Build it from data with the same shape as its inputs."
            )
        outputs = [(x - mean) / scale for x, mean, scale in zip(elements, self.mean, self.scale)]
        return unflatten_list(outputs, self.shape)

    def _format_settings(self) -> str:
        return ", ".join(map(str, self.shape))

    def _iter_arrays(self) -> Iterator[tuple[str, Any]]:
        yield "mean", unflatten_list(self.mean, self.shape)
        yield "scale", unflatten_list(self.scale, self.shape)


class LayerNorm(WeightedModule):
    """Normalizes each example along its last axis, then applies a trainable weight and bias.

    Args:
        size: The length of the last axis.
        eps: A constant added to the variance, to avoid division by zero.
    """

    def __init__(self, size: int, eps: float = 1e-5) -> None:
        check_parameter_count(2 * as_count(size, "size"))
        self.weight = ParameterArray(np.ones(size))
        self.bias: ParameterArray = ParameterArray(np.zeros(size))
        self.eps = as_float(eps)

    def forward(self, xs: list[Any]) -> list[Any]:
        if len(get_shape(xs)) > 1:
            return [self.forward(row) for row in xs]
        if len(xs) != len(self.weight):
            raise_input_shape_error(self, len(self.weight), xs)
        mean = total(xs) / len(xs)
        centered = [x - mean for x in xs]
        variance = dot(centered, centered) / len(xs)
        inverse_std = 1 / sqrt(variance + self.eps)
        return [
            x * inverse_std * weight + bias
            for x, weight, bias in zip(centered, self.weight, self.bias)
        ]

    def _format_settings(self) -> str:
        return f"{len(self.weight)}, eps={self.eps:g}"
