"""Convert a Scene to the DOT language, for users who want to edit or render it themselves."""

import html

import graphviz

from . import colors
from .scene import FONT, FONT_SIZE, Line, NodeBox, Scene


def build_digraph(scene: Scene, horizontal: bool) -> graphviz.Digraph:
    """Return the boxes, clusters, edges and caption of `scene`, without positions."""
    font = {"fontname": FONT, "fontsize": str(FONT_SIZE), "fontcolor": colors.TEXT}
    graph = graphviz.Digraph(
        graph_attr={"rankdir": "LR" if horizontal else "TB", "nodesep": "0.16", **font},
        node_attr={"shape": "plain", **font},
        edge_attr={"arrowsize": "0.6", **font},
    )
    box_ids = {box: f"n{i}" for i, box in enumerate(scene.get_all_boxes())}
    for box, box_id in box_ids.items():
        graph.node(box_id, f"<{_format_box(box)}>")
    for i, cluster in enumerate(scene.clusters):
        if not cluster.title:
            continue
        with graph.subgraph(name=f"cluster_{i}") as subgraph:
            subgraph.attr(label=f"<{_escape_text(cluster.title)}>", labeljust="l")
            subgraph.attr(
                style="rounded,filled", color=colors.FRAME_BORDER, fillcolor=colors.LAYER_FILL
            )
            for box in cluster.boxes:
                for member in box.all_boxes:
                    subgraph.node(box_ids[member])
    for edge in scene.edges:
        attributes = {"color": edge.color, "penwidth": str(edge.stroke_width)}
        if edge.labels:
            attributes["label"] = f"<{'<BR/>'.join(map(_escape_text, edge.labels))}>"
        graph.edge(box_ids[edge.source], box_ids[edge.target], **attributes)
    if scene.notes:
        rows = (" · ".join(_escape_text(line.text) for line in row) for row in scene.notes)
        graph.attr(label=f"<{'<BR/>'.join(rows)}>")
    return graph


def _format_box(box: NodeBox) -> str:
    rows = [
        [f'<TD BGCOLOR="{line.fill or colors.BOX_FILL}" CELLPADDING="3">{_format_line(line)}</TD>']
        for line in box.lines
    ]
    border_width = 2 if box.is_collapsed else 1
    border_color = colors.ALERT if box.stale else colors.BORDER
    return format_table(rows, f'BORDER="{border_width}" COLOR="{border_color}"')


def _format_line(line: Line) -> str:
    if line.heat_map:
        return format_table([[format_cell(6, 6, fill=x) for x in row] for row in line.heat_map])
    text = _escape_text(line.text)
    return f"<B>{text}</B>" if line.role == "title" else text


def _escape_text(text: str) -> str:
    """Escape `text` for an HTML-like label, which must not be empty."""
    return html.escape(text).replace("\\", "\\\\").replace("]", "&#93;") or " "


def format_cell(width: float, height: float, port: str = "", fill: str = "") -> str:
    """Return an empty table cell of a fixed size, for an HTML-like label."""
    attributes = f'WIDTH="{max(1, round(width))}" HEIGHT="{max(1, round(height))}"'
    if port:
        attributes += f' PORT="{port}"'
    if fill:
        attributes += f' BGCOLOR="{fill}"'
    return f'<TD FIXEDSIZE="TRUE" {attributes}></TD>'


def format_table(rows: list[list[str]], attributes: str = 'BORDER="0"') -> str:
    """Return a table of these `rows` of cells, for an HTML-like label."""
    body = "".join(f"<TR>{''.join(row)}</TR>" for row in rows)
    return f'<TABLE {attributes} CELLBORDER="0" CELLSPACING="0" CELLPADDING="0">{body}</TABLE>'
