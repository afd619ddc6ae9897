"""A one-layer character transformer, trained on one name per step.

micrograd_fr and the minimal class run scalar code; PyTorch and JAX use arrays. Each engine has its
own process. The first run of 1,000 steps includes tracing or compilation, and the later step is the
best of 4 runs. Eager mode and the minimal class run the first 100 steps once, and their times are
multiplied by 10. The mean losses are checked to agree.

Run: MICROGRAD_FR_DATA=directory python benchmarks/transformer.py
"""

import math
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
from data import load_names
from harness import format_comparison, print_table, run_in_worker, run_script, time_once
from minimal_engine import MinimalValue
from scalar_workloads import add_vectors
from trainers import BETA1, BETA2, EPS, apply_adam
lazy import jax
lazy import jax.numpy as jnp
lazy import torch
lazy from jax.flatten_util import ravel_pytree

lazy import micrograd_fr as mg

MODEL_SIZE = 16
HEAD_COUNT = 4
HEAD_SIZE = MODEL_SIZE // HEAD_COUNT
MAX_LENGTH = 16
VOCABULARY_SIZE = 27
LR = 0.01
STEP_COUNT = 1000
SHORT_STEP_COUNT = 100
SLOW_ENGINES = ["Eager", "Minimal class"]

WEIGHT_SHAPES = {
    "token_embedding": (VOCABULARY_SIZE, MODEL_SIZE),
    "position_embedding": (MAX_LENGTH, MODEL_SIZE),
    "query": (MODEL_SIZE, MODEL_SIZE),
    "key": (MODEL_SIZE, MODEL_SIZE),
    "value": (MODEL_SIZE, MODEL_SIZE),
    "projection": (MODEL_SIZE, MODEL_SIZE),
    "up": (4 * MODEL_SIZE, MODEL_SIZE),
    "down": (MODEL_SIZE, 4 * MODEL_SIZE),
    "output": (VOCABULARY_SIZE, MODEL_SIZE),
}


def generate_initial_weights():
    rng = np.random.default_rng(0)
    return {name: rng.normal(0, 0.08, shape) for name, shape in WEIGHT_SHAPES.items()}


def generate_scalar_weights(leaf_class):
    create_leaves = np.vectorize(leaf_class)
    return {
        name: create_leaves(array).tolist() for name, array in generate_initial_weights().items()
    }


def get_lr_factor(step):
    """Decay linearly to 0, and restart at each run of STEP_COUNT steps."""
    return 1 - step % STEP_COUNT / STEP_COUNT


def compute_scalar_logits(library, weights, tokens):
    """Run the model as scalar code. `library` provides take, dot, softmax and relu."""

    def apply_linear(name, vector):
        return [library.dot(row, vector) for row in weights[name]]

    def rms_norm(vector):
        scale = (library.dot(vector, vector) / MODEL_SIZE + 1e-5) ** -0.5
        return [element * scale for element in vector]

    keys, values, logits = [], [], []
    for token, position_embedding in zip(tokens, weights["position_embedding"]):
        x = add_vectors(library.take(weights["token_embedding"], token), position_embedding)
        normalized = rms_norm(x)
        query = apply_linear("query", normalized)
        keys.append(apply_linear("key", normalized))
        values.append(apply_linear("value", normalized))
        attended = []
        for start in range(0, MODEL_SIZE, HEAD_SIZE):
            head = slice(start, start + HEAD_SIZE)
            scores = [library.dot(query[head], key[head]) / HEAD_SIZE**0.5 for key in keys]
            attention = library.softmax(scores)
            value_columns = zip(*(value[head] for value in values))
            attended += [library.dot(attention, column) for column in value_columns]
        x = add_vectors(x, apply_linear("projection", attended))
        hidden = [library.relu(h) for h in apply_linear("up", rms_norm(x))]
        logits.append(apply_linear("output", add_vectors(x, apply_linear("down", hidden))))
    return logits


# Each builder returns `train()`, which takes one step per name and returns the mean loss.


def build_micrograd_fr_trainer(names, compiled=None):
    class Transformer(mg.nn.Module):
        def __init__(self):
            self.arrays = generate_scalar_weights(mg.nn.Parameter)

        def forward(self, tokens):
            return compute_scalar_logits(mg, self.arrays, tokens)

    def compute_loss(logits, targets):
        return mg.total(map(mg.losses.cross_entropy, logits, targets)) / len(targets)

    model = Transformer()
    optimizer = mg.optim.Adam(model.parameters(), LR)
    inputs = [name[:-1] for name in names]
    targets = [name[1:] for name in names]

    def train():
        history = mg.fit(
            model,
            inputs,
            targets,
            loss=compute_loss,
            epochs=1,
            batch_size=1,
            optimizer=optimizer,
            schedule=get_lr_factor,
            shuffle=False,
            compiled=compiled,
            progress=False,
        )
        return history.loss[0]

    return train


def minimal_softmax(xs):
    max_data = max(x.data for x in xs)
    exponentials = []
    for x in xs:
        data = math.exp(x.data - max_data)
        exponentials.append(MinimalValue(data, (x,), (data,)))
    denominator = sum(exponentials)
    return [exponential / denominator for exponential in exponentials]


def minimal_cross_entropy(logits, target):
    probability = minimal_softmax(logits)[target]
    return MinimalValue(-math.log(probability.data), (probability,), (-1 / probability.data,))


MINIMAL_LIBRARY = SimpleNamespace(
    take=lambda table, index: table[index],
    dot=lambda ws, xs: sum(w * x for w, x in zip(ws, xs)),
    softmax=minimal_softmax,
    relu=MinimalValue.relu,
)


def build_minimal_trainer(names):
    weights = generate_scalar_weights(MinimalValue)
    moments = {leaf: (0.0, 0.0) for matrix in weights.values() for row in matrix for leaf in row}

    def train():
        total_loss = 0.0
        for step, name in enumerate(names, start=1):
            logits = compute_scalar_logits(MINIMAL_LIBRARY, weights, name[:-1])
            loss = sum(map(minimal_cross_entropy, logits, name[1:])) / len(logits)
            loss.backward()
            total_loss += loss.data
            # Adam is inlined, to spare this baseline a function call per weight.
            step_size = LR * get_lr_factor(step - 1) / (1 - BETA1**step)
            bias_correction = 1 - BETA2**step
            for leaf, (moment1, moment2) in moments.items():
                moment1 = BETA1 * moment1 + (1 - BETA1) * leaf.grad
                moment2 = BETA2 * moment2 + (1 - BETA2) * leaf.grad * leaf.grad
                moments[leaf] = moment1, moment2
                leaf.data -= step_size * moment1 / (math.sqrt(moment2 / bias_correction) + EPS)
                leaf.grad = 0.0
        return total_loss / len(names)

    return train


def compute_array_loss(xp, softmax, log_softmax, weights, name):
    """Run the model on one name with the array namespace `xp`, and return its loss."""
    length = len(name) - 1

    def rms_norm(x):
        return x * ((x * x).mean(-1)[:, None] + 1e-5) ** -0.5

    def split_heads(x):
        return x.reshape(length, HEAD_COUNT, HEAD_SIZE).swapaxes(0, 1)

    x = weights["token_embedding"][name[:-1]] + weights["position_embedding"][:length]
    normalized = rms_norm(x)
    queries = split_heads(normalized @ weights["query"].T)
    keys = split_heads(normalized @ weights["key"].T)
    values = split_heads(normalized @ weights["value"].T)
    is_future = xp.arange(length)[:, None] < xp.arange(length)
    scores = xp.where(is_future, -xp.inf, queries @ keys.swapaxes(1, 2) / HEAD_SIZE**0.5)
    attended = (softmax(scores, -1) @ values).swapaxes(0, 1).reshape(length, MODEL_SIZE)
    x = x + attended @ weights["projection"].T
    x = x + (rms_norm(x) @ weights["up"].T).clip(0) @ weights["down"].T
    return -log_softmax(x @ weights["output"].T, -1)[xp.arange(length), name[1:]].mean()


def build_pytorch_trainer(names):
    weights = {
        name: torch.tensor(array, requires_grad=True)
        for name, array in generate_initial_weights().items()
    }
    optimizer = torch.optim.Adam(weights.values(), LR, fused=True)
    token_tensors = list(map(torch.tensor, names))

    def train():
        total_loss = 0.0
        for step, tokens in enumerate(token_tensors):
            optimizer.param_groups[0]["lr"] = LR * get_lr_factor(step)
            optimizer.zero_grad()
            loss = compute_array_loss(torch, torch.softmax, torch.log_softmax, weights, tokens)
            loss.backward()
            optimizer.step()
            total_loss += loss.item()
        return total_loss / len(names)

    return train


def build_jax_trainer(names):
    initial_weights, unravel = ravel_pytree(generate_initial_weights())
    token_arrays = list(map(jnp.array, names))

    def compute_loss(weights, tokens):
        return compute_array_loss(jnp, jax.nn.softmax, jax.nn.log_softmax, unravel(weights), tokens)

    @jax.jit  # compiled once per name length
    def run_step(state, tokens):
        weights, moment1, moment2, step_count, total_loss = state
        loss, grad = jax.value_and_grad(compute_loss)(weights, tokens)
        lr = LR * get_lr_factor(step_count)
        updates = apply_adam(weights, grad, moment1, moment2, step_count + 1, lr, jnp.sqrt)
        return *updates, step_count + 1, total_loss + loss

    def train():
        zeros = jnp.zeros_like(initial_weights)
        state = initial_weights, zeros, zeros, jnp.zeros(()), jnp.zeros(())
        for tokens in token_arrays:
            state = run_step(state, tokens)
        return float(state[-1]) / len(names)

    return train


TRAINER_BUILDERS = {
    "micrograd_fr": build_micrograd_fr_trainer,
    "Eager": partial(build_micrograd_fr_trainer, compiled=False),
    "Minimal class": build_minimal_trainer,
    "PyTorch": build_pytorch_trainer,
    "JAX": build_jax_trainer,
}


def measure_training(engine, step_count):
    """Return the mean loss, and the seconds per step in the first run and in the best run."""
    names = load_names()[:step_count]
    if engine == "micrograd_fr":
        # Load Numba outside the timing, like the peers' imports.
        build_micrograd_fr_trainer(names[:1] * 50)()
    train = TRAINER_BUILDERS[engine](names)
    start = time.perf_counter()
    mean_loss = train()
    durations = [time.perf_counter() - start]
    if engine not in SLOW_ENGINES:
        durations += [time_once(train) for _ in range(3)]
    return mean_loss, durations[0] / step_count, min(durations) / step_count


def report_training():
    expected_losses = {}
    expected_losses[SHORT_STEP_COUNT], _, _ = run_in_worker(
        measure_training, "micrograd_fr", SHORT_STEP_COUNT
    )
    first_run_durations, step_durations = [], []
    for engine in TRAINER_BUILDERS:
        step_count = SHORT_STEP_COUNT if engine in SLOW_ENGINES else STEP_COUNT
        loss, first_seconds, best_seconds = run_in_worker(measure_training, engine, step_count)
        expected_loss = expected_losses.setdefault(step_count, loss)
        assert math.isclose(loss, expected_loss, rel_tol=1e-6), (engine, loss, expected_loss)
        first_run_durations.append(first_seconds * STEP_COUNT)
        step_durations.append(best_seconds)
    rows = [
        [f"{STEP_COUNT:,} steps, set-up included", *format_comparison(*first_run_durations)],
        ["A later step", *format_comparison(*step_durations)],
    ]
    print_table([f"Mean loss {expected_losses[STEP_COUNT]:.4f}", *TRAINER_BUILDERS], rows)


if __name__ == "__main__":
    run_script(training=report_training)
