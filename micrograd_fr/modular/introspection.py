"""Find the parameters and gradients of a hand-written module, whichever attributes hold them.

A hand-written module is duck-typed and may lack any method, so it is annotated as `Any`.
"""

import copy
import re
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.nn import Module
from micrograd_fr.testing.guard import Guard
from micrograd_fr.testing.members import get_instance_attributes

from .batched import Batched

# The attribute names, dictionary keys and list indices that lead from an object to an array.
type AttributePath = tuple[Any, ...]
type ArraysByPath = dict[AttributePath, Array]

MAX_PATH_LENGTH = 6
MAX_STEPS = 2_000_000  # for one call in a checker; see testing/guard.py
PROBE_STEP = 0.125  # a power of two, so that scaling a gradient by it is exact

_BIAS_PATTERN = re.compile(r"_*(b|biai?s(es)?)", re.IGNORECASE)
_BATCHED_PROPERTIES = ("_parameters", "_bias", "_gradient", "_bias_gradient")


def require_methods(obj: object, names: tuple[str, ...]) -> None:
    """Raise TypeError unless `obj` is an instance of a hand-written class with these methods."""
    if isinstance(obj, (type, Module)):
        if isinstance(obj, type):
            remedy = "Pass an instance, as in Linear(3, 2)."
        else:
            remedy = "Wrap it in modular.Batched."
        raise TypeError(f"Expected an object with {' and '.join(names)}, got {obj!r:.60}. {remedy}")
    for name in names:
        if not callable(getattr(obj, name, None)):
            raise TypeError(
                f"{type(obj).__name__} has no method {name}. It needs {', '.join(names)}."
            )


def collect_arrays(obj: object, includes_integers: bool = False) -> ArraysByPath:
    """Return a copy of every float and float array that is reachable from `obj`.

    Args:
        obj: The module.
        includes_integers: Whether to convert and include each int too.

    Raises:
        TypeError: If an array that is named as a parameter does not have a float dtype.
    """
    scalar_types = (float, np.floating, *((int, np.integer) if includes_integers else ()))
    return dict(_iter_arrays(obj, (), scalar_types))


def _iter_arrays(
    obj: object, path: AttributePath, scalar_types: tuple[type, ...]
) -> Iterator[tuple[AttributePath, Array]]:
    is_scalar = isinstance(obj, scalar_types) and not isinstance(obj, bool)
    if is_scalar or (isinstance(obj, np.ndarray) and obj.dtype.kind == "f"):
        yield path, np.array(obj, dtype=float)
    elif isinstance(obj, np.ndarray) and ("_parameters" in path or is_bias(path)):
        raise TypeError(
            f"{format_path_key(path)} has dtype {obj.dtype}, so it cannot be trained. Use floats."
        )
    elif len(path) < MAX_PATH_LENGTH and not isinstance(obj, (Module, type, ModuleType)):
        for key, member in _get_members(obj).items():
            yield from _iter_arrays(member, (*path, key), scalar_types)


def _get_members(obj: object) -> dict[Any, object]:
    if isinstance(obj, Batched):
        return {name: getattr(obj, name) for name in _BATCHED_PROPERTIES}
    if isinstance(obj, (list, tuple)):
        return dict(enumerate(obj))
    if isinstance(obj, dict):
        return obj
    return get_instance_attributes(obj)


def get_at_path(obj: Any, path: AttributePath) -> Any:
    """Return the member of `obj` at `path`, without copying it."""
    for key in path:
        obj = obj[key] if isinstance(obj, (list, tuple, dict)) else getattr(obj, key)
    return obj


def set_at_path(obj: object, path: AttributePath, array: Array) -> None:
    """Copy `array` into the member of `obj` at `path`."""
    current = get_at_path(obj, path)
    if isinstance(current, np.ndarray) and current.shape == array.shape:
        current[...] = array  # in place, because other attributes may be views of it
    else:
        replace_at_path(obj, path, array.copy() if array.ndim else float(array))


def replace_at_path(obj: object, path: AttributePath, replacement: object) -> None:
    """Rebind the member of `obj` at `path`."""
    container = get_at_path(obj, path[:-1])
    if isinstance(container, (list, dict)):
        container[path[-1]] = replacement
    else:
        setattr(container, path[-1], replacement)


def format_path_key(path: AttributePath) -> str:
    """Format `path` as a key of `state_dict` and of saved files: `modules[0]['_parameters']`."""
    return str(path[0]) + "".join(f"[{key!r}]" for key in path[1:])


def format_path_expression(obj: object, path: AttributePath) -> str:
    """Format `path` as a Python expression relative to `obj`: `modules[0]._parameters`."""
    expression = ""
    for key in path:
        is_subscript = isinstance(obj, (list, tuple, dict)) or not isinstance(key, str)
        expression += f"[{key!r}]" if is_subscript else f".{key}"
        with suppress(AttributeError, LookupError, TypeError):  # a gradient may not exist yet
            obj = get_at_path(obj, (key,))
    return expression.lstrip(".")


def is_bias(path: AttributePath) -> bool:
    """Return whether `path` is named like a bias, and not like the gradient of one."""
    has_bias_name = _BIAS_PATTERN.fullmatch(str(path[-1])) is not None
    return has_bias_name and "grad" not in format_path_key(path).lower()


def find_parameters(obj: Any, X: Array | None = None) -> ArraysByPath:
    """Find the parameters of a hand-written module.

    Args:
        obj: The module. It is not modified.
        X: A batch of inputs, needed if the gradients exist only after a backward pass.

    Returns:
        A copy of each array that is in `_parameters`, is named like a bias, or is changed by
        `update_parameters`.
    """
    arrays = collect_arrays(obj, includes_integers=True)
    named_paths = [
        path
        for path, array in collect_arrays(obj).items()
        if "_parameters" in path or (is_bias(path) and array.ndim)
    ]
    updated_paths = _find_updated_paths(obj, X)
    unique_paths: dict[int | AttributePath, AttributePath] = {}  # two paths may share one array
    for path in named_paths + [path for path in arrays if path in updated_paths]:
        identity = id(get_at_path(obj, path)) if arrays[path].ndim else path
        unique_paths.setdefault(identity, path)
    return {path: arrays[path] for path in unique_paths.values()}


def _find_updated_paths(obj: Any, X: Array | None) -> set[AttributePath]:
    """Return the paths that `update_parameters` changes in a copy of `obj`."""
    probe = copy.deepcopy(obj)
    # An exception is ignored here, and reported when the method itself is checked or used.
    with Guard(MAX_STEPS):
        probe.zero_grad()
    with Guard(MAX_STEPS):
        if X is not None:
            probe.backward_update_gradient(X.copy(), np.ones_like(probe.forward(X.copy())))
    with Guard(MAX_STEPS):
        # With every array set to 1, a step leaves a gradient at 0 or 1, but not a parameter.
        for path, array in collect_arrays(probe).items():
            set_at_path(probe, path, np.ones_like(array))
        probe.update_parameters(PROBE_STEP)
        updated = collect_arrays(probe)
        return {path for path, array in updated.items() if not np.isin(array, (0, 1)).all()}
    return set()


def measure_applied_gradients(obj: Any, parameters: ArraysByPath) -> ArraysByPath:
    """Measure the gradients that `obj.update_parameters` applies, by a step from zero weights.

    Args:
        obj: The module, after a backward pass.
        parameters: The module's parameters, which are written back to it afterwards.

    Returns:
        The gradient of each parameter.
    """
    try:
        for path, array in parameters.items():
            set_at_path(obj, path, np.zeros_like(array))
        obj.update_parameters(PROBE_STEP)
        return {
            path: np.array(get_at_path(obj, path), dtype=float) / -PROBE_STEP for path in parameters
        }
    finally:
        for path, array in parameters.items():
            set_at_path(obj, path, array)
