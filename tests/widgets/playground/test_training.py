"""Training with the Playground's built-in datasets and network."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn
from micrograd_fr.compiler.cost_model import force_backend
from micrograd_fr.widgets import Playground
from tests.widgets.playground.helpers import send_request


@pytest.mark.slow
def test_trained_model_survives_setting_changes_until_reset():
    playground = Playground(data="xor", layers=[4])
    playground.step(60)
    model = playground.model
    assert mg.accuracy(model, *mg.datasets.xor(noise=0.1, seed=5)) == 1

    playground.optimiser = "Adam"
    playground.noise = 0.2
    playground.data_seed = 1
    assert playground.model is model
    assert len(playground.history.loss) == 60

    points = playground._scene["points"]
    playground.seed += 1
    assert playground.model is not model
    assert playground._scene["points"] == points
    assert playground.history.loss == []
    assert playground.message == ""


@pytest.mark.slow
def test_penalties_shrink_weights():
    def compute_mean_magnitude(penalty):
        playground = Playground(penalty=penalty, penalty_rate=0.1)
        playground.step(50)
        return np.abs(playground.model.layers[0].weight).mean()

    limit = compute_mean_magnitude("none") / 2
    assert compute_mean_magnitude("L1") < limit
    assert compute_mean_magnitude("L2") < limit


@pytest.mark.slow
def test_divergence_pauses_and_shows_message_until_reset():
    playground = Playground(model=nn.MLP(2, [3, 1], None), lr=10, lang="fr")
    playground.playing = True
    playground.step(20)
    assert not playground.playing
    send_request(playground, "select_example", 3)
    assert "divergé" in playground.message
    playground.lr = 0.01
    playground.seed = 1
    assert playground.message == ""


@pytest.mark.slow
def test_numpy_and_numba_backends_give_same_losses():
    def compute_losses(backend):
        with force_backend(backend):
            playground = Playground()
            playground.step(2)
        assert playground.message == ""
        return playground.history.val_loss

    pytest.importorskip("numba")
    assert compute_losses("numpy") == pytest.approx(compute_losses("numba"), rel=1e-10)


@pytest.mark.parametrize(
    "loss_name",
    ["binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "hinge"],
)
def test_built_in_network_trains_with_classification_loss(loss_name):
    playground = Playground(data="gaussians", loss=getattr(mg.losses, loss_name))
    playground.step(5)
    assert playground.history.loss[-1] < playground.history.loss[0]


def test_unknown_setting_is_rejected():
    with pytest.raises(TypeError, match="'layer'"):
        Playground(layer=[2])


@pytest.mark.slow
@pytest.mark.parametrize("lr", [1, 10])
@pytest.mark.parametrize("test_share", [0, 0.25])
def test_divergence_shows_current_loss_and_accepts_new_settings(lr, test_share):
    playground = Playground(data="hills", activation="linear", test_share=test_share)
    send_request(playground, "show_gradients", True)
    send_request(playground, "select_example", 3)
    playground.step(3)
    playground.lr = lr
    playground.step(5)
    assert "diverged" in playground.message
    loss = float(playground._frame["losses"][0])
    assert loss > 1e6 or np.isnan(loss)
    assert playground._frame["loss_curves"][-1][1] > 1e6
    for name, value in [("lr", 0.01), ("batch_size", 30), ("optimiser", "Adam"), ("noise", 0.1)]:
        setattr(playground, name, value)
        assert playground._frame["settings"][name] == value
    playground.go_back(3)
    playground.step(2)
    assert playground.message == ""
    assert float(playground._frame["losses"][0]) < 1


def test_repeated_actions_accumulate_and_stop_at_limits():
    playground = Playground(layers=[2])
    for action in ["reset", "reset", "resample", "add_layer", "add_layer", "remove_layer"]:
        send_request(playground, action)
    for change in (-1, -1, 1, 1):
        send_request(playground, "resize_layer", change, index=1)
    for name, is_enabled in [("x1*x2", True), ("x1", False), ("x2", False), ("x1*x2", False)]:
        send_request(playground, "set_feature", is_enabled, name=name)
    assert (playground.seed, playground.data_seed, playground.layers) == (2, 1, [2, 3])
    assert playground.features == ["x1*x2"]
    assert playground.message == ""
