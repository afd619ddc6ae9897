"""Edges, and the local gradients that label them."""

import re

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from tests.drawing.helpers import (
    count_svg_edges,
    get_boxes,
    get_scene,
    get_svg_texts,
)
from tests.drawing.models import build_two_layer_loss


def test_repeated_operand_has_two_labeled_edges(each_graphviz):
    x = Value(1e-5)
    picture = mg.draw(x * x)
    assert count_svg_edges(picture) == 2
    assert "x = 1e-05" in get_svg_texts(picture)
    assert get_svg_texts(picture).count("×1e-05") == 2


def test_explicit_products_are_drawn_as_separate_nodes(each_graphviz):
    x1, x2, w1, w2, b = map(Value, [2, 0.5, -3, 1, 7], ["x1", "x2", "w1", "w2", "b"])
    picture = mg.draw((x1 * w1 + x2 * w2 + b).tanh())
    assert {"×2", "×(−3)", "×0.5"} <= set(get_svg_texts(picture))
    assert not any(box.weight_boxes for box in get_boxes(picture))


@pytest.mark.slow
def test_crossing_edges_have_no_labels():
    texts = get_svg_texts(mg.draw(nn.MLP(3, [4, 4, 1])([1, 2, 3])))
    assert sum(bool(re.match(r"×[(\d]", text)) for text in texts) == 4


def test_edge_through_weight_has_no_label_or_arrowhead(each_graphviz):
    picture = mg.draw(build_two_layer_loss())
    assert "×0.155" not in get_svg_texts(picture)
    assert "w11 = 0.155" in get_svg_texts(picture)
    shapes_by_id = {group.id: group.shapes for group in picture._canvas.shape_groups}
    for i, edge in enumerate(get_scene(picture).edges):
        curve = shapes_by_id[f"e{i}"][0]
        assert (curve.arrow_tip is None) == (edge.weight_box is not None)


@pytest.mark.slow
def test_deep_recurrence_repeats_its_weight_beside_each_step():
    weight, state = Value(0.9, "w"), Value(0.5)
    for _ in range(70):
        state = (weight * state + 0.1).tanh()
    picture = mg.draw(state, level="values")
    assert count_svg_edges(picture) == 4 * 70
    assert get_svg_texts(picture).count("w = 0.9") == 69
