"""The course's modules and losses: their usual names, and how to construct and check each."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from micrograd_fr import losses, nn
from micrograd_fr._utils.data_validation import Array
from micrograd_fr.functions import log_softmax
from micrograd_fr.modular import ModuleReport, check_loss, check_module

_BATCH_SIZE = 5
_OUTPUT_SHAPE = (_BATCH_SIZE, 3)


@dataclass(frozen=True)
class ModuleSpec:
    """How to check a class with `forward` and `backward_delta`.

    Attributes:
        reference: Builds the `like=` of the check from `arguments`. None leaves forward unchecked.
        arguments: The arguments of the constructor.
        input_shape: The shape of one example.
        aliases: Other names that students give the class.
    """

    reference: Callable[..., Any] | None
    arguments: tuple[object, ...] = ()
    input_shape: tuple[int, ...] = (4,)
    aliases: tuple[str, ...] = ()

    def run_check(self, cls: type[Any], lang: str) -> ModuleReport:
        """Construct `cls` and check it."""
        X = np.random.default_rng(0).normal(size=(_BATCH_SIZE, *self.input_shape))
        like = None if self.reference is None else self.reference(*self.arguments)
        return check_module(cls(*self.arguments), X, like=like, lang=lang)


@dataclass(frozen=True)
class LossSpec:
    """How to check a loss.

    Attributes:
        reference: The `like=` of the check.
        sample_batch: Returns the targets and the predictions.
        aliases: Other names that students give the class.
    """

    reference: Callable[..., Any]
    sample_batch: Callable[[np.random.Generator], tuple[Array, Array]]
    aliases: tuple[str, ...] = ()

    def run_check(self, cls: type[Any], lang: str) -> ModuleReport:
        """Construct `cls` and check it."""
        y, yhat = self.sample_batch(np.random.default_rng(0))
        return check_loss(cls(), y, yhat, like=self.reference, lang=lang)


def _sample_regression_batch(rng: np.random.Generator) -> tuple[Array, Array]:
    return rng.normal(size=_OUTPUT_SHAPE), rng.normal(size=_OUTPUT_SHAPE)


def _sample_one_hot_batch(rng: np.random.Generator, *, as_logits: bool) -> tuple[Array, Array]:
    targets = np.eye(_OUTPUT_SHAPE[1])[rng.integers(_OUTPUT_SHAPE[1], size=_BATCH_SIZE)]
    if as_logits:
        return targets, rng.normal(size=_OUTPUT_SHAPE)
    return targets, rng.dirichlet([4.0] * _OUTPUT_SHAPE[1], size=_BATCH_SIZE)


def _compute_cross_entropy(probabilities: Any, targets: Any) -> Any:
    return -sum(y * np.log(p) for p, y in zip(probabilities, targets))


_sample_logits = partial(_sample_one_hot_batch, as_logits=True)
_sample_probabilities = partial(_sample_one_hot_batch, as_logits=False)
_SIGNAL_SHAPE = (7, 2)

SPECS: dict[str, ModuleSpec | LossSpec] = {
    "Linear": ModuleSpec(nn.Linear, (4, 3), aliases=("Lineaire", "Dense")),
    "TanH": ModuleSpec(nn.Tanh),
    "Sigmoid": ModuleSpec(nn.Sigmoid, aliases=("Sigmoide",)),
    "ReLU": ModuleSpec(nn.ReLU),
    "Softmax": ModuleSpec(nn.Softmax),
    "LogSoftmax": ModuleSpec(lambda: log_softmax),
    "Conv1D": ModuleSpec(nn.Conv1D, (3, 2, 4, 2), _SIGNAL_SHAPE),
    "MaxPool1D": ModuleSpec(nn.MaxPool1D, (3, 2), _SIGNAL_SHAPE),
    "AvgPool1D": ModuleSpec(nn.AvgPool1D, (3, 2), _SIGNAL_SHAPE),
    "Flatten": ModuleSpec(nn.Flatten, (), _SIGNAL_SHAPE),
    "MSELoss": LossSpec(losses.squared_error, _sample_regression_batch, ("MSE",)),
    "BCELoss": LossSpec(
        losses.binary_cross_entropy, _sample_probabilities, ("BCE", "BinaryCrossEntropy")
    ),
    "CELoss": LossSpec(_compute_cross_entropy, _sample_probabilities, ("CE",)),
    "CrossEntropyLoss": LossSpec(
        losses.cross_entropy, _sample_logits, ("CrossEntropy", "CELogSoftmax")
    ),
}


def normalize_class_name(name: str) -> str:
    """Return `name` without case, accents, underscores or the word "module": "maxpool1d"."""
    letters = filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())
    return "".join(letters).removeprefix("module").removesuffix("module")


def find_spec(name: str) -> ModuleSpec | LossSpec | None:
    """Return the specification of the course's module called `name`, or None."""
    for spec_name, spec in SPECS.items():
        if normalize_class_name(name) in map(normalize_class_name, (spec_name, *spec.aliases)):
            return spec
    return None
