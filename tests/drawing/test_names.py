"""A node has one name in drawings, the explorer, `explain`, `focus=` and `hide=`."""

import re

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from tests.drawing.helpers import get_boxes, get_texts, get_title
from tests.drawing.models import build_classifier_loss, build_two_layer_loss


def build_unlabeled_graph():
    a, b = Value(2), Value(3, "u2")
    return (a * b + (b - a)).tanh() / a


def build_small_batch():
    model = nn.MLP(1, [2, 1])
    return sum((model([x]) - 1) ** 2 for x in (1, 2)) / 2


def build_recurrent_batch():
    layer = nn.Layer(1, 1)
    return sum(layer(layer([x])) ** 2 for x in (1, 2))


def build_convolution():
    return mg.total(y for (y,) in nn.Conv1D(2, 1, 1)([[1], [2], [3]]))


@pytest.mark.parametrize(
    "build_graph",
    [
        build_unlabeled_graph,
        build_two_layer_loss,
        build_small_batch,
        build_recurrent_batch,
        build_convolution,
    ],
)
def test_every_tool_uses_the_names_of_the_worksheet(build_graph):
    y = build_graph()
    boxes = get_boxes(mg.draw(y, hide=["values", "slopes", "gradients"]))
    names = {get_title(box).split(" = ")[0] for box in boxes}
    assert len(names) == len(mg.topological_order(y))
    answer_key = str(mg.explain(y))
    page = mg.explore(y).html
    for name in names:
        assert re.search(rf"(?m)(^|,) +{re.escape(name)} = ", answer_key)
        assert f'["{name}",' in page
        assert any(text.startswith(f"{name} = ") for text in get_texts(mg.draw(y, focus=name)))
        assert get_texts(mg.draw(y, hide=[name])) != get_texts(mg.draw(y))


def test_name_from_explain_selects_its_example():
    _, loss = build_classifier_loss(4)
    by_index = get_texts(mg.draw(loss, focus="u1[2]", radius=0))
    by_option = get_texts(mg.draw(loss, focus="u1", example=2, radius=0))
    assert [re.sub(r"\[2\]", "", text) for text in by_index] == by_option


def test_delta_name_hides_only_that_gradient():
    texts = get_texts(mg.draw(build_two_layer_loss(), hide=["δ3"]))
    assert [text for text in texts if "_" in text] == ["δ3 ______"]


def test_answer_key_calls_a_non_finite_gradient_undefined():
    answer_key = str(mg.explain(Value(-1.0, "x").relu().sqrt()))
    assert "∂y/∂u1 = undefined" in answer_key
    assert "nan" not in answer_key
