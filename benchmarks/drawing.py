"""The time to draw a graph, and to build and open the explorer.

svg: draw(y).svg compared with micrograd's method: two Graphviz nodes per Value, no grouping, and
    the installed `dot`, which is stopped after 10 s and skipped above 10,000 nodes. The smallest
    graph is the best of 5, with the layout cache cleared; the others are timed once.
explorer: A batch through a 4-8-3 network: saving the page, and opening it in chromium, timed once.
record: The calls with which modules record their structure, as a fraction of one eager forward and
    backward pass. Each time is the best of 30.

Unlike the other benchmarks, these run in the main process and are not pinned to one core.

Run: python benchmarks/drawing.py [svg] [explorer] [record]
"""

import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import graphviz
import numpy as np
from harness import format_duration, format_ratio, print_table, run_script, time_once

import micrograd_fr as mg
from micrograd_fr.drawing.render import graphviz_runner
from micrograd_fr.engine.origin import record_neurons, record_outputs

sys.path.append(str(Path(__file__).parents[1]))
from tests.browser import launch_chromium

DOT_TIMEOUT = 10  # seconds
MAX_UNGROUPED_NODES = 10_000
EXPLORER_BATCH_SIZES = [20, 200, 700]
RECORDED_NETWORKS = [(2, 2, 1), (2, 16, 16, 1), (256, 100, 10)]


def build_batch_graph(approximate_node_count):
    """Return the loss of a 2-2-1 network, written as scalar code, over enough examples."""
    weights = [mg.nn.Parameter(0.1 * index - 0.4) for index in range(9)]

    def apply_neuron(index, inputs):
        w1, w2, bias = weights[3 * index : 3 * index + 3]
        return (w1 * inputs[0] + w2 * inputs[1] + bias).tanh()

    losses = []
    example_count = max(1, round(approximate_node_count / 21))
    for row, target in zip(*mg.datasets.xor(example_count)):
        inputs = [mg.Value(element) for element in row]
        hidden = [apply_neuron(0, inputs), apply_neuron(1, inputs)]
        losses.append((apply_neuron(2, hidden) - target) ** 2)
    return sum(losses[1:], losses[0])


def build_chain_graph(approximate_node_count):
    rate = mg.Value(2.5)
    x = mg.Value(0.3)
    for _ in range(approximate_node_count // 3):
        x = rate * x * (1 - x)
    return x


GRAPHS = [  # title, builder and approximate node count
    ("Batch", build_batch_graph, 40),
    ("Batch", build_batch_graph, 1000),
    ("Batch", build_batch_graph, 3000),
    ("Batch", build_batch_graph, 100_000),
    ("Batch", build_batch_graph, 1_000_000),
    ("Chain", build_chain_graph, 100_000),
    ("Chain", build_chain_graph, 1_000_000),
]


def draw_grouped(root):
    graphviz_runner._run_command.cache_clear()
    return mg.draw(root).svg


def draw_ungrouped(root):
    graph = graphviz.Digraph(graph_attr={"rankdir": "LR"})
    for node in mg.topological_order(root):
        node_id = str(id(node))
        graph.node(node_id, f"{{ data {node.data:.4f} | grad {node.grad:.4f} }}", shape="record")
        if node.op:
            operation_id = f"{node_id}op"
            graph.node(operation_id, node.op)
            graph.edge(operation_id, node_id)
            graph.edges((str(id(parent)), operation_id) for parent in node.parents)
    source = graph.source.encode()
    subprocess.run(
        ["dot", "-Tsvg"], input=source, capture_output=True, check=True, timeout=DOT_TIMEOUT
    )


def measure_graph(root):
    """Return the table entries for one graph: its node count and both times."""
    root.backward()
    node_count = len(mg.topological_order(root))
    round_count = 5 if node_count < 100 else 1
    seconds = min(time_once(draw_grouped, root) for _ in range(round_count))
    peer_entry = ""
    if node_count <= MAX_UNGROUPED_NODES:
        try:
            peer_seconds = min(time_once(draw_ungrouped, root) for _ in range(round_count))
            peer_entry = format_ratio(peer_seconds, seconds)
        except subprocess.TimeoutExpired:
            peer_entry = f"stopped after {DOT_TIMEOUT} s"
    return [f"{node_count:,}", format_duration(seconds), peer_entry]


def report_svg():
    rows = [[title, *measure_graph(build(node_count))] for title, build, node_count in GRAPHS]
    print_table(["Graph", "Nodes", "draw(y).svg", "Ungrouped"], rows)


def measure_explorer(page, path, X):
    """Return the table entries for the explorer of the mean loss over the rows of `X`."""
    model = mg.nn.MLP(4, [8, 3])
    loss = sum(mg.losses.cross_entropy(model(x), index % 3) for index, x in enumerate(X)) / len(X)

    start = time.perf_counter()
    explorer = mg.explore(loss)
    explorer.save(path)
    build_seconds = time.perf_counter() - start

    start = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector(".node-box")
    open_seconds = time.perf_counter() - start

    notebook_bytes = len((explorer._repr_html_() + explorer._repr_svg_()).encode())
    return [
        f"{len(mg.topological_order(loss)):,}",
        format_duration(build_seconds),
        format_duration(open_seconds),
        f"{notebook_bytes // 1000:,} kB",
    ]


def report_explorer():
    rng = np.random.default_rng(0)
    rows = []
    with launch_chromium() as browser, tempfile.TemporaryDirectory() as directory:
        page = browser.new_page()
        path = Path(directory) / "explorer.html"
        for batch_size in EXPLORER_BATCH_SIZES:
            X = rng.normal(size=(batch_size, 4))
            rows.append([batch_size, *measure_explorer(page, path, X)])
    print_table(["Examples", "Nodes", "explore(y)", "Opening", "Size in a notebook"], rows)


def measure_record(sizes):
    """Return the table entries for an MLP: the time of a pass, and the fraction that records."""
    model = mg.nn.MLP(sizes[0], sizes[1:])
    x = [0.5] * sizes[0]
    target = [1.0] * sizes[-1] if sizes[-1] > 1 else 1.0
    layer_outputs = [
        (layer, layer.forward([0.5] * size)) for layer, size in zip(model.layers, sizes)
    ]
    _, outputs = layer_outputs[-1]

    def run_pass():
        mg.losses.squared_error(model(x), target).backward()

    def record():
        for layer, zs in layer_outputs:
            record_neurons(zs, [layer.weight, layer.bias, True])
        record_outputs(outputs, object())

    pass_seconds, record_seconds = (
        min(timeit.repeat(function, number=20, repeat=30)) / 20 for function in (run_pass, record)
    )
    return [format_duration(pass_seconds), f"{record_seconds / pass_seconds:.1%}"]


def report_record():
    rows = [["-".join(map(str, sizes)), *measure_record(sizes)] for sizes in RECORDED_NETWORKS]
    print_table(["Network", "Forward and backward", "Recording"], rows)


if __name__ == "__main__":
    run_script(svg=report_svg, explorer=report_explorer, record=report_record)
