import threading

import numpy as np
import pytest

from micrograd_fr import Value, nn
from micrograd_fr.training.weight_copy import copy_with_own_weights


@pytest.mark.parametrize("has_run", [False, True])
def test_copy_has_equal_but_separate_weights(has_run):
    model = nn.Sequential(nn.Linear(2, 30), nn.LayerNorm(30), nn.Tanh(), nn.MLP(30, [2, 1]))
    if has_run:
        model([1, 2]).backward()
    copied = copy_with_own_weights(model)
    assert set(model.parameters()).isdisjoint(copied.parameters())
    assert copied([1, 2]).data == model([1, 2]).data


def test_only_holders_of_weights_are_copied():
    plain_weight = Value(1.0)
    root = {
        "lock": threading.Lock(),
        "data": np.ones(3),
        "weights": np.array([nn.Parameter(2.0), plain_weight], dtype=object),
    }
    copied = copy_with_own_weights(root, [plain_weight])
    assert copied["lock"] is root["lock"]
    assert copied["data"] is root["data"]
    assert set(copied["weights"]).isdisjoint(root["weights"])
    assert [weight.data for weight in copied["weights"]] == [2, 1]


def test_holder_that_cannot_be_copied_is_rejected():
    with pytest.raises(TypeError, match="cannot be copied"):
        copy_with_own_weights(weight for weight in [nn.Parameter(1.0)])
