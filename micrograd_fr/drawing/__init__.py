"""Drawings of computation graphs and of models.

Each subpackage imports only those listed before it:

- `analysis` splits a graph into examples, groups its nodes and lists the levels of detail.
- `render` turns the groups into node boxes and edges, lays them out, and writes the files.
- `explorer` serializes the groups for a page that lays them out again after each click.
"""

from .explorer.page import Explorer, explore
from .picture import Picture, draw
from .render.graphviz_runner import GraphvizError

__all__ = ["Explorer", "GraphvizError", "Picture", "draw", "explore"]
