"""The variables and the attributes that a function reads, according to its bytecode."""

import dis
import sys
from contextlib import suppress
from importlib.util import resolve_name
from inspect import getattr_static
from types import CodeType, FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

from micrograd_fr._utils.code_objects import iter_code

from .parts import MISSING

_CONSTANT_OPCODES = {"LOAD_CONST", "LOAD_COMMON_CONSTANT", "LOAD_SMALL_INT"}
_ATTRIBUTE_OPCODES = {"LOAD_ATTR", "LOAD_SUPER_ATTR", "IMPORT_FROM"}
_INSERTION_METHODS = {"add", "append", "appendleft", "extend"}
_DYNAMIC_GLOBAL_READERS = {"eval", "exec", "globals"}


class Reference(NamedTuple):
    """An expression that starts at a global or a closure variable, such as `config.layers[0]`.

    Attributes:
        path: Its text.
        objects: The value of the variable, then of each attribute or item that follows.
        is_global: False if the variable is in the closure.
    """

    path: str
    objects: list[object]
    is_global: bool


class CodeReferences:
    """What a function, or a function nested in it, may read. No user code runs to find it.

    Attributes:
        references: The objects that it reaches through variables and import statements.
        attribute_names: The attributes that it reads on objects that are unknown until it runs.
            String constants are included, because `getattr` may receive them.
        inherited_names: The attributes that it reads on `super()`.
        global_names: The globals and the built-ins that it reads.
    """

    def __init__(self, function: FunctionType) -> None:
        self.references: list[Reference] = []
        self.attribute_names: set[str] = set()
        self.inherited_names: set[str] = set()
        self.global_names: set[str] = set()
        self._globals = function.__globals__
        self._closure = read_closure(function)
        for code in iter_code(function.__code__):
            self._scan_code(code)
        if self.global_names & _DYNAMIC_GLOBAL_READERS:
            names = self.attribute_names & self._globals.keys() or self._globals
            self.references += [
                Reference(name, [self._globals[name]], True)
                for name in sorted(names)
                if not name.startswith("_")
            ]

    def _scan_code(self, code: CodeType) -> None:
        instructions = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
        index = 0
        while index < len(instructions):
            opname, name = instructions[index].opname, instructions[index].argval
            index += 1
            if opname == "LOAD_GLOBAL":
                self.global_names.add(name)
                if name in self._globals:
                    reference = Reference(name, [self._globals[name]], True)
                    index = self._add_reference(reference, instructions, index)
            elif opname == "LOAD_DEREF" and name in self._closure and name in code.co_freevars:
                reference = Reference(name, [self._closure[name]], False)
                index = self._add_reference(reference, instructions, index)
            elif opname == "IMPORT_NAME":
                self._add_import(name, level=instructions[index - 3].argval)
            elif opname in _ATTRIBUTE_OPCODES:
                self.attribute_names.add(name)
                if opname == "LOAD_SUPER_ATTR":
                    self.inherited_names.add(name)
            elif opname == "LOAD_CONST":
                constants = name if isinstance(name, (tuple, frozenset)) else [name]
                self.attribute_names.update(x for x in constants if isinstance(x, str))

    def _add_reference(
        self, reference: Reference, instructions: list[dis.Instruction], index: int
    ) -> int:
        """Extend `reference` with the lookups that start at `index`; return the next index."""
        path, objects, is_global = reference
        while True:
            obj, instruction = objects[-1], instructions[index]
            key = instruction.argval
            if instruction.opname == "STORE_ATTR" or _is_insertion(obj, instruction):
                return index + 1  # as in `log.append(x)`, which reads nothing from `log`
            if instruction.opname == "LOAD_ATTR":
                part, suffix, length = _get_stored_attribute(obj, key), f".{key}", 1
            elif (
                instruction.opname in _CONSTANT_OPCODES and instructions[index + 1].argrepr == "[]"
            ):
                part, suffix, length = _get_stored_item(obj, key), f"[{key!r}]", 2
            else:
                break
            if part is MISSING:
                break
            objects.append(part)
            path += suffix
            index += length
        self.references.append(Reference(path, objects, is_global))
        return index

    def _add_import(self, name: str, level: int) -> None:
        with suppress(ImportError):  # the statement would fail too
            name = resolve_name("." * level + name, self._globals.get("__package__"))
            for module_name in (name, name.partition(".")[0]):
                self.references.append(Reference(module_name, [sys.modules.get(module_name)], True))


def read_closure(function: FunctionType) -> dict[str, object]:
    """Return the variables that `function` closes over and that have a value, by name."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # the cell is empty
            variables[name] = cell.cell_contents
    return variables


def _is_insertion(obj: object, instruction: dis.Instruction) -> bool:
    is_built_in = type(obj).__module__ in ("builtins", "collections")
    is_method = instruction.opname == "LOAD_ATTR" and instruction.argval in _INSERTION_METHODS
    return is_method and is_built_in and hasattr(type(obj), instruction.argval)


def _get_stored_attribute(obj: object, name: str) -> object:
    """Return `obj.name`, or MISSING if it is absent, or is a method or a property of `obj`."""
    attribute: Any = getattr_static(obj, name, MISSING)
    if issubclass(type(obj), type):
        return MISSING if isinstance(attribute, classmethod) else attribute
    if isinstance(attribute, MemberDescriptorType):
        with suppress(AttributeError):
            return attribute.__get__(obj)
    is_class_member = attribute is getattr_static(type(obj), name, MISSING)
    return MISSING if is_class_member and hasattr(type(attribute), "__get__") else attribute


def _get_stored_item(container: Any, key: object) -> object:
    """Return `container[key]` for a built-in container that has it, and otherwise MISSING."""
    if type(container) in (dict, frozendict, list, tuple):
        with suppress(LookupError, TypeError):
            return container[key]
    return MISSING
