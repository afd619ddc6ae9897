"""Run Graphviz in a child process, because it can hang or abort."""

import shutil
import subprocess
import sys
from functools import lru_cache
from importlib.util import find_spec

import graphviz

TIMEOUT_SECONDS = 30

# Takes the same -K and -T arguments as `dot`.
_PYGRAPHVIZ_SCRIPT = (
    "import sys, pygraphviz; graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode());"
    "sys.stdout.buffer.write(graph.draw(prog=sys.argv[1][2:], format=sys.argv[2][2:]))"
)


class GraphvizError(RuntimeError):
    """Graphviz is missing, or failed to draw the graph."""


def run_graphviz(graph: graphviz.Digraph, engine: str, output_format: str) -> bytes:
    """Lay out and render `graph`.

    The Graphviz bundled with pygraphviz is preferred, because its layout is the same on every
    machine. If it is missing or broken, the fallback is the `dot` on the PATH.

    Args:
        graph: The graph to render.
        engine: A Graphviz layout engine, such as "dot".
        output_format: A Graphviz output format, such as "png".

    Returns:
        The output of Graphviz.

    Raises:
        GraphvizError: If no installation works, or if Graphviz fails or times out on `graph`.
    """
    diagnostic = ""
    for command in _find_commands():
        try:
            return _run_command((*command, f"-K{engine}", f"-T{output_format}"), graph.source)
        except GraphvizError as error:
            try:  # a trivial graph distinguishes a broken installation from a difficult graph
                _run_command((*command, "-Kdot", f"-T{output_format}"), "digraph { a }")
            except GraphvizError as probe_error:
                diagnostic = f"{command[0]} failed on a one-node graph: {probe_error}. "
                continue
            raise GraphvizError(
                f"Graphviz failed: {error}. Draw less of the graph, with level='layers' or focus=."
            ) from None
    raise GraphvizError(
        f"Drawing needs Graphviz. {diagnostic}Install it with `pip install pygraphviz`, `apt "
        "install graphviz` or `brew install graphviz`. Picture.dot works without it."
    )


def _find_commands() -> list[tuple[str, ...]]:
    commands: list[tuple[str, ...]] = []
    if find_spec("pygraphviz"):
        commands.append((sys.executable, "-P", "-c", _PYGRAPHVIZ_SCRIPT))
    dot_path = shutil.which("dot")
    if dot_path:
        commands.append((dot_path,))
    return commands


@lru_cache(maxsize=16)  # sliders request the same layout after every change
def _run_command(command: tuple[str, ...], source: str) -> bytes:
    """Run `command` with `source` as its standard input, and return its standard output."""
    try:
        process = subprocess.run(
            command,
            input=source.encode(),
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise GraphvizError(f"timed out after {TIMEOUT_SECONDS} s") from None
    except OSError as error:
        raise GraphvizError(str(error)) from None
    if process.returncode or not process.stdout:
        stderr = process.stderr.decode(errors="replace").strip()[-300:]
        raise GraphvizError(stderr or f"exit code {process.returncode}")
    return process.stdout
