"""Tracing observes real calls: it neither misses state nor changes anything of the user's."""

import dataclasses
import dis
import gc
import statistics
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn
from micrograd_fr.compiler import cost_model

pytestmark = pytest.mark.usefixtures("backend")

X = np.linspace(1, 2, 200)


class Function(nn.Module):
    def __init__(self, f):
        self.f = f

    def forward(self, xs):
        return [self.f(xs[0])]


def define_function(source):
    namespace = {"__name__": "user"}
    exec(source, namespace)
    return namespace["f"]


@pytest.fixture
def user_package(tmp_path, monkeypatch):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg" / "__init__.py").write_text("")
    (tmp_path / "pkg" / "sub.py").write_text("K = 2.0")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("pkg")
    sys.modules.pop("pkg.sub")


def test_state_read_by_an_implicit_call_is_guarded():
    class Mode:
        name = "ab"

        def __repr__(self):
            return self.name

    mode = Mode()
    model = Function(lambda x: x * len(str(mode)))
    assert model.predict(X, True)[0] == 2
    mode.name = "abc"
    assert model.predict(X, True)[0] == 3


@pytest.mark.usefixtures("user_package")
@pytest.mark.parametrize(
    "source",
    [
        "def f(x):\n from pkg import sub\n return x * sub.K",
        "def f(x):\n import pkg.sub\n return x * pkg.sub.K",
        "lazy import pkg.sub\ndef f(x): return x * pkg.sub.K",
        "lazy from pkg import sub\ndef f(x): return x * sub.K",
    ],
)
def test_module_imported_during_the_call_is_kept_and_guarded(source):
    models = [Function(define_function(source)) for _ in range(2)]
    for model in models:
        assert (model.predict(X, True)[:, 0] == 2 * X).all()
        assert mg.get_compile_report(model).backend != "eager"
    sys.modules["pkg.sub"].K = 5.0
    for model in models:
        assert (model.predict(X, True)[:, 0] == 5 * X).all()


@dataclasses.dataclass
class Settings:
    k: float = 1.0
    spawn: float = 2.0


SETTINGS = Settings()
TABLE = frozendict(k=2.0)
UNSET = sentinel("UNSET")


@pytest.mark.parametrize(
    "f",
    [
        define_function("lazy from math import sqrt\ndef f(x): return x * sqrt(4)"),
        lambda x: x * dataclasses.replace(SETTINGS, k=2.0).k,
        lambda x: x * TABLE["k"],
        lambda x, k=UNSET: x * (2 if k is UNSET else k),
        lambda x: x * SETTINGS.spawn,
        lambda x: x * statistics.fmean([1, 3]),
        lambda x: mg.grad(lambda z: z * z)(x),
        lambda x: mg.jvp(lambda a, b: a * b, (2.0, x), (2.0, 0.0))[1],
        lambda x: 2 * x if isinstance(x, mg.Value) and isinstance(SETTINGS.k, float) else x,
    ],
)
def test_pure_code_compiles(f):
    model = Function(f)
    assert (model.predict(X, True)[:, 0] == 2 * X).all()
    assert mg.get_compile_report(model).backend != "eager"


def test_gradient_read_by_name_is_not_frozen():
    w = nn.Parameter(1.0)
    model = Function(lambda x: x * getattr(w, "gr" + "ad"[:]))
    model.predict(X)
    w.grad = 3.0
    assert model.predict(X)[0] == 3


def test_random_numbers_and_clock_inside_libraries_are_not_frozen():
    draw = statistics.kde_random([0.0, 1.0], h=1.0, seed=0)
    assert len(set(Function(lambda x: 0 * x + draw()).predict(X).ravel())) == len(X)
    with pytest.raises(mg.CompileError, match="`now`"):
        Function(lambda x: x * np.array("now", "M8[s]").astype(float)).predict(X, True)


def test_counter_that_row_0_leaves_unchanged_stays_a_plain_number():
    counts = {"positive": 0}

    def loss(prediction, target):
        counts["positive"] += target > 0
        return prediction * target

    mg.mean_loss(nn.Linear(1, 1), X, X - 1.5, loss=loss)
    assert type(counts["positive"]) is int
    assert counts["positive"] == 100


@pytest.mark.parametrize(
    "is_one",
    [
        lambda t: isinstance(t, int) and t == 1,
        lambda t: type(t) is int and t == 1,
        lambda t: isinstance(t * 1, int) and t == 1,
        define_function("def f(t):\n match t:\n  case int(): return t == 1\n return False"),
    ],
)
def test_type_test_on_a_target_matches_eager(is_one):
    def loss(prediction, target):
        return prediction * (10 if is_one(target) else 1)

    assert mg.mean_loss(nn.Flatten(), [1, 1, 1], [0, 1, 2], loss=loss).data == 4


@pytest.mark.parametrize("compiled", [None, False])
def test_ragged_rows_with_effects_run_in_order(compiled):
    class Logger(nn.Module):
        def forward(self, xs):
            seen.append(xs[0].data)
            return [xs[0] * len(seen)]

    rows = [[1], [2, 0], [3], [4, 0]]
    seen = []
    assert Logger().predict(rows, compiled).tolist() == [[1], [4], [9], [16]]
    mg.mean_loss(Logger(), rows, [0] * 4, compiled=compiled)
    assert seen == [1, 2, 3, 4] * 2


def test_label_is_guarded():
    w = mg.Value(1.0, label="ab")
    jitted = mg.jit(lambda x: x * len(w.label))
    assert jitted(1.0) == 2
    w.label = "abc"
    assert jitted(1.0) == 3


def test_large_numbers_and_signed_zeros_under_jit():
    assert mg.jit(lambda x: x**3)(3e6) == pytest.approx(2.7e19)
    assert mg.jit(lambda x: 2**x)(64.0) == pytest.approx(2.0**64)
    assert mg.jit(lambda x: mg.atan2(x * 0.0, -1) + mg.atan2(x * -0.0, -1))(1.0) == 0


def test_jit_distinguishes_ints_from_floats_if_the_function_does():
    jitted = mg.jit(lambda x: 2 * x if isinstance(x, int) else 3 * x)
    assert [jitted(1), jitted(1.0), jitted(2), jitted(2.0)] == [2, 3, 4, 6]


@pytest.mark.slow
def test_threads_trace_at_once_and_leave_other_generators_alone():
    stop = threading.Event()
    draws = []

    def draw_numbers():
        while not stop.wait(1e-4):
            draws.append(np.random.rand())
            mg.mean_loss(nn.Dropout(), [1], [1], compiled=False)

    def predict_repeatedly(offset):
        for k in range(offset, offset + 20):
            assert Function(lambda x, k=k: x * k).predict(X, True)[0] == k

    with ThreadPoolExecutor(3) as pool:
        drawing = pool.submit(draw_numbers)
        try:
            list(pool.map(predict_repeatedly, [10, 100]))
        finally:
            stop.set()
        drawing.result()
    assert len(set(draws)) == len(draws)


def test_tracing_works_under_a_trace_function_and_releases_its_resources():
    lines = []

    def record_line(frame, event, _):
        if frame.f_code is Function.forward.__code__:
            lines.append(event)
            return record_line
        return None

    previous = sys.gettrace()
    tools = list(map(sys.monitoring.get_tool, range(6)))
    sys.settrace(record_line)
    try:
        assert Function(lambda x: 2 * x).predict(X, True)[0] == 2
        assert sys.gettrace() is record_line
    finally:
        sys.settrace(previous)
    assert "line" in lines
    assert list(map(sys.monitoring.get_tool, range(6))) == tools
    assert gc.isenabled()


def test_call_from_a_debugger_prompt_runs_eagerly():
    rng = np.random.default_rng(0)
    model = Function(lambda x: 0 * x + rng.random())
    outputs = []
    previous = sys.gettrace()
    sys.settrace(lambda *_: outputs.extend(model.predict(X).ravel()))
    (lambda: None)()
    sys.settrace(previous)
    assert len(set(outputs)) == len(X)


@pytest.mark.parametrize("is_new_lambda", [False, True])
def test_new_coefficient_reuses_the_executor(is_new_lambda, lowered_traces):
    model = Function(lambda x: x)
    for k in [*np.linspace(5, 6, 30).tolist(), 2.0, 0.0, 3.0, 0.5]:
        loss = (lambda p, _, k=k: p**k + k) if is_new_lambda else (lambda p, _: p**k + k)  # noqa: B023
        assert mg.mean_loss(model, X, X, loss=loss).data == pytest.approx(np.mean(X**k + k))
    assert len(lowered_traces) <= 12


def test_new_coefficient_reuses_the_executors_of_a_loss_with_a_branch(monkeypatch):
    settings = {}

    def loss(prediction, _):
        return settings["k"] * prediction if prediction < 1.5 else -prediction

    model = Function(lambda x: x)
    for step, k in enumerate([0.1, 0.2, 0.3, 0.4]):
        settings["k"] = k
        if step == 1:
            monkeypatch.setattr(cost_model.ExecutionPlan, "_lower_trace", None)
        expected = np.where(X < 1.5, k * X, -X).mean()
        assert mg.mean_loss(model, X, X, loss=loss).data == pytest.approx(expected)


def test_observed_code_is_not_instrumented_afterwards():
    def f(x):
        return mg.tanh(x)

    Function(f).predict(X, True)
    f(1.0)
    assert not any("INSTRUMENTED" in each.opname for each in dis.get_instructions(f, adaptive=True))


def test_report_names_back_end_trace_count_and_line(backend, monkeypatch):
    monkeypatch.setattr(cost_model, "kernel_errors", {})  # An earlier test may have missed Numba.
    model = nn.MLP(1, [30, 1])
    assert mg.get_compile_report(model).backend is None
    model.predict(X)
    model.predict(X)
    report = mg.get_compile_report(model)
    assert (report.backend, report.trace_count, report.fallback_reason) == (backend, 1, None)
    assert "= tanh(%" in str(report)

    def read_data(x):
        return x * x.data

    mg.mean_loss(read_data, X, X)
    report = mg.get_compile_report(read_data)
    assert report.backend == "eager"
    assert "`return x * x.data`" in report.fallback_reason
