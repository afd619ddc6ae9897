import math

import numpy as np
import pytest
from hypothesis import given

import micrograd_fr as mg
from micrograd_fr import Value, nn, testing
from micrograd_fr.testing import gradcheck, gradient_check

FUNCTIONS = [
    mg.sin,
    mg.log,
    mg.sqrt,
    mg.atan,
    mg.relu,
    lambda x: 1 / x,
    lambda x: x**3,
    lambda x: x * mg.cos(x),
]


@pytest.mark.parametrize("x", [1e-8, 0.7, 1e8])
@pytest.mark.parametrize("f", FUNCTIONS)
def test_correct_derivative_passes_and_relative_error_of_1e_4_fails(f, x):
    assert gradcheck(f, x).count("right") == 1
    inexact = mg.primitive(f, lambda x: 1.0001 * mg.grad(f)(x), name="inexact")
    with pytest.raises(
        AssertionError, match=r"∂f/∂speed: wrong; autograd gives .* differences .*inexact\("
    ):
        gradcheck(lambda speed: 2 * inexact(speed), x)


@pytest.mark.slow
@given(testing.expressions(max_steps=5))
def test_generated_expressions_cause_no_false_positive(f):
    assert len(gradcheck(f, *f.point, order=2).findings) == 6


@pytest.mark.slow
@given(testing.networks(max_width=2))
def test_model_parameters_are_checked_and_unchanged(model):
    original_data = [parameter.data for parameter in model.parameters()]
    assert len(gradcheck(model, [0.3, -0.8]).findings) == 2 + len(original_data)
    assert [(p.data, p.grad) for p in model.parameters()] == [(data, 0) for data in original_data]


def test_parameter_that_is_absent_from_the_graph_is_wrong():
    class DropsGradient(nn.Module):
        def __init__(self):
            self.w = nn.Parameter(2.0, "w")

        def forward(self, xs):
            return [self.w.data * xs[0]]

    with pytest.raises(AssertionError, match=r"∂f/∂w: wrong.*\.data"):
        gradcheck(DropsGradient(), [3.0])


def test_wrong_second_derivative_fails_only_at_order_2():
    sine = mg.primitive(math.sin, lambda x: mg.cos(x.detach() if isinstance(x, Value) else x))
    assert gradcheck(sine, 0.5)
    with pytest.raises(AssertionError, match="∂²f/∂args") as exc_info:
        gradcheck(sine, 0.5, order=2)
    assert not exc_info.value.report


@pytest.mark.parametrize("f", [mg.relu, abs, mg.sign, lambda x: x.relu() - (-x).relu()])
def test_nondifferentiable_point_is_reported_as_kink(f):
    assert gradcheck(f, 0.0).count("kink") == 1


def test_derivative_outside_the_one_sided_derivatives_is_wrong():
    with pytest.raises(AssertionError):
        gradcheck(mg.primitive(abs, lambda x: 5.0), 0.0)


def test_kink_does_not_hide_a_dropped_gradient():
    with pytest.raises(AssertionError, match="also wrong at a nearby point"):
        gradcheck(lambda x: 1000 * x.detach() + x.relu(), 0.0)
    assert gradcheck(lambda x: 9 * (x.relu() - (-x).relu()) + abs(x), 0.0).count("kink") == 1


@pytest.mark.parametrize(
    ("f", "x"), [(mg.tanh, 20), (lambda x: x + 1e20, 1), (lambda x: x.detach() + 1e20, 1)]
)
def test_derivative_below_rounding_error_is_inconclusive(f, x):
    assert gradcheck(f, x).count("inconclusive") == 1


def test_cancellation_inside_a_primitive_causes_no_false_positive():
    naive_softplus = mg.primitive(lambda x: math.log(1 + math.exp(x)), mg.sigmoid)
    assert all(gradcheck(naive_softplus, x) for x in np.linspace(-40, 5, 46))


@pytest.mark.parametrize("center", [1.0, 100.0, 1e6])
def test_feature_narrower_than_the_default_step_is_detected(center):
    peaked = mg.primitive(lambda x: x + math.exp(-((x - center) ** 2)), lambda x: 1.0)
    with pytest.raises(AssertionError):
        gradcheck(peaked, center + 0.5)


def test_random_function_raises_value_error():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="randomness"):
        gradcheck(lambda x: x * rng.random(), 1.0)


def test_too_many_derivatives_raise_value_error():
    with pytest.raises(ValueError, match="limit"):
        gradcheck(sum, np.ones(200), order=2)


def test_function_without_leaves_raises_value_error():
    with pytest.raises(ValueError, match="nothing to check"):
        gradcheck(lambda: Value(1))


def test_progress_bar_appears_only_after_the_delay(monkeypatch, capsys):
    model = mg.nn.MLP(2, [1], seed=0)
    gradient_check.gradcheck(model, [0.5, 1.0])
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(gradient_check, "PROGRESS_DELAY", 0)
    gradient_check.gradcheck(model, [0.5, 1.0])
    assert "5/5" in capsys.readouterr().err
