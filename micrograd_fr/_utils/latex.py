"""Conversion of Unicode text to ASCII LaTeX, which pdfLaTeX compiles with its default fonts."""

import re
import unicodedata

_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma "
    "sigma tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_MATH_BY_CHARACTER = {
    **{
        x: f"\\{name}"
        for x, name in zip("αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK_NAMES.split())
    },
    **{x: x for x in "<>|"},  # the default text font has other glyphs at these positions
    "−": "-",
    "×": r"\times",
    "÷": r"\div",
    "·": r"\cdot",
    "±": r"\pm",
    "∂": r"\partial",
    "∇": r"\nabla",
    "∞": r"\infty",
    "√": r"\surd",
    "≤": r"\leq",
    "≥": r"\geq",
    "≠": r"\neq",
    "≈": r"\approx",
    "→": r"\rightarrow",
    "←": r"\leftarrow",
    "…": r"\ldots",
    "⊞": r"[+]",
    "½": r"\frac{1}{2}",
    "ℓ": r"\ell",
}
_TEXT_BY_CHARACTER = {
    "\xa0": "~",
    "\u202f": r"\,",
    "’": "'",
    "–": "--",
    "—": "---",
    "œ": r"{\oe}",
    "æ": r"{\ae}",
    "ø": r"{\o}",
    "ß": r"{\ss}",
}
_ACCENT_BY_COMBINING_MARK = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030c\u0327", "`'^~=u.\"rvc")
)
_ESCAPES = str.maketrans(
    {
        **{x: f"\\{x}" for x in "%&#_"},
        **{x: rf"\ensuremath{{\{x}}}" for x in "${}"},
        "\\": r"\ensuremath{\backslash}",
        "^": r"\^{}",
        "~": r"\~{}",
        '"': "''",
    }
)


def escape_latex(text: str) -> str:
    """Return LaTeX that typesets `text` literally, in text mode."""
    return replace_unicode(text.translate(_ESCAPES))


def replace_unicode(latex: str) -> str:
    """Replace each non-ASCII character, which must be in text mode, by a LaTeX command.

    A character that the default fonts lack is written as its code point: [U+6F22].
    """
    composed = unicodedata.normalize("NFC", latex)
    return re.sub(r"[^\0-\x7f]|[<>|]", lambda match: _convert_character(match[0]), composed)


def _convert_character(character: str) -> str:
    if character in _MATH_BY_CHARACTER:
        return rf"\ensuremath{{{_MATH_BY_CHARACTER[character]}}}"
    if character in _TEXT_BY_CHARACTER:
        return _TEXT_BY_CHARACTER[character]
    base, *marks = list(unicodedata.normalize("NFKD", character))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENT_BY_COMBINING_MARK:
        return f"\\{_ACCENT_BY_COMBINING_MARK[marks[0]]}{{{base}}}"
    tag = unicodedata.decomposition(character).partition(" ")[0]
    if tag in ("<super>", "<sub>") and not marks:
        command = "textsuperscript" if tag == "<super>" else "textsubscript"
        return f"\\{command}{{{replace_unicode(base)}}}"
    return f"[U+{ord(character):04X}]"
