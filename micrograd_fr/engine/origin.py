"""The record that modules leave on the nodes they create. Backward does not need this file.

A node's `_origin` slot is unset, or holds one of these:

- a LayerRecord, on the output of each neuron of one call of a layer;
- its input, on the output of an activation module;
- `(call_token, one of the above or None)`, on an output of a module call.

They are built-in containers, which are quicker to create than instances of a class.
None of them refers to a module or to a descendant of the node, so they form no reference cycle.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .tracing import has_active_tracer, listeners
from .value import Value

type LayerRecord = list[Any]
"""One call of a layer: its weight array, its bias array, whether it is a whole layer as opposed to
a lone neuron and, in a convolution, its window."""

_records_while_tracing = ContextVar("records_while_tracing", default=False)


@contextmanager
def record_while_tracing() -> Iterator[None]:
    """Keep the record under the compiler's tracer too, for traced code that reads it."""
    token = _records_while_tracing.set(True)
    try:
        yield
    finally:
        _records_while_tracing.reset(token)


def _is_suspended() -> bool:
    return has_active_tracer() and not _records_while_tracing.get()


def record_neurons(outputs: list[Any], layer: LayerRecord) -> None:
    """Record that `outputs` are those of the neurons of one call of a layer."""
    if listeners and _is_suspended():
        return
    for z in outputs:
        if type(z) is Value:  # an activation may return a plain number
            z._origin = layer


def record_activations(xs: Sequence[Any], outputs: Sequence[Any]) -> None:
    """Record that each of `outputs` is an activation function of the same element of `xs`."""
    if listeners and _is_suspended():
        return
    for x, z in zip(xs, outputs):
        if isinstance(z, Value):
            z._origin = x


def record_outputs(outputs: object, call_token: object) -> None:
    """Record that the computed nodes in the nested list `outputs` come from one module call."""
    if listeners and _is_suspended():
        return
    for node in outputs if type(outputs) is list or type(outputs) is tuple else (outputs,):
        if isinstance(node, Value):
            if node._op is not None:  # a leaf, such as a weight, can outlive the call
                origin = getattr(node, "_origin", None)
                node._origin = call_token, (origin[1] if type(origin) is tuple else origin)
        elif type(node) is list or type(node) is tuple:
            record_outputs(node, call_token)


def get_call_token(node: Value) -> object | None:
    """Return an object that identifies the last module call that returned `node`, if any."""
    origin = getattr(node, "_origin", None)
    return origin[0] if type(origin) is tuple else None


def get_neuron_record(node: Value) -> LayerRecord | Value | None:
    """Return the layer call of a neuron's output, the input of an activation module, or None."""
    origin = getattr(node, "_origin", None)
    return origin[1] if type(origin) is tuple else origin


def has_record(node: Value) -> bool:
    """Return whether a module recorded anything about `node`."""
    return getattr(node, "_origin", None) is not None and node._op is not None
