"""NumPy's functions on Values, and the package's functions on arrays."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import Value
from tests.transforms.helpers import eager_and_jit

VECTOR = np.array([0.5, -0.5])


@eager_and_jit
@pytest.mark.parametrize("zero", [0.0, np.zeros(1), [0.0]], ids=repr)
def test_numpy_maximum_splits_gradient_at_tie(wrap, zero):
    for relu in (lambda x: np.maximum(x, 0), lambda x: np.maximum(0, x)):

        def softplus(x, relu=relu):
            return np.sum(relu(x) + np.log1p(np.exp(-np.abs(x))))

        assert wrap(mg.grad(softplus))(zero) == pytest.approx(np.full(np.shape(zero), 0.5))


@eager_and_jit
def test_ufuncs_accept_floats_mixed_with_values(wrap):
    compute_log_grad = wrap(mg.grad(lambda p: np.sum(np.log(np.clip(p, 0.1, 0.9)))))
    assert compute_log_grad(np.array([0.5, 0.95])).tolist() == [2, 0]
    compute_angle_grad = wrap(mg.grad(lambda p: np.arctan2(p[1], p[0])))
    assert compute_angle_grad(np.array([1.0, 1])) == pytest.approx([-0.5, 0.5])


def test_package_functions_broadcast_over_arrays():
    assert mg.sigmoid(np.zeros((2, 1))).tolist() == [[0.5], [0.5]]
    assert mg.maximum(VECTOR, 0).dtype == float
    assert mg.where(VECTOR > 0, VECTOR, 7).tolist() == [0.5, 7]
    grad = mg.grad(lambda p: mg.clip(mg.relu(p), high=2).sum())(np.array([-1.0, 1, 3]))
    assert grad.tolist() == [0, 1, 0]
    assert [node.op for node in mg.atan2(Value(1), VECTOR)] == ["atan2"] * 2


@pytest.mark.parametrize("order", [None, 1, 2, 3, math.inf, -math.inf])
def test_norm_along_axis_matches_numpy(order):
    def compute_norms(matrix):
        return np.linalg.norm(matrix, order, axis=1, keepdims=True)

    matrix = np.array([[1.0, -2, 3], [-4, 0.5, 6]])
    norms, tangents = mg.jvp(compute_norms, matrix, matrix)
    assert norms == pytest.approx(compute_norms(matrix))
    assert tangents == pytest.approx(norms)  # a norm is homogeneous of degree 1


def test_unsupported_function_error_suggests_primitive():
    with pytest.raises(TypeError, match=r"linalg\.solve.*mg\.primitive"):
        mg.grad(lambda matrix: np.linalg.solve(matrix, VECTOR).sum())(np.eye(2))
    with pytest.raises(TypeError, match=r"nextafter.*mg\.primitive"):
        mg.grad(lambda x: np.nextafter(x, 1))(0.0)


def test_in_place_update_works_on_zeros_like_and_raises_on_float_array():
    def fill_array(p, allocate):
        out = allocate(p)
        out[0] = p[0] ** 2
        out += p
        return out

    assert mg.jacobian(fill_array)(VECTOR, np.zeros_like).tolist() == [[2, 0], [0, 1]]
    for f in (lambda p: fill_array(p, lambda _: np.zeros(2)), lambda p: np.zeros(2).__iadd__(p)):
        with pytest.raises(TypeError, match=r"np\.zeros_like\(p\)"):
            mg.jacobian(f)(VECTOR)


@pytest.mark.slow
@pytest.mark.parametrize(
    "expression",
    [
        pytest.param("np.tanh(x)", id="ufunc"),
        pytest.param("np.sum(x).tanh()", id="function"),
        pytest.param("mg.tanh(np.array([x]))[0]", id="elementwise"),
    ],
)
def test_numpy_hooks_are_installed_under_lazy_imports(expression):
    script = f"""
import numpy as np
import micrograd_fr as mg
x = mg.Value(1.0)
y = {expression}
y.backward()
print(y.data, x.grad)
"""
    process = subprocess.run(
        [sys.executable, "-X", "lazy_imports=all", "-c", script],
        cwd=Path(mg.__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    expected = [math.tanh(1), 1 - math.tanh(1) ** 2]
    assert list(map(float, process.stdout.split())) == pytest.approx(expected)


@pytest.mark.parametrize("container", [list, np.array])
def test_percentile_gradient_holds_the_interpolation_weights(container):
    grad = mg.grad(lambda p: np.percentile(p, 30))(container([3.0, 1, 2, 5]))
    assert grad == pytest.approx([0, 0.1, 0.9, 0])


SAMPLE = np.array([1.0, 4, 2, 7, -3, 0.5])
STATISTICS = {
    "percentile_keywords": lambda p: np.percentile(a=p, q=50, keepdims=True),
    "percentile_list": lambda p: np.percentile(p, [0, 30, 100]),
    "nanpercentile": lambda p: np.nanpercentile(p, 30),
    "quantile_axis": lambda p: np.quantile(np.reshape(p, (2, 3)), 0.3, 1),
    "quantile_method": lambda p: np.quantile(p, 0.4, method="hazen"),
    "round_keyword": lambda p: np.round(a=p) * p,
    "round_scalar_keyword": lambda p: np.round(a=p[0], decimals=1) * p[1],
    "mean_keyword": lambda p: np.mean(a=p),
    "max_initial": lambda p: np.max(np.stack(p)[4:], initial=p[3]),
    "cov": np.cov,
    "cov_keywords": lambda p: np.cov(m=SAMPLE, y=p, bias=True),
    "cov_columns": lambda p: np.cov(np.reshape(p, (3, 2)), rowvar=False),
    "cov_weights": lambda p: np.cov(p, SAMPLE, aweights=np.abs(SAMPLE)),
    "corrcoef": lambda p: np.corrcoef(p, SAMPLE),
    "corrcoef_one_variable": np.corrcoef,
    "corrcoef_columns": lambda p: np.corrcoef(np.reshape(p, (3, 2)), rowvar=False),
}


@pytest.mark.parametrize("container", [list, np.array])
@pytest.mark.parametrize("f", STATISTICS.values(), ids=STATISTICS)
def test_statistics_match_numpy_and_finite_differences(f, container):
    point = np.array([3.1, 1.2, 2.1, 5.3, -0.7, 4.4])
    value, tangent = mg.jvp(f, container(point.tolist()), SAMPLE)
    expected_tangent = (f(point + 1e-6 * SAMPLE) - f(point - 1e-6 * SAMPLE)) / 2e-6
    assert np.shape(value) == np.shape(f(point))
    assert value == pytest.approx(f(point))
    assert tangent == pytest.approx(expected_tangent, abs=1e-6)
