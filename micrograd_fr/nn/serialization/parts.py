"""Splitting an object into its parts, and building a new object from parts.

Nothing here modifies an existing object, apart from `assign_attributes`. The class or the code of
a new object comes from `PLAIN_TYPES` or from a template in the model, never from a file.
"""

import base64
import copy
import random
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce
from operator import attrgetter, getitem
from pathlib import Path
from types import (
    CellType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

import numpy as np

from micrograd_fr.engine.value import Value
from micrograd_fr.functions.numpy_dispatch import ValueArray
from micrograd_fr.parameters import Parameter, ParameterArray, ParameterList
from micrograd_fr.parameters.buffer import ArrayElement, ParameterBuffer
from micrograd_fr.parameters.parameter import ParameterTable
lazy from micrograd_fr.nn.module import Module

from .code_identity import is_package_callable, is_package_function, is_package_member

type Parts = dict[Any, Any]
"""What is directly inside an object, by index, key or attribute name."""

CONTENTS = "(contents)"
"""The key of what a cell holds, or of the items of a container that has other parts too."""

MISSING: Any = object()

UNSAVED_ATTRIBUTES = {"training", "_training", "_compilation_cache", "transient_attributes"}
"""The attributes that are transient in every Module."""

_CONTAINER_BASES = OrderedDict, dict, list, tuple, set, frozenset
_BIT_GENERATORS = {"PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"}
_FUNCTION_ATTRIBUTES = "__defaults__", "__kwdefaults__", "__dict__"


class Codec(NamedTuple):
    """How to split, and to build without a template, one type of plain data."""

    split: Callable[[Any], Parts]
    build: Callable[[Parts], Any]


def _make_sequence_codec(cls: type, iterate: Callable[[Any], Iterable[Any]] = iter) -> Codec:
    return Codec(lambda obj: dict(enumerate(iterate(obj))), lambda parts: cls(parts.values()))


def _make_field_codec(cls: type, *names: str) -> Codec:
    return Codec(
        lambda obj: dict(zip(names, attrgetter(*names)(obj))),
        lambda parts: cls(*parts.values()),
    )


def _make_text_codec(parse: Callable[[str], Any], format_: Callable[[Any], str] = str) -> Codec:
    return Codec(lambda obj: {"text": format_(obj)}, lambda parts: parse(parts["text"]))


def _make_bytes_codec(cls: type) -> Codec:
    return _make_text_codec(
        lambda text: cls(base64.b64decode(text)), lambda obj: base64.b64encode(obj).decode()
    )


def _make_object_array_codec(cls: type[np.ndarray[Any, Any]]) -> Codec:
    def build_array(parts: Parts) -> Any:
        array = np.empty(parts["shape"], object)
        for index in np.ndindex(array.shape):
            array[index] = reduce(getitem, index, parts[CONTENTS])
        return array.view(cls)

    return Codec(lambda array: {"shape": array.shape, CONTENTS: array.tolist()}, build_array)


def _build_numpy_generator(state: Parts) -> np.random.Generator:
    (name,) = _BIT_GENERATORS & {state["bit_generator"]}
    bit_generator = getattr(np.random, name)(0)
    bit_generator.state = state
    return np.random.Generator(bit_generator)


def _build_python_generator(parts: Parts) -> random.Random:
    generator = random.Random(0)
    generator.setstate(parts["state"])
    return generator


def _build_parameter(parts: Parts) -> Parameter:
    parameter = Parameter(parts["data"], parts["label"])
    parameter.requires_grad = parts["requires_grad"]
    return parameter


def _build_buffer(parts: Parts) -> ParameterBuffer:
    buffer = ParameterBuffer(parts["data"], ParameterTable(parts["name"]))
    buffer.requires_grad = parts["requires_grad"]
    return buffer


def _split_buffer(buffer: ParameterBuffer) -> Parts:
    data = buffer.data.reshape(buffer.shape).copy()
    return {"data": data, "name": buffer.table.name, "requires_grad": buffer.requires_grad}


_sort_by_repr = partial(sorted, key=repr)

# The names are part of the file format.
PLAIN_TYPES: dict[str, tuple[type, Codec]] = {
    "float": (float, _make_text_codec(float)),  # JSON has no infinity or NaN
    "int": (int, _make_text_codec(partial(int, base=16), hex)),  # too large for a JSON reader
    "complex": (complex, _make_field_codec(complex, "real", "imag")),
    "Fraction": (Fraction, _make_field_codec(Fraction, "numerator", "denominator")),
    "Decimal": (Decimal, _make_text_codec(Decimal)),
    "bytes": (bytes, _make_bytes_codec(bytes)),
    "bytearray": (bytearray, _make_bytes_codec(bytearray)),
    "Path": (type(Path()), _make_text_codec(Path)),
    "date": (date, _make_text_codec(date.fromisoformat)),
    "datetime": (datetime, _make_text_codec(datetime.fromisoformat)),
    "timedelta": (timedelta, _make_field_codec(timedelta, "days", "seconds", "microseconds")),
    "slice": (slice, _make_field_codec(slice, "start", "stop", "step")),
    "range": (range, _make_field_codec(range, "start", "stop", "step")),
    "list": (list, _make_sequence_codec(list)),
    "tuple": (tuple, _make_sequence_codec(tuple)),
    "set": (set, _make_sequence_codec(set, _sort_by_repr)),
    "frozenset": (frozenset, _make_sequence_codec(frozenset, _sort_by_repr)),
    "deque": (
        deque,
        Codec(
            lambda items: {CONTENTS: list(items), "maxlen": items.maxlen},
            lambda parts: deque(parts[CONTENTS], parts["maxlen"]),
        ),
    ),
    "dict": (dict, Codec(dict, dict)),
    "frozendict": (frozendict, Codec(dict, frozendict)),
    "OrderedDict": (OrderedDict, Codec(dict, OrderedDict)),
    "Counter": (Counter, Codec(dict, Counter)),
    "mappingproxy": (MappingProxyType, Codec(dict, MappingProxyType)),
    "SimpleNamespace": (SimpleNamespace, Codec(lambda obj: dict(vars(obj)), SimpleNamespace)),
    "object array": (np.ndarray, _make_object_array_codec(np.ndarray)),
    "Value array": (ValueArray, _make_object_array_codec(ValueArray)),
    "Generator": (
        np.random.Generator,
        Codec(lambda rng: rng.bit_generator.state, _build_numpy_generator),
    ),
    "Random": (
        random.Random,
        Codec(lambda rng: {"state": rng.getstate()}, _build_python_generator),
    ),
    "cell": (
        CellType,
        Codec(
            lambda cell: {} if cell == CellType() else {CONTENTS: cell.cell_contents},
            lambda parts: CellType(*parts.values()),
        ),
    ),
    # The rest describe Values and weights that are not in the state dict.
    "Value": (Value, _make_field_codec(Value, "data", "label")),
    "Parameter": (
        Parameter,
        Codec(
            lambda x: {"data": x.data, "label": x.label, "requires_grad": x.requires_grad},
            _build_parameter,
        ),
    ),
    "ParameterBuffer": (ParameterBuffer, Codec(_split_buffer, _build_buffer)),
    "ParameterArray": (
        ParameterArray,
        Codec(
            lambda array: dict(
                zip(("buffer", "shape", "offset", "strides"), array.__reduce__()[1])
            ),
            lambda parts: ParameterArray.from_buffer(*parts.values()),
        ),
    ),
    "ArrayElement": (
        ArrayElement,
        Codec(
            lambda element: {"buffer": element.buffer, "index": element.index},
            lambda parts: parts["buffer"].get_cache().get_elements([parts["index"]])[0],
        ),
    ),
    "ParameterList": (ParameterList, _make_sequence_codec(ParameterList, attrgetter("entries"))),
}

_TYPE_NAMES = {cls: name for name, (cls, _) in PLAIN_TYPES.items()}


def get_plain_type_name(obj: object) -> str | None:
    """Return the key of `obj`'s type in `PLAIN_TYPES`, or None."""
    if isinstance(obj, np.ndarray) and obj.dtype != object:
        return None
    if isinstance(obj, Value):  # the package's subclasses, such as frozen Parameters
        cls = next(base for base in type(obj).__mro__ if base in _TYPE_NAMES)
        return _TYPE_NAMES[cls] if is_package_member(type(obj)) else None
    return _TYPE_NAMES.get(type(obj))


def split_object(obj: Any) -> Parts | None:
    """Return the parts of `obj`, or None if no equivalent object could be built from them."""
    type_name = get_plain_type_name(obj)
    if type_name:
        return PLAIN_TYPES[type_name][1].split(obj)
    if isinstance(obj, FunctionType):
        if is_package_function(obj):
            return None
        cells = dict(zip(obj.__code__.co_freevars, obj.__closure__ or ()))
        return cells | {name: getattr(obj, name) for name in _FUNCTION_ATTRIBUTES}
    if isinstance(obj, MethodType):
        return {"__func__": obj.__func__, "__self__": obj.__self__}
    if type(obj) is partial:
        return {"func": obj.func, "args": obj.args, "keywords": obj.keywords}
    base = _find_container_base(obj)
    if base is None and not has_only_attributes(obj):
        return None
    transient_names = get_transient_names(obj)
    parts = {name: x for name, x in read_attributes(obj).items() if name not in transient_names}
    if isinstance(obj, Module):
        parts.setdefault("_columns", None)
    if base is not None:
        parts[CONTENTS] = base(obj)
    return parts


def build_object(template: Any, parts: Parts) -> Any:
    """Return a new object with the given `parts`, and the class or the code of `template`."""
    cls = type(template)
    if cls is MethodType:
        return MethodType(parts["__func__"], parts["__self__"])
    if cls is partial:
        return partial(parts["func"], *parts["args"], **parts["keywords"])
    if cls is FunctionType:
        return _build_function(template, parts)
    attributes = dict(parts)
    base: Any = _find_container_base(template)
    if base is None:
        obj = object.__new__(cls)
    elif base in (tuple, frozenset):
        obj = base.__new__(cls, attributes.pop(CONTENTS))
    else:
        obj = base.__new__(cls)
        base.__init__(obj, attributes.pop(CONTENTS))
    assign_attributes(obj, attributes)
    return obj


def _build_function(template: FunctionType, parts: Parts) -> FunctionType:
    closure = tuple(parts[name] for name in template.__code__.co_freevars)
    function = FunctionType(
        template.__code__, template.__globals__, template.__name__, None, closure
    )
    function.__qualname__ = template.__qualname__
    for name in _FUNCTION_ATTRIBUTES:
        setattr(function, name, copy.copy(parts[name]))
    return function


def _find_container_base(obj: object) -> type | None:
    return next((base for base in _CONTAINER_BASES if isinstance(obj, base)), None)


def has_only_attributes(obj: object) -> bool:
    """Return whether the attributes of `obj` are its whole state, and can be given to a copy."""
    cls: Any = type(obj)
    if isinstance(obj, Module):
        return True
    # A larger instance has fields in C, which are not attributes.
    slot_bytes = np.dtype(object).itemsize * len(_find_slots(cls))
    if cls.__basicsize__ != object.__basicsize__ + slot_bytes or cls.__itemsize__:
        return False
    if cls.__reduce__ is not object.__reduce__ or cls.__reduce_ex__ is not object.__reduce_ex__:
        return False
    if hasattr(cls, "__del__"):  # a copy would release its resource twice
        return False
    return not (is_table(obj) or is_caching_wrapper(obj) or is_package_callable(obj))


def is_table(obj: object) -> bool:
    """Return whether `obj` is a data frame or a series, whose attributes are private caches."""
    return hasattr(type(obj), "to_numpy")


def is_caching_wrapper(obj: object) -> bool:
    """Return whether `obj` only adds a cache to the function in its `__wrapped__`."""
    return hasattr(type(obj), "cache_info") and hasattr(obj, "__wrapped__")


def _find_slots(cls: type) -> dict[str, MemberDescriptorType]:
    return {
        name: member
        for base in cls.__mro__
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType) and name != "__dict__"
    }


def get_transient_names(obj: object) -> set[str]:
    """Return the names of the attributes of `obj` that are neither saved nor loaded."""
    declared = getattr(type(obj), "transient_attributes", ())
    declared = getattr(obj, "__dict__", {}).get("transient_attributes", declared)
    names = {declared} if isinstance(declared, str) else set(declared)
    return names | UNSAVED_ATTRIBUTES if isinstance(obj, Module) else names


def read_attributes(obj: object) -> Parts:
    """Return the instance attributes and the slots of `obj`, without running its code."""
    attributes = dict(vars(obj)) if type(obj).__dictoffset__ else {}
    for name, slot in _find_slots(type(obj)).items():
        with suppress(AttributeError):
            attributes[name] = slot.__get__(obj)
    return attributes


def assign_attributes(obj: object, attributes: Parts) -> None:
    """Make `attributes` the result of `read_attributes(obj)`, without running its code."""
    slots = _find_slots(type(obj))
    if type(obj).__dictoffset__:
        vars(obj).clear()
        vars(obj).update({name: x for name, x in attributes.items() if name not in slots})
    for name, slot in slots.items():
        if name in attributes:
            slot.__set__(obj, attributes[name])
        else:
            with suppress(AttributeError):
                slot.__delete__(obj)
