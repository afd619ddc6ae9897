"""The built-in layers give the same results compiled and eager."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim
from tests.nn.models import TOKENS, build_embedding_model

X, t = mg.datasets.moons(21)
IMAGES = np.random.default_rng(0).normal(size=(21, 7, 6, 2))


class LookupModel(nn.Module):
    """Uses `take` on mixed entries, on parameters, and with an index that all rows share."""

    def __init__(self):
        self.w = [nn.Parameter(k) for k in range(5)]
        self.shared_index = nn.Parameter(1)

    def forward(self, xs):
        from_mixed = mg.take([self.w[0] * xs[1], 2.0, self.w[1], xs[2], xs[2]], xs[0])
        from_parameters = mg.take(self.w, xs[1])
        at_shared_index = mg.take([xs[0], self.w[3]], self.shared_index)
        return [from_mixed * from_parameters / 20 + at_shared_index / 20]


def build_dropout_model():
    return nn.Sequential(nn.Layer(2, 9), nn.Dropout(0.4), nn.Linear(9, 1))


def build_noise_model():
    return nn.Sequential(nn.Noise(0.3), nn.MLP(2, [4, 1], bias=False))


def build_image_model():
    return nn.Sequential(
        nn.Standardise(IMAGES),
        nn.Conv2D(2, 2, 3),
        nn.MaxPool2D(2, 1),
        nn.Dropout(0.2),
        nn.AvgPool2D(2),
        nn.Flatten(),
        nn.Linear(12, 1),
    )


def train_and_evaluate(build_model, inputs, compiled):
    """Return the losses, gradients and predictions of one seeded run, in a flat list."""
    mg.seed(1)
    model = build_model()
    history = mg.fit(
        model,
        inputs,
        t,
        epochs=3,
        optimizer=optim.SGD(model.parameters(), lr=0.02, momentum=0.5),
        batch_size=8,
        validation=(inputs, t),
        seed=7,
        compiled=compiled,
    )
    loss = mg.mean_loss(model, inputs, t, compiled=compiled)
    loss.backward()
    grads = [parameter.grad for parameter in model.parameters()]
    outputs = model.predict(inputs, compiled).ravel()
    assert history.val_loss[-1] == pytest.approx(np.mean((outputs - t) ** 2))
    return [*history.loss, *history.val_loss, loss.data, *grads, *outputs]


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    ("build_model", "inputs"),
    [
        pytest.param(build_dropout_model, X, id="dropout"),
        pytest.param(build_noise_model, X, id="noise"),
        pytest.param(build_embedding_model, TOKENS, id="embedding"),
        pytest.param(LookupModel, TOKENS, id="take"),
        pytest.param(build_image_model, IMAGES, id="images", marks=pytest.mark.slow),
    ],
)
def test_compiled_training_matches_eager_for_the_same_seed(build_model, inputs):
    actual = train_and_evaluate(build_model, inputs, compiled=True)
    expected = train_and_evaluate(build_model, inputs, compiled=False)
    assert actual == pytest.approx(expected, rel=1e-9, abs=1e-12)
