"""Sequential, and the modules that the course composes with it."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import micrograd_fr as mg
from micrograd_fr import nn


def build_convolutional_model():
    return nn.Sequential(
        nn.Conv1D(3, 2, 4, stride=2),
        nn.MaxPool1D(2, stride=1),
        nn.Sigmoid(),
        nn.Flatten(),
        nn.Linear(12, 5),
        nn.ReLU(),
        nn.Tanh(),
        nn.Softmax(),
    )


def test_convolutional_model_matches_numpy():
    model = build_convolutional_model()
    state = model.state_dict()
    X = np.random.default_rng(0).normal(size=(3, 10, 2))

    windows = sliding_window_view(X, 3, axis=1)[:, ::2]
    convolved = np.einsum("nlck,ock->nlo", windows, state["0.weight"]) + state["0.bias"]
    pooled = np.maximum(convolved[:, 1:], convolved[:, :-1])
    features = 1 / (1 + np.exp(-pooled.reshape(3, -1)))
    logits = np.tanh(np.maximum(features @ state["4.weight"].T + state["4.bias"], 0))
    expected = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)

    assert model.predict(X) == pytest.approx(expected)
    assert model[:2].predict(X).shape == (3, 3, 4)


def test_state_dict_has_pytorch_keys():
    state = build_convolutional_model().state_dict()
    assert list(state) == ["0.weight", "0.bias", "4.weight", "4.bias"]
    assert list(nn.Conv1D(2, 1, 1, bias=False).state_dict()) == ["weight"]


def test_repr_lists_modules_and_parameter_counts():
    expected_prefix = "Sequential: 93 parameters\n  (0) Conv1D(3, 2, 4, stride=2): 28"
    assert repr(build_convolutional_model()).startswith(expected_prefix)


def test_shared_module_is_counted_and_updated_once():
    shared = nn.Linear(1, 1)
    shared.load_state_dict({"weight": [[2]], "bias": [0]})
    model = nn.Sequential(shared, shared)
    assert len(model.parameters()) == 2
    mg.fit(model, [1], [0], epochs=1, optimizer=mg.optim.SGD(model.parameters(), lr=0.01))
    # The loss is w⁴, so its gradient is 4w³.
    assert shared.neurons[0].w[0].data == pytest.approx(2 - 0.01 * 4 * 2**3)


def test_load_rejects_an_extra_parameter_free_module(tmp_path):
    shared = nn.Linear(1, 1)
    nn.Sequential(shared, shared).save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="another architecture"):
        nn.Sequential(shared, shared, nn.Tanh()).load(tmp_path / "model.json")


def test_overridden_call_of_a_child_is_used():
    class DoubledLinear(nn.Linear):
        def __call__(self, x):
            return 2 * super().__call__(x)

    child = DoubledLinear(2, 1)
    assert nn.Sequential(child)([1, 2]).data == child([1, 2]).data


@pytest.mark.parametrize(
    ("module", "shape", "message"),
    [
        (nn.Conv1D(3, 1, 2), (5,), r"Conv1D\(3, 1, 2, stride=1\).*\(length ≥ 3, 1\), got \(5,\)"),
        (nn.Conv1D(3, 1, 2), (2, 1), r"got \(2, 1\)"),
        (
            nn.Sequential(nn.MaxPool1D(2), nn.Linear(4, 1)),
            (4, 2),
            r"Linear\(4, 1\).* 4 inputs.*\(2, 2\).*Flatten",
        ),
    ],
)
def test_shape_error_names_the_module_and_both_shapes(module, shape, message):
    with pytest.raises(ValueError, match=message):
        module(np.ones(shape))
