"""The scale of the inputs and the targets, and the limits within which a network learns them.

Everything here is computed from the data and the model's modules. Neither the model nor the loss
is called.
"""

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from micrograd_fr import losses, nn
from micrograd_fr._utils.data_validation import Array, ColumnNames, flatten_rows
from micrograd_fr.functions import sigmoid, tanh

from .objective import Objective


class Limits(NamedTuple):
    """Bounds on each column that is not constant. Its range is its maximum minus its minimum."""

    max_magnitude: float
    """The largest root mean square."""
    min_range: float
    max_offset: float
    """The largest distance from 0 to the column's midpoint, as a multiple of its range."""


UNIT_SCALE = Limits(max_magnitude=6, min_range=0.1, max_offset=3)
"""Data that any optimizer learns with its usual learning rate."""

# What the default optimizer learns. tests/training/test_scaling.py trains just inside each limit.
INPUT_LIMITS = Limits(max_magnitude=300, min_range=1e-4, max_offset=3)
TARGET_LIMITS = Limits(max_magnitude=3000, min_range=0.02, max_offset=25)
# Rprop finds the weights of a linear model across many orders of magnitude.
LINEAR_INPUT_LIMITS = Limits(max_magnitude=1e8, min_range=1e-8, max_offset=3)
LINEAR_TARGET_LIMITS = Limits(max_magnitude=1e9, min_range=1e-5, max_offset=1e6)
# A saturated tanh or sigmoid recovers from two columns of a larger magnitude, but not from more.
SATURATING_MAGNITUDE = 15
MAX_SATURATING_COLUMNS = 2

MAX_TABLE_WIDTH = 50  # Wider rows are pixels or counts, of which some barely vary.
MIN_ROWS_FOR_RANGE = 10  # The range of fewer rows says little about a column.
MAX_LISTED_COLUMNS = 5

_INPUT_REMEDY = "Scale the inputs with model = nn.Sequential(nn.Standardise(X), model)."
_TARGET_REMEDY = "Scale the targets with t = datasets.standardise(t)."
_CLASSIFICATION_LOSSES = (
    losses.binary_cross_entropy,
    losses.binary_cross_entropy_with_logits,
    losses.cross_entropy,
    losses.hinge,
    losses.logistic,
    losses.perceptron,
)


class ColumnScales:
    """The magnitude and the range of each column of an array.

    Args:
        array: One flattened example per row.
        names: The name of each column, or None to use its index.

    Attributes:
        magnitudes: The root mean square of each column.
        ranges: The range of each column; inf if it is constant or there are too few rows.
    """

    def __init__(self, array: Array, names: ColumnNames | None = None) -> None:
        self.names = names or range(array.shape[1])
        self.minima: Array = array.min(axis=0)
        self.maxima: Array = array.max(axis=0)
        self.magnitudes = np.sqrt(np.einsum("ij,ij->j", array, array) / len(array))
        ranges = self.maxima - self.minima
        is_varying = (ranges > 1e-14 * self.magnitudes) & (len(array) >= MIN_ROWS_FOR_RANGE)
        if array.shape[1] > MAX_TABLE_WIDTH:
            ranges[:] = ranges.max()
        self.ranges = np.where(is_varying, ranges, inf)

    def find_outside(self, limits: Limits) -> NDArray[np.bool_]:
        """Return whether each column exceeds one of `limits`."""
        offsets = np.abs(self.minima + self.maxima) / 2
        is_outside: NDArray[np.bool_] = (
            (self.magnitudes > limits.max_magnitude)
            | (self.ranges < limits.min_range)
            | (offsets > limits.max_offset * self.ranges)
        )
        return is_outside

    def format_columns(self, is_selected: NDArray[np.bool_]) -> str:
        """List the selected columns with their extremes, largest first."""
        indices = [index for index in np.argsort(-self.magnitudes) if is_selected[index]]
        text = ", ".join(
            f"column {self.names[index]!r} (from {self.minima[index]:g} to {self.maxima[index]:g})"
            for index in indices[:MAX_LISTED_COLUMNS]
        )
        if len(indices) > MAX_LISTED_COLUMNS:
            text += f" and {len(indices) - MAX_LISTED_COLUMNS} more"
        return text


class DataScales:
    """The scales of the data that a model's weights have to compensate for.

    Args:
        objective: The model, the loss and the data.
        column_names: The names of the columns of X, if they are not stored in the model yet.

    Attributes:
        inputs: The columns of X; None if the model standardizes them or uses them as indices.
        targets: The columns of t; None if they are labels or the model rescales its outputs.
        has_labels: Whether the targets are class labels.
    """

    def __init__(self, objective: Objective, column_names: ColumnNames | None = None) -> None:
        groups = objective.groups
        model = groups[0].model
        self._layers = _list_layers(model)
        modules = list(model.iter_modules())

        self.inputs = None
        if not any(isinstance(module, (nn.Standardise, nn.Embedding)) for module in modules):
            X = _merge_rows([group.X for group in groups])
            self.inputs = ColumnScales(X, column_names or model._get_column_names())

        self.targets = None
        t = _merge_rows([group.t for group in groups])
        loss = groups[0].loss
        # A loss of the user's may take class indices, and squared_error may take 0/1 or ±1 labels.
        is_label = (t == t.round()) & ((np.abs(t) <= 1) | (loss is not losses.squared_error))
        self.has_labels = loss in _CLASSIFICATION_LOSSES or bool(is_label.all())
        if not (self.has_labels or any(isinstance(module, nn.Rescale) for module in modules)):
            self.targets = ColumnScales(t)

    def is_unit_scale(self) -> bool:
        """Return whether the inputs and the targets are all within UNIT_SCALE."""
        all_scales = filter(None, [self.inputs, self.targets])
        return not any(scales.find_outside(UNIT_SCALE).any() for scales in all_scales)

    def estimate_weight_magnitude(self) -> float:
        """Estimate the size of the weight that maps the narrowest column to the targets."""
        target_magnitude = self.targets.magnitudes.max() if self.targets else 1.0
        input_range = self.inputs.ranges.min() if self.inputs else 1.0
        return float(max(1.0, target_magnitude) / min(1.0, input_range))

    def check_learnable(self, uses_rprop: bool) -> None:
        """Check the data against the limits of the default optimizer.

        A module of the user's may scale the data itself, so the inputs are checked only if they go
        straight to a built-in layer, and the targets only if the outputs come straight from one.

        Args:
            uses_rprop: Whether the default optimizer is Rprop.

        Raises:
            ValueError: If a column of X or t is outside the limits.
        """
        layers = self._layers
        if not layers:
            return
        input_limits, target_limits = INPUT_LIMITS, TARGET_LIMITS
        if uses_rprop and len(layers) == 1 and _is_linear_layer(layers[0]):
            input_limits, target_limits = LINEAR_INPUT_LIMITS, LINEAR_TARGET_LIMITS

        advice = ""
        if self.inputs and type(layers[0]) in _AFFINE_LAYER_TYPES:
            is_outside = self.inputs.find_outside(input_limits)
            is_large = self.inputs.magnitudes > SATURATING_MAGNITUDE
            if is_large.sum() > MAX_SATURATING_COLUMNS and _starts_with_saturation(layers):
                is_outside |= is_large
            advice += _format_advice("X", self.inputs, is_outside, _INPUT_REMEDY)
        if self.targets and _is_linear_layer(layers[-1]):
            is_outside = self.targets.find_outside(target_limits)
            advice += _format_advice("t", self.targets, is_outside, _TARGET_REMEDY)
        if advice:
            raise ValueError(
                f"The default optimizer cannot learn data of this scale. {advice}"
                "To train on the data as they are, pass optimizer=."
            )


def format_scaling_advice(objective: Objective) -> str:
    """Describe which inputs or targets of `objective` are outside UNIT_SCALE, and the remedy.

    Returns:
        Sentences for the user, or an empty string if the data are well scaled.
    """
    data = DataScales(objective)
    cases = [("X", data.inputs, _INPUT_REMEDY), ("t", data.targets, _TARGET_REMEDY)]
    return "".join(
        _format_advice(name, scales, scales.find_outside(UNIT_SCALE), remedy)
        for name, scales, remedy in cases
        if scales
    ).rstrip()


def _format_advice(
    name: str, scales: ColumnScales, is_outside: NDArray[np.bool_], remedy: str
) -> str:
    if not is_outside.any():
        return ""
    return f"{name} is far from the range −1 to 1 in {scales.format_columns(is_outside)}. {remedy} "


def _merge_rows(arrays: list[Array]) -> Array:
    """Stack the flattened rows of the shape groups, as a single column if their shapes differ."""
    if len({array.shape[1:] for array in arrays}) > 1:
        return np.concatenate([array.ravel() for array in arrays])[:, None]
    return flatten_rows(arrays[0] if len(arrays) == 1 else np.concatenate(arrays))


# These tests compare exact types, because a subclass may override `forward`.
_AFFINE_LAYER_TYPES = (nn.Neuron, nn.Layer, nn.Linear, nn.Conv1D, nn.Conv2D)


def _list_layers(module: nn.Module) -> list[nn.Module]:
    """List the modules that an example passes through, without those that preserve its scale."""
    if type(module) in (nn.Sequential, nn.MLP, nn.TwoLayerTanh):
        children = module.modules if isinstance(module, nn.Sequential) else vars(module)["layers"]
        return [layer for child in children for layer in _list_layers(child)]
    return [] if type(module) in (nn.Flatten, nn.Dropout, nn.Noise) else [module]


def _is_linear_layer(layer: nn.Module) -> bool:
    return type(layer) in _AFFINE_LAYER_TYPES and not any(layer._get_activations())


def _starts_with_saturation(layers: list[nn.Module]) -> bool:
    """Return whether a tanh or a sigmoid is applied to the sums of the first layer."""
    if _is_linear_layer(layers[0]):
        return len(layers) > 1 and type(layers[1]) in (nn.Tanh, nn.Sigmoid)
    return any(function in (tanh, sigmoid) for function in layers[0]._get_activations())
