"""Drawing one part of a graph with focus=."""

import re

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn
from micrograd_fr._utils.number_format import format_number
from tests.drawing.helpers import get_svg_texts, get_texts, parse_number
from tests.drawing.models import ROWS, build_classifier_loss, build_two_layer_loss


def test_radius_limits_neighbors_of_focused_node(each_graphviz):
    texts = get_svg_texts(mg.draw(build_two_layer_loss(), focus="z1", radius=1))
    names = [text.split(" = ")[0] for text in texts if re.match(r"\w\d = ", text)]
    assert names == ["a1", "z1", "a3"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [None, "neuron 3", "layer 1, neuron 3", "a3(1)", "neurone 3"])
def test_focused_neuron_shows_its_weights_inputs_and_sum(name):
    model, loss = build_classifier_loss()
    neuron = model.layers[0].neurons[2]
    texts = get_svg_texts(mg.draw(loss, focus=name or neuron, example=3, digits=6))
    values = dict(text.replace("−", "-").split(" = ")[:2] for text in texts if " = " in text)
    for i, (weight, x) in enumerate(zip(neuron.w, ROWS[3]), start=1):
        assert float(values[f"w{i}3⁽¹⁾"]) == pytest.approx(weight.data, rel=1e-5)
        assert float(values[f"x{i}"]) == pytest.approx(x, rel=1e-5)
    assert float(values["w03⁽¹⁾"]) == pytest.approx(neuron.b.data, rel=1e-5)
    assert format_number(neuron.weight[0] @ ROWS[3] + neuron.b.data, 6) in texts


def test_example_index_out_of_range_raises():
    model, loss = build_classifier_loss()
    with pytest.raises(ValueError, match="has 20 examples"):
        mg.draw(loss, focus=model.layers[0].neurons[2], example=20)


def test_focus_on_module_outside_graph_raises():
    _, loss = build_classifier_loss()
    with pytest.raises(ValueError, match="not in this graph"):
        mg.draw(loss, focus=nn.Neuron(4))


@pytest.mark.slow
def test_wide_neuron_shows_inputs_in_weight_boxes():
    output = nn.MLP(64, [3, 1])(list(range(64)))
    assert "× x64 = 63" in get_svg_texts(mg.draw(output, focus="neuron 2"))


def test_very_wide_neuron_shows_terms_that_add_up_to_its_sum():
    layer = nn.Layer(784, 2)
    x = np.random.default_rng(0).normal(size=784)
    texts = get_texts(mg.draw(layer(x), focus=layer.neurons[1], digits=12))
    assert "⊞ 772 smaller terms" in texts
    *weights, bias = [parse_number(text) for text in texts if re.match(r"w\d", text)]
    inputs = [parse_number(text) for text in texts if text.startswith("× x")]
    (remainder,) = [parse_number(text) for text in texts if text.startswith("Σ w·x = ")]
    expected = layer.weight.data[1] @ x + layer.bias.data[1]
    assert np.dot(weights, inputs) + bias + remainder == pytest.approx(expected)


def test_inputs_of_a_convolution_are_named_by_position():
    image = np.arange(98).reshape(7, 7, 2)
    outputs = nn.Conv2D(3, 2, 1, stride=2)(image)
    texts = get_texts(mg.draw(outputs, focus="layer 1 [1, 2] neuron 1"))
    indices = [(2 + i, 4 + j, channel) for i, j, channel in np.ndindex(3, 3, 2)]
    expected = [f"x{list(index)} = {image[index]}" for index in indices]
    assert [text for text in texts if text.startswith("x[")] == expected
