"""The names and numbers in node boxes."""

import math

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from micrograd_fr._utils.number_format import format_number
from tests.drawing.helpers import get_svg_texts, get_texts
from tests.drawing.models import MatrixModule, build_two_layer_loss


def test_two_layer_network_uses_course_notation(each_graphviz):
    model = nn.TwoLayerTanh()
    texts = get_svg_texts(mg.draw(build_two_layer_loss()))
    for name, delta in model.deltas([1.0, -2.0], 1).items():
        assert f"{name} {delta:+.3g}".replace("-", "−") in texts
    for name in [*model.weights, "x1", "a1", "z2", "ŷ", "L"]:
        assert any(text.startswith(f"{name} = ") for text in texts)
    assert {"neuron 1", "neuron 3", "layer 1", "layer 2"} <= set(texts)


def test_parameter_is_named_after_its_attribute(each_graphviz):
    model = MatrixModule()
    assert model.W[1][2].name == "W[1, 2]"
    assert "gain = 2" in get_svg_texts(mg.draw(model.gain * 3))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (1234, "1234"),
        (2025, "2025"),
        (0.1234, "0.1234"),
        (1.15 * 1.15, "1.3225"),
        (1 / 3, "0.333"),
        (12345.678, "12346"),
        (1e9 + 1, "1000000001"),
        (2.0000001, "2.00"),
        (-1e-5, "−1e-05"),
    ],
)
def test_short_numbers_are_exact_and_others_are_rounded(value, expected):
    assert format_number(value) == expected


def test_operand_has_enough_digits_to_reproduce_result(each_graphviz):
    assert "u1 = 2.000123" in get_svg_texts(mg.draw(Value(2.000123456789) - Value(2)))


def test_digits_option_sets_precision(each_graphviz):
    assert "0.333333" in get_svg_texts(mg.draw(Value(1) / 3, digits=6))


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda a, b: b - a, "y = b − a"),
        (lambda a, b: b / a, "y = b / a"),
        (lambda a, b: b**a, "y = b ** a"),
        (lambda a, b: 1 - a, "y = 1 − a"),
        (lambda a, b: a * math.pi, "y = a × 3.14159"),
        (lambda a, b: mg.dot([a, b], [3.0, -4.0]), "y = a·3 + b·(−4)"),
        (lambda a, b: mg.dot([a, b], [a, b]), "y = a·a + b·b"),
        (lambda a, b: mg.total([a, 5]), "y = Σ(a, 5)"),
        (lambda a, b: mg.where(b, a, 7), "y = where(b, a, 7)"),
        (lambda a, b: mg.losses.cross_entropy([a, b], 0), "y = logsumexp(0, u1)"),
        (lambda a, b: mg.logsumexp([a, b, a, b, 0]), "y = logsumexp(…, 0)"),
    ],
)
def test_box_shows_operand_order_and_constants(build, expected):
    assert expected in get_texts(mg.draw(build(Value(2, "a"), Value(3, "b")), digits=6))
