"""The import structure of the package."""

import ast
import subprocess
import sys

import pytest

from micrograd_fr import Value
from tests.sources import PACKAGE, parse_sources

# Each subpackage or module may import only those before it.
LAYERS = [
    "engine", "functions", "_utils", "parameters", "losses", "optim", "datasets", "compiler", "nn",
    "transforms", "explanation", "training", "estimators", "drawing", "plot", "testing", "modular",
    "widgets", "lessons", "course",
]  # fmt: skip


def get_layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def iter_imported_layers(path, tree):
    for node in ast.walk(tree):
        if not isinstance(node, ast.ImportFrom):
            continue
        module = node.module or ""
        if node.level and path.parent == PACKAGE:
            module = f"micrograd_fr.{module}"
        if module.startswith("micrograd_fr"):
            parts = [part for part in module.split(".")[1:] if part]
            yield from parts[:1] or [alias.name for alias in node.names]


def test_imports_go_one_way():
    violations = [
        f"{path.relative_to(PACKAGE)} imports {layer}"
        for path, tree in parse_sources().items()
        if not get_layer(path).startswith("__")
        for layer in iter_imported_layers(path, tree)
        if layer not in LAYERS[: LAYERS.index(get_layer(path)) + 1]
    ]
    assert violations == []


def test_only_the_engine_accesses_node_slots():
    private_methods = {"_make_node", "_topological_sort", "_backpropagate", "_get_local_grads"}
    private = {*Value.__slots__, *private_methods} - {"grad"}
    uses = [
        f"{path.name}:{node.lineno}"
        for path, tree in parse_sources().items()
        if get_layer(path) != "engine"
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in private
        if ast.unparse(node.value) != "self"
    ]
    assert uses == []


def test_engine_imports_only_itself_and_the_standard_library():
    trees = [tree for path, tree in parse_sources().items() if get_layer(path) == "engine"]
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            assert {alias.name for alias in node.names} <= sys.stdlib_module_names
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 1 or node.module.split(".")[0] in sys.stdlib_module_names


@pytest.mark.slow
def test_import_does_not_load_optional_libraries():
    optional = {"numba", "matplotlib", "anywidget", "hypothesis", "scipy"}
    code = f"import sys, micrograd_fr; print({optional} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
