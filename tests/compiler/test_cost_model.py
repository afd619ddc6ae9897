"""Automatic selection of a back end, and the warning about a slow eager fallback."""

import pytest

import micrograd_fr as mg
from micrograd_fr import nn
from micrograd_fr.compiler import cost_model
from tests.compiler.helpers import (
    JIT_SCRIPT,
    MOONS_X,
    PRINT_WHETHER_NUMBA_RAN,
    TRAINING_SCRIPT,
    XOR_T,
    XOR_X,
    run_script,
)
from tests.compiler.stateful_models import build_stateful_model

LARGE_WORKLOAD_SCRIPT = TRAINING_SCRIPT + JIT_SCRIPT + PRINT_WHETHER_NUMBA_RAN


@pytest.fixture(autouse=True)
def reset_issued_warnings(monkeypatch):
    monkeypatch.setattr(cost_model, "_issued_warnings", set())


def test_fallback_warning_is_issued_once_at_call_site(monkeypatch):
    monkeypatch.setattr(cost_model, "SLOW_WARNING_SECONDS", 0)

    def untraceable_loss(y, target):
        return y * y.data

    with pytest.warns(UserWarning, match="Running eagerly") as issued:
        histories = [
            mg.fit(nn.TwoLayerTanh(), XOR_X, XOR_T, loss=untraceable_loss, epochs=2, compiled=mode)
            for mode in (None, None, False)
        ]
    assert [warning.filename for warning in issued] == [__file__]
    assert histories[0].loss == histories[2].loss


def test_fallback_warning_is_issued_only_for_slow_workload(monkeypatch, recwarn):
    model, _ = build_stateful_model("numpy rng", "global", "forward")
    model.predict(MOONS_X)
    assert not recwarn
    monkeypatch.setattr(cost_model, "SLOW_WARNING_SECONDS", 1e-4)
    with pytest.warns(UserWarning, match="Running eagerly.*random numbers"):
        model.predict(MOONS_X)


@pytest.mark.slow
def test_small_workload_does_not_import_numba():
    source = """
import sys
import micrograd_fr as mg

model = mg.nn.TwoLayerTanh()
X, t = mg.datasets.xor()
mg.fit(model, X, t)
mg.accuracy(model, X, t)
print("numba" in sys.modules)
"""
    assert run_script(source) == ("False", False)


@pytest.mark.slow
def test_missing_fast_extra_falls_back_to_numpy():
    stdout, _ = run_script("import sys; sys.modules['numba'] = None" + LARGE_WORKLOAD_SCRIPT)
    assert stdout == "False"


@pytest.mark.slow
def test_broken_fast_extra_falls_back_to_numpy(tmp_path):
    (tmp_path / "numba.py").write_text("raise OSError('cannot load libllvmlite')")
    print_report = """
model.predict(X.repeat(100, axis=0))
report = mg.get_compile_report(model)
print(report.backend, report.fallback_reason)
"""
    stdout, _ = run_script(LARGE_WORKLOAD_SCRIPT + print_report, PYTHONPATH=str(tmp_path))
    assert stdout.splitlines() == [
        "False",
        "numpy Numba is unavailable (OSError: cannot load libllvmlite).",
    ]


@pytest.mark.slow
def test_disabled_numba_falls_back_to_numpy():
    stdout, _ = run_script(LARGE_WORKLOAD_SCRIPT, NUMBA_DISABLE_JIT="1")
    assert stdout == "False"
