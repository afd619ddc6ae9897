"""Replacing numbers by blanks with hide=."""

import re

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from tests.drawing.helpers import (
    get_svg_texts,
)
from tests.drawing.models import build_classifier_loss, build_two_layer_loss


def render_worksheet(weight_value, quantities):
    """Return the SVG and DOT source of a graph in which `quantities` and the weight are hidden."""
    weight = Value(weight_value, "w")
    y = (Value(1.5, "x") * weight).tanh() * 3
    y.backward()
    picture = mg.draw(y, hide=[*quantities, weight])
    return picture.svg + picture.dot.source


def test_output_does_not_depend_on_hidden_numbers(each_graphviz):
    quantities = ["values", "slopes", "gradients"]
    worksheet = render_worksheet(0.3, quantities)
    assert render_worksheet(-0.81234567, quantities) == worksheet
    assert "x = 1.5" in worksheet


def test_hiding_gradients_keeps_values(each_graphviz):
    worksheet = render_worksheet(0.3, ["gradients"])
    assert "1.27" in worksheet
    assert not re.search("∇ [+−]", worksheet)


@pytest.mark.slow
def test_worksheet_expands_layers_to_show_weights():
    _, loss = build_classifier_loss()
    assert "w83⁽²⁾" in mg.draw(loss, hide=["values"]).svg


def test_node_is_hidden_by_name(each_graphviz):
    assert "δ1 ______" in get_svg_texts(mg.draw(build_two_layer_loss(), hide=["a1"]))


def test_gradients_between_modules_are_hidden(each_graphviz):
    picture = mg.draw(nn.MLP(2, [2, 1]), [1, 2], 1, hide=["gradients"])
    assert "δ ← ____________" in get_svg_texts(picture)


def test_unknown_entry_raises():
    with pytest.raises(ValueError, match="hide accepts"):
        mg.draw(build_two_layer_loss(), hide=["value"])
