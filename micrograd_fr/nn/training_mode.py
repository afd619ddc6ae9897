"""The training or evaluation mode, and the random numbers of Dropout and Noise.

`fit` and `predict` override the mode through a context variable, so they never write
to the model.
"""

from contextvars import ContextVar
from typing import Self

from micrograd_fr._utils.rng import noise_rng
from micrograd_fr.engine.rules import uniform
from micrograd_fr.engine.value import Scalar

_active_override: ContextVar[ModeOverride | None] = ContextVar("mode", default=None)

DRAWS_PER_EXAMPLE = 2**22  # the stride between the RNG keys of consecutive examples


class ModeOverride:
    """A context manager that sets the mode of every module while one example is evaluated.

    Args:
        training: The value of `module.training` inside the block. None keeps the current one.
        key: The example's RNG key. Random numbers are a pure function of the key and a counter,
            so they can be compiled. None uses the package's shared generator.

    Attributes:
        was_read: Whether any module has read `training` inside the block.
    """

    __slots__ = ("_token", "draw_count", "key", "training", "was_read")

    def __init__(self, training: bool | None, key: Scalar | None = None) -> None:
        self.training = training
        self.key = key
        self.draw_count = 0
        self.was_read = False

    def __enter__(self) -> Self:
        outer = _active_override.get()
        if self.training is None and outer is not None:
            self.training = outer.training
        self._token = _active_override.set(self)
        return self

    def __exit__(self, *exc_info: object) -> None:
        _active_override.reset(self._token)


class TrainingFlag:
    """The descriptor of `module.training`. A ModeOverride takes precedence over `train()`."""

    def __get__(self, module: object, owner: type | None = None) -> bool:
        override = _active_override.get()
        if override is None or override.training is None:
            return bool(getattr(module, "_training", True))
        override.was_read = True
        return override.training


def sample_uniform() -> Scalar:
    """Return a random number in [0, 1). In a trace it is a Value that depends on the RNG key."""
    override = _active_override.get()
    if override is None or override.key is None:
        return noise_rng.uniform(0, 1)  # Unlike random(), this is Python code, which is observed.
    override.draw_count += 1
    return uniform(override.key, override.draw_count)
