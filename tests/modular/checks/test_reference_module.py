"""The `like` argument of check_module."""

import pytest

import micrograd_fr as mg
from micrograd_fr import nn
from micrograd_fr.modular import check_module
from tests.modular import students
from tests.modular.checks.helpers import X, get_mistakes, get_remarks
from tests.modular.students import CORRECT_MODULES, make_random_array, make_stateless, softmax


def test_forward_is_marked_correct_if_it_matches_the_reference():
    report = check_module(students.Linear(), X, like=nn.Linear(4, 3))
    assert "all correct\n  forward ✓" in str(report)


@pytest.mark.parametrize(
    "name", ["no bias", "separate bias", "dictionary", "list", "bias as a row"]
)
def test_weights_are_copied_from_any_storage_layout(name):
    module = CORRECT_MODULES[name]
    like = nn.Linear(4, 3)
    original_weight = like.weight.copy()
    assert check_module(module, X, like=like)
    assert (like.weight == original_weight).all()
    assert get_mistakes(check_module(module, X, like=nn.Layer(4, 3)))[0] == "unlike"
    with pytest.raises(ValueError, match="same sizes"):
        check_module(module, X, like=nn.Linear(4, 7))


def test_convolution_weights_are_copied_from_another_axis_order():
    signals = make_random_array(3, 7, 2)
    assert check_module(students.Conv1D(stride=2), signals, like=nn.Conv1D(3, 2, 4, stride=2))


def test_softmax_over_the_batch_is_a_warning_and_fails_with_a_reference():
    def forward(X):
        return softmax(X.T).T

    def backward_delta(X, delta):
        return forward(X) * (delta - (delta * forward(X)).sum(0))

    module = make_stateless(forward, backward_delta)
    report = check_module(module, X)
    assert get_mistakes(report) == []
    assert get_remarks(report) == ["rows"]
    assert "looks suspicious" in str(report)
    assert get_mistakes(check_module(module, X, like=nn.Softmax())) == ["unlike"]


def test_constant_output_is_a_warning_and_fails_with_a_reference():
    mask = [1, 0]
    module = make_stateless(
        lambda X: (students.max_pool(X[..., 0]) * mask)[..., None],
        lambda X, delta: students.max_pool_backward(X[..., 0], delta[..., 0] * mask)[..., None],
    )
    report = check_module(module, X[..., None])
    assert get_mistakes(report) == []
    assert get_remarks(report) == ["constant"]
    assert get_mistakes(check_module(module, X[..., None], like=nn.MaxPool1D(2, 2))) == ["unlike"]


def test_reference_can_be_a_function():
    assert check_module(CORRECT_MODULES["softmax"], X, like=mg.softmax)
    assert not check_module(CORRECT_MODULES["tanh"], X, like=mg.log_softmax)
