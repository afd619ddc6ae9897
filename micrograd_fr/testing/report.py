"""The base class of every checker's report, and its rendering as text and as HTML.

A report describes its content as a title and a sequence of blocks. Only this module formats them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Protocol

from micrograd_fr.drawing import GraphvizError, Picture


class Block(Protocol):
    """A part of a report."""

    def render_text(self) -> str:
        """Return the block as plain text, or "" if it has no text form."""

    def render_html(self) -> str:
        """Return the block as HTML, with all of its text escaped."""


class Report(ABC):
    """The result of a check. It is true if the check passed, and renders as HTML in a notebook.

    A report is also a Block, so it can be nested in another.
    """

    @abstractmethod
    def __bool__(self) -> bool: ...

    @abstractmethod
    def format_title(self) -> str:
        """Return the one-line summary of the result."""

    @abstractmethod
    def _iter_blocks(self) -> Iterator[Block]:
        """Yield the content below the title."""

    def render_text(self) -> str:
        """Return the report as plain text."""
        texts = [block.render_text() for block in self._iter_blocks()]
        return "\n".join([self.format_title(), *filter(None, texts)])

    def render_html(self) -> str:
        """Return the report as an HTML fragment."""
        title = f"<b>{escape(self.format_title())}</b>"
        body = "".join(block.render_html() for block in self._iter_blocks())
        # These classes stop MathJax from typesetting a $ in the user's code.
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{body}</div>'

    def __repr__(self) -> str:
        return self.render_text()

    def _repr_html_(self) -> str:
        return self.render_html()


@dataclass(frozen=True)
class Paragraph:
    """Messages on consecutive lines. `indent` is a number of spaces, for plain text only."""

    messages: Sequence[str]
    indent: int = 0

    def render_text(self) -> str:
        return "\n".join(_indent(text, self.indent, self.indent + 2) for text in self.messages)

    def render_html(self) -> str:
        text = escape("\n".join(self.messages))
        return f'<p style="white-space:pre-wrap">{text}</p>'


@dataclass(frozen=True)
class CodeBlock:
    """Python source."""

    source: str

    def render_text(self) -> str:
        return _indent(self.source, 4, 4)

    def render_html(self) -> str:
        return f'<pre style="margin:0 2em 1em">{escape(self.source)}</pre>'


@dataclass(frozen=True)
class CollapsedCode:
    """Long Python source that opens on a click, in HTML only."""

    summary: str
    source: str

    def render_text(self) -> str:
        return ""

    def render_html(self) -> str:
        code = f'<pre style="white-space:pre-wrap">{escape(self.source)}</pre>'
        return f"<details><summary>{escape(self.summary)}</summary>{code}</details>"


@dataclass(frozen=True)
class Table:
    """Rows of a name, optional details and a result. Empty details are omitted."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]

    def render_text(self) -> str:
        lines = []
        for name, *details, result in self.rows:
            lines.append(_indent(f"{name} {result}", 2, 6))
            labeled = [
                f"{header} {text}" for header, text in zip(self.headers[1:], details) if text
            ]
            if labeled:
                lines.append(_indent(", ".join(labeled), 6, 6))
        return "\n".join(lines)

    def render_html(self) -> str:
        has_details = any(any(row[1:-1]) for row in self.rows)
        column_indices = range(len(self.headers)) if has_details else (0, -1)

        def render_row(tag: str, row: Sequence[str]) -> str:
            style = "text-align:left;white-space:pre-line"
            cells = (f'<{tag} style="{style}">{escape(row[i])}</{tag}>' for i in column_indices)
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(render_row("td", row) for row in self.rows)
        return f"<table>{render_row('th', self.headers)}{body}</table>"


@dataclass(frozen=True)
class Figure:
    """A drawing, in HTML only. `draw` is deferred so that plain text never runs the layout."""

    draw: Callable[[], Picture | None]

    def render_text(self) -> str:
        return ""

    def render_html(self) -> str:
        try:
            picture = self.draw()
            return "" if picture is None else picture._repr_html_()
        except GraphvizError:  # the report is complete without its drawings
            return ""


def _indent(text: str, first_width: int, continuation_width: int) -> str:
    return " " * first_width + text.replace("\n", "\n" + " " * continuation_width)
