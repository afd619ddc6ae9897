"""The eager engine, compared with micrograd, a minimal Python class and scalar PyTorch.

workloads: Builds a graph, runs backward and frees it, reference cycles included. Each engine and
    workload has its own process. A time is the best of 5 rounds of at least 0.1 s, and the
    gradients are checked to agree. micrograd_fr and micrograd run the network with their own
    nn.MLP; everything else is scalar code.
memory: The bytes allocated per two-parent node, averaged over 100,000 nodes.
parameters: The per-weight overhead of a manual training loop, best of 5 rounds.
chains: Single passes over long chains of additions. Only the shorter one is pickled.

Run: python benchmarks/engine.py [workloads] [memory] [parameters] [chains]
"""

import gc
import math
import pickle
import sys
import time
import tracemalloc
from functools import partial

import scalar_workloads as workloads
from harness import (
    format_comparison,
    format_duration,
    print_table,
    run_in_worker,
    run_script,
    time_once,
    time_per_call,
)
from minimal_engine import MinimalValue
lazy import torch
lazy from micrograd import engine as micrograd_engine
lazy from micrograd import nn as micrograd_nn

lazy import micrograd_fr as mg

ENGINES = ["micrograd_fr", "micrograd", "micrograd, GC off", "Minimal class", "PyTorch"]
WORKLOADS = {  # the function, and the initial values of its variables
    "Expression, 30 operations": (workloads.evaluate_expression, workloads.INITIAL_POINT),
    "Recurrence, 20,000 operations": (workloads.evaluate_recurrence, workloads.INITIAL_POINT),
    "2-16-16-1 ReLU network, 100 examples": (workloads.evaluate_mlp, workloads.MLP_WEIGHTS),
    "Attention block, 8 tokens of 16, scalar by scalar": (
        workloads.evaluate_attention,
        workloads.generate_attention_weights(),
    ),
    "Chain of springs, 200 steps": (workloads.evaluate_springs, workloads.INITIAL_POINT),
    "Polynomial regression, 300 points": (workloads.evaluate_regression, workloads.INITIAL_POINT),
}
CHAIN_LENGTHS = [100_000, 1_000_000]
MAX_PICKLED_LENGTH = 100_000


def get_leaf_factory_and_relu(engine):
    if engine == "micrograd_fr":
        return mg.Value, mg.relu
    if engine == "Minimal class":
        return MinimalValue, MinimalValue.relu
    if engine == "PyTorch":
        return partial(torch.tensor, dtype=torch.float64, requires_grad=True), torch.relu
    return micrograd_engine.Value, micrograd_engine.Value.relu


def build_mlp_pass(engine):
    """Like `build_pass`, with the engine's own MLP class."""
    nin, *nouts = workloads.MLP_SIZES
    if engine == "micrograd_fr":
        model = mg.nn.MLP(nin, nouts, mg.relu)
    else:
        model = micrograd_nn.MLP(nin, nouts)
    parameters = model.parameters()
    for parameter, weight in zip(parameters, workloads.MLP_WEIGHTS):
        parameter.data = weight

    def run_pass():
        model.zero_grad()
        sum((model(x) - target) ** 2 for x, target in workloads.MLP_EXAMPLES).backward()
        return parameters[0].grad

    return run_pass


def build_pass(engine, workload):
    """Return a function that runs forward and backward, and returns the first gradient."""
    evaluate, initial_values = WORKLOADS[workload]
    if evaluate is workloads.evaluate_mlp and engine.startswith("micrograd"):
        return build_mlp_pass(engine)
    create_leaf, relu = get_leaf_factory_and_relu(engine)

    def run_pass():
        variables = [create_leaf(value) for value in initial_values]
        evaluate(variables, relu).backward()
        return float(variables[0].grad)

    return run_pass


def measure_workload(engine, workload):
    sys.setrecursionlimit(1_000_000)  # micrograd and the minimal class recurse once per node
    run_pass = build_pass(engine, workload)
    # micrograd's nodes form reference cycles, so the timing includes a collection to free them.
    generation = 1
    if engine.endswith("GC off"):
        gc.disable()
        generation = 0
    seconds = time_per_call(run_pass, cleanup=partial(gc.collect, generation))
    return seconds, run_pass()


def report_workloads():
    rows = []
    for workload in WORKLOADS:
        results = [run_in_worker(measure_workload, engine, workload) for engine in ENGINES]
        durations, gradients = zip(*results)
        assert all(math.isclose(grad, gradients[0], rel_tol=1e-9) for grad in gradients), results
        rows.append([workload, *format_comparison(*durations)])
    print_table(["Workload", *ENGINES], rows)


def measure_node_bytes(engine):
    create_leaf, _ = get_leaf_factory_and_relu(engine)
    a, b = create_leaf(1.5), create_leaf(2.5)
    nodes = [None] * 100_000
    tracemalloc.start()
    for index in range(len(nodes)):
        nodes[index] = a * b
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return round(allocated_bytes / len(nodes))


def report_memory():
    engines = ["micrograd_fr", "micrograd"]
    sizes = [run_in_worker(measure_node_bytes, engine) for engine in engines]
    print_table(["", *engines], [["Bytes per two-parent node", *sizes]])


def measure_per_weight_overhead():
    model = mg.nn.MLP(256, [64, 10])
    parameters = model.parameters()
    loss = mg.total(parameters)

    def update_parameters():
        for parameter in parameters:
            parameter.data -= 1e-9 * parameter.grad

    operations = {
        "backward": loss.backward,
        "p.data -= lr * p.grad": update_parameters,
        "parameters()": model.parameters,
        "zero_grad()": model.zero_grad,
    }
    return {name: time_per_call(call) / len(parameters) for name, call in operations.items()}


def report_parameters():
    durations = run_in_worker(measure_per_weight_overhead)
    row = ["256-64-10", *map(format_duration, durations.values())]
    print_table(["Per weight", *durations], [row])


def measure_chain(length):
    """Return the seconds to build, differentiate, pickle (or None) and free a chain."""
    root = mg.Value(1.0)
    start = time.perf_counter()
    for _ in range(length):
        root = root + 1.0
    build_seconds = time.perf_counter() - start
    backward_seconds = time_once(root.backward)
    pickle_seconds = None
    if length <= MAX_PICKLED_LENGTH:
        start = time.perf_counter()
        root_copy = pickle.loads(pickle.dumps(root))
        pickle_seconds = time.perf_counter() - start
        del root_copy
    start = time.perf_counter()
    del root
    return build_seconds, backward_seconds, pickle_seconds, time.perf_counter() - start


def report_chains():
    rows = []
    for length in CHAIN_LENGTHS:
        durations = run_in_worker(measure_chain, length)
        entries = ["" if seconds is None else format_duration(seconds) for seconds in durations]
        rows.append([f"{length:,}", *entries])
    print_table(["Chain length", "Build", "Backward", "Pickle and unpickle", "Free"], rows)


if __name__ == "__main__":
    run_script(
        workloads=report_workloads,
        memory=report_memory,
        parameters=report_parameters,
        chains=report_chains,
    )
