"""The contents of a drawing before layout: node boxes, edges and clusters."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.grid import sample_indices

from .colors import BORDER, WeightScale

FONT = "DejaVu Sans"
FONT_FAMILY = f"{FONT}, Helvetica, Arial, sans-serif"
FONT_SIZE = 12
LINE_HEIGHT = 17
HEAT_MAP_CELL_SIZE = 7
MAX_HEAT_MAP_CELLS = 16  # along each axis

_NUMBER_PATTERN = re.compile(r"(?<![\w.])\(?[+−]?\d[\d.]*(e[+-]\d+)?\)?")

type LineRole = Literal["", "title", "value", "grad", "formula", "alert"]


@dataclass
class Line:
    """One line of a node box or one phrase of a caption: either text or a heat map."""

    text: str = ""
    role: LineRole = ""
    fill: str | None = None
    heat_map: list[list[str]] = field(default_factory=list)
    """Rows of fill colors."""

    @property
    def height(self) -> int:
        return HEAT_MAP_CELL_SIZE * len(self.heat_map) + 6 if self.heat_map else LINE_HEIGHT


@dataclass(eq=False)
class NodeBox:
    """The box of a node, a collapsed group or a module."""

    lines: list[Line]
    tooltip: str = ""
    is_collapsed: bool = False
    stale: bool = False
    weight_boxes: list[NodeBox] = field(default_factory=list)
    """The boxes of a neuron's weights, attached to the input side of its sum."""
    activation_box: NodeBox | None = None
    """The box of a neuron's activation, attached below its sum to keep the drawing narrow."""
    frame_title: str = ""
    """If not empty, a frame with this title surrounds the box and its attached boxes."""

    @property
    def body_boxes(self) -> list[NodeBox]:
        """This box and its activation box."""
        return [self, self.activation_box] if self.activation_box else [self]

    @property
    def all_boxes(self) -> list[NodeBox]:
        """This box and every box attached to it."""
        return [*self.weight_boxes, *self.body_boxes]


@dataclass(eq=False)
class Edge:
    """An arrow between two boxes."""

    source: NodeBox
    target: NodeBox
    labels: list[str] = field(default_factory=list)
    color: str = BORDER
    stroke_width: float = 1.0
    weight_box: NodeBox | None = None
    """The weight box of `target` that the edge passes through."""
    is_straight: bool = False
    """Whether the layout should align its two ends, in preference to those of other edges."""

    @property
    def entry_box(self) -> NodeBox:
        """The box at which the drawn line ends."""
        return self.weight_box or self.target


@dataclass(eq=False)
class Cluster:
    """Boxes that are laid out side by side, in order. A cluster with a title has a frame."""

    title: str
    boxes: list[NodeBox] = field(default_factory=list)


@dataclass
class Scene:
    """Everything that a drawing shows. `boxes` excludes boxes that are attached to another."""

    boxes: list[NodeBox] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    clusters: list[Cluster] = field(default_factory=list)
    notes: list[list[Line]] = field(default_factory=list)
    """The caption, as rows of phrases."""
    reserves_number_width: bool = False
    """Whether to reserve a fixed width for each number, so that new values move nothing."""

    def get_all_boxes(self) -> list[NodeBox]:
        """Return every box, including attached boxes."""
        return [member for box in self.boxes for member in box.all_boxes]

    def find_anchors(self) -> dict[NodeBox, NodeBox]:
        """Map every box to its anchor: the first box of the block that it is laid out in."""
        first_boxes = {box: cluster.boxes[0] for cluster in self.clusters for box in cluster.boxes}
        return {member: first_boxes.get(box, box) for box in self.boxes for member in box.all_boxes}

    def find_external_edges(self) -> list[Edge]:
        """Return the edges between different blocks."""
        anchors = self.find_anchors()
        return [edge for edge in self.edges if anchors[edge.source] is not anchors[edge.target]]

    def find_bundles(self) -> dict[tuple[NodeBox, NodeBox], list[Edge]]:
        """Return the edges from each cluster to each titled cluster, keyed by the two anchors.

        These are the dense connections between layers, which are clearest as straight lines.
        """
        anchors = self.find_anchors()
        titles = {cluster.boxes[0]: cluster.title for cluster in self.clusters}
        bundles: dict[tuple[NodeBox, NodeBox], list[Edge]] = {}
        for edge in self.find_external_edges():
            source = anchors[edge.source]
            target = anchors[edge.target]
            if source in titles and titles.get(target):
                bundles.setdefault((source, target), []).append(edge)
        return bundles

    def compute_ranks(self) -> list[list[NodeBox]]:
        """Partition the anchors by the length of the longest path that leads to them."""
        anchors = self.find_anchors()
        ranks = dict.fromkeys(anchors.values(), 0)
        pairs = dict.fromkeys(
            (anchors[edge.source], anchors[edge.target]) for edge in self.find_external_edges()
        )
        for _ in range(len(ranks)):  # bounded, because grouping can create a cycle of blocks
            violations = [(tail, head) for tail, head in pairs if ranks[head] <= ranks[tail]]
            if not violations:
                break
            for tail, head in violations:
                ranks[head] = max(ranks[head], ranks[tail] + 1)
        distinct_ranks = sorted(set(ranks.values()))
        return [[anchor for anchor in ranks if ranks[anchor] == rank] for rank in distinct_ranks]

    def estimate_text_width(self, text: str, bold: bool = False) -> int:
        """Return a width that fits `text` in any common font.

        Measuring the text would make the layout depend on the installed fonts.
        """
        if self.reserves_number_width:
            text = _NUMBER_PATTERN.sub(lambda match: max("−0.00000", match[0], key=len), text)
        return round(FONT_SIZE * sum(map(_estimate_em_width, text)) * (1.1 if bold else 1.0))

    def measure_box(self, box: NodeBox) -> tuple[int, int]:
        """Return the width and height of `box` alone. Both are even, so its center is integral."""
        width = max(30, *map(self._measure_line, box.lines)) + 10
        height = sum(line.height for line in box.lines) + 4
        return width + width % 2, height + height % 2

    def _measure_line(self, line: Line) -> int:
        if line.heat_map:
            return HEAT_MAP_CELL_SIZE * len(line.heat_map[0])
        return self.estimate_text_width(line.text, bold=line.role == "title")


def make_heat_map(weights: Array) -> Line:
    """Return a heat map of evenly spaced rows and columns of the matrix `weights`."""
    indices = (sample_indices(size, MAX_HEAT_MAP_CELLS) for size in weights.shape)
    rows = weights[np.ix_(*indices)].tolist()
    scale = WeightScale(weight for row in rows for weight in row)
    return Line(heat_map=[[scale.get_fill(weight) for weight in row] for row in rows])


def _estimate_em_width(character: str) -> float:
    if character in " .,:;'|!ijl·/":
        return 0.33
    if character in "()[]frtI-⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾ʰ":
        return 0.41
    if character in "=+−×<>#^~w&→←⊞":
        return 0.84
    if character in "mMW@%…" or ord(character) > 0x2E7F:  # CJK scripts and emoji
        return 1.25 if unicodedata.east_asian_width(character) in "WF" else 1.0
    return 0.64 if character.isascii() and not character.isupper() else 0.76
