"""The time of `compute_layer_stats` and its table, and of the same statistics from PyTorch hooks.

Run: python benchmarks/layer_stats.py
"""

import numpy as np
from harness import format_comparison, print_table, run_in_worker, run_script, time_per_call
lazy import torch

import micrograd_fr as mg
from micrograd_fr import nn

ROW_COUNTS = (1000, 10_000)


def build_workload(activation, row_count):
    rng = np.random.default_rng(0)
    model = nn.MLP(256, [100, 10], getattr(mg, activation), seed=0)
    return model, rng.normal(size=(row_count, 256)), rng.integers(10, size=row_count)


def compute_torch_stats(network, X, t):
    outputs = []

    def keep_output(_module, _inputs, output):
        output.retain_grad()
        outputs.append(output)

    handles = [module.register_forward_hook(keep_output) for module in network[1:]]
    network.zero_grad()
    torch.nn.functional.cross_entropy(network(X), t).backward()
    for handle in handles:
        handle.remove()
    rows = []
    for module, layer, output in zip(network[1:], network[::2], outputs):
        z = output.detach()
        inactive = z.abs() > 0.97 if isinstance(module, torch.nn.Tanh) else (z == 0).all(dim=0)
        gradient_norm = layer.weight.grad.norm()
        ratio = gradient_norm / layer.weight.detach().norm()
        row = z.mean(), z.std(), inactive.double().mean(), output.grad.norm(), gradient_norm, ratio
        rows.append(list(map(float, row)))
    return rows


def measure(activation, row_count):
    model, X, t = build_workload(activation, row_count)
    function = torch.nn.Tanh() if activation == "tanh" else torch.nn.ReLU()
    network = torch.nn.Sequential(torch.nn.Linear(256, 100), function, torch.nn.Linear(100, 10))
    network.double().load_state_dict(
        dict(zip(network.state_dict(), map(torch.tensor, model.state_dict().values())))
    )
    tensors = torch.tensor(X), torch.tensor(t)

    def compute_stats():
        return mg.compute_layer_stats(model, X, t, loss=mg.losses.cross_entropy)

    for layer, row in zip(compute_stats(), compute_torch_stats(network, *tensors)):
        actual = layer.activations.mean(), layer.inactive_fraction, layer.gradient_to_weight_ratio
        np.testing.assert_allclose(actual, [row[0], row[2], row[5]])
    return [
        time_per_call(lambda: repr(compute_stats())),
        time_per_call(lambda: compute_torch_stats(network, *tensors)),
    ]


def report_times():
    rows = [
        [
            f"256-100-10, {activation}, {row_count:,} rows",
            *format_comparison(*run_in_worker(measure, activation, row_count)),
        ]
        for activation in ("tanh", "relu")
        for row_count in ROW_COUNTS
    ]
    print_table(["Network", "micrograd_fr", "PyTorch hooks"], rows)


if __name__ == "__main__":
    run_script(times=report_times)
