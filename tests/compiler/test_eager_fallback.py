"""Where a compiled result is not finite or a Value is stale, the error is that of eager mode."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim
from tests.compiler.helpers import XOR_T, XOR_X, get_weights, trace_at

pytestmark = pytest.mark.usefixtures("backend")


class Logarithm(nn.Module):
    def __init__(self):
        self.w = nn.Parameter(1.0)

    def forward(self, xs):
        return [mg.log(xs[0] * self.w)]


class PrecomputedWeight(nn.Module):
    def __init__(self):
        self.w = nn.Parameter(0.5)
        self.precomputed = self.w * 1.0

    def forward(self, xs):
        return [self.precomputed * xs[0]]


@pytest.mark.parametrize(
    ("f", "invalid_input", "error_class"),
    [
        (lambda x: mg.exp(mg.log(x)), 0, ValueError),
        (lambda x: mg.tanh(1 / x), 0, ZeroDivisionError),
        (lambda x: 1 / mg.exp(x), 1000, OverflowError),
        (lambda x: 1 / x**2, 1e200, OverflowError),
        (lambda x: mg.sign(mg.sqrt(x)), -1, ValueError),
        (mg.grad(mg.sqrt), 0, mg.GradientError),
    ],
)
def test_error_is_raised_even_if_later_operations_would_mask_it(f, invalid_input, error_class):
    with pytest.raises(error_class):
        trace_at(f, 1)(invalid_input)
    with pytest.raises(error_class, match="row 2"):
        mg.jit(f).map([1, 2, invalid_input, 3])


@pytest.mark.parametrize(
    ("build_model", "X", "t", "fit_options"),
    [
        (Logarithm, [1, 2, 3, -4, 5], [0] * 5, {"batch_size": 1}),
        (lambda: nn.MLP(2, [1]), XOR_X * 100, XOR_T, {}),
        (lambda: nn.MLP(2, [1]), XOR_X * 1e60, XOR_T, {"batch_size": 2}),
    ],
    ids=["domain error", "divergence", "overflow"],
)
def test_compiled_path_raises_same_error_as_eager(build_model, X, t, fit_options):
    def train_until_error(compiled):
        mg.seed(0)
        model = build_model()
        optimizer = optim.SGD(model.parameters(), 0.1, 0.9)
        with pytest.raises((ValueError, ArithmeticError)) as caught:
            mg.fit(model, X, t, optimizer=optimizer, compiled=compiled, **fit_options)
        return caught.value, get_weights(model)

    actual, actual_weights = train_until_error(compiled=True)
    expected, expected_weights = train_until_error(compiled=False)
    assert type(actual) is type(expected)
    assert str(actual)[:40] == str(expected)[:40]
    assert len(actual.history.loss) == len(expected.history.loss)
    assert actual_weights == pytest.approx(expected_weights, rel=1e-9)


def test_predict_error_names_row_and_operation():
    with pytest.raises(ValueError, match=r"row 2.*log\(-1.0\)"):
        Logarithm().predict([1, 2, -1], compiled=True)


@pytest.mark.parametrize("compiled", [False, True])
def test_take_selects_valid_index_and_reports_row_of_invalid_one(compiled):
    table = [[nn.Parameter(k), nn.Parameter(-k)] for k in range(3)]

    class Lookup(nn.Module):
        def forward(self, xs):
            return mg.take(table, xs[0])

    model = Lookup()
    assert model.predict([2, 0], compiled).tolist() == [[2, -2], [0, 0]]
    for invalid_index in (3, -1, 0.5):
        with pytest.raises(ValueError, match=r"row 1.*whole index from 0 to 2"):
            model.predict([2, invalid_index], compiled)


@pytest.mark.parametrize("compiled", [None, False, True])
def test_value_precomputed_from_weights_raises_when_it_would_be_stale(compiled):
    model = PrecomputedWeight()
    x = np.linspace(0, 1, 50)
    error_class = mg.CompileError if compiled else ValueError
    with pytest.raises(error_class, match=r"0\.5 \* 1\.0.*inside forward"):
        mg.fit(model, x, 2 * x, compiled=compiled)
    assert model.w.data == 0.5
    mg.mean_loss(model, x, 2 * x, compiled=compiled).backward()
    assert model.w.grad == pytest.approx(np.mean(2 * (0.5 * x - 2 * x) * x))
    model.w.data = 1
    with pytest.raises(ValueError, match="inside forward"):
        mg.mean_loss(model, x, 2 * x, compiled=compiled)
