"""The Playground on the user's `model`."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn
from micrograd_fr.widgets import Playground
from tests.widgets.playground.helpers import CLUSTERS, LABELS, UNSCALED_CLUSTERS, send_request


class SkipConnectionModel(nn.Module):
    def __init__(self):
        self.first = nn.Layer(2, 2)
        self.second = nn.Layer(2, 2)
        self.last = nn.Linear(4, 1)

    def forward(self, xs):
        xs = [x / 2 for x in xs]
        zs = self.first(xs)
        residuals = [a + b for a, b in zip(zs, self.second(zs))]
        return [self.last([*residuals, *xs])]


def test_training_leaves_original_model_unchanged():
    model = nn.TwoLayerTanh()
    playground = Playground(model=model)
    playground.step(3)
    assert model.w11.data == nn.TwoLayerTanh().w11.data != playground.model.w11.data


def test_selected_example_shows_models_deltas_and_weight_names():
    playground = Playground(model=nn.TwoLayerTanh())
    playground.step(3)
    send_request(playground, "select_example", 7)
    expected = playground.model.deltas(playground._session.X[7], playground._session.t[7])
    assert playground._frame["example"]["deltas"][2:] == pytest.approx(list(expected.values()))
    assert "w13" in playground._scene["weight_names"]


def test_rejected_setting_is_rolled_back():
    playground = Playground(UNSCALED_CLUSTERS, LABELS, model=nn.MLP(2, [3, 3]))
    assert "Standardise" in playground._scene["scaling_advice"]
    with pytest.raises(ValueError, match="3 outputs"):
        playground.data = "moons"
    send_request(playground, "set_setting", "moons", name="data")
    assert "3 outputs" in playground.message
    assert playground.data == playground._frame["settings"]["data"] == "own"


def test_diagram_has_every_weight_and_skip_connection():
    columns = Playground(model=SkipConnectionModel())._scene["columns"]
    assert list(map(len, columns)) == [2, 2, 2, 2, 1]
    boxes = [box for column in columns for box in column]
    weight_indices = [box["bias_index"] for box in boxes]
    weight_indices += [index for box in boxes for _, index in box["edges"]]
    assert sorted(index for index in weight_indices if index is not None) == list(range(17))
    assert boxes[6]["edges"] == [(2, None), (4, None)]
    assert [source for source, _ in boxes[8]["edges"]] == [6, 7, 0, 1]


def test_sigmoid_output_gets_targets_zero_and_one():
    names = np.where(LABELS, "dog", "cat")
    playground = Playground(CLUSTERS, names, model=nn.MLP(2, [4, 1], output=mg.sigmoid), lr=1)
    playground.step(30)
    assert mg.accuracy(playground.model, CLUSTERS, names == "dog") == 1
    playground.data = "moons"
    assert set(playground._session.t) == {0, 1}


def test_layer_of_17_neurons_is_rejected():
    with pytest.raises(ValueError, match="up to 16 neurons"):
        Playground(model=nn.MLP(2, [17, 1]))


class Preprocessing(nn.Module):
    def __init__(self, function):
        self.function = function

    def forward(self, xs):
        return self.function(*xs)


@pytest.mark.parametrize(
    ("first_module", "expected"),
    [
        (nn.Features("x1*x2", "x2^2", "sin(3*x1)"), ["x1*x2", "x2^2", "sin(3*x1)"]),
        (Preprocessing(lambda a, b: [b, a]), ["x2", "x1"]),
        (Preprocessing(lambda a, b: [b - a, -a, (a + b) / 2]), ["x2−x1", "−x1", "(x1+x2)/2"]),
        (nn.Standardise(UNSCALED_CLUSTERS), ["f(x1)", "f(x2)"]),
    ],
)
def test_inputs_are_named_by_their_formulas(first_module, expected):
    model = nn.Sequential(first_module, nn.MLP(len(expected), [2, 1]))
    assert Playground(model=model)._scene["input_names"] == expected


def test_penalty_omits_biases_whatever_their_names():
    class Model(nn.Module):
        def __init__(self):
            self.unbiased = [nn.Parameter(1.0), nn.Parameter(2.0)]
            self.b = nn.Parameter(3.0)

        def forward(self, xs):
            return [mg.dot(self.unbiased, xs, self.b)]

    playground = Playground(
        model=Model(),
        loss=lambda z, y: 0 * z,
        penalty="L2",
        penalty_rate=1,
        lr=0.5,
        batch_size=1000,
    )
    playground.step()
    assert playground._frame["weights"] == pytest.approx([0.5, 1.0, 3.0])
