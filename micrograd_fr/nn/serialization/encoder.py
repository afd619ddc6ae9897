"""Encoding a model's attributes as JSON."""

import copyreg
import hashlib
import json
import math
import sys
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from functools import cache, cached_property
from itertools import count
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from micrograd_fr.compiler import CompilationCache
from micrograd_fr.engine.value import Value
from micrograd_fr.optim import Optimizer
lazy from micrograd_fr.nn.module import Module

from .arrays import Node, encode_array, find_view_offset, get_memory_owner, is_plain_array
from .code_identity import (
    describe_function,
    hash_class,
    is_importable,
    is_package_callable,
    is_package_function,
    is_package_member,
    iter_captured_arguments,
)
from .parts import (
    CONTENTS,
    UNSAVED_ATTRIBUTES,
    Parts,
    get_plain_type_name,
    get_transient_names,
    is_caching_wrapper,
    is_table,
    read_attributes,
    split_object,
)
from .weights import WeightIndex

type AttributePath = tuple[Any, ...]

MAX_DEPTH = 150  # of nested objects; each level takes a few Python frames
MAX_JSON_INTEGER = 2**53

TRANSIENT_REMEDY = (
    "If the outputs do not depend on it, list its name in the transient_attributes of its module."
)


class UnsavableError(TypeError):
    """The state of an attribute cannot be read."""


class ModelIndex:
    """What belongs to a model, and may therefore be modified by `load`.

    Attributes:
        weights: The weights of its state dict.
        members: Its modules and leaves, by id: those that it holds directly or in containers.
    """

    def __init__(self, model: Module) -> None:
        self.weights = WeightIndex(model._get_all_arrays())
        self.members: dict[int, Module | Value] = {}
        visited: dict[int, object] = {}
        stack: list[object] = [model]
        while stack:
            obj = stack.pop()
            if id(obj) in visited or is_json_scalar(obj):
                continue
            visited[id(obj)] = obj
            if isinstance(obj, Module) or (isinstance(obj, Value) and not obj.operation):
                self.members[id(obj)] = obj
            if isinstance(obj, (Module, Mapping, Sequence, np.ndarray)):
                stack += (split_object(obj) or {}).values()

    @cached_property
    def module_numbers(self) -> dict[int, int]:
        """A number for each of the model's modules, by id."""
        module_ids = [key for key, obj in self.members.items() if isinstance(obj, Module)]
        return {key: number for number, key in enumerate(module_ids)}

    def find_constants(self, cls: type) -> dict[str, object]:
        """Return the instances of `cls` that are sentinels or have an upper-case name.

        Code may test for them with `is`, which a copy would fail. They are searched for in `cls`,
        and beside the definitions of it and of the model's classes.
        """
        classes = [cls, *dict.fromkeys(map(type, self.members.values()))]
        source_modules = dict.fromkeys(sys.modules.get(owner.__module__) for owner in classes)
        return {
            name: obj
            for namespace in reversed([*classes, *source_modules])
            for name, obj in getattr(namespace, "__dict__", {}).items()
            if type(obj) is cls and (name.isupper() or cls is object)
        }


class Encoder:
    """Converts objects to JSON. An object that occurs again becomes a reference.

    Args:
        index: The index of the model that the objects are in.
    """

    def __init__(self, index: ModelIndex) -> None:
        self.index = index
        self._nodes: dict[int, tuple[object, Node]] = {}  # holding the object keeps its id unique
        self._arrays_by_owner: dict[int, list[NDArray[Any]]] = defaultdict(list)
        self._reference_ids = count()
        self._find_constants = cache(index.find_constants)
        self._hash_class = cache(hash_class)

    def encode(self, obj: Any, path: AttributePath = ()) -> Any:
        """Return the JSON for `obj`, which is at `path` in the model.

        Raises:
            UnsavableError: If `obj` contains something whose state cannot be read.
        """
        if is_json_scalar(obj):
            return obj
        if id(obj) in self._nodes:
            node = self._nodes[id(obj)][1]
            if "id" not in node:
                node["id"] = next(self._reference_ids)
            return {"type": "reference", "to": node["id"]}
        if len(path) > MAX_DEPTH:
            raise UnsavableError(
                f"Cannot save `{format_path(path[:4])}`: it is nested more than {MAX_DEPTH} "
                f"levels deep. Store it in a flat list. {TRANSIENT_REMEDY}"
            )
        node = {}
        self._nodes[id(obj)] = obj, node
        node |= self._encode_object(obj, path)
        return node

    def _encode_object(self, obj: Any, path: AttributePath) -> Node:
        description = self.describe_by_name(obj)
        if description:
            return description
        if is_plain_array(obj):
            return self._encode_array(obj)
        parts = self.get_parts(obj)
        if parts is None:
            return self.describe_opaque(obj, path)
        return self._describe_type(obj) | self._encode_parts(parts, path)

    def get_parts(self, obj: object) -> Parts | None:
        """Return the parts to encode for `obj`."""
        return split_object(obj)

    def describe_by_name(self, obj: Any) -> Node | None:
        """Describe the model's weights, or an object that its name identifies. Otherwise None."""
        indices = self.index.weights.identify_weights(obj)
        if indices:
            return {"type": "weights", "indices": indices}
        if isinstance(obj, Enum):
            return {"type": "enum", "class": type(obj).__name__, "name": obj.name or repr(obj)}
        if isinstance(obj, (Optimizer, CompilationCache)):  # their state affects no output
            return {"type": "name", "name": type(obj).__name__}
        is_built_in_function = is_package_function(obj) and (
            not obj.__closure__ or (hasattr(obj, "operation") and is_package_member(obj))
        )
        if isinstance(obj, (type, ModuleType)) or is_built_in_function:
            return {"type": "name", "name": obj.__name__}
        return None

    def describe_opaque(self, obj: object, path: AttributePath) -> Node:
        """Describe an object that cannot be rebuilt, by a digest of its state."""
        encoder = _DigestEncoder(self.index)
        text = json.dumps(encoder.encode(obj, path))
        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        return {"type": "opaque", "class": type(obj).__name__, "digest": digest}

    def _describe_type(self, obj: Any) -> Node:
        type_name = get_plain_type_name(obj)
        if type_name:
            return {"type": type_name}
        if isinstance(obj, FunctionType):
            return {"type": "function", **describe_function(obj)}
        cls: Any = type(obj)
        node: Node = {"type": "object", "class": cls.__name__}
        if isinstance(obj, Module) and not is_package_member(cls):
            node["code"] = self._hash_class(cls)
        transient_names = get_transient_names(obj) & read_attributes(obj).keys()
        transient_names -= UNSAVED_ATTRIBUTES
        if transient_names:
            node["transient"] = sorted(transient_names)
        if not isinstance(obj, Module):
            for name, constant in self._find_constants(cls).items():
                if constant is obj:
                    node["constant"] = name
        return node

    def _encode_parts(self, parts: Parts, path: AttributePath) -> Node:
        if all(type(key) is str for key in parts):
            return {"fields": {key: self.encode(x, (*path, key)) for key, x in parts.items()}}
        if all(type(key) is int and key == index for index, key in enumerate(parts)):
            return {"items": [self.encode(x, (*path, key)) for key, x in parts.items()]}
        entries = [
            [self.encode(key, (*path, key)), self.encode(x, (*path, key))]
            for key, x in parts.items()
        ]
        return {"entries": entries}

    def _encode_array(self, array: Any) -> Node:
        if isinstance(array, np.generic):
            return {"type": "scalar", **encode_array(np.asarray(array))}
        # A view must remain one, because the model may write through it.
        siblings = self._arrays_by_owner[id(get_memory_owner(array))]
        for base in siblings:
            offset = find_view_offset(array, base)
            if offset is not None:
                layout = {"shape": array.shape, "offset": offset, "strides": array.strides}
                return {"type": "view", "base": self.encode(base), **layout}
        if not siblings or array.size > siblings[0].size:
            siblings[:] = [array]
        return {"type": "array", **encode_array(array)}


class _DigestEncoder(Encoder):
    """Encodes an opaque object by value, so that equal objects give equal text."""

    def encode(self, obj: Any, path: AttributePath = ()) -> Any:
        if id(obj) in self.index.module_numbers:
            return {"module": self.index.module_numbers[id(obj)]}
        is_cycle = id(obj) in self._nodes
        node = super().encode(obj, path)
        if not is_cycle:
            self._nodes.pop(id(obj), None)
        return node

    def _encode_array(self, array: Any) -> Node:
        return encode_array(np.asarray(array, order="C"))

    def _describe_type(self, obj: Any) -> Node:
        if isinstance(obj, FunctionType):
            description = describe_function(obj)
            return {"function": description["name" if is_importable(description) else "code"]}
        return {"class": type(obj).__name__}

    def describe_opaque(self, obj: object, path: AttributePath) -> Node:
        try:
            state = _read_opaque_state(obj)
        except Exception as error:  # __reduce__ may raise anything
            raise UnsavableError(
                f"Cannot save `{format_path(path)}`: the state of a {type(obj).__name__} cannot "
                f"be read. Replace it with plain data. {TRANSIENT_REMEDY}"
            ) from error
        return {"state": [self.encode(part, (*path, CONTENTS)) for part in state]}


def _read_opaque_state(obj: Any) -> Sequence[object]:
    if is_package_function(obj):  # the result of mg.primitive, for example
        function = obj.operation.evaluate if hasattr(obj, "operation") else obj
        return obj.__code__.co_name, *iter_captured_arguments(function, {function})
    if is_package_callable(obj):  # the result of mg.jit or mg.grad
        return [read_attributes(obj)]
    if is_caching_wrapper(obj):
        return [obj.__wrapped__]
    if is_table(obj):
        return np.asarray(obj), *map(list, getattr(obj, "axes", ()))
    if isinstance(obj, weakref.ref):
        return [obj()]
    reducer = copyreg.dispatch_table.get(type(obj))
    reduced = reducer(obj) if reducer else obj.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def is_json_scalar(obj: Any) -> bool:
    """Return whether JSON represents `obj` exactly."""
    cls = type(obj)
    if cls is float:
        return math.isfinite(obj)
    if cls is int:
        return bool(abs(obj) <= MAX_JSON_INTEGER)
    return cls is str or cls is bool or obj is None


def format_path(path: AttributePath) -> str:
    """Format `path` for an error message, as in `layers.0.scale`."""
    return ".".join(str(key) for key in path if key != CONTENTS)
