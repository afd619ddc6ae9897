"""Choose the most detailed view of a graph whose scene is readable."""

from typing import NamedTuple

from micrograd_fr.drawing.analysis.level_of_detail import (
    MAX_READABLE_BOXES,
    View,
    check_drawing_size,
    generate_views,
)
from micrograd_fr.drawing.analysis.source_graph import SourceGraph

from .caption import build_caption
from .long_edges import shorten_long_edges
from .node_labels import Labeler, Style
from .scene import Line, Scene
from .scene_builder import build_scene

MAX_READABLE_EDGES = 72
MAX_READABLE_BUNDLED_EDGES = 150
MAX_READABLE_DEPTH = 24


class DrawingPlan(NamedTuple):
    """The chosen view of a graph, and its scene."""

    view: View
    scene: Scene


def plan_drawing(
    source: SourceGraph,
    style: Style,
    level: str | None = None,
    focus: object = None,
    radius: int = 2,
    example_index: int | None = None,
) -> DrawingPlan:
    """Choose what a drawing of `source` shows.

    Args:
        source: The graph to draw.
        style: The options for the text.
        level: The level of detail. By default, the most detailed one that is readable.
        focus: A node, a module or a name to show instead of a level.
        radius: How many edges to follow from a `focus` that is a node.
        example_index: The example to show, if the graph is a batch.

    Returns:
        The view and its scene, with a caption.

    Raises:
        ValueError: If an option is invalid, or if the requested drawing is too large.
    """
    for view in generate_views(source, level, focus, radius, example_index):
        is_last_view = view.level in (level, "focus", "ends")
        if is_last_view:
            check_drawing_size(len(view.graph.items))
        elif len(view.graph.items) > MAX_READABLE_BOXES:
            continue
        labeler = Labeler(view.source, view.example, style, view.graph)
        scene = build_scene(view.graph, labeler)
        if is_last_view:
            check_drawing_size(len(scene.get_all_boxes()), len(scene.edges))
        if is_last_view or _is_readable(scene):
            scene.notes = build_caption(view, labeler)
            if shorten_long_edges(scene):
                scene.notes.append([Line(style.translate("boxes with one name are one node"))])
            return DrawingPlan(view, scene)
    raise AssertionError("generate_views must finish with a view that is always accepted.")


def _is_readable(scene: Scene) -> bool:
    bundled_edge_count = sum(map(len, scene.find_bundles().values()))
    return (
        len(scene.get_all_boxes()) <= MAX_READABLE_BOXES
        and bundled_edge_count <= MAX_READABLE_BUNDLED_EDGES
        and len(scene.find_external_edges()) - bundled_edge_count <= MAX_READABLE_EDGES
        and len(scene.compute_ranks()) <= MAX_READABLE_DEPTH
    )
