"""Run a per-example function on a batch: from its trace where possible, and otherwise eagerly."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array, all_finite, annotate_errors_with_row
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.parameters import ParameterList

from .backends.executor import EMPTY_ARRAY, Executor
from .compile_log import CompileLog
from .cost_model import Workload
from .eager_fallback import (
    BackwardResult,
    GradientTotals,
    RowAnnotator,
    check_no_stale_values,
    concatenate_results,
    evaluate_point_eagerly,
    run_eager_backward,
)
from .program import NO_PARAMETERS
from .recording import EvaluatedRow, evaluate_row
from .trace_manager import TraceManager
from .traced_function import TracedFunction, get_row

type RowEvaluator = Callable[[int], EvaluatedRow]


class CompiledFunction(TraceManager):
    """A per-example function that runs on batches. Get one from `CompilationCache.get`.

    `TraceManager` describes the arguments. In addition, `annotate_row` maps an index in `X` to a
    context manager that names that row in errors.

    Attributes:
        lock: Serializes calls, because an executor has a single memory buffer.
    """

    def __init__(self, owner: object, traced_function: TracedFunction, log: CompileLog) -> None:
        super().__init__(owner, traced_function, log)
        self.lock = threading.RLock()

    def forward(
        self,
        X: Array,
        T: Array,
        workload: Workload,
        compiled: bool | None,
        annotate_row: RowAnnotator = annotate_errors_with_row,
    ) -> Array:
        """Return the flattened outputs, with one row per example, and set `output_structure`.

        Raises:
            CompileError: If `compiled` is True and the function cannot be traced.
        """

        def run_compiled(executor: Executor, rows: slice) -> Array | None:
            outputs = executor.forward(X[rows], T[rows])
            return outputs if all_finite(outputs) else None

        def run_eagerly(rows: range, evaluate: RowEvaluator) -> Array:
            return np.array([list(map(read_data, evaluate(row).outputs)) for row in rows], float)

        with self.lock:
            parts = self._run_batch(
                X, T, workload, compiled, annotate_row, (), run_compiled, run_eagerly
            )
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def backward(
        self,
        X: Array,
        T: Array,
        output_grads: Array | float,
        workload: Workload,
        compiled: bool | None,
        weights: ParameterList | None = NO_PARAMETERS,
        differentiated: Sequence[int] = (),
        annotate_row: RowAnnotator = annotate_errors_with_row,
    ) -> BackwardResult:
        """Compute the gradient of Σ output_grad · output over all examples.

        Args:
            X, T, workload, compiled, annotate_row: See the class docstring.
            output_grads: An array shaped like the outputs of all rows, or one float for all.
            weights: The Values to compute gradients for. None selects all that the outputs reach.
            differentiated: The indices of the columns of `X` to compute gradients for.

        Returns:
            The outputs and the gradients. No `.grad` attribute is modified.

        Raises:
            CompileError: If `compiled` is True and the function cannot be traced.
            ValueError: If `output_grads` has the wrong shape, or a captured Value is stale.
        """

        def run_compiled(executor: Executor, rows: slice) -> BackwardResult | None:
            program = self.program
            assert program is not None
            if program.precomputed_nodes:
                check_no_stale_values(program.precomputed_nodes)
            flat_grads = self._flatten_output_grads(output_grads, len(X), executor.output_count)
            arrays = (X, T, flat_grads) if rows == _ALL else (X[rows], T[rows], flat_grads[rows])
            outputs, input_grads = executor.backward(*arrays, bool(differentiated))
            gradient = executor.copy_gradient()
            if differentiated and differentiated != range(executor.input_count):
                input_grads = input_grads[:, differentiated]
            if not (all_finite(outputs) and all_finite(gradient)):
                return None
            if differentiated and not all_finite(input_grads):
                return None
            trained = program.reached if weights is None else weights
            if weights is None and program.has_conditional_weights:
                totals = GradientTotals()
                totals.add_flat(trained, gradient)
                trained = program.find_reached_by_batch(*arrays[:2])
                gradient = totals.gather(trained)
            return BackwardResult(outputs, input_grads, trained, gradient)

        def run_eagerly(rows: range, evaluate: RowEvaluator) -> BackwardResult:
            def get_output_grads(output_count: int) -> Array:
                return self._flatten_output_grads(output_grads, len(X), output_count)

            return run_eager_backward(
                rows, evaluate, get_output_grads, annotate_row, weights, differentiated
            )

        with self.lock:
            gradients = weights, differentiated
            parts = self._run_batch(
                X, T, workload, compiled, annotate_row, gradients, run_compiled, run_eagerly
            )
        return parts[0] if len(parts) == 1 else concatenate_results(parts, weights)

    def evaluate_point(self, point: Array, differentiated: Sequence[int]) -> tuple[Array, Any]:
        """Evaluate the function at `point`, a 1-D array of inputs, with `compiled=True`.

        Returns:
            The array that `Executor.evaluate_point` describes, and the structure of the outputs.

        Raises:
            CompileError: If the function cannot be traced.
        """
        row = None
        with self.lock:
            while self.can_compile(True):
                executor = self.get_executor(None, True, NO_PARAMETERS, differentiated)
                if executor is not None:
                    results = executor.evaluate_point(point, bool(differentiated))
                    if results is not None:
                        return results, self.output_structure
                elif self.program is not None:  # Eager mode is faster.
                    break
                if row is not None:
                    break
                row = self.observe_row(point[None], EMPTY_ARRAY, 0, True).row
            self.log_fallback(Workload(1), True)
            row = row or evaluate_row(None, self.traced_function, point.tolist(), [])
        return evaluate_point_eagerly(row, differentiated), row.structure

    def _run_batch[Result](
        self,
        X: Array,
        T: Array,
        workload: Workload,
        compiled: bool | None,
        annotate_row: RowAnnotator,
        gradients: tuple[Any, ...],
        run_compiled: Callable[[Executor, slice], Result | None],
        run_eagerly: Callable[[range, RowEvaluator], Result],
    ) -> list[Result]:
        """Run all rows in order, and return the results of consecutive ranges of rows.

        The executor computes the rows up to the first that it cannot. That row is observed: it
        either adds a path to the trace, or starts a range of eager rows.

        Args:
            X, T, workload, compiled, annotate_row: See the class docstring.
            gradients: The last arguments of `get_executor`.
            run_compiled: Returns the result for some rows, or None if it is not finite.
            run_eagerly: Returns the result for some rows, from a function that evaluates one.
        """
        results: list[Result] = []
        observed_rows: dict[int, EvaluatedRow] = {}

        def evaluate(index: int) -> EvaluatedRow:
            with annotate_row(index):
                row = observed_rows.pop(index, None) or evaluate_row(
                    self._get_owner(), self.traced_function, get_row(X, index), get_row(T, index)
                )
                if index == 0 and self.program is None:
                    self.output_structure = row.structure
                if row.structure != self.output_structure:
                    raise ValueError(
                        f"The outputs have shape {row.structure}, but those of earlier rows have "
                        f"shape {self.output_structure}."
                    )
            return row

        start = 0
        eager_row_count = 1  # It grows, which bounds the number of failed attempts.
        while start < len(X) and self.can_compile(compiled):
            executor = self.get_executor(workload, compiled, *gradients)
            stop, head = start, None
            if executor is not None:
                result = run_compiled(executor, slice(start, None))
                if result is not None:
                    return [*results, result]
                stop = _find_failing_row(run_compiled, executor, start, len(X))
                head = run_compiled(executor, slice(start, stop)) if stop > start else None
            elif self.program is not None:
                break
            version, structure = self.version, self.output_structure
            with annotate_row(stop):
                row = self.observe_row(X, T, stop, compiled).row
            if stop > 0:
                self.output_structure = structure
            if self.program is not None and self.version != version:
                continue
            if head is not None:
                results.append(head)
            observed_rows[stop] = row
            start = min(stop + eager_row_count, len(X))
            eager_row_count *= 8
            results.append(run_eagerly(range(stop, start), evaluate))
            if self.program is not None:
                self.revalidate()  # The eager rows may have followed a path with effects.
        if start < len(X) or self.program is None:
            # `passes` may be only a guess at future calls, which should not trigger a warning.
            self.log_fallback(workload._replace(passes=min(workload.passes, 100)), compiled)
        if start < len(X):
            results.append(run_eagerly(range(start, len(X)), evaluate))
        return results

    def _flatten_output_grads(
        self, output_grads: Array | float, row_count: int, output_count: int
    ) -> Array:
        if isinstance(output_grads, float):
            filled = np.empty((row_count, output_count))
            filled.fill(output_grads)  # Faster than np.full on small arrays.
            return filled
        if output_grads.shape[1:] != self.output_structure:
            raise ValueError(
                f"delta must be shaped like the output, {(row_count, *self.output_structure)}; "
                f"got {output_grads.shape}."
            )
        return output_grads.reshape(row_count, output_count)


_ALL = slice(0, None)


def _find_failing_row(
    run_compiled: Callable[[Executor, slice], object], executor: Executor, start: int, stop: int
) -> int:
    """Return the first row in [start, stop) that `executor` cannot compute. There must be one."""

    def fails_at_or_before(row: int) -> bool:
        return run_compiled(executor, slice(start, row + 1)) is None

    return bisect_left(range(stop), True, start, stop - 1, key=fails_at_or_before)
