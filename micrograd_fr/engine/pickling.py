"""Pickle and deepcopy for graphs of any depth.

Both would recurse from a node to its parents. So a node is preceded by its ancestors, in
topological order: each one finds its parents in the memo, and shared nodes stay shared.
"""

import threading
import weakref
from typing import Any

from . import tracing
from .graph import collect_unvisited
lazy from .value import Value

_thread_state = threading.local()


class _CopySession:
    """The nodes that the current pickler has visited. Only its memo keeps this object alive."""

    def __init__(self) -> None:
        self.visited: dict[Value, None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        self.visited.clear()  # a pickler reduces an object only once, so this is a new pickler
        return tuple, ()


class _UnvisitedAncestors:
    """Reduces to the list of the ancestors of `node` that the pickler has not visited."""

    def __init__(self, node: Value, session: _CopySession) -> None:
        self.node = node
        self.session = session

    def __reduce__(self) -> tuple[Any, ...]:
        if self.node in self.session.visited:
            return tuple, ()
        ancestors = collect_unvisited([self.node], self.session.visited)[:-1]
        return list, (), None, iter(ancestors)


def reduce_value(node: Value) -> tuple[Any, ...] | str:
    """Implement `Value.__reduce__`."""
    if tracing.is_argument_dependent(node):
        # For a string, `copy` returns the object itself, as it does for a float.
        return "a traced argument"
    was_visited = None if node._visit is None else True
    # Reading .data notifies the tracer, which cannot follow a copy.
    fields = type(node), node.data, node.grad, was_visited, node.label
    if node._op is None:
        subclass_attributes = getattr(node, "__dict__", None)
        return _rebuild_value, (None, None, *fields), subclass_attributes
    session = _get_session()
    edges = node._op, node._a, node._da, node._b, node._db, node._variadic
    origin = getattr(node, "_origin", None)
    return _rebuild_value, (session, _UnvisitedAncestors(node, session), *fields, *edges, origin)


def _get_session() -> _CopySession:
    reference = getattr(_thread_state, "session", None)
    session = reference() if reference else None
    if session is None:
        session = _CopySession()
        _thread_state.session = weakref.ref(session)
    return session


def _rebuild_value(_session: object, _ancestors: object, cls: type[Value], *fields: Any) -> Value:
    node = object.__new__(cls)
    node._data, node.grad, node._visit, node._label = fields[:4]
    node._op, node._a, node._da, node._b, node._db, node._variadic = fields[4:10] or [None] * 6
    node._origin = fields[10] if len(fields) > 10 else None
    if tracing.listeners and node._op is None:
        tracing.report_leaf(node)
    return node
