"""After any sequence of actions, the frame must agree with `predict` and with NumPy."""

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import micrograd_fr as mg
from micrograd_fr import nn
from micrograd_fr.widgets import Playground
from tests.widgets.playground.helpers import CLUSTERS, LABELS, send_request

pytestmark = pytest.mark.slow

# Some of these are invalid, and must be rejected without any effect.
SETTING_VALUES = {
    "data": ["own", "moons", "slope"],
    "noise": [0, 0.3, -1],
    "layers": [[], [3, 2], [99]],
    "features": [["x1", "x2"], ["x1^2", "x2"], []],
    "optimiser": ["Adam", "momentum"],
    "penalty": ["L1", "none"],
    "test_share": [0.5, 0.0],
    "batch_size": [7, 1000],
    "seed": [0, 1],
    "data_seed": [0, 1],
}
ASSIGNMENTS = [(name, value) for name, values in SETTING_VALUES.items() for value in values]


def compute_reference_losses(playground):
    """Return the mean training loss and the mean test loss, computed with NumPy."""
    points = np.array(playground._scene["points"])
    scores = playground.model.predict(points[:, :2])
    if scores.shape[1] == 1:
        losses = (scores[:, 0] - playground._session.t) ** 2
    else:
        class_indices = points[:, 2].astype(int)
        losses = np.log(np.exp(scores).sum(axis=1)) - scores[range(len(scores)), class_indices]
    is_test_point = points[:, 3] > 0
    return losses[~is_test_point].mean(), losses[is_test_point].mean()


class PlaygroundStateMachine(RuleBasedStateMachine):
    @initialize(model=st.sampled_from([None, nn.MLP(2, [2, 3], seed=0)]))
    def create_playground(self, model):
        self.playground = Playground(CLUSTERS, LABELS, model=model)
        send_request(self.playground, "show_gradients", True)

    @rule(assignment=st.sampled_from(ASSIGNMENTS))
    def change_setting(self, assignment):
        name, value = assignment
        send_request(self.playground, "set_setting", value, name=name)

    @rule(
        action=st.sampled_from(["step", "step", "go_back", "select_example"]),
        value=st.integers(0, 59),
    )
    def send_action(self, action, value):
        send_request(self.playground, action, value % 3 if action == "go_back" else value)

    @rule(value=st.integers(-2, 2))
    def edit_weight(self, value):
        send_request(self.playground, "set_weight", value, index=1)

    @rule()
    def add_point(self):
        if self.playground._scene["class_names"]:
            send_request(self.playground, "add_point", [0.3, -0.2, 1])

    @rule()
    def train_outside_playground(self):
        session = self.playground._session
        mg.fit(session.model, session.X, session.t, loss=session.loss, epochs=2)
        self.playground.refresh()

    @invariant()
    def check_frame_is_current(self):
        playground = self.playground
        frame = playground._frame
        assert frame["scene_id"] == playground._scene["id"]
        assert frame["epoch"] == len(playground.history.loss)
        for name, value in frame["settings"].items():
            assert getattr(playground, name) in (value, None)
        assert frame["weights"] == [p.data for p in playground.model.parameters()]

    @invariant()
    def check_losses(self):
        frame = self.playground._frame
        expected = compute_reference_losses(self.playground)
        assert [float(text) for text in frame["losses"]] == pytest.approx(expected, rel=0.01)
        assert pytest.approx([frame["epoch"], *expected]) in frame["loss_curves"]

    @invariant()
    def check_gradient(self):
        weight = self.playground.model.parameters()[1]
        original_data = weight.data
        loss, _ = compute_reference_losses(self.playground)
        weight.data += 1e-6
        perturbed_loss, _ = compute_reference_losses(self.playground)
        weight.data = original_data
        expected = (perturbed_loss - loss) / 1e-6
        assert self.playground._frame["gradients"][1] == pytest.approx(expected, abs=1e-4)

    @invariant()
    def check_decision_at_bottom_right_corner(self):
        scene = self.playground._scene
        _, right, bottom, _ = scene["bounds"]
        (scores,) = self.playground.model.predict([[right, bottom]])
        maps = np.frombuffer(self.playground._frame["decision_maps"], np.int8)
        levels = maps.reshape(len(scores), -1)[:, scene["resolution"] - 1]
        if len(scores) > 1:
            assert levels[scores.argmax()] == levels.max()
        elif scene["class_names"]:
            assert np.sign(levels[0]) == np.sign(scores[0])

    @invariant()
    def check_selected_example(self):
        example = self.playground._frame["example"]
        if example is None:
            return
        row_index = example["row_index"]
        (scores,) = self.playground.model.predict([self.playground._scene["points"][row_index][:2]])
        assert example["values"][-len(scores) :] == pytest.approx(scores)
        if len(scores) > 1:
            one_hot = np.eye(3)[int(self.playground._session.t[row_index])]
            expected_deltas = np.exp(scores) / np.exp(scores).sum() - one_hot
            assert example["deltas"][-3:] == pytest.approx(expected_deltas)


TestFrameMatchesModelAfterAnyActions = PlaygroundStateMachine.TestCase
TestFrameMatchesModelAfterAnyActions.settings = settings(max_examples=25, stateful_step_count=20)
