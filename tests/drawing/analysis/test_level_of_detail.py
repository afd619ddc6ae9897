"""The level of detail, chosen automatically or with level=."""

import numpy as np
import pytest
from hypothesis import given

import micrograd_fr as mg
from micrograd_fr import Value, losses, nn, testing
from tests.drawing.helpers import (
    count_svg_boxes,
    count_svg_edges,
    get_svg_texts,
)
from tests.drawing.models import build_logistic_map, build_two_layer_loss


def build_deep_chain():
    return build_logistic_map(3000)


def build_batch_loss():
    model = nn.MLP(2, [16, 16, 1])
    return sum(losses.squared_error(model(x), t) for x, t in zip(*mg.datasets.xor(50))) / 50


def build_random_graph():
    rng = np.random.default_rng(0)
    nodes = [Value(0.1 * i) for i in range(30)]
    for _ in range(3000):
        i, j = rng.integers(len(nodes), size=2)
        nodes.append((nodes[i] * nodes[j] + nodes[-1]).sin())
    return nodes[-1]


def build_long_sum():
    return sum(Value(i) for i in range(1200))


def build_wide_network_loss():
    return losses.cross_entropy(nn.MLP(64, [30, 10])([0.5] * 64), 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build_graph", "expected_title"),
    [
        (build_deep_chain, "⊞ the steps between"),
        (build_random_graph, "⊞ the steps between"),
        (build_batch_loss, "⊞ other examples: 49"),
        (build_long_sum, "⊞ other terms: 1,199"),
        (build_wide_network_loss, "⊞ 30 neurons"),
    ],
)
def test_large_graph_is_collapsed_to_readable_size(build_graph, expected_title):
    y = build_graph()
    y.backward()
    picture = mg.draw(y)
    assert expected_title in get_svg_texts(picture)
    assert count_svg_boxes(picture) <= 60
    with pytest.raises(ValueError, match=r"limit of 400 node boxes.*focus="):
        mg.draw(y, level="values")


@pytest.mark.slow
@given(testing.expressions(max_steps=5))
def test_values_level_draws_every_node_and_edge(expression):
    y = expression(*map(Value, expression.point))
    nodes = mg.topological_order(y)
    picture = mg.draw(y, level="values")
    assert count_svg_boxes(picture) == len(nodes)
    assert count_svg_edges(picture) == sum(len(node.parents) for node in nodes)


@pytest.mark.parametrize(
    ("level", "expected_title"), [("neurons", "⊞ neuron 3"), ("layers", "⊞ 2 neurons")]
)
def test_level_selects_collapsed_groups(each_graphviz, level, expected_title):
    assert expected_title in get_svg_texts(mg.draw(build_two_layer_loss(), level=level))


@pytest.mark.parametrize(
    ("option", "value"), [("level", "all"), ("focus", "z9"), ("direction", "up"), ("lang", "de")]
)
def test_invalid_option_is_named_in_error(option, value):
    with pytest.raises(ValueError, match=option):
        mg.draw(build_two_layer_loss(), **{option: value})
