"""The mean loss at many points of weight space, for `plot.landscape`."""

from collections.abc import Iterable

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.engine import Value
from micrograd_fr.parameters import ParameterList

from .objective import ShapeGroup


def compute_mean_losses(
    examples: ShapeGroup, parameters: Iterable[Value], points: Iterable[Array], point_count: int
) -> Array:
    """Compute the mean loss at each point, then restore the parameters.

    Args:
        examples: The model, the loss and the data.
        parameters: The parameters to vary.
        points: Arrays with one element for each of `parameters`.
        point_count: The length of `points`, from which a back end is chosen.

    Returns:
        The mean loss at each point, or NaN where the loss is undefined.
    """
    weights = ParameterList(parameters)
    original_weights = weights.read_in_order()
    mean_losses = []
    try:
        for point in points:
            weights.write_in_order(point)
            try:
                loss_sum = examples.compute_total_loss(compiled=None, passes=point_count)
            except ArithmeticError, ValueError:
                loss_sum = np.nan
            mean_losses.append(loss_sum / len(examples.X))
    finally:
        weights.write_in_order(original_weights)
    return np.array(mean_losses)
