"""Reading the `constants` of format 2: paths into the model, each with plain data."""

import copy
from enum import Enum
from types import CellType
from typing import Any

import numpy as np

from micrograd_fr.engine.value import Value
from micrograd_fr.parameters import ParameterArray, ParameterList
from micrograd_fr.parameters.buffer import ArrayElement
lazy from micrograd_fr.nn.layers import Layer, Neuron
lazy from micrograd_fr.nn.module import Module

from .arrays import Node
from .code_identity import is_package_member
from .encoder import MAX_DEPTH, AttributePath, Encoder, ModelIndex, format_path
from .parts import (
    CONTENTS,
    MISSING,
    Parts,
    build_object,
    get_plain_type_name,
    read_attributes,
    split_object,
)

_COLLECTION_TYPES = {cls.__name__: cls for cls in (list, tuple, set, frozenset)}


class PatchedEncoder(Encoder):
    """Encodes a model as if a file's constants had been assigned to it.

    A Decoder then loads the result like any other, so no object outside the model is modified.

    Attributes:
        weight_values: The numbers for weights that the file has as constants, but that are now in
            the state dict.
    """

    def __init__(self, index: ModelIndex) -> None:
        super().__init__(index)
        self.weight_values: dict[Value, float] = {}
        self._leaf_values: dict[Value, float] = {}
        self._edited_parts: dict[int, tuple[object, Parts | None]] = {}

    def get_parts(self, obj: object) -> Parts | None:
        if id(obj) not in self._edited_parts:
            self._edited_parts[id(obj)] = obj, split_object(obj)
        return self._edited_parts[id(obj)][1]

    def encode(self, obj: Any, path: AttributePath = ()) -> Any:
        if len(path) == MAX_DEPTH:
            return self.describe_opaque(obj, path)
        return super().encode(obj, path)

    def describe_opaque(self, obj: object, path: AttributePath) -> Node:
        return {"type": "opaque", "identity": id(obj)}  # no constant changes it, so it is kept

    def edit_parts(self, obj: object) -> Parts:
        """Return the parts of `obj`. Modifying them changes what is encoded, and not `obj`."""
        parts = self.get_parts(obj)
        if parts is None:
            raise LookupError
        return parts

    def apply_entry(self, model: Module, entry: Node) -> None:
        """Record one constant.

        Raises:
            ValueError: If `model` has no attribute that could store it.
        """
        path = tuple(self._decode_data(key, MISSING) for key in entry["path"])
        try:
            self._assign_at_path(model, path, entry["data"])
        except LookupError, TypeError:
            raise ValueError(
                f"The file is for another architecture: the saved `{format_path(path)}` does not "
                "fit the model. Build the model as it was when saved."
            ) from None

    def _assign_at_path(self, holder: Any, path: AttributePath, data: Any) -> None:
        key, *rest = path
        if key == "__dict__":  # of a SimpleNamespace
            entries = [(rest, data)] if rest else [([name], item) for name, item in data["dict"]]
            for subpath, item in entries:
                self._assign_at_path(holder, tuple(subpath), item)
            return
        if key == "_values" and is_package_member(type(holder)):
            return  # modular.Batched listed its module's weights a second time
        parts, key, is_editable = self._locate_key(holder, key)
        current = parts.get(key, MISSING)
        if isinstance(current, Enum) and rest and is_editable:
            parts[key] = self._select_member(current, tuple(rest), data)
        elif rest:
            self._assign_at_path(parts[key], tuple(rest), data)
        elif isinstance(holder, Neuron) and key == "b" and isinstance(current, Value):
            self._decode_data(data if isinstance(data, dict) else {"Value": data or 0.0}, current)
        else:
            decoded = self._decode_data(data, current)
            if is_editable:
                parts[key] = decoded
            elif not self._are_equal(decoded, current):
                raise LookupError

    def _locate_key(self, holder: Any, key: Any) -> tuple[Parts, Any, bool]:
        """Return the parts that have the member `key`, its key there, and whether it can change."""
        if isinstance(holder, Layer) and key == "neurons":
            return {key: holder.neurons}, key, False
        if isinstance(holder, Neuron) and key in ("activation", "w", "b"):
            return {key: getattr(holder, key)}, key, False
        if isinstance(holder, (ParameterArray, ParameterList)):
            return {key: holder[key]}, key, False
        parts = None if isinstance(holder, Enum) else self.get_parts(holder)
        if parts is None:
            return read_attributes(holder), key, False
        if CONTENTS in parts:
            return self.edit_parts(parts[CONTENTS]), key, True
        if isinstance(parts.get(key), CellType):
            return self.edit_parts(parts[key]), CONTENTS, True
        return parts, key, True

    def _select_member(self, current: Enum, path: AttributePath, data: Any) -> Enum:
        """Return the member of `current`'s Enum that has `data` at `path`."""
        for member in (current, *type(current)):
            try:
                self._assign_at_path(member, path, data)
            except LookupError:
                continue
            return member
        raise LookupError

    def _are_equal(self, first: object, second: object) -> bool:
        return first is second or (
            super().describe_opaque(first, ()) == super().describe_opaque(second, ())
        )

    def _decode_data(self, data: Any, current: Any) -> Any:
        """Decode plain data, reusing the leaves and the container classes of `current`."""
        if not isinstance(data, dict):
            return data
        if "float" in data:
            return float(data["float"])
        if "dtype" in data:
            array = np.array(data["values"], dtype=data["dtype"]).reshape(data["shape"])
            is_equal = isinstance(current, np.ndarray) and current.dtype == array.dtype
            return current if is_equal and np.array_equal(np.asarray(current), array) else array[()]
        if "Value" in data:
            return self._decode_value(self._decode_data(data["Value"], MISSING), current)
        if "dict" in data:
            decoded: Any = copy.copy(current) if isinstance(current, dict) else {}
            current_items = dict(decoded)
            decoded.clear()
            for encoded_key, item in data["dict"]:
                key = self._decode_data(encoded_key, MISSING)
                decoded[key] = self._decode_data(item, current_items.get(key))
            return decoded
        return self._decode_collection(data, current)

    def _decode_value(self, number: float, current: Any) -> Value:
        if not isinstance(current, Value) or current.operation:
            return Value(number)
        if self.index.weights.identify_weights(current):
            self.weight_values[current] = number
        elif isinstance(current, ArrayElement):
            self.edit_parts(current.buffer)["data"].flat[current.index] = number
        elif self._leaf_values.setdefault(current, number) == number:
            self.edit_parts(current)["data"] = number
        else:  # one leaf of the model stands for several in the file
            return Value(number)
        return current

    def _decode_collection(self, data: Node, current: Any) -> Any:
        tag = next(tag for tag in ("objects", *_COLLECTION_TYPES) if tag in data)
        is_weights = isinstance(current, (ParameterArray, ParameterList))
        current_items = list(current.flat) if isinstance(current, np.ndarray) else current
        is_sequence = is_weights or isinstance(current_items, (list, tuple))
        if not is_sequence or len(current_items) != len(data[tag]):
            if is_weights:
                raise LookupError
            current_items = [MISSING] * len(data[tag])
        items = list(map(self._decode_data, data[tag], current_items))
        if is_weights:
            return current
        if tag == "objects":
            array = np.fromiter(items, object, len(items)).reshape(data["shape"])
            return array.view(type(current)) if isinstance(current, np.ndarray) else array
        cls = _COLLECTION_TYPES[tag]
        if isinstance(current, cls) and not get_plain_type_name(current):  # a named tuple, say
            return build_object(current, self.edit_parts(current) | {CONTENTS: items})
        return cls(items)
