"""The training mode, and the Dropout and Noise modules that depend on it."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim

pytestmark = pytest.mark.usefixtures("backend")

ONES = np.ones((4000, 5))


def compute_mean_statistic(model, statistic):
    """Return the mean of `statistic(outputs)` over the rows of ONES, as mean_loss computes it."""
    return mg.mean_loss(model, ONES, ONES[:, 0], loss=lambda outputs, _: statistic(outputs)).data


@pytest.mark.parametrize("mode", [True, False])
def test_mode_controls_dropout_in_direct_calls_but_not_in_predict(mode):
    dropout = nn.Dropout(0.2)
    assert dropout.train(mode).training is mode
    assert (dropout.predict(ONES) == 1).all()
    assert any(output.data != 1 for output in dropout([1] * 50)) is mode


def test_mean_loss_samples_independent_dropout_masks():
    dropout = nn.Dropout(0.2)
    assert compute_mean_statistic(dropout, lambda ys: ys[0]) == pytest.approx(1, abs=0.03)
    both_dropped = compute_mean_statistic(dropout, lambda ys: mg.equal(ys[1] + ys[2], 0))
    assert both_dropped == pytest.approx(0.04, abs=0.012)
    assert compute_mean_statistic(dropout, sum) != compute_mean_statistic(dropout, sum)


def test_mean_loss_samples_uncorrelated_noise():
    noise = nn.Noise(2)
    variance = compute_mean_statistic(noise, lambda ys: (ys[0] - 1) ** 2)
    covariance = compute_mean_statistic(noise, lambda ys: (ys[0] - 1) * (ys[1] - 1))
    assert variance == pytest.approx(4, abs=0.35)
    assert covariance == pytest.approx(0, abs=0.25)


def test_fit_samples_new_masks_each_epoch_from_its_seed():
    X, t = mg.datasets.moons(21)

    def compute_epoch_losses(seed):
        model = nn.Sequential(nn.Dropout(0.5), nn.Linear(2, 1, seed=0)).eval()
        optimizer = optim.SGD(model.parameters(), lr=0)
        return mg.fit(model, X, t, epochs=4, optimizer=optimizer, seed=seed).loss

    losses = compute_epoch_losses(seed=0)
    assert losses == compute_epoch_losses(seed=0)
    assert losses != compute_epoch_losses(seed=1)
    assert len(set(losses)) == 4


def test_user_module_reads_the_mode_of_fit_predict_and_jit():
    class ModeReporter(nn.Linear):
        def forward(self, xs):
            return [xs[0] * 0 * self.neurons[0].b + self.training]

    model = ModeReporter(1, 1)
    history = mg.fit(model, [1], [0], epochs=1, validation=([1], [0]))
    assert (history.loss, history.val_loss, model.predict([1])) == ([1], [0], 0)
    assert [mg.jit(model.train(mode))(1.0) for mode in (True, False)] == [1, 0]
