"""End-to-end training: dropout with early stopping, Conv2D, embeddings and the estimators.

Each run is timed once, in its own process. micrograd_fr's time includes tracing, with the Numba
kernels already loaded; JAX's excludes compilation. Early stopping can end two runs at different
epochs, so times are per epoch. The test result is the accuracy on USPS, or the loss on a held-out
tenth of the names.

Run: MICROGRAD_FR_DATA=directory python benchmarks/real_work.py
"""

import copy
import math
import time
import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from coursework import load_numba_kernels
from data import load_names, load_usps
from harness import format_duration, format_ratio, print_table, run_in_worker, run_script
from trainers import apply_adam
lazy import jax
lazy import jax.numpy as jnp
lazy import torch
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.neural_network import MLPClassifier
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import StandardScaler
lazy from torch.nn import functional

import micrograd_fr as mg
from micrograd_fr import losses, nn, optim
lazy from micrograd_fr.estimators import Classifier

EARLY_STOPPING_PATIENCE = 10  # epochs
HELD_OUT_NAME_COUNT = 3203
ESTIMATOR_EPOCHS = 20

type Dataset = tuple[np.ndarray, np.ndarray]


class RunResult(NamedTuple):
    seconds: float
    epochs: int
    test_metric: float


@dataclass
class Task:
    """A model, its data and its hyperparameters. A validation set enables early stopping."""

    model: nn.Module
    train: Dataset
    test: Dataset
    epochs: int
    batch_size: int
    lr: float
    validation: Dataset | None = None
    metric: str = "accuracy"

    def build_schedule(self):
        """Return the factor on lr by step: constant with early stopping, otherwise decaying."""
        if self.validation:
            return lambda step: 1.0
        step_count = self.epochs * math.ceil(len(self.train[0]) / self.batch_size)
        return lambda step: 1 - step / step_count

    def compute_metric(self, logits, labels):
        if self.metric == "accuracy":
            return float((logits.argmax(axis=1) == labels).mean())
        label_logits = logits[np.arange(len(labels)), labels]
        return float((np.logaddexp.reduce(logits, axis=1) - label_logits).mean())


def build_dropout_task():
    X, t, X_test, t_test = load_usps()
    model = nn.Sequential(nn.Linear(256, 100), nn.ReLU(), nn.Dropout(0.3), nn.Linear(100, 10))
    X_train, X_validation, t_train, t_validation = mg.datasets.split(X, t, test=0.1)
    return Task(
        model,
        train=(X_train, t_train),
        test=(X_test, t_test),
        validation=(X_validation, t_validation),
        epochs=100,
        batch_size=32,
        lr=0.002,
    )


def build_convolution_task():
    X_train, t_train, X_test, t_test = load_usps()
    model = nn.Sequential(
        nn.Conv2D(3, 1, 8),
        nn.ReLU(),
        nn.MaxPool2D(2),
        nn.Conv2D(3, 8, 16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(400, 10),
    )
    train = X_train.reshape(-1, 16, 16, 1), t_train
    test = X_test.reshape(-1, 16, 16, 1), t_test
    return Task(model, train, test, epochs=15, batch_size=32, lr=0.005)


def build_context_dataset(names):
    """Return each context of three tokens, and the token that follows it."""
    windows = np.array(
        [[0, 0, *name][start : start + 4] for name in names for start in range(len(name) - 1)]
    )
    return windows[:, :3], windows[:, 3]


def build_embedding_task():
    names = load_names()
    model = nn.Sequential(
        nn.Embedding(27, 10), nn.Flatten(), nn.Linear(30, 200), nn.Tanh(), nn.Linear(200, 27)
    )
    train = build_context_dataset(names[HELD_OUT_NAME_COUNT:])
    test = build_context_dataset(names[:HELD_OUT_NAME_COUNT])
    return Task(model, train, test, epochs=5, batch_size=64, lr=0.005, metric="loss")


TASK_BUILDERS = {
    "dropout": build_dropout_task,
    "convolution": build_convolution_task,
    "embedding": build_embedding_task,
}


def measure_micrograd_fr(task_name):
    task = TASK_BUILDERS[task_name]()
    load_numba_kernels()
    early_stopping = {}
    if task.validation:
        early_stopping = {"score": mg.accuracy, "patience": EARLY_STOPPING_PATIENCE}
    start = time.perf_counter()
    history = mg.fit(
        task.model,
        *task.train,
        loss=losses.cross_entropy,
        epochs=task.epochs,
        batch_size=task.batch_size,
        optimizer=optim.Adam(task.model.parameters(), task.lr),
        schedule=task.build_schedule(),
        validation=task.validation,
        progress=False,
        **early_stopping,
    )
    seconds = time.perf_counter() - start
    X_test, t_test = task.test
    test_metric = task.compute_metric(task.model.predict(X_test), t_test)
    return RunResult(seconds, len(history.loss), test_metric)


def build_pytorch_model(task_name, initial_state):
    class MoveAxis(torch.nn.Module):
        def __init__(self, source, destination):
            super().__init__()
            self.source = source
            self.destination = destination

        def forward(self, x):
            return x.movedim(self.source, self.destination)

    if task_name == "dropout":
        model = torch.nn.Sequential(
            torch.nn.Linear(256, 100),
            torch.nn.ReLU(),
            torch.nn.Dropout(0.3),
            torch.nn.Linear(100, 10),
        )
    elif task_name == "convolution":
        model = torch.nn.Sequential(
            MoveAxis(-1, 1),
            torch.nn.Conv2d(1, 8, 3),
            torch.nn.ReLU(),
            torch.nn.MaxPool2d(2),
            torch.nn.Conv2d(8, 16, 3),
            torch.nn.ReLU(),
            MoveAxis(1, -1),
            torch.nn.Flatten(),
            torch.nn.Linear(400, 10),
        )
    else:
        model = torch.nn.Sequential(
            torch.nn.Embedding(27, 10),
            torch.nn.Flatten(),
            torch.nn.Linear(30, 200),
            torch.nn.Tanh(),
            torch.nn.Linear(200, 27),
        )
    tensors = map(torch.tensor, initial_state.values())
    model.double().load_state_dict(dict(zip(model.state_dict(), tensors)))
    return model


def compute_pytorch_validation_loss(task, model, X_train):
    X_validation, t_validation = task.validation
    with torch.no_grad():
        logits = model(torch.tensor(X_validation))
        # fit(score=...) computes both accuracies at each epoch, so the peer does the same work.
        task.compute_metric(model(X_train).numpy(), task.train[1])
        task.compute_metric(logits.numpy(), t_validation)
    return functional.cross_entropy(logits, torch.tensor(t_validation)).item()


def measure_pytorch(task_name):
    task = TASK_BUILDERS[task_name]()
    model = build_pytorch_model(task_name, task.model.state_dict())
    torch.manual_seed(0)
    X, targets = map(torch.tensor, task.train)
    optimizer = torch.optim.Adam(model.parameters(), task.lr, fused=True)
    schedule = task.build_schedule()
    rng = np.random.default_rng(0)
    step = 0
    best_loss = math.inf
    best_epoch = 0
    best_state = None

    start = time.perf_counter()
    for epoch in range(1, task.epochs + 1):
        model.train()
        for rows in torch.tensor(rng.permutation(len(X))).split(task.batch_size):
            optimizer.param_groups[0]["lr"] = task.lr * schedule(step)
            step += 1
            optimizer.zero_grad()
            functional.cross_entropy(model(X[rows]), targets[rows]).backward()
            optimizer.step()
        model.eval()
        if not task.validation:
            continue
        validation_loss = compute_pytorch_validation_loss(task, model, X)
        if validation_loss < best_loss:
            best_loss = validation_loss
            best_epoch = epoch
            best_state = copy.deepcopy(model.state_dict())
        elif epoch - best_epoch >= EARLY_STOPPING_PATIENCE:
            model.load_state_dict(best_state)
            break
    seconds = time.perf_counter() - start

    X_test, t_test = task.test
    logits = model(torch.tensor(X_test)).detach().numpy()
    return RunResult(seconds, epoch, task.compute_metric(logits, t_test))


def measure_jax_embedding():
    """Train as one compiled loop, which drops the incomplete last batch of each epoch."""
    task = TASK_BUILDERS["embedding"]()
    X, targets = task.train
    embedding, *dense_arrays = task.model.state_dict().values()
    initial_weights = [embedding, *(array.T for array in dense_arrays)]
    rng = np.random.default_rng(0)
    used_row_count = len(X) // task.batch_size * task.batch_size
    permutations = [rng.permutation(len(X))[:used_row_count] for _ in range(task.epochs)]
    batches = np.reshape(permutations, (-1, task.batch_size))

    def compute_logits(weights, tokens):
        embedding, W1, b1, W2, b2 = weights
        return jnp.tanh(embedding[tokens].reshape(len(tokens), -1) @ W1 + b1) @ W2 + b2

    @jax.jit
    def run_steps(weights, X, targets, batches):
        def compute_loss(weights, rows):
            log_probabilities = jax.nn.log_softmax(compute_logits(weights, X[rows]))
            return -log_probabilities[jnp.arange(task.batch_size), targets[rows]].mean()

        def run_step(state, step_inputs):
            step, rows = step_inputs
            grads = jax.grad(compute_loss)(state[0], rows)
            lr = task.lr * (1 - (step - 1) / len(batches))
            updates = [
                apply_adam(weight, grad, moment1, moment2, step, lr, jnp.sqrt)
                for grad, weight, moment1, moment2 in zip(grads, *state)
            ]
            return tuple(map(list, zip(*updates))), None

        zeros = [jnp.zeros_like(array) for array in weights]
        step_numbers = jnp.arange(1.0, len(batches) + 1)
        final_state, _ = jax.lax.scan(run_step, (weights, zeros, zeros), (step_numbers, batches))
        return final_state[0]

    run_compiled = run_steps.lower(initial_weights, X, targets, batches).compile()
    start = time.perf_counter()
    weights = jax.block_until_ready(run_compiled(initial_weights, X, targets, batches))
    seconds = time.perf_counter() - start

    X_test, t_test = task.test
    logits = np.asarray(compute_logits(weights, X_test))
    return RunResult(seconds, task.epochs, task.compute_metric(logits, t_test))


def measure_estimator(engine):
    X_train, t_train, X_test, t_test = load_usps()
    options = {"activation": "relu", "batch_size": 32, "random_state": 0}
    if engine == "micrograd_fr":
        load_numba_kernels()
        estimator = Classifier(100, epochs=ESTIMATOR_EPOCHS, lr=0.001, weight_decay=1e-4, **options)
    else:
        warnings.simplefilter("ignore", ConvergenceWarning)  # the epoch count is fixed on purpose
        classifier = MLPClassifier(
            100,
            max_iter=ESTIMATOR_EPOCHS,
            n_iter_no_change=ESTIMATOR_EPOCHS,
            alpha=32e-4,
            **options,
        )
        estimator = make_pipeline(StandardScaler(), classifier)
    start = time.perf_counter()
    estimator.fit(X_train, t_train)
    seconds = time.perf_counter() - start
    return RunResult(seconds, ESTIMATOR_EPOCHS, estimator.score(X_test, t_test))


def format_row(title, result, peer_name, peer_result, metric_format=".1%"):
    result = RunResult(*result)
    peer_result = RunResult(*peer_result)
    epoch_seconds = result.seconds / result.epochs
    return [
        title,
        result.epochs,
        format_duration(epoch_seconds),
        peer_name,
        format_ratio(peer_result.seconds / peer_result.epochs, epoch_seconds),
        format(result.test_metric, metric_format),
        format(peer_result.test_metric, metric_format),
    ]


def report_tasks():
    rows = []
    for title, task_name in [
        ("USPS 256-100-10, dropout, scores, early stopping", "dropout"),
        ("USPS, two Conv2D layers", "convolution"),
    ]:
        result = run_in_worker(measure_micrograd_fr, task_name)
        rows.append(format_row(title, result, "PyTorch", run_in_worker(measure_pytorch, task_name)))

    result = run_in_worker(measure_micrograd_fr, "embedding")
    for peer_name, peer_result in [
        ("PyTorch", run_in_worker(measure_pytorch, "embedding")),
        ("JAX", run_in_worker(measure_jax_embedding)),
    ]:
        title = "Names, embeddings and 200 hidden units"
        rows.append(format_row(title, result, peer_name, peer_result, metric_format=".3f"))

    result = run_in_worker(measure_estimator, "micrograd_fr")
    peer_result = run_in_worker(measure_estimator, "scikit-learn")
    rows.append(format_row("USPS, Classifier(100)", result, "MLPClassifier", peer_result))
    print_table(
        ["Workload", "Epochs", "Epoch", "Peer", "Peer's epoch", "Test", "Peer's test"], rows
    )


if __name__ == "__main__":
    run_script(tasks=report_tasks)
