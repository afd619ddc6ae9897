"""Timing, worker processes and report formatting for the benchmarks.

Each measurement runs in a worker process that is pinned to one core and limited to one thread.
Every engine computes in float64. A ratio is the peer's time divided by micrograd_fr's, unless the
script says otherwise.
"""

import argparse
import inspect
import json
import math
import os
import platform
import subprocess
import sys
import time
from functools import cache

lazy from llvmlite import binding

lazy from micrograd_fr.compiler.backends.numba import simd

WORKER_FLAG = "--worker"

# OPENBLAS_CORETYPE could force a slow BLAS kernel on the peers. PYTHONDONTWRITEBYTECODE would make
# a checkout recompile its source at each start, which installed peers never do.
WORKER_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("OPENBLAS_", "PYTHONDONTWRITE"))
} | {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "JAX_ENABLE_X64": "1",
    "JAX_PLATFORMS": "cpu",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
}

# Target seconds per training call, long enough to amortize each engine's per-call overhead.
# The closest competitors get the same duration, since a shorter call escapes more of the noise.
TARGET_CALL_DURATIONS = {"micrograd_fr": 4, "JAX": 4}
DEFAULT_CALL_DURATION = 0.1
MAX_EPOCHS = 5_000_000  # A History stores the loss of each.


def time_once(function, *arguments):
    """Return the duration of one call, in seconds."""
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def time_per_call(function, round_count=5, min_round_duration=0.1, cleanup=None):
    """Return the seconds per call in the fastest of several rounds, after one warm-up call.

    Args:
        function: The workload, called without arguments.
        round_count: The number of timed rounds.
        min_round_duration: The calls per round are doubled until a round takes this many seconds.
        cleanup: Called at the end of each round, inside the timing.
    """

    def run_round(call_count):
        for _ in range(call_count):
            function()
        if cleanup:
            cleanup()

    function()
    call_count = 1
    durations = [time_once(run_round, call_count)]
    while durations[0] < min_round_duration:
        call_count *= 2
        durations = [time_once(run_round, call_count)]
    durations += [time_once(run_round, call_count) for _ in range(round_count - 1)]
    return min(durations) / call_count


def time_per_epoch(train, engine):
    """Return the steady-state seconds per epoch of `train(epochs)`: the best of three calls.

    Per-call overhead is included, and amortized by raising `epochs` until a call lasts about as
    long as TARGET_CALL_DURATIONS specifies. Compilation is excluded.
    """
    target_duration = TARGET_CALL_DURATIONS.get(engine, DEFAULT_CALL_DURATION)
    epochs = 2
    while True:
        if engine != "micrograd_fr":
            train(epochs)  # the peers compile or prepare batches for each epoch count
        duration = time_once(train, epochs)
        if duration >= target_duration or epochs == MAX_EPOCHS:
            duration = min(duration, time_once(train, epochs), time_once(train, epochs))
            # If the repeats are much faster, the first call was long only because it compiled.
            if duration >= 0.75 * target_duration or epochs == MAX_EPOCHS:
                return duration / epochs
        epochs = min(math.ceil(epochs * min(50, 1.2 * target_duration / duration)), MAX_EPOCHS)


def run_in_worker(function, *arguments, **environment):
    """Call a script's top-level `function` in a new process, and return its result.

    Args:
        function: A function of a script that calls `run_script`. Its result must be JSON data.
        *arguments: Its arguments, as JSON data.
        **environment: Extra environment variables for the worker.
    """
    script = inspect.getfile(function)
    process = subprocess.run(
        [sys.executable, script, WORKER_FLAG, function.__name__, json.dumps(arguments)],
        env=WORKER_ENVIRONMENT | environment,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(process.stdout.splitlines()[-1])


def run_script(**reports):
    """Run the reports named on the command line, or all of them, or serve `run_in_worker`.

    Args:
        **reports: Functions that measure and print one part of the benchmark, by name.
    """
    script = sys.modules["__main__"]
    if sys.argv[1:2] == [WORKER_FLAG]:
        # Some peers ignore the thread variables. macOS and Windows lack this call.
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        function_name, arguments = sys.argv[2:]
        print(json.dumps(getattr(script, function_name)(*json.loads(arguments))))
        return
    parser = argparse.ArgumentParser(
        description=script.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("reports", nargs="*", choices=list(reports), help="default: all")
    selected_names = parser.parse_args().reports or reports
    print_environment()
    for name in selected_names:
        reports[name]()


def get_instruction_set():
    """Return the vector instruction set of micrograd_fr's Numba kernels on this machine."""
    if simd.LANES == 8:
        return "AVX-512"
    if cpu_name := os.environ.get("NUMBA_CPU_NAME"):
        return f"that of NUMBA_CPU_NAME={cpu_name}"
    return "AVX2" if binding.get_host_cpu_features().get("avx2") else "neither AVX2 nor AVX-512"


@cache
def print_environment():
    """Print the instruction set and the Python version, once per process."""
    # In a worker, so that importing Numba does not affect this process's measurements.
    instruction_set = run_in_worker(get_instruction_set)
    print(
        f"Instruction set: {instruction_set}. Python {platform.python_version()}, "
        f"{platform.machine()}.",
        flush=True,
    )


def print_table(header, rows):
    """Print a Markdown table."""
    print_environment()
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def format_duration(seconds):
    if seconds >= 1:
        return f"{seconds:.3g} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} µs"


def format_ratio(seconds, baseline_seconds):
    """Format a duration, followed by its ratio to the baseline."""
    return f"{format_duration(seconds)} ({seconds / baseline_seconds:.1f}×)"


def format_comparison(baseline_seconds, *peer_seconds):
    """Return table entries for a baseline duration, and for each peer's duration and ratio."""
    ratios = [format_ratio(seconds, baseline_seconds) for seconds in peer_seconds]
    return [format_duration(baseline_seconds), *ratios]


if __name__ == "__main__":
    run_script()
