"""Drawings of models, with and without an example."""

import numpy as np

import micrograd_fr as mg
from micrograd_fr import nn
from tests.drawing.helpers import (
    count_svg_edges,
    get_scene,
    get_svg_texts,
    get_title,
)


class ResidualNetwork(nn.Module):
    def __init__(self):
        self.first = nn.Layer(2, 3)
        self.inner = nn.Layer(3, 3)

    def forward(self, xs):
        zs = self.first(xs)
        return [a + b for a, b in zip(zs, self.inner(zs))]


class ResidualBlock(nn.Module):
    def __init__(self):
        self.inner = nn.Layer(2, 2)

    def forward(self, xs):
        return [a + b for a, b in zip(xs, self.inner(xs))]


def test_small_mlp_shows_each_weight(each_graphviz):
    model = nn.TwoLayerTanh()
    model.w13 = 0.75
    assert "w13 = 0.75" in get_svg_texts(mg.draw(model))


def test_sequential_model_shows_each_module(each_graphviz):
    model = nn.Sequential(nn.Conv1D(3, 1, 2), nn.Flatten(), nn.Linear(4, 1))
    expected = {"Conv1D(3, 1, 2, stride=1)", "Flatten()", "Linear(4, 1)"}
    assert expected <= set(get_svg_texts(mg.draw(model)))


def test_skip_connection_is_found_without_example(each_graphviz):
    picture = mg.draw(ResidualNetwork())
    assert "+" in get_svg_texts(picture)
    assert count_svg_edges(picture) == 5


def test_addition_sends_same_gradient_to_both_branches(each_graphviz):
    texts = get_svg_texts(mg.draw(ResidualNetwork(), [1, 2], [0, 0, 0]))
    deltas = [text for text in texts if "δ ←" in text]
    assert deltas[2] == deltas[3] == deltas[4]


def test_skip_connection_starts_from_previous_addition():
    model = nn.Sequential(ResidualBlock(), ResidualBlock(), ResidualBlock())
    scene = get_scene(mg.draw(model, [1, 2], [0, 0]))
    additions = [box for box in scene.boxes if get_title(box) == "+"]
    sources = [[edge.source for edge in scene.edges if edge.target is box] for box in additions]
    assert list(map(len, sources)) == [2, 2, 2]
    assert additions[0] in sources[1]
    assert additions[1] in sources[2]


def test_edges_show_activations_and_gradients_without_modifying_model(each_graphviz):
    model = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 1))
    W1, b1, W2, b2 = model.state_dict().values()
    expected_z = np.tanh(W1 @ [1, -2] + b1)
    expected_delta = 2 * (W2 @ expected_z + b2 - 1) @ W2
    texts = [text.replace("−", "-") for text in get_svg_texts(mg.draw(model, [1, -2], 1))]
    assert "z → ({:.3g}, {:.3g})".format(*expected_z) in texts
    assert "δ ← ({:.3g}, {:.3g})".format(*expected_delta) in texts
    assert all(parameter.grad == 0 for parameter in model.parameters())
    assert "forward" not in vars(model[0])


def test_elementwise_module_on_an_image_is_one_box():
    modules = nn.Conv2D(3, 1, 1), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten(), nn.Linear(169, 1)
    scene = get_scene(mg.draw(nn.Sequential(*modules), np.ones((28, 28, 1)), 1))
    titles = [get_title(box).partition("(")[0] for box in scene.boxes]
    assert titles == ["x", "Conv2D", "ReLU", "MaxPool2D", "Flatten", "Linear", "squared_error"]
