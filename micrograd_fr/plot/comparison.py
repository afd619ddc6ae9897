"""The runs that an axes shows. Each call redraws them all, with one legend and one scale."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from micrograd_fr._utils.locale.translation import translate
from micrograd_fr._utils.number_format import sanitize_label

from .style import escape_mathtext


@dataclass
class Comparison:
    """What one plot function has drawn on an axes.

    Attributes:
        runs: A (label or None, data) pair for each run.
        surface: For a landscape, what the first call drew under the runs.
    """

    runs: list[tuple[str | None, Any]] = field(default_factory=list)
    surface: Any = None
    artists: list[Artist] = field(default_factory=list)
    extra_axes: list[Axes] = field(default_factory=list)

    def format_labels(self, lang: str) -> list[str]:
        """Return a label per run. One without a label is numbered, unless it is alone."""
        if len(self.runs) == 1 and self.runs[0][0] is None:
            return [""]
        return [
            escape_mathtext(sanitize_label(label or translate("run {}", lang, number)))
            for number, (label, _) in enumerate(self.runs, start=1)
        ]


def get_comparison(ax: Axes | None, name: str) -> Comparison:
    """Return what the function `name` has drawn on `ax` since it was last cleared."""
    comparison: Comparison | None = getattr(ax, f"_{name}_comparison", None)
    if ax is None or comparison is None or not set(comparison.artists) & set(ax.get_children()):
        return Comparison()
    return Comparison(
        comparison.runs[:], comparison.surface, comparison.artists, comparison.extra_axes
    )


@contextmanager
def redraw(ax: Axes, name: str, comparison: Comparison) -> Iterator[None]:
    """Remove the artists of `comparison`, and record those that the block draws instead."""
    for artist in comparison.artists:
        colorbar = getattr(artist, "colorbar", None)
        if colorbar is not None:
            colorbar.remove()
    for artist in [*comparison.artists, *comparison.extra_axes]:
        if artist in ax.get_children() or artist in ax.figure.axes:
            artist.remove()
    previous_artists, previous_axes = set(ax.get_children()), set(ax.figure.axes)
    yield
    comparison.artists = [x for x in ax.get_children() if x not in previous_artists]
    comparison.extra_axes = [x for x in ax.figure.axes if x not in previous_axes]
    setattr(ax, f"_{name}_comparison", comparison)


def draw_legend(ax: Axes, handles: Sequence[Artist], **options: Any) -> None:
    """Draw a legend of `handles` and of the user's own labeled artists, if there are any."""
    others = [handle for handle in ax.get_legend_handles_labels()[0] if handle not in handles]
    entries = [*handles, *others]
    if entries:
        ax.legend(entries, [str(entry.get_label()) for entry in entries], **options)
