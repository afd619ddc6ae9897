"""`get_compile_report`: what the compiler did with a model or a function."""

from dataclasses import dataclass

from . import cost_model
from .cache import CompilationCache, find_callable_cache
from .ir import Trace

_BACKEND_NAMES = {"NumbaExecutor": "numba", "NumPyExecutor": "numpy", "eager": "eager"}


@dataclass(frozen=True, repr=False)
class CompileReport:
    """The outcome of the last call that could be compiled. Printing it shows the trace too.

    Attributes:
        backend: "numba", "numpy" or "eager"; None if there has been no such call.
        trace_count: The number of traces so far, with one for each path through the branches.
        fallback_reason: Why the code could not be compiled, or why Numba was unusable; or None.
        trace: The instructions, or None if there are none.
    """

    backend: str | None
    trace_count: int
    fallback_reason: str | None
    trace: Trace | None

    def __repr__(self) -> str:
        lines = [f"backend: {self.backend}", f"trace_count: {self.trace_count}"]
        if self.fallback_reason:
            lines.append(f"fallback_reason: {self.fallback_reason}")
        if self.trace is not None:
            lines.append(self.trace.format())
        return "\n".join(lines)


def get_compile_report(target: object) -> CompileReport:
    """Report which back end last ran `target`, how often it was traced, and why it fell back.

    Args:
        target: A Module, a result of `jit`, or a function that was passed to `mean_loss`.

    Returns:
        The report.

    Raises:
        TypeError: If `target` is not callable.
    """
    if not callable(target):
        raise TypeError(f"Expected a model or a function, got {target!r:.60}.")
    cache = getattr(target, "_compilation_cache", None) or find_callable_cache(target)
    log = (cache or CompilationCache()).log
    backend = _BACKEND_NAMES.get(log.backend or "")
    reason = log.fallback_reason
    if backend in ("numpy", "eager") and log.trace is not None:
        reason = reason or next(iter(cost_model.kernel_errors.values()), None)
    return CompileReport(backend, log.trace_count, reason, log.trace)
