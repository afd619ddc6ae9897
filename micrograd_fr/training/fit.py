"""`fit`: validate the arguments, then make one training run."""

import warnings
from collections.abc import Callable, Sized
from math import ceil, inf
from typing import cast

from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import (
    Array,
    ColumnNames,
    align_columns,
    as_count,
    as_sample_weights,
    get_column_names,
)
from micrograd_fr.losses import squared_error
from micrograd_fr.nn import Module
from micrograd_fr.optim import Optimizer
from micrograd_fr.optim.clipping import validate_max_norm

from .default_optimizer import build_default_optimizer
from .eager_trainer import Schedule
from .history import History
from .objective import Loss, Objective, ObjectiveOptions
from .preconditions import check_parameters
from .run_diagnostics import diagnose_run
from .scaling import DataScales
from .training_loop import Metric, TrainingLoop, advance_seed, make_score_recorder


def fit(
    model: Module,
    X: ArrayLike,
    t: ArrayLike,
    *,
    loss: Loss = squared_error,
    epochs: int = 500,
    batch_size: int | None = None,
    optimizer: Optimizer | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    shuffle: bool = True,
    sample_weight: ArrayLike | None = None,
    schedule: Schedule | None = None,
    max_grad_norm: float | None = None,
    score: Metric | None = None,
    patience: int | None = None,
    callback: Callable[[History], object] | None = None,
    seed: int | None = 0,
    keep_weights: bool = False,
    progress: bool = True,
    compiled: bool | None = None,
) -> History:
    """Train `model` to minimize the mean of `loss(model(x), target)` over the rows of X and t.

    If an exception stops training, KeyboardInterrupt included, the model keeps the weights of the
    last complete step, and the exception's `.history` holds the completed epochs.

    Args:
        model: The module to train, in place.
        X: The inputs, one example per row: a list, an array or a data frame.
        t: The targets, one per row.
        loss: A function of `(prediction, target)` for one example.
        epochs: The number of passes over the data.
        batch_size: The number of rows in each step. None uses all the rows.
        optimizer: Updates the parameters that it holds. The default is Rprop for full batches
            of a regression or of unscaled data, and otherwise Adam with a decaying lr.
        validation: A pair `(X_val, t_val)`, whose loss is recorded after each epoch.
        shuffle: Whether to shuffle the rows into new batches for each epoch.
        sample_weight: A non-negative weight for each row. A weight of 2 counts the row twice.
        schedule: Maps the optimizer's step index, from 0, to a factor on lr.
        max_grad_norm: If given, each step's gradient is clipped to this Euclidean norm.
        score: A metric `score(model, X, t)`, such as `accuracy`, recorded after each epoch.
        patience: Stop after this many epochs without a lower validation loss, and restore the
            weights of the best epoch. Requires `validation`.
        callback: Called with the History after each epoch. It returns True to stop training.
        seed: Seeds shuffling, dropout and noise.
        keep_weights: Whether to record the weights at the start and after each epoch.
        progress: Whether to show a progress bar once training has lasted two seconds.
        compiled: True or False to force compiled or eager execution. None compiles if it is safe.

    Returns:
        The History of the run.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If the data are invalid, the model uses weights that would not be trained, or
            the default optimizer cannot learn a column or a target of this scale.
        DivergenceError: If a step overflows or the loss grows without bound.
        CompileError: If `compiled=True` and the model or the loss cannot be compiled.
    """
    if not isinstance(model, Module):
        raise TypeError(f"model must be an nn.Module, got {type(model).__name__}.")
    for name, hook in {"schedule": schedule, "score": score, "callback": callback}.items():
        if hook is not None and not callable(hook):
            raise TypeError(f"{name} must be a function, got {hook!r:.60}. See help(mg.fit).")
    if patience is not None and validation is None:
        raise TypeError("patience monitors the validation loss. Pass validation=(X_val, t_val).")

    sample_weights = None if sample_weight is None else _normalize_sample_weights(sample_weight, X)
    options = ObjectiveOptions(training=True, sample_weights=sample_weights)
    objective = Objective(model, loss, X, t, options)
    column_names = model._get_column_names() or get_column_names(model._align_columns(X))
    if batch_size is None:
        batch_size = objective.row_count
    batch_size = min(objective.row_count, as_count(batch_size, "batch_size"))
    validation_objective = None
    if validation is not None:
        validation_objective = _build_validation_objective(
            model, loss, validation, column_names, get_column_names(t)
        )
    epochs = as_count(epochs, "epochs", minimum=0)

    if optimizer is None:
        if not model.parameters():
            check_parameters(objective, None, compiled)  # Its errors are more specific.
            raise ValueError(
                "The model has nothing to train: model.parameters() is empty. Create its weights "
                "with nn.Parameter."
            )
        optimizer, schedule = build_default_optimizer(
            model,
            DataScales(objective, column_names),
            is_full_batch=batch_size == objective.row_count,
            schedule=schedule,
            step_count=epochs * ceil(objective.row_count / batch_size),
        )
        seed = advance_seed(model, seed)
    check_parameters(objective, optimizer, compiled)
    if not optimizer.parameters.find_unfrozen().any():
        raise ValueError(
            "Every parameter of the optimizer is frozen, so there is nothing to train. Set "
            "requires_grad = True on the modules to train."
        )

    loop = TrainingLoop(
        model,
        objective,
        batch_size,
        validation_objective,
        epochs=epochs,
        seed=seed,
        shuffle=shuffle,
        schedule=schedule,
        max_grad_norm=inf
        if max_grad_norm is None
        else validate_max_norm("max_grad_norm", max_grad_norm),
        record_scores=make_score_recorder(score, model, (X, t), validation) if score else None,
        early_stopping_epochs=None if patience is None else as_count(patience, "patience"),
        callback=callback,
        keep_weights=keep_weights,
        progress=progress,
        compiled=compiled,
    )
    previous_columns = model._get_column_names()
    model._columns = column_names
    loop.set_optimizer(optimizer)
    history = History(loss_function=loss)
    try:
        loop.train(history, epochs)
    except BaseException as error:
        if not loop.has_passed_checks:
            model._columns = previous_columns
        error.history = history  # type: ignore[attr-defined]
        raise
    warning = diagnose_run(history, objective)
    if warning:
        warnings.warn(warning, stacklevel=2)
    return history


def _normalize_sample_weights(sample_weight: ArrayLike, X: ArrayLike) -> Array:
    """Scale the weights to a mean of 1, so that a weight of 2 equals a duplicated row."""
    weights = as_sample_weights(sample_weight, len(cast(Sized, X)))
    return weights / weights.mean()


def _build_validation_objective(
    model: Module,
    loss: Loss,
    validation: tuple[ArrayLike, ArrayLike],
    input_columns: ColumnNames | None,
    target_columns: ColumnNames | None,
) -> Objective:
    if not isinstance(validation, (tuple, list)) or len(validation) != 2:
        raise TypeError(f"validation must be a pair (X_val, t_val), got {validation!r:.60}.")
    X_val = align_columns(validation[0], input_columns)
    t_val = align_columns(validation[1], target_columns)
    options = ObjectiveOptions(argument_names=("The validation X", "The validation t"))
    return Objective(model, loss, X_val, t_val, options)
