"""Export a Canvas as SVG, PNG, PDF or TikZ."""

from html import escape

import graphviz

from .canvas import MARGIN, Canvas
from .colors import BACKGROUND, DARK_BY_LIGHT
from .geometry import Bounds, Point
from .graphviz_runner import run_graphviz
from .scene import FONT, FONT_FAMILY, FONT_SIZE
from .shapes import Curve, Rectangle, Shape, ShapeGroup, Text
from .tikz import render_tikz

_POINTS_PER_INCH = 72
_PNG_SCALE = 2.0
_MAX_PNG_SIZE = 8000  # pixels along each axis

DARK_THEME_CSS = "@media (prefers-color-scheme:dark){{{}}}".format(
    "".join(
        f'[{attribute}="{light}"]{{{attribute}:{dark}}}'
        for light, dark in DARK_BY_LIGHT.items()
        for attribute in ("fill", "stroke")
    )
)


def render_file(canvas: Canvas, output_format: str) -> bytes:
    """Return the contents of a file of `canvas`, in the format "png", "pdf" or "tex".

    Raises:
        GraphvizError: If Graphviz is missing or fails.
        ValueError: If `canvas` is too large for TeX.
    """
    if output_format == "tex":
        return render_tikz(canvas).encode()
    return render_png_or_pdf(canvas, output_format)


def render_svg(canvas: Canvas) -> str:
    """Return `canvas` as an SVG document that follows the viewer's light or dark theme."""
    return render_svg_groups(canvas.size, canvas.shape_groups)


def render_svg_groups(size: tuple[int, int], shape_groups: list[ShapeGroup]) -> str:
    """Return an SVG document of `shape_groups`, on a canvas of this `size`."""
    width, height = size
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{-MARGIN} {-MARGIN} {width} {height}" font-size="{FONT_SIZE}" '
        f'font-family="{FONT_FAMILY}" text-anchor="middle">',
        f"<style>{DARK_THEME_CSS}</style>",
        _format_shape(Rectangle(Bounds(-MARGIN, -MARGIN, width, height), BACKGROUND)),
    ]
    for group in shape_groups:
        title = f"<title>{escape(group.tooltip)}</title>" if group.tooltip else ""
        elements = "".join(map(_format_shape, group.shapes))
        lines.append(f'<g id="{group.id}">{title}{elements}</g>')
    lines.append("</svg>\n")
    return "\n".join(lines)


def _format_shape(shape: Shape) -> str:
    match shape:
        case Curve():
            return _format_curve(shape)
        case Text():
            return _format_text(shape)
        case Rectangle():
            return _format_rectangle(shape)


def _format_curve(curve: Curve) -> str:
    start, *other_points = curve.control_points
    markup = (
        f'<path d="M{_format_points([start])}C{_format_points(other_points)}" fill="none" '
        f'stroke="{curve.color}" stroke-width="{curve.stroke_width}"/>'
    )
    if curve.arrow_tip:
        vertices = _format_points(curve.compute_arrowhead())
        markup += f'<polygon points="{vertices}" fill="{curve.color}"/>'
    return markup


def _format_text(text: Text) -> str:
    x, y = text.center
    baseline = y + 0.35 * FONT_SIZE
    attributes = f'x="{x:.1f}" y="{baseline:.1f}" fill="{text.color}"'
    if text.role:
        attributes += f' class="{text.role}"'
    if text.role == "title":
        attributes += ' font-weight="bold"'
    return f"<text {attributes}>{escape(text.text)}</text>"


def _format_rectangle(rectangle: Rectangle) -> str:
    attributes = 'x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"'.format(*rectangle.bounds)
    attributes += f' rx="{rectangle.corner_radius}" fill="{rectangle.fill}"'
    if rectangle.role:
        attributes += f' class="{rectangle.role}"'
    if rectangle.stroke:
        attributes += f' stroke="{rectangle.stroke}" stroke-width="{rectangle.stroke_width}"'
    if rectangle.dashed:
        attributes += ' stroke-dasharray="4 3"'
    return f"<rect {attributes}/>"


def _format_points(points: list[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def render_png_or_pdf(canvas: Canvas, output_format: str) -> bytes:
    """Render `canvas` with Graphviz, from a graph in which each shape has a fixed position.

    Args:
        canvas: The shapes to render.
        output_format: "png" or "pdf".

    Returns:
        The contents of the file.

    Raises:
        GraphvizError: If Graphviz is missing or fails.
    """
    scale = min(_PNG_SCALE, _MAX_PNG_SIZE / max(canvas.size)) if output_format == "png" else 1
    dpi = _POINTS_PER_INCH * scale
    graph = graphviz.Digraph(
        graph_attr={"dpi": f"{dpi:.1f}", "pad": "0.11", "outputorder": "nodesfirst"},
        node_attr={"fixedsize": "true", "label": "", "shape": "box", "fontsize": str(FONT_SIZE)},
        edge_attr={"arrowsize": "0.6"},
    )
    # An edge needs endpoints, so each curve is a self-loop of this invisible node.
    graph.node("origin", pos="0,0", width="0", height="0", style="invis")
    shapes = (shape for group in canvas.shape_groups for shape in group.shapes)
    for i, shape in enumerate(shapes):
        match shape:
            case Curve():
                graph.edge("origin", "origin", **_get_curve_attributes(shape))
            case Text():
                label = graphviz.escape(shape.text.replace("&", "&amp;"))
                graph.node(str(i), label, **_get_text_attributes(shape))
            case Rectangle():
                graph.node(str(i), **_get_rectangle_attributes(shape))
    return run_graphviz(graph, "nop2", output_format)


def _format_graphviz_points(points: list[Point]) -> str:
    return _format_points([(x, -y) for x, y in points])  # the y axis of Graphviz points up


def _get_curve_attributes(curve: Curve) -> dict[str, str]:
    position = _format_graphviz_points(curve.control_points)
    if curve.arrow_tip:
        position = f"e,{_format_graphviz_points([curve.arrow_tip])} {position}"
    return {"pos": position, "color": curve.color, "penwidth": str(curve.stroke_width)}


def _get_text_attributes(text: Text) -> dict[str, str]:
    return {
        "pos": _format_graphviz_points([text.center]),
        "shape": "plaintext",
        "fontname": f"{FONT} Bold" if text.role == "title" else FONT,
        "fontcolor": text.color,
        "width": str(len(text.text) / 10),
        "height": "0.2",
    }


def _get_rectangle_attributes(rectangle: Rectangle) -> dict[str, str]:
    styles = ["filled"]
    if rectangle.corner_radius:
        styles.append("rounded")
    if rectangle.dashed:
        styles.append("dashed")
    return {
        "pos": _format_graphviz_points([rectangle.bounds.center]),
        "style": ",".join(styles),
        "fillcolor": rectangle.fill,
        "color": rectangle.stroke or "transparent",
        "penwidth": str(rectangle.stroke_width),
        "width": f"{rectangle.bounds.width / _POINTS_PER_INCH:.3f}",
        "height": f"{rectangle.bounds.height / _POINTS_PER_INCH:.3f}",
    }
