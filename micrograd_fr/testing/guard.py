"""Run code under test so that an exception, `sys.exit` or an infinite loop becomes a result.

A loop is stopped by a budget of steps, where a step is a function call or a jump in the user's own
Python code. Unlike a timeout, the budget gives the same result on every run and every machine.
"""

import io
import math
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from types import CodeType
from typing import Self

from micrograd_fr._utils.diagnostics import is_user_file

_TOOL_ID = sys.monitoring.OPTIMIZER_ID  # debuggers, profilers and coverage tools have their own
_STEP_EVENTS = (sys.monitoring.events.PY_START, sys.monitoring.events.JUMP)

_is_counted_file = cache(is_user_file)
_check_lock = threading.RLock()  # the tool id and the standard streams belong to the whole process


class StepLimitExceeded(BaseException):
    """Stops the code under test. It is not an Exception, so `except Exception` cannot catch it."""


class _Budget(threading.local):
    remaining_steps = math.inf


_budget = _Budget()


def _count_step(code: CodeType, *_offsets: int) -> object:
    if not _is_counted_file(code.co_filename):
        return sys.monitoring.DISABLE
    _budget.remaining_steps -= 1
    if _budget.remaining_steps < 0:  # every later step raises too, which defeats a bare `except`
        raise StepLimitExceeded
    return None


class Guard:
    """A context manager that suppresses whatever its block raises, except KeyboardInterrupt.

    Args:
        max_steps: The budget of the block. It is enforced only inside `supervise_check`.

    Attributes:
        error: The exception that ended the block, or None.
    """

    def __init__(self, max_steps: int) -> None:
        self.max_steps = max_steps
        self.error: BaseException | None = None

    def __enter__(self) -> Self:
        self._outer_steps = _budget.remaining_steps
        _budget.remaining_steps = self.max_steps
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        _budget.remaining_steps = self._outer_steps
        self.error = error
        return not isinstance(error, KeyboardInterrupt)


@contextmanager
def supervise_check() -> Iterator[None]:
    """Count steps for `Guard`, discard output and warnings, and make `input()` raise EOFError."""
    with _check_lock:
        if sys.monitoring.get_tool(_TOOL_ID) == __name__:  # one checker is calling another
            yield
            return
        with (
            open(os.devnull, "w", encoding="utf-8") as null_stream,
            redirect_stdout(null_stream),
            redirect_stderr(null_stream),
            replace_attribute(sys, "stdin", io.StringIO()),
            warnings.catch_warnings(action="ignore"),
            _count_steps(),
        ):
            yield


@contextmanager
def _count_steps() -> Iterator[None]:
    sys.monitoring.use_tool_id(_TOOL_ID, __name__)
    try:
        for event in _STEP_EVENTS:
            sys.monitoring.register_callback(_TOOL_ID, event, _count_step)
        sys.monitoring.set_events(_TOOL_ID, sum(_STEP_EVENTS))
        yield
    finally:
        sys.monitoring.free_tool_id(_TOOL_ID)


@contextmanager
def replace_attribute(owner: object, name: str, replacement: object) -> Iterator[None]:
    """Set an attribute of a class or a module for the duration of the block."""
    original_attributes = dict(vars(owner))
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        if name in original_attributes:
            setattr(owner, name, original_attributes[name])
        else:
            delattr(owner, name)
