"""The one copy of an array of weights and gradients, and the Parameters that view its elements."""

import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.engine import tracing
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.engine.tracing import listeners

from .parameter import Parameter, ParameterRow, ParameterTable

MAX_PARAMETER_COUNT = 5_000_000


def check_parameter_count(count: int, owner: str = "This layer") -> None:
    """Raise ValueError if `count` weights are too many for one layer."""
    if count > MAX_PARAMETER_COUNT:
        raise ValueError(
            f"{owner} would have {count:,} weights; the limit is {MAX_PARAMETER_COUNT:,}. "
            "Use a smaller layer, or an array library such as PyTorch."
        )


class _Memory(bytearray):
    """A subclass, so that `is_parameter_memory` can recognise the arrays that use it."""

    __slots__ = ()


def is_parameter_memory(array: Any) -> bool:
    """Return whether a NumPy array is a view of some weights or of their gradients."""
    while isinstance(array, (np.ndarray, memoryview)):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return isinstance(array, _Memory)


class ParameterBuffer:
    """Flat `data` and `grad` arrays, which are never reallocated."""

    __slots__ = (
        "_cache",
        "_memory",
        "_snapshot",
        "data",
        "data_view",
        "grad",
        "grad_view",
        "requires_grad",
        "shape",
        "size",
        "table",
        "was_reached",
    )

    def __init__(self, data: Array, table: ParameterTable) -> None:
        self.shape: tuple[int, ...] = data.shape
        self.size = data.size
        self.table = table
        self._memory = _Memory(8 * self.size)
        self.data: Array = np.frombuffer(self._memory)
        self.grad: Array = np.frombuffer(_Memory(8 * self.size))
        self.data.reshape(self.shape)[...] = data
        # A memoryview reads one element several times faster than NumPy does.
        self.data_view: Any = self.data.data
        self.grad_view: Any = self.grad.data
        self.requires_grad = True
        self.was_reached = False
        """Whether a backward pass has reached these weights since the last zero_grad."""
        self._cache: weakref.ref[ElementCache] | None = None
        self._snapshot: weakref.ref[Array] | None = None

    def get_cache(self) -> ElementCache:
        """Return the Parameters of this buffer. The reference is weak, since they refer to it."""
        cache = self._cache() if self._cache else None
        if cache is None:
            cache = ElementCache(self)
            self._cache = weakref.ref(cache)
        return cache

    def take_snapshot(self) -> Array:
        """Return an immutable copy of `data`, shared by all the graphs built with these numbers."""
        snapshot = self._snapshot() if self._snapshot else None
        # Anyone who holds `data` can write to it, so only a comparison proves that it is unchanged.
        if snapshot is None or self._memory != snapshot.base:
            snapshot = np.frombuffer(bytes(self._memory))
            self._snapshot = weakref.ref(snapshot)
        return snapshot

    def get_gradient_target(self, targets: dict[ParameterBuffer, Array] | None) -> Array | None:
        """Return the array to which a backward pass adds this gradient, or None to discard it."""
        if targets is not None:
            return targets[self]
        if not self.requires_grad:
            return None
        self.was_reached = True
        return self.grad

    def has_gradient(self) -> bool:
        """Return whether an optimiser should update these weights."""
        return self.requires_grad and (self.was_reached or bool(self.grad.any()))

    def zero_grad(self) -> None:
        self.grad.fill(0.0)
        self.was_reached = False

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.grad, self.requires_grad, self.was_reached
        return ParameterBuffer, (self.data.reshape(self.shape), self.table), state

    def __setstate__(self, state: tuple[Array, bool, bool]) -> None:
        self.grad[:], self.requires_grad, self.was_reached = state


class ArrayElement(Parameter):
    """A Parameter whose data and gradient are one element of a buffer."""

    __slots__ = ("_data_view", "_grad_view", "buffer", "index")
    _op = _a = _da = _b = _db = _variadic = None

    def __init__(self, buffer: ParameterBuffer, index: int) -> None:
        self.buffer = buffer
        self.index = index
        self._data_view = buffer.data_view
        self._grad_view = buffer.grad_view
        self._grad = 0.0  # backward sums here, then moves the sum: see engine/finite_check.py
        self._visit = None

    @property
    def _data(self) -> float:
        return self._data_view[self.index]  # type: ignore[no-any-return]

    @_data.setter
    def _data(self, number: float) -> None:
        self._data_view[self.index] = number

    @property
    def data(self) -> float:
        """The number. Hand-written loops use this for each weight, so it skips `_data`."""
        if listeners:
            tracing.report_read(self)
        return self._data_view[self.index]  # type: ignore[no-any-return]

    @data.setter
    def data(self, number: float) -> None:
        if listeners:
            tracing.report_read(self)
        if type(number) is not float or number != number:
            number = as_float(number)
        self._data_view[self.index] = number

    @property
    def grad(self) -> float:
        return self._grad_view[self.index]  # type: ignore[no-any-return]

    @grad.setter
    def grad(self, number: float) -> None:
        if self.buffer.requires_grad:
            self._grad_view[self.index] = number or 0.0  # PyTorch users clear it with None

    def _has_gradient(self) -> bool:
        return self.buffer.requires_grad and (self.buffer.was_reached or self.grad != 0)

    @property
    def requires_grad(self) -> bool:
        return self.buffer.requires_grad

    @requires_grad.setter
    def requires_grad(self, flag: bool) -> None:
        raise ValueError(
            "One element of an array cannot be frozen alone. Set requires_grad on its module or on "
            "the whole array, or give the optimiser only the Parameters to train."
        )

    @property
    def row(self) -> ParameterRow:  # type: ignore[override]
        *row_shape, width = self.buffer.shape
        row_index = self.index // width
        if len(row_shape) < 2:
            return ParameterRow(self.buffer.table, (row_index,) if row_shape else ())
        return ParameterRow(
            self.buffer.table, tuple(map(int, np.unravel_index(row_index, row_shape)))
        )

    @property
    def column(self) -> int:  # type: ignore[override]
        return self.index % self.buffer.shape[-1]

    def __copy__(self) -> Parameter:
        return Parameter(self.data, self.label)

    def __reduce__(self) -> Any:
        if listeners:
            tracing.report_read(self)  # the tracer cannot follow a copy
        label = (None, {"_label": self.label}) if self.label else None
        return ArrayElement, (self.buffer, self.index), label


ArrayElement.__name__ = "Parameter"  # for repr


class ElementCache:
    """The elements of a buffer that have been created, so that each exists only once."""

    __slots__ = ("__weakref__", "buffer", "elements")

    def __init__(self, buffer: ParameterBuffer) -> None:
        self.buffer = buffer
        self.elements: dict[int, ArrayElement] = {}

    def get_elements(self, indices: Iterable[int]) -> list[ArrayElement]:
        elements = self.elements
        return [
            elements[i] if i in elements else elements.setdefault(i, ArrayElement(self.buffer, i))
            for i in indices
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return ParameterBuffer.get_cache, (self.buffer,), (None, {"elements": self.elements})
