"""Compiling, caching and calling the Numba kernels."""

import pytest

from micrograd_fr import nn
from micrograd_fr.compiler.cost_model import force_backend
from tests.compiler.helpers import (
    JIT_SCRIPT,
    PRINT_WHETHER_NUMBA_RAN,
    TRAINING_SCRIPT,
    assert_training_matches_eager,
    run_script,
)

# Results of run_script, for a script that ends with PRINT_WHETHER_NUMBA_RAN.
COMPILED = ("True", True)
LOADED_FROM_CACHE = ("True", False)


@pytest.fixture(autouse=True)
def require_numba():
    """Skip each test rather than the module, so that `-k "not numba"` reports no skip."""
    pytest.importorskip("numba")


@pytest.mark.slow
@pytest.mark.parametrize("max_flops", [1, 2500], ids=["within a step", "within an epoch"])
def test_training_split_across_kernel_calls_matches_eager(max_flops, monkeypatch):
    monkeypatch.setattr(
        "micrograd_fr.compiler.backends.numba.executor.MAX_FLOPS_PER_CALL", max_flops
    )
    with force_backend("numba"):
        assert_training_matches_eager(nn.TwoLayerTanh, batch_size=4)


@pytest.mark.slow
def test_kernel_cache_is_reused_rebuilt_if_corrupt_and_keyed_by_cpu(tmp_path):
    cpu_name = pytest.importorskip("llvmlite.binding").get_host_cpu_name()

    def run_training(**environment):
        source = TRAINING_SCRIPT + PRINT_WHETHER_NUMBA_RAN
        return run_script(source, NUMBA_CACHE_DIR=str(tmp_path), **environment)

    assert run_training() == COMPILED
    assert run_training() == LOADED_FROM_CACHE
    for pattern, truncated_size in (("*.nbi", 0), ("*.nbc", 1000)):
        for path in tmp_path.rglob(pattern):
            path.write_bytes(path.read_bytes()[:truncated_size])
        assert run_training() == COMPILED
        assert run_training() == LOADED_FROM_CACHE
    assert run_training(NUMBA_CPU_NAME=cpu_name) in (COMPILED, LOADED_FROM_CACHE)
    assert run_training(NUMBA_CPU_NAME="generic") == COMPILED


@pytest.mark.slow
def test_kernels_compile_when_all_imports_are_lazy(tmp_path):
    check_kernels = """
from micrograd_fr.compiler.backends.numba import kernels
assert kernels.train.run and kernels.evaluate_rows.run and kernels.evaluate_point.run
assert sys.get_lazy_imports() == "all"
"""
    source = TRAINING_SCRIPT + JIT_SCRIPT + check_kernels + PRINT_WHETHER_NUMBA_RAN
    assert run_script(source, PYTHON_LAZY_IMPORTS="all", NUMBA_CACHE_DIR=str(tmp_path)) == COMPILED


@pytest.mark.slow
def test_keyboard_interrupt_is_raised_during_llvm_callback(tmp_path):
    source = f"""
import os, signal, threading
from numba.core.codegen import JITCodeLibrary

def send_sigint(*_):
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait(timeout=60)  # Stay inside the callback until the process exits.

signal.signal(signal.SIGINT, signal.default_int_handler)
JITCodeLibrary._object_compiled_hook = send_sigint
try:
    exec({TRAINING_SCRIPT!r})
except KeyboardInterrupt:
    print("interrupted", flush=True)
os._exit(0)
"""
    stdout, _ = run_script(source, NUMBA_CACHE_DIR=str(tmp_path))
    assert stdout == "interrupted"
