"""Decoding a model's attributes, without modifying anything until the whole file is accepted."""

from collections.abc import Container, Iterable
from enum import Enum
from functools import cached_property, partial
from types import FunctionType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from micrograd_fr._utils.interrupts import Update
from micrograd_fr.engine.value import Value
from micrograd_fr.parameters.buffer import is_parameter_memory
lazy from micrograd_fr.nn.module import Module

from .arrays import Node, decode_array, get_memory_owner, is_plain_array
from .code_identity import hash_class, is_same_function
from .encoder import TRANSIENT_REMEDY, AttributePath, Encoder, UnsavableError, format_path
from .parts import (
    MISSING,
    PLAIN_TYPES,
    Parts,
    assign_attributes,
    build_object,
    get_plain_type_name,
    get_transient_names,
    has_only_attributes,
    read_attributes,
    split_object,
)


def prepare_attribute_updates(model: Module, node: Node, encoder: Encoder) -> list[Update]:
    """Return the updates that give `model` the attributes in `node`.

    Raises:
        ValueError: If an attribute differs from the saved one, and cannot be restored.
    """
    cyclic_ids: frozenset[int] = frozenset()
    while True:
        decoder = Decoder(encoder, cyclic_ids)
        decoder.decode(node, model)
        if not decoder.new_cyclic_ids:
            return decoder.updates
        cyclic_ids |= decoder.new_cyclic_ids


class Decoder:
    """Inverts an Encoder, by comparing each saved object with the one that the model has now.

    An equal object is kept. The model's own modules and leaves are updated in place. Any other
    object may be shared with the rest of the program, so it is replaced by a new one.

    Args:
        encoder: An encoder for the model to load into.
        cyclic_ids: The reference ids of objects to allocate before their parts are decoded.

    Attributes:
        updates: The changes to the model's modules and leaves, for the caller to apply.
        new_cyclic_ids: The ids of other objects that contain themselves and had to be replaced.
            Their parts still refer to the old objects, so decoding must be repeated with them.
    """

    def __init__(self, encoder: Encoder, cyclic_ids: Container[int] = ()) -> None:
        self.updates: list[Update] = []
        self.new_cyclic_ids: set[int] = set()
        self._cyclic_ids = cyclic_ids
        self._encoder = encoder
        self._index = encoder.index
        self._results: dict[int, object] = {}  # by reference id
        self._deferred_nodes: dict[int, Node] = {}
        self._referenced_ids: set[int] = set()
        # One object cannot stand for two saved ones, which could then not change independently.
        self._claimed: dict[int, object] = {}

    def decode(self, node: Any, current: Any = MISSING, path: AttributePath = ()) -> Any:
        """Return the object that `node` describes, which is `current` if that can be kept.

        Raises:
            ValueError: If the object cannot be built from plain data and from `current`.
        """
        if not isinstance(node, dict):
            is_equal = type(node) is type(current) and node == current
            return current if is_equal and (node or repr(node) == repr(current)) else node
        if node["type"] == "reference":
            if node["to"] not in self._results:
                return self.decode(self._deferred_nodes[node["to"]], current, path)
            self._referenced_ids.add(node["to"])
            return self._results[node["to"]]
        if "id" not in node:
            return self._decode_object(node, current, path)
        if node["id"] in self._results:  # a deferred node, already reached by a reference
            return self._results[node["id"]]
        return self._decode_referenced_object(node, current, path)

    def _decode_referenced_object(self, node: Node, current: Any, path: AttributePath) -> Any:
        reference_id = node["id"]
        if reference_id in self._cyclic_ids:
            allocate = SimpleNamespace if type(current) is SimpleNamespace else object
            result = self._results[reference_id] = allocate.__new__(type(current))
            assign_attributes(result, read_attributes(self._decode_object(node, current, path)))
            return result
        self._results[reference_id] = current  # what a reference inside the object itself gets
        result = self._results[reference_id] = self._decode_object(node, current, path)
        if result is not current and reference_id in self._referenced_ids:
            is_record = type(current) is SimpleNamespace or has_only_attributes(current)
            if type(result) is not type(current) or not is_record:
                _raise_mismatch(path, "contains itself, so it cannot be rebuilt from the file")
            self.new_cyclic_ids.add(reference_id)
        return result

    def _decode_object(self, node: Node, current: Any, path: AttributePath) -> Any:
        match node["type"]:
            case "weights" | "name" | "enum" | "opaque":
                return self._match_description(node, current, path)
            case "array" | "scalar" | "view":
                return self._decode_array(node, current)
            case "function" | "object":
                return self._decode_from_template(node, current, path)
        return self._decode_plain_data(node, current, path)

    def _claim_object(self, obj: object) -> bool:
        """Return whether `obj` is still free to stand for a saved object, and reserve it."""
        is_free = id(obj) not in self._claimed
        self._claimed[id(obj)] = obj
        return is_free

    def _match_description(self, node: Node, current: Any, path: AttributePath) -> Any:
        expected = {key: field for key, field in node.items() if key != "id"}
        if node["type"] == "opaque":
            try:
                is_equal = current is not MISSING and (
                    self._encoder.describe_opaque(current, path) == expected
                )
            except UnsavableError:
                is_equal = False
            if is_equal:
                return current
        else:
            members = type(current) if isinstance(current, Enum) else ()
            for candidate in (current, *members):
                if self._encoder.describe_by_name(candidate) == expected:
                    return candidate
        _raise_different_object(node, current, path)

    def _decode_array(self, node: Node, current: Any) -> Any:
        if node["type"] == "view":
            base = self.decode(node["base"])
            if not is_plain_array(base):
                raise TypeError("the base of a view is not an array")
            view = np.ndarray(node["shape"], base.dtype, base, node["offset"], node["strides"])
            is_same_view = type(current) is np.ndarray and (
                current.__array_interface__ == view.__array_interface__
            )
            return current if is_same_view else view
        array = decode_array(node)
        result = array[()] if node["type"] == "scalar" else array
        is_equal = (
            type(current) is type(result)
            and (current.dtype, current.shape) == (array.dtype, array.shape)
            and current.tobytes() == array.tobytes()
            and not is_parameter_memory(current)  # loading is about to overwrite it
            and ("id" not in node or current.strides == result.strides)  # a view's base
        )
        return current if is_equal and self._claim_object(get_memory_owner(current)) else result

    def _decode_plain_data(self, node: Node, current: Any, path: AttributePath) -> Any:
        _, codec = PLAIN_TYPES[node["type"]]
        has_same_type = get_plain_type_name(current) == node["type"]
        if isinstance(current, Value) and self._index.weights.identify_weights(current):
            has_same_type = False
        # A list can supply the templates for the items of a tuple, for example.
        current_parts = (split_object(current) or {}) if get_plain_type_name(current) else {}
        parts = self._decode_parts(node, current_parts, path)
        if has_same_type and self._claim_object(current):
            if _are_identical(parts, current_parts):
                return current
            if node["type"] == "Value" and id(current) in self._index.members:
                data = codec.build(parts).data
                self.updates.append(partial(setattr, current, "data", data))
                return current  # an optimizer may hold this leaf
        return codec.build(parts)

    def _decode_from_template(self, node: Node, current: Any, path: AttributePath) -> Any:
        if "constant" in node:
            current = self._index.find_constants(type(current)).get(node["constant"], current)
        current_parts = None if current is MISSING else split_object(current)
        # The caller chooses the class of the root.
        if current_parts is None or (path and not _has_saved_type(node, current)):
            _raise_different_object(node, current, path)
        transient_names = get_transient_names(current).union(node.get("transient", ()))
        for name in transient_names:
            current_parts.pop(name, None)
        is_free = self._claim_object(current)
        parts = self._decode_parts(node, current_parts, path, transient_names)
        if is_free and _are_identical(parts, current_parts):
            return current
        if isinstance(current, FunctionType):
            if parts.keys() != current_parts.keys():
                _raise_different_object(node, current, path)
            return build_object(current, parts)
        parts |= {
            name: x for name, x in read_attributes(current).items() if name in transient_names
        }
        if not (is_free and id(current) in self._index.members):
            try:
                return build_object(current, parts)
            except AttributeError, TypeError:  # a subclass of tuple that is written in C, say
                _raise_different_object(node, current, path)
        for name in current_parts.keys() - parts.keys():
            if not isinstance(getattr(type(current), name, None), cached_property):
                _raise_mismatch((*path, name), "is in the model, but not in the file")
        self.updates.append(partial(assign_attributes, current, parts))
        return current

    def _decode_parts(
        self, node: Node, current_parts: Parts, path: AttributePath, skipped: Container[str] = ()
    ) -> Parts:
        if "entries" in node:
            current_keys = iter(current_parts)
            # A generator, so that keys and values are decoded in the order they were encoded.
            entries: Iterable[tuple[Any, Any]] = (
                (self.decode(key, next(current_keys, MISSING), path), part)
                for key, part in node["entries"]
            )
        else:
            entries = node["fields"].items() if "fields" in node else enumerate(node["items"])
        parts = {}
        for key, part in entries:
            if key in skipped:
                self._defer_nodes(part)
            else:
                parts[key] = self.decode(part, current_parts.get(key, MISSING), (*path, key))
        return parts

    def _defer_nodes(self, tree: object) -> None:
        """Keep the nodes of a skipped attribute that other attributes refer to."""
        if isinstance(tree, dict):
            if type(tree.get("id")) is int and "type" in tree:
                self._deferred_nodes.setdefault(tree["id"], tree)
            tree = list(tree.values())
        if isinstance(tree, list):
            for subtree in tree:
                self._defer_nodes(subtree)


def _are_identical(parts: Parts, current_parts: Parts) -> bool:
    return len(parts) == len(current_parts) and all(
        part is current_part and type(key) is type(current_key) and key == current_key
        for (key, part), (current_key, current_part) in zip(parts.items(), current_parts.items())
    )


def _has_saved_type(node: Node, current: object) -> bool:
    if isinstance(current, FunctionType):
        return node["type"] == "function" and is_same_function(node, current)
    if node["type"] == "function" or get_plain_type_name(current):
        return False
    if node["class"] == type(current).__name__:
        return True
    return node.get("code") is not None and node["code"] == hash_class(type(current))


def _raise_different_object(node: Node, current: object, path: AttributePath) -> NoReturn:
    saved = node.get("name") or node.get("class") or "one of the model's weights"
    if current is MISSING:
        _raise_mismatch(path, f"is {saved} in the file, but is missing from the model")
    actual = getattr(current, "__qualname__", None) or type(current).__name__
    if actual == saved or node["type"] == "weights":
        _raise_mismatch(path, f"differs from what was saved ({saved})")
    _raise_mismatch(path, f"is {saved} in the file, but {actual} in the model")


def _raise_mismatch(path: AttributePath, problem: str) -> NoReturn:
    raise ValueError(
        f"The file is for another architecture: `{format_path(path)}` {problem}. Build the model "
        f"as it was when saved. {TRANSIENT_REMEDY}"
    )
