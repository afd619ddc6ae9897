"""One set of traces for a loop that wraps the same modules in a new Sequential at each step."""

import weakref
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any

from micrograd_fr.nn import Module, Sequential

MAX_ENTRY_COUNT = 8

# Least recently used first. An entry holds weak references to the modules of one Sequential, until
# a second one has the same modules. It is then a proxy, which keeps them alive.
_entries: dict[Hashable, list[weakref.ref[Module]] | _Proxy] = {}
_current_model: ContextVar[Sequential] = ContextVar("current_model")


class _Proxy(Sequential):
    """Owns the traces. Its `modules` are for the guard: a row runs the caller's own Sequential."""

    def forward(self, xs: list[Any]) -> list[Any]:
        return _current_model.get().forward(xs)


def call_with_trace_owner[Result](function: Callable[[Any], Result], model: Any) -> Result:
    """Call `function` on `model` or, if that repeats an earlier Sequential, on their proxy."""
    proxy = _find_proxy(model)
    if proxy is None:
        return function(model)
    model._get_compilation_cache().log = proxy._get_compilation_cache().log  # For the report.
    with _current_model.set(model):
        return function(proxy)


def _find_proxy(model: Any) -> _Proxy | None:
    if (
        type(model) is not Sequential
        or hasattr(model, "_compilation_cache")
        or getattr(model, "_columns", None)
        or not vars(model).keys() <= {"modules", "_training"}
    ):
        return None
    key = vars(model).get("_training"), *map(id, model.modules)
    entry = _entries.pop(key, None)
    if isinstance(entry, list) and all(reference() is not None for reference in entry):
        entry = _Proxy()
        vars(entry).update(vars(model), modules=list(model.modules))
    elif not isinstance(entry, _Proxy):
        entry = list(map(weakref.ref, model.modules))
    _entries[key] = entry
    if len(_entries) > MAX_ENTRY_COUNT:
        _entries.pop(next(iter(_entries)), None)
    return entry if isinstance(entry, _Proxy) else None
