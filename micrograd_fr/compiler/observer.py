"""Observe one real call of a function through `sys.monitoring`, without changing what it does.

PY_START reports every Python function that runs, implicit calls included. Its code is added to the
guard, and gets CALL events, which report the compiled functions that it calls.
"""

import gc
import sys
import threading
from collections.abc import Callable
from sys import monitoring
from types import CodeType, FrameType
from typing import Any, ClassVar, Self

from micrograd_fr._utils.diagnostics import find_user_frame
from micrograd_fr._utils.rng import noise_rng

from .guard import Guard
from .purity import describe_impure_use, is_impure_callable, is_trusted, reads_clock
from .tracer import GRAD_REASON, format_location

_TOOL_IDS = (4, 3, 2, 1)  # In order of preference: profilers use 2, and coverage uses 1.
_SPECIAL_FUNCTIONS = {"_emit_test_event", "_find_and_load", "format_location", "grad"}
_NOISE_REASON = (
    "draws random numbers for an active Dropout or Noise. Call model.eval() first, or train with "
    "fit or mean_loss, which compile them."
)

_observers: dict[int, Observer] = {}  # By thread.
_lock = threading.RLock()


def is_observing() -> bool:
    """Return whether this thread is inside an observed call."""
    return threading.get_ident() in _observers


class Observer:
    """A context manager that observes the code that this thread runs in its block.

    All threads share one `sys.monitoring` tool, which exists only while one of them is observing.

    Args:
        guard: Receives each piece of code before it runs.

    Attributes:
        is_working: False if no event arrives, as at a debugger's prompt.
        effect: A message about the first impure call, or "".
        has_imported: Whether observed code has loaded a module.
        on_call: If set, it receives each callable that observed code calls, and its first argument.
    """

    _tool_id: ClassVar[Any] = None
    _was_gc_enabled: ClassVar[bool] = False

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self.is_working = False
        self.effect = ""
        self.has_imported = False
        self.on_call: Callable[[object, object], None] | None = None
        self._ignored_frame: FrameType | None = None

    def __enter__(self) -> Self:
        with _lock:
            if not _observers:
                # A collection would run unrelated finalizers, whose effects are not the function's.
                Observer._was_gc_enabled = gc.isenabled()
                gc.disable()
                Observer._tool_id = _register_tool()
            _observers[threading.get_ident()] = self
        _emit_test_event()
        return self

    def __exit__(self, *_: object) -> None:
        self._ignored_frame = self.on_call = None
        with _lock:
            del _observers[threading.get_ident()]
            if not _observers and self._tool_id is not None:
                monitoring.free_tool_id(self._tool_id)
            if not _observers and self._was_gc_enabled:
                gc.enable()

    def handle_start(self, frame: FrameType, is_library: bool) -> None:
        """Handle the start of a function that is not on the allowlist."""
        code = frame.f_code
        if code is _emit_test_event.__code__:
            self.is_working = True
        elif self._is_ignored(frame):
            pass
        elif code is format_location.__code__:
            self._ignored_frame = frame
        elif code.co_name == "_find_and_load" and is_library:
            self._ignored_frame = frame
            self.has_imported |= not is_trusted(_get_caller_module(frame))
        elif code.co_name == "grad" and is_library:  # mg.grad, or a property.
            if "." in code.co_qualname and not is_trusted(_get_caller_module(frame)):
                self._record_effect(GRAD_REASON)
        elif is_library:
            self._record_effect(describe_impure_use(code.co_name))
        elif code.co_name != "<module>":  # Trusted code may define a function with exec.
            monitoring.set_local_events(self._tool_id, code, monitoring.events.CALL)
            try:
                self.guard.add_code(code, frame.f_globals)
            except Exception as error:  # It must not be raised in the user's code.
                self._record_effect(f"uses an object that cannot be inspected ({error!r}).")

    def handle_call(self, frame: FrameType, function: Any, argument: object) -> None:
        """Handle a call in observed code. `argument` is the first one."""
        if self._is_ignored(frame):
            return
        if function is map and callable(argument):
            function = argument
        if argument is noise_rng:
            self._record_effect(_NOISE_REASON)
        elif is_impure_callable(function):
            name = getattr(function, "__name__", type(function).__name__)
            self._record_effect(describe_impure_use(name))
        elif reads_clock(argument) and str(getattr(function, "__module__", "")).startswith("numpy"):
            self._record_effect(describe_impure_use(str(argument)))
        elif self.on_call is not None:
            self.on_call(function, argument)

    def _record_effect(self, reason: str) -> None:
        self.effect = self.effect or f"{format_location(find_user_frame()[0])} {reason}"

    def _is_ignored(self, frame: FrameType | None) -> bool:
        """Return whether `frame` runs to load a module, or to format one of our messages."""
        while self._ignored_frame is not None and frame is not None:
            if frame is self._ignored_frame:
                return True
            frame = frame.f_back
        self._ignored_frame = None
        return False


def _register_tool() -> int | None:
    """Subscribe to PY_START with a free tool id, and return it; None if there is none."""
    tool_id = next((i for i in _TOOL_IDS if monitoring.get_tool(i) is None), None)
    if tool_id is not None:
        monitoring.use_tool_id(tool_id, "micrograd_fr")
        monitoring.register_callback(tool_id, monitoring.events.PY_START, _on_start)
        monitoring.register_callback(tool_id, monitoring.events.CALL, _on_call)
        monitoring.set_events(tool_id, monitoring.events.PY_START)
    return tool_id


def _get_caller_module(frame: FrameType) -> object:
    return frame.f_back and frame.f_back.f_globals.get("__name__")


def _emit_test_event() -> None:
    """Cause a PY_START event, if events are being delivered."""


def _on_start(code: CodeType, _offset: int) -> object:
    frame = sys._getframe(1)
    module_name = frame.f_globals.get("__name__")
    if code.co_name not in _SPECIAL_FUNCTIONS and is_trusted(module_name, code.co_name):
        return monitoring.DISABLE
    if observer := _observers.get(threading.get_ident()):
        observer.handle_start(frame, is_trusted(module_name))
    return None


def _on_call(_code: CodeType, _offset: int, function: object, argument: object) -> None:
    if observer := _observers.get(threading.get_ident()):
        observer.handle_call(sys._getframe(1), function, argument)
