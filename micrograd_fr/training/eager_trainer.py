"""The training step in plain Python: zero the gradients, run backward, call the optimizer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import batched
from math import inf, isfinite

import numpy as np

from micrograd_fr._utils.data_validation import annotate_errors_with_row
from micrograd_fr.compiler import Workload
from micrograd_fr.engine import GradientError, Value
from micrograd_fr.engine.accessors import add_gradient
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.engine.errors import GradientOverflow, require_finite
from micrograd_fr.engine.graph import compute_checked_gradients
from micrograd_fr.functions import total
from micrograd_fr.optim import Optimizer, clip_grad_norm

from .history import DivergenceError, History
from .mean_loss import make_mean_loss_node
from .objective import IndexArray, KeyArray, Objective, RowIndices

type Schedule = Callable[[int], float]

# A batch is split into graphs of at most this size, in estimate_work's units, to bound memory.
MAX_WORK_PER_GRAPH = 40_000


class EagerTrainer:
    """Trains by building a graph of Values for every example.

    Args:
        objective: The mean loss to minimize.
        optimizer: Updates the parameters.
        batch_size: The number of rows in each step.
        schedule: Maps a step index to a factor on `optimizer.lr`, or None.
        max_grad_norm: The norm to which each step's gradient is clipped, or inf.
        work_per_example: The estimated size of one example's graph.
    """

    max_epochs_per_call = 1
    is_stale = False
    """Whether the loop must select a trainer again. `run_epochs` then stops after its epoch."""

    def __init__(
        self,
        objective: Objective,
        optimizer: Optimizer,
        batch_size: int,
        schedule: Schedule | None,
        max_grad_norm: float,
        work_per_example: int,
    ) -> None:
        self.objective = objective
        self.optimizer = optimizer
        self.batch_size = batch_size
        self.schedule = schedule
        self.max_grad_norm = max_grad_norm
        self.work_per_example = work_per_example

    def run_epochs(self, history: History, row_orders: IndexArray, rng_keys: KeyArray) -> None:
        """Train for one epoch per key.

        Args:
            history: Receives the mean loss of each epoch.
            row_orders: The order of the rows in each epoch, or a single order for all epochs.
            rng_keys: The base key of each epoch, for dropout and noise.

        Raises:
            DivergenceError: If a step overflows or the loss exceeds the history's threshold.
        """
        row_count = self.objective.row_count
        for epoch_index, rng_key in enumerate(rng_keys):
            self.objective.set_rng_keys(rng_key)
            order = row_orders[epoch_index % len(row_orders)].tolist()
            epoch = history.epoch_count + 1
            batches = batched(order, self.batch_size, strict=False)
            loss_sum = sum(self.run_step(batch, epoch) for batch in batches)
            history.record_losses(np.array([loss_sum / row_count]))
            if self.is_stale:
                return

    def run_step(self, batch: Sequence[int], epoch: int) -> float:
        """Take one step on the mean loss of the rows in `batch`, and return their summed loss.

        `epoch` is for error messages only, here and in the methods below.
        """
        self.optimizer.zero_grad()
        loss_sum = self.accumulate_gradients(batch, epoch)
        if not isfinite(loss_sum):
            raise DivergenceError(epoch, f"the loss overflows to {loss_sum}.")
        try:
            if self.max_grad_norm < inf:
                clip_grad_norm(self.optimizer.parameters, self.max_grad_norm)
            with self.apply_schedule(self.optimizer.steps):
                self.optimizer.step()
        except GradientError as error:
            raise DivergenceError(epoch, str(error)) from None
        return loss_sum

    def compute_lr_factor(self, step: int) -> float:
        """Return `schedule(step)`, or 1 without a schedule.

        Raises:
            ValueError: If the factor is negative or infinite.
        """
        factor = as_float(self.schedule(step)) if self.schedule else 1.0
        if not 0 <= factor < inf:
            raise ValueError(
                f"schedule({step}) is {factor:g}, but a factor on lr must be finite and at least "
                "0. The step index continues across calls to fit with the same optimizer, so "
                "clamp the schedule with max(0, ...)."
            )
        return factor

    def apply_schedule(self, step: int) -> AbstractContextManager[None]:
        """Multiply `optimizer.lr` by `schedule(step)` for the duration of a `with` block."""
        return self._scale_lr(self.compute_lr_factor(step)) if self.schedule else nullcontext()

    @contextmanager
    def _scale_lr(self, factor: float) -> Iterator[None]:
        base_lr = self.optimizer.lr
        try:
            self.optimizer.lr = base_lr * factor
            yield
        finally:
            self.optimizer.lr = base_lr

    def accumulate_gradients(self, batch: Sequence[int], epoch: int) -> float:
        """Add the gradient of the batch's mean loss to each `.grad`, and return the summed loss."""
        rows_per_graph = max(1, MAX_WORK_PER_GRAPH // self.work_per_example)
        loss_sum = 0.0
        for row_indices in batched(batch, rows_per_graph, strict=False):
            losses = self.build_losses(row_indices, epoch)
            try:
                (total(losses) / len(batch)).backward()
            except GradientError:
                for row_index, loss in zip(row_indices, losses):
                    with annotate_training_errors(epoch, row_index):
                        self._accumulate_checked_gradients(loss, 1 / len(batch))
            loss_sum += sum([loss.data for loss in losses])
        return loss_sum

    def build_losses(self, row_indices: Sequence[int], epoch: int) -> list[Value]:
        """Build the loss graph of each row. An error is annotated with its epoch and row index."""
        losses = []
        try:
            for row_index in row_indices:
                losses.append(self.objective.build_loss(row_index))
        except Exception:
            # Entered only on failure: a context manager for each row would slow the loop.
            with annotate_training_errors(epoch, row_index):
                raise
        return losses

    def load_state(self) -> None:
        """Do nothing: unlike CompiledTrainer, this trainer reads the parameters directly."""

    def flush_state(self) -> None:
        """Do nothing: unlike CompiledTrainer, this trainer updates the parameters directly."""

    def _accumulate_checked_gradients(self, loss: Value, scale: float) -> None:
        require_finite(loss)
        # Only trained parameters are checked: an input or a frozen weight may have no gradient.
        grads = compute_checked_gradients(loss, checked=set(self.optimizer.parameters))
        for parameter in self.optimizer.parameters:
            if parameter in grads:
                add_gradient(parameter, scale * grads[parameter])


class HybridTrainer(EagerTrainer):
    """Computes gradients from the trace, but calls `optimizer.step()` for every batch.

    It serves an optimizer whose methods may have side effects, or that the model references. It
    also traces the paths that new rows follow.

    Args:
        eager_trainer: Supplies the settings.
        workload: The batch size and the number of steps, from which a back end is chosen.
    """

    def __init__(self, eager_trainer: EagerTrainer, workload: Workload) -> None:
        super().__init__(
            eager_trainer.objective,
            eager_trainer.optimizer,
            eager_trainer.batch_size,
            eager_trainer.schedule,
            eager_trainer.max_grad_norm,
            eager_trainer.work_per_example,
        )
        self.workload = workload

    def accumulate_gradients(self, batch: Sequence[int], epoch: int) -> float:
        """Use the trace, unless a row has already been evaluated or tracing has failed."""
        groups = self.objective.groups
        if any(group.evaluated_losses or group.function.runs_eagerly for group in groups):
            return super().accumulate_gradients(batch, epoch)
        results = []
        for group_index, row_indices, X, T in self.objective.split_batch(batch):
            function = groups[group_index].function
            function.revalidate()
            annotate_row = partial(_annotate_batch_row, epoch, row_indices)
            results.append(
                function.backward(X, T, 1 / len(batch), self.workload, None, None, (), annotate_row)
            )
        mean = make_mean_loss_node(results)
        try:
            mean.backward()
        except GradientError as error:
            raise DivergenceError(epoch, str(error)) from None
        return mean.data * len(batch)


def _annotate_batch_row(
    epoch: int, row_indices: RowIndices, index: int
) -> AbstractContextManager[None]:
    return annotate_training_errors(epoch, int(row_indices[index]))


@contextmanager
def annotate_training_errors(epoch: int, row_index: int) -> Iterator[None]:
    """Add `epoch` and `row_index` to an error, and convert an overflow to DivergenceError."""
    try:
        yield
    except (GradientOverflow, OverflowError) as error:
        raise DivergenceError(epoch, f"at row {row_index} (counting from 0): {error}") from None
    except Exception:
        with annotate_errors_with_row(row_index, f"In epoch {epoch}, at"):
            raise
