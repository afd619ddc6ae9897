"""Recognising a function or a class in another process. A file never contains the code itself."""

import dis
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from .arrays import Node

_PACKAGE_NAME = __name__.partition(".")[0]
_PACKAGE_DIRECTORY = Path(__file__).parents[2]

# These depend on where the code was compiled: a script and a notebook cell differ in PUSH_NULL.
_IGNORED_OPCODES = {"PUSH_NULL", "NOP", "EXTENDED_ARG"}
_IGNORED_METHODS = {"__init__", "__annotate_func__"}


def is_package_member(definition: type | FunctionType) -> bool:
    """Return whether a class or a function belongs to a module of this package."""
    return str(definition.__module__).partition(".")[0] == _PACKAGE_NAME


def is_package_function(obj: object) -> bool:
    """Return whether `obj` is a function whose code is in this package."""
    if not isinstance(obj, FunctionType):
        return False
    return Path(obj.__code__.co_filename).is_relative_to(_PACKAGE_DIRECTORY)


def is_package_callable(obj: object) -> bool:
    """Return whether `obj` is a callable instance of one of this package's classes."""
    return callable(obj) and is_package_member(type(obj))


def describe_function(function: FunctionType) -> Node:
    """Return the name of a function's definition, and a digest of its bytecode."""
    code = function.__code__
    return {
        "module": function.__globals__.get("__name__"),
        "name": code.co_qualname,
        "python": sys.implementation.cache_tag,
        "code": _hash_repr(_normalize_constant(code)),
    }


def is_same_function(saved: Node, function: FunctionType) -> bool:
    """Return whether `function` has the saved bytecode or, if it is importable, the saved name."""
    current = describe_function(function)
    if saved["python"] != current["python"]:  # each version of Python has its own bytecode
        return bool(saved["name"] == current["name"])
    has_same_name = (saved["module"], saved["name"]) == (current["module"], current["name"])
    return saved["code"] == current["code"] or (is_importable(current) and has_same_name)


def is_importable(description: Node) -> bool:
    """Return whether a described function is neither local, nor a lambda, nor in a script."""
    return "<" not in description["name"] and description["module"] not in ("__main__", None)


def hash_class(cls: type) -> str | None:
    """Return a digest by which to recognise a renamed class, or None if its members are complex."""
    members: list[object] = []
    for base in cls.__mro__:
        if is_package_member(base):
            return _hash_repr([*members, base.__name__])
        for name, member in sorted(vars(base).items()):
            is_metadata = name.startswith("__") and not isinstance(member, FunctionType)
            if is_metadata or name in _IGNORED_METHODS:
                continue
            if isinstance(member, FunctionType) and _is_self_contained(member):
                members.append((name, _normalize_constant(member.__code__)))
            elif member is None or type(member) in (bool, int, float, str):
                members.append((name, member))
            else:
                return None
    return None


def _is_self_contained(method: FunctionType) -> bool:
    has_closure = set(method.__code__.co_freevars) - {"__class__"}
    return not (has_closure or method.__defaults__ or method.__kwdefaults__)


def iter_captured_arguments(function: Any, visited: set[object]) -> Iterator[object]:
    """Yield the user's callables and the options that a function of this package closes over."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the cell is empty
            content = cell.cell_contents
            if not is_package_function(content):
                is_option = isinstance(content, (int, float, str, tuple))
                if is_option or callable(content):
                    yield content
            elif content not in visited:
                visited.add(content)
                yield content.__name__
                if not hasattr(content, "operation"):
                    yield from iter_captured_arguments(content, visited)


def _normalize_constant(constant: object) -> object:
    if isinstance(constant, frozenset):
        return sorted(map(repr, constant))
    if not isinstance(constant, CodeType):
        return constant
    indices_by_offset = {}
    retained: list[dis.Instruction] = []
    for instruction in dis.get_instructions(constant):
        indices_by_offset[instruction.offset] = len(retained)
        if instruction.opname not in _IGNORED_OPCODES:
            retained.append(instruction)
    normalized = []
    for instruction in retained:
        if instruction.opcode in dis.hasjump:
            operand: object = indices_by_offset[instruction.argval]
        elif instruction.opcode in dis.haslocal:
            operand = instruction.arg  # so that a variable can be renamed
        else:
            operand = _normalize_constant(instruction.argval)
        normalized.append((instruction.opname, operand))
    return normalized


def _hash_repr(obj: object) -> str:
    return hashlib.sha256(repr(obj).encode()).hexdigest()[:16]
