"""Statistics of each layer's activations and gradients, to see why a network does not learn."""

import html
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.locale.translation import make_translator
from micrograd_fr._utils.number_format import sanitize_label
from micrograd_fr._utils.optional_dependencies import import_eagerly, require_library
from micrograd_fr.losses import squared_error
from micrograd_fr.nn import Module

from .layer_records import LayerRecord, record_dense_chain, record_eagerly
from .objective import Loss

# Outside these outputs, the derivative is under 6% of its maximum.
UNSATURATED_RANGES = {"tanh": (-0.97, 0.97), "sigmoid": (0.015, 0.985)}

HISTOGRAM_BIN_COUNT = 40
MAX_LEGEND_ROWS = 12


class LayerStats(LayerRecord):
    """The arrays of a LayerRecord, and the statistics that summarize them."""

    @property
    def inactive_fraction(self) -> float:
        """The fraction of tanh or sigmoid outputs that are saturated.

        For any other layer, the fraction of dead units: those that output 0 on every example.
        """
        if not self.activations.size:
            return 0.0
        if self.activation in UNSATURATED_RANGES:
            low, high = UNSATURATED_RANGES[self.activation]
            outputs = _drop_missing(self.activations)
            return int(np.count_nonzero((outputs < low) | (outputs > high))) / outputs.size
        is_active = (self.activations > 0) | (self.activations < 0)  # False for a missing output
        return float(np.mean(~is_active.any(axis=0)))

    @property
    def gradient_to_weight_ratio(self) -> float:
        """‖weight_gradients‖ / ‖weights‖. Times lr, it is the relative size of an SGD step."""
        with np.errstate(all="ignore"):
            return float(np.divide(compute_rms(self.weight_gradients), compute_rms(self.weights)))

    def __repr__(self) -> str:
        return f"<LayerStats of {self.name!r}: {self.inactive_fraction:.0%} inactive>"


class LayerStatsTable(Sequence[LayerStats]):
    """What `compute_layer_stats` returns: a sequence of LayerStats that displays as a table."""

    def __init__(self, layers: list[LayerStats], lang: str) -> None:
        self._layers = layers
        self._translate = make_translator(lang)

    def __len__(self) -> int:
        return len(self._layers)

    @overload
    def __getitem__(self, index: int) -> LayerStats: ...
    @overload
    def __getitem__(self, index: slice) -> list[LayerStats]: ...
    def __getitem__(self, index: int | slice) -> LayerStats | list[LayerStats]:
        return self._layers[index]

    def _format_rows(self) -> list[list[str]]:
        header = [
            "layer",
            "activation",
            "mean",
            "std",
            "inactive",
            "activation gradient",
            "weight gradient",
            "gradient / weight",
        ]
        rows = [list(map(self._translate, header))]
        for layer in self:
            outputs = _drop_missing(layer.activations)
            output_cells = ["–"] * 4
            if outputs.size:
                mean = outputs.mean()
                output_cells = [
                    f"{mean:.3g}",
                    f"{compute_rms(outputs - mean):.3g}",
                    f"{layer.inactive_fraction:.0%}",
                    f"{compute_rms(_drop_missing(layer.activation_gradients)):.1e}",
                ]
            rows.append(
                [
                    sanitize_label(layer.name),
                    layer.activation or "–",
                    *output_cells,
                    f"{compute_rms(layer.weight_gradients):.1e}",
                    f"{layer.gradient_to_weight_ratio:.1e}",
                ]
            )
        return rows

    def __repr__(self) -> str:
        rows = self._format_rows()
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)

    def _repr_html_(self) -> str:
        def format_row(cells: list[str], tag: str) -> str:
            content = "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells)
            return f"<tr>{content}</tr>"

        header, *rows = self._format_rows()
        body = "".join(format_row(row, "td") for row in rows)
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead>{format_row(header, 'th')}</thead><tbody>{body}</tbody></table>"
        )

    def plot_histograms(self) -> Any:
        """Plot the distributions of the activations and of both gradients, with a curve per layer.

        The first axis covers the outputs of the layers that have an activation function.
        Gradients are plotted by magnitude on a logarithmic axis, which omits exact zeros.

        Returns:
            An array of the three matplotlib axes.
        """
        require_library("matplotlib", "notebook", "plot_histograms")
        plt = import_eagerly("matplotlib.pyplot")
        figure, axes = plt.subplots(1, 3, figsize=(10.5, 3.2), layout="constrained")
        colors = plt.colormaps["viridis"](np.linspace(0, 0.9, len(self)))
        # A linear output may be so wide that it would hide the saturation of the other layers.
        nonlinear = [layer.activations for layer in self if layer.activation]
        activations = [layer.activations for layer in self]
        _draw_histograms(axes[0], activations, colors, _compute_edges(nonlinear or activations))
        axes[0].set_xlabel("activation")
        gradients = {
            "activation gradient": [layer.activation_gradients for layer in self],
            "weight gradient": [layer.weight_gradients for layer in self],
        }
        for ax, (label, arrays) in zip(axes[1:], gradients.items()):
            edges = 10 ** _compute_edges([np.log10(np.abs(x[x != 0])) for x in arrays])
            edges[[0, -1]] *= [1 - 1e-9, 1 + 1e-9]  # Rounding must not exclude the extremes.
            _draw_histograms(ax, list(map(np.abs, arrays)), colors, edges)
            ax.set(xscale="log", xlabel=f"|{self._translate(label)}|")
        axes[0].set_ylabel("fraction")
        figure.legend(
            axes[0].patches,
            [sanitize_label(layer.name).replace("$", r"\$") for layer in self],
            loc="outside right upper",
            ncols=1 + (len(self) - 1) // MAX_LEGEND_ROWS,
            frameon=False,
            fontsize="small",
        )
        return axes


def _compute_edges(arrays: list[Array]) -> Array:
    samples = np.concatenate([array[np.isfinite(array)] for array in arrays])
    return np.histogram_bin_edges(samples, HISTOGRAM_BIN_COUNT)


def _draw_histograms(ax: Any, arrays: list[Array], colors: Array, edges: Array) -> None:
    for array, color in zip(arrays, colors):
        fractions = np.histogram(_drop_missing(array), edges)[0] / max(array.size, 1)
        ax.stairs(fractions, edges, color=color, linewidth=1.4)


def _drop_missing(array: Array) -> Array:
    return array[~np.isnan(array)] if np.isnan(array.sum()) else array


def compute_rms(array: Array) -> float:
    """Return the root mean square of `array`, even if its squares underflow or overflow."""
    flat = array.ravel()
    with np.errstate(all="ignore"):
        norm = np.sqrt(flat @ flat)
        if not 1e-100 < norm < 1e100:
            norm = np.hypot.reduce(flat, initial=0.0)
    return float(norm / np.sqrt(flat.size))


def compute_layer_stats(
    model: Module, X: ArrayLike, t: ArrayLike, *, loss: Loss = squared_error, lang: str = "en"
) -> LayerStatsTable:
    """Run a forward and a backward pass of the mean loss, and collect each layer's statistics.

    The model runs in evaluation mode. Its weights and their `.grad` do not change. Frozen layers
    get the gradient that they would have if they were trained.

    Args:
        model: A Module with at least one weight.
        X: The inputs, one example per row.
        t: The targets, one per row.
        loss: A function `loss(prediction, target)`.
        lang: The language of the table and the histograms: "en" or "fr".

    Returns:
        One LayerStats per layer with weights, in the order of the forward pass.

    Raises:
        TypeError: If `model` is not a Module.
        ValueError: If `model` has no weights, or the data do not match it.
        ArithmeticError: If the loss or a gradient overflows.
    """
    if not isinstance(model, Module):
        raise TypeError(f"model must be an nn.Module, got {type(model).__name__}.")
    if not model.parameters():
        raise ValueError(
            "model has no layers with weights. Build it from nn.Layer or nn.Parameter."
        )
    records = record_dense_chain(model, X, t, loss) or record_eagerly(model, X, t, loss)
    return LayerStatsTable([LayerStats(**vars(record)) for record in records], lang)
