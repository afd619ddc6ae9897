"""Parse a student's script or notebook into top-level statements."""

import ast
import json
import linecache
import re
import textwrap
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from micrograd_fr._utils.locale.translation import Translator

_MAGIC_PATTERN = re.compile(r"(\s*)(?:[%!?]|[\w, ]+=\s*[%!]|[\w.]+\?+\s*$|pip |conda |cd |ls\b)")
_PYTHON_CELL_MAGICS = ("time", "capture", "prun", "writefile", "file")


class Statement(NamedTuple):
    """A top-level statement, and the name of its file or cell in tracebacks."""

    node: ast.stmt
    filename: str


def parse_file(
    path: Path, name: str, translate: Translator
) -> tuple[list[Statement], list[tuple[str, Exception]]]:
    """Return the statements of a file, and the location and error of each part that is invalid.

    Args:
        path: A .py file or a notebook.
        name: Its name in messages. A cell is named "name, cell 3", counting all cells from 1.
        translate: Translates the names of cells.
    """
    try:
        is_notebook = path.suffix.lower() == ".ipynb"
        sources = _read_cells(path, name, translate) if is_notebook else {name: _read_script(path)}
    except (ValueError, KeyError, TypeError, OSError) as error:
        return [], [(name, error)]
    statements = []
    errors: list[tuple[str, Exception]] = []
    for filename, source in sources.items():
        # An entry without a modification time is never checked against the disk.
        linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
        try:
            tree = _parse_without_magics(source, filename)
        except SyntaxError as error:
            errors.append((f"{filename}:{error.lineno or 1}", SyntaxError(error.msg)))
        else:
            statements += [Statement(node, filename) for node in tree.body]
    return statements, errors


def _read_script(path: Path) -> str:
    content = path.read_bytes()
    try:
        return decode_source(content)
    except SyntaxError, UnicodeError:  # an editor on Windows saved accents in its own encoding
        return content.decode("cp1252", errors="replace").replace("\r\n", "\n")


def _read_cells(path: Path, name: str, translate: Translator) -> dict[str, str]:
    sources = {}
    for number, cell in enumerate(json.loads(path.read_bytes())["cells"], start=1):
        source = textwrap.dedent("".join(cell["source"]))
        cell_magic = re.match(r"\s*%%(\w+)", source)
        is_python = cell_magic is None or cell_magic[1] in _PYTHON_CELL_MAGICS
        if cell["cell_type"] == "code" and is_python:
            sources[translate("{}, cell {}", name, number)] = source
    return sources


def _parse_without_magics(source: str, filename: str) -> ast.Module:
    """Replace by `pass` each magic that the parser rejects, so that a % in an expression stays."""
    lines = source.split("\n")
    while True:
        try:
            return ast.parse("\n".join(lines), filename)
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            if not _MAGIC_PATTERN.match(lines[index]):
                # A quote in an earlier magic can make the parser fail on a later line.
                earlier = (i for i in range(index) if lines[i].lstrip().startswith(("%", "!")))
                index = next(earlier, index)
            magic = _MAGIC_PATTERN.match(lines[index])
            if magic is None:
                raise
            lines[index] = magic[1] + "pass"
