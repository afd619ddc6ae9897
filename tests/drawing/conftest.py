import shutil

import pytest

from micrograd_fr.drawing.render import graphviz_runner


@pytest.fixture(params=["dot", pytest.param("pygraphviz", marks=pytest.mark.slow)])
def each_graphviz(request, monkeypatch):
    """Run the test once with the system's `dot`, and once with the copy in pygraphviz."""
    if request.param == "pygraphviz":
        pytest.importorskip("pygraphviz")
        monkeypatch.setattr(graphviz_runner.shutil, "which", lambda _: None)
    elif shutil.which("dot"):
        monkeypatch.setattr(graphviz_runner, "find_spec", lambda _: None)
    else:
        pytest.skip("install Graphviz's dot to test drawing with it")
