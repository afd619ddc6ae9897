"""The costs of tracing: branches, changing coefficients, plain functions and jitted calls.

A time is the best of 5 rounds of at least 0.1 s, and results are checked to agree.

branches: 200 epochs of `fit` with a loss written with `if`, compared with `mg.where`.
retracing: One step of a manual loop whose code changes at each step, compared with a fixed one.
physics: One step of a physics-informed 1-16-16-1 network on 64 points, compared with PyTorch.
jit: One call of a jitted gradient of 30 operations, compared with eager mode.

Run: python benchmarks/tracing.py [branches] [retracing] [physics] [jit]
"""

from types import SimpleNamespace

import numpy as np
from harness import format_comparison, print_table, run_in_worker, run_script, time_per_call
lazy import torch

import micrograd_fr as mg
from micrograd_fr import nn, optim


def huber_with_if(prediction, target):
    error = abs(prediction - target)
    return 0.5 * error**2 if error < 0.5 else 0.5 * error - 0.125


def huber_with_where(prediction, target):
    error = abs(prediction - target)
    return mg.where(error < 0.5, 0.5 * error**2, 0.5 * error - 0.125)


def quantile_with_if(prediction, target):
    error = target - prediction
    return 0.9 * error if error > 0 else -0.1 * error


def quantile_with_where(prediction, target):
    error = target - prediction
    return mg.where(error > 0, 0.9 * error, -0.1 * error)


BRANCHING_LOSSES = {
    "Huber": (huber_with_where, huber_with_if),
    "Quantile": (quantile_with_where, quantile_with_if),
}


def measure_branches(name):
    X, t = mg.datasets.moons(1000)

    def train(loss):
        model = nn.MLP(2, [16, 16, 1], seed=0)
        sgd = optim.SGD(model.parameters(), 0.01)
        options = {"epochs": 200, "batch_size": 32, "progress": False}
        return mg.fit(model, X, t, loss=loss, optimizer=sgd, **options).loss

    np.testing.assert_allclose(*map(train, BRANCHING_LOSSES[name]), rtol=1e-6)
    return [time_per_call(lambda loss=loss: train(loss)) for loss in BRANCHING_LOSSES[name]]


def take_step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def measure_retracing(row_count):
    X, t = mg.datasets.moons(row_count)
    model = nn.MLP(2, [16, 16, 1], seed=0)
    sgd = optim.SGD(model.parameters(), 0.01)
    coefficient = 0.1
    settings = SimpleNamespace(coefficient=0.1)

    def loss(prediction, target):
        return (prediction - target) ** 2 + coefficient * prediction**2

    def loss_with_attribute(prediction, target):
        return (prediction - target) ** 2 + settings.coefficient * prediction**2

    def make_loss(number):
        return lambda prediction, target: (prediction - target) ** 2 + number * prediction**2

    def run_fixed():
        take_step(sgd, mg.mean_loss(model, X, t, loss=loss))

    def run_with_new_coefficient():
        nonlocal coefficient
        coefficient *= 0.9999
        run_fixed()

    def run_with_new_lambda():
        take_step(sgd, mg.mean_loss(lambda x: model(x), X, t, loss=lambda p, y: loss(p, y)))

    def run_with_new_sequential():
        take_step(sgd, mg.mean_loss(nn.Sequential(model), X, t, loss=loss))

    def run_with_new_attribute():
        settings.coefficient *= 0.9999
        take_step(sgd, mg.mean_loss(model, X, t, loss=loss_with_attribute))

    def run_with_new_closure():
        settings.coefficient *= 0.9999
        take_step(sgd, mg.mean_loss(model, X, t, loss=make_loss(settings.coefficient)))

    steps = run_fixed, run_with_new_coefficient, run_with_new_lambda, run_with_new_sequential
    return list(map(time_per_call, [*steps, run_with_new_attribute, run_with_new_closure]))


def measure_physics():
    points = np.linspace(0, 1, 64)
    zeros = np.zeros(64)
    u = nn.MLP(1, [16, 16, 1], seed=0)
    linear, tanh = torch.nn.Linear, torch.nn.Tanh
    reference = torch.nn.Sequential(linear(1, 16), tanh(), linear(16, 16), tanh(), linear(16, 1))
    weights = map(torch.tensor, u.state_dict().values())
    reference.double().load_state_dict(dict(zip(reference.state_dict(), weights)))
    x = torch.tensor(points[:, None], requires_grad=True)

    def compute_residual(x):
        return mg.grad(mg.grad(u))(x) + mg.sin(x)

    def compute_loss():
        return mg.mean_loss(compute_residual, points, zeros)

    def compute_reference_loss():
        (first,) = torch.autograd.grad(reference(x).sum(), x, create_graph=True)
        (second,) = torch.autograd.grad(first.sum(), x, create_graph=True)
        return ((second + torch.sin(x)) ** 2).mean()

    np.testing.assert_allclose(compute_loss().data, compute_reference_loss().item())
    adam = optim.Adam(u.parameters(), 0.001)
    reference_adam = torch.optim.Adam(reference.parameters(), 0.001)
    return [
        time_per_call(lambda: take_step(adam, compute_loss())),
        time_per_call(lambda: take_step(reference_adam, compute_reference_loss())),
    ]


def measure_jit():
    def f(x, y):
        z = x
        for _ in range(6):
            z = mg.tanh(z * y + 0.5) * x - y
        return z

    eager = mg.grad(f)
    jitted = mg.jit(eager)
    np.testing.assert_allclose(jitted(0.3, 0.2), eager(0.3, 0.2))
    return [time_per_call(lambda: jitted(0.3, 0.2)), time_per_call(lambda: eager(0.3, 0.2))]


def report_branches():
    rows = [
        [name, *format_comparison(*run_in_worker(measure_branches, name))]
        for name in BRANCHING_LOSSES
    ]
    print_table(["Loss", "mg.where", "if"], rows)


def report_retracing():
    rows = [[n, *format_comparison(*run_in_worker(measure_retracing, n))] for n in (32, 256, 2000)]
    changes = "coefficient", "lambda", "Sequential", "attribute", "closure and coefficient"
    print_table(["Rows", "Fixed", *(f"New {change}" for change in changes)], rows)


def report_physics():
    print_table(["micrograd_fr", "PyTorch"], [format_comparison(*run_in_worker(measure_physics))])


def report_jit():
    print_table(["jit", "Eager"], [format_comparison(*run_in_worker(measure_jit))])


if __name__ == "__main__":
    run_script(
        branches=report_branches, retracing=report_retracing, physics=report_physics, jit=report_jit
    )
