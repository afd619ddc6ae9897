"""Data sets whose rows have different lengths."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import losses, nn, optim

pytestmark = pytest.mark.usefixtures("backend")

RNG = np.random.default_rng(0)
SEQUENCES = [RNG.integers(4, size=length).tolist() for length in [3, 2, 5, 2, 4, 3, 3, 6, 2]]


class RecurrentModel(nn.Module):
    """Outputs four logits for each position of a sequence, or only for the last one."""

    def __init__(self, last_only=False):
        self.embedding = nn.Embedding(4, 2)
        self.cell = nn.Layer(5, 3)
        self.head = nn.Linear(3, 4)
        self.last_only = last_only

    def forward(self, xs):
        state = [0.0] * 3
        logits = []
        for embedded in self.embedding.forward(xs):
            state = self.cell(embedded + state)
            logits.append(self.head(state))
        return logits[-1] if self.last_only else logits


class AdamSubclass(optim.Adam):
    """`fit` does not fuse the update of a subclass, so this exercises its other code path."""


def sequence_loss(logits, targets):
    if not isinstance(targets, list):
        targets = [targets]
    return mg.total([losses.cross_entropy(*pair) for pair in zip(logits, targets, strict=True)])


@pytest.mark.parametrize("optimizer_class", [optim.Adam, AdamSubclass])
@pytest.mark.parametrize("compiled", [True, False])
def test_fit_matches_a_manual_training_loop(compiled, optimizer_class):
    inputs = [sequence[:-1] for sequence in SEQUENCES]
    targets = [sequence[1:] for sequence in SEQUENCES]

    mg.seed(0)
    reference = RecurrentModel()
    reference_optimizer = optim.Adam(reference.parameters(), lr=0.05)
    expected_losses = []
    for batch in [slice(0, 4), slice(4, 8), slice(8, 9)] * 2:
        row_losses = [
            sequence_loss(reference(x), y).data for x, y in zip(inputs[batch], targets[batch])
        ]
        batch_loss = mg.mean_loss(
            reference, inputs[batch], targets[batch], loss=sequence_loss, compiled=compiled
        )
        assert batch_loss.data == pytest.approx(np.mean(row_losses))
        expected_losses += row_losses
        reference_optimizer.zero_grad()
        batch_loss.backward()
        reference_optimizer.step()

    mg.seed(0)
    model = RecurrentModel()
    history = mg.fit(
        model,
        inputs,
        targets,
        epochs=2,
        optimizer=optimizer_class(model.parameters(), lr=0.05),
        loss=sequence_loss,
        batch_size=4,
        shuffle=False,
        compiled=compiled,
    )
    expected_history = np.reshape(expected_losses, (2, 9)).mean(axis=1)
    assert history.loss == pytest.approx(expected_history, rel=1e-8)
    output_shapes = [output.shape for output in model.predict(inputs, compiled)]
    assert output_shapes == [(len(x), 4) for x in inputs]


@pytest.mark.slow
def test_sequence_classifier_trains_with_validation_and_accuracy():
    model = RecurrentModel(last_only=True)
    labels = [sequence[0] for sequence in SEQUENCES]
    validation = (SEQUENCES, labels)
    mg.fit(model, SEQUENCES, labels, loss=losses.cross_entropy, validation=validation, epochs=150)
    assert model.predict(SEQUENCES).shape == (9, 4)
    assert mg.accuracy(model, SEQUENCES, labels) == 1


def test_errors_name_the_original_row_index():
    model = RecurrentModel(last_only=True)
    with pytest.raises(ValueError, match="row 9"):
        model.predict([*SEQUENCES, [1, 9]])
    with pytest.raises(ValueError, match=r"row 9, column 1 .* missing"):
        model.predict([*SEQUENCES, [1, None]])
    with pytest.raises(ValueError, match=r"row 1.*expects 2 inputs, got 1"):
        nn.MLP(2, [1]).predict([[1, 2], [3]])
