"""Generation of the Python program for the Playground's settings.

The session executes these lines, so the code that the user sees cannot differ from what runs.
"""

import json
import pprint
import re
from typing import NamedTuple

import numpy as np

from micrograd_fr import losses, nn

from .network_layout import find_bias_names
from .settings import DATASETS, AddedPoint, Settings
from .task import Task, UserInputs

OPTIMIZER_TEMPLATES = {
    "SGD": "optim.SGD(network.parameters(), lr={lr!r})",
    "momentum": "optim.SGD(network.parameters(), lr={lr!r}, momentum=0.9)",
    "Adam": "optim.Adam(network.parameters(), lr={lr!r})",
}
_COPY_USER_MODEL = "network = copy.deepcopy(your_model)"


class SetupCode(NamedTuple):
    """The lines that set up training, in sections so that a session can skip `model`."""

    data: list[str]
    model: list[str]
    loss: list[str]
    optimizer: list[str]

    def format_program(self, settings: Settings, epochs: int, was_modified: bool) -> str:
        """Return a complete program: the imports, these sections and a call to `fit`.

        Args:
            settings: The settings that this code was generated from.
            epochs: The number of epochs to train for.
            was_modified: Whether to warn that the program does not reproduce the displayed run.
        """
        header = [
            "import numpy as np",
            "import micrograd_fr as mg",
            "from micrograd_fr import datasets, losses, nn, optim",
        ]
        if _COPY_USER_MODEL in self.model:
            header.insert(0, "import copy")
        user_names = dict.fromkeys(re.findall(r"your_\w+", str(self)))
        if user_names:
            header += ["", f"# First set {', '.join(user_names)} to the Playground's arguments."]

        training = list(self.optimizer)
        if was_modified:
            training.append(
                "# The displayed run was modified. This code restarts with the current settings."
            )
        training += [
            "history = mg.fit(",
            "    network, X_train, t_train, loss=objective, optimizer=optimizer,",
            f"    epochs={epochs}, batch_size={settings.batch_size}, seed={settings.seed},",
        ]
        if settings.has_test_set:
            training.append("    validation=(X_test, t_test),")
        training.append(")")
        sections = [header, self.data, self.model, self.loss, training]
        return "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def generate_setup_code(
    settings: Settings, added_points: list[AddedPoint], user_inputs: UserInputs, task: Task
) -> SetupCode:
    """Generate the code that defines the data, `network`, `loss`, `objective` and `optimizer`."""
    rescales_output = settings.uses_own_data and user_inputs.model is None and not task.classes
    if user_inputs.model is None:
        model_code = _generate_model_code(settings, task, rescales_output)
    else:
        model_code = [_COPY_USER_MODEL]
    optimizer = OPTIMIZER_TEMPLATES[settings.optimiser].format(lr=settings.lr)
    return SetupCode(
        data=_generate_data_code(settings, added_points, task),
        model=model_code,
        loss=_generate_loss_code(settings, task, user_inputs.model, rescales_output),
        optimizer=[f"optimizer = {optimizer}"],
    )


def _generate_data_code(
    settings: Settings, added_points: list[AddedPoint], task: Task
) -> list[str]:
    noise = settings.effective_noise
    seed = settings.data_seed
    if settings.uses_own_data:
        lines = ["points, labels = np.array(your_X, dtype=float), np.squeeze(np.array(your_t))"]
        if noise:
            lines.append(f"jitter = np.random.default_rng({seed}).normal(size=points.shape)")
            lines.append(f"points += {noise!r} * points.std(axis=0) * jitter")
    else:
        keywords = DATASETS[settings.data].arguments | {"noise": noise, "seed": seed}
        arguments = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
        lines = [f"points, labels = datasets.{settings.data}({arguments})"]
    if task.classes != task.targets and np.ndim(task.targets) == 1:
        lines.append(
            f"labels = np.array({task.targets})[np.unique(labels, return_inverse=True)[1]]"
        )
    if settings.has_test_set:
        lines.append(
            "X_train, X_test, t_train, t_test = "
            f"datasets.split(points, labels, {settings.test_share!r}, seed={seed})"
        )
    else:
        lines.append("X_train, t_train = points, labels")
    if added_points:
        rows = [[point.x1, point.x2] for point in added_points]
        targets = [task.targets[point.class_index] for point in added_points]
        lines.append(f"X_train = np.concatenate([X_train, {rows}])")
        lines.append(f"t_train = np.concatenate([t_train, {targets}])")
    return lines


def _generate_model_code(settings: Settings, task: Task, rescales_output: bool) -> list[str]:
    modules = []
    if settings.uses_own_data:
        modules.append("nn.Standardise(your_X)")
    if settings.features != ["x1", "x2"]:
        modules.append(f"nn.Features({', '.join(map(json.dumps, settings.features))})")
    modules.append(
        f"nn.MLP({len(settings.features)}, {[*settings.layers, task.output_count]}, "
        f"activation={_format_activation(settings.activation)}, "
        f"output={_format_activation(task.output_activation)}, seed={settings.seed})"
    )
    if rescales_output:
        modules.append("nn.Rescale(labels.mean(), labels.std())")
    if len(modules) == 1:
        return [f"network = {modules[0]}"]
    return ["network = nn.Sequential(", *(f"    {module}," for module in modules), ")"]


def _format_activation(name: str | None) -> str:
    return "None" if name in (None, "linear") else f"mg.{name}"


def _generate_loss_code(
    settings: Settings, task: Task, user_model: nn.Module | None, rescales_output: bool
) -> list[str]:
    name = getattr(task.loss, "__name__", "")
    is_built_in = getattr(losses, name, None) is task.loss
    lines = [f"loss = losses.{name}" if is_built_in else "loss = your_loss"]
    if not rescales_output and settings.penalty == "none":
        return [*lines, "objective = loss"]

    expression = "loss(prediction, target)"
    if rescales_output:
        lines.append("variance = float(labels.var())  # makes lr independent of the labels' units")
        expression += " / variance"
    if settings.penalty != "none":
        condition = '"bias" not in name'
        if user_model is not None:
            lines.append(f"biases = {pprint.pformat(find_bias_names(user_model), compact=True)}")
            condition = "name not in biases"
        lines.append(f"weights = [w for name, w in network.named_parameters() if {condition}]")
        term = "abs(w)" if settings.penalty == "L1" else "w * w / 2"
        expression += f" + {settings.penalty_rate!r} * mg.total([{term} for w in weights])"
    return [*lines, "def objective(prediction, target):", f"    return {expression}"]
