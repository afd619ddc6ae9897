"""`export_frames`: the forward and backward passes step by step, as PDF pages or Beamer overlays.

The complete drawing is laid out once, and each of its shapes is given the steps at which it is
visible. Nothing can therefore move between two steps.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from micrograd_fr._utils.atomic_write import PathLike, write_atomically
from micrograd_fr._utils.latex import escape_latex
from micrograd_fr._utils.locale.translation import Translator
from micrograd_fr._utils.pdf import load_pdf_template
from micrograd_fr.engine.graph import compute_checked_gradients
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.simplify import require_fresh

from .analysis.source_graph import SourceGraph
from .render import colors, export, tikz
from .render.canvas import Canvas
from .render.layout import Layout
from .render.node_labels import Style
from .render.planner import plan_drawing
from .render.scene import Edge, NodeBox
from .render.shapes import Curve, Rectangle, Shape, ShapeGroup, Text

MAX_STEPS = 200  # each page repeats the drawing, so the file grows as the square of the graph
_HIGHLIGHT_WIDTH = 2.5


class _TimedShape(NamedTuple):
    shape: Shape
    steps: range
    """The indices of the steps at which `shape` is visible."""


def export_frames(
    loss: Value,
    path: PathLike,
    *,
    level: str | None = None,
    digits: int = 3,
    direction: str | None = None,
    lang: str = "en",
) -> None:
    """Write the forward pass and then the backward pass, one box per step. No `.grad` changes.

    Args:
        loss: The output of the graph. It does not need a call of `backward`.
        path: A .pdf file, with one page per step, or a .tex file, with one Beamer frame that has
            one overlay per step.
        level: The level of detail, as for `draw`.
        digits: The number of significant digits.
        direction: "LR" (left to right) or "TB" (top to bottom). By default, whichever fits.
        lang: The language of the text: "en" or "fr".

    Raises:
        TypeError: If `loss` is not a Value.
        ValueError: If `path` has another suffix, an option is invalid, or there are more than
            200 steps.
        GradientError: If a gradient is not finite, or a leaf changed after `loss` was computed.
        ImportError: If `path` is a .pdf file and the `course` extra is not installed.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".pdf", ".tex"):
        raise ValueError(f"Cannot write {path}: path must end in .pdf, or in .tex for Beamer.")
    if not isinstance(loss, Value):
        raise TypeError(f"export_frames needs one Value, such as a loss; got {loss!r:.60}.")
    style = Style(lang, digits)
    source = SourceGraph(loss, "export_frames")
    stale_nodes = source.find_stale_nodes(source.order)
    for node in filter(stale_nodes.__contains__, source.order):
        require_fresh(node)
    source.gradient = compute_checked_gradients(loss).get
    layout = Layout(plan_drawing(source, style, level).scene, direction)
    animation = _Animation(layout, style.translate)
    content = _render_pdf(animation) if suffix == ".pdf" else _render_beamer(animation).encode()
    write_atomically(path, content)


class _Animation:
    """The title of each step, and the shapes of a drawing with the steps that show them."""

    def __init__(self, layout: Layout, translate: Translator) -> None:
        scene = layout.scene
        boxes = _sort_boxes(scene.get_all_boxes(), scene.edges)
        computed_boxes = {edge.target for edge in scene.edges}
        forward_boxes = [box for box in boxes if box in computed_boxes]
        backward_boxes = [box for box in reversed(boxes) if _has_gradient_line(box)]
        self.titles = [
            translate("The leaves are given."),
            *(translate("Forward pass: {}", _get_name(box)) for box in forward_boxes),
            *(translate("Backward pass: {}", _get_name(box)) for box in backward_boxes),
        ]
        self._step_count = len(self.titles)
        if self._step_count > MAX_STEPS:
            raise ValueError(
                f"export_frames writes at most {MAX_STEPS} steps, but this drawing needs "
                f"{self._step_count}. Pass level='neurons' or level='layers', or a smaller graph."
            )
        self._forward_steps = {box: i for i, box in enumerate(forward_boxes, start=1)}
        self._backward_steps = {
            box: i for i, box in enumerate(backward_boxes, start=1 + len(forward_boxes))
        }

        canvas = Canvas(layout)
        self.size = canvas.size
        boxes_by_id = {box_id: box for box, box_id in layout.box_ids.items()}
        edges_by_id = {f"e{i}": edge for i, edge in enumerate(scene.edges)}
        self.shapes: list[_TimedShape] = []
        for group in canvas.shape_groups:
            for shape in group.shapes:
                if group.id in boxes_by_id:
                    self.shapes += self._schedule_box_shape(shape, boxes_by_id[group.id])
                elif group.id in edges_by_id:
                    self.shapes += self._schedule_edge_shape(shape, edges_by_id[group.id])
                else:
                    self.shapes.append(self._show_from(shape, 0))

    def _show_from(self, shape: Shape, first_step: int) -> _TimedShape:
        return _TimedShape(shape, range(first_step, self._step_count))

    def _schedule_box_shape(self, shape: Shape, box: NodeBox) -> Iterator[_TimedShape]:
        """Reveal the value and the gradient of `box`, and highlight it at those two steps."""
        assert not isinstance(shape, Curve)
        steps_by_role = {
            "value": self._forward_steps.get(box, 0),
            "grad": self._backward_steps.get(box, 0),
        }
        yield self._show_from(shape, steps_by_role.get(shape.role, 0))
        if isinstance(shape, Rectangle) and shape.role == "outline":
            highlight = replace(shape, stroke=colors.ALERT, stroke_width=_HIGHLIGHT_WIDTH)
            for step in filter(None, steps_by_role.values()):
                yield _TimedShape(highlight, range(step, step + 1))

    def _schedule_edge_shape(self, shape: Shape, edge: Edge) -> Iterator[_TimedShape]:
        """Reveal the local gradient and the color of `edge` with the gradient of its source."""
        step = self._backward_steps.get(edge.source, self._step_count - 1)
        if isinstance(shape, Curve):
            yield _TimedShape(replace(shape, color=colors.BORDER, stroke_width=1.0), range(step))
            yield self._show_from(shape, step)
        else:
            is_label = isinstance(shape, Text) and shape.text in edge.labels
            yield self._show_from(shape, step if is_label else 0)


def _get_name(box: NodeBox) -> str:
    """Return the name in `box`, or its whole first line if it has no name."""
    return box.lines[0].text.partition(" = ")[0]


def _has_gradient_line(box: NodeBox) -> bool:
    return any(line.role == "grad" for line in box.lines)


def _sort_boxes(boxes: list[NodeBox], edges: list[Edge]) -> list[NodeBox]:
    """Return `boxes` in topological order. graphlib would reject a cycle of collapsed groups."""
    sources: dict[NodeBox, list[NodeBox]] = {box: [] for box in boxes}
    for edge in edges:
        sources[edge.target].append(edge.source)
    order: dict[NodeBox, None] = {}
    visited: set[NodeBox] = set()
    stack = [(box, False) for box in reversed(boxes)]
    while stack:
        box, is_expanded = stack.pop()
        if is_expanded:
            order[box] = None
        elif box not in visited:
            visited.add(box)
            stack.append((box, True))
            stack += [(source, False) for source in reversed(sources[box])]
    return list(order)


def _render_pdf(animation: _Animation) -> bytes:
    render_pdf = load_pdf_template(Path(__file__).with_suffix(".typ"), "export_frames")
    frames = []
    for step, title in enumerate(animation.titles):
        shapes = [shape for shape, steps in animation.shapes if step in steps]
        svg = export.render_svg_groups(animation.size, [ShapeGroup("frame", shapes=shapes)])
        frames.append({"title": title, "svg": svg, "width": animation.size[0]})
    return render_pdf(frames)


def _render_beamer(animation: _Animation) -> str:
    def restrict_to_steps(steps: range, latex: str) -> str:
        return rf"\only<{steps.start + 1}-{steps.stop}>{{{latex}}}"

    titles = (
        restrict_to_steps(range(step, step + 1), escape_latex(title))
        for step, title in enumerate(animation.titles)
    )
    commands = (
        restrict_to_steps(steps, tikz.format_shape(shape)) for shape, steps in animation.shapes
    )
    width, height = animation.size
    lines = [
        r"\begin{frame}",
        r"\frametitle{\strut" + "%\n".join(titles) + "}",
        rf"\pgfmathsetmacro\mgscale{{min(\linewidth/{width}, 0.8*\textheight/{height})}}",
        r"\centering\scalebox{\mgscale}{%",
        tikz.format_picture(animation.size, commands) + "}",
        r"\end{frame}",
    ]
    preamble = [
        r"\documentclass[aspectratio=169]{beamer}",
        r"\usepackage{tikz}",
        r"\setbeamertemplate{navigation symbols}{}",
    ]
    return tikz.wrap_document(preamble, "\n".join(lines))
