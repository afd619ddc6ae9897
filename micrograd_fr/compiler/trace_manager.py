"""Keep the trace of a per-example function current: add paths, and discard stale ones."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.engine.tracing import is_tracing
from micrograd_fr.parameters import ParameterList

from . import cost_model
from .backends.executor import Executor
from .coefficients import Coefficients
from .compile_log import CompileLog
from .cost_model import Workload
from .eager_fallback import collect_graph
from .graph_conversion import describe_primitive, estimate_work
from .guard import Guard
from .ir import Trace
from .observer import is_observing
from .program import NO_PARAMETERS, Program, build_program
from .recording import STATE_CHANGE_MESSAGE, Recording, evaluate_row, record_row
from .traced_function import TracedFunction, get_row
from .tracer import CompileError

MAX_PATHS = 32
MAX_BRANCHES = 256  # Over all paths, unless there is only one.
GUARD_SIZE_PER_CALL = 500
_PATH_LIMIT_MESSAGE = (
    f"The function has more than {MAX_PATHS} paths, or more than {MAX_BRANCHES} branches on them. "
    "Replace some by mg.where, mg.maximum, mg.relu or mg.take, which do not branch."
)


class TraceManager:
    """Decides whether a function runs from a trace or eagerly, and supplies the executor.

    The methods share these parameters:

    - `X`, `T`: 2-D arrays of inputs and targets, with one row per example. `T` may be empty.
    - `workload`: the computation that the caller expects, which determines the back end.
    - `compiled`: True to raise CompileError if the function cannot be traced, False to run
      eagerly, or None to select automatically.

    Args:
        owner: The model that the function belongs to, or None. It is referenced weakly.
        traced_function: The function to compile.
        log: Receives the outcome of each call.

    Attributes:
        traced_function: The argument of that name.
        guard: The state that the observed calls could reach, or None before the first.
        program: The executable form of the traced paths, or None.
        version: Increases whenever `program` or its constants change.
        fallback_reason: Why the function, or one of its paths, runs eagerly; or "".
        output_structure: The structure of one example's outputs, once the function has run.
        work: The cost of one eager example; see `estimate_work`.
        memo: Callers' results that are valid for as long as the guard holds.
    """

    def __init__(self, owner: object, traced_function: TracedFunction, log: CompileLog) -> None:
        self._get_owner = (lambda: None) if owner is None else weakref.ref(owner)
        self.traced_function = traced_function
        self._log = log
        self._coefficients = Coefficients(traced_function)
        self.version = 0
        self.work = 0
        self.output_structure: Any = None
        self._last_program: Program | None = None
        self._stale_guard: Guard | None = None
        self._state_change_count = 0
        self._invalidate()

    def __del__(self) -> None:
        if self._last_program is not None:
            self._last_program.retire()

    def _invalidate(self) -> None:
        self.guard: Guard | None = None
        self.program: Program | None = None
        self.version += 1
        self.fallback_reason = ""
        self._deferred_retry_count = 0
        self.memo: dict[str, Any] = {}
        self._paths: list[Trace] = []

    def revalidate(self) -> bool:
        """Discard the trace if its guard fails, and return whether the guard held."""
        if self.guard is None:
            return False
        # A function that appends to a log invalidates a larger guard at each call. Observing it
        # each time would take quadratic time, and eager mode is always correct.
        is_stateful = self.runs_eagerly and self._state_change_count > 0
        if is_stateful and self._deferred_retry_count < self.guard.size // GUARD_SIZE_PER_CALL:
            self._deferred_retry_count += 1
            self.memo.clear()
            return True
        if not (self.guard.is_current() or self._load_coefficients(self.guard)):
            self._stale_guard = None if self.fallback_reason else self.guard
            self._invalidate()
            return False
        if self.program is not None:
            self._state_change_count = 0
        return True

    def _load_coefficients(self, guard: Guard) -> bool:
        """Update the trace and `guard`, and return True, if only coefficients have changed."""
        return self.program is not None and self._coefficients.load() and guard.update_numbers()

    @property
    def runs_eagerly(self) -> bool:
        """Whether tracing has failed for the current state."""
        return self.program is None and bool(self.fallback_reason)

    def find_reached(self, parameters: ParameterList) -> NDArray[np.bool_]:
        """Return a mask of the arrays and lists in `parameters` that a backward pass reaches."""
        assert self.program is not None
        reached = self.program.reached
        if self.program.precomputed_nodes:
            reached = ParameterList([*reached.entries, *self.program.precomputed_nodes])
        buffers, scalars = set(reached.buffers), set(reached.scalars)
        mask = parameters.make_mask(
            [buffer in buffers for buffer in parameters.buffers],
            [x in scalars or getattr(x, "buffer", None) in buffers for x in parameters.scalars],
        )
        return parameters.expand_to_groups(mask) if parameters.scalars else mask

    def can_compile(self, compiled: bool | None) -> bool:
        """Return whether this call may create or use a trace.

        Raises:
            CompileError: If `compiled` is True and no path of the function can be traced.
            TypeError: If `compiled` is not True, False or None.
        """
        if compiled not in (None, True, False):
            raise TypeError(f"compiled must be True, False or None; got {compiled!r}.")
        # Inside another compiled function, that function must see this one's code and operations.
        if (compiled is not None and not compiled) or is_tracing() or is_observing():
            return False
        if compiled and self._deferred_retry_count:  # The reason may be out of date.
            self._invalidate()
        if self.runs_eagerly and compiled and not self._paths:
            raise CompileError(self.fallback_reason)
        return not self.runs_eagerly

    def observe_row(self, X: Array, T: Array, row: int, compiled: bool | None) -> Recording:
        """Evaluate one real row eagerly and, if possible, add its path to the trace.

        Unless the recording is pure, the caller must use its row instead of evaluating it again.
        """
        owner = self._get_owner()
        xs, ts = get_row(X, row), get_row(T, row)
        if self._deferred_retry_count:
            self._invalidate()
        should_trace = self.can_compile(compiled)
        if is_observing():
            return Recording(evaluate_row(owner, self.traced_function, xs, ts))
        guard = self.guard or self._build_guard(owner)
        recording = record_row(owner, self.traced_function, xs, ts, guard, should_trace)
        reason = recording.fallback_reason
        if recording.has_changed_state:
            # One change is tolerated: a first call may fill a cache, or resolve a lazy import.
            self._state_change_count += 1
            if self._state_change_count > 1:
                reason = reason or STATE_CHANGE_MESSAGE
            self._invalidate()
        if reason or not recording.has_changed_state:
            self.guard = guard
        if self.program is None:
            self.output_structure = recording.row.structure
        if recording.trace is None:
            graph = collect_graph(recording.row.outputs)
            self.work = estimate_work(graph)
            primitives = [x.operation for x in graph if x.operation and not x.operation.built_in]
            if primitives and (reason or recording.has_changed_state):  # The more basic cause.
                self.guard, reason = guard, describe_primitive(primitives[0])
        elif recording.row.structure == self.output_structure:
            path = self._coefficients.trace(owner, recording.row, xs, ts)
            self._add_path(path or recording.trace)
        if reason:
            self._fall_back(reason)
        self.can_compile(compiled)
        return recording._replace(guard=guard)

    def _build_guard(self, owner: object) -> Guard:
        """Return a guard of the current state. Updating the last one is faster than a new walk."""
        self._coefficients.select()
        guard, self._stale_guard = self._stale_guard, None
        if guard is not None and guard.update_numbers():
            return guard
        return Guard(owner, self.traced_function.dependencies)

    def _add_path(self, path: Trace) -> None:
        if any(known.branch_results == path.branch_results for known in self._paths):
            return
        branch_count = sum(len(each.branches) for each in [*self._paths, path])
        if len(self._paths) == MAX_PATHS or (self._paths and branch_count > MAX_BRANCHES):
            self._fall_back(_PATH_LIMIT_MESSAGE)
            return
        self._paths.append(path)
        self.program = self._last_program = build_program(self._paths, self._last_program)
        self.work = self.program.trace.work
        self.version += 1
        self._log.trace_count += 1

    def _fall_back(self, reason: str) -> None:
        self.fallback_reason = reason
        self._log.record_call("eager", None, reason)
        self.program = None
        self.version += 1

    def get_trace(self, X: Array, T: Array, compiled: bool | None) -> Trace | None:
        """Return the trace, or None for eager mode. This may evaluate row 0 and drop the result."""
        if self.can_compile(compiled) and self.program is None:
            self.observe_row(X, T, 0, compiled)
        return None if self.program is None else self.program.trace

    def get_executor(
        self,
        workload: Workload | None,
        compiled: bool | None,
        trained: ParameterList | None = NO_PARAMETERS,
        differentiated: Sequence[int] = (),
    ) -> Executor | None:
        """Select an executor for the current trace, and load the current weights into it.

        Args:
            workload, compiled: See the class docstring. A `workload` of None is a single point.
            trained: The Values to compute gradients for. None selects all that the outputs reach.
            differentiated: The indices of the inputs to compute gradients for.

        Returns:
            The executor, or None if the workload should run eagerly.
        """
        program = self.program
        if program is None:
            return None
        plan = program.get_plan(program.reached if trained is None else trained, differentiated)
        if plan is None:
            return None
        if workload is None:
            executor = plan.select_point_executor()
        else:
            executor = plan.select_executor(workload, workload.allows_eager and not compiled)
        if executor is not None:
            executor.load_captured()
            self._log.record_call(type(executor).__name__, program.trace)
        return executor

    def log_fallback(self, workload: Workload, compiled: bool | None) -> None:
        """Record that `workload` runs eagerly, and warn if a fallback makes it slow."""
        trace = None if self.program is None else self.program.trace
        self._log.record_call("eager", trace, self.fallback_reason)
        if compiled is False or not self.fallback_reason:
            return
        if workload.estimate_eager_seconds(self.work) <= cost_model.SLOW_WARNING_SECONDS:
            return
        # The purpose of a Manual module is to run the user's code, so the fallback is expected.
        has_manual_module = getattr(self._get_owner(), "_has_manual_module", None)
        if has_manual_module is None or not has_manual_module():
            cost_model.warn_once(
                f"Running eagerly, which is slow. {self.fallback_reason} "
                "(compiled=False silences this warning.)"
            )
