"""The numbers that grad, jacobian, hessian and jvp compute."""

import math
from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import minimize

import micrograd_fr as mg
from micrograd_fr import Value, nn, testing
from micrograd_fr.engine.operation import OPERATIONS
from tests.operations import OPERATION_CASES
from tests.oracle import build_exact_function, compute_derivative
from tests.transforms.helpers import eager_and_jit


def rosenbrock(x):
    return sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def forward_grad(f):
    """mg.grad for a function of one scalar, in forward mode."""
    return lambda x: mg.jvp(f, x, 1.0)[1]


@pytest.mark.parametrize("name", [name for name, row in OPERATION_CASES.items() if row.points])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_operation_derivatives_match_oracle(name, order):
    for point in OPERATION_CASES[name].points:
        for indices in combinations_with_replacement(range(len(point)), order):
            f = OPERATIONS[name].apply
            for index in indices:
                f = mg.grad(f, index)
            expected = float(compute_derivative(OPERATION_CASES[name].reference, point, *indices))
            assert f(*point) == pytest.approx(expected, rel=1e-11, abs=1e-14)


def test_derivatives_match_published_values():
    value, grads = mg.value_and_grad(lambda a, b: mg.log(a) + a * b - mg.sin(b), (0, 1))(2, 5)
    expected = (11.652071455223084, 5.5, 1.7163378145367738)
    assert (value, *grads) == pytest.approx(expected, rel=1e-15)
    point = np.array([-1.2, 1])
    assert mg.grad(rosenbrock)(point) == pytest.approx([-215.6, -88])
    assert mg.hessian(rosenbrock)(point) == pytest.approx(np.array([[1330, 480], [480, 200]]))


def test_scipy_minimizes_with_gradient_and_hessian():
    result = minimize(
        mg.value_and_grad(rosenbrock),
        np.array([-1.2, 1]),
        jac=True,
        hess=mg.hessian(rosenbrock),
        method="trust-exact",
    )
    assert result.x == pytest.approx([1, 1])


@pytest.mark.parametrize("outer", [mg.grad, forward_grad])
@pytest.mark.parametrize("inner", [mg.grad, forward_grad])
def test_nested_transforms_avoid_perturbation_confusion(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x + y)(x))(1.0) == 1
    assert outer(lambda x: x * inner(lambda y: x * y)(2.0))(3.0) == 6


def test_eighth_derivative_is_accurate_and_its_graph_is_small():
    f = mg.tanh
    for _ in range(8):
        f = mg.grad(f)
    expected = compute_derivative(OPERATION_CASES["tanh"].reference, [0.3], *[0] * 8, digits=300)
    assert f(0.3) == pytest.approx(float(expected), rel=1e-12)
    assert len(mg.topological_order(f(Value(0.3)))) < 1000


@given(testing.expressions(max_steps=6), testing.numbers(), testing.numbers())
def test_reverse_and_forward_mode_match_oracle_on_floats_and_values(f, u, v):
    grads = [
        float(compute_derivative(build_exact_function(f), f.point, index)) for index in range(2)
    ]
    expected_grads = pytest.approx(grads, rel=1e-9, abs=1e-9)
    expected_tangent = pytest.approx(grads[0] * u + grads[1] * v, rel=1e-9, abs=1e-9)
    assert mg.grad(f, (0, 1))(*f.point) == expected_grads
    assert mg.jvp(f, f.point, (u, v))[1] == expected_tangent
    leaves = tuple(map(Value, f.point))
    assert [grad.data for grad in mg.grad(f, (0, 1))(*leaves)] == expected_grads
    assert mg.jvp(f, leaves, (u, v))[1].data == expected_tangent


@given(testing.expressions(max_steps=5, smooth=True))
def test_hessian_is_symmetric_and_matches_oracle(f):
    hessian = mg.hessian(lambda x: f(*x))(f.point)
    assert hessian == pytest.approx(hessian.T, rel=1e-9, abs=1e-9)
    expected = compute_derivative(build_exact_function(f), f.point, 0, 1)
    assert hessian[0, 1] == pytest.approx(float(expected), rel=1e-8, abs=1e-8)


@pytest.mark.slow
@given(testing.expressions(), testing.expressions(), testing.numbers())
def test_grad_is_linear(f, g, scale):
    point = list(f.point)
    actual = mg.grad(lambda x: scale * f(*x) + g(*x))(point)
    expected = scale * mg.grad(lambda x: f(*x))(point) + mg.grad(lambda x: g(*x))(point)
    assert actual == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_result_depending_on_captured_value_is_differentiable_and_changes_no_grad():
    w = Value(3.0)
    captured = w * 2
    captured.backward()
    grad = mg.grad(lambda x: captured * x * x)(5.0)
    assert mg.grad(lambda x: captured * x * x, detach=True)(5.0) == grad.data == 60
    assert (w.grad, captured.grad) == (2, 1)
    assert mg.gradients(grad, [w]) == [20]
    assert mg.gradients(mg.jvp(mg.sin, 0.0, w)[1], [w]) == [1]


def test_model_trains_on_its_input_gradient():
    model = nn.MLP(1, [6, 1])
    optimizer = mg.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(150):
        model.zero_grad()
        loss = mg.total([(mg.grad(model)(x) - math.cos(x)) ** 2 for x in (-1, -0.5, 0, 0.5, 1)])
        loss.backward()
        optimizer.step()
    assert (model(1.0) - model(-1.0)).data == pytest.approx(2 * math.sin(1), abs=0.03)


@pytest.mark.parametrize("differentiate", [mg.grad, forward_grad])
@pytest.mark.parametrize("input_type", [float, Value])
def test_infinite_local_gradient_raises_unless_branch_is_inactive(differentiate, input_type):
    assert differentiate(lambda x: x.relu() ** 0.5)(input_type(-1)) == 0
    assert differentiate(lambda x: mg.maximum(x.sqrt(), 1))(input_type(0)) == 0
    with pytest.raises(ArithmeticError, match="sqrt"):
        differentiate(lambda x: x.sqrt().cos())(input_type(0))


@eager_and_jit
def test_hessian_of_power_at_zero_base_is_its_limit(wrap):
    hessian = wrap(mg.hessian(lambda v: v[0] ** v[1]))
    assert hessian([0, 3]).tolist() == [[0, 0], [0, 0]]
    assert hessian([0, 2]).tolist() == [[2, 0], [0, 0]]
    assert hessian([1, 2]).tolist() == [[2, 1], [1, 0]]
    with pytest.raises(mg.GradientError, match="no finite derivative"):
        hessian([0, 1])
