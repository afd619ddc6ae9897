"""scikit-learn estimators built on `fit`. They size the network and standardize the data."""

from collections.abc import Sequence
from math import ceil
from typing import Any, Literal, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Lazy, so that require_library can report a missing scikit-learn before its first use.
lazy from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
lazy from sklearn.utils import Tags, check_random_state
lazy from sklearn.utils.multiclass import check_classification_targets
lazy from sklearn.utils.validation import check_is_fitted, validate_data

from . import functions, losses, nn, optim
from ._utils.data_validation import (
    Array,
    all_finite,
    as_count,
    as_float_array,
    as_sample_weights,
    check_no_masks_or_dates,
)
from ._utils.optional_dependencies import require_library
from .datasets.preprocessing import compute_mean_and_scale
from .training.default_optimizer import make_linear_decay
from .training.fit import fit
from .training.history import History
from .training.objective import Loss

require_library("sklearn", "notebook", "micrograd_fr.estimators")

__all__ = ["Classifier", "Regressor"]

ACTIVATIONS = ("tanh", "relu", "sigmoid", "gelu", "softplus", "leaky_relu")

MIN_AUTO_EPOCHS = 100
MIN_AUTO_STEPS = 800

WEIGHT_DECAYS = (1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3)
FOLD_COUNT = 4
MIN_VALIDATED_ROWS = 500  # Once this many rows have been held out, the other folds are skipped.


class _Examples(NamedTuple):
    """Inputs, targets and sample weights, with one row per example."""

    X: Array
    t: Array
    weights: Array

    def select(self, rows: NDArray[Any]) -> _Examples:
        return _Examples(self.X[rows], self.t[rows], self.weights[rows])


def _merge_duplicates(X: Array, t: NDArray[Any], sample_weight: ArrayLike | None) -> _Examples:
    """Merge identical rows by adding their weights, and drop the rows of weight 0.

    A weight of 2 then gives exactly the same model as a duplicated row, and cross-validation
    cannot train on a copy of a row that it holds out.
    """
    weights = np.ones(len(X)) if sample_weight is None else as_sample_weights(sample_weight, len(X))
    rows, indices = np.unique(np.column_stack([X, t]), axis=0, return_inverse=True)
    merged_weights = np.bincount(indices, weights).astype(float)
    inputs, targets = np.hsplit(rows, [X.shape[1]])
    return _Examples(inputs, targets, merged_weights).select(merged_weights > 0)


class _MLPEstimator(BaseEstimator):  # type: ignore[misc]
    """The hyperparameters and the training code that Classifier and Regressor share."""

    def __init__(
        self,
        hidden: int | Sequence[int] = (32,),
        activation: str = "tanh",
        epochs: int | Literal["auto"] = "auto",
        batch_size: int | None = 32,
        lr: float = 0.01,
        weight_decay: float | Literal["auto"] = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        """Store the hyperparameters. As scikit-learn requires, they are validated by `fit`.

        Args:
            hidden: The size of each hidden layer.
            activation: "tanh", "relu", "sigmoid", "gelu", "softplus" or "leaky_relu".
            epochs: The number of passes over the data. "auto" is 100, or more for a small table.
            batch_size: The number of rows in each step. None uses all the rows.
            lr: Adam's initial learning rate. It decays linearly to 0.
            weight_decay: Adam's L2 coefficient. "auto" selects it by cross-validation.
            random_state: Seeds the initial weights, the shuffling and the folds.
        """
        self.hidden = hidden
        self.activation = activation
        self.epochs = epochs
        self.batch_size = batch_size
        self.lr = lr
        self.weight_decay = weight_decay
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _validate_examples(
        self, X: ArrayLike, y: ArrayLike, **options: bool
    ) -> tuple[Array, NDArray[Any]]:
        """Discard any previous model, and return X and y as arrays."""
        if self.__sklearn_is_fitted__():
            del self.model_
        check_no_masks_or_dates(X, "X")
        check_no_masks_or_dates(y, "y")
        inputs, targets = validate_data(self, X, y, dtype=float, ensure_all_finite=False, **options)
        return _check_finite(inputs, X), targets

    def _train_model(self, examples: _Examples, output_count: int, loss: Loss) -> nn.Sequential:
        """Set `history_` and `weight_decay_`, and return a trained model that takes raw rows."""
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"activation must be one of {ACTIVATIONS}, got {self.activation!r}.")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        # Standardize once here. Training through nn.Standardise would repeat it in every epoch.
        mean, scale = compute_mean_and_scale(examples.X)
        scaled = examples._replace(X=(examples.X - mean) / scale)
        if self.weight_decay == "auto":
            self.weight_decay_ = self._select_weight_decay(scaled, output_count, loss, seed)
        else:
            self.weight_decay_ = self.weight_decay
        network = self._build_network(len(mean), output_count, seed)
        self.history_ = self._train_network(network, scaled, loss, self.weight_decay_, seed)
        model = nn.Sequential(nn.Standardise(examples.X), network)
        if hasattr(self, "feature_names_in_"):
            model._columns = tuple(self.feature_names_in_.tolist())
        return model

    def _select_weight_decay(
        self, examples: _Examples, output_count: int, loss: Loss, seed: int
    ) -> float:
        """Return the element of WEIGHT_DECAYS with the lowest cross-validated loss."""
        row_count, input_count = examples.X.shape
        # A few rows that each recur list all the cases, so a held-out row is not a typical new one.
        is_exhaustive = row_count < 100 and examples.weights.mean() >= 5
        if is_exhaustive or row_count < 2 * FOLD_COUNT:
            return WEIGHT_DECAYS[0]
        folds = np.random.default_rng(seed).permutation(row_count) % FOLD_COUNT
        fold_count = min(FOLD_COUNT, ceil(FOLD_COUNT * MIN_VALIDATED_ROWS / row_count))
        total_losses = np.zeros(len(WEIGHT_DECAYS))
        for fold in range(fold_count):
            training, held_out = examples.select(folds != fold), examples.select(folds == fold)
            network = self._build_network(input_count, output_count, seed)
            for index, weight_decay in enumerate(WEIGHT_DECAYS):
                # Each run continues from the previous one, so it needs fewer epochs than the first.
                epoch_fraction = 0.1 if index else 0.5
                self._train_network(network, training, loss, weight_decay, seed, epoch_fraction)
                row_losses = self._compute_row_losses(network.predict(held_out.X), held_out.t)
                total_losses[index] += held_out.weights @ row_losses
        return WEIGHT_DECAYS[int(total_losses.argmin())]

    def _build_network(self, input_count: int, output_count: int, seed: int) -> nn.MLP:
        layer_sizes = [*np.atleast_1d(self.hidden).tolist(), output_count]
        return nn.MLP(input_count, layer_sizes, getattr(functions, self.activation), seed=seed)

    def _train_network(
        self,
        network: nn.MLP,
        examples: _Examples,
        loss: Loss,
        weight_decay: float,
        seed: int,
        epoch_fraction: float = 1.0,
    ) -> History:
        """Train `network` in place, for `epoch_fraction` of the estimator's epochs."""
        steps_per_epoch = 1
        if self.batch_size is not None:
            steps_per_epoch = ceil(len(examples.X) / as_count(self.batch_size, "batch_size"))
        if self.epochs == "auto":
            epochs = max(MIN_AUTO_EPOCHS, ceil(MIN_AUTO_STEPS / steps_per_epoch))
        else:
            epochs = as_count(self.epochs, "epochs", minimum=0)
        epochs = ceil(epoch_fraction * epochs)
        return fit(
            network,
            examples.X,
            examples.t,
            loss=loss,
            epochs=epochs,
            batch_size=self.batch_size,
            optimizer=optim.Adam(network.parameters(), self.lr, weight_decay=weight_decay),
            sample_weight=examples.weights if np.ptp(examples.weights) else None,
            schedule=make_linear_decay(epochs * steps_per_epoch),
            seed=seed,
            progress=False,
        )

    def _compute_row_losses(self, outputs: Array, t: Array) -> Array:
        """Return the loss of each row of `outputs`."""
        raise NotImplementedError

    def _compute_outputs(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        check_no_masks_or_dates(X, "X")
        inputs = validate_data(self, X, reset=False, dtype=float, ensure_all_finite=False)
        outputs: Array = self.model_.predict(_check_finite(inputs, X))
        return outputs


def _check_finite(inputs: Array, X: ArrayLike) -> Array:
    """Return `inputs`, or raise the error that locates a non-finite element of the user's `X`."""
    return inputs if all_finite(inputs) else as_float_array(X, "X")


def _compute_log_softmax(logits: Array) -> Array:
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


class Classifier(ClassifierMixin, _MLPEstimator):  # type: ignore[misc]
    """An MLP classifier, trained with Adam on the cross-entropy.

    Attributes:
        classes_: The distinct labels, sorted.
        model_: The trained module. It maps an unscaled row to one logit for each of `classes_`.
        history_: The History of the training run.
        weight_decay_: The L2 coefficient of that run.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a new network.

        Args:
            X: The inputs, of shape (n_samples, n_features).
            y: One label per row, of any type that scikit-learn accepts.
            sample_weight: A non-negative weight for each row. A weight of 2 counts the row twice.

        Returns:
            This estimator.

        Raises:
            ValueError: If the data or a hyperparameter is invalid, or `y` has only one class.
        """
        inputs, labels = self._validate_examples(X, y)
        check_classification_targets(labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only 1 class. A classifier needs examples of at least 2.")
        examples = _merge_duplicates(inputs, class_indices, sample_weight)
        self.model_ = self._train_model(examples, len(self.classes_), losses.cross_entropy)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the class probabilities of each row of `X`, in the order of `classes_`."""
        return np.exp(_compute_log_softmax(self._compute_outputs(X)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable label for each row of `X`."""
        class_indices = self._compute_outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def _compute_row_losses(self, outputs: Array, t: Array) -> Array:
        return -np.take_along_axis(_compute_log_softmax(outputs), t.astype(int), axis=1)[:, 0]


class Regressor(RegressorMixin, _MLPEstimator):  # type: ignore[misc]
    """An MLP regressor, trained with Adam on the squared error.

    Attributes:
        model_: The trained module. It maps an unscaled row to targets in their original units.
        history_: The History of the training run, on standardized targets.
        weight_decay_: The L2 coefficient of that run.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a new network.

        Args:
            X: The inputs, of shape (n_samples, n_features).
            y: The targets, of shape (n_samples,) or (n_samples, n_outputs).
            sample_weight: A non-negative weight for each row. A weight of 2 counts the row twice.

        Returns:
            This estimator.

        Raises:
            ValueError: If the data or a hyperparameter is invalid.
        """
        inputs, targets = self._validate_examples(X, y, multi_output=True, y_numeric=True)
        self._has_1d_targets = targets.ndim == 1
        examples = _merge_duplicates(inputs, as_float_array(targets, "y"), sample_weight)
        mean, scale = compute_mean_and_scale(examples.t)
        scaled = examples._replace(t=(examples.t - mean) / scale)
        model = self._train_model(scaled, len(mean), losses.squared_error)
        # The output layer is linear, so it can absorb the inverse of the standardization.
        output_layer = cast(nn.MLP, model[-1]).layers[-1]
        output_layer.weight *= scale[:, None]
        assert output_layer.bias is not None
        output_layer.bias.data = output_layer.bias.data * scale + mean
        self.model_ = model
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the prediction for each row of `X`, with as many dimensions as `y` had."""
        outputs = self._compute_outputs(X)
        return outputs[:, 0] if self._has_1d_targets else outputs

    def _compute_row_losses(self, outputs: Array, t: Array) -> Array:
        return np.asarray(((outputs - t) ** 2).sum(axis=1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
