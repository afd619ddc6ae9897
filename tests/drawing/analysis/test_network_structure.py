"""Drawings find the layers and examples of a model, for any loss and any batch."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import Value, losses, nn
from tests.drawing.helpers import (
    get_boxes,
    get_scene,
    get_svg_texts,
    get_title,
)
from tests.drawing.models import ROWS, build_recurrence, make_scalar_mlp


def average_in_loop(terms):
    mean = Value(0.0)
    for term in terms:
        mean = mean + term / len(terms)
    return mean


REDUCTIONS = [
    lambda terms: sum(terms) / len(terms),
    lambda terms: mg.total(terms) * (1 / len(terms)),
    lambda terms: np.mean(terms),
    lambda terms: mg.sqrt(mg.total(terms[:2]) / 2 + mg.total([*terms[2:], 1.0])),
    average_in_loop,
]
# Each returns the loss terms of the example with row index i.
LOSS_FUNCTIONS = [
    lambda outputs, i: [losses.cross_entropy(outputs, i % len(outputs))],
    lambda outputs, i: [losses.cross_entropy(outputs, np.eye(len(outputs))[i % len(outputs)])],
    lambda outputs, i: [losses.squared_error(outputs, [i] * len(outputs))],
    lambda outputs, i: [(y - i) ** 2 for y in outputs],
    lambda outputs, i: [losses.hinge(outputs, [(-1) ** i] * len(outputs))],
    lambda outputs, i: [mg.total([y * y for y in mg.softmax(outputs)])],
]
PENALTIES = [
    None,
    lambda weights: sum(weight * weight for weight in weights),
    lambda weights: mg.sqrt(mg.dot(weights, weights)),
]
ACTIVATIONS = [
    mg.tanh,
    mg.relu,
    mg.leaky_relu,
    lambda a: a * mg.sigmoid(a),
    lambda a: mg.sin(3 * a),
]


@pytest.mark.slow
@given(
    input_count=st.integers(4, 6),
    sizes=st.lists(st.integers(2, 7), min_size=1, max_size=3),
    row_count=st.integers(1, 9),
    activation=st.sampled_from(ACTIVATIONS),
    loss_function=st.sampled_from(LOSS_FUNCTIONS),
    reduction=st.sampled_from(REDUCTIONS),
    penalty=st.sampled_from(PENALTIES),
    standardize=st.booleans(),
)
def test_drawn_counts_match_model_and_batch(
    input_count, sizes, row_count, activation, loss_function, reduction, penalty, standardize
):
    X = np.random.default_rng(0).normal(size=(9, input_count))
    mlp = nn.MLP(input_count, sizes, activation)
    model = nn.Sequential(nn.Standardise(X), mlp) if standardize else mlp
    loss = reduction([term for i in range(row_count) for term in loss_function(model(X[i]), i)])
    if penalty:
        loss = loss + 0.01 * penalty(mlp.parameters())

    texts = [line.text for box in get_boxes(mg.draw(loss, level="layers")) for line in box.lines]

    expected_sizes = [f"⊞ {size} neurons" for size in sizes]
    expected_layers = [f"layer {i + 1}" for i in range(len(sizes))]
    expected_others = [f"⊞ other examples: {row_count - 1}"] if row_count > 1 else []
    assert [text for text in texts if text.endswith("neurons")] == expected_sizes
    assert [text for text in texts if text.startswith("layer")] == expected_layers
    assert [text for text in texts if "other" in text] == expected_others
    assert standardize or f"⊞ {input_count} inputs" in texts
    assert any("penalty" in text for text in texts) == bool(penalty)


@pytest.mark.parametrize("weight_class", [Value, nn.Parameter])
@pytest.mark.parametrize("input_class", [Value, float])
def test_graph_without_modules_is_collapsed_but_gets_no_role(weight_class, input_class):
    forward = make_scalar_mlp([3, 4, 5, 1], weight_class)
    outputs = [forward([input_class(x) for x in row[:3].tolist()])[0] for row in ROWS[:7]]
    loss = sum((y - 1) ** 2 for y in outputs)
    texts = [line.text for box in get_boxes(mg.draw(loss, level="layers")) for line in box.lines]
    assert {"⊞ 4 × [tanh]", "⊞ 5 × [tanh]", "⊞ other terms: 6"} <= set(texts)
    assert not any(role in text for text in texts for role in ("neuron", "layer", "example"))


@pytest.mark.slow
def test_penalty_is_collapsed_and_network_stays_expanded():
    model = nn.TwoLayerTanh()
    mean = sum(model.loss(x, t) for x, t in zip(*mg.datasets.xor(20))) / 20
    penalty = sum(weight * weight for weight in model.parameters())
    texts = get_svg_texts(mg.draw(mean + 0.01 * penalty))
    assert {"⊞ other examples: 19", "⊞ penalty on 9 weights", "neuron 3"} <= set(texts)


@pytest.mark.slow
def test_recurrence_is_drawn_as_indexed_calls_of_one_layer():
    _, loss = build_recurrence()
    titles = [text for text in get_svg_texts(mg.draw(loss)) if text.startswith("layer")]
    assert titles == [f"layer 1 [{step}]" for step in range(6)]


def test_each_recurrent_step_has_edge_from_previous_step():
    _, loss = build_recurrence()
    edges = [
        (edge.source.lines[1].text, edge.target.lines[1].text)
        for edge in get_scene(mg.draw(loss, level="layers")).edges
        if get_title(edge.source) == get_title(edge.target) == "⊞ 3 neurons"
    ]
    assert edges == [(f"layer 1 [{step}]", f"layer 1 [{step + 1}]") for step in range(5)]


@pytest.mark.slow
def test_layers_with_same_inputs_are_not_merged():
    inputs = list(map(Value, range(4)))
    outputs = nn.Layer(4, 2)(inputs) + nn.Layer(4, 3)(inputs)
    assert {"⊞ 2 neurons", "⊞ 3 neurons"} <= set(get_svg_texts(mg.draw(outputs, level="layers")))
