"""List the methods and attributes of an object under test, without running any of its code."""

import inspect
from contextlib import suppress
from functools import partialmethod
from types import MemberDescriptorType

_BINARY_OPERATORS = ("add", "sub", "mul", "truediv", "pow", "floordiv", "mod", "matmul")
_ARITHMETIC_METHODS = {
    *(f"__{prefix}{name}__" for name in _BINARY_OPERATORS for prefix in ("", "r", "i")),
    *("__neg__", "__pos__", "__abs__"),
}


def list_public_methods(cls: type) -> list[str]:
    """Return the public methods and arithmetic operators of `cls`, inherited ones included."""
    members = {name: member for base in cls.__mro__[::-1] for name, member in vars(base).items()}
    return [
        name
        for name, member in members.items()
        if inspect.isroutine(member) or isinstance(member, partialmethod)
        if not name.startswith("_") or name in _ARITHMETIC_METHODS
    ]


def get_instance_attributes(obj: object) -> dict[str, object]:
    """Return the attributes that `obj` stores in its `__dict__` and in its slots."""
    attributes = dict(getattr(obj, "__dict__", {}))
    for base in type(obj).__mro__:
        if "__slots__" not in vars(base):
            continue
        for name, member in vars(base).items():
            if isinstance(member, MemberDescriptorType):
                with suppress(AttributeError):  # the slot is empty
                    attributes[name] = member.__get__(obj)
    return attributes
