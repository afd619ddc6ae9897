"""The events that Values report while the package calls one of the user's functions.

mg.grad, fit and the compiler call a function with Values in place of the user's numbers. They do so
inside a scope, so that the function keeps its meaning. The backward pass does not need this file.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self

# These modules import this one. mypy orders such a cycle only by TYPE_CHECKING.
if TYPE_CHECKING:
    from .graph import get_scalar_parents
    from .value import Value
else:
    lazy from .graph import get_scalar_parents
    lazy from .value import Value

type Relation = Callable[[Any, Any], Any]
"""A comparison from the `operator` module."""

_current_scope: ContextVar[ArgumentScope | None] = ContextVar("scope", default=None)

# The active Listeners of all threads. Hot paths test this list, which is nearly always empty.
listeners: list[Listener] = []


class ArgumentScope:
    """A context in which `arguments` and their descendants behave as numbers: == compares data."""

    __slots__ = ("_dependents", "_token", "arguments", "outer")

    def __init__(self, arguments: Sequence[Value] = ()) -> None:
        self.arguments = arguments
        self._dependents: dict[int, Value] | None = None

    def get_dependents(self) -> dict[int, Value]:
        """Return the arguments and their descendants found so far, by id."""
        if self._dependents is None:
            self._dependents = {id(x): x for x in self.arguments}
        return self._dependents

    def __enter__(self) -> Self:
        self.outer = _current_scope.get()
        self._token = _current_scope.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current_scope.reset(self._token)


class InternalScope(ArgumentScope):
    """Marks the package's own work on a graph, in the middle of a user's function."""


class Listener(ArgumentScope):
    """A scope that also receives events from the Values used inside it."""

    builds_trace = False
    """Whether the graph will be evaluated again on other inputs."""
    has_events = False
    """Whether some code has consulted the listeners, and might thus differ under the tracer."""
    prediction: Any = None
    """The model's result on `arguments`, if an earlier call has computed it."""

    def __enter__(self) -> Self:
        self.leaves: list[Value] = []
        """The leaves that the function created, as opposed to those that it captured."""
        listeners.append(self)
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        listeners.remove(self)

    def on_read(self, node: Value) -> None:
        """Handle Python code reading the data of `node`."""

    def on_branch(self, node: Value, result: bool | int) -> None:
        """Handle `node` being used as a condition or as an index, which gave `result`."""

    def on_failure(self) -> None:
        """Handle an operation on Values that is about to raise."""

    def on_backward(self) -> None:
        """Handle a call to backward()."""

    def on_prediction(self, prediction: object) -> None:
        """Handle the result of a model that has used nothing but the inputs."""

    def compare(self, relation: Relation, a: Value, b: Any) -> Any:
        """Return the result of a comparison."""
        return relation(a._data, b._data if isinstance(b, Value) else b)


def _iter_scopes() -> Iterator[ArgumentScope]:
    scope = _current_scope.get()
    while scope is not None:
        yield scope
        scope = scope.outer


def get_active_listeners() -> list[Listener]:
    """Return the Listeners of this thread, innermost first."""
    if not listeners:
        return []
    active = [scope for scope in _iter_scopes() if isinstance(scope, Listener)]
    for listener in active:
        listener.has_events = True
    return active


def get_current_listener() -> Listener | None:
    """Return the innermost scope if it is a Listener."""
    scope = _current_scope.get()
    return scope if isinstance(scope, Listener) else None


def report_leaf(leaf: Value) -> None:
    scope = _current_scope.get()
    while scope is not None:  # this runs for every leaf, so it avoids building a list
        if isinstance(scope, Listener):
            scope.leaves.append(leaf)
        scope = scope.outer


def report_read(*nodes: Value) -> None:
    for listener in get_active_listeners():
        for node in nodes:
            listener.on_read(node)


def report_failure() -> None:
    for listener in get_active_listeners():
        listener.on_failure()


def report_backward() -> None:
    for listener in get_active_listeners():
        listener.on_backward()


def report_branch(node: Value, result: bool | int) -> None:
    for listener in get_active_listeners():
        listener.on_branch(node, result)


def get_comparison_listener() -> Listener | None:
    """Return the Listener that evaluates comparisons: the tracer, or else the innermost one."""
    active = get_active_listeners()
    for listener in active:
        if listener.builds_trace:
            return listener
    return active[0] if active else None


def is_tracing() -> bool:
    """Return whether the compiler is tracing in this thread."""
    return bool(listeners) and any(listener.builds_trace for listener in get_active_listeners())


def has_active_tracer() -> bool:
    """Like `is_tracing`, for code that builds the same graph either way. This is not an event."""
    scope = _current_scope.get()
    while scope is not None and not (isinstance(scope, Listener) and scope.builds_trace):
        scope = scope.outer
    return scope is not None


def is_argument(x: object) -> bool:
    """Return whether the package created `x` to replace a number in the innermost call."""
    scope = _current_scope.get()
    return scope is not None and any(x is argument for argument in scope.arguments)


def depends_on(
    sources: dict[int, Value], node: Value, opaque_operations: Collection[object] = ()
) -> bool:
    """Return whether `node` is one of `sources` or descends from one. If so, it is added to them.

    Args:
        sources: Nodes, by id.
        node: The node whose ancestors are searched.
        opaque_operations: The search does not enter the parents of these operations.
    """
    stack = [node] if sources else []
    visited: set[int] = set()
    while stack:
        ancestor = stack.pop()
        if id(ancestor) in sources:
            sources[id(node)] = node  # so that a search from a descendant stops here
            return True
        if id(ancestor) not in visited and ancestor._op not in opaque_operations:
            visited.add(id(ancestor))
            stack += get_scalar_parents(ancestor)
    return False


def is_argument_dependent(node: Value) -> bool:
    """Return whether `node` descends from an argument of an active scope."""
    return any(depends_on(scope.get_dependents(), node) for scope in _iter_scopes())


def compares_by_data(a: Value, b: Value) -> bool:
    """Return whether a == b must compare data, as opposed to identity."""
    if a is b or (a._data != b._data and not is_tracing()):
        return False  # identity gives the same answer
    return is_argument_dependent(a) or is_argument_dependent(b)
