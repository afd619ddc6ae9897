"""PDF typesetting with Typst, which needs no TeX installation."""

import json
from collections.abc import Callable
from pathlib import Path

lazy import typst

from .optional_dependencies import require_library


def load_pdf_template(template_path: Path, feature: str) -> Callable[[object], bytes]:
    """Return a function that typesets JSON data with a template, and returns the PDF.

    The template reads `sys.inputs.data`, so the user's text is never parsed as Typst markup.

    Args:
        template_path: A .typ file.
        feature: The function to name if Typst is missing.

    Raises:
        ImportError: If Typst is not installed.
    """
    require_library("typst", "course", feature)
    compiler = typst.Compiler(template_path)

    def render_pdf(data: object) -> bytes:
        pdf = compiler.compile(format="pdf", sys_inputs={"data": json.dumps(data)})
        assert isinstance(pdf, bytes)
        return pdf

    return render_pdf
