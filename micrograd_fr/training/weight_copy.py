"""A copy of a model or a function that has its own weights, and shares everything else."""

import gc
import io
import pickle
from collections import defaultdict
from collections.abc import Iterable
from types import CellType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from micrograd_fr._utils.code_objects import iter_code
from micrograd_fr.engine import Value
from micrograd_fr.parameters import Parameter, ParameterArray
from micrograd_fr.parameters.buffer import ParameterBuffer


def copy_with_own_weights[T](root: T, leaves: Iterable[Value] = ()) -> T:
    """Copy every object through which `root` reaches a weight.

    Unlike `copy.deepcopy`, this follows a function's closure and the globals that it names. It
    does not enter classes or Python modules, so weights stored only there remain shared.

    Args:
        root: Any object.
        leaves: Plain Values to treat as weights, in addition to every Parameter.

    Raises:
        TypeError: If an object that holds weights cannot be copied.
    """
    stream = io.BytesIO()
    pickler = _Pickler(stream, *_partition_objects(root, leaves))
    unpickler = _Unpickler(stream, pickler.shared)
    try:
        pickler.dump(root)
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(
            f"The weights are held by an object that cannot be copied ({error}). Keep them in an "
            "nn.Module, a list or a dict."
        ) from error
    stream.seek(0)
    return unpickler.load()  # type: ignore[no-any-return]


def _partition_objects(root: object, leaves: Iterable[Value]) -> tuple[dict[int, object], set[int]]:
    """Split what `root` reaches into the objects that reach no weight, and the others' ids."""
    objects = {id(root): root}
    referrers = defaultdict(list)
    holders = list(map(id, leaves))
    stack = [root]
    while stack:
        obj = stack.pop()
        if isinstance(obj, (Parameter, ParameterArray, ParameterBuffer)):
            holders.append(id(obj))
            continue
        for referent in _list_referents(obj):
            if type(referent) not in (float, int, str):
                referrers[id(referent)].append(id(obj))
                if id(referent) not in objects:
                    objects[id(referent)] = referent
                    stack.append(referent)
    holder_ids = set()
    while holders:
        holder = holders.pop()
        if objects.pop(holder, None) is not None:
            holder_ids.add(holder)
            holders += referrers[holder]
    return objects, holder_ids


def _list_referents(obj: object) -> list[Any]:
    if isinstance(obj, (type, ModuleType, FrameType)):
        return []
    if isinstance(obj, FunctionType):
        cells = obj.__closure__ or ()
        return [*cells, obj.__defaults__, obj.__kwdefaults__, *_get_used_globals(obj).values()]
    if isinstance(obj, np.ndarray):
        return list(obj.flat) if obj.dtype == object else []
    return gc.get_referents(obj)


def _get_used_globals(function: FunctionType) -> dict[str, object]:
    if function.__globals__.get("__name__", "").partition(".")[0] == "micrograd_fr":
        return {}
    namespace = function.__globals__
    names = [name for code in iter_code(function.__code__) for name in code.co_names]
    return {name: namespace[name] for name in names if name in namespace}


class _Pickler(pickle.Pickler):
    """Writes the objects in `shared` by id. `copy.deepcopy` has no such hook for functions."""

    def __init__(self, stream: io.BytesIO, shared: dict[int, object], holder_ids: set[int]) -> None:
        super().__init__(stream)
        self.shared = shared
        self._holder_ids = holder_ids

    def _share[T](self, obj: T) -> T:
        self.shared[id(obj)] = obj
        return obj

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) is int:  # such as a persistent id
            return None
        if isinstance(obj, (type, FunctionType)) and id(obj) not in self._holder_ids:
            self._share(obj)
        return id(obj) if id(obj) in self.shared else None

    def reducer_override(self, obj: Any) -> Any:
        # Contents are set after construction, because a function may refer to itself.
        if isinstance(obj, CellType):
            return CellType, (), (obj.cell_contents,), None, None, self._share(_fill_cell)
        if isinstance(obj, MethodType):
            return MethodType, (obj.__func__, obj.__self__)
        if not isinstance(obj, FunctionType):
            return NotImplemented
        namespace = self._share(obj.__globals__.copy())
        arguments = self._share(obj.__code__), namespace, obj.__name__, None, obj.__closure__
        state = _get_used_globals(obj), obj.__defaults__, obj.__kwdefaults__
        return FunctionType, arguments, state, None, None, self._share(_fill_function)


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, shared: dict[int, object]) -> None:
        super().__init__(stream)
        self._shared = shared

    def persistent_load(self, pid: int) -> object:
        return self._shared[pid]


def _fill_cell(cell: CellType, state: tuple[object]) -> None:
    (cell.cell_contents,) = state


def _fill_function(function: FunctionType, state: tuple[Any, Any, Any]) -> None:
    used_globals, function.__defaults__, function.__kwdefaults__ = state
    function.__globals__.update(used_globals)
