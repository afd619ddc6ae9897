"""Batched evaluation of a model: the implementation of `Module.predict`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import (
    Array,
    annotate_errors_with_row,
    as_float_array,
    flatten_rows,
    group_rows_by_shape,
)
from micrograd_fr._utils.nested_list import flatten_list, get_shape, unflatten_list
from micrograd_fr.compiler import EMPTY_ARRAY, Workload

from .training_mode import ModeOverride
lazy from .module import Module  # only for annotations: module.py imports this file


class InferenceFunction(NamedTuple):
    """The TracedFunction that evaluates a model on one example, in evaluation mode.

    Attributes:
        shape: The shape of one example.
        dependencies: Empty, because the model is the only user object that it calls.
    """

    shape: tuple[int, ...]
    dependencies: tuple[()] = ()

    def __call__(
        self, model: Module, xs: list[Any], targets: object
    ) -> tuple[list[Any], tuple[int, ...]]:
        """Return the flattened outputs for the flattened example `xs`, and their shape."""
        with ModeOverride(training=False):
            outputs = model(unflatten_list(xs, self.shape))
        return flatten_list(outputs), get_shape(outputs) or (1,)


class _RowGroup:
    """The rows of `X` that have one shape, and the function that evaluates them."""

    def __init__(
        self, model: Module, rows: ArrayLike, row_indices: Sequence[int], group_count: int
    ) -> None:
        inputs = as_float_array(rows, "X", row_indices)
        self.inputs = flatten_rows(inputs)
        self.row_indices = row_indices or range(len(inputs))
        traced_function = InferenceFunction(inputs.shape[1:])
        self.function = model._get_compiled_function(traced_function, traced_function, group_count)

    def evaluate(self, compiled: bool | None, start: int = 0, stop: int | None = None) -> Array:
        """Return the outputs of the rows from `start` to `stop`."""
        inputs = self.inputs[start:stop]
        outputs = self.function.forward(
            inputs,
            EMPTY_ARRAY,
            Workload(len(inputs)),
            compiled,
            lambda index: annotate_errors_with_row(self.row_indices[start + index]),
        )
        return outputs.reshape(len(inputs), *self.function.output_structure)


def predict(model: Module, X: ArrayLike, compiled: bool | None) -> Array | list[Array]:
    """Evaluate `model` on every row of `X`, with one trace per row shape. See `Module.predict`."""
    partition = group_rows_by_shape(model._align_columns(X))
    groups = [_RowGroup(model, rows, indices, len(partition)) for indices, (rows,) in partition]
    if len(groups) == 1:
        return groups[0].evaluate(compiled)
    locations = sorted(
        (row_index, index, group)
        for group in groups
        for index, row_index in enumerate(group.row_indices)
    )
    outputs = [groups[0].evaluate(compiled, 0, 1)[0]]
    if groups[0].function.program is None:  # The model may have effects, so the order matters.
        outputs += [group.evaluate(compiled, i, i + 1)[0] for _, i, group in locations[1:]]
    else:
        outputs_by_group = {group: group.evaluate(compiled) for group in groups}
        outputs = [outputs_by_group[group][index] for _, index, group in locations]
    return np.array(outputs) if len({output.shape for output in outputs}) == 1 else outputs
