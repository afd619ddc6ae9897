"""Nested lists, which represent one example: one level of nesting per axis."""

from collections.abc import Iterable
from typing import Any

from micrograd_fr.engine.coercion import check_array_is_numeric, is_sequence
from micrograd_fr.engine.value import Value


def as_example(x: Any, new_leaves: list[Value] | None = None) -> list[Any]:
    """Convert `x` to the nested list of Values that `Module.forward` takes.

    Args:
        x: A number, a Value, an array, or a possibly nested iterable of them.
        new_leaves: If given, receives the leaf that is created for each number.

    Returns:
        A nested list in which numbers are wrapped in leaves and Values are unchanged. A scalar
        gives a list of length 1.

    Raises:
        TypeError: If an element is not a real number or a Value.
    """
    if not isinstance(x, (list, tuple)):
        if hasattr(x, "dtype"):
            check_array_is_numeric(x)  # tolist would turn a date into an int
        if hasattr(x, "tolist"):
            x = x.tolist()
        # Strings, dictionaries and sets are treated as scalars, so that Value() rejects them.
        if isinstance(x, (str, bytes, dict, set)) or not isinstance(x, Iterable):
            x = [x]
    is_long_row = type(x) is list and len(x) > 8 and set(map(type, x)) == {float}
    if is_long_row and new_leaves is not None:  # The loop below gives the same, more slowly.
        new_leaves += map(Value, x)
        return new_leaves[-len(x) :]
    example: list[Any] = []
    for item in x:
        if isinstance(item, Value):
            example.append(item)
        elif type(item) is not float and is_sequence(item):
            example.append(as_example(item, new_leaves))
        else:
            leaf = Value(item)
            example.append(leaf)
            if new_leaves is not None:
                new_leaves.append(leaf)
    return example


def flatten_list(nested: Any) -> list[Any]:
    """Return the elements of a nested list or an array in row-major order; `[x]` for a scalar."""
    if not isinstance(nested, (list, tuple)):
        return flatten_list(nested.tolist()) if getattr(nested, "ndim", 0) else [nested]
    is_flat = all(issubclass(cls, (Value, float)) for cls in set(map(type, nested)))
    if is_flat:
        return list(nested)
    return [element for item in nested for element in flatten_list(item)]


def get_shape(nested: Any) -> tuple[int, ...]:
    """Return the shape of a nested list, inspecting only the first item of each level."""
    if not is_sequence(nested):
        return ()
    if len(nested) == 0:
        return (0,)
    return (len(nested), *get_shape(nested[0]))


def is_rectangular(nested: Any, shape: tuple[int, ...]) -> bool:
    """Return whether every level of `nested` has the length that `shape` specifies."""
    if not shape:
        return not is_sequence(nested)
    if not is_sequence(nested) or len(nested) != shape[0]:
        return False
    return all(is_rectangular(item, shape[1:]) for item in nested)


def unflatten_list(elements: list[Any], shape: tuple[int, ...]) -> list[Any]:
    """Invert `flatten_list`: group `elements` into a nested list of the given `shape`."""
    for size in reversed(shape[1:]):
        elements = [elements[start : start + size] for start in range(0, len(elements), size)]
    return elements
