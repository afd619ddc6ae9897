"""Colors, markers and helpers shared by the plots."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import NDArray

BLUE = "#0b6fb3"
ORANGE = "#d97f00"
DIVERGING_COLORMAP = LinearSegmentedColormap.from_list(
    "diverging", ["#4a9fdc", "#ffffff", "#f2a531"]
)

# Each class has a marker as well as a color, for readers with color vision deficiency.
CLASS_COLORS = [
    BLUE,
    ORANGE,
    "#009e73",
    "#cc79a7",
    "#555555",
    "#56b4e9",
    "#d55e00",
    "#b5a800",
    "#762a83",
    "#8c564b",
]
CLASS_MARKERS = "o^sDvPX*<>"

CURVE_FIGSIZE = (5, 3.2)


def get_run_color(index: int) -> str:
    """Return the color of a run, which is the same in every plot that compares runs."""
    return CLASS_COLORS[index % len(CLASS_COLORS)]


def get_or_create_axes(ax: Axes | None, figsize: tuple[float, float] = (4.6, 3.8)) -> Axes:
    """Return `ax`, or the axes of a new figure of `figsize` inches if it is None."""
    if ax is None:
        _, ax = plt.subplots(figsize=figsize, layout="constrained")
    return ax


def create_axes_row(count: int) -> NDArray[np.object_]:
    """Return a 1-D array of `count` axes, side by side in a new figure."""
    figsize = 3.9 * count, 3.2
    _, grid = plt.subplots(1, count, figsize=figsize, layout="constrained", squeeze=False)
    return grid.ravel()


def escape_mathtext(text: str) -> str:
    """Escape dollar signs, so that matplotlib displays `text` literally."""
    return text.replace("$", r"\$")
