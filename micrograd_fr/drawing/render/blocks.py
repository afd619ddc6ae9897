"""Lay out the blocks that Graphviz positions as units: a box with its weights, or a cluster.

Graphviz would reorder the neurons of a layer, so their positions are computed here.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from .geometry import Bounds
from .scene import Cluster, NodeBox, Scene

WEIGHT_GAP = 26  # between a weight box and the box of its sum
ACTIVATION_GAP = 24  # between a sum and its activation
WEIGHT_LEAD = 20  # the straight end of an edge to a weight box
WEIGHT_SPACING = 4
CLUSTER_SPACING = 8
FRAME_PADDING = 8
FRAME_TITLE_HEIGHT = 18


class Frame(NamedTuple):
    """A titled rectangle around a layer or a neuron."""

    title: str
    bounds: Bounds
    is_layer: bool


@dataclass(eq=False)
class Block:
    """Boxes and frames, positioned relative to the block's top left corner."""

    width: float = 0
    height: float = 0
    bounds_by_box: dict[NodeBox, Bounds] = field(default_factory=dict)
    frames: list[Frame] = field(default_factory=list)

    def add_block(self, other: Block, x: float, y: float) -> None:
        """Copy the contents of `other` to the offset (`x`, `y`), and grow to contain them."""
        for box, bounds in other.bounds_by_box.items():
            self.bounds_by_box[box] = bounds.translate(x, y)
        for title, bounds, is_layer in other.frames:
            self.frames.append(Frame(title, bounds.translate(x, y), is_layer))
        self.width = max(self.width, x + other.width)
        self.height = max(self.height, y + other.height)


def build_blocks(scene: Scene, horizontal: bool) -> dict[NodeBox, Block]:
    """Return a block for each cluster and for each box outside a cluster, keyed by anchor."""
    clusters = {cluster.boxes[0]: cluster for cluster in scene.clusters}
    anchors = scene.find_anchors()
    return {
        box: _build_cluster_block(scene, clusters.get(box) or Cluster("", [box]), horizontal)
        for box in scene.boxes
        if anchors[box] is box
    }


def _build_cluster_block(scene: Scene, cluster: Cluster, horizontal: bool) -> Block:
    body_width = _compute_body_width(scene, cluster)
    sizes = [scene.measure_box(weight) for box in cluster.boxes for weight in box.weight_boxes]
    weight_size = (
        max((width for width, _ in sizes), default=0),
        max((height for _, height in sizes), default=0),
    )
    cluster_block = Block()
    for box in cluster.boxes:
        block = _build_body_block(scene, box, body_width)
        if box.weight_boxes:
            block = _attach_weights(block, box.weight_boxes, weight_size, horizontal)
        if box.frame_title:
            block = _add_frame(scene, block, box.frame_title, horizontal, is_layer=False)
        gap = CLUSTER_SPACING if cluster_block.bounds_by_box else 0
        if horizontal:
            cluster_block.add_block(block, 0, cluster_block.height + gap)
        else:
            cluster_block.add_block(block, cluster_block.width + gap, 0)
    if cluster.title:
        return _add_frame(scene, cluster_block, cluster.title, horizontal, is_layer=True)
    return cluster_block


def _compute_body_width(scene: Scene, cluster: Cluster) -> int:
    """Return a width that fits each body box, and each label between a sum and its activation."""
    body_boxes = [member for box in cluster.boxes for member in box.body_boxes]
    widths = [scene.measure_box(box)[0] for box in body_boxes]
    for edge in scene.edges:
        if edge.source.activation_box is edge.target and edge.source in body_boxes:
            widths += [scene.estimate_text_width(label) + 30 for label in edge.labels]
    return max(widths)


def _build_body_block(scene: Scene, box: NodeBox, width: int) -> Block:
    block = Block(width)
    top = 0
    for member in box.body_boxes:
        _, height = scene.measure_box(member)
        block.bounds_by_box[member] = Bounds(0, top, width, height)
        block.height = top + height
        top += height + ACTIVATION_GAP
    return block


def _attach_weights(
    body: Block, weight_boxes: list[NodeBox], weight_size: tuple[int, int], horizontal: bool
) -> Block:
    weight_width, weight_height = weight_size
    stride = (weight_height if horizontal else weight_width) + WEIGHT_SPACING
    weights_extent = len(weight_boxes) * stride - WEIGHT_SPACING
    extent = max(body.height if horizontal else body.width, weights_extent)
    block = Block()
    for i, box in enumerate(weight_boxes):
        offset = (extent - weights_extent) / 2 + i * stride
        left, top = (WEIGHT_LEAD, offset) if horizontal else (offset, WEIGHT_LEAD)
        block.bounds_by_box[box] = Bounds(left, top, weight_width, weight_height)
    if horizontal:
        block.add_block(body, WEIGHT_LEAD + weight_width + WEIGHT_GAP, (extent - body.height) / 2)
        block.height = extent
    else:
        block.add_block(body, (extent - body.width) / 2, WEIGHT_LEAD + weight_height + WEIGHT_GAP)
        block.width = extent
    return block


def _add_frame(
    scene: Scene, content: Block, title: str, horizontal: bool, *, is_layer: bool
) -> Block:
    """Surround `content` with a frame whose title is on a side that no edge crosses."""
    title_width = scene.estimate_text_width(title)
    x: float
    if is_layer and not horizontal and not content.frames:  # title on the left
        x = title_width + 2 * FRAME_PADDING
        y = FRAME_PADDING
        width = x + content.width + FRAME_PADDING
        height = content.height + 2 * FRAME_PADDING
    else:  # title at the top if horizontal, and otherwise at the bottom
        width = max(content.width, title_width) + 2 * FRAME_PADDING
        height = content.height + 2 * FRAME_PADDING + FRAME_TITLE_HEIGHT
        x = (width - content.width) / 2
        y = FRAME_PADDING + (FRAME_TITLE_HEIGHT if horizontal else 0)
    block = Block(width, height, frames=[Frame(title, Bounds(0, 0, width, height), is_layer)])
    block.add_block(content, x, y)
    return block
