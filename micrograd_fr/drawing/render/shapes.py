"""The graphics primitives that every output format draws."""

import math
from dataclasses import dataclass, field

from . import colors
from .geometry import Bounds, Point


@dataclass
class Rectangle:
    bounds: Bounds
    fill: str
    stroke: str | None = None
    stroke_width: float = 1.0
    corner_radius: int = 0
    dashed: bool = False
    role: str = ""


@dataclass
class Text:
    center: Point
    text: str
    color: str = colors.TEXT
    role: str = ""


@dataclass
class Curve:
    control_points: list[Point]
    """The start point, then three points for each cubic segment."""
    arrow_tip: Point | None
    color: str
    stroke_width: float

    def compute_arrowhead(self) -> list[Point]:
        """Return the three vertices of the arrowhead, or an empty list if there is none."""
        if self.arrow_tip is None:
            return []
        x, y = self.control_points[-1]
        tip_x, tip_y = self.arrow_tip
        angle = math.atan2(tip_y - y, tip_x - x)
        half_width = 2.2 + self.stroke_width / 2
        dx = -half_width * math.sin(angle)
        dy = half_width * math.cos(angle)
        return [self.arrow_tip, (x + dx, y + dy), (x - dx, y - dy)]


type Shape = Rectangle | Text | Curve


@dataclass
class ShapeGroup:
    """The shapes of one node box or edge, which become one `<g>` element in SVG."""

    id: str
    tooltip: str = ""
    shapes: list[Shape] = field(default_factory=list)
