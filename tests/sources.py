"""The package's source files, parsed."""

import ast
from functools import cache
from pathlib import Path

import micrograd_fr as mg

PACKAGE = Path(mg.__file__).parent


@cache
def parse_sources():
    return {path: ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}
