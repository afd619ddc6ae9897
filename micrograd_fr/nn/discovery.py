"""Finding the parameters and the submodules among a module's attributes."""

from collections import UserString
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from functools import cache
from typing import Any, cast

import numpy as np

from micrograd_fr.parameters import Parameter, ParameterArray
from micrograd_fr.parameters.parameter import ParameterTable, assign_positions, get_row
from micrograd_fr.parameters.parameter_list import Entry

lazy from .module import Module

_TEXT_TYPES = str, bytes, bytearray, memoryview, range, UserString
_MAX_AXIS_COUNT = 64  # NumPy's limit. It also ends the descent into a list that contains itself.


@cache
def _is_container_type(cls: Any) -> bool:
    containers = Mapping, Sequence, Set, ValuesView, np.ndarray
    return issubclass(cls, containers) and not issubclass(cls, _TEXT_TYPES)


def _iter_items(name: object, container: Any) -> Iterable[tuple[Any, Any]]:
    """Return (key, item) for each item of a container that may hold parameters."""
    if isinstance(container, Mapping):
        return container.items()
    if isinstance(container, np.ndarray):
        return enumerate(container.tolist()) if container.dtype == object and container.ndim else ()
    if not isinstance(container, Set):
        return enumerate(container)
    if any(isinstance(item, (Module, Parameter)) for item in container):
        raise TypeError(
            f"{name} is a set of parameters or modules, whose order varies between runs. "
            "Use a list."
        )
    return ()


def collect_entries(
    items: Iterable[tuple[Any, Any]], entries: list[Entry], ancestor_ids: tuple[int, ...] = ()
) -> None:
    """Append the parameters among the named `items` to `entries`, duplicates included.

    `ancestor_ids` identifies the enclosing containers. A reference to one of them is skipped.
    """
    # Training loops run this at every step, so unlike iter_members it builds no names or shapes.
    for name, item in items:
        if isinstance(item, ParameterArray):
            entries.append((item,))
        elif isinstance(item, Module):
            item._collect_entries(entries)
        elif isinstance(item, Parameter):
            entries.append(item)
        elif ancestor_ids and id(item) in ancestor_ids:
            continue
        elif type(item) is list:
            if item and not isinstance(item[0], Module):
                record_positions(str(name), item)
            if item and type(item[0]) is Parameter and set(map(type, item)) == {Parameter}:
                entries += item
            else:
                collect_entries(enumerate(item), entries, (*ancestor_ids, id(item)))
        elif _is_container_type(item.__class__):
            collect_entries(_iter_items(name, item), entries, (*ancestor_ids, id(item)))


def iter_members(
    name: str, obj: object, ancestor_ids: tuple[int, ...] = ()
) -> Iterator[tuple[str, Any]]:
    """Yield each module, array, Parameter or rectangular list of Parameters, with its path."""
    object_id = id(obj)
    if object_id in ancestor_ids:
        return
    if isinstance(obj, np.ndarray) and obj.dtype == object:
        obj = obj.tolist()
    if isinstance(obj, (Module, ParameterArray)) or _get_parameter_shape(obj) is not None:
        yield name, obj
    elif _is_container_type(cast(Any, type(obj))):
        for key, item in _iter_items(name, obj):
            yield from iter_members(f"{name}.{key}", item, (*ancestor_ids, object_id))


def check_module_cycles(module: Module, path: str, ancestor_paths: dict[int, str]) -> None:
    """Raise ValueError if `module`, at `path`, or one of its submodules contains itself."""
    if id(module) in ancestor_paths:
        raise ValueError(
            f"{path} refers back to {ancestor_paths[id(module)]}, but a module cannot contain "
            "itself. Remove that reference, and pass the outer module's data as an argument."
        ) from None
    for name, child in module.children():
        check_module_cycles(child, f"{path}.{name}", ancestor_paths | {id(module): path})


def record_positions(name: str, obj: object) -> None:
    """Give `name` to an array, or to a rectangular list of Parameters, unless it has one."""
    if isinstance(obj, ParameterArray):
        obj.buffer.table.name = obj.buffer.table.name or name
        return
    first = obj
    for _ in range(_MAX_AXIS_COUNT):
        if type(first) not in (list, tuple) or not first:
            break
        first = first[0]  # type: ignore[index]
    is_unnamed = isinstance(first, Parameter) and get_row(first) is None
    if is_unnamed and _get_parameter_shape(obj) is not None:
        assign_positions(obj, ParameterTable(name))


def _get_parameter_shape(obj: object, ancestor_ids: tuple[int, ...] = ()) -> tuple[int, ...] | None:
    """Return the shape of a Parameter or a rectangular nested list of them, otherwise None."""
    if isinstance(obj, Parameter):
        return ()
    if not isinstance(obj, (list, tuple)) or not obj or id(obj) in ancestor_ids:
        return None
    ancestor_ids = (*ancestor_ids, id(obj))
    item_shape = _get_parameter_shape(obj[0], ancestor_ids)
    if item_shape is None:
        return None
    is_flat = set(map(type, obj)) == {Parameter}
    if is_flat or all(_get_parameter_shape(item, ancestor_ids) == item_shape for item in obj):
        return (len(obj), *item_shape)
    return None
