"""The course's three experiments on USPS digits, compared with PyTorch.

Each experiment runs once per engine, in its own process, from the same initial weights and in
batches of 32. micrograd_fr's epoch time is the mean over a whole `fit`, tracing included, with the
Numba kernels already loaded. PyTorch's is its best of 3 epochs. The losses of the first epoch are
checked to agree.

Run: MICROGRAD_FR_DATA=directory python benchmarks/coursework.py
"""

import resource
import time
from typing import NamedTuple

import numpy as np
from data import load_usps
from harness import format_comparison, print_table, run_in_worker, run_script
lazy import torch
lazy from torch.nn import functional

import micrograd_fr as mg
from micrograd_fr import losses, nn

BATCH_SIZE = 32
PYTORCH_EPOCHS = 3


class Experiment(NamedTuple):
    epochs: int
    optimizer: str
    lr: float


EXPERIMENTS = {
    "256-100-10": Experiment(epochs=30, optimizer="SGD", lr=0.2),
    "Autoencoder": Experiment(epochs=20, optimizer="Adam", lr=0.001),
    "Conv1D": Experiment(epochs=10, optimizer="Adam", lr=0.001),
}


def load_experiment_data(name):
    """Return (X_train, t_train, X_test, t_test), shaped for the experiment's model."""
    X_train, t_train, X_test, t_test = load_usps()
    if name == "Autoencoder":
        return X_train, X_train, X_test, X_test
    if name == "Conv1D":
        return X_train[..., None], t_train, X_test[..., None], t_test
    return X_train, t_train, X_test, t_test


def build_model(name):
    if name == "256-100-10":
        return nn.MLP(256, [100, 10], seed=0)
    if name == "Autoencoder":
        return nn.MLP(256, [100, 10, 100, 256], output=mg.sigmoid, seed=0)
    return nn.Sequential(
        nn.Conv1D(3, 1, 32, seed=0),
        nn.MaxPool1D(2, 2),
        nn.Flatten(),
        nn.Linear(4064, 100, seed=10),
        nn.ReLU(),
        nn.Linear(100, 10, seed=20),
    )


def build_optimizer(name, model):
    experiment = EXPERIMENTS[name]
    return getattr(mg.optim, experiment.optimizer)(model.parameters(), experiment.lr)


def load_numba_kernels():
    """Run a fit long enough to select Numba, so that later timings exclude its import."""
    mg.fit(nn.MLP(2, [9, 1]), *mg.datasets.xor(), epochs=9999, batch_size=50, progress=False)


def measure_micrograd_fr(name):
    X_train, t_train, X_test, t_test = load_experiment_data(name)
    loss = losses.binary_cross_entropy if name == "Autoencoder" else losses.cross_entropy
    epochs = EXPERIMENTS[name].epochs
    load_numba_kernels()

    def train(model, epochs):
        return mg.fit(
            model,
            X_train,
            t_train,
            loss=loss,
            epochs=epochs,
            batch_size=BATCH_SIZE,
            optimizer=build_optimizer(name, model),
            compiled=True,
            progress=False,
        )

    model = build_model(name)
    start = time.perf_counter()
    history = train(model, epochs)
    epoch_seconds = (time.perf_counter() - start) / epochs

    if name == "Autoencoder":
        test_score = np.mean((model.predict(X_test) - X_test) ** 2)
    else:
        test_score = mg.accuracy(model, X_test, t_test)
    return {
        "epoch_seconds": epoch_seconds,
        "first_loss": history.loss[0],
        "test_score": test_score,
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def compute_pytorch_logits(name, weights, z):
    if name == "Conv1D":
        z = functional.max_pool1d(functional.conv1d(z.transpose(1, 2), *weights[:2]), 2)
        z = functional.linear(z.transpose(1, 2).flatten(1), *weights[2:4]).relu()
    else:
        for W, b in zip(weights[:-2:2], weights[1::2]):
            z = functional.linear(z, W, b).tanh()
    return functional.linear(z, *weights[-2:])


def measure_pytorch(name):
    X, targets = map(torch.tensor, load_experiment_data(name)[:2])
    initial_state = build_model(name).state_dict()
    weights = [torch.tensor(array, requires_grad=True) for array in initial_state.values()]
    experiment = EXPERIMENTS[name]
    optimizer = getattr(torch.optim, experiment.optimizer)(weights, experiment.lr, fused=True)
    if name == "Autoencoder":
        compute_loss = functional.binary_cross_entropy_with_logits
    else:
        compute_loss = functional.cross_entropy

    unshuffled = np.tile(np.arange(len(X)), (PYTORCH_EPOCHS, 1))
    permutations = torch.tensor(np.random.default_rng(0).permuted(unshuffled, axis=1))
    durations, mean_losses = [], []
    for permutation in permutations:
        start = time.perf_counter()
        total_loss = 0.0
        for rows in permutation.split(BATCH_SIZE):
            optimizer.zero_grad()
            logits = compute_pytorch_logits(name, weights, X[rows])
            batch_loss = compute_loss(logits, targets[rows], reduction="sum")
            (batch_loss / len(rows)).backward()
            optimizer.step()
            total_loss += batch_loss.item()
        durations.append(time.perf_counter() - start)
        mean_losses.append(total_loss / len(X))
    return {"epoch_seconds": min(durations), "first_loss": mean_losses[0]}


def compute_pca_error():
    """Return the test reconstruction error of 10 principal components."""
    X_train, _, X_test, _ = load_usps()
    mean = X_train.mean(axis=0)
    components = np.linalg.svd(X_train - mean, full_matrices=False).Vh[:10]
    centered = X_test - mean
    return np.mean((centered @ components.T @ components - centered) ** 2)


def report_experiments():
    rows = []
    for name, experiment in EXPERIMENTS.items():
        result = run_in_worker(measure_micrograd_fr, name)
        peer = run_in_worker(measure_pytorch, name)
        assert np.isclose(result["first_loss"], peer["first_loss"], rtol=1e-6), (result, peer)
        if name == "Autoencoder":
            test_score = f"error {result['test_score']:.4f} (PCA: {compute_pca_error():.4f})"
        else:
            test_score = f"{result['test_score']:.1%}"
        rows.append(
            [
                name,
                f"{experiment.epochs} epochs, {experiment.optimizer} {experiment.lr}",
                test_score,
                *format_comparison(result["epoch_seconds"], peer["epoch_seconds"]),
                f"{result['peak_megabytes']:.0f} MB",
            ]
        )
    print_table(
        ["Experiment", "Training", "Test", "Epoch", "PyTorch", "Peak memory"],
        rows,
    )


if __name__ == "__main__":
    run_script(experiments=report_experiments)
