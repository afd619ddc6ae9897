"""Plots of the activations of a network on 2-D inputs."""

import math

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.grid import as_points, compute_bounds, make_grid
from micrograd_fr._utils.locale.translation import translate
from micrograd_fr._utils.nested_list import flatten_list
from micrograd_fr._utils.number_format import sanitize_label
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.nn import Module
from micrograd_fr.nn.structure import NeuronCall, Probe, find_layers

from .arguments import read_numbers
from .decision_boundary import data, draw_zero_contour
from .style import BLUE, DIVERGING_COLORMAP, ORANGE, escape_mathtext, get_or_create_axes

MAX_HEAT_MAPS = 256
MAX_COLUMNS = 8

# In data coordinates, where a heat map is a unit square.
_COLUMN_SPACING = 1.1
_ROW_SPACING = 1.3

_GRID_RESOLUTION = 41
_GRID_LINE_STRIDE = 4


def neurons(
    model: Module, X: ArrayLike, *, resolution: int = 40, lang: str = "en", ax: Axes | None = None
) -> Axes:
    """Plot a heat map of each neuron's output over the plane, layer by layer.

    Args:
        model: A network with two inputs.
        X: Points of shape (n, 2), which set the bounds of the heat maps.
        resolution: The number of grid points along each axis.
        lang: "en" or "fr".
        ax: The axes to draw on. By default, a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If `model` has no neurons, or more than 256.
    """
    points, _ = as_points(model._align_columns(read_numbers(X)))
    layers = _find_model_layers(model, points)
    neuron_count = sum(map(len, layers))
    if neuron_count > MAX_HEAT_MAPS:
        raise ValueError(
            f"model has {neuron_count} neurons, but plot.neurons draws at most {MAX_HEAT_MAPS}."
        )
    _, _, grid_points = make_grid(compute_bounds(points), resolution)
    activations = iter(Probe(model).predict(grid_points).T)
    column_count = min(MAX_COLUMNS, max(map(len, layers)))
    row_counts = [math.ceil(len(layer) / column_count) for layer in layers]
    ax = get_or_create_axes(ax, (1.3 * column_count + 1, 1.45 * sum(row_counts)))

    first_row = 0
    tick_positions = []
    for layer, row_count in zip(layers, row_counts):
        tick_positions.append(0.5 - _ROW_SPACING * first_row)
        for index, neuron in enumerate(layer):
            row, column = divmod(index, column_count)
            _draw_heat_map(
                ax,
                next(activations).reshape(resolution, resolution),
                title=escape_mathtext(sanitize_label(neuron.z.label, 12)) or str(neuron.number),
                left=_COLUMN_SPACING * column,
                bottom=-_ROW_SPACING * (first_row + row),
            )
        first_row += row_count
    ax.set(
        xlim=(-0.05, _COLUMN_SPACING * column_count),
        ylim=(1.25 - _ROW_SPACING * sum(row_counts), 1.25),
        xticks=[],
        frame_on=False,
    )
    tick_labels = [translate("layer {}", lang, index + 1) for index in range(len(layers))]
    ax.set_yticks(tick_positions, tick_labels)
    ax.tick_params(length=0)
    return ax


def _draw_heat_map(ax: Axes, image: Array, title: str, left: float, bottom: float) -> None:
    right, top = left + 1, bottom + 1
    limit = np.abs(image).max() or 1.0
    ax.imshow(
        image,
        DIVERGING_COLORMAP,
        vmin=-limit,
        vmax=limit,
        extent=(left, right, bottom, top),
        origin="lower",
        interpolation="bilinear",
    )
    ax.fill([left, right, right, left], [bottom, bottom, top, top], fill=False, linewidth=0.5)
    ax.text(left + 0.5, bottom + 1.04, title, ha="center", va="bottom")


def hidden_space(
    model: Module,
    X: ArrayLike,
    t: ArrayLike,
    *,
    units: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Plot the examples and a grid in the space of two first-layer activations.

    For a 2-2-1 network with labels ±1, the output neuron's linear boundary is drawn too.

    Args:
        model: A network with two inputs.
        X: Points of shape (n, 2).
        t: Labels or one-hot rows.
        units: The indices of two neurons of the first layer.
        ax: The axes to draw on. By default, a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If `model` has no neurons, or `units` is not two valid indices.
    """
    points, targets = as_points(model._align_columns(read_numbers(X)), read_numbers(t))
    layers = _find_model_layers(model, points)
    if len(units) != 2 or not all(0 <= unit < len(layers[0]) for unit in units):
        raise ValueError(
            f"units must be two indices of first-layer neurons, from 0 to {len(layers[0]) - 1}, "
            f"got {units}."
        )
    _, _, grid_points = make_grid(compute_bounds(points), _GRID_RESOLUTION)
    outputs = Probe(model).predict(np.vstack([grid_points, points]))
    grid_outputs, point_outputs = np.split(outputs, [len(grid_points)])
    hidden_grid = grid_outputs[:, list(units)].reshape(_GRID_RESOLUTION, _GRID_RESOLUTION, 2)
    hidden_points = point_outputs[:, list(units)]

    ax = get_or_create_axes(ax)
    for grid_lines in (hidden_grid, hidden_grid.swapaxes(0, 1)):
        for line in grid_lines[::_GRID_LINE_STRIDE]:
            ax.plot(*line.T, color="#98a2b3", linewidth=0.6, zorder=0)
    data(hidden_points, targets, ax=ax)

    is_2_2_1 = [len(layer) for layer in layers] == [2, 1] and len(layers[1][0].weights) == 2
    if is_2_2_1 and -1 in targets:
        (output_neuron,) = layers[1]
        weights = np.array([output_neuron.weights[unit].data for unit in units])
        bias = 0.0 if output_neuron.bias is None else read_data(output_neuron.bias)
        # The half-planes are the decision only if the output has the sign of the pre-activation.
        if np.array_equal(hidden_points @ weights + bias > 0, point_outputs[:, -1] > 0):
            _draw_half_planes(ax, weights, bias)
    ax.set(xlabel=f"$z_{{{units[0] + 1}}}$", ylabel=f"$z_{{{units[1] + 1}}}$")
    return ax


def _draw_half_planes(ax: Axes, weights: Array, bias: float) -> None:
    xs, ys, corners = make_grid((*ax.get_xlim(), *ax.get_ylim()), 2)
    margin = (corners @ weights + bias).reshape(2, 2)
    ax.contourf(xs, ys, margin, [-1e300, 0, 1e300], colors=[BLUE, ORANGE], alpha=0.12, zorder=-1)
    draw_zero_contour(ax, xs, ys, margin)


def _find_model_layers(model: Module, points: Array) -> list[list[NeuronCall]]:
    layers = find_layers(flatten_list(model(points[0].tolist())))
    if not layers:
        raise ValueError("model has no neurons. Build it from nn.Layer, nn.Linear or mg.dot.")
    return layers
