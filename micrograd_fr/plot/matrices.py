"""Plots of a confusion matrix and of a grid of images."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array, as_count, as_float_array
from micrograd_fr._utils.locale.translation import translate
from micrograd_fr._utils.number_format import format_number, sanitize_label
from micrograd_fr.training.metrics import predict_labels

from .arguments import read_numbers
from .style import DIVERGING_COLORMAP, escape_mathtext, get_or_create_axes

MAX_ANNOTATED_CLASSES = 20
MAX_IMAGES = 400


def confusion(
    model: object,
    X: ArrayLike,
    t: ArrayLike,
    *,
    threshold: float | None = None,
    lang: str = "en",
    ax: Axes | None = None,
) -> Axes:
    """Plot the confusion matrix, with a row per true class and a column per predicted class.

    Args:
        model: A Module, an object with a NumPy `forward(X)`, or a list of such objects.
        X: The inputs, one example per row.
        t: Labels or one-hot rows.
        threshold: The output that separates two classes, as in `accuracy`.
        lang: "en" or "fr".
        ax: The axes to draw on. By default, a new figure.

    Returns:
        The axes.
    """
    true_labels, predicted_labels = predict_labels(
        model, read_numbers(X), read_numbers(t), threshold
    )
    classes = np.union1d(true_labels, predicted_labels)
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    indices = np.searchsorted(classes, true_labels), np.searchsorted(classes, predicted_labels)
    np.add.at(counts, indices, 1)
    ax = get_or_create_axes(ax, (4.4, 4.2))
    ax.imshow(counts, cmap="Blues", vmin=0)
    if len(classes) <= MAX_ANNOTATED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            color = _choose_text_color(int(count), counts.max())
            ax.text(column, row, str(count), ha="center", va="center", color=color, size="small")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(range(len(classes)), [format_number(label) for label in classes])
    ax.set(xlabel=translate("predicted", lang), ylabel=translate("true", lang))
    return ax


def _choose_text_color(count: int, max_count: int) -> str:
    if count == 0:
        return "#999999"
    return "white" if count > max_count / 2 else "black"


def images(
    rows: ArrayLike,
    titles: Sequence[object] | None = None,
    *,
    shape: tuple[int, int] | None = None,
    columns: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Plot a grid of images, such as digits, weights or reconstructions.

    The images share one color scale: gray, or blue to orange if any pixel is negative.

    Args:
        rows: One image per row. Without `titles` and `shape`, a square array of side 5 to 63 is
            a single image.
        titles: One title per image.
        shape: The `(height, width)` of an image. By default, flat rows are square images.
        columns: The maximum number of images side by side.
        ax: The axes to draw on. By default, a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If the rows do not fit `shape`, there are more than 400 of them, or `titles`
            has a different length.
    """
    pixels = as_float_array(read_numbers(rows), "rows")
    # A 16 × 16 array is far more likely to be one image than 16 images of 4 × 4.
    is_square = pixels.shape == (len(pixels), len(pixels))
    if shape is None and titles is None and is_square and 4 < len(pixels) < 64:
        pixels = pixels[None]
    image_count = len(pixels)
    height, width = shape or _infer_image_shape(pixels)
    if height * width != pixels[0].size or pixels[0].size == 1:
        raise ValueError(
            f"Each row must be an image, but the rows have {pixels[0].size} elements. "
            "Pass shape=(height, width), or [image] for a single image."
        )
    if image_count > MAX_IMAGES:
        raise ValueError(
            f"rows has {image_count} images, but the limit is {MAX_IMAGES}. "
            "Pass a slice, such as rows[:40]."
        )
    if titles is not None and len(titles) != image_count:
        raise ValueError(f"Expected {image_count} titles, one per image, got {len(titles)}.")

    column_count = min(as_count(columns, "columns"), image_count)
    row_count = math.ceil(image_count / column_count)
    tile_width = width + 1
    tile_height = height + (1 if titles is None else max(2, round(0.35 * width)))
    mosaic = np.full((tile_height * row_count, tile_width * column_count), np.nan)
    ax = get_or_create_axes(ax, (0.7 * column_count + 0.2, 0.7 * len(mosaic) / tile_width + 0.2))
    if titles is None:
        titles = [""] * image_count
    for index, (image, title) in enumerate(zip(pixels, read_numbers(titles))):
        row, column = divmod(index, column_count)
        top = tile_height * (row + 1) - height
        left = tile_width * column
        mosaic[top : top + height, left : left + width] = image.reshape(height, width)
        text = escape_mathtext(sanitize_label(str(title), 12))
        ax.text(left + (width - 1) / 2, top - 0.7, text, ha="center", va="bottom", size="small")

    limit = np.abs(pixels).max() or 1.0
    if pixels.min() < 0:
        ax.imshow(mosaic, DIVERGING_COLORMAP, vmin=-limit, vmax=limit)
    else:
        ax.imshow(mosaic, "gray_r", vmin=0, vmax=limit)
    ax.set_axis_off()
    return ax


def _infer_image_shape(pixels: Array) -> tuple[int, int]:
    if pixels.ndim == 3 and pixels.shape[2] > 1:
        return pixels.shape[1], pixels.shape[2]
    side = math.isqrt(pixels[0].size)
    return side, side
