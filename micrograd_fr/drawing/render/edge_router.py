"""Compute the shapes of each edge, from the routes of Graphviz or as straight lines."""

from itertools import combinations, pairwise

from . import colors
from .blocks import ACTIVATION_GAP, WEIGHT_GAP, WEIGHT_LEAD
from .geometry import Bounds, Point, clip_segment, interpolate
from .layout import Layout, Placement, Route
from .scene import LINE_HEIGHT, Edge, NodeBox
from .shapes import Curve, Shape, Text

ARROW_LENGTH = 6
_MAX_LABELED_BUNDLE_SIZE = 16


class EdgeRouter:
    """Draws the edges of `layout`, whose boxes have the positions in `placement`."""

    def __init__(self, layout: Layout, placement: Placement) -> None:
        self._layout = layout
        self._placement = placement
        self._bounds_by_box = placement.content.bounds_by_box
        # These two cover only the edges of bundles.
        self._polylines: dict[Edge, list[Point]] = {}
        self._label_bounds: dict[Edge, Bounds] = {}
        for (source, target), bundle in layout.bundles.items():
            self._polylines |= self._route_bundle(source, target, bundle)
        for bundle in layout.bundles.values():
            self._label_bounds |= self._place_bundle_labels(bundle)

    def draw_edge(self, edge: Edge) -> list[Shape]:
        """Return the curves and labels of `edge`."""
        shapes: list[Shape] = []
        if edge.source in edge.target.weight_boxes:
            route = self._route_from_weight(edge)
        elif edge.source.activation_box is edge.target:
            route = self._route_to_activation(edge)
        elif edge in self._polylines:
            first_piece, route = self._route_bundled_edge(edge)
            if first_piece:
                shapes.append(Curve(first_piece, None, edge.color, edge.stroke_width))
        else:
            route = self._complete_graphviz_route(edge)
        shapes.append(Curve(route.control_points, route.arrow_tip, edge.color, edge.stroke_width))
        if edge.weight_box:
            center = self._offset_point(route.control_points[-1], -WEIGHT_LEAD / 2, -8)
            shapes.append(Text(center, "×", colors.MUTED_TEXT))
        if route.label_center:
            x, y = route.label_center
            for i, label in enumerate(edge.labels):
                dy = LINE_HEIGHT * (i - (len(edge.labels) - 1) / 2)
                shapes.append(Text((x, y + dy), label, colors.MUTED_TEXT))
        return shapes

    def _get_entry_point(self, bounds: Bounds, aligned_with: Point | None = None) -> Point:
        """Return a point on the side where edges enter `bounds`; by default, its midpoint."""
        x, y = aligned_with or bounds.center
        return (bounds.left, y) if self._layout.horizontal else (x, bounds.top)

    def _get_exit_point(self, bounds: Bounds, aligned_with: Point | None = None) -> Point:
        """Return a point on the side where edges leave `bounds`; by default, its midpoint."""
        x, y = aligned_with or bounds.center
        if self._layout.horizontal:
            return bounds.left + bounds.width, y
        return x, bounds.top + bounds.height

    def _offset_point(self, point: Point, forward: float, lateral: float = 0) -> Point:
        dx, dy = (forward, lateral) if self._layout.horizontal else (lateral, forward)
        return point[0] + dx, point[1] + dy

    def _route_bundle(
        self, source: NodeBox, target: NodeBox, bundle: list[Edge]
    ) -> dict[Edge, list[Point]]:
        """Return a polyline for each edge between the blocks anchored at `source` and `target`."""
        blocks = self._placement.bounds_by_anchor
        segments: dict[Edge, tuple[Point, Point]] = {}
        for edge in bundle:
            # Edges that enter the same box are spread along its side.
            siblings = [other for other in bundle if other.entry_box is edge.entry_box]
            bounds = self._bounds_by_box[edge.entry_box]
            side_length = bounds.height if self._layout.horizontal else bounds.width
            lateral = ((siblings.index(edge) + 0.5) / len(siblings) - 0.5) * 0.7 * side_length
            segments[edge] = (
                self._get_exit_point(blocks[source], self._bounds_by_box[edge.source].center),
                self._get_entry_point(
                    blocks[target], self._offset_point(bounds.center, 0, lateral)
                ),
            )
        obstacles = [bounds for anchor, bounds in blocks.items() if anchor not in (source, target)]
        waypoints = []
        if any(clip_segment(*line, bounds) for bounds in obstacles for line in segments.values()):
            # The route from Graphviz avoids the obstacles. Every third control point lies on it.
            waypoints = self._placement.routes[bundle[0]].control_points[3:-3:3]
        return {edge: [start, *waypoints, end] for edge, (start, end) in segments.items()}

    def _place_bundle_labels(self, bundle: list[Edge]) -> dict[Edge, Bounds]:
        """Place every label of `bundle` clear of other edges and labels, or else place none."""
        if len(bundle) > _MAX_LABELED_BUNDLE_SIZE:
            return {}
        if any(len(self._polylines[edge]) > 2 or not edge.labels for edge in bundle):
            return {}
        for fraction in (0.5, 0.3, 0.7):
            label_bounds = {}
            for edge in bundle:
                start, end = self._polylines[edge]
                x, y = interpolate(start, end, fraction)
                width, height = self._layout.measure_labels(edge)
                label_bounds[edge] = Bounds(x - width / 2 - 1, y - height / 2, width + 2, height)
            is_crossed = any(
                clip_segment(polyline[0], polyline[-1], bounds)
                for edge, bounds in label_bounds.items()
                for other, polyline in self._polylines.items()
                if other is not edge
            )
            pairs = combinations(label_bounds.values(), 2)
            if not is_crossed and not any(a.overlaps(b) for a, b in pairs):
                return label_bounds
        return {}

    def _route_from_weight(self, edge: Edge) -> Route:
        weight_boxes = edge.target.weight_boxes
        fraction = (weight_boxes.index(edge.source) + 1) / (len(weight_boxes) + 1)
        bounds = self._bounds_by_box[edge.entry_box]
        alignment = bounds.left + fraction * bounds.width, bounds.top + fraction * bounds.height
        start = self._get_exit_point(self._bounds_by_box[edge.source])
        arrow_tip = self._get_entry_point(bounds, alignment)
        end = self._offset_point(arrow_tip, -ARROW_LENGTH)
        first_control = self._offset_point(start, WEIGHT_GAP / 2)
        second_control = self._offset_point(end, -WEIGHT_GAP / 3)
        return Route([start, first_control, second_control, end], arrow_tip)

    def _route_to_activation(self, edge: Edge) -> Route:
        left, top, _, _ = self._bounds_by_box[edge.entry_box]
        x = left + 16
        points = _convert_to_bezier([(x, top - ACTIVATION_GAP), (x, top - ARROW_LENGTH)])
        label_width, _ = self._layout.measure_labels(edge)
        return Route(points, (x, top), (left + 25 + label_width / 2, top - ACTIVATION_GAP / 2))

    def _route_bundled_edge(self, edge: Edge) -> tuple[list[Point], Route]:
        """Return the control points before the label, if there is one, and the rest of `edge`."""
        start = self._get_exit_point(self._bounds_by_box[edge.source])
        vertices = [start, *self._polylines[edge]]
        first_piece = []
        label_center = None
        label_bounds = self._label_bounds.get(edge)
        gap = clip_segment(vertices[1], vertices[2], label_bounds) if label_bounds else None
        if label_bounds and gap:
            gap_start, gap_end = (interpolate(vertices[1], vertices[2], x) for x in gap)
            first_piece = _convert_to_bezier([*vertices[:2], gap_start])
            vertices = [gap_end, vertices[2]]
            label_center = label_bounds.center
        end = self._get_entry_point(self._bounds_by_box[edge.entry_box], vertices[-1])
        route = Route(_convert_to_bezier(vertices), None, label_center)
        return first_piece, self._extend_route(edge, route, end)

    def _complete_graphviz_route(self, edge: Edge) -> Route:
        """Extend the route, which joins the borders of two blocks, to the boxes inside them."""
        route = self._placement.routes[edge]
        if not self._layout.is_standalone(edge.source):
            start = self._get_exit_point(self._bounds_by_box[edge.source])
            prefix = _convert_to_bezier([start, route.control_points[0]])[:-1]
            route = route._replace(control_points=prefix + route.control_points)
        if route.arrow_tip is None:
            end = self._get_entry_point(self._bounds_by_box[edge.entry_box])
            route = self._extend_route(edge, route, end)
        return route

    def _extend_route(self, edge: Edge, route: Route, end: Point) -> Route:
        """Add a segment to `end`, with an arrowhead unless `edge` passes through a weight."""
        arrow_tip = None
        if edge.weight_box is None:
            arrow_tip = end
            end = self._offset_point(end, -ARROW_LENGTH)
        suffix = _convert_to_bezier([route.control_points[-1], end])[1:]
        return Route(route.control_points + suffix, arrow_tip, route.label_center)


def _convert_to_bezier(vertices: list[Point]) -> list[Point]:
    """Return the control points of a curve that is the polyline through `vertices`."""
    points = [vertices[0]]
    for start, end in pairwise(vertices):
        points += [start, end, end]
    return points
