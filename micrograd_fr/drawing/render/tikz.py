"""Export shapes as TikZ, in a file that compiles on its own and also works with \\input."""

from collections.abc import Iterable
from itertools import batched

from micrograd_fr._utils.latex import escape_latex

from .canvas import MARGIN, Canvas
from .geometry import Point
from .scene import FONT_SIZE
from .shapes import Curve, Rectangle, Shape, Text

MAX_TIKZ_SIZE = 16_000  # points; TeX cannot represent a length above 16,383 pt


def render_tikz(canvas: Canvas) -> str:
    """Return `canvas` as a LaTeX file, with one point for each SVG pixel.

    Raises:
        ValueError: If `canvas` is larger than MAX_TIKZ_SIZE.
    """
    width, height = canvas.size
    preamble = [
        r"\documentclass{article}",
        r"\usepackage{tikz}",
        rf"\usepackage[papersize={{{width + 2}pt,{height + 2}pt}},margin=0.5pt]{{geometry}}",
        r"\pagestyle{empty}\setlength{\parindent}{0pt}",
    ]
    shapes = (shape for group in canvas.shape_groups for shape in group.shapes)
    return wrap_document(preamble, format_picture(canvas.size, map(format_shape, shapes)))


def wrap_document(preamble: list[str], body: str) -> str:
    """Return a LaTeX file that skips `preamble` when another document includes it."""
    lines = [
        r"% Compile this file, or \input it in a document that loads tikz.",
        # \begin{document} sets \@nodocument to \relax.
        r"\expandafter\ifx\csname @nodocument\endcsname\relax\def\mgfinish{}\else",
        *preamble,
        r"\begin{document}\def\mgfinish{\end{document}}",
        r"\fi",
        body + "%",
        r"\mgfinish",
    ]
    return "\n".join(lines) + "\n"


def format_picture(size: tuple[int, int], commands: Iterable[str]) -> str:
    """Return a tikzpicture of `commands`, whose bounding box is that of a canvas of `size`.

    Raises:
        ValueError: If `size` exceeds MAX_TIKZ_SIZE.
    """
    width, height = size
    if max(size) > MAX_TIKZ_SIZE:
        raise ValueError(
            f"The drawing measures {width} × {height} pt, and TeX is limited to {MAX_TIKZ_SIZE} "
            "pt. Draw less of the graph, with level= or focus=, or save it as .svg."
        )
    font = rf"\fontsize{{{FONT_SIZE}}}{{{FONT_SIZE}}}\sffamily"
    lines = [
        rf"\begin{{tikzpicture}}[x=1pt, y=-1pt, font={font}, anchor=base, inner sep=0pt]",
        rf"\useasboundingbox ({-MARGIN},{-MARGIN}) rectangle ++({width},{height});",
        *commands,
        r"\end{tikzpicture}",
    ]
    return "\n".join(lines)


def format_shape(shape: Shape) -> str:
    """Return the TikZ commands that draw `shape`."""
    match shape:
        case Curve():
            return _format_curve(shape)
        case Text():
            return _format_text(shape)
        case Rectangle():
            return _format_rectangle(shape)


def _format_curve(curve: Curve) -> str:
    color = _format_color(curve.color)
    start, *other_points = map(_format_point, curve.control_points)
    segments = "".join(
        f" .. controls {a} and {b} .. {end}" for a, b, end in batched(other_points, 3, strict=True)
    )
    commands = rf"\path[draw={color}, line width={curve.stroke_width}pt] {start}{segments};"
    if curve.arrow_tip:
        vertices = " -- ".join(map(_format_point, curve.compute_arrowhead()))
        commands += rf" \path[fill={color}] {vertices} -- cycle;"
    return commands


def _format_text(text: Text) -> str:
    x, y = text.center
    position = _format_point((x, y + 0.35 * FONT_SIZE))
    weight = r"\bfseries " if text.role == "title" else ""
    content = weight + escape_latex(text.text)
    return rf"\node[text={_format_color(text.color)}] at {position} {{{content}}};"


def _format_rectangle(rectangle: Rectangle) -> str:
    options = [f"fill={_format_color(rectangle.fill)}"]
    if rectangle.stroke:
        options.append(f"draw={_format_color(rectangle.stroke)}")
        options.append(f"line width={rectangle.stroke_width}pt")
    if rectangle.corner_radius:
        options.append(f"rounded corners={rectangle.corner_radius}pt")
    if rectangle.dashed:
        options.append("dashed")
    left, top, width, height = rectangle.bounds
    corners = _format_point((left, top)), _format_point((left + width, top + height))
    return rf"\path[{', '.join(options)}] {' rectangle '.join(corners)};"


def _format_point(point: Point) -> str:
    return "({:.1f},{:.1f})".format(*point)


def _format_color(color: str) -> str:
    return "{{rgb,255:red,{};green,{};blue,{}}}".format(*bytes.fromhex(color.removeprefix("#")))
