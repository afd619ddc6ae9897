"""Training with generated machine code matches eager training."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import losses, nn, optim
from micrograd_fr.compiler.cost_model import force_backend
from micrograd_fr.training.compiled_trainer import CompiledTrainer
from tests.compiler.helpers import XOR_T as t
from tests.compiler.helpers import XOR_X as X
from tests.compiler.helpers import assert_training_matches_eager, get_weights

pytestmark = pytest.mark.slow

BACKEND = "micrograd_fr.compiler.backends.numba"
BATCH_SIZES = [1, 3, 8, 21]  # One example, part of a vector, one pass, and a loop.


@pytest.fixture(autouse=True)
def step_functions(monkeypatch):
    """A list that gains the step function of each kernel call."""
    pytest.importorskip("numba")
    executor_class = pytest.importorskip(f"{BACKEND}.executor").NumbaExecutor
    train = executor_class.train
    addresses = []

    def record_and_train(self, *arguments):
        addresses.append(arguments[-1])
        return train(self, *arguments)

    monkeypatch.setattr(executor_class, "train", record_and_train)
    return addresses


@pytest.fixture
def always_generate():
    with force_backend("generated"):
        yield


@pytest.fixture
def assert_generated_matches_eager(always_generate, step_functions, monkeypatch):
    """Like `assert_training_matches_eager`, but no step may be repeated outside the kernel."""

    def check(*arguments, **options):
        step_functions.clear()
        assert_training_matches_eager(*arguments, **options)
        assert step_functions and all(step_functions)

    monkeypatch.delattr(CompiledTrainer, "_run_step")
    return check


def build_stable_sgd(model):
    """The learning rate is small because an unstable run would amplify rounding differences."""
    return optim.SGD(model.parameters(), 0.005, 0.5)


def test_random_network(assert_generated_matches_eager):
    @given(st.lists(st.integers(1, 9), max_size=2), st.sampled_from(BATCH_SIZES), st.data())
    def check(hidden_sizes, batch_size, data):
        activation = data.draw(st.sampled_from([mg.tanh, mg.relu, mg.sigmoid, mg.softplus, abs]))
        assert_generated_matches_eager(
            lambda: nn.MLP(2, [*hidden_sizes, 1], activation),
            build_optimizer=build_stable_sgd,
            batch_size=batch_size,
        )

    check()


@pytest.mark.parametrize("batch_size", [1, 21])
@pytest.mark.parametrize(
    "build_optimizer",
    [
        lambda weights: optim.SGD(weights, 0.05, 0.9, 0.01),
        lambda weights: optim.Adam(weights, 0.01, weight_decay=0.1),
        lambda weights: optim.AdamW(weights, 0.01),
        lambda weights: optim.RMSprop(weights, 0.003, momentum=0.5, centered=True),
        lambda weights: optim.Rprop(weights, step_sizes=(1e-4, 0.02)),
    ],
    ids=["SGD", "Adam", "AdamW", "RMSprop", "Rprop"],
)
def test_optimizer_with_schedule(assert_generated_matches_eager, build_optimizer, batch_size):
    assert_generated_matches_eager(
        lambda: nn.MLP(2, [3, 1]),
        build_optimizer=lambda model: build_optimizer(model.parameters()),
        batch_size=batch_size,
        schedule=lambda step: 1 / (1 + step / 10),
    )


class TiedAutoencoder(nn.Module):
    """It has a transposed matrix, a frozen bias, separate Parameters and an unused one."""

    def __init__(self):
        self.encoder = nn.Linear(2, 5)
        self.encoder.bias.requires_grad = False
        self.gains = [nn.Parameter(0.5), nn.Parameter(-0.3), nn.Parameter(2.0)]

    def forward(self, x):
        code = np.tanh(self.encoder(x))
        decoded = self.encoder.weight.T @ code
        return mg.dot(decoded, x) * self.gains[0] + mg.dot(code, code) * self.gains[1]


def build_embedding_model():
    return nn.Sequential(nn.Embedding(3, 3), nn.Flatten(), nn.Linear(6, 1))


def compute_huber_loss(prediction, target):
    error = abs(prediction - target)
    return mg.where(error < 1, error**2 / 2, error - 0.5)


@pytest.mark.parametrize("batch_size", BATCH_SIZES)
@pytest.mark.parametrize(
    ("build_model", "inputs", "targets", "loss"),
    [
        (lambda: nn.MLP(2, [6, 5]), X, np.arange(21) % 5, losses.cross_entropy),
        (lambda: nn.MLP(2, [3, 1]), X, t, compute_huber_loss),
        (lambda: nn.MLP(2, [1]), X, t > 0, losses.binary_cross_entropy_with_logits),
        (TiedAutoencoder, X, t, losses.squared_error),
        (build_embedding_model, (X > 0) * 1, t, losses.hinge),
        (
            lambda: nn.Sequential(nn.Layer(2, 6), nn.Dropout(0.3), nn.Linear(6, 1)),
            X,
            t,
            losses.hinge,
        ),
    ],
    ids=["cross-entropy", "where", "logits", "tied", "embedding", "dropout"],
)
def test_model_and_loss(
    assert_generated_matches_eager, build_model, inputs, targets, loss, batch_size
):
    assert_generated_matches_eager(
        build_model, inputs, targets, build_stable_sgd, loss=loss, batch_size=batch_size
    )


@pytest.mark.usefixtures("always_generate")
@pytest.mark.parametrize("batch_size", [1, 21])
def test_new_path_and_divergence_leave_the_generated_code(batch_size, step_functions):
    assert_training_matches_eager(
        lambda: nn.MLP(2, [3, 1]),
        loss=lambda p, y: (p - y) ** 2 if p * y < 0.4 else 0.1 * (p - y) ** 2,
        build_optimizer=build_stable_sgd,
        batch_size=batch_size,
        epochs=30,
    )
    assert any(step_functions)

    weights = []
    for compiled in (True, False):
        model = nn.Linear(2, 1, seed=0)
        sgd = optim.SGD(model.parameters(), 1e160)
        with pytest.raises(mg.DivergenceError):
            mg.fit(model, X, t, optimizer=sgd, batch_size=batch_size, compiled=compiled)
        weights.append(get_weights(model))
    assert weights[0] == pytest.approx(weights[1])


@pytest.mark.usefixtures("always_generate")
@pytest.mark.parametrize(
    "options",
    [{"max_grad_norm": 0.1}, {"loss": lambda p, y: mg.sin(p - y) ** 2}],
    ids=["clipping", "scalar function"],
)
def test_unsupported_step_is_interpreted(options, step_functions):
    assert_training_matches_eager(lambda: nn.MLP(2, [3, 1]), **options)
    assert step_functions and not any(step_functions)


def test_only_a_long_run_of_a_small_model_is_generated(step_functions):
    def is_generated(model, epochs):
        step_functions.clear()
        mg.fit(model, X[:4], t[:4], epochs=epochs, callback=lambda _: True)
        (step_function,) = step_functions
        return step_function != 0

    model = nn.MLP(2, [2, 1])
    assert is_generated(model, epochs=10**7)
    assert not is_generated(model, epochs=30_000)  # Although the code now exists.
    assert not is_generated(nn.MLP(2, [50, 50, 1]), epochs=10**7)
