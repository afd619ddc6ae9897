"""Code that computes on plain floats gets a warning or an error that names the remedy."""

import numpy as np
import pytest
from scipy import integrate, linalg, optimize, special

import micrograd_fr as mg


def bisect_square_root(x):
    low, high = 0.0, 10.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if middle * middle < x else (low, middle)
    return low


@pytest.mark.parametrize(
    "f", [bisect_square_root, lambda x: x.data**2, lambda x: mg.Value(bisect_square_root(x))]
)
@pytest.mark.parametrize(
    "differentiate",
    [
        lambda f: mg.grad(f)(2.0),
        lambda f: mg.jacobian(f)(2.0),
        lambda f: mg.hessian(f)(2.0),
        lambda f: mg.jvp(f, 2.0, 1.0)[1],
    ],
)
def test_independent_result_warns_at_the_calling_line(differentiate, f):
    with pytest.warns(RuntimeWarning, match="does not depend on the argument") as records:
        assert differentiate(f) == 0
    assert records[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_zero_derivative_of_a_differentiable_function_does_not_warn():
    assert mg.grad(mg.grad(mg.grad(lambda x: 2 * x)))(1.0) == 0
    assert mg.hessian(lambda x: x + 1)(1.0) == 0
    assert mg.grad(lambda x: 3.0)(1.0) == 0
    assert mg.grad(lambda x: x if x > 2 else 0 * x + 3)(1.0) == 0


@pytest.mark.parametrize(
    ("f", "remedy"),
    [
        (lambda p: optimize.brentq(lambda t: t * t - p[0], 0, 5), "brentq.*mg.primitive"),
        (lambda p: integrate.quad(lambda t: t * p[0], 0, 1)[0], "quad.*mg.primitive"),
        (lambda p: linalg.solve(np.eye(2), p)[0], "mg.primitive"),
        (lambda p: special.gamma(p[0]), "gamma.*mg.primitive"),
        (special.logsumexp, "mg.logsumexp"),
        (lambda p: special.logsumexp(p) * 2, "mg.logsumexp"),
    ],
)
def test_scipy_function_raises_with_remedy(f, remedy):
    with pytest.raises(TypeError, match=remedy):
        mg.grad(f)(np.array([2.0, 1.0]))


def test_scipy_error_unrelated_to_values_is_unchanged():
    with pytest.raises(ValueError, match="different signs"):
        mg.grad(lambda x: x * optimize.brentq(lambda t: t + 1, 0, 5))(2.0)
    with pytest.raises(AttributeError, match="missing"):
        mg.grad(lambda x: x * optimize.brentq(lambda t: t.missing, 0, 5))(2.0)
