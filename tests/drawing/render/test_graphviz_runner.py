"""Drawing when Graphviz is missing or broken."""

import graphviz
import pytest

import micrograd_fr as mg
from micrograd_fr.drawing import GraphvizError
from micrograd_fr.drawing.render import graphviz_runner
from tests.drawing.models import build_two_layer_loss


def test_missing_graphviz_raises_for_svg_but_not_for_dot(monkeypatch):
    monkeypatch.setattr(graphviz_runner.shutil, "which", lambda _: None)
    monkeypatch.setattr(graphviz_runner, "find_spec", lambda _: None)
    picture = mg.draw(build_two_layer_loss())
    assert isinstance(picture.dot, graphviz.Digraph)
    assert "w11" in picture.dot.source
    with pytest.raises(GraphvizError, match="pip install pygraphviz"):
        _ = picture.svg


@pytest.mark.slow
def test_broken_dot_is_reported_only_if_pygraphviz_is_missing(monkeypatch, tmp_path):
    dot_path = tmp_path / "dot"
    dot_path.write_text("#!/bin/sh\necho no plugins >&2; exit 1")
    dot_path.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "w11" in mg.draw(build_two_layer_loss()).svg
    monkeypatch.setattr(graphviz_runner, "find_spec", lambda _: None)
    with pytest.raises(GraphvizError, match=r"failed on a one-node graph: no plugins.*pip install"):
        _ = mg.draw(build_two_layer_loss()).svg
