"""`explore`: a self-contained page that steps through the forward and backward passes."""

import json
import math
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

from micrograd_fr._utils.atomic_write import PathLike, write_atomically
from micrograd_fr.drawing.analysis.source_graph import SourceGraph
from micrograd_fr.drawing.picture import Picture
from micrograd_fr.drawing.render.node_labels import QUANTITIES, Style
from micrograd_fr.drawing.render.planner import plan_drawing
from micrograd_fr.engine.graph import compute_checked_gradients
from micrograd_fr.functions import total

from .page_data import serialize_graph
from .theme import THEME, THEME_CSS

# The scripts are concatenated, and each uses only those before it.
_SCRIPT_NAMES = (
    "graph",
    "number_format",
    "color_scale",
    "quiz",
    "view",
    "svg",
    "layout",
    "render",
    "steps",
    "camera",
    "explorer",
)

# The keys are placeholders in explorer.html, or properties of `messages` in the scripts.
_MESSAGES = {
    "first": "Start",
    "previous": "Previous step",
    "play": "Play or pause",
    "next": "Next step",
    "last": "End",
    "fit": "Fit",
    "zoomIn": "Zoom in",
    "zoomOut": "Zoom out",
    "example": "example",
    "search": "find a name",
    "notFound": "Nothing has this name.",
    "forward": "Forward",
    "backward": "Backward",
    "initialStep": "The leaves are given.",
    "totalSuffix": " (in all)",
    "groupLocked": "This fold is too large to open here. Explore a part of the graph, with focus=.",
    "contributions": "Its gradient is the sum of what each child passes back:",
    "isOutput": "This is the output, so its gradient is 1.",
    "close": "Close",
    "answer": "your answer",
    "check": "Check",
    "correct": "Right.",
    "incorrect": "Not quite.",
    "score": "Score:",
    "notANumber": "Type a number, such as −0.25.",
    "quizUnfinished": "Finish the quiz to see this.",
    "help": "Click ⊞ to open, a card for its gradient · ← → step · Shift + arrows pan · + − zoom",
}


class Explorer:
    """An interactive page. A notebook that does not run scripts shows a static drawing instead.

    Attributes:
        html: The page, which needs neither Python nor a network.
    """

    def __init__(self, html: str, picture: Picture) -> None:
        self.html = html
        self._picture = picture

    def save(self, path: PathLike) -> None:
        """Write the page to a file.

        Args:
            path: The output file, to open in a browser.

        Raises:
            ValueError: If `path` does not end in .html or .htm.
        """
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(
                f"Cannot save {path}: an explorer is a web page, so path must end in .html. For "
                "one PDF page per step, use mg.export_frames; for one picture, mg.draw(y).save."
            )
        write_atomically(path, self.html.encode())

    def _repr_html_(self) -> str:
        # The iframe exists only if scripts run, so it does not need its own static drawing.
        script = Template(_read_asset("embed.js")).substitute(
            page=_encode_for_script(self.html.replace(self._picture.svg, "")),
            size=json.dumps(self._picture._canvas.size),
        )
        fallback = self._picture._repr_html_()
        return f'<div class="micrograd-explorer">{fallback}</div><script>{script}</script>'

    def _repr_svg_(self) -> str:
        return self._picture.svg

    def __repr__(self) -> str:
        return "<Explorer: use .save('steps.html'), and open the file in a browser>"


def explore(
    y: object,
    *,
    level: str | None = None,
    focus: object = None,
    radius: int = 2,
    example: int | None = None,
    quiz: bool = False,
    digits: int = 3,
    direction: str | None = None,
    lang: str = "en",
) -> Explorer:
    """Build a page that steps through the forward and backward passes of `y`. No `.grad` changes.

    Args:
        y: A Value, a node of a user-defined class, or a list of outputs, which are summed.
        level: The initial level of detail, as in `draw`. A click expands or collapses a group.
        focus: One part of the graph to show, as in `draw`.
        radius: How many edges to follow in each direction from a `focus` that is a node.
        example: The index of the example of a batch to show first.
        quiz: Whether the page asks for each number before it shows it.
        digits: The number of significant digits.
        direction: "LR" (left to right) or "TB" (top to bottom).
        lang: The language of the text: "en" or "fr".

    Returns:
        An Explorer, which displays itself in a notebook and can be saved.

    Raises:
        TypeError: If `y` is not a graph, or if its nodes do not store their local gradients.
        ValueError: If an option is invalid, the requested drawing is too large, or a leaf was
            assigned after `y` was computed.
        GraphvizError: If Graphviz is missing or fails.
    """
    source = SourceGraph(y, "explore")
    if len(source.roots) > 1:
        source.append_root(total(source.roots))
    local_grads = (local_grad for node in source.order for local_grad in node.local_grads)
    if source.is_user_defined and any(map(math.isnan, local_grads)):
        raise TypeError(
            "explore needs the local gradients of every node: store them in ._local_grads, in "
            "the same order as a tuple of parents. mg.draw works without them."
        )
    if source.find_stale_nodes(source.order):
        raise ValueError(
            "A leaf's .data has changed since y was computed, so the steps would not give y. "
            "Evaluate y again, or call explore before the update."
        )
    source.gradient = compute_checked_gradients(source.roots[0], checked=()).get

    style = Style(lang, digits)
    fallback_style = Style(lang, digits, hide=QUANTITIES) if quiz else style
    view, scene = plan_drawing(source, fallback_style, level, focus, radius, example)
    picture = Picture(scene, direction)
    messages = {key: style.translate(message) for key, message in _MESSAGES.items()}
    data = serialize_graph(view, style, expand_small_example=quiz and level is None) | {
        "messages": messages,
        "theme": THEME,
        "digits": style.digits,
        "quiz": bool(quiz),
        "horizontal": direction != "TB",
    }
    html = Template(_read_asset("explorer.html")).substitute(
        {key: escape(message) for key, message in messages.items()},
        lang=lang,
        svg=picture.svg,
        data=_encode_for_script(data),
        css=_read_asset("explorer.css") + THEME_CSS,
        js="\n".join(_read_asset(f"{name}.js") for name in _SCRIPT_NAMES),
    )
    return Explorer(html, picture)


def _read_asset(filename: str) -> str:
    return files(__package__).joinpath("static", filename).read_text(encoding="utf-8")


def _encode_for_script(data: object) -> str:
    """Return `data` as JSON with "<" escaped, so that no label can close the script element."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
