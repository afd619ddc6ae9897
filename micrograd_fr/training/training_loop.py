"""The loop over epochs: shuffling, validation, early stopping, callbacks and the progress bar."""

import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from tqdm import tqdm

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.diagnostics import get_progress_stream
from micrograd_fr.compiler import Workload
from micrograd_fr.engine import Scalar
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.nn import Module
from micrograd_fr.optim import Optimizer
from micrograd_fr.optim.optimizer import Mask
from micrograd_fr.optim.rules import BUILT_IN_OPTIMIZERS
from micrograd_fr.parameters.parameter_list import as_parameter_list

from .compiled_trainer import CompiledTrainer
from .eager_trainer import EagerTrainer, HybridTrainer, Schedule, annotate_training_errors
from .history import History
from .objective import RNG_KEY_BITS, IndexArray, Objective, ShapeGroup
from .preconditions import analyze_sample, check_graph, check_targets, get_sample_analysis

type Metric = Callable[[Any, Any, Any], Scalar]

BAR_DELAY = 2.0  # Seconds of training before the progress bar appears.

_default_run_counts: dict[int, int] = {}  # By the id of a live model, which may be unhashable.


def advance_seed(model: Module, seed: int | None) -> int | None:
    """Return `seed` for a model's first run with a default optimizer, and then new seeds.

    An optimizer continues its random streams from one `fit` to the next. A default one is new each
    time, so the same seed would repeat the same batches and dropout masks.
    """
    if id(model) not in _default_run_counts:
        weakref.finalize(model, _default_run_counts.pop, id(model))
    run_index = _default_run_counts.get(id(model), 0)
    _default_run_counts[id(model)] = run_index + 1
    if seed is None or run_index == 0:
        return seed
    return int(np.random.SeedSequence([seed, run_index]).generate_state(1, np.uint64)[0])


@dataclass
class TrainingLoop:
    """A training run. The fields are the validated arguments of `fit`.

    Call `set_optimizer`, then `train`.
    """

    model: Module
    objective: Objective
    batch_size: int
    validation: Objective | None = None
    epochs: int = 1000
    """The expected total number of epochs, from which a back end is chosen."""
    seed: int | None = 0
    shuffle: bool = True
    schedule: Schedule | None = None
    max_grad_norm: float = np.inf
    record_scores: Callable[[History], None] | None = None
    early_stopping_epochs: int | None = None
    """The number of epochs without a lower validation loss after which training stops."""
    callback: Callable[[History], object] | None = None
    keep_weights: bool = False
    progress: bool = False
    compiled: bool | None = None
    stopped_by_callback = False

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """Set the optimizer. The trainer is selected when the first row of the run is known."""
        self.optimizer = optimizer
        self.trainer: EagerTrainer | CompiledTrainer | None = None
        self.has_passed_checks = False

    def _start_trainer(self, epoch: int, first_batch: IndexArray) -> EagerTrainer | CompiledTrainer:
        """Evaluate the first rows of an epoch if necessary, run the checks, and select a trainer.

        Raises:
            CompileError: If `compiled` is True and the objective cannot be traced.
            ValueError: If a precondition fails. No weight has changed in that case.
        """
        self._flush_state()
        self.trainer = None
        self.objective.refresh_traces()
        # The second row matters if the first one only filled a cache or resolved an import.
        for row_index in first_batch[:2].tolist():
            group, index = self.objective.locate_row(row_index)
            try:
                with annotate_training_errors(epoch, row_index):
                    self._observe_row(group, index)
            except (ValueError, IndexError) as error:
                self.objective.explain_ragged_error(error)
                raise
            if not self.has_passed_checks:
                self._check_preconditions(group)
            if not group.evaluated_losses or not group.function.can_compile(self.compiled):
                break
        if group.function.program is not None and not any(
            other.evaluated_losses for other in self.objective.groups
        ):
            for other in self.objective.groups:  # The model is pure, so these calls are too.
                with other.annotate_row(0):
                    other.function.get_trace(*other.arrays, self.compiled)
        self._unfrozen = self.optimizer.parameters.find_unfrozen()
        self.trainer = self._select_trainer()
        return self.trainer

    def _observe_row(self, group: ShapeGroup, index: int) -> None:
        """Evaluate a row, unless its results are cached. Keep its loss unless it was traced."""
        function = group.function
        needs_trace = function.can_compile(self.compiled) and function.program is None
        group.sample = function.memo.get("sample")
        if needs_trace or (group.sample is None and not self.has_passed_checks):
            recording = function.observe_row(*group.arrays, index, self.compiled)
            if not self.has_passed_checks:
                analyze_sample(group, recording)
            if recording.trace is None:
                (group.evaluated_losses[index],) = recording.row.outputs  # type: ignore[assignment]

    def _check_preconditions(self, group: ShapeGroup) -> None:
        check_targets(self.objective, group)
        if self.validation is not None:
            check_targets(self.validation, group)
        sample = get_sample_analysis(group)
        check_graph(self.model, sample, self.optimizer.parameters, self.compiled)
        self.has_passed_checks = True

    def _select_trainer(self) -> EagerTrainer | CompiledTrainer:
        """Return the fastest trainer that is safe for the optimizer and the model."""
        optimizer = self.optimizer
        groups = self.objective.groups
        functions = [group.function for group in groups]
        row_count = self.objective.row_count
        work = max(1, *(function.work for function in functions))
        eager_trainer = EagerTrainer(
            self.objective, optimizer, self.batch_size, self.schedule, self.max_grad_norm, work
        )
        eager_workload = Workload(row_count, 2 * self.epochs)  # A forward and a backward pass.
        for function in functions:
            if not function.can_compile(self.compiled):
                function.log_fallback(eager_workload, self.compiled)
                return eager_trainer
        step_count = self.epochs * row_count / self.batch_size
        hybrid_trainer = HybridTrainer(eager_trainer, Workload(self.batch_size, step_count))
        if any(group.evaluated_losses or group.function.program is None for group in groups):
            hybrid_trainer.is_stale = True  # Later rows may still be traced.
            return hybrid_trainer
        active = self._find_fusable_weights()
        if active is None:
            return hybrid_trainer
        trained = optimizer.parameters if active.all() else optimizer.parameters.select(active)
        workload = Workload(row_count, self.epochs, self.batch_size, len(groups) > 1)
        executors = []
        for function in functions:
            executor = function.get_executor(workload, self.compiled, trained)
            if executor is None:
                function.log_fallback(eager_workload, self.compiled)
                return eager_trainer
            executors.append(executor)
        return CompiledTrainer(
            eager_trainer, executors, None if active.all() else active, self.epochs
        )

    def _find_fusable_weights(self) -> Mask | None:
        """Return the weights that every step updates, or None if `optimizer.step` must run.

        It must run if it may have side effects, if the model can see the optimizer, or if the
        weights differ in the number of steps that update them.
        """
        optimizer = self.optimizer
        functions = [group.function for group in self.objective.groups]
        has_replaced_method = any(map(callable, vars(optimizer).values()))
        if type(optimizer) not in BUILT_IN_OPTIMIZERS or has_replaced_method:
            return None
        for function in functions:
            assert function.guard is not None and function.program is not None
            if function.guard.reaches(optimizer) or function.program.has_conditional_weights:
                return None
        first, *others = (function.find_reached(optimizer.parameters) for function in functions)
        active = first & self._unfrozen
        if not active.any() or not all(np.array_equal(first, other) for other in others):
            return None
        if optimizer.skipped_steps is not None and np.ptp(optimizer.skipped_steps[active]):
            return None
        return active

    def reload_state(self) -> None:
        """Reload the weights after user code has run, and trace again if a guard fails."""
        trainer = self.trainer
        if trainer is None:
            return
        if isinstance(trainer, CompiledTrainer):
            is_current = trainer.has_current_traces()
        else:
            is_current = self.compiled is False or self.objective.refresh_traces()
        if is_current and np.array_equal(self._unfrozen, self.optimizer.parameters.find_unfrozen()):
            trainer.load_state()
        else:
            self.trainer = None

    def _run_epochs(self, history: History, max_epoch_count: int) -> None:
        """Train for at least one epoch, and for as many more as the trainer takes in one call."""
        trainer = self.trainer
        epoch_count = 1 if trainer is None else min(max_epoch_count, trainer.max_epochs_per_call)
        shuffle_rng, key_rng = self.optimizer.get_rngs(self.seed)
        rng_keys = key_rng.integers(2**RNG_KEY_BITS, size=epoch_count)
        row_orders = np.arange(self.objective.row_count)[None]
        if self.shuffle and self.batch_size < self.objective.row_count:
            row_orders = shuffle_rng.permuted(np.tile(row_orders, (epoch_count, 1)), axis=1)
        while len(rng_keys):
            previous_epoch_count = history.epoch_count
            if trainer is None or trainer.is_stale:
                self.objective.set_rng_keys(rng_keys[0])
                first_batch = row_orders[0, : self.batch_size]
                trainer = self._start_trainer(previous_epoch_count + 1, first_batch)
            trainer.run_epochs(history, row_orders, rng_keys)
            completed_count = history.epoch_count - previous_epoch_count
            rng_keys = rng_keys[completed_count:]
            if len(row_orders) > 1:
                row_orders = row_orders[completed_count:]

    def _flush_state(self) -> None:
        if self.trainer is not None:
            self.trainer.flush_state()

    def train(self, history: History, epoch_count: int) -> None:
        """Train for up to `epoch_count` more epochs.

        On return or on any exception, the model has the weights of a complete step, and its
        gradients are zero.

        Args:
            history: Receives the results of each epoch.
            epoch_count: The number of epochs to run, unless training stops early.

        Raises:
            CompileError: If `compiled` is True and the objective cannot be traced.
            ValueError: If a precondition fails. No weight has changed in that case.
            DivergenceError: If a step overflows or the loss grows without bound.
        """
        model_weights = as_parameter_list(self.model.parameters() if self.keep_weights else [])
        has_hooks = self.record_scores is not None or self.callback is not None
        has_work_between_epochs = self.validation is not None or self.keep_weights or has_hooks
        last_epoch = history.epoch_count + epoch_count
        progress_bar = _DelayedProgressBar(last_epoch)
        best_weights: Array | None = None
        best_loss = np.inf
        try:
            if self.keep_weights:
                history.weights.append(model_weights.read_in_order())
            while history.epoch_count < last_epoch:
                remaining_count = last_epoch - history.epoch_count
                self._run_epochs(history, 1 if has_work_between_epochs else remaining_count)
                if self.validation is not None:
                    history.val_loss.append(self._compute_validation_loss(self.validation))
                if self.keep_weights:
                    self._flush_state()
                    history.weights.append(model_weights.read_in_order())
                if self.early_stopping_epochs and (
                    best_weights is None or history.val_loss[-1] < best_loss
                ):
                    self._flush_state()
                    best_loss = history.val_loss[-1]
                    best_weights = self.optimizer.parameters.read_data()
                    history.best_epoch = history.epoch_count
                if has_hooks:
                    self._run_hooks(history)
                    if self.stopped_by_callback:
                        break
                if self._should_stop_early(history):
                    break
                if self.progress:
                    progress_bar.update(history)
            progress_bar.finish(history)
        finally:
            self._flush_state()
            # Otherwise the user's next backward() would add to the last step's gradients.
            self.model.zero_grad()
            self.optimizer.zero_grad()
            progress_bar.close()
        if best_weights is not None:
            self.optimizer.parameters.write_data(best_weights)

    def _compute_validation_loss(self, validation: Objective) -> float:
        if isinstance(self.trainer, CompiledTrainer):
            mean = self.trainer.compute_validation_loss(validation)
            if mean is not None:
                return mean
            self._flush_state()
        # compiled=True applies to training only: validation may fall back to eager execution.
        compiled = None if self.compiled else self.compiled
        return validation.compute_mean_loss(compiled, self.epochs)

    def _run_hooks(self, history: History) -> None:
        """Call the user's `score` and `callback`, which may read or change any state."""
        self._flush_state()
        if self.record_scores:
            self.record_scores(history)
        result = self.callback(history) if self.callback else False
        self.reload_state()
        # Only a Boolean stops training: a lambda may return a truthy object by accident.
        self.stopped_by_callback = isinstance(result, (bool, np.bool_)) and bool(result)

    def _should_stop_early(self, history: History) -> bool:
        if not self.early_stopping_epochs:
            return False
        return history.epoch_count - (history.best_epoch or 0) >= self.early_stopping_epochs


def make_score_recorder(
    score: Metric,
    model: Module,
    training_data: tuple[ArrayLike, ArrayLike],
    validation_data: tuple[ArrayLike, ArrayLike] | None,
) -> Callable[[History], None]:
    """Return a function that appends `score(model, X, t)` on each data set to a History."""

    def record_scores(history: History) -> None:
        history.score.append(as_float(read_data(score(model, *training_data))))
        if validation_data is not None:
            history.val_score.append(as_float(read_data(score(model, *validation_data))))

    return record_scores


class _DelayedProgressBar:
    """A tqdm bar that appears only if training is still running after BAR_DELAY seconds.

    tqdm's own `delay` option is not used, because it would import tqdm in every short run.
    """

    def __init__(self, last_epoch: int) -> None:
        self._last_epoch = last_epoch
        self._start_time = time.monotonic()
        self._bar: tqdm | None = None

    def update(self, history: History) -> None:
        epoch = history.epoch_count
        if self._bar is None:
            if epoch >= self._last_epoch or time.monotonic() - self._start_time <= BAR_DELAY:
                return
            self._bar = tqdm(
                total=self._last_epoch, initial=epoch, unit="epoch", file=get_progress_stream()
            )
        _, last_loss = history.get_first_and_last_loss()
        self._bar.set_postfix_str(f"loss {last_loss:.4g}", refresh=False)
        self._bar.update(epoch - self._bar.n)

    def finish(self, history: History) -> None:
        """Fill the bar, even if early stopping or a callback ended the run before `last_epoch`."""
        if self._bar is not None:
            self._bar.total = history.epoch_count
            self.update(history)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
