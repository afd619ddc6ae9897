"""`draw`, and the Picture that it returns."""

import base64
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from pathlib import Path

import graphviz

from micrograd_fr._utils.atomic_write import PathLike, write_atomically
from micrograd_fr.losses import squared_error
from micrograd_fr.nn import Module

from .analysis.source_graph import SourceGraph
from .render import export
from .render.canvas import Canvas
from .render.dot import build_digraph
from .render.layout import Layout
from .render.model_graph import LossFunction, build_model_scene
from .render.node_labels import Style
from .render.planner import plan_drawing
from .render.scene import FONT_SIZE, Scene

_MIN_DISPLAYED_FONT_SIZE = 10  # pixels; a drawing scrolls rather than shrinking further


class Picture:
    """A drawing that displays itself in a notebook. Later changes to the graph do not affect it.

    Args:
        scene: The contents of the drawing.
        direction: "LR" (left to right), "TB" (top to bottom), or None to choose by width.
    """

    def __init__(self, scene: Scene, direction: str | None = None) -> None:
        self._layout = Layout(scene, direction)

    @cached_property
    def _canvas(self) -> Canvas:
        return Canvas(self._layout)

    @cached_property
    def svg(self) -> str:
        """The drawing as an SVG document."""
        return export.render_svg(self._canvas)

    @property
    def dot(self) -> graphviz.Digraph:
        """The same boxes and edges as a graph to edit or render. This does not run Graphviz."""
        return build_digraph(self._layout.scene, self._layout.horizontal)

    def save(self, path: PathLike) -> None:
        """Write the drawing to a file.

        Args:
            path: The output file. Its suffix selects the format: .svg, .png, .pdf, .dot, or .tex
                for TikZ.

        Raises:
            ValueError: If `path` has another suffix.
            GraphvizError: If the format needs Graphviz, and Graphviz is missing or fails.
        """
        match Path(path).suffix.lower():
            case ".svg":
                content = self.svg.encode()
            case ".dot":
                content = self.dot.source.encode()
            case ".png" | ".pdf" | ".tex" as suffix:
                content = export.render_file(self._canvas, suffix.removeprefix("."))
            case _:
                raise ValueError(
                    f"Cannot save {path}: path must end in .svg, .png, .pdf, .dot or .tex."
                )
        write_atomically(path, content)

    def _repr_html_(self) -> str:
        # An untrusted notebook displays an <img> but no inline SVG, and MathJax cannot alter it.
        width, _ = self._canvas.size
        min_width = width * _MIN_DISPLAYED_FONT_SIZE // FONT_SIZE
        data_uri = "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()
        style = f"max-width:100%;min-width:{min_width}px;height:auto"
        image = f'<img alt="computation graph" style="{style}" src="{data_uri}">'
        return f'<div style="overflow-x:auto">{image}</div>'

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        box_count = len(self._layout.box_ids)
        return f"<Picture of {box_count} nodes: use .save('graph.svg'), .svg or .dot>"


def draw(
    subject: object,
    example: object = None,
    target: object = None,
    *,
    loss: LossFunction = squared_error,
    level: str | None = None,
    focus: object = None,
    radius: int = 2,
    hide: Collection[object] = (),
    digits: int = 3,
    direction: str | None = None,
    lang: str = "en",
) -> Picture:
    """Draw a computation graph or a model. A large graph is collapsed automatically.

    Args:
        subject: A Value, a list of Values, a node of a user-defined class, or a Module.
        example: For a graph, the index of the example of a batch to show. For a model, an input,
            whose activations z label the edges between modules.
        target: For a model, the target of `example`. It adds the gradients δ of `loss`.
        loss: For a model, a function of the prediction and the target.
        level: The level of detail of a graph: "values", "examples", "neurons" or "layers". By
            default, the most detailed one that is readable.
        focus: One part of a graph to show: a neuron, a layer or a node, or its name. It may be
            inside row `example` of a `mean_loss`.
        radius: How many edges to follow in each direction from a `focus` that is a node.
        hide: What to replace by blanks: "values", "slopes" (the local gradients), "gradients",
            and single nodes or their names.
        digits: The number of significant digits.
        direction: "LR" (left to right) or "TB" (top to bottom). By default, whichever fits.
        lang: The language of the text: "en" or "fr".

    Returns:
        A Picture, which displays itself in a notebook and can be saved.

    Raises:
        TypeError: If `subject` is neither a graph nor a model, or if `example` or `target` does
            not apply to it.
        ValueError: If an option is invalid, or if the requested drawing is too large.
    """
    style = Style(lang, digits, hide)
    if isinstance(subject, Module):
        if level is not None or focus is not None:
            raise ValueError(
                "level= and focus= apply to a graph, not to a model: call draw(model(x), ...)."
            )
        return Picture(build_model_scene(subject, example, target, loss, style), direction)

    if target is not None or not isinstance(example, Integral | None):
        raise TypeError(
            "For a graph, example must be the integer index of an example of the batch, and "
            "target must be None. To draw several Values together, call draw([y1, y2])."
        )
    example_index = None if example is None else int(example)
    source = SourceGraph(subject, "draw")
    view, scene = plan_drawing(source, style, level, focus, radius, example_index)
    has_collapsed_weights = any(group.layer for group in view.graph.collapsed_groups)
    if style.hidden_quantities and level is None and focus is None and has_collapsed_weights:
        # A worksheet needs every weight, so it is expanded unless that exceeds the size limit.
        with suppress(ValueError):
            scene = plan_drawing(source, style, "examples", example_index=example_index).scene
    return Picture(scene, direction)
