"""What a History records, and how it is displayed and pickled."""

import pickle

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import datasets, nn
from tests.training.helpers import get_weights

X, t = datasets.xor(12)


def test_validation_loss_and_weights_are_recorded_after_each_epoch():
    model = nn.TwoLayerTanh()
    history = mg.fit(model, X, t, epochs=4, validation=(X, t), keep_weights=True)
    assert history.val_loss[:-1] == pytest.approx(history.loss[1:])
    assert len(history.weights) == 5
    assert history.weights[-1].tolist() == get_weights(model)


@pytest.mark.slow
def test_history_with_scores_has_text_and_png_representations():
    history = mg.fit(nn.TwoLayerTanh(), X, t, epochs=4, validation=(X, t), score=mg.accuracy)
    assert "val_score" in repr(history)
    assert history._repr_png_().startswith(b"\x89PNG")


def test_history_with_lambda_loss_can_be_pickled():
    history = mg.fit(nn.Linear(2, 1), X, t, loss=lambda output, y: abs(output - y), epochs=2)
    assert pickle.loads(pickle.dumps(history)).loss == history.loss


def test_losses_recorded_together_read_as_one_list():
    history = mg.History()
    for losses in ([4.0, 3.0], [2.5], [2.0, 1.5], [1.0, 0.5]):
        history.record_losses(np.array(losses))
    expected = [4.0, 3.0, 2.5, 2.0, 1.5, 1.0, 0.5]
    assert (history.epoch_count, history.get_first_and_last_loss()) == (7, (4.0, 0.5))
    assert pickle.loads(pickle.dumps(history)).loss == expected
    assert history == mg.History(expected)
    assert history.loss is history.loss
    assert mg.History().loss == []


def test_list_that_a_callback_keeps_receives_every_epoch():
    lists = []
    mg.fit(nn.Linear(1, 1), [1, 2], [1, 2], epochs=5, callback=lambda h: lists.append(h.loss))
    assert len(lists[0]) == 5
