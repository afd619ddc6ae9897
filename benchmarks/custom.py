"""User-defined models and a user-defined loss, compiled by `fit` and by JAX from the same source.

For micrograd_fr the arrays contain Values, so its compiler sees only scalar operations. Each engine
has its own process. A time is the best of 3 calls of about 4 s. micrograd_fr traces a new model
in each, and JAX's compilation is excluded. The trained weights are checked to agree.

Run: python benchmarks/custom.py
"""

import numpy as np
from harness import format_comparison, print_table, run_in_worker, run_script, time_per_epoch
from trainers import get_batch_indices
lazy import jax
lazy import jax.numpy as jnp

lazy import micrograd_fr as mg

ROW_COUNT = 512
BATCH_SIZE = 32
INPUT_COUNT = 12
LR = 0.001

# Each model takes the array namespace `xp`, one example and its weight arrays.


def residual_model(xp, x, A, B, C, v):
    z = A @ x
    z = z + xp.tanh(B @ z)
    return v @ (z + xp.tanh(C @ z))


def radial_basis_model(xp, x, centers, inverse_widths, v):
    offsets = centers - x
    return v @ xp.exp(-(offsets * offsets).sum(axis=1) * inverse_widths * inverse_widths)


def recurrent_model(xp, x, W, u, v):
    state = xp.tanh(u * x[0])
    for element in x[1:]:
        state = xp.tanh(W @ state + u * element)
    return v @ state


def gated_model(xp, x, A, B, v):
    z = xp.tanh(A @ x) / (1 + xp.exp(-(B @ x)))
    z = z - z.sum() / len(z)
    return v @ z / xp.sqrt(z @ z / len(z) + 1e-5)


def tied_autoencoder_model(xp, x, W):
    residuals = W.T @ xp.tanh(W @ x) - x
    return xp.sqrt(residuals @ residuals + 1e-3 * (W * W).sum())


MODELS = {  # the function, and the shapes of its weight arrays
    "Two residual blocks of 24": (residual_model, [(24, INPUT_COUNT), (24, 24), (24, 24), (24,)]),
    "30 radial basis functions": (radial_basis_model, [(30, INPUT_COUNT), (30,), (30,)]),
    "Recurrent, 12 steps of 16": (recurrent_model, [(16, 16), (16,), (16,)]),
    "Gated layer of 32, normalized": (gated_model, [(32, INPUT_COUNT), (32, INPUT_COUNT), (32,)]),
    "Tied autoencoder with a penalty": (tied_autoencoder_model, [(8, INPUT_COUNT)]),
}


def pseudo_huber_loss(prediction, target):
    return ((prediction - target) ** 2 + 1) ** 0.5


def build_micrograd_fr_trainer(model_function, initial_weights, X, targets):
    class Model(mg.nn.Module):
        def __init__(self):
            create_parameters = np.vectorize(mg.nn.Parameter)
            self.arrays = [create_parameters(array).tolist() for array in initial_weights]

        def forward(self, xs):
            return [model_function(np, np.array(xs), *map(np.array, self.arrays))]

    def train(epochs):
        model = Model()
        mg.fit(
            model,
            X,
            targets,
            loss=pseudo_huber_loss,
            epochs=epochs,
            batch_size=BATCH_SIZE,
            optimizer=mg.optim.SGD(model.parameters(), LR),
            compiled=True,
            progress=False,
        )
        return [weight.data for weight in model.arrays[0][0]]

    return train


def build_jax_trainer(model_function, initial_weights, X, targets):
    @jax.jit
    def run_steps(weights, X, targets, batches):
        def compute_loss(weights, rows):
            predictions = jax.vmap(lambda x: model_function(jnp, x, *weights))(X[rows])
            return pseudo_huber_loss(predictions, targets[rows]).mean()

        def run_step(weights, rows):
            loss, grads = jax.value_and_grad(compute_loss)(weights, rows)
            return [weight - LR * grad for weight, grad in zip(weights, grads)], loss

        return jax.lax.scan(run_step, weights, batches)

    def train(epochs):
        batches = get_batch_indices(ROW_COUNT, BATCH_SIZE, epochs)
        weights, _ = run_steps(initial_weights, X, targets, batches)
        return weights[0][0].tolist()

    return train


TRAINER_BUILDERS = {"micrograd_fr": build_micrograd_fr_trainer, "JAX": build_jax_trainer}


def measure_model(engine, title):
    """Return the seconds per step, and the first row of weights after two epochs."""
    model_function, shapes = MODELS[title]
    rng = np.random.default_rng(1)
    initial_weights = [rng.normal(size=shape) / shape[-1] ** 0.5 for shape in shapes]
    X = rng.normal(size=(ROW_COUNT, INPUT_COUNT))
    targets = rng.normal(size=ROW_COUNT)
    train = TRAINER_BUILDERS[engine](model_function, initial_weights, X, targets)
    return time_per_epoch(train, engine) * BATCH_SIZE / ROW_COUNT, train(2)


def measure_models(engine):
    return {title: measure_model(engine, title) for title in MODELS}


def report_models():
    results_by_engine = [run_in_worker(measure_models, engine) for engine in TRAINER_BUILDERS]
    rows = []
    for title in MODELS:
        durations, weights = zip(*(results[title] for results in results_by_engine))
        assert np.allclose(*weights, rtol=1e-9, atol=0), (title, weights)
        rows.append([title, *format_comparison(*durations)])
    print_table(["One step of", *TRAINER_BUILDERS], rows)


if __name__ == "__main__":
    run_script(models=report_models)
