"""`ParameterArray`: an array of live Parameters."""

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from math import prod
from typing import Any, NoReturn, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.engine import tracing
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.engine.rules import identity
from micrograd_fr.functions.numpy_dispatch import ValueArray

from .buffer import ArrayElement, ParameterBuffer, check_parameter_count
from .parameter import Parameter, ParameterTable, check_requires_grad

MIN_SHARED_SNAPSHOT_SIZE = 500

_FLOAT_REMEDY = (
    "Use .data for the floats (and .data.copy() to keep them), or np.asarray(array) for an "
    "ordinary array of the live Parameters."
)


def _make_in_place(operation: Callable[[Any, Any], Any]) -> Any:
    def update(self: ParameterArray, other: Any) -> ParameterArray:
        with np.errstate(all="ignore"):  # the assignment refuses NaN
            self[...] = operation(self.data, as_weights(other))
        return self

    return update


def _make_method(name: str) -> Any:
    def call_on_values(self: ParameterArray, *args: Any, **kwargs: Any) -> Any:
        return getattr(self.as_values(), name)(*args, **kwargs)

    return call_on_values


class ParameterArray(NDArrayOperatorsMixin):
    """An array of Parameters, whose numbers and gradients are stored in two float arrays.

    Indexing, arithmetic and NumPy's functions give Values with gradients. Slices and transposes are
    views. Assignment and the in-place operators change the numbers.

    Args:
        data: The initial numbers, with at least one dimension. They are copied.

    Raises:
        TypeError: If an element is not a real number.
        ValueError: If `data` is empty, ragged or too large, or contains NaN.

    >>> weight = ParameterArray([[1.0, 2.0]])
    >>> (weight**2).sum().backward()
    >>> weight.grad, weight[0, 1].grad
    (array([[2., 4.]]), 4.0)
    """

    __slots__ = ("_cache", "_elements", "_offset", "_rows", "_strides", "_views", "buffer", "shape")
    buffer: ParameterBuffer
    shape: tuple[int, ...]
    dtype = np.dtype(object)
    overrides_value_arrays = True  # see functions/numpy_dispatch.py

    def __init__(self, data: ArrayLike) -> None:
        numbers = as_weights(data)
        if numbers.ndim == 0 or numbers.size == 0:
            raise ValueError(
                f"A ParameterArray needs at least one axis and one number, got shape "
                f"{numbers.shape}. For a single number, use nn.Parameter."
            )
        check_parameter_count(numbers.size, "This array")
        self._set_layout(ParameterBuffer(numbers, ParameterTable("")), numbers.shape)

    @classmethod
    def from_buffer(cls, buffer: ParameterBuffer, *layout: Any) -> Self:
        """Return a view of `buffer`. `layout` is (shape, offset, strides), or empty for all."""
        array = object.__new__(cls)
        array._set_layout(buffer, *(layout or [buffer.shape]))
        return array

    def _set_layout(
        self,
        buffer: ParameterBuffer,
        shape: tuple[int, ...],
        offset: int = 0,
        strides: tuple[int, ...] = (),
    ) -> None:
        self.buffer = buffer
        self.shape = shape
        self._offset = offset  # the offset and the strides are counted in elements
        self._strides = strides or tuple([prod(shape[axis + 1 :]) for axis in range(len(shape))])
        self._cache = buffer.get_cache()
        self._elements: list[ArrayElement] | None = None
        self._rows: list[tuple[ArrayElement, ...]] | None = None
        self._views: tuple[Array, Array] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # The cache goes too, so that a copied graph and a copied model share their Parameters.
        layout = self.buffer, self.shape, self._offset, self._strides
        return ParameterArray.from_buffer, layout, (None, {"_cache": self._cache})

    # The floats.

    def select(self, flat: Array) -> Array:
        """Return this view's elements of `flat`, an array laid out like the buffer."""
        strides = [8 * stride for stride in self._strides]
        return np.ndarray(self.shape, float, flat, 8 * self._offset, strides)

    def get_views(self) -> tuple[Array, Array]:
        """Return this view's data and gradients, without notifying the tracer."""
        if self._views is None:
            self._views = self.select(self.buffer.data), self.select(self.buffer.grad)
        return self._views

    def take_snapshot(self) -> Array:
        """Return a copy of the data. A large one is shared for as long as it is current."""
        if self.buffer.size < MIN_SHARED_SNAPSHOT_SIZE:
            return self.get_views()[0].copy()
        return self.select(self.buffer.take_snapshot())

    def add_gradient(self, contribution: Array, targets: Any) -> None:
        """Add to the gradient. See `ParameterBuffer.get_gradient_target` for `targets`."""
        flat = self.buffer.get_gradient_target(targets)
        if flat is not None:
            view = self.get_views()[1] if targets is None else self.select(flat)
            view += contribution

    @property
    def data(self) -> Array:
        """The numbers, as a writable float array that shares memory with the Parameters."""
        self._report_read()
        return self.select(self.buffer.data)

    @data.setter
    def data(self, numbers: ArrayLike) -> None:
        self.data[...] = self._as_same_shape(numbers)

    @property
    def grad(self) -> Array:
        """The gradients, likewise. Assigning None or 0 clears them."""
        self._report_read()
        return self.select(self.buffer.grad)

    @grad.setter
    def grad(self, numbers: ArrayLike | None) -> None:
        if numbers is None and self.is_whole_buffer():
            self.buffer.zero_grad()
        elif np.ndim(numbers) == 0:  # type: ignore[arg-type]
            self.grad[...] = as_float(numbers or 0.0)
        else:
            self.grad[...] = self._as_same_shape(numbers)

    @property
    def requires_grad(self) -> bool:
        """Set this to False to freeze the array: its gradient stays 0, so nothing moves it."""
        return self.buffer.requires_grad

    @requires_grad.setter
    def requires_grad(self, flag: bool) -> None:
        if not self.is_whole_buffer():
            raise ValueError(
                "Part of an array cannot be frozen alone. Set requires_grad on the whole array, or "
                "give the optimiser only the Parameters to train."
            )
        if check_requires_grad(flag) != self.buffer.requires_grad:
            self.buffer.requires_grad = bool(flag)
            self.buffer.zero_grad()

    def assign(self, numbers: Any) -> None:
        """Copy in numbers, or the data of Values, with the same shape."""
        if any(type(x) is Parameter for x in np.asarray(numbers).flat[:1]):
            raise TypeError(
                "An array cannot adopt separate Parameters. Assign numbers to copy them, or "
                "another ParameterArray to tie the two."
            )
        self.data = numbers

    def _as_same_shape(self, data: Any) -> Array:
        numbers = as_weights(data)
        if numbers.shape != self.shape:
            raise ValueError(
                f"The array has shape {self.shape}, but the numbers given have shape "
                f"{numbers.shape}. Give the same shape, or broadcast with array[...] = numbers."
            )
        return numbers

    def _report_read(self) -> None:
        if tracing.listeners:
            tracing.report_read(*self._cache.get_elements([self._offset]))

    def __setitem__(self, key: Any, numbers: Any) -> None:
        self.data[key] = as_weights(numbers)

    __iadd__, __isub__ = _make_in_place(operator.add), _make_in_place(operator.sub)
    __imul__, __itruediv__ = _make_in_place(operator.mul), _make_in_place(operator.truediv)
    __ipow__ = _make_in_place(operator.pow)

    # The Parameters.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def is_whole_buffer(self) -> bool:
        """Return whether this view has every element of its buffer, in any order."""
        return self.size == self.buffer.size

    def get_row_indices(self, row: int) -> range:
        """Return the buffer index of each element of one row of a matrix."""
        start = self._offset + row * self._strides[0]
        step = self._strides[-1] or 1
        return range(start, start + self.shape[-1] * step, step)

    def list_indices(self) -> Sequence[int]:
        """Return the buffer index of each element, in row-major order."""
        if len(self.shape) == 1:
            return self.get_row_indices(0)
        grids = np.indices(self.shape, sparse=True)
        indices: Any = self._offset + sum(map(operator.mul, grids, self._strides))
        return indices.ravel().tolist()  # type: ignore[no-any-return]

    def list_elements(self) -> list[ArrayElement]:
        """Return the Parameters in row-major order. The caller must not modify the list."""
        if self._elements is None:
            self._elements = self._cache.get_elements(self.list_indices())
        return self._elements

    def list_rows(self) -> list[tuple[ArrayElement, ...]]:
        """Like `list_elements`, in one tuple for each index of the first axis."""
        if self._rows is None:
            self._rows = list(batched(self.list_elements(), self.size // len(self), strict=True))
        return self._rows

    def as_values(self) -> ValueArray:
        """Return the Parameters in an object array, on which NumPy uses our operations."""
        elements = np.fromiter(self.list_elements(), object, self.size)
        return elements.reshape(self.shape).view(ValueArray)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int and 0 <= key < self.shape[0]:  # the usual case, without NumPy
            offset = self._offset + key * self._strides[0]
            if len(self.shape) == 1:
                return self._cache.get_elements([offset])[0]
            return self.from_buffer(self.buffer, self.shape[1:], offset, self._strides[1:])
        if type(key) is tuple and len(key) == 2 and type(key[0]) is type(key[1]) is int:
            return self[key[0]][key[1]]
        parts = key if type(key) is tuple else (key,)
        keeps_view = parts if any(part is ... for part in parts) else (*parts, ...)
        return self._rearrange(lambda array: array[keeps_view])

    def slice_rows(self, start: int, stop: int) -> ParameterArray:
        """Return `self[start:stop]` for bounds that are in range, without calling NumPy."""
        offset = self._offset + start * self._strides[0]
        return self.from_buffer(self.buffer, (stop - start, *self.shape[1:]), offset, self._strides)

    def _rearrange(self, function: Callable[[Any], Any]) -> Any:
        """Apply a NumPy function that only moves elements. The result is a view if NumPy's is."""
        moved = function(self.select(self.buffer.data))
        if not (moved.size and np.may_share_memory(moved, self.buffer.data)):
            values = function(self.as_values())
            return values if values.ndim else values.item()
        offset = (moved.ctypes.data - self.buffer.data.ctypes.data) // 8
        if moved.ndim == 0:
            return self._cache.get_elements([offset])[0]
        strides = tuple([stride // 8 for stride in moved.strides])
        return self.from_buffer(self.buffer, moved.shape, offset, strides)

    def __iter__(self) -> Iterator[Any]:
        if len(self.shape) == 1:
            return iter(self.list_elements())
        return map(self.__getitem__, range(len(self)))

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def flat(self) -> Iterator[ArrayElement]:
        return iter(self.list_elements())

    def transpose(self, *axes: Any) -> Any:
        return self._rearrange(lambda array: array.transpose(*axes))

    def reshape(self, *shape: Any) -> Any:
        return self._rearrange(lambda array: array.reshape(*shape))

    def ravel(self) -> Any:
        return self.reshape(-1)

    def copy(self) -> Any:
        """Return Values that keep the present numbers, and pass their gradients to this array."""
        return identity(self.as_values())

    __copy__ = copy

    def flatten(self) -> Any:
        return self.copy().ravel()

    tolist, item, dot = _make_method("tolist"), _make_method("item"), _make_method("dot")
    sum, mean, prod = _make_method("sum"), _make_method("mean"), _make_method("prod")
    var, std, clip = _make_method("var"), _make_method("std"), _make_method("clip")
    max, min, round = _make_method("max"), _make_method("min"), _make_method("round")
    argmax, argmin = _make_method("argmax"), _make_method("argmin")
    any, all = _make_method("any"), _make_method("all")

    # NumPy's protocols.

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        # A copy is ambiguous: its Parameters would go on changing. It is also what plotting
        # libraries ask for, and they need floats.
        is_ambiguous = copy if dtype is None else np.dtype(dtype).kind != "O"
        if is_ambiguous:
            self._refuse_floats()
        return np.asarray(self.as_values())

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        if method == "at" or any(isinstance(x, ParameterArray) for x in options.get("out", ())):
            self._refuse_floats()
        if ufunc in _EQUALITY_FUNCTIONS:
            return getattr(ufunc, method)(*map(_read_floats, inputs), **options)
        return getattr(ufunc, method)(*_replace_arrays(inputs), **options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        if function is np.copy:
            return self.copy()
        if function in _EQUALITY_FUNCTIONS:
            return function(*map(_read_floats, args), **options)
        if function in _FLOAT_FUNCTIONS or isinstance(options.get("out"), ParameterArray):
            self._refuse_floats()
        try:
            keywords = {name: _replace_arrays(option) for name, option in options.items()}
            return function(*_replace_arrays(args), **keywords)
        except TypeError as error:
            raise TypeError(f"{error} For the floats of a ParameterArray, use .data.") from error

    def _refuse_floats(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            f"This code needs floats, but a ParameterArray holds Parameters. {_FLOAT_REMEDY}"
        )

    __float__ = astype = numpy = fill = _refuse_floats

    def __eq__(self, other: object) -> Any:
        return self.data == _read_floats(other)

    def __ne__(self, other: object) -> Any:
        return self.data != _read_floats(other)

    def __bool__(self) -> bool:
        return bool(self.as_values())

    def detach(self) -> Any:
        """Return Values with the same numbers, through which no gradient flows back."""
        detached = np.fromiter(map(ArrayElement.detach, self.flat), object, self.size)
        return detached.reshape(self.shape).view(ValueArray)

    def __repr__(self) -> str:
        numbers = np.array2string(self.data, separator=", ", prefix="ParameterArray(")
        return f"ParameterArray({numbers}{'' if self.requires_grad else ', requires_grad=False'})"


# These write to their argument or to a file, which only makes sense for floats.
_FLOAT_FUNCTIONS = {
    np.copyto, np.put, np.putmask, np.place, np.put_along_axis, np.fill_diagonal,
    np.save, np.savetxt, np.savez, np.savez_compressed,
}  # fmt: skip

# These compare the numbers. Between Values, == would ask whether they are the same node.
_EQUALITY_FUNCTIONS = {
    np.equal, np.not_equal, np.array_equal, np.array_equiv, np.allclose, np.isclose,
}  # fmt: skip


def _read_floats(array: Any) -> Any:
    if isinstance(array, ParameterArray):
        return array.data
    elements = np.asarray(array)
    return np.vectorize(read_data, [float])(elements) if elements.dtype == object else array


def _replace_arrays(tree: Any) -> Any:
    if type(tree) in (list, tuple):
        return type(tree)(map(_replace_arrays, tree))
    return tree.as_values() if isinstance(tree, ParameterArray) else tree


def as_weights(data: Any) -> Array:
    """Convert numbers, Values or arrays of either to a float array without NaN."""
    if isinstance(data, ParameterArray):
        return data.data
    if hasattr(type(data), "filled") and np.ma.is_masked(data):  # np.ma is slow to import
        raise ValueError("Weights cannot be masked. Replace the masked elements with .filled(0).")
    array = np.asarray(data)
    if array.dtype.kind not in "fiub":
        floats = [as_float(read_data(x)) for x in array.ravel().tolist()]
        return np.array(floats).reshape(array.shape)
    if np.isnan(array).any():
        raise ValueError("Weights must be real numbers, got NaN. Look for a division of 0 by 0.")
    return array.astype(float, copy=False)
