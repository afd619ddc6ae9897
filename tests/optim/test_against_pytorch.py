"""Each optimizer gives PyTorch's weights, in a manual loop and in `fit`."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim

pytestmark = pytest.mark.slow  # importing torch takes seconds

STEP_COUNT = 12
SETTINGS = [
    ("SGD", {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.01}),
    ("Adam", {"lr": 0.01, "weight_decay": 0.01}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.02, "betas": (0.8, 0.9), "weight_decay": 0.3}),
    ("RMSprop", {}),
    ("RMSprop", {"lr": 0.002, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Rprop", {}),
    ("Rprop", {"lr": 0.1, "etas": (0.3, 1.5), "step_sizes": (0.02, 0.2)}),
]
rng = np.random.default_rng(0)
X, t = rng.normal(size=(10, 50)), rng.normal(size=(10, 2))


def build_model():
    return nn.Sequential(nn.Linear(50, 41, seed=0), nn.Tanh(), nn.Linear(41, 2, seed=1))


def train_pytorch(name, settings, max_norm, frozen_step_count):
    torch = pytest.importorskip("torch")
    layers = torch.nn.Linear(50, 41), torch.nn.Tanh(), torch.nn.Linear(41, 2)
    model = torch.nn.Sequential(*layers).double()
    model.load_state_dict({key: torch.tensor(w) for key, w in build_model().state_dict().items()})
    optimizer = getattr(torch.optim, name)(model.parameters(), **settings)
    for step in range(STEP_COUNT):
        model[0].requires_grad_(step >= frozen_step_count)
        optimizer.zero_grad()
        (((model(torch.tensor(X)) - torch.tensor(t)) ** 2).sum() / len(X)).backward()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm)
        optimizer.step()
    return np.concatenate([w.numpy().ravel() for w in model.state_dict().values()])


def run_manual_loop(model, optimizer, step_count, max_norm):
    for _ in range(step_count):
        optimizer.zero_grad()
        mg.mean_loss(model, X, t).backward()
        if max_norm:
            optim.clip_grad_norm(model.parameters(), max_norm)
        optimizer.step()


def run_fit(model, optimizer, step_count, max_norm):
    mg.fit(model, X, t, epochs=step_count, optimizer=optimizer, max_grad_norm=max_norm)


def run_eager_fit(model, optimizer, step_count, max_norm):
    options = {"optimizer": optimizer, "max_grad_norm": max_norm, "compiled": False}
    mg.fit(model, X, t, epochs=step_count, **options)


@pytest.mark.parametrize(("max_norm", "frozen_step_count"), [(None, 0), (0.5, 0), (None, 4)])
@pytest.mark.parametrize("train", [run_manual_loop, run_fit, run_eager_fit])
@pytest.mark.parametrize(("name", "settings"), SETTINGS)
def test_weights_match_pytorch(name, settings, train, max_norm, frozen_step_count, backend):
    model = build_model()
    optimizer = getattr(optim, name)(model.parameters(), **settings)
    model[0].requires_grad = False
    train(model, optimizer, frozen_step_count, max_norm)
    model[0].requires_grad = True
    train(model, optimizer, STEP_COUNT - frozen_step_count, max_norm)
    actual = np.concatenate([w.ravel() for w in model.state_dict().values()])
    expected = train_pytorch(name, settings, max_norm, frozen_step_count)
    assert actual == pytest.approx(expected, rel=1e-7, abs=1e-9)


@pytest.mark.parametrize("size", [3001, 20_001], ids=["concatenated", "separate"])
@pytest.mark.parametrize(("name", "settings"), SETTINGS)
def test_numba_step_gives_the_same_bits_as_numpy(name, settings, size, monkeypatch):
    pytest.importorskip("numba")
    from micrograd_fr.compiler.backends.numba.update_rules import install_compiled_rules

    def train():
        weight = nn.ParameterArray(np.linspace(-1, 1, size))
        bias = nn.ParameterArray(np.ones(3))
        optimizer = getattr(optim, name)([weight, bias], **settings)
        for step in range(STEP_COUNT):
            weight.grad = np.sin(step * weight.data * 1000)
            bias.grad = bias.data + step
            optimizer.step()
            if step == 2:
                optimizer.state = np.asfortranarray(optimizer.state)
        assert weight.grad.any()
        return weight.data.tobytes(), bias.data.tobytes(), optimizer.state.tobytes()

    install_compiled_rules()
    compiled_result = train()
    monkeypatch.setattr(optim.optimizer, "compiled_rules", {})
    assert train() == compiled_result


def test_failed_numba_step_on_large_arrays_changes_nothing():
    pytest.importorskip("numba")
    from micrograd_fr.compiler.backends.numba.update_rules import install_compiled_rules

    install_compiled_rules()
    first, second = nn.ParameterArray(np.ones(20_000)), nn.ParameterArray(np.ones(5))
    optimizer = optim.SGD([first, second], lr=10, momentum=0.5)
    first.grad, second.grad = np.ones(20_000), np.ones(5)
    optimizer.step()
    second.grad[3] = 1e308
    with pytest.raises(mg.GradientError, match="parameter 20003"):
        optimizer.step()
    assert (first.data == -9).all() and (second.data == -9).all()
    assert (optimizer.state[0] == 1).all() and optimizer.steps == 1
