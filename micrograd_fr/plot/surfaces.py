"""The surfaces of `plot.landscape`: a function of two numbers, or a plane in weight space."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array, as_float_array
from micrograd_fr.engine import Value
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.tracing import ArgumentScope
from micrograd_fr.nn import Module
from micrograd_fr.parameters.parameter_list import as_parameter_list
from micrograd_fr.training.loss_landscape import compute_mean_losses
from micrograd_fr.training.objective import Loss, ShapeGroup
from micrograd_fr.training.weight_copy import copy_with_own_weights

from .arguments import read_numbers


class Surface(NamedTuple):
    """A function of a vector, and the plane on which to plot it.

    Attributes:
        evaluate: From the plane's basis and points to heights, which are NaN where undefined.
        center: The vector that the plane passes through.
        basis: Two vectors that span the plane, or None to fit them to the trajectories.
        origin: The coordinates of `center` in the plot.
        axis_labels: The names of the two coordinates.
        height_label: The name of the height, in English.
    """

    evaluate: Callable[[Array, Array], Array]
    center: Array
    basis: Array | None
    origin: Array
    axis_labels: Sequence[str]
    height_label: str

    def matches(self, other: Surface) -> bool:
        """Return whether both have the same plane directions, and equal heights at two points."""
        if self.center.shape != other.center.shape or not np.array_equal(self.basis, other.basis):  # type: ignore[arg-type]
            return False
        offset = np.random.default_rng(0).uniform(0.1, 0.5, len(self.center))
        basis = np.array([offset, self.center - other.center])
        heights = self.evaluate(basis, np.array([[0.0, 0.0], [1.0, 0.0]]))
        other_heights = other.evaluate(basis, np.array([[0.0, 1.0], [1.0, 1.0]]))
        return np.allclose(heights, other_heights, equal_nan=True)


def build_function_surface(f: Callable[[Any, Any], Any]) -> Surface:
    """Return the surface of `f(x, y)`, centered on (0, 0)."""

    def call(x: float, y: float) -> Any:
        try:
            return f(x, y)
        except AttributeError:  # `f` calls a method of Value, such as x.tanh().
            leaves = Value(x), Value(y)
            with ArgumentScope(leaves):
                return f(*leaves)

    @np.errstate(all="ignore")
    def evaluate(basis: Array, points: Array) -> Array:
        heights = np.full(len(points), np.nan)
        for index, (x, y) in enumerate((points @ basis).tolist()):
            with suppress(ArithmeticError, ValueError):
                height = read_data(call(x, y))
                heights[index] = np.nan if isinstance(height, complex) else height
        return heights

    return Surface(evaluate, np.zeros(2), np.eye(2), np.zeros(2), ["x", "y"], "f(x, y)")


def build_model_surface(
    model: Module,
    X: ArrayLike,
    t: ArrayLike,
    loss: Loss,
    weights: Sequence[Value | str] | None,
    directions: ArrayLike | None,
) -> Surface:
    """Return the mean loss around the model's current weights. See `plot.landscape`."""
    parameters = as_parameter_list(model.parameters())
    center = parameters.read_in_order()
    axis_labels = ["direction 1", "direction 2"]
    origin = np.zeros(2)
    if weights is not None:
        candidates = getattr(weights, "flat", weights)
        indices = [_find_parameter_index(weight, parameters) for weight in candidates]
        directions = [np.arange(len(center)) == index for index in indices]
        axis_labels = [parameters[index].label or f"w[{index}]" for index in indices]
        origin = center[indices]
    basis = None if directions is None else as_float_array(read_numbers(directions), "directions")
    is_plane = basis is None or (
        basis.shape == (2, len(center)) and np.linalg.matrix_rank(basis) == 2
    )
    if not is_plane or len(center) < 2:
        raise ValueError(
            "plot.landscape needs two different weights, or two linearly independent directions "
            f"of {len(center)} elements each."
        )

    model, loss = copy_with_own_weights((model, loss), parameters.scalars)
    examples = ShapeGroup(model, loss, read_numbers(X), read_numbers(t))

    def evaluate(basis: Array, points: Array) -> Array:
        weight_vectors = (center + point @ basis for point in points)
        return compute_mean_losses(examples, model.parameters(), weight_vectors, len(points))

    return Surface(evaluate, center, basis, origin, axis_labels, "loss")


def _find_parameter_index(weight: Value | str, parameters: Sequence[Value]) -> int:
    for index, parameter in enumerate(parameters):
        if parameter is weight or (isinstance(weight, str) and parameter.label == weight):
            return index
    raise ValueError(
        f"{weight!r} is not a parameter of model. Each of weights must be a parameter or its label."
    )
