"""Shorten the edges of a deep scene, by repeating a box beside its distant uses.

The time that Graphviz takes grows quickly with the number of ranks that edges cross. A weight that
every step of a recurrence uses makes that number quadratic.
"""

from dataclasses import replace

from .scene import NodeBox, Scene

_MAX_TOTAL_SPAN = 600  # in ranks
_MAX_SPAN = 4


def shorten_long_edges(scene: Scene) -> bool:
    """Give each long edge its own copy of its source, if needed. Return whether it was."""
    anchors = scene.find_anchors()
    ranks = {anchor: rank for rank, row in enumerate(scene.compute_ranks()) for anchor in row}
    edges = sorted(scene.find_external_edges(), key=lambda edge: ranks[anchors[edge.target]])
    # Graphviz puts a block without incoming edges just before its first use.
    placed_anchors = {anchors[edge.target] for edge in edges}
    spans = {}
    for edge in edges:
        source, target = anchors[edge.source], anchors[edge.target]
        if source not in placed_anchors:
            placed_anchors.add(source)
            ranks[source] = ranks[target] - 1
        spans[edge] = ranks[target] - ranks[source]
    if sum(span - 1 for span in spans.values()) <= _MAX_TOTAL_SPAN:
        return False
    copies: dict[tuple[NodeBox, NodeBox], NodeBox] = {}
    for edge, span in spans.items():
        edge.is_straight = span == 1  # otherwise each copy would shift the chain sideways
        if span > _MAX_SPAN:
            key = edge.source, anchors[edge.target]
            if key not in copies:
                copies[key] = replace(
                    edge.source, weight_boxes=[], activation_box=None, frame_title=""
                )
            edge.source = copies[key]
    scene.boxes += copies.values()
    return bool(copies)
