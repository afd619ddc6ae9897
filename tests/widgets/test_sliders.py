import base64
import threading
from functools import partial
from typing import TYPE_CHECKING

import pytest

import micrograd_fr as mg
from micrograd_fr import nn, widgets

if TYPE_CHECKING:
    from micrograd_fr import Value


def test_moving_weight_slider_leaves_model_unchanged():
    model = nn.TwoLayerTanh()
    initial_weights = [p.data for p in model.parameters()]
    widget = widgets.sliders(model.loss, x=[1, -2], y=1, ranges={"y": (-1, 1)})
    names = [name for name, _, _ in widget.controls]
    assert sorted(names) == sorted(["x1", "x2", "y", *model.weights])
    widget.numbers = [0.5 if name == "w13" else x for name, x in zip(names, widget.numbers)]
    assert "w13 = 0.5<" in widget.svg
    assert [p.data for p in model.parameters()] == initial_weights
    assert all(p.grad == 0 for p in model.parameters())


def test_range_for_unknown_slider_is_rejected():
    with pytest.raises(ValueError, match="ranges"):
        widgets.sliders(lambda x: x * x, 1.0, ranges={"z": (0, 1)})


def test_string_argument_is_rejected():
    with pytest.raises(TypeError, match="real number"):
        widgets.sliders(lambda x: x * x, "one")


def test_primitive_is_accepted_as_function():
    assert "∇ +6" in widgets.sliders(mg.primitive(lambda x: x * x, lambda x: 2 * x), 3).svg


def test_annotations_are_not_evaluated():
    def square(x: Value) -> Value:
        return x * x

    assert "∇ +6" in widgets.sliders(square, 3).svg


def test_default_range_scales_with_initial_value():
    controls = widgets.sliders(lambda a, b, c: a * b * c, 0.001, 1, 400).controls
    assert [high for _, _, high in controls] == [0.003, 3, 800]


def test_nested_arguments_keep_their_shape():
    widget = widgets.sliders(lambda W: W[0][1] * W[1][0], [[1, 2], [3, 4]])
    assert "W1_2 = 2<" in widget.svg


GLOBAL_MODEL = nn.TwoLayerTanh()


def compute_global_loss(x):
    return GLOBAL_MODEL.loss([x, 2], 1)


def make_recursive_closure(model):
    def compute_loss(x, depth=1):
        return compute_loss(x, depth - 1) if depth else model.loss([x, 2], 1)

    return compute_loss


class Holder:
    def __init__(self, model):
        self.models = {"main": model}
        self.lock = threading.Lock()  # cannot be copied

    def compute_loss(self, x):
        return self.models["main"].loss([x, 2], 1)


@pytest.mark.parametrize(
    "f",
    [
        compute_global_loss,
        lambda x: compute_global_loss(x) + 0,
        lambda x, model=GLOBAL_MODEL: model.loss([x, 2], 1),
        make_recursive_closure(GLOBAL_MODEL),
        Holder(GLOBAL_MODEL).compute_loss,
        partial(lambda model, x: model.loss([x, 2], 1), GLOBAL_MODEL),
    ],
)
def test_user_weights_are_unchanged_even_during_redraw(f):
    initial_weight = GLOBAL_MODEL.w13.data
    observed_weights = []
    widget = widgets.sliders(f, 1)
    widget.observe(lambda _: observed_weights.append(GLOBAL_MODEL.w13.data), "svg")
    names = [name for name, _, _ in widget.controls]
    widget.numbers = [0.5 if name == "w13" else x for name, x in zip(names, widget.numbers)]
    assert "w13 = 0.5<" in widget.svg
    assert observed_weights == [initial_weight]


def test_branch_follows_weight_slider():
    w = nn.Parameter(1.0, "w")
    widget = widgets.sliders(lambda x: x * w if w > 0 else x * w * 7, 2)
    widget.numbers = [2, -1]
    assert "−14" in widget.svg


def test_weight_that_cannot_be_copied_gets_no_slider():
    class Constants:
        w = nn.Parameter(1.0, "w")

    widget = widgets.sliders(lambda x: x * Constants.w, 2)
    assert [name for name, _, _ in widget.controls] == ["x"]


def test_notice_appears_when_model_changes():
    model = nn.TwoLayerTanh()
    widget = widgets.sliders(model.loss, x=[1, -2], y=1)
    widget._update_notice()
    assert widget.notice == ""
    model.w11 = 3
    widget._update_notice()
    assert "have changed" in widget.notice


def test_saved_output_has_image_of_drawing():
    widget = widgets.sliders(lambda x: x * x, 3)
    data, _ = widget._repr_mimebundle_()
    assert base64.b64encode(widget.svg.encode()).decode() in data["text/html"]
    assert "application/vnd.jupyter.widget-view+json" in data
