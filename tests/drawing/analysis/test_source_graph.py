"""Several outputs, stale values and accumulated gradients."""

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, losses, nn
from tests.drawing.helpers import (
    get_boxes,
    get_svg_texts,
    get_title,
)
from tests.drawing.models import ROWS, build_classifier_loss


def test_list_of_outputs_is_drawn_as_one_graph(each_graphviz):
    x = Value(2.0, "x")
    assert {"u1 = sin", "u2 = cos", "x = 2"} <= set(get_svg_texts(mg.draw([x.sin(), x.cos()])))


def test_output_that_is_not_a_node_raises():
    with pytest.raises(TypeError, match="got str"):
        mg.draw([Value(2.0), "y"])


def test_gradients_are_shown_only_after_backward(each_graphviz):
    y = Value(-1.0).relu()
    assert not any("∇" in text for text in get_svg_texts(mg.draw(y)))
    y.backward()
    assert "∇ 0" in get_svg_texts(mg.draw(y))
    assert not any("∇" in text for text in get_svg_texts(mg.draw(y * 2)))


def test_assigning_leaf_data_marks_graph_stale(each_graphviz):
    x = Value(3.0)
    y = x * x
    assert "dasharray" not in mg.draw(y).svg
    x.data = 10
    assert "dasharray" in mg.draw(y).svg
    assert any("stale" in text for text in get_svg_texts(mg.draw(y)))


def test_only_descendants_of_changed_leaf_are_stale(each_graphviz):
    x = Value(1.0)
    y = (x * 2).tanh() + Value(2.0).sin()
    x.data = 3
    assert mg.draw(y).svg.count("dasharray") == 3


def test_sampling_finds_stale_groups_in_large_graph():
    model, loss = build_classifier_loss(200)
    model.layers[1].neurons[0].b.data += 1
    stale_titles = {get_title(box) for box in get_boxes(mg.draw(loss, level="layers")) if box.stale}
    assert {"⊞ 3 neurons", "L = s200 / 200"} <= stale_titles
    assert "⊞ 8 neurons" not in stale_titles


def test_backward_from_another_root_adds_warning(each_graphviz):
    square = Value(2.0) ** 2
    y = square + 1
    y.backward()
    assert "other calls" not in mg.draw(y).svg
    (square * 10).backward()
    assert "other calls" in mg.draw(y).svg


@pytest.mark.slow
@pytest.mark.parametrize("row_count", [20, 1000])
def test_repeated_backward_adds_warning_to_collapsed_graph(row_count):
    model = nn.MLP(4, [8, 3])
    loss = sum(losses.cross_entropy(model(ROWS[i % 200]), i % 3) for i in range(row_count))
    loss.backward()
    assert "other calls" not in mg.draw(loss).svg
    loss.backward()
    assert "other calls" in mg.draw(loss).svg
