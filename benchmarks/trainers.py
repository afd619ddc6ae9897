"""The same MLP training run, written for each engine in its fastest idiomatic style.

Each builder takes a TrainingConfig and returns `train(epochs)`, which starts from the config's
initial weights and returns the final weights of the first neuron. The peers receive their batch
indices already shuffled, outside the timing.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
lazy import casadi
lazy import jax
lazy import jax.numpy as jnp
lazy import torch
lazy from torch.nn import functional

lazy import micrograd_fr as mg

MOMENTUM = 0.9
BETA1 = 0.9
BETA2 = 0.999
EPS = 1e-8
MAX_CASADI_SCALAR_SIZE = 50_000  # parameters × batch size; larger SX graphs take too long to build


@cache
def get_batch_indices(row_count, batch_size, epochs):
    """Return the row indices of each step, in the order that fit(seed=0) uses."""
    unshuffled = np.tile(np.arange(row_count), (epochs, 1))
    return np.random.default_rng(0).permuted(unshuffled, axis=1).reshape(-1, batch_size)


def apply_adam(weight, grad, moment1, moment2, step, lr, sqrt):
    """Return the new (weight, moment1, moment2), using the engine's `sqrt`."""
    moment1 = BETA1 * moment1 + (1 - BETA1) * grad
    moment2 = BETA2 * moment2 + (1 - BETA2) * grad * grad
    denominator = sqrt(moment2 / (1 - BETA2**step)) + EPS
    return weight - lr / (1 - BETA1**step) * moment1 / denominator, moment1, moment2


@dataclass(eq=False)
class TrainingConfig:
    """An MLP and its hyperparameters, with seeded random data and initial weights."""

    sizes: list[int]
    row_count: int
    batch_size: int
    activation: str = "tanh"
    output: str = "linear"
    loss: str = "squared_error"
    optimizer: str = "SGD"
    lr: float = 0.01

    def __post_init__(self):
        rng = np.random.default_rng(1)
        output_count = self.sizes[-1]
        self.X = rng.normal(size=(self.row_count, self.sizes[0]))
        if self.loss == "cross_entropy":
            self.targets = rng.integers(output_count, size=self.row_count)
            self.dense_targets = np.eye(output_count)[self.targets]
        else:
            self.targets = np.sign(rng.normal(size=(self.row_count, output_count)))
            self.dense_targets = self.targets
        self.weights = []  # each layer's weight matrix, then its bias
        for nin, nout in pairwise(self.sizes):
            self.weights.append(rng.normal(size=(nout, nin)) / nin**0.5)
            self.weights.append(rng.normal(size=nout) / 10)
        self.parameter_count = sum(array.size for array in self.weights)
        self.activations = [self.activation] * (len(self.sizes) - 2) + [self.output]
        self.steps_per_epoch = self.row_count // self.batch_size
        self.optimizer_options = {"momentum": MOMENTUM} if self.optimizer == "SGD" else {}

    def iter_batches(self, epochs, X, targets):
        if self.steps_per_epoch == 1:
            return [(X, targets)] * epochs
        batches = get_batch_indices(self.row_count, self.batch_size, epochs)
        return ((X[rows], targets[rows]) for rows in batches)

    def apply_update(self, weight, grad, moment1, moment2, step, sqrt):
        """Return the new (weight, moment1, moment2), using the engine's `sqrt`."""
        if self.optimizer == "Adam":
            return apply_adam(weight, grad, moment1, moment2, step, self.lr, sqrt)
        velocity = MOMENTUM * moment1 + grad
        return weight - self.lr * velocity, velocity, moment2


def build_micrograd_fr_trainer(config):
    activations = {"tanh": mg.tanh, "relu": mg.relu, "linear": None}
    nin, *nouts = config.sizes
    model = mg.nn.MLP(nin, nouts, activations[config.activation], activations[config.output])
    initial_state = dict(zip(model.state_dict(), config.weights))
    optimizer_class = getattr(mg.optim, config.optimizer)

    def train(epochs):
        model.load_state_dict(initial_state)
        mg.fit(
            model,
            config.X,
            config.targets,
            loss=getattr(mg.losses, config.loss),
            epochs=epochs,
            batch_size=config.batch_size,
            optimizer=optimizer_class(model.parameters(), config.lr, **config.optimizer_options),
            compiled=True,
            progress=False,
        )
        return [weight.data for weight in model.layers[0].neurons[0].w]

    return train


def build_numpy_trainer(config):
    def compute_layer_outputs(weights, X):
        outputs = [X]
        for W, b, activation in zip(weights[::2], weights[1::2], config.activations):
            z = outputs[-1] @ W
            z += b
            if activation == "tanh":
                np.tanh(z, out=z)
            elif activation == "relu":
                np.maximum(z, 0, out=z)
            outputs.append(z)
        return outputs

    def compute_loss_gradient(predictions, targets):
        if config.loss == "cross_entropy":
            exponentials = np.exp(predictions - predictions.max(axis=1, keepdims=True))
            probabilities = exponentials / exponentials.sum(axis=1, keepdims=True)
            return (probabilities - targets) / config.batch_size
        return (predictions - targets) * (2 / config.batch_size)

    def train(epochs):
        weights = [array.T.copy() for array in config.weights]
        moments1 = [np.zeros_like(array) for array in weights]
        moments2 = [np.zeros_like(array) for array in weights]

        def update_array(index, grad, step):
            if config.optimizer == "SGD":  # in place, which is faster than apply_update
                moments1[index] *= MOMENTUM
                moments1[index] += grad
                weights[index] -= config.lr * moments1[index]
            else:
                weights[index], moments1[index], moments2[index] = apply_adam(
                    weights[index], grad, moments1[index], moments2[index], step, config.lr, np.sqrt
                )

        batches = config.iter_batches(epochs, config.X, config.dense_targets)
        for step, (X, targets) in enumerate(batches, start=1):
            outputs = compute_layer_outputs(weights, X)
            delta = compute_loss_gradient(outputs[-1], targets)
            for layer in reversed(range(len(config.activations))):
                if config.activations[layer] == "tanh":
                    delta *= 1 - outputs[layer + 1] ** 2
                elif config.activations[layer] == "relu":
                    delta *= outputs[layer + 1] > 0
                weight_grad = outputs[layer].T @ delta
                bias_grad = delta.sum(axis=0)
                if layer > 0:
                    delta = delta @ weights[2 * layer].T
                update_array(2 * layer, weight_grad, step)
                update_array(2 * layer + 1, bias_grad, step)
        return weights[0][:, 0]

    return train


def build_pytorch_trainer(config):
    optimizer_class = getattr(torch.optim, config.optimizer)
    loss = functional.cross_entropy if config.loss == "cross_entropy" else functional.mse_loss

    def train(epochs):
        weights = [torch.tensor(array, requires_grad=True) for array in config.weights]
        optimizer = optimizer_class(weights, config.lr, fused=True, **config.optimizer_options)
        batches = config.iter_batches(epochs, torch.tensor(config.X), torch.tensor(config.targets))
        for z, targets in batches:
            for W, b, activation in zip(weights[::2], weights[1::2], config.activations):
                z = functional.linear(z, W, b)
                if activation != "linear":
                    z = getattr(torch, activation)(z)
            optimizer.zero_grad()
            (loss(z, targets, reduction="sum") / config.batch_size).backward()
            optimizer.step()
        return weights[0][0].detach().numpy()

    return train


def build_jax_trainer(config):
    activations = {"tanh": jnp.tanh, "relu": jax.nn.relu, "linear": lambda z: z}

    def compute_loss(weights, z, targets):
        for W, b, activation in zip(weights[::2], weights[1::2], config.activations):
            z = activations[activation](z @ W + b)
        if config.loss == "cross_entropy":
            return (-targets * jax.nn.log_softmax(z)).sum() / config.batch_size
        return ((z - targets) ** 2).sum() / config.batch_size

    @jax.jit
    def run_steps(weights, X, targets, step_numbers, batches):
        def run_step(state, step_inputs):
            step, rows = step_inputs
            batch = (X, targets) if rows is None else (X[rows], targets[rows])
            loss, grads = jax.value_and_grad(compute_loss)(state[0], *batch)
            updates = [
                config.apply_update(weight, grad, moment1, moment2, step, jnp.sqrt)
                for grad, weight, moment1, moment2 in zip(grads, *state)
            ]
            return tuple(map(list, zip(*updates))), loss

        zeros = [jnp.zeros_like(array) for array in weights]
        return jax.lax.scan(run_step, (weights, zeros, zeros), (step_numbers, batches))

    def train(epochs):
        step_numbers = np.arange(1.0, epochs * config.steps_per_epoch + 1)
        batches = None
        if config.steps_per_epoch > 1:
            batches = get_batch_indices(config.row_count, config.batch_size, epochs)
        initial_weights = [array.T for array in config.weights]
        (weights, _, _), _ = run_steps(
            initial_weights, config.X, config.dense_targets, step_numbers, batches
        )
        return np.asarray(weights[0])[:, 0]

    return train


def build_casadi_step(config):
    """Return the CasADi function (state, X, targets) -> state, with one column per example."""
    size = config.parameter_count
    symbol_class = casadi.SX if size * config.batch_size < MAX_CASADI_SCALAR_SIZE else casadi.MX
    state = symbol_class.sym("state", 3 * size + 1)
    X = symbol_class.sym("X", config.sizes[0], config.batch_size)
    targets = symbol_class.sym("targets", config.sizes[-1], config.batch_size)
    offsets = [0, size, 2 * size, 3 * size, 3 * size + 1]
    weights, moment1, moment2, step_count = casadi.vertsplit(state, offsets)

    activations = {"tanh": casadi.tanh, "relu": lambda z: casadi.fmax(z, 0), "linear": lambda z: z}
    z = X
    offset = 0
    for (nin, nout), activation in zip(pairwise(config.sizes), config.activations):
        bias_offset = offset + nout * nin
        W = casadi.reshape(weights[offset:bias_offset], nout, nin)
        b = weights[bias_offset : bias_offset + nout]
        z = activations[activation](casadi.mtimes(W, z) + casadi.repmat(b, 1, config.batch_size))
        offset = bias_offset + nout
    if config.loss == "cross_entropy":
        loss = casadi.sum2(casadi.log(casadi.sum1(casadi.exp(z))) - casadi.sum1(z * targets))
    else:
        loss = casadi.sumsqr(z - targets)

    grad = casadi.gradient(loss / config.batch_size, state)[:size]
    updates = config.apply_update(weights, grad, moment1, moment2, step_count + 1, casadi.sqrt)
    return casadi.Function("step", [state, X, targets], [casadi.vertcat(*updates, step_count + 1)])


def build_casadi_trainer(config):
    step = build_casadi_step(config)
    initial_weights = [array.ravel(order="F") for array in config.weights]
    initial_optimizer_state = np.zeros(2 * config.parameter_count + 1)
    initial_state = casadi.DM(np.concatenate([*initial_weights, initial_optimizer_state]))

    @cache
    def prepare_run(epochs):
        batches = list(config.iter_batches(epochs, config.X, config.dense_targets))
        if config.steps_per_epoch == 1:
            batches = batches[:1]  # CasADi broadcasts a single batch to every step
        inputs = [casadi.DM(np.vstack(arrays).T) for arrays in zip(*batches)]
        return step.fold(epochs * config.steps_per_epoch), inputs

    def train(epochs):
        run_steps, inputs = prepare_run(epochs)
        final_state = run_steps(initial_state, *inputs).full()
        return final_state[: config.weights[0].size : config.sizes[1], 0]

    return train


TRAINER_BUILDERS = {
    "micrograd_fr": build_micrograd_fr_trainer,
    "PyTorch": build_pytorch_trainer,
    "NumPy": build_numpy_trainer,
    "CasADi": build_casadi_trainer,
    "JAX": build_jax_trainer,
}
