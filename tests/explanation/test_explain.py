"""The equations and the numbers that mg.explain derives."""

import math

import pytest
from hypothesis import given

import micrograd_fr as mg
from micrograd_fr import Value, nn, testing
from micrograd_fr._utils.number_format import format_number
from tests.drawing.models import build_classifier_loss


def test_two_layer_network_gives_course_formulas():
    nodes = nn.TwoLayerTanh().nodes([0.5, -2.0], 1)
    explanation = mg.explain(nodes["L"], nodes["w11"])
    text = str(explanation)
    assert text.startswith("∂L/∂w11 = ∂L/∂ŷ · ∂ŷ/∂a3 · ∂a3/∂z1 · ∂z1/∂a1 · ∂a1/∂w11\n")
    assert "δ3 = ∂L/∂a3 = 2(ŷ − y)(1 − ŷ²) = " in text
    assert "δ1 = ∂L/∂a1 = δ3·w13·(1 − z1²) = " in text
    assert "∂L/∂w11 = δ1·x1 = " in text
    assert r"\frac{\partial L}{\partial w_{11}}" in explanation.latex
    assert "∂L/∂w13 = δ3·z1 = " in str(mg.explain(nodes["L"], nodes["w13"]))


@given(testing.expressions(max_steps=4))
def test_total_and_displayed_terms_match_backward(f):
    xs = [Value(x, f"x{index}") for index, x in enumerate(f.point)]
    y = f(*xs)
    explanation = mg.explain(y, xs[0])
    assert xs[0].grad == 0
    y.backward()
    assert explanation.total == xs[0].grad
    main_equation = str(explanation).split("\nwhere")[0].split("\ntoo many")[0]
    numeric_step = " ".join(main_equation.split()).split("= ")[-2]
    if "×" in numeric_step and "…" not in numeric_step:
        source = numeric_step.strip().replace("×", "*").replace("−", "-")
        terms = [eval(term) for term in source.split(" + ")]
        assert sum(terms) == pytest.approx(xs[0].grad, abs=5e-3 * sum(map(abs, terms)))


def test_product_lists_numbers_in_same_order_as_symbols():
    a, b = Value(1.5, "a"), Value(-0.4, "b")
    assert "y = a·b = 1.5·(−0.4) = −0.6" in str(mg.explain(a * b))
    assert "y = 3·a = 3·1.5 = 4.5" in str(mg.explain(a * 3))


def test_exponentially_many_paths_are_factored():
    y = x = Value(1.0, "x")
    for _ in range(3000):
        y = (y + y) / 2
    explanation = mg.explain(y, x)
    assert explanation.total == 1
    assert "∂y/∂u2 = ∂y/∂u4·0.5 + ∂y/∂u4·0.5" in str(explanation)
    assert len(str(explanation)) < 3000


def test_total_is_correct_for_degenerate_graphs_and_primitives():
    x = Value(2.0, "$x_{1}$ \\")
    assert mg.explain(x, x).total == 1
    assert mg.explain(Value(1) * 2, x).total == 0
    assert mg.explain((-x).relu() ** 0.5, x).total == 0
    assert mg.explain(mg.primitive(math.sinh, math.cosh)(x), x).total == math.cosh(2)


def test_stale_graph_raises():
    x = Value(2.0)
    y = x * x
    x.data = 5
    with pytest.raises(ArithmeticError, match="has changed"):
        mg.explain(y, x)


def test_answer_key_lists_every_value_and_gradient():
    nodes = nn.TwoLayerTanh().nodes([1, -2], 1)
    answer_key = str(mg.explain(nodes["L"]))
    nodes["L"].backward()
    equations = [line.split(" = ") for line in answer_key.splitlines()]
    results = {steps[0].strip(): steps[-1] for steps in equations}
    for name, node in nodes.items():
        gradient_symbol = "δ" + name[1:] if name[0] == "a" else f"∂L/∂{name}"
        assert results[gradient_symbol] == format_number(node.grad, 4)
        expected_data = format_number(node.data, 4)
        assert f"{name} = {expected_data}" in answer_key or results[name] == expected_data


def test_answer_key_rejects_large_graph():
    _, loss = build_classifier_loss(50)
    with pytest.raises(ValueError, match="at most 1,000 values"):
        mg.explain(loss)
