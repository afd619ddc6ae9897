"""Compiled training, jit and predict, compared with PyTorch, NumPy, CasADi and JAX.

training, unusual, untuned: Seconds per step, with one process per engine. The kernels were tuned
    on the first two sets of shapes, and not on the third. A time is the best of 3 calls of about
    4 s for micrograd_fr and JAX, and 0.1 s for the others. Compilation is excluded, and the trained
    weights are checked to agree. The optimizer is SGD with momentum unless Adam is named. CasADi
    skips networks of over 10,000 parameters.
others: jit and predict (best of 5 rounds), a whole process from start to trained model (best of 3;
    once with an empty Numba cache), tracing (best of 3), and the Ctrl-C latency (worst of 3).

Run: python benchmarks/compiled.py [training] [unusual] [untuned] [others]
"""

import signal
import statistics
import tempfile
import time
from functools import partial

import numpy as np
from harness import (
    format_duration,
    format_ratio,
    print_table,
    run_in_worker,
    run_script,
    time_once,
    time_per_call,
    time_per_epoch,
)
from scalar_workloads import INITIAL_POINT, evaluate_recurrence
from trainers import TRAINER_BUILDERS, TrainingConfig
lazy import casadi

lazy import micrograd_fr as mg

MAX_CASADI_PARAMETERS = 10_000

CROSS_ENTROPY = {"loss": "cross_entropy"}
RELU_ADAM = {"activation": "relu", "optimizer": "Adam", "lr": 0.001}
# Each entry is (layer sizes, row count, batch size, other TrainingConfig fields).
COMMON_WORKLOADS = {
    "2-2-1, 4 points": ([2, 2, 1], 4, 4, {"output": "tanh"}),
    "2-2-1, 1,000 points": ([2, 2, 1], 1000, 1000, {"output": "tanh"}),
    "2-16-16-1, 100 points": ([2, 16, 16, 1], 100, 100, {}),
    "256-64-10, batches of 64, cross-entropy": ([256, 64, 10], 2048, 64, CROSS_ENTROPY),
    "10-32-32-1, ReLU, Adam, batches of 32": ([10, 32, 32, 1], 512, 32, RELU_ADAM),
}
UNUSUAL_WORKLOADS = {
    "4-8-3, batches of 1, cross-entropy": ([4, 8, 3], 150, 1, CROSS_ENTROPY),
    "64-32-10, batches of 1, cross-entropy": ([64, 32, 10], 500, 1, CROSS_ENTROPY | {"lr": 0.001}),
    "1-100-1, 200 points": ([1, 100, 1], 200, 200, {"lr": 0.001}),
    "Ten layers of 6, batches of 10": ([6] * 10 + [1], 200, 10, {}),
    "100-300-300-5, ReLU, Adam, batches of 250": ([100, 300, 300, 5], 1000, 250, RELU_ADAM),
}
UNTUNED_WORKLOADS = {
    "784-128-10, ReLU, Adam, batches of 128": ([784, 128, 10], 1280, 128, RELU_ADAM),
    "57-23-7, batches of 13, cross-entropy": ([57, 23, 7], 390, 13, CROSS_ENTROPY),
    "20-50-50-3, batches of 8": ([20, 50, 50, 3], 400, 8, {}),
    "3-64-64-1, 2,000 points": ([3, 64, 64, 1], 2000, 2000, {}),
    "256-100-10, batches of 1": ([256, 100, 10], 640, 1, CROSS_ENTROPY | {"lr": 0.001}),
}


def measure_training(engine, workloads):
    """Map each workload that `engine` runs to its seconds per step and its trained weights."""
    results = {}
    for title, (sizes, row_count, batch_size, options) in workloads.items():
        config = TrainingConfig(sizes, row_count, batch_size, **options)
        if engine == "CasADi" and config.parameter_count > MAX_CASADI_PARAMETERS:
            continue
        train = TRAINER_BUILDERS[engine](config)
        results[title] = time_per_epoch(train, engine) / config.steps_per_epoch, list(train(2))
    return results


def report_training(workloads):
    baseline_results, *peer_results = [
        run_in_worker(measure_training, engine, workloads) for engine in TRAINER_BUILDERS
    ]
    rows, speedups = [], []
    for title, (baseline_seconds, expected_weights) in baseline_results.items():
        row = [title, format_duration(baseline_seconds)]
        peer_durations = []
        for results in peer_results:
            if title not in results:
                row.append("not run")
                continue
            seconds, weights = results[title]
            np.testing.assert_allclose(weights, expected_weights, rtol=1e-7, equal_nan=False)
            row.append(format_ratio(seconds, baseline_seconds))
            peer_durations.append(seconds)
        rows.append(row)
        speedups.append(min(peer_durations) / baseline_seconds)
    print_table(["One step of", *TRAINER_BUILDERS], rows)
    mean_speedup = statistics.geometric_mean(speedups)
    print(f"\nGeometric mean of the ratios to each row's fastest peer: {mean_speedup:.1f}×")


def build_casadi_recurrence():
    point = casadi.SX.sym("point", 3)
    value = evaluate_recurrence(casadi.vertsplit(point))
    return casadi.Function("recurrence", [point], [value, casadi.gradient(value, point)])


def build_jitted_recurrence():
    return mg.jit(mg.value_and_grad(evaluate_recurrence))


def measure_recurrence(engine):
    """Return the seconds for set-up with a first call and for a later call, and the gradient."""
    build = build_casadi_recurrence if engine == "CasADi" else build_jitted_recurrence
    point = np.array(INITIAL_POINT)
    value_and_grad = build()
    setup_seconds = time_per_call(lambda: build()(point))
    call_seconds = time_per_call(lambda: value_and_grad(point))
    _, gradient = value_and_grad(point)
    return setup_seconds, call_seconds, np.array(gradient).ravel().tolist()


def compare_recurrence():
    *durations, gradient = run_in_worker(measure_recurrence, "micrograd_fr")
    *peer_durations, peer_gradient = run_in_worker(measure_recurrence, "CasADi")
    assert np.allclose(gradient, peer_gradient, rtol=1e-9, atol=1e-300)
    for phase, seconds, peer_seconds in zip(["set-up", "one call"], durations, peer_durations):
        yield f"Recurrence, value and gradient: {phase}", seconds, "CasADi", peer_seconds


def measure_predict(engine):
    model = mg.nn.MLP(2, [16, 16, 1], seed=0)
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    W1, b1, W2, b2, W3, b3 = model.state_dict().values()

    def forward(rows):
        return np.tanh(np.tanh(rows @ W1.T + b1) @ W2.T + b2) @ W3.T + b3

    predict = {
        "micrograd_fr": lambda: model.predict(X),
        "NumPy": lambda: forward(X),
        "NumPy, in blocks of 1,000": lambda: np.vstack(list(map(forward, np.split(X, 100)))),
    }[engine]
    return time_per_call(predict), predict()[::1000, 0].tolist()


def compare_predict():
    seconds, outputs = run_in_worker(measure_predict, "micrograd_fr")
    for peer in ("NumPy", "NumPy, in blocks of 1,000"):
        peer_seconds, peer_outputs = run_in_worker(measure_predict, peer)
        assert np.allclose(outputs, peer_outputs, rtol=1e-10)
        yield "predict, 2-16-16-1, 100,000 points", seconds, peer, peer_seconds


def train_small_mlp(engine, step_count):
    train = TRAINER_BUILDERS[engine](TrainingConfig([2, 16, 16, 1], 100, 100))
    return list(train(step_count))


def time_training_process(engine, step_count, round_count=3, **environment):
    run_process = partial(run_in_worker, train_small_mlp, engine, step_count, **environment)
    return min(time_once(run_process) for _ in range(round_count))


def compare_startup():
    for step_count in (500, 5000):  # the cost model selects Numba only for the second
        title = f"New process to a 2-16-16-1 trained for {step_count:,} steps"
        seconds = time_training_process("micrograd_fr", step_count)
        yield title, seconds, "JAX", time_training_process("JAX", step_count)
    with tempfile.TemporaryDirectory() as cache_directory:
        seconds = time_training_process("micrograd_fr", 5000, 1, NUMBA_CACHE_DIR=cache_directory)
    yield "The same, with an empty Numba cache", seconds, None, None


def measure_tracing(hidden_size):
    X = np.ones((32, 256))
    compute_loss = partial(mg.mean_loss, loss=mg.losses.cross_entropy, compiled=True)
    return min(
        time_once(compute_loss, mg.nn.MLP(256, [hidden_size, 10]), X, [3] * 32) for _ in range(3)
    )


def measure_interrupt_latency(hidden_size):
    model = mg.nn.MLP(100, [hidden_size, 1])
    X = np.random.default_rng(0).normal(size=(50_000, 100))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    latencies = []
    for delay in (2.0, 0.6, 0.9):  # the first call also traces the model and loads the kernels
        optimizer = mg.optim.SGD(model.parameters(), 1e-4)
        signal_time = time.perf_counter() + delay
        signal.setitimer(signal.ITIMER_REAL, delay)
        try:
            mg.fit(model, X, X[:, 0], epochs=10**9, optimizer=optimizer, progress=False)
        except KeyboardInterrupt:
            latencies.append(time.perf_counter() - signal_time)
    return max(latencies)


def report_others():
    results = [*compare_recurrence(), *compare_predict(), *compare_startup()]
    for hidden_size in (100, 1000):
        title = f"First mean_loss of a 256-{hidden_size}-10, tracing included"
        results.append((title, run_in_worker(measure_tracing, hidden_size), None, None))
    for hidden_size in (16, 1000):
        title = f"Ctrl-C latency, 100-{hidden_size}-1 on 50,000 points"
        results.append((title, run_in_worker(measure_interrupt_latency, hidden_size), None, None))
    rows = []
    for title, seconds, peer, peer_seconds in results:
        peer_entries = [peer, format_ratio(peer_seconds, seconds)] if peer else ["", ""]
        rows.append([title, format_duration(seconds), *peer_entries])
    print_table(["Workload", "micrograd_fr", "Peer", "Peer's time"], rows)


if __name__ == "__main__":
    run_script(
        training=partial(report_training, COMMON_WORKLOADS),
        unusual=partial(report_training, UNUSUAL_WORKLOADS),
        untuned=partial(report_training, UNTUNED_WORKLOADS),
        others=report_others,
    )
