"""Model files and state dicts."""

import json
import math
import os
import re
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim
from tests.nn.models import FunctionModule

CORRUPTIONS = {
    "truncated": lambda text: text[: len(text) // 2],
    "empty": lambda text: "",
    "not an object": lambda text: "[]",
    "deeply nested": lambda text: "[" * 100_000,
    "altered weights": lambda text: re.sub('"data":"....', '"data":"AAAA', text, count=1),
    "altered shape": lambda text: text.replace('"shape":[3]', '"shape":[4]'),
    "future version": lambda text: text.replace('"version":3', '"version":4'),
    "altered name": lambda text: text.replace("layers.1.bias", "layers.1.biaz"),
}


def get_weight_bits(model):
    return [parameter.data.hex() for parameter in model.parameters()]


@pytest.fixture
def saved_path(tmp_path):
    path = tmp_path / "model.json"
    nn.MLP(2, [3, 1], seed=1).save(path)
    return path


def test_round_trip_is_bit_exact_and_uses_strict_json(tmp_path):
    path = tmp_path / "model.json"
    model = nn.MLP(2, [3, 1], seed=1)
    for parameter, edge_case in zip(model.parameters(), [-0.0, 5e-324, math.inf, 0.1 + 0.2]):
        parameter.data = edge_case
    model.save(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert get_weight_bits(nn.MLP(2, [3, 1], seed=0).load(path)) == get_weight_bits(model)


@pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=CORRUPTIONS)
def test_damaged_file_leaves_the_model_unchanged(saved_path, corrupt):
    saved_path.write_text(corrupt(saved_path.read_text()))
    model = nn.MLP(2, [3, 1], seed=0)
    with pytest.raises(ValueError, match=r"damaged|Upgrade|another architecture"):
        model.load(saved_path)
    assert get_weight_bits(model) == get_weight_bits(nn.MLP(2, [3, 1], seed=0))


@pytest.mark.parametrize("model", [nn.MLP(2, [4, 1]), nn.MLP(2, [3, 1], mg.relu), nn.Neuron(2)])
def test_different_architecture_is_rejected(saved_path, model):
    initial_bits = get_weight_bits(model)
    with pytest.raises(ValueError, match="another architecture"):
        model.load(saved_path)
    assert get_weight_bits(model) == initial_bits


def test_lambda_activations_are_compared_by_their_bytecode(tmp_path):
    path = tmp_path / "model.json"
    nn.MLP(2, [3, 1], lambda a: a * a).save(path)
    nn.MLP(2, [3, 1], lambda z: z * z).load(path)
    with pytest.raises(ValueError, match=r"`layers\.0\._activations\.0` differs"):
        nn.MLP(2, [3, 1], lambda a: abs(a)).load(path)


def test_failed_save_preserves_the_existing_file(saved_path, monkeypatch):
    def raise_disk_full(file_descriptor):
        raise OSError("disk full")

    initial_content = saved_path.read_bytes()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="disk full"):
        nn.MLP(2, [3, 1], seed=0).save(saved_path)
    assert saved_path.read_bytes() == initial_content
    assert list(saved_path.parent.iterdir()) == [saved_path]


def test_invalid_state_dict_leaves_the_model_unchanged():
    model = nn.MLP(2, [3, 1], seed=0)
    state = nn.MLP(2, [3, 1], seed=1).state_dict()
    with pytest.raises(ValueError, match=r"\(1, 3\) in the model, but \(3, 1\)"):
        model.load_state_dict(state | {"layers.1.weight": np.zeros((3, 1))})
    with pytest.raises(ValueError, match="NaN"):
        model.load_state_dict(state | {"layers.1.bias": [math.nan]})
    assert get_weight_bits(model) == get_weight_bits(nn.MLP(2, [3, 1], seed=0))


def test_read_only_file_is_not_replaced(saved_path):
    initial_content = saved_path.read_bytes()
    saved_path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*model\.json"):
        nn.MLP(2, [3, 1], seed=0).save(saved_path)
    assert saved_path.read_bytes() == initial_content


def test_error_in_a_read_only_directory_names_the_requested_path(tmp_path, monkeypatch):
    def deny_access(path, mode):  # directory permissions would not apply to root
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(Path, "open", deny_access)
    with pytest.raises(PermissionError) as raised:
        nn.Neuron(2).save(tmp_path / "model.json")
    assert raised.value.filename == str(tmp_path / "model.json")


def test_nan_weight_does_not_replace_a_loadable_file(saved_path):
    model = nn.MLP(2, [3, 1])
    model.layers[0].weight.data[0, 0] = math.nan
    with pytest.raises(ValueError, match=r"layers\.0\.weight.*NaN"):
        model.save(saved_path)
    model.load(saved_path)


def build_autoencoder(tie, seed=0):
    model = nn.Sequential(nn.Linear(2, 2, seed=seed), nn.Linear(2, 2, seed=seed + 1))
    if tie != "none":
        model[1].weight = model[0].weight.T if tie == "transposed" else model[0].weight
    return model


@pytest.mark.parametrize("saved_tie", ["none", "same", "transposed"])
@pytest.mark.parametrize("loaded_tie", ["none", "same", "transposed"])
def test_ties_must_match(saved_tie, loaded_tie, tmp_path):
    saved, loaded = build_autoencoder(saved_tie, seed=5), build_autoencoder(loaded_tie)
    saved.save(tmp_path / "model.json")
    if saved_tie == loaded_tie:
        loaded.load(tmp_path / "model.json")
        assert get_weight_bits(loaded) == get_weight_bits(saved)
    else:
        with pytest.raises(ValueError, match=r"1\.weight is .*tied to 0\.weight"):
            loaded.load(tmp_path / "model.json")


def test_requires_grad_is_restored(tmp_path):
    def build_model():
        gains = [nn.Parameter(1.0), nn.Parameter(2.0)]
        return FunctionModule(None, layer=nn.Conv1D(2, 1, 1), gains=gains, shift=nn.Parameter(0.0))

    saved, loaded = build_model(), build_model()
    saved.layer.weight.requires_grad = saved.gains[1].requires_grad = False
    loaded.shift.requires_grad = loaded.layer.bias.requires_grad = False
    saved.save(tmp_path / "model.json")
    loaded.load(tmp_path / "model.json")
    assert [p.requires_grad for p in loaded.parameters()] == [False, False, True, True, False, True]


@pytest.mark.parametrize(
    "build_optimizer",
    [
        lambda parameters: optim.SGD(parameters, 0.05, momentum=0.5),
        lambda parameters: optim.AdamW(parameters, 0.05, betas=(0.5, 0.6)),
        lambda parameters: optim.RMSprop(parameters, momentum=0.5, centered=True),
        lambda parameters: optim.Rprop(parameters, etas=(0.25, 1.5)),
    ],
)
def test_optimizer_resumes_exactly_after_skipped_steps(build_optimizer, tmp_path):
    def train_model(model, optimizer):
        for x in ([1.0, 2.0], [-1.0, 0.5]):
            optimizer.zero_grad()
            sum(y**2 for y in model(x)).backward()
            optimizer.step()

    saved, loaded = build_autoencoder("transposed", seed=5), build_autoencoder("transposed")
    optimizer = build_optimizer(saved.parameters())
    saved[0].bias.requires_grad = False
    train_model(saved, optimizer)
    saved[0].bias.requires_grad = True
    optimizer.lr = np.float32(0.05)
    saved.save(tmp_path / "run.json", optimizer=optimizer)
    resumed = type(optimizer)(loaded.parameters())
    loaded.load(tmp_path / "run.json", optimizer=resumed)
    assert resumed.lr == np.float32(0.05)
    train_model(saved, optimizer)
    train_model(loaded, resumed)
    assert get_weight_bits(loaded) == get_weight_bits(saved)


def test_optimizer_of_other_parameters_is_rejected(tmp_path):
    model = build_autoencoder("none")
    model.save(tmp_path / "run.json", optimizer=optim.Adam(model[0].parameters()))
    with pytest.raises(ValueError, match="trained different parameters"):
        model.load(tmp_path / "run.json", optimizer=optim.Adam(model[1].parameters()))
    with pytest.raises(ValueError, match=r"not in model\.parameters"):
        model.save(tmp_path / "run.json", optimizer=optim.Adam([nn.Parameter(1.0)]))


def test_optimizer_state_dict_follows_the_order_of_its_parameters():
    model = build_autoencoder("transposed")
    scalar, partial_layer = nn.Parameter(1.0), nn.Layer(2, 3)
    parameters = [scalar, partial_layer.neurons[1].parameters(), model.parameters(), scalar]
    optimizer = optim.SGD(parameters, momentum=0.5)
    for index, parameter in enumerate(optimizer.parameters, start=1):
        parameter.grad = float(index)
    optimizer.step()
    assert optimizer.state_dict()["state"][0].tolist() == list(range(1, 13))


def test_large_arrays_are_saved_compactly_and_without_creating_parameters(tmp_path):
    path = tmp_path / "model.json"
    model = nn.Sequential(nn.Embedding(100, 100), nn.Conv1D(2, 100, 50), nn.Linear(100, 100))
    model[2].weight = model[0].weight.T
    optimizer = optim.Adam(model.parameters())
    model.save(path)
    assert path.stat().st_size < 11 * 31_000
    model.save(path, optimizer=optimizer)
    model.load(path, optimizer=optimizer)
    assert sum(len(buffer.get_cache().elements) for buffer in model.parameters().buffers) < 10


def call_with_interrupt(function, line_count):
    """Raise KeyboardInterrupt after `line_count` lines. Return whether `function` got that far."""
    counter = count()

    def trace_line(frame, event, _):
        if "micrograd_fr" not in frame.f_globals["__name__"]:
            return None
        if event == "line" and next(counter) == line_count:
            raise KeyboardInterrupt
        return trace_line

    previous = sys.gettrace()
    sys.settrace(trace_line)
    try:
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@pytest.mark.slow
@pytest.mark.parametrize("method", ["load", "load_state_dict", "optimizer"])
def test_keyboard_interrupt_changes_everything_or_nothing(method, tmp_path):
    def build_run(seed):
        layer = nn.Linear(1, 1, seed=seed)
        model = FunctionModule(None, layer=layer, gain=nn.Parameter(seed), shift=seed)
        optimizer = optim.SGD(model.parameters(), lr=seed + 1)
        optimizer.state += seed
        return model, optimizer

    def read_state(model, optimizer):
        return get_weight_bits(model), model.shift, optimizer.lr, optimizer.state.tolist()

    def prepare_call():
        model, optimizer = run = build_run(0)
        calls = {
            "load": lambda: model.load(tmp_path / "run.json", optimizer=optimizer),
            "load_state_dict": lambda: model.load_state_dict(saved.state_dict()),
            "optimizer": lambda: optimizer.load_state_dict(saved_optimizer.state_dict()),
        }
        return run, calls[method]

    saved, saved_optimizer = build_run(1)
    saved.save(tmp_path / "run.json", optimizer=saved_optimizer)
    run, call = prepare_call()
    initial_state = read_state(*run)
    call()
    final_state = read_state(*run)
    assert final_state != initial_state
    for line_count in count(0, 11 if method == "load" else 1):
        run, call = prepare_call()
        was_interrupted = call_with_interrupt(call, line_count)
        assert read_state(*run) in (initial_state, final_state)
        if not was_interrupted:
            break
