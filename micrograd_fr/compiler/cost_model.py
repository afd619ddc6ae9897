"""Select Numba, NumPy or eager mode for a workload.

The selection uses only estimates computed from the workload, never a timer or earlier calls, so
that a program is reproducible.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Literal, NamedTuple

from micrograd_fr._utils.diagnostics import find_user_frame
from micrograd_fr.parameters import ParameterList

from .backends.executor import Executor
from .backends.numpy.executor import NumPyExecutor
from .ir import Trace
from .lowering import LoweredProgram

# Numba is optional, and slow to import.
lazy from .backends.numba import kernels
lazy from .backends.numba.executor import NumbaExecutor
lazy from .backends.numba.generated import selection

# Numba takes almost a second to start. It is selected if the alternatives would exceed either
# threshold. The one per pass is low because a large pass is rarely run only once.
NUMBA_THRESHOLD_TOTAL_SECONDS = 0.25
NUMBA_THRESHOLD_PASS_SECONDS = 0.005
SLOW_WARNING_SECONDS = 5.0

SECONDS_PER_WORK_UNIT = 50e-9  # The unit of estimate_work.
MAX_NUMBA_EXECUTORS = 2  # Per plan. Each has a memory layout for one batch size.
DEFAULT_BATCH_SIZE = 128  # For workloads other than training.

type Backend = Literal["generated", "numba", "numpy"]

_forced_backend: Backend | None = None
_issued_warnings: set[str] = set()
kernel_errors: dict[str, str] = {}
"""For each Numba kernel that could not be loaded, a message with the cause."""


@contextmanager
def force_backend(backend: Backend) -> Iterator[None]:
    """Run every workload that compiles on `backend`, in all threads. For tests and benchmarks.

    "numba" always interprets a tape. "generated" is the same, except for the training steps whose
    code can be generated.
    """
    global _forced_backend
    previous_backend = _forced_backend
    _forced_backend = backend
    try:
        yield
    finally:
        _forced_backend = previous_backend


class Workload(NamedTuple):
    """The amount of computation that a caller expects to request.

    Attributes:
        row_count: The number of examples.
        passes: The expected number of passes over the examples.
        batch_size: The number of examples per training step; 0 when not training.
        is_partial: Whether a training step may also include rows of other shapes. The training
            loop must then run in Python.
        allows_eager: Whether eager mode may be selected because it is faster.
    """

    row_count: int
    passes: float = 1
    batch_size: int = 0
    is_partial: bool = False
    allows_eager: bool = True

    def estimate_eager_seconds(self, work: int) -> float:
        """Return the time of all passes in eager mode, given the `work` of one example."""
        return SECONDS_PER_WORK_UNIT * work * self.row_count * self.passes


class ExecutionPlan:
    """A trace and the gradients to compute. It lowers the trace and creates executors on demand.

    Args:
        trace: The trace to run.
        trained: The captured Values to compute gradients for.
        differentiated: The indices of the inputs to compute gradients for.
    """

    def __init__(
        self,
        trace: Trace,
        trained: ParameterList,
        differentiated: Sequence[int],
    ) -> None:
        self.trace = trace
        self.trained = trained
        self.differentiated = differentiated
        self._numba_executors: dict[int, Executor] = {}
        # A loop makes the same request at each iteration, so the last selection is cached.
        self._last_selection: tuple[object, Executor | None] = None, None

    def select_executor(self, workload: Workload, allow_eager: bool) -> Executor | None:
        """Return the executor with the lowest estimated time.

        Args:
            workload: The computation to run.
            allow_eager: Whether eager mode is a candidate.

        Returns:
            The executor, or None if eager mode is allowed and faster.
        """
        request = workload, allow_eager, _forced_backend
        last_request, executor = self._last_selection
        if request != last_request:
            executor = self._compare_executors(workload, allow_eager)
            self._last_selection = request, executor
        return executor

    def select_point_executor(self) -> Executor | None:
        """Return the executor for repeated calls on single points, or None for eager mode."""
        if _forced_backend != "numpy" and try_load_kernel("evaluate_point"):
            return self._get_numba_executor(batch_size=0)
        return self.select_executor(Workload(1), allow_eager=True)

    def reload_constants(self) -> None:
        """Load the current constants of `trace` into the program and the executors that exist."""
        constants = self.trace.constants
        if "_batched_program" in vars(self):
            self._batched_program.constants.update(constants)
        if "_numpy_executor" in vars(self):
            self._numpy_executor.load_constants(constants)
        for executor in self._numba_executors.values():
            executor.load_constants(constants)

    def _compare_executors(self, workload: Workload, allow_eager: bool) -> Executor | None:
        numba_batch_size = workload.batch_size or DEFAULT_BATCH_SIZE
        if _forced_backend in ("numba", "generated"):
            return self._get_numba_executor(numba_batch_size)
        if _forced_backend == "numpy":
            return self._numpy_executor

        is_training = workload.batch_size > 0
        batch_count = -(-workload.row_count // workload.batch_size) if is_training else 1
        seconds_per_batch, seconds_per_row = self._numpy_costs
        numpy_seconds = seconds_per_batch * batch_count + seconds_per_row * workload.row_count
        eager_seconds = workload._replace(passes=1).estimate_eager_seconds(self.trace.work)
        pass_seconds = min(numpy_seconds, eager_seconds)
        if self.trained or self.differentiated:
            pass_seconds *= 3  # The backward pass takes about twice as long as the forward pass.
        total_seconds = pass_seconds * workload.passes

        if (
            pass_seconds > NUMBA_THRESHOLD_PASS_SECONDS
            or total_seconds > NUMBA_THRESHOLD_TOTAL_SECONDS
        ):
            can_fuse_updates = is_training and not workload.is_partial
            if try_load_kernel("train" if can_fuse_updates else "evaluate_rows"):
                return self._get_numba_executor(numba_batch_size)
            if is_training and total_seconds > 4 * SLOW_WARNING_SECONDS:
                warn_once('Training would be faster with a working Numba: pip install ".[fast]"')
        if allow_eager and eager_seconds <= numpy_seconds:
            return None
        return self._numpy_executor

    def _lower_trace(self, batched: bool) -> LoweredProgram:
        return LoweredProgram(self.trace, self.trained, self.differentiated, batched)

    @cached_property
    def _batched_program(self) -> LoweredProgram:
        return self._lower_trace(batched=True)

    @cached_property
    def _numpy_executor(self) -> Executor:
        return NumPyExecutor(self._batched_program)

    @cached_property
    def _numpy_costs(self) -> tuple[float, float]:
        """The estimated seconds of NumPy's forward pass: (per batch, per row)."""
        program = self._batched_program
        multiply_count = 0
        element_count = program.input_count
        for group in program.varying_groups:
            if program.is_layer(group):
                fan_in = len(program.instructions[group[0]].operands)
                multiply_count += len(group) * fan_in
                element_count += len(group)
            else:
                element_count += sum(map(program.count_reads, group))
        call_count = len(program.varying_groups) + len(program.uniform_groups) + 4
        seconds_per_batch = 3e-6 * call_count + 1e-9 * (multiply_count + len(program.order))
        seconds_per_row = 2e-9 * element_count + 1e-10 * multiply_count
        return seconds_per_batch, seconds_per_row

    def _get_numba_executor(self, batch_size: int) -> Executor:
        """Return the cached executor for `batch_size`, which is 0 for single points."""
        executors = self._numba_executors
        if batch_size not in executors:
            if len(executors) == MAX_NUMBA_EXECUTORS:
                del executors[next(iter(executors))]
            program = self._batched_program if batch_size else self._lower_trace(batched=False)
            executors[batch_size] = NumbaExecutor(program, batch_size)
        return executors[batch_size]


def should_generate_step(program: LoweredProgram, batch_size: int, step_count: int) -> bool:
    """Return whether Numba should run `step_count` training steps as generated code."""
    if _forced_backend is None:
        is_preferred = selection.is_worth_generating(program, batch_size, step_count)
    else:
        is_preferred = _forced_backend == "generated"
    return is_preferred and selection.can_generate(program)


@cache
def try_load_kernel(kernel_name: Literal["train", "evaluate_rows", "evaluate_point"]) -> bool:
    """Compile or load a Numba kernel, and return whether it is usable.

    A missing or broken Numba is not an error, because NumPy computes the same results. Its cause
    appears in `get_compile_report`.
    """
    try:
        return getattr(kernels, kernel_name).run is not None
    except Exception as error:
        kernel_errors[kernel_name] = f"Numba is unavailable ({type(error).__name__}: {error})."
        return False


def warn_once(message: str) -> None:
    """Issue `message` as a UserWarning at the user's call site, once per process."""
    if message not in _issued_warnings:
        _issued_warnings.add(message)
        _, stack_level = find_user_frame()
        warnings.warn(message, stacklevel=stack_level)
