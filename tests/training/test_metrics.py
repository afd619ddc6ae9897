"""`accuracy`, for each label format and output range."""

import pytest

import micrograd_fr as mg
from micrograd_fr import nn

X = [-2, -0.2, 0.2, 2]


def build_linear_model(output=None, weights=(1,)):
    """Build a model with one input, zero biases, and one output for each of `weights`."""
    model = nn.MLP(1, [len(weights)], output=output)
    model.load_state_dict(
        {"layers.0.weight": [[weight] for weight in weights], "layers.0.bias": [0] * len(weights)}
    )
    return model


@pytest.mark.parametrize(
    ("output", "weights", "labels", "expected"),
    [
        pytest.param(None, (1,), [-1, -1, 1, -1], 0.75, id="linear-signs"),
        pytest.param(mg.sigmoid, (1,), [0, 0, 1, 1], 1, id="sigmoid-binary"),
        pytest.param(mg.sigmoid, (1,), [-1, -1, 1, 1], 1, id="sigmoid-signs"),
        pytest.param(mg.tanh, (1,), [1, 1, 1, 1], 0.5, id="tanh-single-class"),
        pytest.param(None, (0, -1, 1), [1, 1, 2, 0], 0.75, id="class-indices"),
        pytest.param(None, (-1, 1), [[1, 0], [1, 0], [0, 1], [1, 0]], 0.75, id="one-hot"),
    ],
)
def test_accuracy_accepts_each_label_format(output, weights, labels, expected):
    assert mg.accuracy(build_linear_model(output, weights), X, labels) == expected


def test_binary_labels_with_linear_output_require_threshold():
    model = build_linear_model()
    with pytest.raises(ValueError, match="threshold="):
        mg.accuracy(model, X, [0, 0, 1, 1])
    assert mg.accuracy(model, X, [0, 0, 1, 1], threshold=0) == 1
    assert mg.accuracy(model, X, [0, 0, 1, 1], threshold=0.5) == 0.75


def test_labels_that_do_not_match_outputs_raise():
    with pytest.raises(ValueError, match="one output per class"):
        mg.accuracy(build_linear_model(), X, [0, 1, 2, 2])
    with pytest.raises(ValueError, match="row 1"):
        mg.accuracy(build_linear_model(weights=(1, 2)), X, [1, -1, 1, 1])


@pytest.mark.parametrize(
    "sigmoid", [lambda a: 1 / (1 + (-a).exp()), lambda a: 0.5 + 0.5 * a.tanh()]
)
def test_threshold_is_inferred_for_sigmoid_built_from_arithmetic(sigmoid):
    model = nn.Layer(1, 1, activation=sigmoid, init=lambda *_: 1.0)
    assert mg.accuracy(model, [-1, 1], [-1, 1]) == 1
    # Interval arithmetic cannot bound this form, because both operands depend on `a`.
    model.neurons[0].activation = lambda a: a.exp() / (1 + a.exp())
    with pytest.raises(ValueError, match="threshold="):
        mg.accuracy(model, [-1, 1], [-1, 1])
