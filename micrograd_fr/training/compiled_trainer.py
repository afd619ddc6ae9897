"""Training on the executors' arrays. A step with a non-finite result is repeated in Python."""

from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.compiler import Executor, Workload
from micrograd_fr.compiler.backends.executor import as_slice
from micrograd_fr.compiler.cost_model import should_generate_step
from micrograd_fr.optim.clipping import compute_clip_factor, compute_norm
from micrograd_fr.optim.double_buffer import DoubleBuffer
from micrograd_fr.optim.optimizer import Mask

from .eager_trainer import EagerTrainer, HybridTrainer
from .history import History
from .objective import IndexArray, KeyArray, Objective

MAX_ROW_INDICES_PER_CALL = 2**21  # Bounds the memory of the shuffled `row_orders`.
MAX_EPOCHS_PER_CALL = 2**15  # So that the arrays with one entry per epoch stay in cache.
UNFUSED_STEPS_PER_CALL = 16  # The progress bar is updated only between calls.


class _Checkpoint(NamedTuple):
    """The state after a complete step. Its arrays are in the primary executor's weight order."""

    weights: Array
    optimizer_state: Array
    step_count: int


class CompiledTrainer:
    """Runs a built-in optimizer on arrays. The parameters are out of date until `flush_state`.

    Args:
        eager_trainer: Supplies the settings, and repeats the steps that fail.
        executors: One for each shape group of the objective. The first is the primary executor.
        active: The optimizer's weights that the executors train, or None for all of them.
        epoch_count: The expected number of epochs, from which the kind of fused loop is chosen.

    Attributes:
        is_stale: Whether a step has changed a trace, so that the loop must select a trainer again.
    """

    def __init__(
        self,
        eager_trainer: EagerTrainer,
        executors: list[Executor],
        active: Mask | None,
        epoch_count: int,
    ) -> None:
        self.active = active
        self.eager_trainer = eager_trainer
        self.objective = eager_trainer.objective
        self.optimizer = eager_trainer.optimizer
        self.executors = executors
        self.primary = executors[0]
        self.is_stale = False
        self._versions = [group.function.version for group in self.objective.groups]
        self._uses_rng_keys = any(
            group.may_draw_random_numbers(on_new_paths=False) for group in self.objective.groups
        )
        workload = Workload(eager_trainer.batch_size, allows_eager=False)
        self._hybrid_trainer = HybridTrainer(eager_trainer, workload)

        # Each executor orders the weights in its own way. These permutations, keyed by group
        # index, convert from and to the primary executor's order.
        self._from_primary_order: dict[int, IndexArray] = {}
        self._to_primary_order: dict[int, IndexArray] = {}
        primary_indices = self.primary.weight_indices
        for index, executor in enumerate(executors[1:], start=1):
            self._from_primary_order[index] = primary_indices[np.argsort(executor.weight_indices)]
            self._to_primary_order[index] = executor.weight_indices[np.argsort(primary_indices)]

        # For each weight in the primary executor's order, its index in the optimizer's.
        indices = np.empty_like(primary_indices)
        indices[primary_indices] = (
            np.arange(len(indices)) if active is None else np.flatnonzero(active)
        )
        self._storage_indices = as_slice(indices)

        row_count = self.objective.row_count
        self.steps_per_epoch = len(range(0, row_count, eager_trainer.batch_size))
        # Only the Numba executor has a fused training loop, and it needs rows of a single shape.
        self.max_fused_steps: int = 0
        if len(executors) == 1:
            self.max_fused_steps = getattr(self.primary, "max_steps_per_call", 0)
        self._step_function = self._select_step_function(epoch_count * self.steps_per_epoch)
        step_count_per_call = self.max_fused_steps or UNFUSED_STEPS_PER_CALL
        epoch_limits = (
            step_count_per_call // self.steps_per_epoch,
            MAX_ROW_INDICES_PER_CALL // row_count,
            MAX_EPOCHS_PER_CALL,
        )
        self.max_epochs_per_call = max(1, min(epoch_limits))
        self._step_results = DoubleBuffer((self.optimizer.state_count, len(primary_indices)))
        self.load_state()

    def _select_step_function(self, step_count: int) -> int:
        """Return the address of generated code for the fused loop, or 0 to interpret the tape."""
        executor: Any = self.primary
        if not self.max_fused_steps or self.eager_trainer.max_grad_norm < inf:
            return 0
        if not should_generate_step(executor.program, self.eager_trainer.batch_size, step_count):
            return 0
        X, _ = self.objective.groups[0].arrays
        return int(executor.get_step_function(X.shape[1], self.optimizer))

    def load_state(self) -> None:
        """Copy the weights from the parameters, and the state from the optimizer."""
        for executor in self.executors:
            executor.load_captured()
        optimizer, order = self.optimizer, self._storage_indices
        weights = optimizer.parameters.read_data()[order]
        state = np.ascontiguousarray(optimizer.state[:, order])
        skipped_steps = optimizer.skipped_steps
        self._skipped_steps = 0 if skipped_steps is None else int(skipped_steps[order][0])
        # A checkpoint is replaced in one assignment, so KeyboardInterrupt cannot leave half a step.
        self._checkpoint = _Checkpoint(weights, state, self.optimizer.steps)
        self._flushed_checkpoint = self._checkpoint

    def flush_state(self) -> None:
        """Write the last complete step to the parameters and the optimizer."""
        checkpoint = self._checkpoint
        if checkpoint is self._flushed_checkpoint:
            return
        weights = self.optimizer.parameters.read_data()
        weights[self._storage_indices] = checkpoint.weights
        state = self.optimizer.state.copy()
        state[:, self._storage_indices] = checkpoint.optimizer_state
        self.optimizer.commit(weights, state, checkpoint.step_count, self.active)
        self._flushed_checkpoint = checkpoint

    def run_epochs(self, history: History, row_orders: IndexArray, rng_keys: KeyArray) -> None:
        """Train for one epoch per key. The arguments are those of `EagerTrainer.run_epochs`."""
        epoch_count = len(rng_keys)
        row_count = self.objective.row_count
        batch_size = self.eager_trainer.batch_size
        steps_per_epoch = self.steps_per_epoch
        previous_epoch_count = history.epoch_count
        loss_sums = np.zeros(epoch_count)
        step = 0
        while step < epoch_count * steps_per_epoch:
            epoch_index, batch_index = divmod(step, steps_per_epoch)
            if self.is_stale and batch_index == 0:
                return
            # The first epoch runs alone, because its loss sets the divergence threshold.
            epoch_limit = epoch_count if history.epoch_count else 1
            if self._uses_rng_keys:
                epoch_limit = epoch_index + 1
                if batch_index == 0:
                    self.objective.set_rng_keys(rng_keys[epoch_index])
            max_step_count = 0 if self.is_stale else self.max_fused_steps
            stop_step = min(epoch_limit * steps_per_epoch, step + max_step_count)
            max_loss_sum = history.divergence_threshold * row_count
            next_step = self._run_fused_steps(row_orders, step, stop_step, loss_sums, max_loss_sum)
            if next_step == step:
                start = batch_index * batch_size
                batch = row_orders[epoch_index % len(row_orders), start : start + batch_size]
                epoch = previous_epoch_count + epoch_index + 1
                loss_sum = None if self.is_stale else self._run_step(batch)
                if loss_sum is None:
                    self.objective.set_rng_keys(rng_keys[epoch_index])
                    loss_sum = self._run_hybrid_step(batch, epoch)
                loss_sums[epoch_index] += loss_sum
                next_step += 1
            next_epoch_index = next_step // steps_per_epoch
            if next_epoch_index > epoch_index:
                mean_losses = loss_sums[epoch_index:next_epoch_index] / row_count
                history.record_losses(mean_losses)
            step = next_step

    def _run_fused_steps(
        self,
        row_orders: IndexArray,
        start_step: int,
        stop_step: int,
        loss_sums: Array,
        max_loss_sum: float,
    ) -> int:
        """Run steps in the Numba loop until `stop_step` or a failure; return the next step."""
        if start_step == stop_step:
            return start_step
        executor: Any = self.primary  # `train` is not part of the Executor interface.
        weights, state, step_count = self._checkpoint
        # The kernel works in place, so it gets copies that can be discarded.
        new_state = state.copy()
        new_loss_sums = loss_sums.copy()
        executor.set_weights(weights)
        scheduled_steps = range(0)
        if self.eager_trainer.schedule:
            scheduled_steps = range(step_count, step_count + stop_step - start_step)
        lr_factors = np.fromiter(map(self.eager_trainer.compute_lr_factor, scheduled_steps), float)
        next_step: int = executor.train(
            *self.objective.groups[0].arrays,
            row_orders,
            start_step,
            stop_step,
            new_loss_sums,
            max_loss_sum,
            self.optimizer,
            new_state,
            step_count - self._skipped_steps,
            lr_factors,
            self.eager_trainer.max_grad_norm,
            self._step_function,
        )
        if next_step < 0:
            # The failed step corrupted the executor's weights. Replay the steps before it.
            failed_step = -1 - next_step
            return self._run_fused_steps(
                row_orders, start_step, failed_step, loss_sums, max_loss_sum
            )
        step_count += next_step - start_step
        self._checkpoint = _Checkpoint(executor.weights.copy(), new_state, step_count)
        loss_sums[:] = new_loss_sums
        return next_step

    def _run_step(self, batch: IndexArray) -> float | None:
        """Take one step outside the fused loop. Return the summed loss, or None if it fails."""
        weights, state, step_count = self._checkpoint
        loss_sum = 0.0
        gradient: Any = None
        for group_index, _, X, T in self.objective.split_batch(batch):
            executor = self.executors[group_index]
            if group_index == 0:
                executor.set_weights(weights)
            else:
                order = self._from_primary_order[group_index]
                weights.take(order, out=executor.weights, mode="clip")  # Skips the bounds check.
            output_grads = np.full((len(X), 1), 1 / len(batch))
            losses, _ = executor.backward(X, T, output_grads, inputs=False)
            contribution = executor.gradient
            if group_index != 0:
                contribution = contribution.take(self._to_primary_order[group_index], mode="clip")
            gradient = contribution if gradient is None else gradient + contribution
            loss_sum += sum(losses.ravel().tolist())
        max_grad_norm = self.eager_trainer.max_grad_norm
        norm = compute_norm(gradient) if max_grad_norm < inf else 0.0
        if norm and isfinite(norm):
            gradient = gradient * compute_clip_factor(norm, max_grad_norm)
        results = self._step_results.get_unused(state)
        step_number = step_count - self._skipped_steps + 1
        with self.eager_trainer.apply_schedule(step_count):
            is_finite = self.optimizer.apply_rule(weights, gradient, state, step_number, results)
        if not (is_finite and isfinite(loss_sum) and isfinite(norm)):
            return None
        self._checkpoint = _Checkpoint(results[0], results[1:], step_count + 1)
        return loss_sum

    def _run_hybrid_step(self, batch: IndexArray, epoch: int) -> float:
        """Take a step that traces a new path, raises a precise error, or shows a NaN harmless."""
        self.flush_state()
        try:
            return self._hybrid_trainer.run_step(batch.tolist(), epoch)
        finally:
            self.is_stale = self.is_stale or not self.has_current_traces()
            self.load_state()

    def has_current_traces(self) -> bool:
        """Return whether the executors still run the functions' traces."""
        self.objective.refresh_traces()
        return self._versions == [group.function.version for group in self.objective.groups]

    def compute_validation_loss(self, validation: Objective) -> float | None:
        """Compute the mean loss of `validation` with the primary executor, without a flush.

        Returns:
            The mean loss, or None if it is not finite or `validation` needs another trace.
        """
        group = validation.groups[0]
        traced_loss = self.objective.groups[0].example_loss
        if (
            self.is_stale
            or traced_loss.reads_training_mode
            or len(validation.groups) > 1
            or group.loss is not self.objective.groups[0].loss
            or group.example_loss.format != traced_loss.format._replace(training=False)
        ):
            return None
        self.primary.set_weights(self._checkpoint.weights)
        mean = sum(self.primary.forward(*group.arrays).ravel().tolist()) / validation.row_count
        return mean if isfinite(mean) else None
