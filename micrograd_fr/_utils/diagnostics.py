"""Locating the user's own code in a stack or a traceback, and choosing where progress is shown."""

import linecache
import os
import sys
import sysconfig
import traceback
from pathlib import Path
from types import FrameType
from typing import TextIO

from .locale.translation import translate

_STDLIB_DIRECTORY = sysconfig.get_path("stdlib") + os.sep
_LIBRARY_PREFIXES = (
    str(Path(__file__).parents[1]) + os.sep,
    sysconfig.get_path("purelib") + os.sep,
    sysconfig.get_path("platlib") + os.sep,
    "<expression>",  # the programs that `testing` generates
)


def is_stdlib_file(path: str) -> bool:
    """Return whether `path` belongs to Python's standard library."""
    if path.startswith("<frozen"):
        return True
    return path.startswith(_STDLIB_DIRECTORY) and "-packages" not in path


def is_user_file(path: str) -> bool:
    """Return whether `path` is outside this package, the standard library and site-packages."""
    return not (is_stdlib_file(path) or path.startswith(_LIBRARY_PREFIXES))


def find_user_frame() -> tuple[FrameType | None, int]:
    """Return the nearest calling frame in the user's code, and its `stacklevel` for a warning."""
    frame: FrameType | None = sys._getframe(1)
    stack_level = 1
    while frame and not is_user_file(frame.f_code.co_filename):
        frame = frame.f_back
        stack_level += 1
    return frame, stack_level


def _find_user_line(error: BaseException) -> tuple[FrameType, int] | None:
    for frame, line_number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_user_file(frame.f_code.co_filename):
            return frame, line_number
    return None


def find_user_frame_in_traceback(error: BaseException) -> FrameType | None:
    """Return the innermost frame of the user's code that `error` passed through."""
    location = _find_user_line(error)
    return location[0] if location else None


def format_error_with_location(error: BaseException, lang: str) -> str:
    """Format `error`, followed by the innermost line of the user's code that it passed through."""
    text = f"{type(error).__name__}: {error}".rstrip(": ")
    location = _find_user_line(error)
    if location is None:
        return text
    frame, line_number = location
    text += "\n" + translate("in {}, line {}", lang, frame.f_code.co_name, str(line_number))
    source = linecache.getline(frame.f_code.co_filename, line_number, frame.f_globals).strip()
    return f"{text}: {source}" if source else text


def get_progress_stream() -> TextIO:
    """Return stderr, or stdout in a notebook, which displays stderr in red like an error."""
    return sys.stdout if type(sys.stderr).__module__.startswith("ipykernel") else sys.stderr
