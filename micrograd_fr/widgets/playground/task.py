"""Inference of the learning task (outputs, targets and loss) from the data and the user's model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from micrograd_fr import losses, nn
from micrograd_fr._utils.grid import as_points
from micrograd_fr._utils.nested_list import flatten_list
from micrograd_fr.engine import Value
from micrograd_fr.nn.training_mode import ModeOverride
from micrograd_fr.training.objective import Loss
from micrograd_fr.training.output_range import infer_output_range

from .network_layout import MAX_NEURONS
from .settings import DATASETS, Settings

MAX_POINTS = 20_000
MAX_CLASSES = MAX_NEURONS  # Each class may need an output neuron.

_TEXT_DTYPE_KINDS = "OUST"

# The negative target and the output activation that each loss requires with two classes.
_BINARY_ENCODINGS: dict[Loss | None, tuple[int, str | None]] = {
    losses.binary_cross_entropy: (0, "sigmoid"),
    losses.binary_cross_entropy_with_logits: (0, None),
    losses.cross_entropy: (0, None),
    losses.hinge: (-1, None),
    losses.logistic: (-1, None),
    losses.perceptron: (-1, None),
}


@dataclass
class UserInputs:
    """The user's arguments. Generated code names them your_X, your_t, your_model and your_loss."""

    X: ArrayLike | None
    t: ArrayLike | None
    model: nn.Module | None
    loss: Loss | None

    def __post_init__(self) -> None:
        if (self.X is None) != (self.t is None):
            raise TypeError(
                "X and t must be passed together, as in Playground(X, t). "
                "To pass a model, write Playground(model=model)."
            )
        if self.X is None or self.t is None:
            return
        labels = np.asarray(self.t)
        has_text_labels = labels.dtype.kind in _TEXT_DTYPE_KINDS
        points, _ = as_points(self.X, np.zeros(len(labels)) if has_text_labels else self.t)
        if len(points) > MAX_POINTS:
            raise ValueError(
                f"X has {len(points):,} rows, but the Playground takes at most {MAX_POINTS:,} "
                "points. Pass a sample of the rows."
            )


class Task(NamedTuple):
    """The outputs that the network must produce, and the loss that scores them."""

    classes: list[object]
    """The labels as they appear in the data. Empty for regression."""
    targets: list[Any]
    """What the loss receives for each class: an int, or a one-hot list."""
    output_count: int
    output_activation: str | None
    loss: Loss

    def encode_labels(self, t: ArrayLike) -> NDArray[Any]:
        """Return the target of each label in `t`. See `Playground.encode_labels`."""
        labels = np.asarray(t)
        if not self.classes or np.ndim(self.targets) > 1:
            return labels
        targets = dict(zip(self.classes, self.targets))
        try:
            return np.array([targets[label] for label in labels.ravel().tolist()])
        except KeyError as error:
            raise ValueError(
                f"t has the label {error}, but the classes are {self.classes}."
            ) from None


def infer_task(settings: Settings, user_inputs: UserInputs) -> Task:
    """Infer the task for the selected dataset.

    Raises:
        ValueError: If the number of classes is out of range, or the user's model has the wrong
            number of outputs.
    """
    model_outputs = []
    if user_inputs.model is not None:
        with ModeOverride(training=False):
            model_outputs = flatten_list(user_inputs.model([0.5, 0.5]))
    if settings.uses_own_data:
        t = np.asarray(user_inputs.t)
    else:
        # Representative targets are enough, so the dataset is not generated here.
        t = np.array([0.5] if DATASETS[settings.data].is_regression else [-1, 1])

    loss = user_inputs.loss
    if t.ndim > 1 and t.shape[1] > 1:  # Vector targets, such as one-hot rows.
        width = t.shape[1]
        return Task(
            [*range(width)], np.eye(width).tolist(), width, None, loss or losses.squared_error
        )

    labels = np.unique(t).tolist()
    if _is_regression(t, len(labels)):
        task = Task([], [], 1, None, loss or losses.squared_error)
    elif not 2 <= len(labels) <= MAX_CLASSES:
        raise ValueError(
            f"The Playground supports 2 to {MAX_CLASSES} classes, but t has {len(labels)}."
        )
    elif len(labels) > 2 or len(model_outputs) > 1 or loss is losses.cross_entropy:
        # A model that comes with the user's data may have outputs for classes absent from t.
        available_outputs = len(model_outputs) if settings.uses_own_data else 0
        task = _make_multiclass_task(labels, available_outputs, loss)
    else:
        task = _make_binary_task(labels, model_outputs, loss)

    if model_outputs and len(model_outputs) != task.output_count:
        raise ValueError(
            f"model has {len(model_outputs)} outputs, but data={settings.data!r} needs "
            f"{task.output_count}. Choose other data, or pass another model."
        )
    return task


def _is_regression(t: NDArray[Any], label_count: int) -> bool:
    if t.dtype.kind in _TEXT_DTYPE_KINDS or t.dtype.kind == "b":
        return False
    return bool((t % 1).any()) or label_count > MAX_CLASSES


def _make_multiclass_task(labels: list[Any], available_outputs: int, loss: Loss | None) -> Task:
    labels_are_indices = set(labels) <= set(range(available_outputs))
    targets = list(map(int, labels)) if labels_are_indices else list(range(len(labels)))
    output_count = max(available_outputs, len(labels))
    return Task(labels, targets, output_count, None, loss or losses.cross_entropy)


def _make_binary_task(labels: list[object], model_outputs: list[Value], loss: Loss | None) -> Task:
    if model_outputs:
        is_signed = labels != [0, 1] and infer_output_range(model_outputs[0])[0] < 0
    else:
        is_signed = labels == [-1, 1]
    default_encoding = (-1, "tanh") if is_signed else (0, "sigmoid")
    negative_target, activation = _BINARY_ENCODINGS.get(loss, default_encoding)
    if loss is None:
        has_sigmoid_output = activation == "sigmoid" and not model_outputs
        loss = losses.binary_cross_entropy if has_sigmoid_output else losses.squared_error
    return Task(labels, [negative_target, 1], 1, activation, loss)
