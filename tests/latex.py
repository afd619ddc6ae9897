"""Helpers that compile LaTeX and read PDF files, with TeX Live and Poppler."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest


def run_tool(name, *arguments, **options):
    """Return the standard output of a program. Skip the test if the program is not installed."""
    if shutil.which(name) is None:
        pytest.skip(f"install {name} to run this test (see docs/contributing.md)")
    process = subprocess.run([name, *arguments], capture_output=True, timeout=300, **options)
    output = process.stdout.decode(errors="replace")
    assert process.returncode == 0, output[-2000:]
    return output


def compile_latex(path):
    """Compile `path`, assert that nothing overflows or lacks a glyph, and return the PDF's path."""
    run_tool("pdflatex", "-interaction=nonstopmode", "-halt-on-error", path.name, cwd=path.parent)
    log = path.with_suffix(".log").read_text(errors="replace")
    assert re.findall("Overfull.*|Missing character.*", log) == []
    return path.with_suffix(".pdf")


def compile_body(body, directory, preamble):
    """Compile a document with this `preamble` and `body`, and return the PDF's path."""
    path = directory / "document.tex"
    path.write_text(f"{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n", "utf-8")
    return compile_latex(path)


def read_pages(pdf_path):
    """Return the text of each page."""
    return run_tool("pdftotext", "-layout", pdf_path, "-").split("\f")[:-1]


def read_page_geometry(pdf_path):
    """Return an XML element for each page, with its size, fonts and text positions in 1/3 pt."""
    arguments = ["-xml", "-stdout", "-i", "-zoom", "3", "-noroundcoord"]
    return ElementTree.fromstring(run_tool("pdftohtml", *arguments, pdf_path)).findall("page")
