"""List the candidate views of a graph, from the most detailed to the least."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from micrograd_fr._utils.data_validation import as_count
from micrograd_fr.engine.value import Value
from micrograd_fr.nn.structure.batch import Batch

from .example_graph import ExampleGraph, extract_example, group_remaining_nodes
from .focus import group_around_focus, resolve_focus
from .grouped_graph import GroupedGraph, GroupKind, Item
from .mean_loss_row import build_row_graph, find_batch_rows
from .node_grouping import collapse_middle
from .source_graph import SourceGraph

_KINDS_ABOVE_NEURONS: tuple[GroupKind, ...] = (
    "same_operation",
    "layer_calls",
    "inputs",
    "leaves",
    "weights",
    "layer",
)
EXPANDED_KINDS_BY_LEVEL: dict[str, tuple[GroupKind, ...]] = {
    "values": (*_KINDS_ABOVE_NEURONS, "neuron"),
    "examples": (*_KINDS_ABOVE_NEURONS, "neuron"),
    "neurons": _KINDS_ABOVE_NEURONS,
    "layers": (),
}

MAX_READABLE_BOXES = 60
# Graphviz becomes too slow beyond these limits.
MAX_BOXES = 400
MAX_EDGES = 800


@dataclass
class View:
    """One example of a graph, grouped at one level of detail."""

    source: SourceGraph
    batch: Batch
    example_index: int
    example: ExampleGraph
    remaining_items: list[Item]
    """The items outside the example. They are the last of `graph.top_level_items`."""
    graph: GroupedGraph
    level: str
    """A key of EXPANDED_KINDS_BY_LEVEL, "ends" (the middle is collapsed) or "focus"."""
    is_rebuilt_row: bool = False
    """Whether `source` is the graph of row `example_index` of a mean_loss."""


def generate_views(
    source: SourceGraph, level: str | None, focus: object, radius: int, example_index: int | None
) -> Iterator[View]:
    """Yield the views that match the options of `draw`, in decreasing order of detail.

    Yields:
        One view if `level` or `focus` is given, and otherwise several that finish with "ends".

    Raises:
        ValueError: If an option is invalid, or if two options conflict.
    """
    if level is not None and level not in EXPANDED_KINDS_BY_LEVEL:
        levels = ", ".join(EXPANDED_KINDS_BY_LEVEL)
        raise ValueError(f"level must be one of {levels}, or None; got {level!r}.")
    if focus is None:
        yield from _generate_level_views(source, level, example_index)
    elif level is None:
        yield _build_focus_view(source, focus, radius, example_index)
    else:
        raise ValueError("Pass level= or focus=, not both: focus sets its own level of detail.")


def _generate_level_views(
    source: SourceGraph, level: str | None, example_index: int | None
) -> Iterator[View]:
    order = source.order
    is_small = len(order) <= MAX_READABLE_BOXES
    if level == "values" or (level is None and example_index is None and is_small):
        if example_index is not None:
            raise ValueError(
                f"level='values' shows every example. Use level='examples' with "
                f"example={example_index}."
            )
        check_drawing_size(sum(1 for node in order if node.operation))
        example = ExampleGraph(order, source.namer)
        # The levels below also collapse a penalty, which reads better beside a mean_loss.
        if level or not example.has_mean_loss:
            graph = group_example(example, "values")
            yield View(source, Batch([source.roots]), 0, example, [], graph, "values")

    batch = source.namer.batch
    example_index = _validate_example_index(example_index, len(batch.examples))
    example = extract_example(source.namer, example_index)
    remaining_items = group_remaining_nodes(batch, example_index, example, order)
    if level:
        levels = [level]
    elif len(example.items) <= MAX_READABLE_BOXES:
        levels = ["examples", "neurons", "layers", "ends"]
    else:
        levels = ["layers", "ends"]
    for name in levels:
        graph = group_example(example, name, remaining_items)
        yield View(source, batch, example_index, example, remaining_items, graph, name)


def group_example(
    example: ExampleGraph, level: str, remaining_items: list[Item] | None = None
) -> GroupedGraph:
    """Return the items of `example`, then `remaining_items`, expanded as `level` specifies."""
    items = example.items
    if level == "ends":
        items = collapse_middle(GroupedGraph(items, example.weights))
    if remaining_items:
        items = [*items, *remaining_items]
    return GroupedGraph(items, example.weights, EXPANDED_KINDS_BY_LEVEL.get(level, ()))


def _build_focus_view(
    source: SourceGraph, focus: object, radius: int, example_index: int | None
) -> View:
    focus = source.resolve_node(focus)
    radius = as_count(radius, "radius", 0)
    mean_losses = find_batch_rows(source)
    view = _find_focus(source, focus, radius, None if mean_losses else example_index)
    for mean_loss, rows in mean_losses.items():
        if view is None:
            row_index = _validate_example_index(example_index, rows.row_count)
            row_loss = rows.build_loss(row_index)
            row_graph = build_row_graph(source, mean_loss, row_loss, rows.row_count)
            view = _find_focus(row_graph, focus, radius, None)
            view = view and replace(view, example_index=row_index, is_rebuilt_row=True)
    if view is None:
        raise ValueError(
            f"focus={focus!r:.80} is not in this graph. Pass one of its nodes, a name from "
            "its drawing, such as 'neuron 1', or a neuron or a layer of neurons of its model."
        )
    return view


def _find_focus(
    source: SourceGraph, focus: object, radius: int, example_index: int | None
) -> View | None:
    batch = source.namer.batch
    indices = list(range(len(batch.examples)))
    if example_index is not None:
        indices = [_validate_example_index(example_index, len(indices))]
    for index in indices:
        example = extract_example(source.namer, index)
        target = resolve_focus(example, focus)
        if target is not None:
            break
    else:  # a node that sums the examples, or a name with the index of its example
        example = ExampleGraph(source.order, source.namer)
        target = resolve_focus(example, focus)
        if target is None or (example_index is not None and not isinstance(target, Value)):
            return None
        index = 0
        batch = Batch([source.roots])
    graph = group_around_focus(target, example, source.order, radius)
    return View(source, batch, index, example, [], graph, "focus")


def _validate_example_index(example_index: int | None, example_count: int) -> int:
    if example_index is None:
        return 0
    index = as_count(example_index, "example", 0)
    if index >= example_count:
        noun = "example" if example_count == 1 else "examples"
        raise ValueError(
            f"example={index} is out of range: this graph has {example_count} {noun}, indexed from "
            "0. A batch is a sum of losses, each from a separate call of the model. To see a row "
            "of a mean_loss, also pass focus=."
        )
    return index


def check_drawing_size(box_count: int, edge_count: int = 0) -> None:
    """Raise ValueError if `box_count` exceeds MAX_BOXES or `edge_count` exceeds MAX_EDGES."""
    if box_count > MAX_BOXES or edge_count > MAX_EDGES:
        raise ValueError(
            f"The drawing would exceed the limit of {MAX_BOXES} node boxes or {MAX_EDGES} edges. "
            "Omit level= to collapse it automatically, pass level='layers', or select a smaller "
            "part with focus=."
        )
