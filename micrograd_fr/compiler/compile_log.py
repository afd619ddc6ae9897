"""What the compiler has done for one model or function, for `get_compile_report`."""

from dataclasses import dataclass

from .ir import Trace


@dataclass
class CompileLog:
    """The functions of one cache share a log. Its attributes are those of `CompileReport`."""

    trace_count: int = 0
    backend: str | None = None
    fallback_reason: str | None = None
    trace: Trace | None = None

    def record_call(self, backend: str, trace: Trace | None, fallback_reason: str = "") -> None:
        """Record the outcome of a call. `backend` is "eager" or the name of an executor's class."""
        self.backend = backend
        self.trace = trace
        self.fallback_reason = fallback_reason or None
