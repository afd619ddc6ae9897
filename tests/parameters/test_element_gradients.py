"""Backward sums the gradient of an array element in a slot, and then moves it to the array."""

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from micrograd_fr.engine import GradientError, finite_check


def test_gradients_accumulate_on_what_the_array_holds():
    w = nn.ParameterArray([2.0, 3.0])
    w.grad[:] = 10.0, 20.0
    loss = w[0] * w[0] + mg.dot(list(w), [1.0, 5.0])
    loss.backward()
    assert w.grad.tolist() == [15.0, 25.0]
    w.grad[0] = 0.0
    loss.backward()
    w[1].backward()
    assert w.grad.tolist() == [5.0, 31.0]


def test_failed_pass_changes_no_gradient_and_leaves_nothing_for_the_next():
    w = nn.ParameterArray([2.0, 0.0])
    with pytest.raises(GradientError):
        (3 * w[0] + mg.sqrt(w[1])).backward()
    assert w.grad.tolist() == [0.0, 0.0]
    (5 * w[0] + w[1]).backward()
    assert w.grad.tolist() == [5.0, 1.0]


def test_interrupted_pass_leaves_nothing_for_the_next(monkeypatch):
    def interrupt(_leaves):
        raise KeyboardInterrupt

    w = nn.ParameterArray([2.0])
    with monkeypatch.context() as patch:
        patch.setattr(finite_check, "flush_array_elements", interrupt)
        with pytest.raises(KeyboardInterrupt):
            (3 * w[0]).backward()
    (5 * w[0]).backward()
    assert w.grad.tolist() == [5.0]


def test_large_gradient_is_added_unless_the_sum_overflows():
    w = nn.ParameterArray([1e-10])
    loss = w[0] * 1e308
    loss.backward()
    with pytest.raises(GradientError, match="earlier gradient"):
        loss.backward()
    assert w.grad.tolist() == [1e308]


def test_undefined_gradient_of_a_frozen_element_is_ignored():
    exponent = nn.ParameterArray([2.0])
    exponent.requires_grad = False
    base = Value(-3.0)
    (base ** exponent[0]).backward()
    mg.mean_loss(lambda x: x + base ** exponent[0], [0.0], [8.0], compiled=False).backward()
    assert (base.grad, exponent.grad.tolist()) == (-6.0 - 12.0, [0.0])
    exponent.requires_grad = True
    (2 * exponent[0]).backward()
    assert exponent.grad.tolist() == [2.0]
