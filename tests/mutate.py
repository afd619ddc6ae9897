"""Mutation test: scale each local gradient by −1 and by 1.001, and check that a test fails.

Run it with `python tests/mutate.py`. It edits a temporary copy of the package.
"""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[1]
SOURCE_FILES = [
    "engine/value.py",
    "engine/rules.py",
    "functions/reductions.py",
    "functions/selection.py",
]
TEST_PATHS = [
    "tests/functions/test_operations.py",
    "tests/functions/test_reductions.py",
    "tests/engine",
    "tests/transforms/test_derivatives.py::test_hessian_of_power_at_zero_base_is_its_limit[eager]",
]
FACTORS = (-1, 1.001)


def find_mutation_sites(tree):
    """Yield (site_type, expressions, index) for each local gradient, at expressions[index]."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name("unary")):
                yield "unary", node.args, 0
            case ast.Call(func=ast.Name("binary")):
                yield "binary", node.args, 0
                yield "binary", node.args, 1
            case ast.Call(func=ast.Name("define_variadic")):
                yield "variadic", node.args, 2
            case ast.Call(func=ast.Attribute(attr="_make_node")):
                for index in (3, 5):  # the arguments da and db
                    if ast.unparse(node.args[index]) != "None":
                        yield "scalar", node.args, index
            case ast.Assign(targets=[ast.Tuple([_, ast.Attribute(attr="_da" | "_db")])]):
                if ast.unparse(node.value.elts[1]) != "None":
                    yield "scalar", node.value.elts, 1


def scale_local_gradient(site_type, source, factor):
    """Return the `source` code of a local gradient, scaled by `factor`."""
    if source == "_zero":  # scaling would leave it unchanged
        return f"lambda *_: {factor} - 1"
    if site_type == "scalar":
        return f"{factor} * ({source})"
    if site_type == "variadic":
        return f"lambda xs: [{factor} * local_grad for local_grad in ({source})(xs)]"
    if site_type == "unary" and source.isidentifier():  # another operation, which takes only x
        return f"lambda x, y: {factor} * {source}(x)"
    return f"lambda *xs: {factor} * ({source})(*xs)"


def run_tests(directory):
    """Run TEST_PATHS on the project in `directory`, and return whether they pass."""
    command = [sys.executable, "-B", "-m", "pytest", "-xq", *TEST_PATHS]
    environment = os.environ | {"MICROGRAD_FR_EXAMPLES": "20", "MICROGRAD_FR_NO_SHRINK": "1"}
    process = subprocess.run(command, cwd=directory, env=environment, capture_output=True)
    assert process.returncode in (0, 1), f"pytest could not run: exit code {process.returncode}"
    return process.returncode == 0


def copy_project(directory):
    ignore = shutil.ignore_patterns("__pycache__")
    for name in ("micrograd_fr", "tests"):
        shutil.copytree(PROJECT_ROOT / name, directory / name, ignore=ignore)
    shutil.copy(PROJECT_ROOT / "pyproject.toml", directory)


def run_mutants(path, directory):
    """Test each mutant of the file at `path`, and return whether each was killed."""
    source = path.read_text(encoding="utf-8")
    tree = ast.parse(source)
    sites = list(find_mutation_sites(tree))
    assert sites, f"{path.name} has no mutation site: update find_mutation_sites"
    results = []
    for site_type, expressions, index in sites:
        original = expressions[index]
        for factor in FACTORS:
            mutant_source = scale_local_gradient(site_type, ast.unparse(original), factor)
            expressions[index] = ast.parse(mutant_source, mode="eval").body
            path.write_text(ast.unparse(tree), encoding="utf-8")
            is_killed = not run_tests(directory)
            results.append(is_killed)
            status = "killed" if is_killed else "SURVIVED"
            print(f"{status} {path.name} line {original.lineno} × {factor}", flush=True)
        expressions[index] = original
    path.write_text(source, encoding="utf-8")
    return results


def main():
    results = []
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        copy_project(directory)
        assert run_tests(directory), "the tests fail without any mutation"
        for source_file in SOURCE_FILES:
            results += run_mutants(directory / "micrograd_fr" / source_file, directory)
    print(f"{sum(results)} of {len(results)} mutants were killed.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
