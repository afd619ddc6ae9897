"""What a mark depends on: nothing unchecked passes, and each mistake is reported once."""

import sys

import numpy as np
import pytest

from micrograd_fr import nn
from micrograd_fr.modular import check_loss, check_module, check_network
from tests.modular.checks.helpers import ONE_HOT_TARGETS, X, get_method_mistakes
from tests.modular.students import MSE, Linear, Module, make_loss, make_random_array, make_subclass
from tests.testing.reproduction import assert_code_reproduces


class SingleBackward:
    def __init__(self):
        self.W, self.b = make_random_array(4, 4), make_random_array(4)

    def forward(self, X):
        self.X = X
        return X @ self.W + self.b

    def backward(self, d):
        self.dW, self.db = self.X.T @ d, d.sum(axis=0, keepdims=True)
        return d @ self.W.T


def make_frozen_weight_module(name):
    class FrozenWeight:
        def __init__(self):
            setattr(self, name, make_random_array(4, 4))
            self.b = np.zeros(4)
            self.zero_grad()

        def zero_grad(self):
            self.first, self.second = np.zeros((4, 4)), np.zeros(4)

        def forward(self, X):
            return X @ getattr(self, name) + self.b

        def backward_delta(self, input, delta):
            return delta @ getattr(self, name).T

        def backward_update_gradient(self, input, delta):
            self.first += input.T @ delta
            self.second += delta.sum(axis=0)

        def update_parameters(self, gradient_step):
            self.b -= gradient_step * self.second

    return FrozenWeight()


def check(module, **options):
    report = check_module(module, X, **options)
    for fault in report.faults:
        assert_code_reproduces(fault, {"module": module})
    return report


def test_module_with_one_backward_is_checked_by_that_name():
    report = check(SingleBackward(), like=nn.Linear(4, 4))
    assert report
    assert report.statuses == {"forward": "passed", "backward": "passed"}


@pytest.mark.parametrize(
    ("attribute", "compute_gradient", "expected_mistake"),
    [
        ("dW", lambda X, d: d.T @ X, "transpose"),
        ("dW", lambda X, d: X.T @ d**2, "derivative"),
        ("db", lambda X, d: d, "shape"),
        ("db", lambda X, d: -d.sum(axis=0), "sign"),
    ],
)
def test_stored_gradient_of_one_backward_is_checked(attribute, compute_gradient, expected_mistake):
    def backward(self, d):
        input_gradient = SingleBackward.backward(self, d)
        setattr(self, attribute, compute_gradient(self.X, d))
        return input_gradient

    report = check(make_subclass(SingleBackward, backward=backward)())
    assert get_method_mistakes(report) == [("backward", expected_mistake)]


@pytest.mark.parametrize(
    "backward", [lambda self, grad, learning_rate: grad, lambda self, d: (d, d.sum(axis=0))]
)
def test_unsupported_interface_is_neither_passed_nor_accused(backward):
    report = check(make_subclass(SingleBackward, backward=backward)())
    assert not report
    assert not report.faults
    assert "unsupported interface" in str(report)


def test_parameter_without_a_stored_gradient_is_not_passed():
    report = check(make_subclass(SingleBackward, backward=lambda self, d: d @ self.W.T)())
    assert not report
    assert {"W", "b"} <= set(report.unchecked)


def test_network_of_modules_with_one_backward_passes():
    assert check_network([SingleBackward(), Linear(4, 4)], MSE(), X, ONE_HOT_TARGETS)


@pytest.mark.parametrize("name", ["W", "matrix"])
def test_weight_that_is_never_updated_is_reported(name):
    module = make_frozen_weight_module(name)
    assert get_method_mistakes(check(module)) == [("update_parameters", "no step")]
    assert check_network([module], MSE(), X, ONE_HOT_TARGETS).culprit == 0


def test_constant_array_and_unknown_method_are_listed_as_not_checked():
    class Scale(Module):
        def __init__(self):
            self.scale = np.arange(1.0, 5.0)

        def forward(self, X):
            return X * self.scale

        def backward_delta(self, input, delta):
            return delta * self.scale

        def invert(self, Y):
            return Y

    report = check(Scale())
    assert report
    assert "Not checked: invert,  scale" in str(report)


@pytest.mark.parametrize("update", [Module.update_parameters, lambda self, gradient_step: None])
@pytest.mark.parametrize("factor", [1, 3])
def test_integer_parameter_is_checked(factor, update):
    class Gain(Module):
        update_parameters = update

        def __init__(self):
            self._parameters, self._gradient = 2, 0

        def zero_grad(self):
            self._gradient = 0

        def forward(self, X):
            return self._parameters * X

        def backward_delta(self, input, delta):
            return self._parameters * delta

        def backward_update_gradient(self, input, delta):
            self._gradient += factor * (input * delta).sum()

    statuses = check(Gain()).statuses
    assert (statuses["backward_update_gradient"] == "passed") == (factor == 1)
    assert (statuses["update_parameters"] == "passed") == (update is Module.update_parameters)


@pytest.mark.parametrize("target", [0.0, 0.01, -3.0, 100.0])
@pytest.mark.parametrize("residual", [0.5, 40.0])
def test_loss_is_tested_on_both_sides_of_the_target(target, residual):
    def forward(y, yhat):
        return abs(yhat - y).sum(axis=1)

    y = np.full((5, 1), target)
    assert check_loss(make_loss(forward, lambda y, yhat: np.sign(yhat - y)), y, y + residual)
    loss = make_loss(forward, lambda y, yhat: np.ones_like(yhat))
    (fault,) = check_loss(loss, y, y + residual).faults
    assert_code_reproduces(fault, {"loss": loss})


def loop_forever(*_):
    while True:
        try:
            while True:
                pass
        except BaseException:
            pass


def call_exit(*_):
    sys.exit(0)


def read_input(*_):
    input()


STOPPING_CASES = [(loop_forever, "step limit"), (call_exit, "exception"), (read_input, "exception")]


@pytest.mark.slow
@pytest.mark.parametrize(("function", "expected_mistake"), STOPPING_CASES)
@pytest.mark.parametrize(
    "method",
    ["forward", "backward_delta", "backward_update_gradient", "update_parameters", "zero_grad"],
)
def test_module_that_loops_or_exits_gives_a_report(method, function, expected_mistake):
    module = Linear()
    module.__class__ = make_subclass(Linear, **{method: function})
    report = check(module)
    assert get_method_mistakes(report) == [(method, expected_mistake)]
    if method == "update_parameters":
        assert report.statuses["backward_update_gradient"] == "passed"


@pytest.mark.slow
@pytest.mark.parametrize(("function", "expected_mistake"), STOPPING_CASES)
@pytest.mark.parametrize("method", ["forward", "backward"])
def test_loss_that_loops_or_exits_gives_a_report(method, function, expected_mistake):
    loss = make_subclass(MSE, **{method: function})()
    assert get_method_mistakes(check_loss(loss, X, X**2)) == [(method, expected_mistake)]
    assert check_network([Linear(4, 4)], loss, X, ONE_HOT_TARGETS).culprit == 1


def test_exit_at_a_point_of_the_finite_differences_gives_a_report():
    def forward(self, batch):
        return batch if batch[0, 0] == X[0, 0] else sys.exit(0)

    module = make_subclass(Module, forward=forward, backward_delta=lambda self, X, delta: delta)()
    assert get_method_mistakes(check(module)) == [("forward", "exception")]
