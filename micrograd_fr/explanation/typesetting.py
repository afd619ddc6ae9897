"""Line layout of an explanation: text within 100 columns, and LaTeX for a notebook or a page."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from micrograd_fr._utils.latex import replace_unicode

from .math_text import SOFT_BREAK, MathText, convert_prose_to_latex

type Equation = list[MathText]  # a chain of equal expressions: a = b = c

# Widths are in characters of plain text. An expression is wider once LaTeX has typeset it.
TEXT_WIDTH = 98  # excluding the indent
NOTEBOOK_WIDTH = 84
PAGE_WIDTH = 60  # fits the 345 pt lines of LaTeX's article class
MAX_LEFT_SIDE_WIDTH = 24  # a wider left side gets a row of its own


@dataclass
class Section:
    """A part of an explanation.

    Attributes:
        title: The heading. It is empty for the main derivation.
        equations: Equations that each start a new line.
        givens: Equations of the form name = number, several to a line.
        remarks: Sentences that follow the equations.
    """

    title: str
    equations: list[Equation] = field(default_factory=list)
    givens: list[Equation] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class _Row(NamedTuple):
    left: MathText | None
    right: MathText


@dataclass(repr=False)
class Explanation:
    """The result of `explain`. It displays as LaTeX in a notebook, and as text elsewhere.

    Attributes:
        total: The derivative, equal to what `backward` computes. None for an answer key.
    """

    total: float | None
    _sections: list[Section]

    def __repr__(self) -> str:
        lines = []
        for section in self._sections:
            indent = ""
            if section.title:
                lines.append(section.title)
                indent = "  "
            for equation in section.equations:
                margin = 0
                for left, right in _wrap_equation(equation, TEXT_WIDTH, bool(section.title)):
                    left_text = ""
                    if left is not None:
                        left_text = left.unbroken_text
                        margin = left.width + 1
                    lines.append(indent + left_text.ljust(margin) + right.unbroken_text)
            lines += [
                indent + row.unbroken_text for row in _pack_givens(section.givens, TEXT_WIDTH)
            ]
            lines += [indent + line for line in _wrap_remarks(section.remarks, TEXT_WIDTH)]
        return "\n".join(lines)

    @property
    def latex(self) -> str:
        """The explanation as an `align*` environment that breaks across pages. It needs amsmath."""
        body = replace_unicode(self._format_latex_rows(PAGE_WIDTH))
        return f"{{\\allowdisplaybreaks\n\\begin{{align*}}\n{body}\n\\end{{align*}}}}"

    def _repr_latex_(self) -> str:
        body = self._format_latex_rows(NOTEBOOK_WIDTH)
        return f"$$\n\\begin{{aligned}}\n{body}\n\\end{{aligned}}\n$$"

    def _format_latex_rows(self, total_width: int) -> str:
        equations = [equation for section in self._sections for equation in section.equations]
        width = total_width - max(map(_measure_left_column, equations), default=0)
        rows = []
        for section in self._sections:
            if section.title:
                rows.append(f"&{convert_prose_to_latex(section.title)}")
            for equation in section.equations:
                equation_width = width + _measure_left_column(equation)
                for left, right in _wrap_equation(equation, equation_width, bool(section.title)):
                    rows.append(f"{left.latex if left else ''} &{right.latex}")
            rows += [f"&{row.latex}" for row in _pack_givens(section.givens, width)]
            remark_lines = _wrap_remarks(section.remarks, width + 10)  # prose is narrower than math
            rows += [f"&{convert_prose_to_latex(line)}" for line in remark_lines]
        return " \\\\\n".join(rows).replace(SOFT_BREAK, "")


def _measure_left_column(equation: Equation) -> int:
    width = equation[0].width
    return width if width <= MAX_LEFT_SIDE_WIDTH else 0


def _wrap_equation(equation: Equation, width: int, compact: bool) -> Iterator[_Row]:
    """Yield the rows of `equation`: one step per row or, if `compact`, as many steps as fit."""
    left: MathText | None = equation[0]
    if equation[0].width > MAX_LEFT_SIDE_WIDTH:
        yield _Row(None, equation[0])
        left = None
    right_width = width - (left.width + 1 if left else 0)
    line: MathText | None = None
    for step in equation[1:]:
        texts = f"= {step.text}".split(SOFT_BREAK)
        latexes = f"= {step.latex}".split(SOFT_BREAK)
        fragments = list(map(MathText, texts, latexes))
        if line and compact and line.width + len(" = ") + step.width <= right_width:
            line = line.concatenate(MathText(" ", " "), *fragments)
            continue
        for index, fragment in enumerate(fragments):
            is_continuation = index > 0
            if line and is_continuation and line.width + fragment.width <= right_width:
                line = line.concatenate(fragment)
                continue
            if line:
                yield _Row(left, line)
                left = None
            if is_continuation:
                line = MathText("  " + fragment.text.lstrip(), r"\quad {}" + fragment.latex)
            else:
                line = fragment
    if line:
        yield _Row(left, line)


def _pack_givens(givens: list[Equation], width: int) -> list[MathText]:
    """Join `givens` with commas into rows of at most `width`."""
    separator = MathText(",  ", r",\quad ")
    rows: list[MathText] = []
    for name, number in givens:
        given = name.concatenate(MathText(" = ", " = "), number)
        if rows:
            row = rows[-1]
            latex_padding = 5 * row.text.count("=")  # LaTeX adds space around each = and comma
            if row.width + latex_padding + separator.width + given.width <= width:
                rows[-1] = row.concatenate(separator, given)
                continue
        rows.append(given)
    return rows


def _wrap_remarks(remarks: list[str], width: int) -> list[str]:
    return [line for remark in remarks for line in textwrap.wrap(remark, width)]
