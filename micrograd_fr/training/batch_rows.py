"""The record on a `mean_loss` node, from which a drawing rebuilds the graph of one row."""

import math
import weakref
from collections.abc import Callable
from typing import Any

from micrograd_fr.compiler.eager_fallback import BackwardResult
from micrograd_fr.engine.value import Value
from micrograd_fr.nn import Module

from .objective import Objective

_RELATIVE_TOLERANCE = 1e-9  # compiled code and eager code round differently
_ABSOLUTE_TOLERANCE = 1e-12


class BatchRows:
    """The arguments and the results of one call of `mean_loss`.

    Args:
        model: The model. A Module is held weakly, because it may store its own loss.
        arguments: The other arguments of the Objective.
        base_key: The RNG key of the batch, so that dropout draws the same masks again.
        results: One result for each shape group, or one for each row.
    """

    def __init__(
        self, model: Any, arguments: tuple[Any, ...], base_key: int, results: list[BackwardResult]
    ) -> None:
        self._get_model: Callable[[], Any] = (
            weakref.ref(model) if isinstance(model, Module) else lambda: model
        )
        self._arguments = arguments
        self._base_key = base_key
        self._outputs = [result.outputs for result in results]

    @property
    def row_count(self) -> int:
        return sum(map(len, self._outputs))

    def build_loss(self, row_index: int) -> Value:
        """Evaluate one row again, and return the graph of its loss.

        Raises:
            ValueError: If the model no longer exists, or no longer gives the same loss.
        """
        model = self._get_model()
        if model is None:
            raise ValueError(
                "The model of this mean_loss no longer exists, so no row can be evaluated again. "
                "Keep the model in a variable."
            )
        objective = Objective(model, *self._arguments)
        objective.set_rng_keys(self._base_key)
        loss = objective.build_loss(row_index)
        losses = [loss for outputs in self._outputs for loss in outputs.ravel().tolist()]
        row_indices = [index for group in objective.groups for index in group.row_indices]
        is_in_row_order = len(self._outputs) == objective.row_count
        expected = losses[row_index if is_in_row_order else row_indices.index(row_index)]
        if not math.isclose(
            loss.data, expected, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE
        ):
            raise ValueError(
                f"Row {row_index} had the loss {expected:g} in this mean_loss, but now has "
                f"{loss.data:g}: the model or the data have changed. Call mean_loss again, and "
                "draw it before the update."
            )
        return loss

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()  # a copy of the node has its own weights, which the model does not use
