"""Converts lists, arrays and data frames to validated float64 arrays with one example per row.

Data frames are recognized by their attributes, so that pandas is never imported.
"""

import datetime
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isfinite
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from micrograd_fr.engine.coercion import DATE_REMEDY, as_float, is_sequence

type Array = NDArray[np.float64]
type ColumnNames = tuple[str | int, ...]

_TIME_TYPES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
_MISSING = "is missing (NaN, NaT, None or masked). Fill it in, or drop the row."


def as_float_array(data: Any, name: str, row_indices: Sequence[int] = ()) -> Array:
    """Convert `data` to a contiguous float64 array of finite numbers.

    Args:
        data: A nested list, an array or a pandas object.
        name: The name of `data` in error messages.
        row_indices: If `data` is a subset of the user's rows, their indices for error messages.

    Returns:
        An array with at least two dimensions. One-dimensional data become a single column.

    Raises:
        TypeError: If `data` is not a sequence.
        ValueError: If `data` is empty or ragged, or an element is masked or is not a finite real
            number.
    """
    try:
        array = np.asarray(data)
    except ValueError:
        raise _build_ragged_error(data, name) from None
    if array.ndim == 0:
        raise TypeError(f"{name} must be a list, an array or a data frame, got {data!r:.60}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty. It needs at least one example.")
    if array is not data and _has_masked_array(data, array.ndim):  # np.asarray drops masks.
        check_no_masks_or_dates(data, name, row_indices)
    if array.dtype.kind not in "fiub" or not all_finite(array):
        check_no_masks_or_dates(data, name, row_indices)
        array = _convert_elementwise(data, name, row_indices)
    array = np.ascontiguousarray(array, dtype=float)
    return array[:, None] if array.ndim == 1 else array


def check_no_masks_or_dates(data: Any, name: str, row_indices: Sequence[int] = ()) -> None:
    """Reject the elements that NumPy would silently convert to meaningless numbers.

    Args:
        data: A scalar, a nested list, an array or a pandas object. Other elements are not checked.
        name: The name of `data` in error messages.
        row_indices: See `as_float_array`.

    Raises:
        ValueError: If an element is masked, NaT, a date or a duration.
    """
    match = _find_mask_or_date(data)
    if match is None:
        return
    index, element = match
    diagnostic = _MISSING
    if element is not None and str(element) != "NaT":
        diagnostic = f"contains the date or duration {element}. {DATE_REMEDY}"
    raise ValueError(f"{_format_location(data, name, index, row_indices)} {diagnostic}")


def _find_mask_or_date(data: Any) -> tuple[tuple[int, ...], object] | None:
    """Return the index of such an element, and the element; a masked one is returned as None."""
    if isinstance(data, _TIME_TYPES):
        return (), data
    if hasattr(type(data), "filled") and np.ma.is_masked(data):
        return tuple(np.argwhere(data.mask)[0].tolist()), None
    if not isinstance(data, (list, tuple)):
        if not hasattr(data, "__array__"):
            return None
        data = np.asarray(data)
        if data.dtype.kind not in "OmM":
            return None
        if data.ndim == 0:
            return ((), data[()]) if isinstance(data[()], _TIME_TYPES) else None
    for position, item in enumerate(data):
        match = None if type(item) is float else _find_mask_or_date(item)
        if match is not None:
            return (position, *match[0]), match[1]
    return None


def _has_masked_array(data: Any, ndim: int) -> bool:
    """Return whether `data` is a masked array or a list of them, without visiting its scalars."""
    if not isinstance(data, (list, tuple)):
        return hasattr(type(data), "filled")
    if ndim == 1 or (ndim == 2 and set(map(type, data)) == {list}):
        return False
    return any(_has_masked_array(row, ndim - 1) for row in data)


def all_finite(array: NDArray[Any]) -> bool:
    """Return `np.isfinite(array).all()`. This form is about three times faster."""
    if array.dtype == float and isfinite(np.vdot(array, array)):  # vdot does not warn of overflow.
        return True
    return bool(np.count_nonzero(np.isfinite(array)) == array.size)


def as_examples(
    X: object, t: object, names: tuple[str, str] = ("X", "t"), row_indices: Sequence[int] = ()
) -> tuple[Array, Array]:
    """Convert inputs and targets with `as_float_array`, and check that their lengths match.

    Args:
        X: The inputs, one example per row.
        t: The targets, one per row.
        names: The names of `X` and `t` in error messages.
        row_indices: See `as_float_array`.

    Returns:
        The inputs and the targets.

    Raises:
        ValueError: If either is invalid, or their numbers of rows differ.
    """
    input_name, target_name = names
    inputs = as_float_array(X, input_name, row_indices)
    targets = as_float_array(t, target_name, row_indices)
    if len(inputs) != len(targets):
        raise ValueError(
            f"{input_name} has {len(inputs)} rows but {target_name} has {len(targets)}. "
            "Pass one target per example, with the examples along the first axis."
        )
    return inputs, targets


def as_sample_weights(sample_weight: object, row_count: int) -> Array:
    """Convert `sample_weight` to an array of shape (row_count,).

    Raises:
        ValueError: If its shape differs, a weight is negative or missing, or all are zero.
    """
    weights = as_float_array(sample_weight, "sample_weight")
    if weights.shape != (row_count, 1) or weights.min() < 0 or not weights.any():
        raise ValueError(
            f"sample_weight needs one weight for each of the {row_count} rows, none negative and "
            f"not all zero; got {weights.size} numbers from {weights.min():g} to {weights.max():g}."
        )
    return weights[:, 0]


def group_rows_by_shape(*arrays: Any) -> list[tuple[Sequence[int], tuple[Any, ...]]]:
    """Partition the rows of possibly ragged arrays into groups with equal row lengths.

    Args:
        *arrays: Parallel sequences of rows, such as X and t.

    Returns:
        For each group, its row indices and those rows of each array. If no array is ragged, or the
        numbers of rows differ, the only group is `((), arrays)`.

    Raises:
        ValueError: If the data are ragged and a row is empty.
    """
    if not any(map(_is_ragged, arrays)) or len({len(array) for array in arrays}) > 1:
        return [((), arrays)]
    # Iterating over a data frame would give its column names instead of its rows.
    row_lists = [list(np.asarray(data) if hasattr(data, "columns") else data) for data in arrays]
    groups: dict[tuple[int | None, ...], list[int]] = {}
    for row_index, rows in enumerate(zip(*row_lists)):
        lengths = tuple([len(row) if is_sequence(row) else None for row in rows])
        if 0 in lengths:
            raise ValueError(f"Row {row_index} (counting from 0) is empty. Remove it.")
        groups.setdefault(lengths, []).append(row_index)
    return [
        (row_indices, tuple([rows[index] for index in row_indices] for rows in row_lists))
        for row_indices in groups.values()
    ]


def _is_ragged(data: Any) -> bool:
    if isinstance(data, np.ndarray) and data.dtype.kind != "O":
        return False
    if hasattr(data, "columns") or not is_sequence(data):
        return False
    try:
        return len(set(map(len, data))) > 1 and all(map(is_sequence, data))
    except TypeError:  # A row is a scalar, which has no len().
        return False


def get_column_names(data: Any) -> ColumnNames | None:
    """Return the column names if `data` is a data frame and they are distinct strings or ints."""
    if not hasattr(data, "loc") or data.ndim != 2:
        return None
    names = tuple(data.columns.tolist())
    if not names or not all(isinstance(name, (str, int)) for name in names):
        return None
    return names if len(set(names)) == len(names) else None


def align_columns(data: Any, names: ColumnNames | None) -> Any:
    """Reorder the columns of a data frame, or of one of its rows, to match `names`.

    Args:
        data: Any data. Only a pandas DataFrame or Series is reordered.
        names: The expected column names, or None to accept any.

    Returns:
        The reordered data, or `data` itself if its columns are matched by position.

    Raises:
        ValueError: If `data` is a data frame with other column names, and all names are strings.
    """
    if names is None or not hasattr(data, "loc"):
        return data
    actual = tuple(data.columns if data.ndim == 2 else data.index)
    if len(actual) == len(names) and set(actual) == set(names):
        return data if actual == names else data[list(names)]
    # Integer labels are usually pandas' default positions, so a mismatch in them is not an error.
    if data.ndim == 2 and all(isinstance(name, str) for name in (*names, *actual)):
        raise ValueError(
            f"Expected the columns {list(names)}, got {list(actual)}. Select or rename them, "
            "or pass .to_numpy() to match them by position."
        )
    return data


def flatten_rows(array: Array) -> Array:
    """Reshape `array` to two dimensions, with one flattened example per row."""
    return array if array.ndim == 2 else array.reshape(len(array), -1)


def as_count(value: object, name: str, minimum: int = 1) -> int:
    """Validate an integer argument, such as a size or a number of epochs.

    Args:
        value: The argument.
        name: Its name in error messages.
        minimum: The minimum valid value.

    Returns:
        `value` as an int.

    Raises:
        TypeError: If `value` is not an integer, or is a bool.
        ValueError: If `value` is below `minimum`.
    """
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r:.60}.")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}.")
    return int(value)


@contextmanager
def annotate_errors_with_row(row_index: int, prefix: str = "At") -> Iterator[None]:
    """Add "<prefix> row <row_index>" to the message or the notes of an exception in the block."""
    try:
        yield
    except Exception as error:
        location = f"{prefix} row {row_index} (counting from 0)"
        if isinstance(error, (ArithmeticError, ValueError)) and len(error.args) == 1:
            error.args = (f"{location}: {error}",)
        else:
            error.add_note(f"{location}.")
        raise


def _convert_elementwise(data: Any, name: str, row_indices: Sequence[int]) -> Array:
    """The slow path of `as_float_array`, which locates the first invalid element."""
    elements = np.asarray(data, dtype=object)
    for index, element in np.ndenumerate(elements):
        diagnostic = _diagnose_element(element)
        if diagnostic is None:
            continue
        if np.ndim(element) and len({np.shape(row) for row in data}) > 1:
            raise _build_ragged_error(data, name)
        raise ValueError(f"{_format_location(data, name, index, row_indices)} {diagnostic}")
    return elements.astype(float)


def _format_location(
    data: Any, name: str, index: tuple[int, ...], row_indices: Sequence[int]
) -> str:
    if not index:
        return name
    location = f"{name}, row {row_indices[index[0]] if row_indices else index[0]}"
    if len(index) == 2:
        column = list(data.columns)[index[1]] if hasattr(data, "columns") else index[1]
        location += f", column {column!r}"
    elif len(index) > 2:
        location += f", element {list(index[1:])}"
    return f"{location} (counting from 0)"


def _diagnose_element(element: object) -> str | None:
    """Return the end of an error message, or None if `element` is a finite real number."""
    if isinstance(element, (str, bytes)) and element.strip():
        return f"contains the text {element!r:.40}. {_suggest_text_conversion(str(element))}"
    if element is None or isinstance(element, str) or str(element) in ("nan", "<NA>"):
        return _MISSING
    try:
        is_finite = np.isfinite(as_float(element))
    except TypeError, OverflowError:
        return f"contains {element!r:.40}, which is not a plain real number."
    return None if is_finite else "is infinite. Replace it, or drop the row."


def _suggest_text_conversion(text: str) -> str:
    if ";" in text:
        return 'The file is delimited by semicolons: read it with pd.read_csv(..., sep=";").'
    if re.fullmatch(r"\s*[-+]?[\d\s.]*,\d+\s*", text):
        return 'If that is a decimal comma, read the file with pd.read_csv(..., decimal=",").'
    return (
        "Convert numbers with float(), encode classes as indices from 0, and remove any header "
        "row or column of names."
    )


def _build_ragged_error(data: Any, name: str) -> ValueError:
    shapes = [np.asarray(row, dtype=object).shape for row in data]
    row_index = next((index for index, shape in enumerate(shapes) if shape != shapes[0]), 0)
    return ValueError(
        f"{name}, row {row_index} (counting from 0) has shape {shapes[row_index]}, but row 0 has "
        f"shape {shapes[0]}. Every row needs the same number of elements."
    )
