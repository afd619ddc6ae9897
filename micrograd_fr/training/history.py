"""The record of a training run, and the error raised when a run diverges."""

import pickle
from array import array
from dataclasses import dataclass, field
from importlib.util import find_spec
from io import BytesIO
from math import inf
from typing import Any, cast

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.locale.translation import translate
from micrograd_fr._utils.optional_dependencies import import_eagerly
from micrograd_fr.engine import GradientError
from micrograd_fr.losses import squared_error

from .objective import Loss

# A run has diverged once its loss exceeds this multiple of max(1, |initial loss|).
MAX_LOSS_RATIO = 1e9

TRAINING_COLOR = "#0b6fb3"
VALIDATION_COLOR = "#b96800"


class DivergenceError(GradientError):
    """A step overflowed, or the loss grew without bound. The model keeps its last finite weights.

    Args:
        epoch: The epoch in which training diverged, counting from 1.
        cause: A description of what overflowed or grew.
    """

    def __init__(self, epoch: int, cause: str) -> None:
        super().__init__(epoch, cause)

    def __str__(self) -> str:
        epoch, cause = self.args
        return (
            f"Training diverged in epoch {epoch}. Rebuild the model, then use a smaller lr or "
            f"standardize the data. The model keeps its last finite weights. Cause: {cause}"
        )


class _LossList:
    """Creates the floats of `History.loss` on demand: each costs as much as a small epoch."""

    def __get__(self, history: History | None, _: type) -> list[float]:
        if history is None:  # The dataclass asks for the default, which `__set__` replaces.
            return cast(list[float], None)
        losses: list[float] = vars(history)["loss"]
        if history._unlisted_losses:
            losses += vars(history).pop("_unlisted_losses").tolist()
        return losses

    def __set__(self, history: History, losses: list[float] | None) -> None:
        vars(history)["loss"] = [] if losses is None else losses
        vars(history).pop("_unlisted_losses", None)


@dataclass(repr=False)
class History:
    """The losses, scores and weights recorded by one call to `fit`."""

    loss: _LossList = _LossList()
    """The mean training loss of each epoch. Each batch is measured just before its step."""
    val_loss: list[float] = field(default_factory=list)
    """With `validation`: the mean validation loss after each epoch."""
    weights: list[Array] = field(default_factory=list)
    """With `keep_weights=True`: the weights at the start and after each epoch."""
    loss_function: Loss | None = squared_error
    """The loss function. Pickling replaces it with None if it is not picklable."""
    score: list[float] = field(default_factory=list)
    """With `score`: its result on the training data after each epoch."""
    val_score: list[float] = field(default_factory=list)
    """With `score` and `validation`: its result on the validation data after each epoch."""
    best_epoch: int | None = None
    """With `patience`: the epoch whose weights were restored, counting from 1."""
    _unlisted_losses = array("d")  # The end of `loss`. This default stays empty.

    @property
    def epoch_count(self) -> int:
        """`len(loss)`."""
        return len(vars(self)["loss"]) + len(self._unlisted_losses)

    def get_first_and_last_loss(self) -> tuple[float, float]:
        """Return `(loss[0], loss[-1])`."""
        listed = vars(self)["loss"]
        return (listed or self._unlisted_losses)[0], (self._unlisted_losses or listed)[-1]

    @property
    def divergence_threshold(self) -> float:
        """The loss above which the run has diverged. It is infinite until a loss is known."""
        if not self.epoch_count:
            return inf
        first, _ = self.get_first_and_last_loss()
        return MAX_LOSS_RATIO * max(1.0, abs(first))

    def record_losses(self, losses: Array) -> None:
        """Append the mean losses of one or more completed epochs.

        Raises:
            DivergenceError: If the last of `losses` is NaN or above `divergence_threshold`.
        """
        if len(losses) == 1:  # A callback may hold the list.
            self.loss.append(losses.item())
        else:
            vars(self).setdefault("_unlisted_losses", array("d")).frombytes(losses.tobytes())
        first, last = self.get_first_and_last_loss()
        if not last <= self.divergence_threshold:
            raise DivergenceError(
                self.epoch_count, f"the loss grew from {first:.3g} to {last:.3g}."
            )

    def plot(self, ax: Any, lang: str = "en") -> Any:
        """Plot the loss curves, and any scores. `plot.loss(history)` also creates the axes.

        Args:
            ax: The matplotlib axes to draw on.
            lang: The language of the labels, "en" or "fr".

        Returns:
            `ax`.
        """
        for label, losses, color in [
            (translate("training", lang), self.loss, TRAINING_COLOR),
            ("validation", self.val_loss, VALIDATION_COLOR),
        ]:
            if losses:
                marker = "o" if len(losses) < 20 else ""
                ax.plot(range(1, len(losses) + 1), losses, color=color, marker=marker, label=label)
        all_losses = self.loss + self.val_loss
        if all_losses and 0 < 20 * min(all_losses) < max(all_losses):
            ax.set_yscale("log")
        if self.val_loss:
            ax.legend(frameon=False, loc="center right" if self.score else "best")
        ax.set(xlabel=translate("epoch", lang), ylabel=translate("loss", lang))
        if self.score:
            self._plot_scores(ax.twinx(), lang)
        ax.xaxis.get_major_locator().set_params(integer=True)
        return ax

    def _plot_scores(self, ax: Any, lang: str) -> None:
        for scores, color in [(self.score, TRAINING_COLOR), (self.val_score, VALIDATION_COLOR)]:
            ax.plot(range(1, len(scores) + 1), scores, color=color, linestyle=":")
        ax.set_ylabel(translate("score (dotted)", lang))

    def _repr_png_(self) -> bytes | None:
        if not find_spec("matplotlib"):
            return None
        figure = import_eagerly("matplotlib.figure").Figure(figsize=(5, 3), layout="constrained")
        ax = self.plot(figure.add_subplot())
        ax.set_title(repr(self).replace(", score", ",\nscore"), fontsize="small")
        buffer = BytesIO()
        figure.savefig(buffer, format="png")
        return buffer.getvalue()

    def __repr__(self) -> str:
        summaries = [f"{len(self.loss)} epochs"]
        for name in ("loss", "val_loss", "score", "val_score"):
            curve = getattr(self, name)
            if curve:
                summaries.append(f"{name} {curve[0]:.4g} → {curve[-1]:.4g}")
        return f"History({', '.join(summaries)})"

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"loss": self.loss, "_unlisted_losses": array("d")}
        try:
            pickle.dumps(self.loss_function)
        except pickle.PicklingError, AttributeError, TypeError:  # A lambda, for example.
            return state | {"loss_function": None}
        return state
