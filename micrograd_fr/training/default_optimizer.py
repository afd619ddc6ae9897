"""The optimizer that `fit` uses when it is given none."""

from collections.abc import Sequence
from math import sqrt
from typing import Any

from micrograd_fr.nn import Dropout, Module, Noise
from micrograd_fr.optim import Adam, Optimizer, Rprop

from .eager_trainer import Schedule
from .scaling import DataScales

ADAM_BETAS = (0.9, 0.99)  # Forget the large gradients of the first steps sooner than 0.999 does.


class RelativeAdam(Adam):
    """Adam with each step multiplied by |weight| + 0.1, as in Adafactor (Shazeer and Stern, 2018).

    A weight can then grow or shrink geometrically, to the size that an unscaled column needs.
    """

    @staticmethod
    def update(
        weight: Any, grad: Any, moment1: Any, moment2: Any, step: float, settings: Sequence[float]
    ) -> tuple[Any, Any, Any]:
        change, moment1, moment2 = Adam.update(0 * weight, grad, moment1, moment2, step, settings)
        return weight + change * (abs(weight) + 0.1), moment1, moment2


def build_default_optimizer(
    model: Module,
    scales: DataScales,
    is_full_batch: bool,
    schedule: Schedule | None,
    step_count: int,
) -> tuple[Optimizer, Schedule | None]:
    """Select an optimizer that needs no tuning for these data.

    Args:
        model: The module to train.
        scales: The scales of the training data.
        is_full_batch: Whether each step uses all the rows.
        schedule: The user's schedule, or None.
        step_count: The number of steps in the run.

    Returns:
        The optimizer, and the schedule to use with it.

    Raises:
        ValueError: If that optimizer cannot learn data of this scale.
    """
    parameters = model.parameters()
    # Rprop reads noise in the gradient as a change of sign, and uses lr for its first step only.
    is_deterministic = is_full_batch and not any(map(_adds_noise, model.iter_modules()))
    is_unit_scale = scales.is_unit_scale()
    # On separable classes, Rprop's weights keep growing as the gradient vanishes, and so overfit.
    uses_rprop = is_deterministic and schedule is None and not (scales.has_labels and is_unit_scale)
    if step_count:
        scales.check_learnable(uses_rprop)
    if uses_rprop:
        max_step_size = max(1.0, scales.estimate_weight_magnitude() / 10)
        return Rprop(parameters, lr=0.01, step_sizes=(1e-24, max_step_size)), None

    schedule = schedule or make_linear_decay(step_count)
    if is_unit_scale:
        # A short run needs larger steps to reach a minimum, and a long one gains from smaller ones.
        lr = min(0.05, 1 / sqrt(max(1, step_count)))
        return Adam(parameters, lr, betas=ADAM_BETAS), schedule
    return RelativeAdam(parameters, lr=0.1, betas=ADAM_BETAS), schedule


def make_linear_decay(step_count: int) -> Schedule:
    """Return a schedule that falls from 1 to 0, so that the last steps average out the noise."""
    return lambda step: 1 - step / max(1, step_count)


def _adds_noise(module: Module) -> bool:
    if isinstance(module, Dropout):
        return module.p > 0
    return isinstance(module, Noise) and module.sigma > 0
