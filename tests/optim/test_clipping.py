import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim


@pytest.mark.parametrize("scale", [1, 1e200])
def test_clipping_scales_arrays_and_scalars_and_returns_the_norm(scale):
    array, scalar = nn.ParameterArray([0, 0]), nn.Parameter(0)
    array.grad = [3 * scale, 0]
    scalar.grad = -4 * scale
    assert optim.clip_grad_norm([array, scalar], 1) == pytest.approx(5 * scale)
    assert [*array.grad, scalar.grad] == pytest.approx([0.6, 0, -0.8])


def test_small_gradient_is_unchanged():
    array = nn.ParameterArray([0, 0])
    array.grad = [0.3, 0.4]
    optim.clip_grad_norm(array, 1)
    assert array.grad.tolist() == [0.3, 0.4]


@pytest.mark.parametrize("max_norm", [0, -1])
def test_max_norm_must_be_positive(max_norm):
    model = nn.Linear(1, 1)
    with pytest.raises(ValueError, match="max_norm must be greater than 0"):
        optim.clip_grad_norm(model.parameters(), max_norm)
    with pytest.raises(ValueError, match="max_grad_norm must be greater than 0"):
        mg.fit(model, [1], [1], max_grad_norm=max_norm)
