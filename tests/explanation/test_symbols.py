"""The names that mg.explain gives to nodes."""

import re

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from tests.drawing.models import build_recurrence
from tests.explanation.samples import generate_explanations


@pytest.mark.parametrize(
    ("label", "latex"), [("x1", "x_{1}"), ("x_1", "x_{1}"), ("w1_12", "w_{1,12}")]
)
def test_label_digits_become_subscript(label, latex):
    x = Value(1.5, label)
    assert rf"\partial {latex}" in mg.explain(x.tanh(), x).latex


def test_latex_special_characters_in_label_are_escaped():
    x = Value(2.0, "$x_{1}$ \\")
    assert r"{\$}\text{x}{\_}{\{}\text{1}{\}}{\$}\text{ }{\backslash}" in mg.explain(x * 3, x).latex


def test_every_symbol_is_defined_once():
    symbol_pattern = r"\b[awxzuδ]\d+(?:_\d+)?(?:⁽\S+?⁾)?(?:\[\d+\])?"
    for text in map(str, generate_explanations()):
        defined_symbols = re.findall(rf"(?m)(?:^ *|,  )({symbol_pattern}) = ", text)
        assert len(defined_symbols) == len(set(defined_symbols))
        used_symbols = set(re.findall(symbol_pattern, text)) - {"w0"}  # from "w0j" in a remark
        assert used_symbols <= set(defined_symbols)


def test_mlp_uses_course_notation():
    model = nn.MLP(2, [2, 1], mg.sigmoid)
    text = str(mg.explain((model([1.5, 2]) - 1) ** 2, model.layers[0].neurons[1].w[0]))
    assert "∂L/∂w12⁽¹⁾ = δ2⁽¹⁾·x1 = " in text
    assert "δ2⁽¹⁾ = ∂L/∂a2⁽¹⁾ = δ1⁽²⁾·w21⁽²⁾·z2⁽¹⁾·(1 − z2⁽¹⁾)" in text


def test_recurrent_input_is_indexed_by_time_step():
    layer, loss = build_recurrence()
    assert "δ1[0]·x1[0] + δ1[1]·x1[1]" in str(mg.explain(loss, layer.neurons[0].w[0]))
