"""The function that training minimizes: a loss, applied to a model's outputs on a data set."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from micrograd_fr._utils.data_validation import (
    Array,
    annotate_errors_with_row,
    as_examples,
    flatten_rows,
    group_rows_by_shape,
)
from micrograd_fr.compiler import CompiledFunction, Workload, get_function_key
from micrograd_fr.compiler.cache import get_callable_cache
from micrograd_fr.engine import Value
from micrograd_fr.engine.tracing import ArgumentScope
from micrograd_fr.nn import Module
from micrograd_fr.nn.training_mode import DRAWS_PER_EXAMPLE

from .example_loss import ExampleFormat, ExampleLoss
from .example_loss import Loss as Loss

type IndexArray = NDArray[np.intp]
type KeyArray = NDArray[np.int64]
type RowIndices = Sequence[int] | IndexArray

RNG_KEY_BITS = 52  # Keys are stored in T as float64, which holds integers exactly up to 2**53.


class ObjectiveOptions(NamedTuple):
    """How an objective runs the model, and how its errors name the data."""

    argument_names: tuple[str, str] = ("X", "t")
    """The names of the inputs and the targets in error messages."""
    training: bool | None = False
    """The value of `model.training` while the loss is computed; None leaves the model's own."""
    sample_weights: Array | None = None
    """A factor on the loss of each row."""


_DEFAULT_OPTIONS = ObjectiveOptions()


class ShapeGroup:
    """Validated examples of one shape, and the compiled function that gives the loss of each.

    Methods take indices within the group. `row_indices` maps them to rows of the whole data set.

    Args:
        model: The module, or any other callable, that maps an input to a prediction.
        loss: A function of `(prediction, target)`.
        X: The inputs, one example per row.
        t: The targets, one per row.
        options: The mode, the sample weights and the argument names.
        row_indices: The index of each row in the whole data set; empty if `X` is all of it.
        group_count: The number of shapes in the data set, which sizes the compilation cache.

    Attributes:
        arrays: The 2-D arrays X and T, whose rows are the arguments of `example_loss`.
        evaluated_losses: Losses that `build_loss` returns instead of evaluating their rows again.

    Raises:
        TypeError: If `model` or `loss` is not callable.
        ValueError: If `X` or `t` is invalid.
    """

    def __init__(
        self,
        model: Any,
        loss: Loss,
        X: ArrayLike,
        t: ArrayLike,
        options: ObjectiveOptions = _DEFAULT_OPTIONS,
        row_indices: Sequence[int] = (),
        group_count: int = 1,
    ) -> None:
        is_module = isinstance(model, Module)
        if not is_module and (isinstance(model, type) or not callable(model)):
            raise TypeError(f"model must be an nn.Module or a function, got {model!r:.60}.")
        if not callable(loss):
            raise TypeError(f"loss must be a function such as losses.squared_error, got {loss!r}.")
        self.model = model
        self.loss = loss
        self.target_name = options.argument_names[1]
        inputs = model._align_columns(X) if is_module else X
        self.X, self.t = as_examples(inputs, t, options.argument_names, row_indices)
        self.row_indices = row_indices or range(len(self.X))
        self.arrays = flatten_rows(self.X), self._build_target_array(options.sample_weights)
        # A function receives a number from a flat X. A module's forward always takes a list.
        self.shapes = self.X.shape[1:] if is_module or np.ndim(X) > 1 else (), self.t.shape[1:]
        self.sample: Any = None  # See preconditions.get_sample_analysis.
        self.evaluated_losses: dict[int, Value] = {}

        example_format = ExampleFormat(
            *self.shapes,
            np.asarray(t).dtype.kind in "iu",
            options.sample_weights is not None,
            options.training,
        )
        example_loss = ExampleLoss(loss, example_format, None if is_module else model)
        key = get_function_key(loss), example_format
        self.function: CompiledFunction
        if is_module:
            # A loop that alternates train() and eval() keeps one trace for each.
            mode = options.training is None and model.training
            self.function = model._get_compiled_function((key, mode), example_loss, group_count)
        else:
            self.function = get_callable_cache(model).get(None, key, example_loss, group_count)
        self.example_loss: ExampleLoss = self.function.traced_function  # type: ignore[assignment]

    def _build_target_array(self, sample_weights: Array | None) -> Array:
        """Return T: the flattened targets, with columns for the sample weight and the RNG key."""
        targets = flatten_rows(self.t)
        row_count, size = targets.shape
        T = np.zeros((row_count, size + (sample_weights is not None) + 1))
        T[:, :size] = targets
        if sample_weights is not None:
            T[:, size] = sample_weights[self.row_indices]
        return T

    def may_draw_random_numbers(self, on_new_paths: bool = True) -> bool:
        """Return whether the RNG keys must be set, for the traced paths or for new ones."""
        program = self.function.program
        if program is None or (on_new_paths and program.trace.path_masks):
            return True
        return program.trace.reads_last_input

    def annotate_row(self, index: int) -> AbstractContextManager[object]:
        """Return a context manager that names example `index` in errors."""
        return annotate_errors_with_row(self.row_indices[index])

    def set_rng_keys(self, base_key: int) -> None:
        """Derive each example's RNG key from `base_key` and its row index."""
        if isinstance(self.row_indices, range):
            row_indices = np.arange(len(self.row_indices))  # Faster than converting the range.
        else:
            row_indices = np.array(self.row_indices)
        self.arrays[1][:, -1] = row_indices * DRAWS_PER_EXAMPLE + base_key

    def get_target(self, index: int) -> Any:
        """Return the target of example `index`, as a number or a nested list."""
        return self.example_loss.extract_target(self.arrays[1][index].tolist())

    def build_loss(self, index: int) -> Value:
        """Build the graph of the loss of example `index`, and return its root."""
        if index in self.evaluated_losses:
            return self.evaluated_losses.pop(index)
        xs = list(map(Value, self.arrays[0][index].tolist()))
        with ArgumentScope(xs):
            outputs, _ = self.example_loss(self.model, xs[:], self.arrays[1][index].tolist())
        return outputs[0]

    def compute_total_loss(self, compiled: bool | None, passes: float = 1) -> float:
        """Return the sum of the examples' losses.

        Args:
            compiled: True or False to force compiled or eager execution; None to choose.
            passes: The expected number of such calls, from which a back end is chosen.
        """
        self.function.revalidate()
        workload = Workload(len(self.X), passes)
        losses = self.function.forward(*self.arrays, workload, compiled, self.annotate_row)
        return sum(losses.ravel().tolist())


class Objective:
    """The mean loss over a data set, with one ShapeGroup for each row shape. Most data have one.

    Args:
        model: The module, or any other callable, that maps an input to a prediction.
        loss: A function of `(prediction, target)`.
        X: The inputs, one example per row. Rows may differ in length.
        t: The targets, one per row.
        options: The mode, the sample weights and the argument names.

    Attributes:
        groups: The shape groups.
        row_count: The number of rows.
    """

    def __init__(
        self,
        model: Module | Callable[[Any], Any],
        loss: Loss,
        X: ArrayLike,
        t: ArrayLike,
        options: ObjectiveOptions = _DEFAULT_OPTIONS,
    ) -> None:
        groups = group_rows_by_shape(X, t)
        self.groups = [
            ShapeGroup(model, loss, inputs, targets, options, row_indices, len(groups))
            for row_indices, (inputs, targets) in groups
        ]
        self.row_count = sum([len(group.X) for group in self.groups])
        # Row index -> (group index, index within the group). Empty if all rows have one shape.
        self._row_locations = {
            row_index: (group_index, local_index)
            for group_index, (row_indices, _) in enumerate(groups)
            for local_index, row_index in enumerate(row_indices)
        }

    def locate_row(self, row_index: int) -> tuple[ShapeGroup, int]:
        """Return the group of a row, and its index within that group."""
        if not self._row_locations:
            return self.groups[0], row_index
        group_index, local_index = self._row_locations[row_index]
        return self.groups[group_index], local_index

    def build_loss(self, row_index: int) -> Value:
        """Build the graph of the loss of one row, and return its root."""
        group, index = self.locate_row(row_index)
        return group.build_loss(index)

    def explain_ragged_error(self, error: Exception) -> None:
        """If the rows differ in length, say so in the message of `error`."""
        if len(self.groups) > 1:
            lengths = ", ".join(str(group.X.shape[1]) for group in self.groups[:5])
            error.args = (
                f"{error} (Rows have {lengths} elements, but this model or loss needs the same "
                "number in each.)",
            )

    def split_batch(self, batch: RowIndices) -> Iterator[tuple[int, RowIndices, Array, Array]]:
        """Split the row indices in `batch` by shape.

        Yields:
            `(group_index, row_indices, X, T)` for each group that has a row in `batch`.
        """
        if not self._row_locations:
            X, T = self.groups[0].arrays
            yield 0, batch, X.take(batch, axis=0), T.take(batch, axis=0)
            return
        indices_by_group: dict[int, tuple[list[int], list[int]]] = {}
        for row_index in batch:
            group_index, local_index = self._row_locations[row_index]
            row_indices, local_indices = indices_by_group.setdefault(group_index, ([], []))
            row_indices.append(row_index)
            local_indices.append(local_index)
        for group_index, (row_indices, local_indices) in indices_by_group.items():
            X, T = self.groups[group_index].arrays
            inputs = X.take(local_indices, axis=0)
            yield group_index, row_indices, inputs, T.take(local_indices, axis=0)

    def set_rng_keys(self, base_key: int) -> None:
        """Derive each example's RNG key from `base_key` and its row index."""
        for group in self.groups:
            group.set_rng_keys(base_key)

    def refresh_traces(self) -> bool:
        """Discard each trace whose guards fail, and return whether all were still valid."""
        # Not a generator: all() would stop at the first stale trace and leave the others cached.
        validity = [group.function.revalidate() for group in self.groups]
        return all(validity)

    def compute_mean_loss(self, compiled: bool | None, passes: float = 1) -> float:
        """Return the mean loss. The arguments are those of `ShapeGroup.compute_total_loss`."""
        return (
            sum(group.compute_total_loss(compiled, passes) for group in self.groups)
            / self.row_count
        )
