"""The program in `Playground.code`."""

import pytest

from micrograd_fr import nn
from micrograd_fr.widgets import Playground
from tests.widgets.playground.helpers import LABELS, UNSCALED_CLUSTERS, send_request

ARGUMENTS = {
    "defaults": {},
    "no_test_set": {"test_share": 0},
    "features": {
        "data": "hills",
        "features": ["x1", "x1*x2", "sin(3*x2)"],
        "optimiser": "Adam",
        "layers": [],
    },
    "l1_penalty": {
        "data": "checkerboard",
        "penalty": "L1",
        "batch_size": 30,
        "test_share": 0.5,
        "seed": 3,
    },
    "user_classes": {
        "X": UNSCALED_CLUSTERS,
        "t": LABELS + 1,
        "noise": 0.1,
        "penalty": "L2",
        "optimiser": "momentum",
    },
    "user_regression": {"X": UNSCALED_CLUSTERS, "t": UNSCALED_CLUSTERS[:, 1], "activation": "relu"},
    "user_model": {"model": nn.TwoLayerTanh(), "loss": lambda z, y: abs(z - y)},
}


@pytest.mark.slow
@pytest.mark.parametrize("arguments", ARGUMENTS.values(), ids=ARGUMENTS)
def test_generated_code_reproduces_run_or_warns_of_modification(arguments):
    playground = Playground(**arguments)
    if playground._scene["class_names"]:
        send_request(playground, "add_point", [0.1, 0.2, 1])
    else:
        send_request(playground, "clear_added_points")
    playground.step(9)
    playground.go_back(4)
    playground.step(3)
    assert "epochs=7" in playground.code
    assert "was modified" not in playground.code

    namespace = {f"your_{name}": value for name, value in arguments.items()}
    exec(playground.code, namespace)
    assert namespace["history"].loss == pytest.approx(playground.history.loss, rel=1e-9)
    weights = [p.data for p in namespace["network"].parameters()]
    assert weights == pytest.approx(playground._frame["weights"], rel=1e-9)

    playground.model.parameters()[0].data += 1
    assert "was modified" in playground.code


def test_code_is_marked_when_settings_differ_from_those_of_displayed_epoch():
    playground = Playground()
    playground.step(4)
    playground.go_back(0)
    playground.lr = 0.3
    assert "was modified" not in playground.code
    playground.go_back(4)
    assert "was modified" in playground.code
    playground.lr = 0.03
    assert "was modified" not in playground.code


def test_going_back_to_epoch_0_discards_state_of_later_optimizer():
    playground = Playground()
    playground.step(2)
    playground.optimiser = "Adam"
    playground.step(2)
    playground.go_back(0)
    playground.step(2)
    reference = Playground(optimiser="Adam")
    reference.step(2)
    assert playground.code == reference.code
    assert playground.history.loss == pytest.approx(reference.history.loss, rel=1e-9)
