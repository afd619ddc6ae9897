"""`ParameterList`: what `parameters()` returns, and what an optimiser updates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, compress, count, pairwise
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.engine import tracing
from micrograd_fr.engine.accessors import assign_data, clear_gradients, read_all_data
from micrograd_fr.engine.graph import has_gradient
from micrograd_fr.engine.value import Value

from .array import ParameterArray
from .buffer import ArrayElement, ParameterBuffer
from .parameter import Parameter, check_requires_grad, get_row

type Entry = Value | tuple[ParameterArray, ...]
"""A Value, or arrays that are listed row by row: a neuron's weights, then its bias."""


class ParameterList(Sequence[Any]):
    """An immutable sequence of distinct Values, which creates array elements only when iterated.

    The package reads it as one flat vector in *storage order*: each buffer that the list contains
    entirely, then the other Values.
    """

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = list(entries)
        buffers: dict[ParameterBuffer, None] = {}
        scalars: list[Value] = []
        for entry in self.entries:
            if type(entry) is not tuple:
                scalars.append(entry)  # type: ignore[arg-type]
                continue
            for array in entry:
                if array.is_whole_buffer():
                    buffers[array.buffer] = None
                else:
                    scalars += array.list_elements()
        if scalars:
            scalars = list(dict.fromkeys(scalars))
            counts = Counter([x.buffer for x in scalars if type(x) is ArrayElement])
            buffers |= {buffer: None for buffer, size in counts.items() if size == buffer.size}
            if counts:
                scalars = [x for x in scalars if getattr(x, "buffer", None) not in buffers]
        self.buffers = list(buffers)
        self.scalars = scalars

    # As a sequence.

    @cached_property
    def _values(self) -> list[Value]:
        return list(dict.fromkeys(chain.from_iterable(map(_list_values, self.entries))))

    def __len__(self) -> int:
        return self._offsets[-1] + len(self.scalars)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __getitem__(self, index: Any) -> Any:
        return self._values[index]

    def _refuse_mutation(self, *args: object) -> NoReturn:
        raise TypeError(
            "This sequence of parameters is immutable. To change a weight, write "
            "`parameters[i].data = number`; to get a mutable copy, write `list(parameters)`."
        )

    __setitem__ = append = extend = _refuse_mutation

    def __add__(self, other: Iterable[Value]) -> Any:
        if isinstance(other, ParameterList):
            return ParameterList([*self.entries, *other.entries])
        return [*self, *other]

    def __radd__(self, other: Iterable[Value]) -> Any:
        return [*other, *self]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (list, ParameterList)) and self._values == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return repr(self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        return ParameterList, (self.entries,)

    # As a flat vector.

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate([buffer.size for buffer in self.buffers], initial=0))

    @cached_property
    def slices(self) -> list[tuple[ParameterBuffer, slice]]:
        """Each buffer, with its part of the flat vector."""
        return [(b, slice(*bounds)) for b, bounds in zip(self.buffers, pairwise(self._offsets))]

    @property
    def scalar_offset(self) -> int:
        """Where `scalars` start in the flat vector."""
        return self._offsets[-1]

    def has_same_storage(self, other: ParameterList) -> bool:
        """Return whether both lists give the same flat vector."""
        return self is other or (self.buffers == other.buffers and self.scalars == other.scalars)

    def exclude(self, other: ParameterList) -> list[Value]:
        """Return the Values that are not in `other`, in the order of the sequence."""
        buffers, scalars = set(other.buffers), set(other.scalars)
        # Usually `other` has every array, and their elements need not be created.
        candidates = self.scalars if buffers.issuperset(self.buffers) else self
        return [
            x for x in candidates if x not in scalars and getattr(x, "buffer", None) not in buffers
        ]

    def select(self, mask: NDArray[np.bool_] | None) -> ParameterList:
        """Return the entries of the flat vector that `mask` sets. It may not split a buffer."""
        if mask is None:
            return self
        buffers = [buffer for buffer, part in self.slices if mask[part.start]]
        return self.from_storage(buffers, compress(self.scalars, mask[self.scalar_offset :]))

    @classmethod
    def from_storage(
        cls, buffers: Iterable[ParameterBuffer], scalars: Iterable[Value]
    ) -> ParameterList:
        """Return a list that is in storage order."""
        return cls([*((ParameterArray.from_buffer(buffer),) for buffer in buffers), *scalars])

    def list_in_storage_order(self) -> list[Value]:
        arrays = map(ParameterArray.from_buffer, self.buffers)
        return [*chain.from_iterable(array.list_elements() for array in arrays), *self.scalars]

    @cached_property
    def storage_indices(self) -> NDArray[np.intp]:
        """For each Value in the order of the sequence, its index in the flat vector."""
        # This works on whole arrays, so that it does not create a Parameter for each weight.
        flat_indices = np.arange(len(self), dtype=float)
        buffer_indices = {buffer: flat_indices[part] for buffer, part in self.slices}
        scalar_indices = dict(zip(self.scalars, count(self.scalar_offset)))

        def find_indices(item: Any) -> Any:
            if isinstance(item, ParameterArray):
                if item.buffer in buffer_indices:
                    return item.select(buffer_indices[item.buffer]).ravel()
                return np.array([scalar_indices[element] for element in item.list_elements()])
            if item in scalar_indices:
                return [scalar_indices[item]]
            return [buffer_indices[item.buffer][item.index]]

        parts = [flat_indices[:0]]
        for entry in self.entries:
            if isinstance(entry, tuple):  # each row has a neuron's weights, then its bias
                columns = [find_indices(array).reshape(entry[-1].size, -1) for array in entry]
                parts.append(np.hstack(columns).ravel())
            else:
                parts.append(find_indices(entry))
        indices = np.concatenate(parts).astype(np.intp)
        if indices.size == flat_indices.size:
            return indices
        _, first_positions = np.unique(indices, return_index=True)  # tied weights count once
        return indices[np.sort(first_positions)]

    def read_data(self) -> Array:
        """Return a copy of the numbers."""
        if tracing.listeners and self.buffers:
            tracing.report_read(ArrayElement(self.buffers[0], 0))
        parts = [buffer.data_view for buffer in self.buffers]
        if self.scalars:
            parts.append(np.fromiter(read_all_data(self.scalars), float, len(self.scalars)))
        return _concatenate(parts)

    def write_data(self, flat: Array) -> None:
        """Set the numbers, which the caller has validated."""
        view = flat.data  # A memoryview copies a few numbers twice as fast as NumPy does.
        for buffer, part in self.slices:
            buffer.data_view[:] = view[part]
        if self.scalars:
            assign_data(self.scalars, flat[self.scalar_offset :].tolist())

    def read_in_order(self) -> Array:
        """Like `read_data`, but in the order of the sequence."""
        return self.read_data()[self.storage_indices]

    def write_in_order(self, numbers: Array) -> None:
        """Like `write_data`, but in the order of the sequence."""
        flat = np.empty(len(self))
        flat[self.storage_indices] = numbers
        self.write_data(flat)

    def read_grads(self) -> Array:
        """Return a copy of the gradients."""
        parts = [buffer.grad_view for buffer in self.buffers]
        if self.scalars:
            parts.append(np.array([x.grad or 0.0 for x in self.scalars], dtype=float))
        return _concatenate(parts)

    def zero_grad(self) -> None:
        for buffer in self.buffers:
            buffer.zero_grad()
        if self.scalars:
            clear_gradients(self.scalars)

    def set_requires_grad(self, flag: bool) -> None:
        """Freeze or unfreeze every parameter, or none if one of them cannot be frozen."""
        check_requires_grad(flag)
        for scalar in self.scalars:
            if not isinstance(scalar, Parameter) or isinstance(scalar, ArrayElement):
                raise TypeError(
                    f"{scalar!r} cannot be frozen, because it is a plain Value or only part of an "
                    "array. Make it an nn.Parameter, or leave it out of the optimizer."
                )
        for parameter in [*self.scalars, *map(ParameterArray.from_buffer, self.buffers)]:
            parameter.requires_grad = flag  # type: ignore[attr-defined]

    @cached_property
    def group_indices(self) -> NDArray[np.intp]:
        """For each entry of the flat vector, a number that identifies its array or list."""
        numbers: dict[object, int] = {}
        rows = map(get_row, self.scalars)
        keys = [row.table if row else id(x) for x, row in zip(self.scalars, rows)]
        first = len(self.buffers)
        scalar_groups = [numbers.setdefault(key, first + len(numbers)) for key in keys]
        buffer_groups = np.repeat(np.arange(first), np.diff(self._offsets))
        return np.concatenate([buffer_groups, np.array(scalar_groups, dtype=np.intp)])

    def expand_to_groups(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return a mask of the groups in which any entry of `mask` is set."""
        is_set = np.zeros(self.group_indices.max() + 1, dtype=bool)
        is_set[self.group_indices[mask]] = True
        return is_set[self.group_indices]

    def find_reached(self) -> NDArray[np.bool_] | None:
        """Return a mask of the weights that have a gradient, or None if they all have one."""
        buffer_flags = [buffer.has_gradient() for buffer in self.buffers]
        scalar_flags = list(map(has_gradient, self.scalars))
        if all(buffer_flags) and all(scalar_flags):
            return None
        mask = self.make_mask(buffer_flags, scalar_flags)
        return self.expand_to_groups(mask) & self.find_unfrozen()

    def find_unfrozen(self) -> NDArray[np.bool_]:
        """Return a mask of the weights whose `requires_grad` is True."""
        return self.make_mask(
            [buffer.requires_grad for buffer in self.buffers],
            [getattr(x, "requires_grad", True) for x in self.scalars],
        )

    def make_mask(self, buffer_flags: list[bool], scalar_flags: list[bool]) -> NDArray[np.bool_]:
        """Return a mask of the flat vector, from a flag for each buffer and for each scalar."""
        repeated = np.repeat(np.array(buffer_flags, dtype=bool), np.diff(self._offsets))
        return np.concatenate([repeated, np.array(scalar_flags, dtype=bool)])


def _concatenate(parts: list[Any]) -> Array:
    """Join buffers of floats. For small ones, this takes half the time of `np.concatenate`."""
    return np.frombuffer(bytearray().join(parts))


def _list_values(entry: Entry) -> Sequence[Value]:
    if not isinstance(entry, tuple):
        return [entry]
    if len(entry) == 1:
        return entry[0].list_elements()
    weights, biases = (array.list_elements() for array in entry)
    width = len(weights) // len(biases)
    values: list[Value] = []
    for row, bias in enumerate(biases):
        values += weights[row * width : (row + 1) * width]
        values.append(bias)
    return values


def as_entries(parameters: Any) -> list[Entry]:
    """Convert a Value, a ParameterArray, a ParameterList or any nested iterable of them."""
    if isinstance(parameters, ParameterList):
        return parameters.entries
    if isinstance(parameters, ParameterArray):
        return [(parameters,)]
    if isinstance(parameters, Value):
        return [parameters]
    if hasattr(parameters, "parameters"):
        raise TypeError("Expected parameters, not a model: pass model.parameters().")
    if isinstance(parameters, dict):
        raise TypeError("Expected parameters, got a dict. Make one optimiser for each group.")
    if isinstance(parameters, str) or not isinstance(parameters, Iterable):
        raise TypeError(f"Expected leaf Values or ParameterArrays, got {parameters!r:.60}.")
    entries: list[Entry] = []
    for item in parameters:
        entries += [item] if isinstance(item, Value) else as_entries(item)
    return entries


def as_parameter_list(parameters: Any) -> ParameterList:
    """Convert anything that `as_entries` accepts."""
    if isinstance(parameters, ParameterList):
        return parameters
    return ParameterList(as_entries(parameters))
