"""Short, repeated calls, where per-call overhead matters.

A time is the best of 5 rounds of at least 0.1 s unless stated, and results are checked to agree.

repeated: One `fit` per epoch compared with a single `fit`, tracing included; on USPS each call is
    followed by a test accuracy, and a time is the best of 3 runs (one run for Conv1D). Then eager
    `fit` compared with a manual loop, best of 3.
batched: modular.Batched compared with NumPy. Here a ratio is micrograd_fr's time over NumPy's.
bare: The NumPy back end, with Numba made unimportable. Best of 3.
sweep: Calls by network size and row count: the best of 3 rounds of at least 20 ms. The first call
    is timed once. Cases with over 10¹⁰ parameters × rows are skipped.

Run: MICROGRAD_FR_DATA=directory python benchmarks/loops.py [repeated] [batched] [bare] [sweep]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
from coursework import BATCH_SIZE, build_model, build_optimizer, load_experiment_data
from data import load_usps
from harness import (
    format_comparison,
    format_duration,
    format_ratio,
    print_table,
    run_in_worker,
    run_script,
    time_once,
    time_per_call,
)
from trainers import TrainingConfig, build_micrograd_fr_trainer, build_numpy_trainer

import micrograd_fr as mg
from micrograd_fr import losses, nn, optim
from micrograd_fr.modular import Batched

LR = 0.01
EAGER_WORKLOADS = {  # layer sizes and row count
    "2-2-1 on 4 points": ([2, 2, 1], 4),
    "2-16-16-1 on 100 points": ([2, 16, 16, 1], 100),
}
SWEEP_SIZES = [[2, 2, 1], [2, 16, 16, 1], [256, 100, 10], [256, 1500, 10]]
SWEEP_ROW_COUNTS = [1, 10, 200, 2000, 10_000, 100_000]
MAX_SWEEP_WORK = 10**10  # parameters × rows


def build_regression_problem(sizes, row_count):
    """Return a seeded MLP, and random inputs and targets for it."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, sizes[0]))
    targets = rng.normal(size=(row_count, sizes[-1]))
    return nn.MLP(sizes[0], sizes[1:], seed=0), X, targets


def measure_small_fits(call_count):
    """Return the seconds for 100 epochs split into `call_count` calls, and the final loss."""

    def train():
        model, X, targets = build_regression_problem([2, 16, 16, 1], 200)
        optimizer = optim.SGD(model.parameters(), LR)
        for _ in range(call_count):
            history = mg.fit(model, X, targets, epochs=100 // call_count, optimizer=optimizer)
        return history.loss[-1]

    return time_per_call(train), train()


def measure_usps_fits(name, call_count):
    """Return the seconds for 10 epochs split into `call_count` calls, and the test accuracy."""
    X_train, t_train, X_test, t_test = load_experiment_data(name)
    fit = partial(mg.fit, loss=losses.cross_entropy, batch_size=BATCH_SIZE, progress=False)
    fit(nn.MLP(256, [10]), X_train.reshape(len(X_train), -1), t_train, epochs=1)  # warm-up
    durations = []
    for _ in range(1 if name == "Conv1D" else 3):
        model = build_model(name)
        optimizer = build_optimizer(name, model)
        start = time.perf_counter()
        for _ in range(call_count):
            fit(model, X_train, t_train, epochs=10 // call_count, optimizer=optimizer)
            accuracy = mg.accuracy(model, X_test, t_test)
        durations.append(time.perf_counter() - start)
    return min(durations), accuracy


def measure_eager_fit(title):
    """Return the seconds for 20 steps with eager `fit`, and with a manual loop."""

    def train_manually():
        model, X, targets = build_regression_problem(*EAGER_WORKLOADS[title])
        examples = list(zip(X.tolist(), targets[:, 0].tolist()))
        for _ in range(20):
            loss = sum((model(x) - target) ** 2 for x, target in examples) / len(examples)
            model.zero_grad()
            loss.backward()
            for parameter in model.parameters():
                parameter.data -= LR * parameter.grad
        return loss.data

    def train_with_fit():
        model, X, targets = build_regression_problem(*EAGER_WORKLOADS[title])
        optimizer = optim.SGD(model.parameters(), LR)
        return mg.fit(model, X, targets, epochs=20, optimizer=optimizer, compiled=False).loss[-1]

    assert np.isclose(train_manually(), train_with_fit(), rtol=1e-9)
    return [time_per_call(train, round_count=3) for train in (train_with_fit, train_manually)]


def report_repeated_fits():
    single_seconds, single_loss = run_in_worker(measure_small_fits, 1)
    repeated_seconds, repeated_loss = run_in_worker(measure_small_fits, 100)
    assert np.isclose(repeated_loss, single_loss, rtol=1e-9)
    title = "2-16-16-1 on 200 points, 100 epochs"
    rows = [[title, *format_comparison(single_seconds, repeated_seconds)]]
    for name in ("256-100-10", "Conv1D"):
        single_seconds, single_accuracy = run_in_worker(measure_usps_fits, name, 1)
        repeated_seconds, repeated_accuracy = run_in_worker(measure_usps_fits, name, 10)
        assert abs(repeated_accuracy - single_accuracy) < 0.02, (repeated_accuracy, single_accuracy)
        title = f"USPS {name}, 10 epochs"
        rows.append([title, *format_comparison(single_seconds, repeated_seconds)])
    print_table(["fit", "A single call", "One call per epoch"], rows)

    rows = [
        [title, *format_comparison(*run_in_worker(measure_eager_fit, title))]
        for title in EAGER_WORKLOADS
    ]
    print_table(["20 eager steps", "fit(compiled=False)", "Manual loop"], rows)


def measure_batched():
    """Map each method of Batched to its seconds per call, and those of the NumPy equivalent."""
    module = Batched(nn.Linear(256, 100))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(32, 256))
    delta = rng.normal(size=(32, 100))
    W = module._parameters.copy()
    b = module._bias.copy()
    weight_grad = X.T @ delta
    bias_grad = delta.sum(axis=0)

    module.backward_update_gradient(X, delta)
    assert np.allclose(module.forward(X), X @ W + b)
    assert np.allclose(module._gradient, weight_grad)
    assert np.allclose(module.backward_delta(X, delta), delta @ W.T)

    def accumulate_numpy_gradients():
        np.add(weight_grad, X.T @ delta, out=weight_grad)
        np.add(bias_grad, delta.sum(axis=0), out=bias_grad)

    def update_numpy_parameters():
        np.subtract(W, 1e-9 * weight_grad, out=W)
        np.subtract(b, 1e-9 * bias_grad, out=b)

    calls = {
        "forward": (lambda: module.forward(X), lambda: X @ W + b),
        "backward_delta": (lambda: module.backward_delta(X, delta), lambda: delta @ W.T),
        "backward_update_gradient": (
            lambda: module.backward_update_gradient(X, delta),
            accumulate_numpy_gradients,
        ),
        "update_parameters": (lambda: module.update_parameters(1e-9), update_numpy_parameters),
    }
    return {name: list(map(time_per_call, pair)) for name, pair in calls.items()}


def report_batched():
    rows = [
        [name, format_ratio(seconds, numpy_seconds), format_duration(numpy_seconds)]
        for name, (seconds, numpy_seconds) in run_in_worker(measure_batched).items()
    ]
    print_table(["Batched(Linear(256, 100)), 32 rows", "micrograd_fr", "NumPy"], rows)


def measure_step_without_numba():
    """Return the seconds per step on the NumPy back end, and in eager mode."""
    sys.modules["numba"] = None
    model, X, targets = build_regression_problem([2, 16, 16, 1], 100)
    initial_state = model.state_dict()

    def train(epochs, compiled):
        model.load_state_dict(initial_state)
        return mg.fit(model, X, targets, epochs=epochs, compiled=compiled).loss

    assert np.allclose(train(3, None), train(3, False), rtol=1e-9)
    compiled_seconds = time_per_call(partial(train, 100, None), round_count=3) / 100
    eager_seconds = time_per_call(partial(train, 10, False), round_count=3) / 10
    return compiled_seconds, eager_seconds


def measure_epoch_without_numba():
    """Return the seconds per USPS epoch on the NumPy back end, and in hand-written NumPy."""
    sys.modules["numba"] = None
    X, labels, _, _ = load_usps()
    row_count = len(X) // BATCH_SIZE * BATCH_SIZE
    config = TrainingConfig([256, 100, 10], row_count, BATCH_SIZE, loss="cross_entropy")
    config.X = X[:row_count]
    config.targets = labels[:row_count]
    config.dense_targets = np.eye(10)[config.targets]
    trainers = build_micrograd_fr_trainer(config), build_numpy_trainer(config)
    assert np.allclose(*(train(1) for train in trainers), rtol=1e-7)
    return [time_per_call(partial(train, 3), round_count=3) / 3 for train in trainers]


def measure_command_without_numba():
    code = "import sys; sys.modules['numba'] = None; from micrograd_fr.__main__ import main; main()"
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-c", code]
        run = partial(subprocess.run, command, cwd=directory, capture_output=True, check=True)
        return time_per_call(run, round_count=3, min_round_duration=0)


def report_without_numba():
    rows = []
    for title, peer, measure in [
        ("A step of 2-16-16-1 on 100 points", "Eager", measure_step_without_numba),
        ("An epoch of 256-100-10 on USPS", "Hand-written NumPy", measure_epoch_without_numba),
    ]:
        seconds, peer_seconds = run_in_worker(measure)
        rows.append([title, format_duration(seconds), peer, format_ratio(peer_seconds, seconds)])
    command_seconds = run_in_worker(measure_command_without_numba)
    rows.append(["python -m micrograd_fr", format_duration(command_seconds), "", ""])
    print_table(["Without Numba", "micrograd_fr", "Peer", "Peer's time"], rows)


def measure_sweep(sizes):
    """Map each kind of call to its seconds for each of SWEEP_ROW_COUNTS, or None if skipped."""
    model, X, targets = build_regression_problem(sizes, SWEEP_ROW_COUNTS[-1])
    is_multiclass = sizes[-1] > 1
    labels = targets.argmax(axis=1) if is_multiclass else np.sign(targets)
    threshold = None if is_multiclass else 0
    optimizer = optim.SGD(model.parameters(), 1e-4)
    batched = Batched(model)
    calls = {
        "predict": lambda rows: model.predict(X[rows]),
        "accuracy": lambda rows: mg.accuracy(model, X[rows], labels[rows], threshold),
        "fit(epochs=1)": lambda rows: mg.fit(
            model, X[rows], targets[rows], epochs=1, optimizer=optimizer
        ),
        "Batched.backward_delta": lambda rows: batched.backward_delta(X[rows], targets[rows]),
    }

    def time_call(call, row_count):
        if row_count * len(optimizer.parameters) > MAX_SWEEP_WORK:
            return None
        run = partial(call, slice(row_count))
        return time_per_call(run, round_count=3, min_round_duration=0.02)

    first_call_seconds = time_once(model.predict, X[:1])
    durations = {"predict, first call": [first_call_seconds] + [None] * len(SWEEP_ROW_COUNTS[1:])}
    for name, call in calls.items():
        durations[name] = [time_call(call, row_count) for row_count in SWEEP_ROW_COUNTS]
    return durations


def report_sweep():
    rows = []
    for sizes in SWEEP_SIZES:
        title = "-".join(map(str, sizes))
        for name, durations in run_in_worker(measure_sweep, sizes).items():
            entries = ["" if seconds is None else format_duration(seconds) for seconds in durations]
            rows.append([title, name, *entries])
    print_table(["Network", "Call", *(f"n = {count:,}" for count in SWEEP_ROW_COUNTS)], rows)


if __name__ == "__main__":
    run_script(
        repeated=report_repeated_fits,
        batched=report_batched,
        bare=report_without_numba,
        sweep=report_sweep,
    )
