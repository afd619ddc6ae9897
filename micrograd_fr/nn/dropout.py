"""Stochastic regularizers. In evaluation mode they return their input unchanged."""

import math
from typing import Any

from micrograd_fr.engine.coercion import as_float
from micrograd_fr.engine.origin import record_outputs
from micrograd_fr.engine.value import Scalar
from micrograd_fr.functions import cos, greater, log1p, sqrt

from .sequential import Elementwise
from .training_mode import sample_uniform


class Dropout(Elementwise):
    """Zeroes random elements in training mode, and divides the rest by 1 − p to keep the mean.

    Args:
        p: The probability that an element is zeroed.

    Raises:
        ValueError: If `p` is not in [0, 1).
    """

    def __init__(self, p: float = 0.5) -> None:
        self.p = as_float(p)
        if not 0 <= self.p < 1:
            raise ValueError(
                f"p, the probability of dropping an input, must be in [0, 1); got {p}."
            )

    def forward(self, xs: list[Any]) -> list[Any]:
        if self.training and self.p > 0:
            record_outputs(xs, object())  # so that no neuron's activation extends past them
            return super().forward(xs)
        return xs

    def apply(self, x: Scalar) -> Scalar:
        mask = greater(sample_uniform(), self.p)
        return x * (mask * (1 / (1 - self.p)))

    def _format_title(self) -> str:
        return f"Dropout({self.p:g})"


class Noise(Elementwise):
    """Adds Gaussian noise to each element in training mode.

    Args:
        sigma: The standard deviation of the noise.

    Raises:
        ValueError: If `sigma` is negative or infinite.
    """

    def __init__(self, sigma: float) -> None:
        self.sigma = as_float(sigma)
        if not 0 <= self.sigma < math.inf:
            raise ValueError(
                f"sigma, the standard deviation, must be finite and at least 0; got {sigma}."
            )

    def forward(self, xs: list[Any]) -> list[Any]:
        if self.training and self.sigma > 0:
            record_outputs(xs, object())  # so that no neuron's activation extends past them
            return super().forward(xs)
        return xs

    def apply(self, x: Scalar) -> Scalar:
        # The Box-Muller transform turns two uniform samples into a Gaussian one.
        radius = sqrt(-2 * log1p(-sample_uniform()))
        return x + self.sigma * radius * cos(2 * math.pi * sample_uniform())

    def _format_title(self) -> str:
        return f"Noise({self.sigma:g})"
