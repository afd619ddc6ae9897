"""Plots of the loss per epoch and of the gradient magnitude per layer."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from micrograd_fr._utils.locale.translation import translate
from micrograd_fr.engine.coercion import is_sequence
from micrograd_fr.losses import squared_error
from micrograd_fr.nn import Module
from micrograd_fr.training.history import History
from micrograd_fr.training.layer_stats import compute_layer_stats, compute_rms
from micrograd_fr.training.objective import Loss

from .arguments import Labels, label_runs, read_numbers
from .comparison import draw_legend, get_comparison, redraw
from .style import CURVE_FIGSIZE, get_or_create_axes, get_run_color

MAX_MARKED_EPOCHS = 19
MIN_RATIO_FOR_LOG_SCALE = 20


def loss(
    history: History | Iterable[Any] | Mapping[str, Any],
    *,
    label: Labels = None,
    lang: str = "en",
    ax: Axes | None = None,
) -> Axes:
    """Plot the training loss of each epoch, and the validation loss if there is one.

    To compare runs, pass several, or pass the same `ax` again. Each run then has one color.

    Args:
        history: The History that `fit` returns, or a list with one loss per epoch. Each is a
            number, a Value, or an array of per-example losses, which is averaged. For several
            runs, a list of Histories, or a dict that maps labels to either form.
        label: The name of the run in the legend, or a list with one name per run.
        lang: "en" or "fr".
        ax: The axes to draw on. By default, a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: If a run is neither a History nor a sequence.
        ValueError: If `label` does not have one entry per run.
    """
    comparison = get_comparison(ax, "loss")
    for name, run in label_runs(history, label, lambda run: isinstance(run, History)):
        comparison.runs.append((name, _copy_curves(run)))
    histories = [run for _, run in comparison.runs]
    labels = comparison.format_labels(lang)
    ax = get_or_create_axes(ax, CURVE_FIGSIZE)
    with redraw(ax, "loss", comparison):
        if labels == [""]:
            histories[0].plot(ax, lang)
        else:
            _draw_loss_comparison(ax, histories, labels, lang)
    return ax


def _copy_curves(run: object) -> History:
    if isinstance(run, History):
        return History(
            loss=run.loss[:],
            val_loss=run.val_loss[:],
            score=run.score[:],
            val_score=run.val_score[:],
        )
    losses = read_numbers(run)
    if not is_sequence(losses):
        raise TypeError(f"history must be a History or a list of losses, got {run!r:.40}.")
    return History(loss=[float(np.mean(read_numbers(element))) for element in losses])


def _draw_loss_comparison(ax: Axes, histories: list[History], labels: list[str], lang: str) -> None:
    def draw_curve(axes: Any, values: list[float], **style: Any) -> list[Line2D]:
        marker = "o" if len(values) <= MAX_MARKED_EPOCHS else ""
        return list(axes.plot(range(1, len(values) + 1), values, marker=marker, **style))

    score_ax = ax.twinx() if any(history.score for history in histories) else None
    handles = []
    for index, (history, label) in enumerate(zip(histories, labels)):
        color = get_run_color(index)
        handles += draw_curve(ax, history.loss, color=color, label=label)
        if history.val_loss:
            draw_curve(ax, history.val_loss, color=color, linestyle="--")
        if history.score:
            draw_curve(score_ax, history.val_score or history.score, color=color, linestyle=":")
    if any(history.val_loss for history in histories):
        handles.append(Line2D([], [], color="gray", linestyle="--", label="validation"))
    if score_ax is not None:
        score_ax.set_ylabel(translate("score (dotted)", lang))

    losses = np.concatenate([history.loss + history.val_loss for history in histories])
    losses = losses[np.isfinite(losses)]
    is_wide = losses.size and 0 < MIN_RATIO_FOR_LOG_SCALE * losses.min() < losses.max()
    ax.set(
        yscale="log" if is_wide else "linear",
        xlabel=translate("epoch", lang),
        ylabel=translate("loss", lang),
    )
    ax.locator_params(axis="x", integer=True)
    draw_legend(ax, handles, frameon=False)


def gradients(
    model: Module | Sequence[Module] | Mapping[str, Module],
    X: ArrayLike,
    t: ArrayLike,
    *,
    loss: Loss = squared_error,
    label: Labels = None,
    lang: str = "en",
    ax: Axes | None = None,
) -> Axes:
    """Plot, for each layer, the root mean square of the mean loss's gradient over its weights.

    No `.grad` changes. The axis is logarithmic, so a gradient of exactly 0 is a triangle on its
    lower edge. To compare models, pass several, or pass the same `ax` again.

    Args:
        model: A network with at least one layer, a list of networks, or a dict of them by label.
        X: The inputs, one example per row.
        t: The targets.
        loss: A function `loss(prediction, target)`.
        label: The name of the model in the legend, or a list with one name per model.
        lang: "en" or "fr".
        ax: The axes to draw on. By default, a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If a model has no layers, or `label` does not have one entry per model.
    """
    comparison = get_comparison(ax, "gradients")
    for name, network in label_runs(model, label, lambda run: isinstance(run, Module)):
        stats = compute_layer_stats(network, read_numbers(X), read_numbers(t), loss=loss)
        magnitudes = np.array([compute_rms(layer.weight_gradients) for layer in stats])
        comparison.runs.append((name, magnitudes))

    ax = get_or_create_axes(ax, CURVE_FIGSIZE)
    is_logarithmic = any(magnitudes.any() for _, magnitudes in comparison.runs)
    handles = []
    with redraw(ax, "gradients", comparison):
        for index, name in enumerate(comparison.format_labels(lang)):
            _, magnitudes = comparison.runs[index]
            numbers = np.arange(1, len(magnitudes) + 1)
            color = get_run_color(index)
            handles += ax.plot(numbers, magnitudes, marker="o", color=color, label=name)
            zero_numbers = numbers[magnitudes == 0]
            if is_logarithmic and zero_numbers.size:
                ax.scatter(
                    zero_numbers,
                    np.zeros(len(zero_numbers)),
                    marker="v",
                    color=color,
                    transform=ax.get_xaxis_transform(),
                    clip_on=False,
                    zorder=3,
                )
        if is_logarithmic:
            ax.set_yscale("log", nonpositive="mask")
        if name:
            draw_legend(ax, handles, frameon=False)
    ax.set(xlabel=translate("layer", lang), ylabel=translate("size of the gradient", lang))
    ax.locator_params(axis="x", integer=True)
    return ax
