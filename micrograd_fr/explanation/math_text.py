"""Mathematical expressions, rendered as plain text and as LaTeX at the same time."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise

from micrograd_fr._utils.number_format import format_number, sanitize_label
from micrograd_fr.engine.operation import Operation
from micrograd_fr.engine.rules import ADD, MUL, NEG, SUB, complement, divide, identity, power
from micrograd_fr.functions.reductions import DOT, TOTAL, split_dot_operands

# Marks where a line may be wrapped. The text and the LaTeX of a MathText have matching marks.
SOFT_BREAK = "\0"

# LaTeX cannot wrap inside \left( \right) or \frac, so only short expressions use them.
MAX_SCALED_PARENTHESES_WIDTH = 30
MAX_FRACTION_WIDTH = 50

_LATEX_ESCAPES = {
    **{char: f"\\{char}" for char in "$%&#_{}"},
    "\\": r"\backslash",
    "^": r"\hat{\ }",
    "~": r"\sim",
    "<": "<",
    ">": ">",
    "|": "|",
}
_LATEX_LETTERS = {"ŷ": r"\hat{y}", "δ": r"\delta "}

# A letter with an optional subscript, superscript and index, as in w12⁽¹⁾[0].
_SYMBOL_PATTERN = re.compile(
    r"([A-Za-zŷδ])(\d*(?:_\d+)?)(⁽[⁰¹²³⁴-⁹]+⁾)?((?:\[[\d, ]+\])*)", re.ASCII
)


class Precedence(IntEnum):
    """Operator precedence, from lowest to highest."""

    SUM = 0
    PRODUCT = 1
    POWER = 2
    ATOM = 3


@dataclass(frozen=True)
class MathText:
    """An expression in both notations, with the precedence of its outermost operator."""

    text: str
    latex: str
    precedence: Precedence = Precedence.ATOM

    @property
    def unbroken_text(self) -> str:
        """The text without its soft breaks."""
        return self.text.replace(SOFT_BREAK, "")

    @property
    def unbroken_latex(self) -> str:
        """The LaTeX without its soft breaks."""
        return self.latex.replace(SOFT_BREAK, "")

    @property
    def width(self) -> int:
        """The number of characters in the text."""
        return len(self.unbroken_text)

    def parenthesize(self, min_precedence: Precedence) -> MathText:
        """Add parentheses if this expression's precedence is below `min_precedence`."""
        if self.precedence >= min_precedence:
            return self
        if self.width > MAX_SCALED_PARENTHESES_WIDTH or "frac" not in self.latex:
            return MathText(f"({self.text})", f"({self.latex})")
        return MathText(f"({self.unbroken_text})", rf"\left({self.unbroken_latex}\right)")

    def concatenate(self, *others: MathText) -> MathText:
        """Return this expression followed by `others`, with no separator."""
        parts = [self, *others]
        return MathText("".join(part.text for part in parts), "".join(part.latex for part in parts))


def render_number(x: float, digits: int = 4) -> MathText:
    """Render `x` with `digits` significant digits."""
    text = format_number(x, digits)
    latex = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text.replace("−", "-"))
    latex = latex.replace("inf", r"\infty")
    if x < 0:
        return MathText(text, latex, Precedence.SUM)
    return MathText(text, latex, Precedence.PRODUCT if "e" in text else Precedence.ATOM)


def render_symbol(label: str) -> MathText:
    """Render a name. A `label` like `w11` gets a subscript; any other is escaped as text."""
    text = sanitize_label(label)
    match = _SYMBOL_PATTERN.fullmatch(text)
    if match:
        letter, subscript, superscript, index = match.groups("")
        latex = _LATEX_LETTERS.get(letter, letter)
        if subscript:
            latex += f"_{{{subscript.lstrip('_').replace('_', ',')}}}"
        if superscript:
            latex += f"^{{{unicodedata.normalize('NFKC', superscript)}}}"
        return MathText(text, latex + index)
    latex = "".join(
        f"{{{_LATEX_ESCAPES[token]}}}" if token in _LATEX_ESCAPES else rf"\text{{{token}}}"
        for token in re.split(r"([$%&#_{}\\^~<>|])", text)
        if token
    )
    return MathText(
        text, f"{{{latex}}}", Precedence.ATOM if text.isidentifier() else Precedence.SUM
    )


def convert_prose_to_latex(prose: str) -> str:
    """Convert one of the package's titles or remarks. Users' labels need `render_symbol`."""
    return rf"\text{{{prose}}}".replace("δ", r"}\delta\text{").replace("_", r"}\_\text{")


def render_partial(y: MathText, x: MathText) -> MathText:
    """Render ∂y/∂x."""
    y = y.parenthesize(Precedence.ATOM)
    x = x.parenthesize(Precedence.ATOM)
    latex = rf"\frac{{\partial {y.latex}}}{{\partial {x.latex}}}"
    return MathText(f"∂{y.text}/∂{x.text}", latex, Precedence.POWER)


def render_ellipsis(caption: str) -> MathText:
    """Render an ellipsis with a `caption` that says what is omitted."""
    return MathText(
        f"… {caption} …", rf"\underbrace{{\cdots}}_{{{convert_prose_to_latex(caption)}}}"
    )


def join_operands(
    operands: Sequence[MathText], text_separator: str, latex_separator: str, precedence: Precedence
) -> MathText:
    """Join operands with an infix operator or a comma.

    Args:
        operands: The expressions to join, already parenthesized.
        text_separator: The separator in plain text.
        latex_separator: The separator in LaTeX.
        precedence: The precedence of the separator.

    Returns:
        The joined expression. It may wrap before an operator or after a comma.
    """
    if len(operands) == 1:
        return operands[0]

    def add_soft_break(separator: str) -> str:
        return separator + SOFT_BREAK if separator == ", " else SOFT_BREAK + separator

    text = add_soft_break(text_separator).join(operand.text for operand in operands)
    latex = add_soft_break(latex_separator).join(operand.latex for operand in operands)
    return MathText(text, latex, precedence)


def render_sum(terms: Sequence[MathText]) -> MathText:
    """Render the sum of `terms`, with parentheses around a negative term that follows a +."""
    if not terms:
        return render_number(0)
    first, *rest = terms
    rest = [term.parenthesize(Precedence.PRODUCT) if term.text[0] == "−" else term for term in rest]
    return join_operands([first, *rest], " + ", " + ", Precedence.SUM)


def render_product(factors: Sequence[MathText]) -> MathText:
    """Render the product of `factors` in textbook style: 2(a − b)(1 − c²), but w·(1 − c²)."""
    if len(factors) < 2:
        return factors[0] if factors else render_number(1)
    factors = [factor.parenthesize(Precedence.PRODUCT) for factor in factors]
    text = factors[0].text
    latex = factors[0].latex
    for previous, factor in pairwise(factors):
        omits_dot = factor.text[0] == "(" and (previous.text[-1] == ")" or text.isdigit())
        text += SOFT_BREAK + ("" if omits_dot else "·") + factor.text
        latex += SOFT_BREAK + ("" if omits_dot else r" \cdot ") + factor.latex
    return MathText(text, latex, Precedence.PRODUCT)


def render_operation(op: Operation, operands: Sequence[MathText], max_terms: int) -> MathText:
    """Render an operation applied to its operands.

    Args:
        op: The operation.
        operands: Its rendered operands.
        max_terms: The number of terms or arguments above which some are elided.

    Returns:
        The expression in infix notation if `op` has one, otherwise as a function call.
    """
    a, b = operands[0], operands[-1]
    if op is DOT:
        weights, inputs, bias = split_dot_operands(operands)
        terms = [*map(render_product, zip(weights, inputs)), *bias]
        return render_sum(_elide_terms(terms, max_terms))
    if op in (ADD, TOTAL):
        return render_sum(_elide_terms(operands, max_terms))
    if op is MUL:
        return render_product(operands)
    if op is SUB:
        return _render_difference(a, b)
    if op is NEG:
        negation = MathText("−", "-").concatenate(a.parenthesize(Precedence.PRODUCT))
        return replace(negation, precedence=Precedence.SUM)
    if op is divide.operation:
        return _render_quotient(a, b)
    if op is power.operation:
        return _render_power(a, b)
    if op is complement.operation:
        return _render_difference(render_number(1), a)
    if op is identity.operation:
        return a
    name = render_symbol(op.name)
    if op.infix:
        sides = [a.parenthesize(Precedence.ATOM), b.parenthesize(Precedence.ATOM)]
        return join_operands(sides, f" {name.text} ", f" {name.latex} ", Precedence.SUM)
    arguments = join_operands(_elide_terms(operands, max_terms), ", ", ", ", Precedence.SUM)
    return MathText(f"{name.text}({arguments.text})", f"{name.latex}({arguments.latex})")


def _render_difference(a: MathText, b: MathText) -> MathText:
    return join_operands([a, b.parenthesize(Precedence.PRODUCT)], " − ", " - ", Precedence.SUM)


def _render_quotient(numerator: MathText, denominator: MathText) -> MathText:
    sides = [numerator.parenthesize(Precedence.PRODUCT), denominator.parenthesize(Precedence.POWER)]
    inline = join_operands(sides, "/", "/", Precedence.SUM).parenthesize(Precedence.ATOM)
    if inline.width > MAX_FRACTION_WIDTH:
        return inline
    latex = rf"\frac{{{numerator.unbroken_latex}}}{{{denominator.unbroken_latex}}}"
    return MathText(inline.unbroken_text, latex, Precedence.POWER)


def _render_power(base: MathText, exponent: MathText) -> MathText:
    base = base.parenthesize(Precedence.ATOM)
    caret_text = "^" + exponent.parenthesize(Precedence.ATOM).unbroken_text
    text = base.text + {"2": "²", "3": "³"}.get(exponent.text, caret_text)
    has_superscript = base.latex[-1] == "}" and "^" in base.latex  # LaTeX rejects a second one
    base_latex = f"({base.latex})" if has_superscript else base.latex
    return MathText(text, f"{base_latex}^{{{exponent.unbroken_latex}}}", Precedence.POWER)


def _elide_terms(terms: Sequence[MathText], max_terms: int) -> list[MathText]:
    if len(terms) <= max_terms:
        return list(terms)
    return [*terms[: max_terms - 2], MathText("…", r"\cdots"), terms[-1]]
