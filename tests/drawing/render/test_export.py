"""Writing SVG, PNG, PDF and DOT."""

import math

import pytest

import micrograd_fr as mg
from micrograd_fr import Value
from micrograd_fr.drawing.render import graphviz_runner
from tests.drawing.helpers import (
    get_svg_texts,
    parse_texts,
)
from tests.drawing.models import build_two_layer_loss

FILE_SIGNATURES = {"svg": b"<svg", "png": b"\x89PNG", "pdf": b"%PDF", "dot": b"dig"}
SPECIAL_LABELS = [
    "x<0",
    "w{1}",
    "a|b",
    "$x$",
    'q"&amp;',
    r"\N\n\\",
    "</text><script>",
    "]]>",
    "é漢😀",
]


@pytest.mark.slow
def test_save_selects_format_by_suffix(each_graphviz, tmp_path):
    picture = mg.draw(build_two_layer_loss())
    for suffix, signature in FILE_SIGNATURES.items():
        path = tmp_path / f"graph.{suffix}"
        picture.save(path)
        assert path.read_bytes().startswith(signature)


def test_save_with_unknown_suffix_raises(tmp_path):
    with pytest.raises(ValueError, match=r"\.svg, \.png"):
        mg.draw(build_two_layer_loss()).save(tmp_path / "graph.jpg")


@pytest.mark.slow
def test_special_characters_in_labels_are_escaped(each_graphviz, tmp_path):
    terms = [Value(i, label) * i for i, label in enumerate(SPECIAL_LABELS)]
    picture = mg.draw(mg.total(terms), level="values")
    dot_texts = parse_texts(graphviz_runner.run_graphviz(picture.dot, "dot", "svg"))
    for i, label in enumerate(SPECIAL_LABELS):
        assert f"{label} = {i}" in get_svg_texts(picture)
        assert f"{label} = {i}" in dot_texts
    picture.save(tmp_path / "graph.png")


def test_unprintable_characters_are_shown_as_escape_sequences(each_graphviz):
    assert r"a\x00\n\ud800 = 1" in get_svg_texts(mg.draw(Value(1, "a\0\n\ud800")))


@pytest.mark.slow
@pytest.mark.parametrize("value", [math.inf, 1e300, 5e-324, math.nan])
def test_extreme_values_are_exported(each_graphviz, value, tmp_path):
    x = Value(math.inf) - math.inf if math.isnan(value) else Value(value)
    y = (x * x).tanh()
    for node in mg.topological_order(y):
        node.grad = value
    assert f"{value:.3g}" in [text.split(" = ")[-1] for text in get_svg_texts(mg.draw(y))]
    mg.draw(y).save(tmp_path / "graph.png")
    assert "<svg" in mg.explore(y).html


@pytest.mark.slow
def test_svg_is_deterministic():
    expected = mg.draw(build_two_layer_loss()).svg
    graphviz_runner._run_command.cache_clear()
    assert mg.draw(build_two_layer_loss()).svg == expected
