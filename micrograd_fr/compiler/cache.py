"""A least-recently-used cache of compiled functions, and keys for it."""

from collections.abc import Hashable
from functools import partial
from types import FunctionType, MethodType

from .compile_log import CompileLog
from .compiled_function import CompiledFunction
from .guard import Unguarded
from .traced_function import TracedFunction

MAX_CAPACITY = 128
MAX_CACHED_CALLABLES = 8


class CompilationCache(Unguarded):
    """The most recently used compiled functions. A deep copy or a pickle of it is empty.

    Args:
        capacity: The number of functions to keep.
    """

    def __init__(self, capacity: int = 6) -> None:
        self.capacity = capacity
        self.log = CompileLog()
        self.functions: dict[Hashable, CompiledFunction] = {}  # Least recently used first.

    def get(
        self, owner: object, key: Hashable, traced_function: TracedFunction, shape_count: int = 1
    ) -> CompiledFunction:
        """Return the function cached under `key`, creating it if necessary.

        Args:
            owner: The model that the function belongs to, or None.
            key: Identifies the function and the shapes of its arguments.
            traced_function: The function to compile on a cache miss.
            shape_count: The number of distinct row shapes in the data. Each needs its own
                function, so the capacity grows with it, up to MAX_CAPACITY.

        Returns:
            The function. If the state that it can reach has changed, its trace is discarded.
        """
        if shape_count > 1:
            self.capacity = max(self.capacity, min(3 * shape_count + 6, MAX_CAPACITY))
        function = self.find(key)
        if function is None:
            function = self.functions[key] = CompiledFunction(owner, traced_function, self.log)
            if len(self.functions) > self.capacity:
                self.functions.pop(next(iter(self.functions)), None)
        return function

    def find(self, key: Hashable) -> CompiledFunction | None:
        """Like `get`, but return None on a cache miss."""
        function = self.functions.pop(key, None)
        if function is not None:
            self.functions[key] = function
            with function.lock:
                function.revalidate()
        return function

    def __reduce__(self) -> tuple[type[CompilationCache], tuple[int]]:
        return CompilationCache, (self.capacity,)


# Least recently used first. Each entry holds its callable, which keeps the ids in its key valid.
_callable_caches: dict[Hashable, tuple[object, CompilationCache]] = {}


def get_callable_cache(function: object) -> CompilationCache:
    """Return the cache of a callable that cannot store one, creating it if necessary."""
    key = get_function_key(function)
    entry = _callable_caches.pop(key, None) or (function, CompilationCache())
    _callable_caches[key] = entry
    if len(_callable_caches) > MAX_CACHED_CALLABLES:
        _callable_caches.pop(next(iter(_callable_caches)), None)
    return entry[1]


def find_callable_cache(function: object) -> CompilationCache | None:
    """Return the cache that `get_callable_cache` created for `function`, if it is still kept."""
    return _callable_caches.get(get_function_key(function), (None, None))[1]


def get_function_key(function: object) -> Hashable:
    """Return a cache key for a callable.

    Args:
        function: Any callable. The key contains ids, so it is valid only while this is alive.

    Returns:
        A key that is equal for equivalent callables, such as the successive objects that one
        lambda expression creates in a loop.
    """
    if type(function) is FunctionType and not vars(function):
        bound_objects = [
            *(function.__closure__ or ()),
            *(function.__defaults__ or ()),
            *(function.__kwdefaults__ or {}).values(),
        ]
        return id(function.__code__), id(function.__globals__), *map(id, bound_objects)
    if type(function) is partial:
        bound_objects = [*function.args, *function.keywords.values()]
        return get_function_key(function.func), *function.keywords, *map(id, bound_objects)
    if type(function) is MethodType:
        return id(function.__self__), id(function.__func__)
    return id(function)
