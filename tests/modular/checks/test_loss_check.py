import numpy as np
import pytest

from micrograd_fr import losses
from micrograd_fr.modular import Batched, check_loss
from tests.modular.checks.helpers import (
    ONE_HOT_TARGETS,
    SIGN_TARGETS,
    X,
    get_method_mistakes,
    get_mistakes,
    get_remarks,
)
from tests.modular.students import (
    CLIPPED_BCE,
    FUSED_CROSS_ENTROPY,
    MEAN_MSE,
    MSE,
    WRONG_SIGN_MSE,
    make_loss,
    make_random_array,
    make_subclass,
    softmax,
)
from tests.testing.reproduction import assert_code_reproduces


def cube_residuals(y, yhat):
    return (yhat - y) ** 3


SQUARE_OF_SUM = make_loss(lambda y, yhat: (y - yhat).sum(1) ** 2, MSE().backward)
WRONG_BACKWARD = make_loss(MSE().forward, cube_residuals)
BOTH_WRONG = make_loss(SQUARE_OF_SUM.forward, cube_residuals)
WRONG_BROADCAST = make_loss(
    lambda y, logits: np.log(np.exp(logits).sum(1, keepdims=True)) - (y * logits).sum(1),
    lambda y, logits: softmax(logits) - y,
)
UNMASKED_HINGE = make_loss(lambda y, yhat: np.maximum(0, 1 - y * yhat)[:, 0], lambda y, yhat: -y)
MEAN_IN_FORWARD = make_loss(MEAN_MSE.forward, MSE().backward)
MEAN_IN_BACKWARD = make_loss(MSE().forward, MEAN_MSE.backward)
ELEMENTWISE = make_loss(lambda y, yhat: (y - yhat) ** 2, MSE().backward)


@pytest.mark.parametrize(
    ("methods", "expected"),
    [
        ({}, []),
        ({"backward": lambda self, y, yhat: 2 * (y - yhat)}, [("backward", "sign")]),
        ({"backward": lambda self, y, yhat: yhat - y}, [("backward", "factor")]),
        ({"forward": lambda self, y, yhat: ((y - yhat) ** 2).sum(axis=0)}, [("forward", "shape")]),
        (
            {"forward": lambda self, y, yhat: np.linalg.norm(y - yhat, axis=1)},
            [("backward", "derivative")],
        ),
    ],
)
def test_mistake_is_attributed_to_the_expected_method(methods, expected):
    report = check_loss(make_subclass(MSE, **methods)(), X**2, X)
    assert get_method_mistakes(report) == expected


@pytest.mark.parametrize("compiled", [False, True])
def test_built_in_loss_passes(compiled):
    assert check_loss(Batched(losses.cross_entropy, compiled), np.eye(4)[[0, 3]], X[:2])


@pytest.mark.parametrize(
    ("loss", "y", "yhat", "like", "expected_mistakes", "expected_remarks"),
    [
        (SQUARE_OF_SUM, ONE_HOT_TARGETS, X, None, ["derivative"], []),
        (SQUARE_OF_SUM, ONE_HOT_TARGETS, X, losses.squared_error, ["unlike"], []),
        (WRONG_BACKWARD, ONE_HOT_TARGETS, X, losses.squared_error, ["not like"], []),
        (BOTH_WRONG, ONE_HOT_TARGETS, X, losses.squared_error, ["unlike", "derivative"], []),
        (WRONG_BROADCAST, ONE_HOT_TARGETS, X, None, ["shape"], []),
        (WRONG_BROADCAST, ONE_HOT_TARGETS[:4], X[:4], None, ["shape"], []),
        (UNMASKED_HINGE, SIGN_TARGETS, np.tanh(make_random_array(5, 1)), None, ["derivative"], []),
        (WRONG_SIGN_MSE, X, X, None, ["sign"], []),
        (WRONG_SIGN_MSE, ONE_HOT_TARGETS, ONE_HOT_TARGETS, None, ["sign"], []),
        (FUSED_CROSS_ENTROPY, ONE_HOT_TARGETS, softmax(X), None, ["half a pair"], []),
        (MEAN_MSE, ONE_HOT_TARGETS, X, losses.squared_error, [], ["one number"]),
        (MEAN_IN_FORWARD, ONE_HOT_TARGETS, X, None, [], ["one number", "mean"]),
        (MEAN_IN_BACKWARD, ONE_HOT_TARGETS, X, None, [], ["mean"]),
        (ELEMENTWISE, ONE_HOT_TARGETS, X, None, [], ["elementwise"]),
        (CLIPPED_BCE, ONE_HOT_TARGETS, softmax(X), losses.binary_cross_entropy, [], []),
    ],
)
def test_loss_gets_the_expected_diagnostics(
    loss, y, yhat, like, expected_mistakes, expected_remarks
):
    report = check_loss(loss, y, yhat, like=like)
    assert get_mistakes(report) == expected_mistakes
    assert get_remarks(report) == expected_remarks
    for fault in report.faults:
        assert_code_reproduces(fault, {"loss": loss})
    if like is None:
        assert "forward ✓" not in str(report)


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def guarded_binary_cross_entropy(y, p):
    return -(y * np.log(p + 1e-8) + (1 - y) * np.log(1 - p + 1e-8)).sum(1)


@pytest.mark.parametrize(
    ("forward", "backward", "yhat", "like"),
    [
        (
            lambda y, logits: -(y * np.log(softmax(logits) + 1e-9)).sum(1),
            lambda y, logits: softmax(logits) - y,
            X,
            losses.cross_entropy,
        ),
        (
            lambda y, logits: -(y * np.log(softmax(logits).clip(1e-7, 1))).sum(1),
            lambda y, logits: softmax(logits) - y,
            X,
            None,
        ),
        (
            lambda y, logits: guarded_binary_cross_entropy(y, sigmoid(logits)),
            lambda y, logits: sigmoid(logits) - y,
            X,
            None,
        ),
        (
            lambda y, rate: (rate - y * np.log(np.maximum(rate, 1e-8))).sum(1),
            lambda y, rate: 1 - y / np.maximum(rate, 1e-8),
            np.exp(X),
            None,
        ),
    ],
    ids=["softmax with epsilon", "clipped softmax", "sigmoid with epsilon", "clipped Poisson"],
)
def test_numerical_safeguard_is_not_a_mistake_at_other_points(forward, backward, yhat, like):
    report = check_loss(make_loss(forward, backward), ONE_HOT_TARGETS, yhat, like=like)
    assert report, report
