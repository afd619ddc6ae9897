"""Finding the weights that a model's `forward` can use, but that are not in its file.

`save` has no example on which to run the model, so this reads its code. From a function, it follows
the variables that the bytecode loads. From an object, it follows the attributes that any such
function names. Unrelated globals, and methods that `forward` does not call, are never visited.
"""

import gc
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from micrograd_fr._utils.diagnostics import is_user_file
from micrograd_fr.compiler import CompilationCache
from micrograd_fr.engine.accessors import was_assigned
from micrograd_fr.engine.value import Value
from micrograd_fr.parameters import Parameter, ParameterArray
from micrograd_fr.parameters.buffer import is_parameter_memory
lazy from micrograd_fr.nn.module import Module

from .code_identity import is_package_function, is_package_member
from .code_references import CodeReferences, read_closure
from .encoder import ModelIndex
from .parts import get_transient_names, is_caching_wrapper, read_attributes, split_object

_ATOMIC_TYPES = {type(None), bool, int, float, complex, str, bytes, range}
_CONTAINER_CLASSES = list, tuple, set, frozenset, deque
_VIEW_TYPE_NAMES = {"mappingproxy", "dict_values", "dict_items"}
_ENTRY_POINTS = {"forward", "apply"}  # The package calls these, so no user code need name them.
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
# Python calls special methods without naming them, but these have no part in computing an output.
_IGNORED_SPECIAL_NAMES = _CONSTRUCTORS | {
    "__annotate_func__", "__class_getitem__", "__copy__", "__deepcopy__", "__del__",
    "__getstate__", "__init_subclass__", "__reduce__", "__reduce_ex__", "__repr__", "__setstate__",
    "__str__",
}  # fmt: skip
# With one of these names, code can read an attribute that it does not name.
_REFLECTION_NAMES = {"__dict__", "__getattribute__", "attrgetter", "getattr", "vars"}


class _Target(NamedTuple):
    """An object to visit.

    Attributes:
        obj: The object.
        path: The expression that leads to it.
        is_saved: Whether `load` restores it on this path, which has only attributes and items.
    """

    obj: Any
    path: str
    is_saved: bool


@dataclass
class _Namespace:
    """The attributes of an instance, a class or a Python module that are not yet visited."""

    entries: dict[str, Any]
    path: str
    is_saved: bool = False
    is_library: bool = False
    shadowed_names: set[str] = field(default_factory=set)


def find_external_weights(model: Module, index: ModelIndex) -> str | None:
    """Return the path of some weights that `model` can use and `load` cannot set, or else None."""
    return _Search(model, index).find_path()


class _Search:
    def __init__(self, model: Module, index: ModelIndex) -> None:
        self._index = index
        self._names = set(_ENTRY_POINTS)
        self._inherited_names: set[str] = set()
        self._uses_reflection = False
        self._reads_classes = False
        self._namespaces: list[_Namespace] = []
        self._visited: dict[tuple[int, bool], object] = {}  # The references keep the ids unique.
        modules = [obj for obj in index.members.values() if isinstance(obj, Module)]
        self._model_classes = {base for module in modules for base in type(module).__mro__}
        # A model may be defined in an installed library, whose code must then be read too.
        self._model_libraries = {
            _get_library(cls.__module__)
            for cls in self._model_classes
            if issubclass(cls, Module) and not is_package_member(cls)
        }
        self._queue = deque(_Target(module, type(module).__name__, True) for module in modules)
        self._queue.append(_Target(type(model).predict, "predict", False))

    def find_path(self) -> str | None:
        while self._queue:
            while self._queue:
                obj, path, is_saved = target = self._queue.popleft()
                if type(obj) in _ATOMIC_TYPES or (id(obj), is_saved) in self._visited:
                    continue
                self._visited[id(obj), is_saved] = obj
                if not is_saved and id(obj) in self._index.members:
                    continue  # `load` updates it in place, so every path leads to the new state.
                if not _is_weight(obj):
                    self._visit_object(target)
                elif not is_saved and self._index.weights.identify_weights(obj) is None:
                    return path
            for namespace in self._namespaces:
                self._follow_names(namespace)
        return None

    def _follow_names(self, namespace: _Namespace) -> None:
        """Queue the entries of `namespace` that the functions visited so far may read."""
        entries = namespace.entries
        names = entries.keys() & self._names
        if self._uses_reflection and not namespace.is_library:
            names |= {name for name, entry in entries.items() if _is_data(name, entry)}
        names -= {
            name
            for name in namespace.shadowed_names - self._inherited_names
            if not (self._reads_classes and _is_data(name, entries.get(name)))
        }
        self._queue_entries(namespace, sorted(names))

    def _queue_entries(self, namespace: _Namespace, names: Iterable[str]) -> None:
        for name in list(names):
            entry = namespace.entries.pop(name)
            self._queue.append(_Target(entry, f"{namespace.path}.{name}", namespace.is_saved))

    def _queue_items(self, items: Sequence[object], path: str, is_saved: bool) -> None:
        if not set(map(type, items)) <= _ATOMIC_TYPES:
            self._queue += [_Target(item, path, is_saved) for item in items]

    def _visit_object(self, target: _Target) -> None:
        obj, path, is_saved = target
        cls = type(obj)
        if issubclass(cls, (Value, CompilationCache)):
            return
        if issubclass(cls, np.ndarray):
            self._queue_items(obj.ravel().tolist() if obj.dtype == object else (), path, is_saved)
        elif cls is FunctionType:
            self._visit_function(obj, path, is_saved and not is_package_function(obj))
        elif issubclass(cls, ModuleType):
            is_library = not self._is_user_code(obj.__name__, vars(obj).get("__file__"))
            self._namespaces.append(_Namespace(dict(vars(obj)), path, is_library=is_library))
        elif issubclass(cls, type):
            # The code may call the class. For the model's own classes, it is `super` that reads it.
            self._visit_class(obj, set(), set() if obj in self._model_classes else _CONSTRUCTORS)
        else:
            self._visit_instance(obj, path, is_saved and split_object(obj) is not None)

    def _is_user_code(self, module_name: object, filename: str | None) -> bool:
        is_in_user_file = filename is not None and is_user_file(filename)
        return is_in_user_file or _get_library(module_name) in self._model_libraries

    def _visit_function(self, function: FunctionType, path: str, is_saved: bool) -> None:
        self._namespaces.append(_Namespace(dict(vars(function)), path, is_saved))
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._queue_items(defaults, f"{function.__qualname__}.__defaults__", is_saved)
        module_name = function.__globals__.get("__name__")
        if not self._is_user_code(module_name, function.__code__.co_filename):
            # A library's decorator holds the user's function in its closure.
            self._queue_items(list(read_closure(function).values()), path, is_saved)
            return
        code = CodeReferences(function)
        self._names |= code.attribute_names
        self._inherited_names |= code.inherited_names
        all_names = code.attribute_names | code.global_names
        self._uses_reflection |= not all_names.isdisjoint(_REFLECTION_NAMES)
        self._reads_classes |= not all_names.isdisjoint({"type", "__class__"})
        for reference_path, objects, is_global in code.references:
            if any(id(obj) in self._index.members for obj in objects[:-1]):
                self._names.update(re.findall(r"\w+", reference_path))  # as if read on `self`
            else:
                self._queue.append(_Target(objects[-1], reference_path, is_saved and not is_global))

    def _visit_class(self, cls: type, shadowed_names: set[str], called_names: set[str]) -> None:
        for base in cls.__mro__:
            members = dict(vars(base))
            if not is_package_member(base) and base.__module__ != "builtins":
                namespace = _Namespace(members.copy(), base.__name__, shadowed_names=shadowed_names)
                self._namespaces.append(namespace)
                special_names = {n for n in members if n.startswith("__") and callable(members[n])}
                special_names -= _IGNORED_SPECIAL_NAMES - called_names
                self._queue_entries(namespace, sorted(special_names))
            shadowed_names = shadowed_names | members.keys()

    def _visit_instance(self, obj: Any, path: str, is_saved: bool) -> None:
        cls = type(obj)
        attributes = read_attributes(obj)
        self._visit_class(cls, set(attributes), set())
        if is_saved:  # The user has declared that the outputs do not depend on these.
            for name in get_transient_names(obj):
                attributes.pop(name, None)
        namespace = _Namespace(attributes, path, is_saved)
        self._namespaces.append(namespace)
        if self._has_unread_code(obj):
            self._queue_entries(namespace, attributes)
        if issubclass(cls, (*_CONTAINER_CLASSES, dict, frozendict)) or _is_c_wrapper(obj):
            self._queue_items(_list_contents(obj), path, is_saved)

    def _has_unread_code(self, obj: object) -> bool:
        """Return whether library code, which the search does not read, may use any attribute."""
        cls = type(obj)
        if issubclass(cls, Module) and id(obj) not in self._index.members:
            return True
        is_used_implicitly = callable(obj) or issubclass(cls, (Mapping, Sequence))
        for base in cls.__mro__[:-1]:
            if base is Module:
                break
            if is_package_member(base):
                return True
            if is_used_implicitly and self._has_library_method(base):
                return True
        return False

    def _has_library_method(self, cls: type) -> bool:
        methods = [member for member in vars(cls).values() if isinstance(member, FunctionType)]
        return not all(self._is_user_code(f.__module__, f.__code__.co_filename) for f in methods)


def _get_library(module_name: object) -> str:
    return str(module_name).partition(".")[0]


def _is_weight(obj: Any) -> bool:
    """Return whether `obj` holds weights. A plain Value that was never assigned is a constant."""
    cls = type(obj)
    if issubclass(cls, np.ndarray):
        return is_parameter_memory(obj)
    if issubclass(cls, (Parameter, ParameterArray)):
        return True
    return issubclass(cls, Value) and was_assigned(obj)


def _is_data(name: str, entry: object) -> bool:
    """Return whether an attribute is neither special, nor a method, a class or a Python module."""
    is_code = hasattr(type(entry), "__get__") or issubclass(type(entry), (type, ModuleType))
    return not (is_code or name.startswith("__"))


def _list_contents(obj: object) -> list[object]:
    """Return what a container or a wrapper holds, apart from its attributes."""
    excluded_ids = {id(getattr(obj, "__dict__", None)), id(type(obj))}
    contents = [x for x in gc.get_referents(obj) if id(x) not in excluded_ids]
    if not is_caching_wrapper(obj):
        return contents
    # Only the results matter: the keys of a cached method hold the other instances of its class.
    caches = [x for x in contents if type(x) is dict]
    excluded_ids = {id(x) for cache in caches for x in (cache, *cache)}
    results = [result for cache in caches for result in cache.values()]
    return [x for x in contents if id(x) not in excluded_ids] + results


def _is_c_wrapper(obj: object) -> bool:
    """Return whether `obj` is a callable, a descriptor or a view that hides what it wraps."""
    cls = type(obj)
    is_wrapper = callable(obj) or hasattr(cls, "__get__") or cls.__name__ in _VIEW_TYPE_NAMES
    return is_wrapper and cls.__module__ in ("builtins", "functools", "numpy")
