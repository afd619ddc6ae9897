"""The structures, shapes and types of the transformations' arguments and results."""

from collections import OrderedDict, defaultdict

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr.testing import gradcheck
from tests.transforms.helpers import LayerParams, eager_and_jit, flatten

WEIGHT = np.array([[1.0, 2, 3], [4, 5, 6]])
BIAS = np.array([0.5, -0.5])


@eager_and_jit
def test_list_of_arrays_is_not_stacked(wrap):
    def f(p):
        return np.linalg.norm(p[0] + p[1])

    p = [np.array([1.0, 2]), np.array([2.0, 2])]
    value, grad = wrap(mg.value_and_grad(f))(p)
    assert (value, wrap(f)(p), type(grad)) == (5, 5, list)
    assert np.array(grad) == pytest.approx(np.array([[0.6, 0.8]] * 2))
    checked_grads = [finding.autograd for finding in gradcheck(f, p).findings]
    assert checked_grads == pytest.approx([0.6, 0.8] * 2)


@eager_and_jit
@pytest.mark.parametrize(
    "params",
    [
        [WEIGHT, BIAS],
        (WEIGHT, BIAS),
        LayerParams(WEIGHT, BIAS),
        {"W": WEIGHT, "b": BIAS},
        OrderedDict(W=WEIGHT, b=BIAS),
        defaultdict(list, W=WEIGHT, b=BIAS),
    ],
    ids=lambda params: type(params).__name__,
)
def test_argument_and_gradient_keep_container_type(wrap, params):
    container_type = type(params)

    def f(p):
        assert type(p) is container_type
        weight, bias = p.values() if isinstance(p, dict) else p
        return np.sum(weight @ np.array([1.0, 2, 3]) * bias)

    grad = wrap(mg.grad(f))(params)
    assert type(grad) is container_type
    assert flatten(grad) == [0.5, 1, 1.5, -0.5, -1, -1.5, 14, 32]
    assert mg.jvp(f, (params,), (params,)) == (-9, -18)
    assert gradcheck(f, params).count("right") == 8


def test_gradient_of_list_is_array_and_gradient_of_tuple_is_tuple():
    assert mg.grad(lambda p: p[0] * p[1])([2, 5]).tolist() == [5, 2]
    assert mg.grad(lambda m: m[0][1] * m[1][0])([[1, 2], [3, 4]]).tolist() == [[0, 3], [2, 0]]
    assert mg.grad(lambda p: (p + p)[3] * p[0])((2, 5)) == (5, 2)
    grad = mg.grad(lambda p: p["w"][0] * p["k"][1][0])({"w": [2, 3], "k": [1, [7, 8]]})
    assert (grad["w"].tolist(), grad["k"][0], grad["k"][1].tolist()) == ([7, 0], 0, [2, 0])


def test_jvp_matches_direction_to_argument_by_key_or_index():
    assert mg.jvp(lambda p: p["a"] / p["b"], {"a": 1, "b": 2}, {"b": 0, "a": 1}) == (0.5, 0.5)
    assert mg.jvp(lambda p: p[0] * p[1], (2, 5), (1, 0)) == (10, 5)


def test_jit_keeps_result_structure():
    assert mg.jit(lambda p: {"twice": (2 * p["a"], p["a"])})({"a": 1}) == {"twice": (2, 1)}


def test_hessian_has_one_block_per_pair_of_inputs():
    assert mg.hessian(lambda a, b: a * a * b, (0, 1))(3, 4) == ((8, 6), (6, 0))
    blocks = mg.hessian(lambda p: np.sum(p[0] * p[1] ** 2))(
        [np.array([1.0, 2]), np.array([3.0, 4])]
    )
    assert blocks[0][1].tolist() == [[6, 0], [0, 8]]
    assert blocks[1][1].tolist() == [[2, 0], [0, 4]]


def test_jacobian_has_output_axes_before_input_axes():
    jacobian = mg.jacobian(lambda x, k: [x[0] * x[1], k * x[2]])([1, 2, 3], k=5)
    assert (jacobian.dtype, jacobian.tolist()) == (float, [[2, 1, 0], [0, 0, 5]])
    blocks = mg.jacobian(lambda p: p["W"] @ p["x"])({"W": WEIGHT, "x": np.ones(3)})
    assert blocks["x"].tolist() == WEIGHT.tolist()
    assert blocks["W"].shape == (2, 2, 3)


def test_results_are_floats_for_float32_arguments_and_constant_outputs():
    assert type(mg.grad(mg.sin)(np.float32(0))) is float
    assert mg.grad(lambda x: 3.0)(1) == 0
    assert mg.jacobian(lambda state: [state[1], -9.81])([1, 2]).dtype == float
    with pytest.warns(RuntimeWarning, match="does not depend"):
        assert list(map(type, mg.value_and_grad(lambda x: max(0, x))(-1))) == [float, float]


def test_gradcheck_names_element_by_its_key_path():
    report = gradcheck(lambda p: p["w"][1] ** 2, {"w": BIAS})
    assert report.findings[1].derivative == "∂f/∂p['w'][1]"


def test_grad_rejects_non_scalar_result():
    with pytest.raises(TypeError, match="jacobian"):
        mg.grad(lambda x: [x, x])(1.0)


def test_grad_rejects_argnums_out_of_range():
    with pytest.raises(TypeError, match="argnums"):
        mg.grad(mg.sin, 1)(1.0)


def test_jvp_rejects_direction_of_another_shape():
    with pytest.raises(ValueError, match="shaped like x"):
        mg.jvp(sum, [1, 2], [1])


def test_error_for_non_numeric_element_names_its_key_path():
    with pytest.raises(TypeError, match=r"Argument 0\[1\]\['k'\] must be a number"):
        mg.grad(sum)([1, {"k": "text"}])


def test_grad_rejects_masked_array():
    with pytest.raises(ValueError, match=r"row 0.*masked"):
        mg.grad(np.sum)(np.ma.masked_equal(BIAS, 0.5))
    with pytest.raises(TypeError, match=r"np\.asarray"):
        mg.grad(np.sum)(np.ma.array(BIAS))
