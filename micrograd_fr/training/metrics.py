"""Classification accuracy, and the conversion of a model's outputs to labels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array, as_examples, flatten_rows
from micrograd_fr._utils.nested_list import flatten_list
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.nn import Module
from micrograd_fr.nn.training_mode import ModeOverride

from .numpy_model_adapter import NumPyModelAdapter, as_model
from .output_range import Interval, infer_output_range


def accuracy(model: object, X: ArrayLike, t: ArrayLike, threshold: float | None = None) -> float:
    """Compute the fraction of examples that `model` classifies correctly.

    A model with several outputs predicts the index of the largest. A model with a single output
    predicts the positive class when that output exceeds `threshold`.

    Args:
        model: An nn.Module, an object with a NumPy `forward(X)` method, or a list of such objects.
        X: The inputs, one example per row.
        t: The labels: ±1, 0/1, class indices or one-hot rows.
        threshold: For a single output only. None infers it from the labels and the output's range.

    Returns:
        A number from 0 to 1.

    Raises:
        ValueError: If the labels do not match the outputs, an output is NaN, or `threshold` cannot
            be inferred.
    """
    expected, predicted = predict_labels(model, X, t, threshold)
    return float(np.mean(expected == predicted))


def predict_labels(
    model: object, X: ArrayLike, t: ArrayLike, threshold: float | None
) -> tuple[Array, Array]:
    """Return the expected and the predicted label of each example. See `accuracy`."""
    predictor = as_model(model)
    outputs = predictor.predict(X)
    if not isinstance(outputs, np.ndarray):
        raise ValueError(
            "The model's outputs have several shapes, so they cannot be converted to labels. "
            "Return the same number of outputs for every row."
        )
    scores = flatten_rows(outputs)
    _, targets = as_examples(np.zeros(len(outputs)), t)  # Also checks the number of rows.
    if np.isnan(scores).any():
        row_index = int(np.isnan(scores).any(axis=1).argmax())
        raise ValueError(f"The model outputs NaN for row {row_index}. Retrain with a smaller lr.")
    output_count = scores.shape[1]
    if output_count > 1:
        if threshold is not None:
            raise ValueError(
                f"threshold={threshold!r} applies to a single output, but the model has "
                f"{output_count} and predicts the index of the largest. Omit threshold."
            )
        return as_class_indices(targets, output_count), scores.argmax(axis=1).astype(float)
    threshold = find_decision_threshold(predictor, X, targets, threshold)
    negative_label = 0.0 if (targets == 0).any() else -1.0
    return targets[:, 0], np.where(scores[:, 0] > threshold, 1.0, negative_label)


def find_decision_threshold(
    model: Module | NumPyModelAdapter, X: ArrayLike, t: Array, threshold: float | None
) -> float:
    """Find the output above which a single-output model predicts the positive class.

    Args:
        model: The classifier.
        X: Inputs on which to probe the range of the output.
        t: The labels, of shape (n, 1).
        threshold: The user's choice, which is returned if it is not None.

    Returns:
        `threshold`, or else 0.5 for a probability and 0 for a signed score.

    Raises:
        ValueError: If the labels are not binary, or the threshold depends on the training loss.
    """
    labels = set(np.unique(t).tolist())
    if t.shape[1:] != (1,) or not (labels <= {-1, 1} or labels <= {0, 1}):
        raise ValueError(
            f"A single output needs one label per example, ±1 or 0/1; got {sorted(labels)[:5]}. "
            "For more classes, give the model one output per class."
        )
    if threshold is not None:
        return as_float(threshold)
    if isinstance(model, NumPyModelAdapter):
        low, high = model.estimate_output_range(X)
        if low == 0 and -1 in labels:
            # Sampling cannot tell a sigmoid from a tanh that was never negative.
            high = np.inf
    else:
        low, high = _infer_module_output_range(model, X)
    if (low, high) == (0, 1):
        return 0.5
    if low < 0 < high and (-1 in labels or (0 not in labels and low == -1)):
        return 0.0
    raise ValueError(
        f"With labels {sorted(labels)} and this model's output range, the decision threshold "
        "depends on the training loss. Pass threshold=0 for logits, or threshold=0.5 for outputs "
        "fitted to 0 and 1."
    )


def _infer_module_output_range(model: Module, X: Any) -> Interval:
    """Bound the first output of `model`, from its graph on the first row of `X`."""
    with ModeOverride(training=False):
        rows = np.asarray(model._align_columns(X)) if hasattr(X, "columns") else X
        prediction = model(next(iter(rows)))
        return infer_output_range(flatten_list(prediction)[0])


def as_class_indices(t: Array, class_count: int) -> Array:
    """Convert labels to class indices.

    Args:
        t: Class indices of shape (n, 1), or one-hot rows of shape (n, class_count).
        class_count: The number of outputs of the model.

    Returns:
        The class index of each example, as floats.

    Raises:
        ValueError: If an index is out of range, or a one-hot row has several maxima.
    """
    if t.shape[1:] == (class_count,):
        is_tied = (t == t.max(axis=1, keepdims=True)).sum(axis=1) > 1
        if is_tied.any():
            raise ValueError(
                f"t, row {is_tied.argmax()} (counting from 0) has several maxima, so it identifies "
                "no single class. Pass class indices."
            )
        return np.asarray(t.argmax(axis=1), dtype=float)
    is_invalid = ~np.isin(flatten_rows(t), np.arange(class_count)).all(axis=1)
    if t.shape[1:] != (1,) or is_invalid.any():
        row_index = int(is_invalid.argmax())
        raise ValueError(
            f"The model has {class_count} outputs, so a label must be a class index from 0 to "
            f"{class_count - 1}; t, row {row_index} (counting from 0) is {t[row_index].tolist()}."
        )
    return t[:, 0]
