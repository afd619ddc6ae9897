"""Adapts a network written on NumPy batches to the `predict` interface of nn.Module."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array, as_float_array
from micrograd_fr.nn import Module

from .output_range import Interval

MAX_PROBE_ROWS = 50
PROBE_SCALES = (1, -1, 30, -30)  # Large enough to saturate a sigmoid or a tanh at both ends.


def get_last_output(result: Any) -> Any:
    """Return the last batch if `result` lists the output of every module, or else `result`."""
    if isinstance(result, (list, tuple)) and result and getattr(result[0], "ndim", 0) > 1:
        return result[-1]
    return result


class NumPyModelAdapter:
    """Runs a copy of the user's NumPy modules in sequence.

    Args:
        network: An object with a `forward(X)` method, or a list of such objects.

    Raises:
        TypeError: If `network` is empty, or holds a class, an nn.Module or an object without
            `forward`.
    """

    def __init__(self, network: object) -> None:
        modules: list[Any] = list(network) if isinstance(network, (list, tuple)) else [network]
        if not modules or not all(map(_is_numpy_module, modules)):
            raise TypeError(
                "model must be an nn.Module, an object with a forward(X) method, or a list of such "
                f"objects; got {network!r:.60}. To chain nn.Modules, use nn.Sequential."
            )
        # forward may cache its input for backward, and the user's cache must not be overwritten.
        self.modules = copy.deepcopy(modules)

    def predict(self, X: ArrayLike) -> Array:
        """Return the network's outputs for `X`, flattened to one row per example.

        Raises:
            ValueError: If `X` is invalid, or `forward` does not return one row per example.
        """
        activations = as_float_array(X, "X")
        row_count = len(activations)
        for module in self.modules:
            activations = get_last_output(module.forward(activations.copy()))
        if np.shape(activations)[:1] != (row_count,):
            actual = "None" if activations is None else f"shape {np.shape(activations)}"
            raise ValueError(
                f"forward must return a row per example: expected {row_count} rows, got {actual}. "
                "Run modular.check_network for a diagnosis."
            )
        return np.array(activations, dtype=float).reshape(row_count, -1)

    def estimate_output_range(self, X: ArrayLike) -> Interval:
        """Estimate the output's range from scaled rows of `X`, as there is no graph to inspect.

        Returns:
            (0, 1), (0, inf) or (-inf, inf).
        """
        rows = as_float_array(X, "X")[:MAX_PROBE_ROWS]
        with np.errstate(all="ignore"):
            outputs = self.predict(np.concatenate([rows * scale for scale in PROBE_SCALES]))
        low, high = np.nanmin(outputs), np.nanmax(outputs)
        if low < 0:
            return -np.inf, np.inf
        return (0.0, 1.0) if high <= 1 else (0.0, np.inf)

    def _align_columns[T](self, X: T) -> T:
        """Return `X` unchanged: unlike an nn.Module, a NumPy network stores no column names."""
        return X


def _is_numpy_module(obj: object) -> bool:
    return not isinstance(obj, (Module, type)) and hasattr(obj, "forward")


def as_model(model: object) -> Module | NumPyModelAdapter:
    """Return `model`, wrapped in a NumPyModelAdapter unless it is one or is an nn.Module."""
    return model if isinstance(model, (Module, NumPyModelAdapter)) else NumPyModelAdapter(model)
