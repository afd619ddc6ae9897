"""Helpers that drive chromium and a local JupyterLab server."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

# conftest.py imports this module in a bare install too, which lacks nbformat and playwright.
lazy import nbformat
lazy from playwright.sync_api import sync_playwright

TIMEOUT_SECONDS = 60

# JavaScript expressions.
_NOTEBOOK_JS = "window.jupyterapp?.shell.currentWidget"
_KERNEL_JS = f"{_NOTEBOOK_JS}?.sessionContext?.session?.kernel"
_CELLS_JS = f"{_NOTEBOOK_JS}.model.toJSON().cells"


@contextmanager
def launch_chromium():
    """Yield a Playwright browser. Skip the test if chromium is not installed."""
    executable_path = shutil.which("chromium")
    if executable_path is None:
        pytest.skip("install chromium to run the browser tests")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


class JupyterLabClient:
    """Opens and runs notebooks on one server, in a Playwright page."""

    def __init__(self, directory, port, token):
        self._directory = directory
        self._port = port
        self._token = token

    def open_notebook(self, page, notebook):
        """Open `notebook` in a new workspace, and wait until its kernel is idle."""
        name = secrets.token_hex(4)
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self._directory / f"{name}.ipynb")
        path = f"doc/workspaces/{name}/tree/{name}.ipynb"
        page.goto(f"http://127.0.0.1:{self._port}/{path}?token={self._token}")
        _wait_until(page, f"{_KERNEL_JS}?.status === 'idle'")

    def run_cells(self, page, *sources):
        """Run a new notebook with one code cell per source, and assert that no cell raises."""
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        self.open_notebook(page, nbformat.v4.new_notebook(cells=cells))
        page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells') }")
        _wait_until(page, f"{_CELLS_JS}.every((cell) => cell.execution_count)")
        outputs = [output for cell in self.get_cells(page) for output in cell["outputs"]]
        assert not [output for output in outputs if output["output_type"] == "error"]

    def get_cells(self, page):
        """Return the cells of the open notebook, as JSON."""
        return page.evaluate(_CELLS_JS)

    def evaluate_repr(self, page, expression):
        """Return the repr of a Python expression, evaluated in the open notebook's kernel."""
        request = {"code": "", "user_expressions": {"result": expression}}
        reply = page.evaluate(
            f"async (request) => (await {_KERNEL_JS}.requestExecute(request).done).content", request
        )
        return reply["user_expressions"]["result"]["data"]["text/plain"]


@contextmanager
def launch_jupyterlab(directory):
    """Start a JupyterLab server with its own configuration in `directory`, and yield a client."""
    port = _find_free_port()
    token = secrets.token_hex()
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        f"--IdentityProvider.token={token}",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    for name in ("CONFIG", "DATA", "RUNTIME"):
        environment[f"JUPYTER_{name}_DIR"] = str(directory / f".{name}")
    environment.pop("MPLBACKEND", None)
    server = subprocess.Popen(
        command,
        cwd=directory,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    try:
        _wait_for_startup(server)
        yield JupyterLabClient(directory, port, token)
    finally:
        server.terminate()
        server.wait()


def _wait_until(page, condition_js):
    page.wait_for_function(f"() => {condition_js}", timeout=1000 * TIMEOUT_SECONDS)


def _find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _wait_for_startup(server):
    log_lines = []
    started_or_exited = threading.Event()

    def read_log():
        # Reading continues after startup, because a full pipe would block the server.
        with server.stdout:
            for line in server.stdout:
                log_lines.append(line)
                if "is running at" in line:
                    started_or_exited.set()
        started_or_exited.set()

    threading.Thread(target=read_log, daemon=True).start()
    started_or_exited.wait(TIMEOUT_SECONDS)
    log = "".join(log_lines)
    assert "is running at" in log, f"JupyterLab did not start:\n{log}"
