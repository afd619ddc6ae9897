"""Training loops that the user writes, compared with the same loops in PyTorch.

The engines take turns, in three processes each, so that a busy period of the machine affects both.
A time is the best of their 15 rounds of at least 0.1 s. Both start from the same weights, and their
losses at the tenth step are checked to agree.

steps: One step (mean_loss, zero_grad, backward, step) of a regression MLP.
models: One step of a character-level MLP on a new batch, and of a GAN with two optimisers.
rows: `model(x)` and `backward` for one row at a time, without the compiler.
build: Creating a network and predicting one row, in a new process, with its peak memory.

Run: python benchmarks/manual_loops.py [steps] [models] [rows] [build]
"""

import resource
from functools import partial
from itertools import cycle, pairwise

import numpy as np
from harness import (
    format_comparison,
    format_duration,
    print_table,
    run_in_worker,
    run_script,
    time_once,
    time_per_call,
)
lazy import torch

import micrograd_fr as mg
from micrograd_fr import losses, nn, optim

LR = 0.01
REGRESSIONS = [  # layer sizes and row count
    ([2, 2, 1], 4),
    ([2, 16, 16, 1], 100),
    ([30, 32, 32, 1], 32),
    ([13, 77, 41, 3], 23),
    ([256, 64, 10], 64),
    ([100, 150, 30], 7),
    ([256, 380, 10], 32),
    ([50, 290, 290, 2], 50),
]


def build_pytorch_mlp(sizes):
    layers = []
    for nin, nout in pairwise(sizes):
        layers += [torch.nn.Linear(nin, nout), torch.nn.Tanh()]
    return torch.nn.Sequential(*layers[:-1])


def copy_weights(model, pytorch_model):
    """Return `pytorch_model` in float64, with the weights of `model`."""
    weights = map(torch.tensor, model.state_dict().values())
    pytorch_model.double().load_state_dict(dict(zip(pytorch_model.state_dict(), weights)))
    return pytorch_model


def take_step(loss, optimizer):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


def build_regression_step(engine, sizes, row_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, sizes[0]))
    targets = rng.normal(size=(row_count, sizes[-1]))
    model = nn.MLP(sizes[0], sizes[1:], seed=0)
    if engine == "micrograd_fr":
        optimizer = optim.SGD(model.parameters(), LR)
        return lambda: take_step(mg.mean_loss(model, X, targets), optimizer)
    model = copy_weights(model, build_pytorch_mlp(sizes))
    optimizer = torch.optim.SGD(model.parameters(), LR)
    X, targets = torch.tensor(X), torch.tensor(targets)
    squared_error = partial(torch.nn.functional.mse_loss, reduction="sum")
    return lambda: take_step(squared_error(model(X), targets) / row_count, optimizer)


def build_character_model_step(engine):
    """The MLP of makemore: 3 characters out of 27, embedded in 10 dimensions, and 200 neurons."""
    characters = np.random.default_rng(0).integers(27, size=(64, 32, 4))
    model = nn.Sequential(
        nn.Embedding(27, 10, seed=0),
        nn.Flatten(),
        nn.Linear(30, 200, seed=1),
        nn.Tanh(),
        nn.Linear(200, 27, seed=2),
    )
    if engine == "micrograd_fr":
        optimizer = optim.SGD(model.parameters(), 0.1)
        compute_loss = partial(mg.mean_loss, model, loss=losses.cross_entropy)
    else:
        layers = torch.nn.Embedding(27, 10), torch.nn.Flatten(), *build_pytorch_mlp([30, 200, 27])
        model = copy_weights(model, torch.nn.Sequential(*layers))
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        characters = torch.tensor(characters)

        def compute_loss(contexts, targets):
            return torch.nn.functional.cross_entropy(model(contexts), targets)

    batches = cycle([(batch[:, :3], batch[:, 3]) for batch in characters])
    return lambda: take_step(compute_loss(*next(batches)), optimizer)


def build_gan_step(engine):
    """A step of the 2-32-32-1 discriminator, then one of the 8-32-32-2 generator, on 64 rows."""
    rng = np.random.default_rng(0)
    noise, real = rng.normal(size=(16, 64, 8)), rng.normal(size=(16, 64, 2))
    labels = np.repeat([[1.0], [0.0]], 64, axis=0)
    generator, discriminator = nn.MLP(8, [32, 32, 2], seed=0), nn.MLP(2, [32, 32, 1], seed=1)
    if engine == "micrograd_fr":
        both = nn.Sequential(generator, discriminator)
        adam, concatenate, generate = optim.Adam, np.concatenate, generator.predict
        compute_loss = partial(mg.mean_loss, loss=losses.binary_cross_entropy_with_logits)
    else:
        generator = copy_weights(generator, build_pytorch_mlp([8, 32, 32, 2]))
        discriminator = copy_weights(discriminator, build_pytorch_mlp([2, 32, 32, 1]))
        both = torch.nn.Sequential(generator, discriminator)
        adam, concatenate, generate = (
            torch.optim.Adam,
            torch.cat,
            torch.no_grad()(generator.forward),
        )
        noise, real, labels = map(torch.tensor, (noise, real, labels))

        def compute_loss(model, X, targets):
            return torch.nn.functional.binary_cross_entropy_with_logits(model(X), targets)

    generator_optimizer = adam(generator.parameters(), 1e-3)
    discriminator_optimizer = adam(discriminator.parameters(), 1e-3)
    batches = cycle(zip(noise, real))

    def run_step():
        z, points = next(batches)
        X = concatenate([points, generate(z)])
        take_step(compute_loss(discriminator, X, labels), discriminator_optimizer)
        return take_step(compute_loss(both, z, labels[:64]), generator_optimizer)

    return run_step


def build_row_step(engine, sizes):
    x = np.random.default_rng(0).normal(size=sizes[0])
    model = nn.MLP(sizes[0], sizes[1:], seed=0)
    compute_loss = partial(losses.cross_entropy, target=1)
    if engine == "PyTorch":
        model, x = copy_weights(model, build_pytorch_mlp(sizes)), torch.tensor(x)
        compute_loss = partial(torch.nn.functional.cross_entropy, target=torch.tensor(1))

    def run_step():
        loss = compute_loss(model(x))
        loss.backward()
        return loss

    return run_step


def measure_step(engine, builder_name, *arguments):
    """Return the seconds per step, and the loss at the tenth step."""
    run_step = globals()[builder_name](engine, *arguments)
    tenth_loss = [run_step().item() for _ in range(10)][-1]
    return time_per_call(run_step), tenth_loss


def compare_steps(builder, *arguments):
    """Return the table entries of both engines."""
    # New processes, because the choice of back end depends on earlier calls.
    results = [
        run_in_worker(measure_step, engine, builder.__name__, *arguments)
        for engine in ("micrograd_fr", "PyTorch") * 3
    ]
    (seconds, loss), (peer_seconds, peer_loss) = min(results[::2]), min(results[1::2])
    assert np.isclose(loss, peer_loss, rtol=1e-9), (loss, peer_loss)
    return format_comparison(seconds, peer_seconds)


def format_sizes(sizes):
    return "-".join(map(str, sizes))


def report_steps():
    rows = [
        [
            f"{format_sizes(sizes)} on {row_count} rows",
            f"{sum((nin + 1) * nout for nin, nout in pairwise(sizes)):,}",
            *compare_steps(build_regression_step, sizes, row_count),
        ]
        for sizes, row_count in REGRESSIONS
    ]
    print_table(["One step of a manual loop", "Weights", "micrograd_fr", "PyTorch"], rows)


def report_models():
    rows = [
        ["makemore's MLP, 32 rows", *compare_steps(build_character_model_step)],
        ["GAN with two optimisers, 64 rows", *compare_steps(build_gan_step)],
    ]
    print_table(["One step of a manual loop", "micrograd_fr", "PyTorch"], rows)


def report_rows():
    rows = [
        [format_sizes(sizes), *compare_steps(build_row_step, sizes)]
        for sizes in ([4, 8, 3], [64, 32, 10], [256, 100, 10])
    ]
    print_table(["model(x) and backward, one row", "micrograd_fr", "PyTorch"], rows)


def measure_build(name):
    """Return the seconds to create a network and predict one row, and the peak megabytes."""

    def build_and_predict():
        if name == "256-1500-10":
            return nn.MLP(256, [1500, 10]).predict(np.ones((1, 256)))
        convolution = nn.Conv1D(3, 1, 32), nn.MaxPool1D(2, 2), nn.Flatten()
        model = nn.Sequential(*convolution, nn.Linear(4064, 100), nn.ReLU(), nn.Linear(100, 10))
        return model.predict(np.ones((1, 256, 1)))

    return time_once(build_and_predict), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def report_builds():
    rows = []
    for name in ("256-1500-10", "The course's Conv1D network"):
        seconds, megabytes = min(run_in_worker(measure_build, name) for _ in range(3))
        rows.append([name, format_duration(seconds), f"{megabytes:.0f} MB"])
    print_table(["Create and predict one row", "Time, best of 3", "Peak memory"], rows)


if __name__ == "__main__":
    run_script(steps=report_steps, models=report_models, rows=report_rows, build=report_builds)
