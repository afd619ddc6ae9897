"""Fixed transformations of a model's inputs and outputs."""

from collections.abc import Callable
from typing import Any

from micrograd_fr.engine.coercion import as_float
from micrograd_fr.functions import sin

from .layers import raise_input_shape_error
from .module import Module

FEATURES: dict[str, Callable[[Any, Any], Any]] = {
    "x1": lambda x1, x2: x1,
    "x2": lambda x1, x2: x2,
    "x1^2": lambda x1, x2: x1 * x1,
    "x2^2": lambda x1, x2: x2 * x2,
    "x1*x2": lambda x1, x2: x1 * x2,
    "sin(3*x1)": lambda x1, x2: sin(3 * x1),  # about one period over [−1, 1]
    "sin(3*x2)": lambda x1, x2: sin(3 * x2),
}


class Features(Module):
    """Computes the Playground's input features from an example (x1, x2).

    Args:
        *names: The features to output, in order, from "x1", "x2", "x1^2", "x2^2", "x1*x2",
            "sin(3*x1)" and "sin(3*x2)".

    Raises:
        ValueError: If `names` is empty, or has a duplicate or an unknown name.
    """

    def __init__(self, *names: str) -> None:
        unique_names = set(names)
        if not names or len(unique_names) < len(names) or not unique_names <= FEATURES.keys():
            raise ValueError(
                f"names must be one or more of {', '.join(FEATURES)}, without duplicates; "
                f"got {names}."
            )
        self.names = names

    def forward(self, xs: list[Any]) -> list[Any]:
        if len(xs) != 2:
            raise_input_shape_error(self, 2, xs)
        return [FEATURES[name](*xs) for name in self.names]

    def _format_settings(self) -> str:
        return ", ".join(self.names)


class Rescale(Module):
    """Computes shift + scale · x. As the last module, it converts outputs to the targets' units.

    Args:
        shift: The constant offset.
        scale: The constant factor.
    """

    def __init__(self, shift: float, scale: float) -> None:
        self.shift = as_float(shift)
        self.scale = as_float(scale)

    def forward(self, xs: list[Any]) -> list[Any]:
        return [self.shift + self.scale * x for x in xs]

    def _format_settings(self) -> str:
        return f"{self.shift!r}, {self.scale!r}"
