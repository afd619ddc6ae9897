"""The positions of boxes and text."""

import copy
import pickle
import xml.etree.ElementTree as ET
from itertools import combinations

import pytest

import micrograd_fr as mg
from micrograd_fr import losses, nn
from micrograd_fr._utils.number_format import format_number
from tests.drawing.helpers import (
    get_svg_texts,
    get_text_coordinates,
)
from tests.drawing.models import (
    ROWS,
    MatrixModule,
    build_two_layer_loss,
)

DIRECTIONS_AND_AXES = [("LR", "y"), ("TB", "x")]


def copy_by_pickling(module):
    return pickle.loads(pickle.dumps(module))


@pytest.mark.parametrize(("direction", "axis"), DIRECTIONS_AND_AXES)
def test_expanded_neurons_are_in_order(each_graphviz, direction, axis):
    picture = mg.draw(nn.MLP(2, [2, 1])([1, 2]), direction=direction)
    coordinates = get_text_coordinates(picture, axis)
    assert coordinates["neuron 1"] < coordinates["neuron 2"]


@pytest.mark.slow
@pytest.mark.parametrize("copy_module", [copy.copy, copy.deepcopy, copy_by_pickling])
@pytest.mark.parametrize("build_module", [MatrixModule, lambda: nn.Layer(4, 3)])
@pytest.mark.parametrize(("direction", "axis"), DIRECTIONS_AND_AXES)
def test_copied_module_keeps_neuron_numbers_and_order(copy_module, build_module, direction, axis):
    outputs = copy_module(build_module())(ROWS[0])
    picture = mg.draw(losses.cross_entropy(outputs, 2), level="neurons", direction=direction)
    coordinates = get_text_coordinates(picture, axis)
    positions = [
        coordinates[f"z{j} = {format_number(output.data)}"]
        for j, output in enumerate(outputs, start=1)
    ]
    assert positions == sorted(positions)
    assert "neuron 3" in get_svg_texts(mg.draw(outputs[2]))


def test_direction_changes_aspect_ratio(each_graphviz):
    horizontal = ET.fromstring(mg.draw(build_two_layer_loss(), direction="LR").svg)
    vertical = ET.fromstring(mg.draw(build_two_layer_loss(), direction="TB").svg)
    assert int(horizontal.get("width")) > int(vertical.get("width"))
    assert int(horizontal.get("height")) < int(vertical.get("height"))


@pytest.mark.slow
@pytest.mark.browser
@pytest.mark.parametrize("epochs", [0, 2000])
@pytest.mark.parametrize("x", [[1.234, -2.567], [-0.001234, 12.34]])
def test_two_layer_network_fits_notebook_without_overlapping_text(page, epochs, x):
    model = nn.TwoLayerTanh()
    mg.fit(model, *mg.datasets.xor(40), epochs=epochs)
    loss = model.loss(x, -1)
    loss.backward()
    page.set_content(mg.draw(loss).svg)
    width = int(page.get_attribute("svg", "width"))
    height = int(page.get_attribute("svg", "height"))
    assert height < width
    displayed_font_size = 12 * min(1, 1000 / width)
    assert displayed_font_size >= 10
    text_bounds = page.eval_on_selector_all(
        "text", "elements => elements.map(element => element.getBoundingClientRect().toJSON())"
    )
    for a, b in combinations(text_bounds, 2):
        assert (
            a["right"] <= b["left"]
            or b["right"] <= a["left"]
            or a["bottom"] <= b["top"]
            or b["bottom"] <= a["top"]
        )
