"""The allowlist: library code that depends on its arguments alone, and is therefore not observed.

Any other Python code is observed like the user's. Any other compiled code prevents tracing.
"""

import functools
import types
from collections import OrderedDict, defaultdict, deque
from typing import Any

import numpy as np

_PURE_LIBRARIES = {
    "abc", "annotationlib", "bisect", "builtins", "cmath", "collections", "collections_abc",
    "contextlib", "copy", "copyreg", "dataclasses", "enum", "fractions", "functools", "heapq",
    "inspect", "itertools", "math", "micrograd_fr", "numbers", "numpy", "operator", "statistics",
    "string", "types", "typing",
}  # fmt: skip
_IMPURE_MODULES = ("numpy.random", "numpy.ctypeslib", "micrograd_fr.datasets")
_IMPURE_FUNCTIONS = {
    "builtins": {"__import__", "breakpoint", "eval", "exec", "globals", "id", "input", "open",
                 "print"},
    "inspect": {"currentframe", "getmembers", "stack"},
    "numpy": {"dump", "fromfile", "fromregex", "genfromtxt", "load", "loadtxt", "memmap", "save",
              "savetxt", "savez", "savez_compressed", "tofile"},
    "statistics": {"kde_random", "rand", "samples"},
    "micrograd_fr": {"get_rng", "load", "save", "seed", "zero_grad"},
}  # fmt: skip

# Classes written in C whose whole state is in their items and attributes.
_TRANSPARENT_CLASSES = {
    object, int, float, str, list, tuple, dict, frozendict, set, frozenset, deque, OrderedDict,
    defaultdict, types.SimpleNamespace,
}  # fmt: skip
_C_METHOD_TYPES = types.WrapperDescriptorType, types.MethodDescriptorType


@functools.cache
def _get_library(module_name: object) -> str | None:
    """Return the allowlisted library that contains a module, or None."""
    name = str(module_name)
    if name.startswith(("namedtuple_", "importlib._bootstrap", "_frozen_importlib")):
        return "types"  # The interpreter runs these to build a tuple or to look up a module.
    library = name.partition(".")[0].lstrip("_")
    return library if library in _PURE_LIBRARIES and not name.startswith(_IMPURE_MODULES) else None


def is_trusted(module_name: object, function_name: str = "") -> bool:
    """Return whether a module, or its function `function_name`, is on the allowlist."""
    library = _get_library(module_name)
    return library is not None and function_name not in _IMPURE_FUNCTIONS.get(library, ())


@functools.lru_cache(maxsize=512)
def is_transparent(cls: type) -> bool:
    """Return whether all the state of an instance of `cls` is in its attributes and items."""
    return all(
        base in _TRANSPARENT_CLASSES or base.__module__ == "typing" or not _is_written_in_c(base)
        for base in cls.__mro__
    )


def _is_written_in_c(cls: type) -> bool:
    members = vars(cls)
    return getattr(members.get("__new__"), "__self__", None) is cls or any(
        isinstance(member, _C_METHOD_TYPES) and member.__objclass__ is cls
        for member in members.values()
    )


def is_impure_callable(function: Any) -> bool:
    """Return whether `function` is compiled code that is not on the allowlist.

    A Python function gives False, because it is observed when it runs.
    """
    cls: Any = type(function)
    if cls is types.FunctionType or cls is np.ufunc:
        return False
    if cls is types.MethodType:
        return is_impure_callable(function.__func__)
    if issubclass(cls, type):
        return not (
            is_transparent(function)
            or is_trusted(function.__module__, function.__name__)
            or issubclass(function, BaseException)
        )
    if is_transparent(cls):
        return False
    name = getattr(function, "__name__", "")
    receiver = getattr(function, "__self__", None)
    if cls in _C_METHOD_TYPES:
        return not is_trusted(function.__objclass__.__module__, name)
    if receiver is None or isinstance(receiver, types.ModuleType):
        return not is_trusted(getattr(function, "__module__", None) or cls.__module__, name)
    receiver_class = receiver if isinstance(receiver, type) else type(receiver)
    return not (is_transparent(receiver_class) or is_trusted(receiver_class.__module__, name))


def reads_clock(argument: object) -> bool:
    """Return whether NumPy would parse `argument` as the current time."""
    if type(argument) is list or type(argument) is tuple:
        return any(map(reads_clock, argument))
    return type(argument) is str and argument.lower() in ("now", "today")


def describe_impure_use(name: str) -> str:
    """Return the end of the message for a function that uses `name`, which is not known pure."""
    return (
        f"uses `{name}`, which may behave differently at each call, as random numbers, iterators, "
        "files and the clock do. Use it outside the function, and pass the values in as inputs."
    )
