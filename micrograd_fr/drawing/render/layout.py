"""Get the positions of a Scene's blocks, and the routes of its edges, from Graphviz."""

import json
from dataclasses import dataclass
from typing import Literal, NamedTuple

import graphviz

from .blocks import Block, build_blocks
from .dot import format_cell, format_table
from .geometry import Bounds, Point
from .graphviz_runner import run_graphviz
from .scene import LINE_HEIGHT, Edge, NodeBox, Scene

_MAX_READABLE_WIDTH = 1200  # a notebook shrinks a wider drawing too much
_MAX_LABELED_EDGES = 80  # more labels would hide the edges, and slow Graphviz down
_PORT_SIZE = 2

type _Side = Literal["in", "out"]


class Route(NamedTuple):
    """The path of an edge."""

    control_points: list[Point]
    arrow_tip: Point | None = None
    label_center: Point | None = None


@dataclass
class Placement:
    """The result of a layout, in the coordinates of the drawing."""

    content: Block
    """Every box and frame."""
    bounds_by_anchor: dict[NodeBox, Bounds]
    """The bounds of each block."""
    routes: dict[Edge, Route]
    """A bundle has a single route, keyed by its first edge."""


class Layout:
    """Lays out a scene. Graphviz gets only boxes of fixed size, so fonts have no effect.

    Args:
        scene: The scene to lay out.
        direction: "LR" (left to right), "TB" (top to bottom), or None to choose by width.

    Raises:
        ValueError: If `direction` has another value.
    """

    def __init__(self, scene: Scene, direction: str | None) -> None:
        if direction not in (None, "LR", "TB"):
            raise ValueError(f"direction must be 'LR', 'TB' or None, got {direction!r}.")
        self.scene = scene
        self.anchors = scene.find_anchors()
        self.bundles = scene.find_bundles()
        self.box_ids = {box: f"n{i}" for i, box in enumerate(scene.get_all_boxes())}
        bundled = {edge for bundle in self.bundles.values() for edge in bundle}
        self.unbundled_edges = [edge for edge in scene.find_external_edges() if edge not in bundled]
        self.shows_labels = len(self.unbundled_edges) <= _MAX_LABELED_EDGES
        self.horizontal = self._fits_horizontally() if direction is None else direction == "LR"
        self.blocks = build_blocks(scene, self.horizontal)

    def _fits_horizontally(self) -> bool:
        """Return whether a left-to-right layout is readable, or at least the narrower one."""
        edge_lengths = [
            (edge, self.measure_labels(edge)[0] if self.shows_labels else 0)
            for edge in self.unbundled_edges
        ]
        edge_lengths += [(edges[0], _get_bundle_length(edges)) for edges in self.bundles.values()]
        gaps: dict[NodeBox, float] = {}
        for edge, length in edge_lengths:
            target = self.anchors[edge.target]
            gaps[target] = max(gaps.get(target, 0), length + 22)

        ranks = self.scene.compute_ranks()
        blocks = build_blocks(self.scene, horizontal=True)
        horizontal_width = sum(
            max(blocks[anchor].width + gaps.get(anchor, 0) for anchor in rank) for rank in ranks
        )
        blocks = build_blocks(self.scene, horizontal=False)
        vertical_width = max(sum(blocks[anchor].width + 20 for anchor in rank) for rank in ranks)
        max_width = _MAX_READABLE_WIDTH * (1.2 if self.scene.reserves_number_width else 1)
        return horizontal_width <= max(max_width, vertical_width)

    def measure_labels(self, edge: Edge) -> tuple[int, int]:
        """Return the width and height of the stacked labels of `edge`."""
        width = max(map(self.scene.estimate_text_width, edge.labels), default=0)
        return width, LINE_HEIGHT * len(edge.labels)

    def is_standalone(self, box: NodeBox) -> bool:
        """Return whether the block of `box` contains nothing else."""
        block = self.blocks[self.anchors[box]]
        return len(block.bounds_by_box) == 1 and not block.frames

    def compute_placement(self) -> Placement:
        """Run Graphviz and parse its output.

        Raises:
            GraphvizError: If Graphviz is missing or fails.
        """
        output = json.loads(run_graphviz(self._build_placeholder_graph(), "dot", "json0"))
        left, bottom, right, top = map(float, output["bb"].split(","))

        def parse_point(text: str) -> Point:
            x, y = text.split(",")[-2:]
            return float(x) - left, top - float(y)  # the y axis of Graphviz points up

        centers = {node["name"]: parse_point(node["pos"]) for node in output["objects"]}
        placement = Placement(Block(right - left, top - bottom), {}, {})
        for anchor, block in self.blocks.items():
            x, y = centers[self.box_ids[anchor]]
            bounds = Bounds(x - block.width / 2, y - block.height / 2, block.width, block.height)
            placement.content.add_block(block, bounds.left, bounds.top)
            placement.bounds_by_anchor[anchor] = bounds

        edges_by_id = [*self.unbundled_edges, *(bundle[0] for bundle in self.bundles.values())]
        for attributes in output.get("edges", []):
            tokens = attributes["pos"].split()
            arrow_tip = parse_point(tokens.pop(0)) if tokens[0].startswith("e") else None
            label_center = parse_point(attributes["lp"]) if "lp" in attributes else None
            edge = edges_by_id[int(attributes["id"])]
            placement.routes[edge] = Route(list(map(parse_point, tokens)), arrow_tip, label_center)
        return placement

    def _build_placeholder_graph(self) -> graphviz.Digraph:
        """Return a graph with an empty table in place of each block and each label."""
        graph = graphviz.Digraph(
            graph_attr={
                "rankdir": "LR" if self.horizontal else "TB",
                "nodesep": "0.16",
                "ranksep": "0.3" if self.shows_labels else "0.9",
            },
            node_attr={"shape": "plain"},
            edge_attr={"arrowsize": "0.6"},
        )
        entry_boxes = {edge.entry_box for edge in self.unbundled_edges}
        exit_boxes = {edge.source for edge in self.unbundled_edges}
        for anchor, block in self.blocks.items():
            entry_strip = self._format_port_strip(block, "in", entry_boxes)
            exit_strip = self._format_port_strip(block, "out", exit_boxes)
            rows = [[entry_strip, exit_strip]] if self.horizontal else [[entry_strip], [exit_strip]]
            graph.node(self.box_ids[anchor], f"<{format_table(rows)}>")

        for i, edge in enumerate(self.unbundled_edges):
            attributes = {"id": str(i)}
            if edge.is_straight:
                attributes["weight"] = "10"
            if not self.is_standalone(edge.entry_box):  # the edge continues inside the block
                attributes["arrowhead"] = "none"
            if edge.labels and self.shows_labels:
                cell = format_cell(*self.measure_labels(edge))
                attributes["label"] = f"<{format_table([[cell]])}>"
            tail = self._format_endpoint(edge.source, "out")
            head = self._format_endpoint(edge.entry_box, "in")
            graph.edge(tail, head, **attributes)

        first_id = len(self.unbundled_edges)
        for i, ((source, target), bundle) in enumerate(self.bundles.items(), start=first_id):
            length = _get_bundle_length(bundle)
            cell = format_cell(length, 2) if self.horizontal else format_cell(2, 0.7 * length)
            spacer = f"<{format_table([[cell]])}>"
            graph.edge(self.box_ids[source], self.box_ids[target], spacer, id=str(i), weight="20")
        return graph

    def _format_endpoint(self, box: NodeBox, side: _Side) -> str:
        block_id = self.box_ids[self.anchors[box]]
        if self.is_standalone(box):
            return block_id
        compass_points = {"in": "w", "out": "e"} if self.horizontal else {"in": "n", "out": "s"}
        return f"{block_id}:{side}{self.box_ids[box]}:{compass_points[side]}"

    def _format_port_strip(self, block: Block, side: _Side, port_boxes: set[NodeBox]) -> str:
        """Return one half of `block` as a table, with a port aligned with each of `port_boxes`."""
        offsets = {
            box: bounds.center[1 if self.horizontal else 0]
            for box, bounds in block.bounds_by_box.items()
            if box in port_boxes
        }
        segments: list[tuple[int, str]] = []  # the length and port name of each cell
        position = 0
        for box in sorted(offsets, key=offsets.__getitem__):
            port_start = round(offsets[box]) - _PORT_SIZE // 2
            if port_start > position:
                segments.append((port_start - position, ""))
                position = port_start
            segments.append((_PORT_SIZE, side + self.box_ids[box]))
            position += _PORT_SIZE
        end = round(block.height if self.horizontal else block.width)
        if end > position:
            segments.append((end - position, ""))

        if self.horizontal:
            rows = [[format_cell(block.width / 2, length, port)] for length, port in segments]
        else:
            rows = [[format_cell(length, block.height / 2, port) for length, port in segments]]
        return f"<TD>{format_table(rows)}</TD>"


def _get_bundle_length(bundle: list[Edge]) -> int:
    """Return the distance to leave between two clusters for the edges and labels of `bundle`."""
    return 120 if len(bundle) > 6 or any(edge.labels for edge in bundle) else 30
