"""The optimizers' update rules and argument checks."""

import mpmath as mp
import pytest

from micrograd_fr import Value, nn, optim

INITIAL_WEIGHT = 1.5
STEP_COUNT = 20


def minimize_quartic(optimizer_class, **hyperparameters):
    """Return w after STEP_COUNT steps on the loss w⁴."""
    weight = nn.Parameter(INITIAL_WEIGHT)
    # The duplicate must not cause a second update.
    optimizer = optimizer_class([weight, weight], **hyperparameters)
    for _ in range(STEP_COUNT):
        optimizer.zero_grad()
        (weight**4).backward()
        optimizer.step()
    return weight.data


def test_sgd_matches_pytorch_update_rule():
    expected = mp.mpf(INITIAL_WEIGHT)
    velocity = None
    for _ in range(STEP_COUNT):
        grad = 4 * expected**3 + 0.1 * expected
        velocity = grad if velocity is None else 0.9 * velocity + grad
        expected -= 0.01 * velocity
    actual = minimize_quartic(optim.SGD, lr=0.01, momentum=0.9, weight_decay=0.1)
    assert actual == pytest.approx(float(expected), rel=1e-12)


def test_adam_matches_pytorch_update_rule():
    expected = mp.mpf(INITIAL_WEIGHT)
    moment1 = moment2 = 0
    for step in range(1, STEP_COUNT + 1):
        grad = 4 * expected**3 + 0.1 * expected
        moment1 = 0.9 * moment1 + 0.1 * grad
        moment2 = 0.999 * moment2 + 0.001 * grad * grad
        corrected1 = moment1 / (1 - 0.9**step)
        corrected2 = moment2 / (1 - 0.999**step)
        expected -= 0.05 * corrected1 / (mp.sqrt(corrected2) + 1e-8)
    actual = minimize_quartic(optim.Adam, lr=0.05, weight_decay=0.1)
    assert actual == pytest.approx(float(expected), rel=1e-12)


def test_overflowing_step_names_the_parameter_and_changes_nothing():
    first, second = nn.Parameter(1), nn.Parameter(1)
    first.grad = 1.0
    second.grad = 1e308
    optimizer = optim.SGD([first, second], lr=10)
    with pytest.raises(ArithmeticError, match=r"Step 1 with lr=10\.0 .*parameter 1 .*smaller lr"):
        optimizer.step()
    assert (first.data, second.data, optimizer.steps) == (1, 1, 0)


@pytest.mark.parametrize(
    ("create_optimizer", "message"),
    [
        (lambda: optim.SGD([]), "no parameters"),
        (lambda: optim.SGD(nn.Neuron(1)), r"model.parameters\(\)"),
        (lambda: optim.SGD([Value(1) + 1]), "leaf"),
        (lambda: optim.SGD([Value(1)], lr=-1), "lr must be"),
        (lambda: optim.Adam([Value(1)], betas=(1, 0.9)), r"betas\[0\].*below 1"),
    ],
)
def test_invalid_arguments_are_rejected(create_optimizer, message):
    with pytest.raises((TypeError, ValueError), match=message):
        create_optimizer()
