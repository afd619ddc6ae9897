"""Drawing graphs built from user-defined node classes."""

import pytest

import micrograd_fr as mg
from tests.drawing.helpers import get_svg_texts
from tests.drawing.models import SetNode, SlotsNode, make_scalar_mlp


def build_set_node_outputs():
    return make_scalar_mlp([3, 4, 2], SetNode)([1.0, -2.0, 0.5])


@pytest.mark.slow
def test_drawing_does_not_depend_on_set_order():
    # All the graphs are kept alive, so that their nodes have different addresses and hashes.
    graphs = [build_set_node_outputs() for _ in range(6)]
    assert len({mg.draw(outputs, level="neurons").svg for outputs in graphs}) == 1


@pytest.mark.slow
def test_repeated_operations_are_collapsed_in_user_defined_graph():
    texts = get_svg_texts(mg.draw(build_set_node_outputs(), level="layers"))
    assert "⊞ 4 × [tanh]" in texts


def test_explore_without_local_gradients_raises():
    with pytest.raises(TypeError, match="_local_grads"):
        mg.explore(build_set_node_outputs()[0])


def test_stored_local_gradients_are_drawn_and_explored(each_graphviz):
    y = SlotsNode(2.0) * SlotsNode(5.0)
    assert {"×5", "×2", "10"} <= set(get_svg_texts(mg.draw(y)))
    assert "∇ +5" in mg.explore(y).html


def test_cycle_raises():
    y = SlotsNode(2.0) * SlotsNode(5.0)
    y._children = (y,)
    with pytest.raises(ValueError, match="own ancestor"):
        mg.draw(y)
