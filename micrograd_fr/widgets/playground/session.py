"""The Playground's training state: the model, the data and the checkpoints."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import micrograd_fr as mg
from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.nested_list import flatten_list
from micrograd_fr.compiler import Workload
from micrograd_fr.engine import Value
from micrograd_fr.nn import Module
from micrograd_fr.nn.training_mode import ModeOverride
from micrograd_fr.parameters.parameter_list import as_parameter_list
from micrograd_fr.training.history import History
from micrograd_fr.training.metrics import find_decision_threshold
from micrograd_fr.training.objective import Loss, Objective, ObjectiveOptions
from micrograd_fr.training.preconditions import check_targets
from micrograd_fr.training.scaling import format_scaling_advice
from micrograd_fr.training.training_loop import TrainingLoop

from .codegen import SetupCode, generate_setup_code
from .network_layout import Columns, build_columns, check_network_size, name_inputs
from .settings import AddedPoint, Settings
from .task import UserInputs, infer_task

MAX_CHECKPOINTS = 400
_EXPECTED_EPOCHS = 1000  # The run length that the cost model assumes when it selects a back end.


class Program(NamedTuple):
    """Everything that determines a run, apart from its length."""

    setup_code: SetupCode
    batch_size: int


class Checkpoint(NamedTuple):
    """The state at the end of an epoch."""

    epoch: int
    weights: Array
    optimizer_state: Mapping[str, Any]
    optimizer_name: str
    losses: list[float]
    """The mean training loss and, if there is a test set, the mean test loss."""
    program: Program | None
    """What trained these weights from epoch 0, or None if no single program did."""


@dataclass
class Timeline:
    """The epochs trained so far, and the current position among them."""

    history: History
    architecture: dict[str, str]
    """The model's description at epoch 0. Another cell may change an activation, for example."""
    checkpoints: list[Checkpoint] = field(default_factory=list)
    epoch: int = 0
    """The current epoch. After `restore_checkpoint`, later ones remain until training resumes."""
    has_diverged: bool = False


class Session:
    """The model, optimizer and data for one combination of settings.

    Each change of setting builds a new Session. A constructor that raises leaves `previous`
    unchanged, so a rejected setting has no effect.

    Args:
        settings: The Playground's settings.
        added_points: Training points that the user added.
        user_inputs: The user's data, model and loss.
        threshold: The decision threshold of a binary classifier, or None to infer it.
        previous: A session whose model and timeline are reused if they fit `settings`.
    """

    model: Module
    timeline: Timeline
    columns: Columns
    input_names: list[str]
    scaling_advice: str
    threshold: float | None

    def __init__(
        self,
        settings: Settings,
        added_points: list[AddedPoint],
        user_inputs: UserInputs,
        threshold: float | None,
        previous: Session | None = None,
    ) -> None:
        self.settings = settings
        self.added_points = added_points
        self.user_inputs = user_inputs
        self.task = infer_task(settings, user_inputs)
        self.setup_code = generate_setup_code(settings, added_points, user_inputs, self.task)
        if previous and not self._can_resume(previous):
            previous = None

        namespace = self._execute_setup_code(previous.model if previous else None)
        self.model = namespace["network"]
        self.loss: Loss = namespace["loss"]
        self.optimizer: mg.optim.Optimizer = namespace["optimizer"]
        self.parameters = as_parameter_list(self.model.parameters())
        self._penalized_loss: Loss = namespace["objective"]
        self._program = Program(self.setup_code, settings.batch_size)
        self._initial_optimizer_state = self.optimizer.state_dict()

        self._datasets = [(namespace["X_train"], namespace["t_train"])]
        if settings.has_test_set:
            self._datasets.append((namespace["X_test"], namespace["t_test"]))
        # The rows are the training points, then the added points, then the test points.
        self.X: Array = np.concatenate([X for X, _ in self._datasets])
        self.t: Array = np.concatenate([t for _, t in self._datasets]).astype(float)
        self._objectives = [Objective(self.model, self.loss, *data) for data in self._datasets]
        self.train_objective = self._objectives[0]
        if previous:
            self._resume(previous)
        else:
            self._start(threshold)

    def _start(self, threshold: float | None) -> None:
        check_targets(self.train_objective)
        inputs, prediction = self._predict_example(0)
        self.columns = build_columns(inputs, flatten_list(prediction))
        check_network_size(self.columns)
        self.input_names = self.settings.features
        self.scaling_advice = ""
        if self.user_inputs.model is not None:
            self.scaling_advice = format_scaling_advice(self.train_objective)
            self.input_names = name_inputs([box.node for box in self.columns[0]], inputs)
        self.threshold = self._resolve_threshold(threshold)
        history = History(loss_function=self._penalized_loss)
        self.timeline = Timeline(history, self.model._describe_architecture())
        self._save_checkpoint(self._program)

    def _resume(self, previous: Session) -> None:
        """Take over the run of `previous` without evaluating the model, which may have diverged."""
        self.columns = previous.columns
        self.input_names = previous.input_names
        self.scaling_advice = previous.scaling_advice
        self.threshold = previous.threshold
        self.timeline = replace(previous.timeline)
        if previous.settings.optimiser == self.settings.optimiser:
            self._load_optimizer_state(previous.optimizer.state_dict())
        else:
            self._restore_optimizer(self._find_checkpoint(self.timeline.epoch))

    def _can_resume(self, previous: Session) -> bool:
        return (
            self.setup_code.model == previous.setup_code.model
            and self.settings.data == previous.settings.data
            and self.settings.seed == previous.settings.seed
        )

    def _execute_setup_code(self, model: Module | None) -> dict[str, Any]:
        """Return the variables that the code defines. `model` replaces its model section."""
        namespace = {f"your_{name}": value for name, value in vars(self.user_inputs).items()}
        namespace |= {name: getattr(mg, name) for name in ("datasets", "losses", "nn", "optim")}
        namespace |= {"copy": copy, "np": np, "mg": mg, "network": model}
        code = self.setup_code
        model_lines = code.model if model is None else []
        exec("\n".join([*code.data, *model_lines, *code.loss, *code.optimizer]), namespace)
        return namespace

    def _resolve_threshold(self, threshold: float | None) -> float | None:
        """Return the decision threshold, or None unless this is a single-output classifier."""
        if not self.task.classes or self.task.output_count != 1:
            return None
        if threshold is None and self.task.loss is mg.losses.binary_cross_entropy_with_logits:
            threshold = 0.0
        return find_decision_threshold(self.model, self.X, self.t[:, None], threshold)

    @cached_property
    def _loop(self) -> TrainingLoop:
        train_data, *test_data = self._datasets
        options = ObjectiveOptions(training=True)
        loop = TrainingLoop(
            self.model,
            Objective(self.model, self._penalized_loss, *train_data, options),
            min(self.settings.batch_size, self.train_objective.row_count),
            Objective(self.model, self._penalized_loss, *test_data[0]) if test_data else None,
            _EXPECTED_EPOCHS,
            self.settings.seed,
        )
        loop.set_optimizer(self.optimizer)
        return loop

    def _load_optimizer_state(self, state: Mapping[str, Any]) -> None:
        """Load the running averages and the step count, and keep the current learning rate."""
        step_count = state["settings"]["steps"]
        self.optimizer.load_state_dict({**state, "settings": {"steps": step_count}})

    def _restore_optimizer(self, checkpoint: Checkpoint) -> None:
        """Load the state in `checkpoint`, or the initial state if it is another optimizer's."""
        is_same = checkpoint.optimizer_name == self.settings.optimiser
        state = checkpoint.optimizer_state if is_same else self._initial_optimizer_state
        self._load_optimizer_state(state)

    def _predict_example(self, row_index: int) -> tuple[list[Value], Any]:
        inputs = [Value(x) for x in self.X[row_index].tolist()]
        with ModeOverride(training=False):
            return inputs, self.model(inputs)

    def evaluate_example(self, row_index: int) -> tuple[Columns, Value]:
        """Run one example eagerly, and return its node boxes and its loss."""
        inputs, prediction = self._predict_example(row_index)
        columns = build_columns(inputs, flatten_list(prediction))
        return columns, self.loss(prediction, self.t[row_index].tolist())

    def compute_losses(self) -> list[float]:
        """Return the mean training loss and any test loss, without the penalty.

        A loss that overflows is infinite, and one that is undefined is NaN.
        """
        losses = []
        for objective in self._objectives:
            try:
                losses.append(objective.compute_mean_loss(None, _EXPECTED_EPOCHS))
            except (ArithmeticError, ValueError) as error:
                losses.append(np.inf if isinstance(error, OverflowError) else np.nan)
        return losses

    def compute_gradient(self) -> Array:
        """Return the gradient of the mean training loss with respect to `parameters`."""
        (group,) = self.train_objective.groups
        row_count = self.train_objective.row_count
        workload = Workload(row_count, _EXPECTED_EPOCHS)
        result = group.function.backward(
            *group.arrays, 1 / row_count, workload, None, self.parameters
        )
        return result.gradient[self.parameters.storage_indices]

    def train(self, epochs: int) -> None:
        """Train from the current weights, including edits, and discard any later checkpoints."""
        timeline = self.timeline
        history = timeline.history
        program = None if self.is_modified() else self._program
        timeline.has_diverged = False
        timeline.checkpoints = [
            checkpoint for checkpoint in timeline.checkpoints if checkpoint.epoch < timeline.epoch
        ]
        del history.loss[timeline.epoch :]
        del history.val_loss[timeline.epoch :]
        self._save_checkpoint(program)

        last_epoch = timeline.epoch + epochs
        checkpoint_interval = 1 + epochs // MAX_CHECKPOINTS
        try:
            self._loop.reload_state()
            while timeline.epoch < last_epoch:
                self._train_epochs(min(last_epoch - timeline.epoch, checkpoint_interval))
                self._save_checkpoint(program)
        except ArithmeticError:  # A DivergenceError, or an overflow in the test loss.
            timeline.has_diverged = True

    def _train_epochs(self, epoch_count: int) -> None:
        history = self.timeline.history
        # The test loss is not recorded for an epoch that fails, or one without a test set.
        history.val_loss += [np.nan] * (len(history.loss) - len(history.val_loss))
        try:
            self._loop.train(history, epoch_count)
        finally:
            self.timeline.epoch = len(history.loss)

    def get_history(self) -> History:
        """Return the losses up to the current epoch. An epoch without a test loss has NaN."""
        history, epoch = self.timeline.history, self.timeline.epoch
        val_loss = (history.val_loss + [np.nan] * epoch)[:epoch]
        if not self.settings.has_test_set:
            val_loss = []
        return replace(history, loss=history.loss[:epoch], val_loss=val_loss)

    def is_modified(self) -> bool:
        """Return whether the generated program would fail to reproduce the current weights."""
        timeline = self.timeline
        checkpoint = self._find_checkpoint(timeline.epoch)
        if checkpoint.program is None or checkpoint.epoch != timeline.epoch:
            return True
        # The initial weights are the same under every program that shares this timeline.
        if checkpoint.epoch > 0 and checkpoint.program != self._program:
            return True
        if self.model._describe_architecture() != timeline.architecture:
            return True
        return not np.array_equal(checkpoint.weights, self.parameters.read_in_order())

    def restore_checkpoint(self, epoch: int) -> None:
        """Restore the last checkpoint at or before `epoch`."""
        checkpoint = self._find_checkpoint(epoch)
        self.parameters.write_in_order(checkpoint.weights)
        self._restore_optimizer(checkpoint)
        self.timeline.epoch = checkpoint.epoch
        self.timeline.has_diverged = False

    def _find_checkpoint(self, epoch: int) -> Checkpoint:
        return [saved for saved in self.timeline.checkpoints if saved.epoch <= epoch][-1]

    def _save_checkpoint(self, program: Program | None) -> None:
        checkpoints = self.timeline.checkpoints
        if len(checkpoints) >= MAX_CHECKPOINTS:
            # Evicting the one with the closest neighbours keeps them spread over the whole run.
            evicted_index = min(
                range(1, len(checkpoints) - 1),
                key=lambda index: checkpoints[index + 1].epoch - checkpoints[index - 1].epoch,
            )
            del checkpoints[evicted_index]
        checkpoints.append(
            Checkpoint(
                epoch=self.timeline.epoch,
                weights=self.parameters.read_in_order(),
                optimizer_state=self.optimizer.state_dict(),
                optimizer_name=self.settings.optimiser,
                losses=self.compute_losses(),
                program=program,
            )
        )
