"""A function is traced again when state that it reads changes, and only then."""

import argparse
import cProfile
import dataclasses
import enum
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from micrograd_fr.compiler import cost_model, trace_manager
from tests.compiler.helpers import MOONS_T as t
from tests.compiler.helpers import MOONS_X as X
from tests.compiler.helpers import XOR_X, trace_at
from tests.compiler.stateful_models import CALLERS, STATE_LOCATIONS, build_stateful_model

SCALE = 2.0


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("location", [name for name in STATE_LOCATIONS if name != "dynamic import"])
def test_pure_function_compiles_and_detects_changed_setting(location, caller):
    model, loss = build_stateful_model("pure", location, caller)
    before = mg.mean_loss(model, X, t, loss=loss, compiled=True).data
    _, retrieve_state = STATE_LOCATIONS[location]
    state = eval(retrieve_state, model.scale.__globals__, {"self": model})
    state[0] = 3.0
    after = mg.mean_loss(model, X, t, loss=loss, compiled=True).data
    assert after != before
    assert after == pytest.approx(mg.mean_loss(model, X, t, loss=loss, compiled=False).data)


def test_standard_configuration_objects_compile_and_changes_are_detected():
    @dataclasses.dataclass
    class Settings:
        k: float = 2.0
        output_directory: Path = Path("runs")

    settings = Settings()
    mode = enum.Enum("Mode", {"A": 3.0, "B": 4.0}).A
    options = argparse.Namespace(k=5.0)
    mapping = types.MappingProxyType({"k": 7.0})
    jitted = mg.jit(
        lambda x: x * settings.k * mode.value * options.k * mapping["k"] * sys.float_info.radix
    )
    assert jitted(1) == 420
    settings.k = 1.0
    options.k = 1.0
    assert jitted(1) == 42


def test_jit_without_numba_traces_once(monkeypatch, created_traces):
    monkeypatch.setattr(cost_model, "try_load_kernel", lambda _: False)
    gradient = mg.jit(mg.grad(lambda x: x * x if x > 0 else -x))
    assert [gradient(x) for x in (1, 2, -3, 4)] == [2, 4, -1, 8]
    assert len(created_traces) == 1


def test_jit_detects_changed_attribute_global_and_array(monkeypatch, created_traces):
    class Scaler:
        k = 2.0

        def apply(self, x):
            return self.k * x

    scaler = Scaler()
    w = np.array([1.0, 2])
    reads_attribute = mg.jit(scaler.apply)
    reads_global = mg.jit(lambda x: SCALE * x)
    reads_array = mg.jit(lambda x: w @ x)
    for _ in range(2):
        assert (reads_attribute(1), reads_global(1), reads_array([1, 1])) == (2, 2, 3)
    assert len(created_traces) == 3
    scaler.k = 5
    monkeypatch.setitem(globals(), "SCALE", 7.0)
    w *= 10
    assert (reads_attribute(1), reads_global(1), reads_array([1, 1])) == (5, 7, 30)


@pytest.mark.usefixtures("backend")
def test_captured_values_and_list_elements_are_current_at_each_call():
    w = Value(2.0)
    factors = [10.0]
    jitted = trace_at(mg.grad(lambda x: w * x * factors[0]), 1)
    w.data = 3.0
    assert jitted(1) == 30
    factors[0] = 2.0
    assert jitted(1) == 6


@pytest.mark.usefixtures("backend")
def test_changed_activation_invalidates_trace():
    model = nn.MLP(2, [3, 1])
    model.predict(XOR_X, compiled=True)
    model.layers[0].neurons[1].activation = mg.relu
    actual = model.predict(XOR_X, compiled=True)
    assert actual == pytest.approx(model.predict(XOR_X, compiled=False))


def tie_first_layer(model):
    model.layers[0].weight = nn.Linear(2, 30, seed=1).weight


MODEL_MUTATIONS = {
    "remove layer": lambda model: model.layers.pop(),
    "tie weight": tie_first_layer,
    "freeze layer": lambda model: model.layers[0].requires_grad_(False),
    "assign weight": lambda model: setattr(model.layers[1], "weight", np.ones((1, 30))),
    "edit data in place": lambda model: model.layers[0].weight.data.fill(0.25),
    "replace bias with float": lambda model: setattr(model.layers[0].neurons[0], "b", 1.0),
    "override forward": lambda model: setattr(model.layers[1], "forward", lambda xs: xs[:1]),
    "change class": lambda model: setattr(model.layers[1], "__class__", nn.Flatten),
    "assign data": lambda model: setattr(model.layers[0].neurons[0].b, "data", 4),
}


@pytest.mark.parametrize("mutation", MODEL_MUTATIONS)
def test_gradients_match_eager_after_model_mutation(mutation):
    def compute_gradients(compiled):
        model = nn.MLP(2, [30, 1], seed=0)
        parameters = model.parameters()

        def sum_outputs(y, _):
            return np.sum(y)

        mg.mean_loss(model, X, t, loss=sum_outputs, compiled=compiled)
        MODEL_MUTATIONS[mutation](model)
        mg.mean_loss(model, X, t, loss=sum_outputs, compiled=compiled).backward()
        return [parameter.grad for parameter in parameters]

    actual = compute_gradients(compiled=True)
    assert actual == pytest.approx(compute_gradients(compiled=False), rel=1e-9, abs=1e-12)


def test_new_coefficient_builds_no_guard_and_calls_the_model_once(monkeypatch):
    model = nn.MLP(2, [30, 1], seed=0)
    coefficient = 1.0

    def compute_loss():
        return mg.mean_loss(model, X, t, loss=lambda p, _: coefficient * p, compiled=True).data

    first_loss = compute_loss()
    coefficient = 0.5
    monkeypatch.setattr(trace_manager, "Guard", None)
    profile = cProfile.Profile()
    assert profile.runcall(compute_loss) == pytest.approx(first_loss / 2)
    (entry,) = [entry for entry in profile.getstats() if entry.code is nn.MLP.forward.__code__]
    assert entry.callcount == 1


def test_number_replaced_by_an_object_is_guarded():
    factor = 1.0
    jitted = mg.jit(lambda x: x * np.sum(factor))
    assert jitted(1.0) == 1
    factor = [2.0]
    assert jitted(1.0) == 2
    factor[0] = 3.0
    assert jitted(1.0) == 3


def test_unread_attributes_and_row_count_do_not_invalidate_trace(created_traces):
    class Network(nn.Module):
        def __init__(self):
            self.rng = np.random.default_rng()
            self.log = []
            self.layer = nn.Layer(2, 1)

        def forward(self, xs):
            return self.layer(xs)

    model = Network()
    for row_count in (1, 2, 3):
        model.log.append(mg.mean_loss(model, X, t, loss=lambda y, t: abs(y - t)).data)
        mg.fit(model, X[:row_count], t[:row_count], epochs=1)
        model.predict(X[: 3 * row_count])
    assert len(created_traces) == 3


def test_resolving_a_lazy_import_does_not_count_as_a_side_effect(created_traces):
    namespace = {"__name__": "user"}
    exec("lazy from math import sqrt\ndef f(x): return x * sqrt(4)", namespace)
    jitted = mg.jit(namespace["f"])
    assert [jitted(1), jitted(3), jitted(4)] == [2, 6, 8]
    assert len(created_traces) == 1


def test_freezing_is_detected_by_code_that_reads_requires_grad():
    model = nn.Linear(1, 1)
    model.load_state_dict({"weight": [[2.0]], "bias": [3.0]})

    def penalty(prediction, _):
        return sum(p * p for p in model.parameters() if p.requires_grad) + 0 * prediction

    assert mg.mean_loss(model, [1], [0], loss=penalty, compiled=True).data == 13
    model.bias.requires_grad = False
    assert mg.mean_loss(model, [1], [0], loss=penalty, compiled=True).data == 4


def test_function_with_a_long_log_compiles_once_it_stops_logging():
    log = [{"step": step} for step in range(2000)]
    options = types.SimpleNamespace(is_logging=True)

    def f(x):
        if options.is_logging:
            log.append({})
        return 2 * x

    for _ in range(3):
        mg.mean_loss(f, [1, 2, 3], [0, 0, 0])
    assert len(log) == 2009
    options.is_logging = False
    assert mg.mean_loss(f, [1], [0], compiled=True).data == 4
