"""grad, hessian and a fourth derivative of scalar code, compared with autograd, PyTorch and JAX.

derivatives: Nothing is compiled. Each engine has its own process. A time is the best of 5 rounds
    of at least 0.1 s, and the results are checked to agree.
overhead: The time of mg.grad divided by that of building the graph and calling backward(): the
    median of 31 interleaved pairs of 20 ms rounds.

Run: python benchmarks/calculus.py [derivatives] [overhead]
"""

from functools import partial
from itertools import pairwise
from statistics import median

import numpy as np
from harness import format_comparison, print_table, run_in_worker, run_script, time_per_call
lazy import autograd
lazy import autograd.numpy as autograd_numpy
lazy import jax
lazy import jax.numpy as jnp
lazy import torch

lazy import micrograd_fr as mg

ENGINES = ["micrograd_fr", "autograd", "PyTorch", "JAX"]
GRADIENT = "grad, 10 variables"
HESSIAN = "Hessian, 20 × 20"
FOURTH_DERIVATIVE = "Fourth derivative"
WORKLOADS = [GRADIENT, HESSIAN, FOURTH_DERIVATIVE]


def multivariate_function(library, x):
    return sum(100 * (b - a * a) ** 2 + library.sin(a * b) for a, b in pairwise(list(x)))


def univariate_function(library, x):
    return library.tanh(x) * library.exp(-x * x) / (1 + x * x)


def get_engine_api(engine, workload):
    """Return the engine's (math library, grad, hessian, array constructor)."""
    if engine == "micrograd_fr":
        return mg, mg.grad, mg.hessian, np.array
    if engine == "autograd":
        return autograd_numpy, autograd.grad, autograd.hessian, np.array
    if engine == "JAX":
        return jnp, jax.grad, jax.hessian, np.array
    create_graph = workload == FOURTH_DERIVATIVE

    def torch_grad(function):  # faster on scalar code than torch.func.grad
        return lambda x: torch.autograd.grad(function(x), x, create_graph=create_graph)[0]

    create_tensor = partial(torch.tensor, dtype=torch.float64, requires_grad=True)
    return torch, torch_grad, torch.func.hessian, create_tensor


def measure_derivative(engine, workload):
    library, grad, hessian, create_array = get_engine_api(engine, workload)
    if workload == GRADIENT:
        derivative = grad(partial(multivariate_function, library))
        x = create_array(np.linspace(-1, 1, 10))
    elif workload == HESSIAN:
        derivative = hessian(partial(multivariate_function, library))
        x = create_array(np.linspace(-1, 1, 20))
    else:
        derivative = grad(grad(grad(grad(partial(univariate_function, library)))))
        x = create_array(0.3)
    seconds = time_per_call(partial(derivative, x))
    result = derivative(x).detach().numpy() if engine == "PyTorch" else np.asarray(derivative(x))
    return seconds, result.ravel().tolist()


def measure_derivatives(engine):
    return {workload: measure_derivative(engine, workload) for workload in WORKLOADS}


def report_derivatives():
    results_by_engine = [run_in_worker(measure_derivatives, engine) for engine in ENGINES]
    rows = []
    for workload in WORKLOADS:
        durations, derivatives = zip(*(results[workload] for results in results_by_engine))
        assert all(np.allclose(actual, derivatives[0], rtol=1e-9) for actual in derivatives)
        rows.append([workload, *format_comparison(*durations)])
    print_table(["Workload", *ENGINES], rows)


def measure_grad_overhead():
    x = np.linspace(-1, 1, 10).tolist()
    call_grad = partial(mg.grad(partial(multivariate_function, mg)), x)

    def call_backward():
        leaves = [mg.Value(element) for element in x]
        multivariate_function(mg, leaves).backward()
        return [leaf.grad for leaf in leaves]

    # Interleaving makes a change in the machine's speed affect both sides equally.
    time_round = partial(time_per_call, round_count=1, min_round_duration=0.02)
    return median(time_round(call_grad) / time_round(call_backward) for _ in range(31))


def report_overhead():
    ratio = run_in_worker(measure_grad_overhead)
    print(f"\ngrad takes {ratio:.2f}× as long as building the graph and calling backward().")


if __name__ == "__main__":
    run_script(derivatives=report_derivatives, overhead=report_overhead)
