"""The state that a function can reach. A trace is valid while that state is unchanged.

The guard starts from the function's objects, and grows as observer.py reports each piece of code
that starts to run. From code, it follows the globals in `co_names`. From an object, it follows the
attributes that any such code names. This covers more than a call really reads, never less.
"""

import builtins
import gc
import operator
import random
import sys
import types
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, partial
from itertools import islice
from numbers import Number
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from micrograd_fr._utils.diagnostics import is_user_file
from micrograd_fr.engine.operation import Operation
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.numpy_dispatch import ValueArray
from micrograd_fr.parameters import ParameterArray, ParameterList
from micrograd_fr.parameters.buffer import is_parameter_memory

from .purity import describe_impure_use, is_impure_callable, is_transparent, is_trusted
from .snapshot import COLLECTION_CLASSES, MISSING, NUMBER_TYPES, Snapshot

MAX_ARRAY_BYTES = 2**27  # An array is compared with its copy at every call.
MIN_VALUE_LIST_LENGTH = 32

_ATOMIC_TYPES = {type(None), bool, int, float, complex, bytes, range, object, types.LazyImportType}
# These hold no state, or reveal it only through calls, which the observer sees.
_INERT_CLASSES = (
    type(...), type(NotImplemented), sentinel, Decimal, Fraction, PurePath, np.generic, np.dtype,
    random.Random, np.random.Generator, np.random.RandomState, type(sys.float_info),
    types.CodeType, types.GenericAlias, types.UnionType, types.MemberDescriptorType,
    types.GetSetDescriptorType, types.WrapperDescriptorType, types.MethodDescriptorType,
    types.ClassMethodDescriptorType,
)  # fmt: skip
_GETTER_TYPES = operator.attrgetter, operator.methodcaller
_GET_OPERATION = vars(Value)["operation"].fget
# Immutable objects that hold other objects.
_WRAPPER_TYPES = {
    tuple, frozenset, frozendict, slice, property, staticmethod, classmethod, partial,
    operator.itemgetter, types.MethodType, types.MethodWrapperType, types.MappingProxyType,
    *_GETTER_TYPES,
}  # fmt: skip
# With one of these names, code can read an attribute that it does not name.
_REFLECTION_NAMES = {
    "__dict__", "__getattribute__", "asdict", "astuple", "attrgetter", "deepcopy", "dir",
    "format", "format_map", "getattr", "hasattr", "methodcaller", "setattr", "vars",
}  # fmt: skip
# These methods of a Module search all its attributes for parameters.
_DISCOVERY_NAMES = {"children", "iter_modules", "named_parameters", "parameters", "requires_grad"}


class Unguarded:
    """A base class for caches, which do not affect results."""


class _Namespace(NamedTuple):
    """The attributes of an instance, or else of `owner`, which is a class or a module."""

    entries: dict[str, Any]
    unvisited: set[str]
    path: str
    owner: object
    is_library: bool


class Guard(Snapshot):
    """A snapshot of the state that some code can reach from `owner` and `roots`.

    Args:
        owner: The model, or None. The guard does not keep it alive.
        roots: The other objects that the function receives.
        names: Attribute names to follow from the start.

    Attributes:
        fallback_reason: Why some reachable object cannot be guarded, or "".
        paths: The access path of each reachable Value and parameter buffer. Their numbers are not
            guarded, because a trace reads them at each call.
        names: The global and attribute names in the observed code.
        uses_reflection: Whether that code can read attributes that it does not name.
        reaches_number_class: Whether it can name a class such as `int`, to test a type.
    """

    def __init__(self, owner: object, roots: Iterable[object], names: Iterable[str] = ()) -> None:
        super().__init__()
        self.fallback_reason = ""
        self.paths: dict[Any, str] = {}
        self.names = {"forward", *names}
        self.uses_reflection = False
        self.reaches_number_class = False
        self._owner_id = id(owner)
        self._visited: dict[int, object] = {}  # The references keep the ids unique.
        self._namespaces: list[_Namespace] = []
        self._followed = len(self.names), self.uses_reflection
        # These can change without a new Value or array. Each maps to a count of watched `paths`.
        self._weight_attributes = {"label": 0, "requires_grad": 0}
        self._observed_code: dict[tuple[int, int], tuple[types.CodeType, dict[str, Any]]] = {}
        self._roots = list(roots)
        self._stack = [(root, "an argument") for root in self._roots] + [(owner, "")]
        self._walk()

    def reaches(self, obj: object) -> bool:
        """Return whether the observed code can reach `obj`."""
        return id(obj) in self._visited

    @property
    def size(self) -> int:
        """The number of objects in the guard, which measures the cost of building it."""
        return len(self._visited) + len(self.paths) + len(self._referents) // 16

    def retake(self, owner: object) -> Guard:
        """Return a guard of the current state, for the same objects and code."""
        guard = Guard(owner, self._roots)
        for code, namespace in self._observed_code.values():
            guard.add_code(code, namespace)
        return guard

    def add_code(self, code: types.CodeType, global_namespace: dict[str, Any]) -> None:
        """Watch what `code` can reach. Call this before the code runs."""
        key = id(code), id(global_namespace)
        if key in self._observed_code:
            return
        self._observed_code[key] = code, global_namespace
        self.names.update(code.co_names)
        self.uses_reflection |= not _REFLECTION_NAMES.isdisjoint(code.co_names)
        self._push_items(code.co_consts, "")  # A string may name an attribute.
        package = global_namespace.get("__package__")
        for name in code.co_names:
            entry = self.watch_entry(dict.get, global_namespace, name)
            self._push_global(vars(builtins).get(name) if entry is MISSING else entry, name)
            # An import statement inside the code reaches a module by its name.
            for module_name in (name, name.partition(".")[0], f"{package}.{name}".rstrip(".")):
                if module_name in sys.modules and not is_trusted(module_name):
                    self._push_global(self.watch_entry(dict.get, sys.modules, module_name), name)
        self._walk()

    def _push_global(self, obj: object, path: str) -> None:
        # Naming a function such as print is harmless: the observer sees whether it is called.
        is_function = isinstance(obj, (types.BuiltinFunctionType, types.MethodType, type))
        if not (is_function and is_impure_callable(obj)):
            self._stack.append((obj, path))

    def _walk(self) -> None:
        """Visit the stack, and the attributes with known names, until nothing new is reached."""
        while True:
            while self._stack:
                obj, path = self._stack.pop()
                if type(obj) is str:
                    self.names.add(obj)
                elif type(obj) not in _ATOMIC_TYPES and id(obj) not in self._visited:
                    self._visited[id(obj)] = None if id(obj) == self._owner_id else obj
                    self._visit(obj, path)
            if self._followed == (len(self.names), self.uses_reflection):
                break
            self._followed = len(self.names), self.uses_reflection
            for namespace in self._namespaces:
                self._follow(namespace)
        for name in self.names & self._weight_attributes.keys():
            for weight in islice(self.paths, self._weight_attributes[name], None):
                self.watch_entry(getattr, weight, name)
            self._weight_attributes[name] = len(self.paths)

    def _visit_namespace(
        self, entries: Any, path: str, owner: object, is_library: bool, names: Iterable[str] = ()
    ) -> None:
        """Follow `names` now, and any other entry as soon as the observed code may read it."""
        if not is_library:
            self.watch_keys(entries)
        self._namespaces.append(_Namespace(entries, set(entries), path, owner, is_library))
        self._follow(self._namespaces[-1], names)

    def _follow(self, namespace: _Namespace, names: Iterable[str] = ()) -> None:
        entries, unvisited, path, owner, is_library = namespace
        is_module = isinstance(owner, types.ModuleType)
        selected = unvisited & self.names
        selected.update(names)
        if self.uses_reflection and not is_library:
            selected |= {name for name in unvisited if not name.startswith("__")}
        elif not (is_library or is_module or self.names.isdisjoint(_DISCOVERY_NAMES)):
            selected |= {name for name in unvisited if _may_hold_weights(entries.get(name))}
        unvisited -= selected
        for name in sorted(selected):
            entry = self.watch_entry(dict.get, entries, name)
            entry_path = f"{path}.{name}" if path else name
            if is_module:
                self._push_global(entry, entry_path)
            else:
                self._stack.append((entry, entry_path))
            if type(entry) in NUMBER_TYPES and isinstance(owner, type):
                self.watch_entry(getattr, owner, name)  # For remove_leaked_values.

    def _reject(self, reason: str) -> None:
        self.fallback_reason = self.fallback_reason or f"The function {reason}"

    def _visit(self, obj: Any, path: str) -> None:
        cls: Any = type(obj)
        if cls is types.FunctionType:
            self._visit_function(obj, path)
        elif cls is ParameterArray:
            self.paths.setdefault(obj.buffer, path)
        elif cls is ParameterList:
            self._push_items(obj.entries, path)
        elif cls in _WRAPPER_TYPES:
            self.uses_reflection |= cls in _GETTER_TYPES and obj is not _GET_OPERATION
            self._push_items(gc.get_referents(obj), path)
        elif cls is types.CellType or cls is list:
            self._visit_collection(obj, path)
        elif cls is np.ndarray or cls is ValueArray:
            self._visit_array(obj, path)
        elif cls is np.ufunc:  # np.frompyfunc stores a function.
            self._push_items(filter(callable, gc.get_referents(obj)), path)
        elif issubclass(cls, type):
            self._visit_class(obj, path)
        elif issubclass(cls, types.ModuleType):
            filename = vars(obj).get("__file__")
            is_library = not is_user_file(filename) if filename else obj.__spec__ is not None
            hooks = () if is_trusted(obj.__name__) else ["__getattr__"]
            self._visit_namespace(vars(obj), path, obj, is_library, hooks)
        elif _is_inert(cls) or (cls is Operation and obj.built_in):
            pass
        elif is_transparent(cls):
            self._visit_instance(obj, path)
        elif callable(obj) and not is_impure_callable(obj) and not hasattr(obj, "cache_info"):
            receiver = getattr(obj, "__self__", None)
            if not isinstance(receiver, types.ModuleType):
                self._stack.append((receiver, path))
        else:
            self._reject(describe_impure_use(path))

    def _push_items(self, items: Iterable[object], path: str) -> None:
        self._stack += [(item, path) for item in items if type(item) not in _ATOMIC_TYPES]

    def _visit_collection(self, items: Any, path: str) -> None:
        is_long = type(items) is list and len(items) >= MIN_VALUE_LIST_LENGTH
        classes = set(map(type, items)) if is_long else ()
        if is_long and all(issubclass(cls, Value) and not cls.__dictoffset__ for cls in classes):
            self.watch_value_list(items)
            self.paths.update(dict.fromkeys(items, path))
            self._push_items(classes, path)
        else:
            self._push_items(self.watch_items(items), path)

    def _visit_function(self, function: Any, path: str) -> None:
        if not is_trusted(function.__globals__.get("__name__")):
            self._visit_namespace(vars(function), path, None, False)
            for name in ("__code__", "__defaults__", "__kwdefaults__"):
                self._stack.append((self.watch_entry(getattr, function, name), path))
        elif hasattr(function, "operation") and function.operation.built_in:
            return
        self._stack += zip(function.__closure__ or (), function.__code__.co_freevars)

    def _visit_array(self, array: Any, path: str) -> None:
        if is_parameter_memory(array):
            self._reject(
                f"reads `{path}`, the .data or the .grad of some weights, which would be a "
                "constant in the trace. Use the ParameterArray itself."
            )
        elif array.nbytes > MAX_ARRAY_BYTES:
            self._reject(
                f"uses `{path}`, an array of more than {MAX_ARRAY_BYTES >> 20} MB, which is too "
                "large to check for changes. Give it only the part that it needs."
            )
        else:
            self.watch_array(array)
            if array.dtype == object:
                self._push_items(array.ravel().tolist(), path)

    def _visit_class(self, cls: type, path: str) -> None:
        if cls.__module__ in ("builtins", "numbers", "numpy"):
            self.reaches_number_class |= issubclass(cls, (Number, np.generic))
            return
        (members,) = gc.get_referents(vars(cls))  # The dict behind the read-only proxy.
        self._push_items(cls.__bases__, path)
        if is_trusted(cls.__module__):
            self._visit_namespace(members, path, cls, True)
        else:  # Python calls special methods without naming them.
            names = [name for name in members if name[:2] == "__" and callable(members[name])]
            self._visit_namespace(members, path, cls, False, names)
            self._stack.append((type(cls), path))

    def _visit_instance(self, instance: Any, path: str) -> None:
        cls: type = type(instance)
        if isinstance(instance, Value):
            self.paths.setdefault(instance, path)
        if cls.__module__ != "builtins":
            self._stack.append((cls, path))
        slot_names, library_names = _inspect_class(cls)
        for name in slot_names:
            self._stack.append((self.watch_entry(getattr, instance, name), path))
        if cls.__dictoffset__:
            if id(instance) != self._owner_id:  # The cache key identifies these for the owner.
                self.watch_entry(getattr, instance, "__class__")
                self.watch_entry(getattr, instance, "__dict__")
            attributes = vars(instance)
            is_built_in = cls.__module__.startswith("micrograd_fr.")
            names = attributes if is_built_in else attributes.keys() & library_names
            self._visit_namespace(attributes, path, None, False, names)
        if isinstance(instance, COLLECTION_CLASSES):  # Last, since vars() can create a referent.
            self._visit_collection(instance, path)


@lru_cache(maxsize=512)
def _is_inert(cls: type) -> bool:
    if issubclass(cls, _INERT_CLASSES):  # A user's subclass may have attributes.
        library = cls.__module__.partition(".")[0]
        return library == "numpy" or library in sys.stdlib_module_names
    return (
        issubclass(cls, Unguarded) or cls.__module__ == "typing" or cls.__name__ == "_tuplegetter"
    )


def _may_hold_weights(obj: object) -> bool:
    if isinstance(obj, np.ndarray):
        return bool(obj.dtype == object)
    weight_holders = *COLLECTION_CLASSES, Value, ParameterArray, ParameterList
    return isinstance(obj, weight_holders) or hasattr(type(obj), "parameters")


@lru_cache(maxsize=512)
def _inspect_class(cls: type) -> tuple[list[str], set[str]]:
    """Return the slots of the observed bases of `cls`, and the names that its trusted bases use.

    Trusted code is not observed, so the attributes that it reads are guarded unconditionally.
    """
    slot_names = []
    library_names = {"_training"}
    for base in cls.__mro__:
        for name, member in vars(base).items():
            if is_trusted(base.__module__) and isinstance(member, types.FunctionType):
                library_names.update(member.__code__.co_names)
            elif not is_trusted(base.__module__) and isinstance(member, types.MemberDescriptorType):
                slot_names.append(name)
    return slot_names, library_names
