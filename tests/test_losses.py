"""The values, gradients and errors of the loss functions."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import Value, losses
from tests.operations import make_float_strategy
from tests.oracle import compute_derivative, exact

SIGN_LABELS = st.sampled_from([-1, 1])
SOFT_LABELS = st.sampled_from([0, 1, 0.25])
PROBABILITIES = make_float_strategy(1e-9, 1 - 1e-9)
# hinge and perceptron are not differentiable at ±1 and at 0.
SCORES = make_float_strategy(-700, 700).filter(lambda x: abs(abs(x) - 1) > 1e-3 and abs(x) > 1e-3)


def compute_exact_binary_cross_entropy(probability, y):
    return -y * mp.log(probability) - (1 - y) * mp.log(1 - probability)


# For each loss: its mpmath formula, and the strategies for predictions and targets.
REFERENCE_CASES = {
    "squared_error": (lambda score, y: (score - y) ** 2, SCORES, SIGN_LABELS),
    "hinge": (lambda score, y: max(0, 1 - y * score), SCORES, SIGN_LABELS),
    "perceptron": (lambda score, y: max(0, -y * score), SCORES, SIGN_LABELS),
    "logistic": (lambda score, y: mp.log(1 + mp.exp(-y * score)), SCORES, SIGN_LABELS),
    "binary_cross_entropy": (compute_exact_binary_cross_entropy, PROBABILITIES, SOFT_LABELS),
    "binary_cross_entropy_with_logits": (
        lambda logit, y: compute_exact_binary_cross_entropy(exact.sigmoid(logit), y),
        SCORES,
        SOFT_LABELS,
    ),
}


@pytest.mark.parametrize("name", REFERENCE_CASES)
@given(data=st.data())
def test_value_and_gradient_match_mpmath(name, data):
    loss_function = getattr(losses, name)
    formula, predictions, targets = REFERENCE_CASES[name]
    prediction = data.draw(predictions)
    target = data.draw(targets)
    leaf = Value(prediction)
    loss = loss_function(leaf, target)
    loss.backward()

    expected_loss = float(compute_derivative(formula, (prediction, target), digits=400))
    expected_grad = float(compute_derivative(formula, (prediction, target), 0, digits=400))
    # With a soft label, the gradient is a difference of two terms that can cancel.
    absolute_tolerance = 1e-15 if target == 0.25 else 0
    assert loss.data == pytest.approx(expected_loss, rel=1e-13, abs=0)
    assert leaf.grad == pytest.approx(expected_grad, rel=1e-13, abs=absolute_tolerance)
    assert loss_function([leaf, leaf], [target, target]).data == 2 * loss.data
    assert loss_function(prediction, target) == loss.data


@pytest.mark.parametrize(
    ("scores", "target", "expected_loss", "expected_grad"),
    [
        ([400, 399], 1, 1.3132616875182228, 0.7310585786300049),
        ([40, 0], 0, 4.248354255291589e-18, -4.248354255291589e-18),
        ([1000, -1000], 1, 2000, 1),
    ],
)
def test_cross_entropy_is_accurate_for_extreme_logits(scores, target, expected_loss, expected_grad):
    logits = [Value(score) for score in scores]
    loss = losses.cross_entropy(logits, target)
    loss.backward()
    actual = [loss.data, logits[0].grad, logits[1].grad]
    assert actual == pytest.approx([expected_loss, expected_grad, -expected_grad], rel=1e-14, abs=0)


def test_cross_entropy_accepts_probability_targets():
    assert losses.cross_entropy([1, 2], [0.25, 0.75]) == pytest.approx(np.logaddexp(1, 2) - 1.75)


def test_binary_cross_entropy_of_saturated_sigmoid_keeps_loss_and_gradient():
    logit = Value(50)
    loss = losses.binary_cross_entropy(mg.sigmoid(logit), 0)
    loss.backward()
    assert (loss.data, logit.grad) == pytest.approx((50, 1), rel=1e-14)


def test_binary_cross_entropy_of_exact_prediction_is_zero():
    assert losses.binary_cross_entropy(Value(0), 0).data == 0


def test_nested_lists_and_arrays_are_flattened_in_same_order():
    prediction = [[Value(1), 2], (np.float32(3), Value(4))]
    assert losses.squared_error(prediction, np.array([[0, 2], [1, 1]])).data == 1 + 0 + 4 + 9


@pytest.mark.parametrize(
    ("loss_function", "prediction", "target", "message"),
    [
        (losses.hinge, 0.3, 0, r"2 \* t - 1"),
        (losses.binary_cross_entropy, 0.3, -1, r"\(t \+ 1\) / 2"),
        (losses.binary_cross_entropy, 1.3, 1, "with_logits"),
        (losses.cross_entropy, [1, 2], -1, "from 0 to 1, got -1"),
        (losses.cross_entropy, [1, 2], 0.5, "got 0.5"),
        (losses.cross_entropy, [1, 2], [1, 1], "sum to 1"),
        (losses.cross_entropy, 1, 0, "one score per class"),
        (losses.squared_error, [1, 2], 1, "2 outputs and 1 targets"),
        (losses.squared_error, np.ones((2, 3)), np.ones((3, 2)), r"\(2, 3\).*\(3, 2\)"),
        (losses.hinge, [[1, 2], [3, 4]], [1, 1, 1, 1], r"\(2, 2\).*\(4,\)"),
        (losses.squared_error, [[1], [2, 3]], [[1, 2], [3]], "shape"),
        (losses.cross_entropy, np.ones((2, 3)), np.full((3, 2), 1 / 6), "shape"),
    ],
)
def test_invalid_prediction_or_target_raises(loss_function, prediction, target, message):
    with pytest.raises(ValueError, match=message):
        loss_function(prediction, target)


def test_axes_of_length_one_are_ignored():
    assert losses.squared_error([[1], [2]], np.array([[0, 0]])) == 5
    assert losses.squared_error([[[1, 2], [3, 4]]], np.zeros((2, 1, 2))) == 30


def test_fit_refuses_channels_first_targets():
    with pytest.raises(losses.LabelError, match=r"\(4, 3\).*\(3, 4\).*channels"):
        mg.fit(mg.nn.Conv1D(2, 1, 3), np.ones((2, 5, 1)), np.zeros((2, 3, 4)))
