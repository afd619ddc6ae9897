"""where and clip."""

import numpy as np

import micrograd_fr as mg
from tests.transforms.helpers import eager_and_jit


@eager_and_jit
def test_where_ignores_infinite_gradient_of_inactive_branch(wrap):
    assert wrap(mg.grad(lambda x: mg.where(x > 0, mg.sqrt(x), 3 * x)))(0.0) == 3
    compute_grad = wrap(mg.grad(lambda p: np.where(p > 0, np.sqrt(p), 3 * p).sum()))
    assert compute_grad(np.array([4.0, 0])).tolist() == [0.25, 3]
    assert compute_grad(np.array([0.0, 4])).tolist() == [3, 0.25]
    assert wrap(mg.hessian(lambda x: mg.where(mg.greater(x, 0), x**0.5, x * x)))(0.0) == 2


def test_clip_limits_to_bounds():
    assert [mg.clip(x, 0, 1) for x in (-1, 0.5, 2)] == [0, 0.5, 1]
