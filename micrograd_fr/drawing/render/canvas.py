"""Convert a laid-out Scene to rectangles, curves and text, independent of the output format."""

import math

from . import colors
from .edge_router import EdgeRouter
from .geometry import Bounds
from .layout import Layout
from .scene import HEAT_MAP_CELL_SIZE, LINE_HEIGHT, Line, NodeBox
from .shapes import Rectangle, Shape, ShapeGroup, Text

MARGIN = 8
_MIN_CAPTION_WIDTH = 420


class Canvas:
    """The shapes of a drawing, in `shape_groups`, from back to front.

    Raises:
        GraphvizError: If Graphviz is missing or fails on `layout`.
    """

    def __init__(self, layout: Layout) -> None:
        self._scene = layout.scene
        placement = layout.compute_placement()
        self._content = placement.content
        self._width = placement.content.width
        self._height = placement.content.height

        self.shape_groups = [ShapeGroup("groups", shapes=self._draw_frames(layout.horizontal))]
        router = EdgeRouter(layout, placement)
        for i, edge in enumerate(self._scene.edges):
            tooltip = " ".join(edge.labels)
            self.shape_groups.append(ShapeGroup(f"e{i}", tooltip, router.draw_edge(edge)))
        for box, box_id in layout.box_ids.items():
            self.shape_groups.append(ShapeGroup(box_id, box.tooltip, self._draw_box(box)))
        self.shape_groups.append(ShapeGroup("caption", shapes=self._draw_caption()))

    @property
    def size(self) -> tuple[int, int]:
        """The width and height, including the margins."""
        return math.ceil(self._width) + 2 * MARGIN, math.ceil(self._height) + 2 * MARGIN

    def _draw_frames(self, horizontal: bool) -> list[Shape]:
        shapes: list[Shape] = []
        for title, bounds, is_layer in self._content.frames:
            fill = colors.LAYER_FILL if is_layer else colors.NEURON_FILL
            stroke = None if is_layer else colors.FRAME_BORDER
            shapes.append(Rectangle(bounds, fill, stroke, corner_radius=9))
            x = bounds.left + 8 + self._scene.estimate_text_width(title) / 2
            y = bounds.top + (13 if horizontal else bounds.height - 13)
            shapes.append(Text((x, y), title, colors.MUTED_TEXT))
        return shapes

    def _draw_box(self, box: NodeBox) -> list[Shape]:
        bounds = self._content.bounds_by_box[box]
        outline = Rectangle(
            bounds,
            colors.BOX_FILL,
            stroke=_get_border_color(box),
            stroke_width=1.6 if box.stale or box.is_collapsed else 1.0,
            corner_radius=5,
            dashed=box.stale,
            role="outline",
        )
        shapes: list[Shape] = [outline]
        top = bounds.top + 2
        for line in box.lines:
            shapes += _draw_line(line, Bounds(bounds.left, top, bounds.width, line.height))
            top += line.height
        return shapes

    def _draw_caption(self) -> list[Shape]:
        """Draw the notes below the graph, and enlarge the canvas to contain them."""
        shapes: list[Shape] = []
        wrap_width = max(self._width, _MIN_CAPTION_WIDTH)
        for row in self._scene.notes:
            x = 0.0
            self._height += 22
            for line in row:
                padding = 0 if line.role == "formula" else 10
                width = self._scene.estimate_text_width(line.text) + padding
                if x and x + width > wrap_width:
                    x = 0.0
                    self._height += 20
                if line.fill:
                    bounds = Bounds(x, self._height - 15, width, LINE_HEIGHT)
                    shapes.append(Rectangle(bounds, line.fill, corner_radius=3))
                center = x + width / 2, self._height - 6.5
                shapes.append(Text(center, line.text, _get_caption_color(line)))
                self._width = max(self._width, x + width)
                x = x + width + 5
        return shapes


def _draw_line(line: Line, bounds: Bounds) -> list[Shape]:
    shapes: list[Shape] = []
    if line.fill:
        background = Bounds(bounds.left + 2, bounds.top, bounds.width - 4, bounds.height)
        shapes.append(Rectangle(background, line.fill, corner_radius=3, role=line.role))
    size = HEAT_MAP_CELL_SIZE
    for i, row in enumerate(line.heat_map):
        row_left = bounds.left + (bounds.width - size * len(row)) / 2
        for j, fill in enumerate(row):
            cell = Bounds(row_left + size * j, bounds.top + 3 + size * i, size - 1, size - 1)
            shapes.append(Rectangle(cell, fill))
    if line.text:
        shapes.append(Text(bounds.center, line.text, role=line.role))
    return shapes


def _get_border_color(box: NodeBox) -> str:
    if box.stale:
        return colors.ALERT
    return colors.TEXT if box.is_collapsed else colors.BORDER


def _get_caption_color(line: Line) -> str:
    if line.role == "alert":
        return colors.ALERT
    return colors.TEXT if line.fill or line.role else colors.MUTED_TEXT
