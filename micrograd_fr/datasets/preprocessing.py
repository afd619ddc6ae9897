"""Train/test splitting and standardization."""

from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from micrograd_fr._utils.data_validation import (
    Array,
    align_columns,
    as_examples,
    as_float_array,
    check_no_masks_or_dates,
    get_column_names,
)


def split(
    X: ArrayLike, t: ArrayLike, test: float = 0.25, seed: int | None = 0
) -> tuple[Array, Array, NDArray[Any], NDArray[Any]]:
    """Shuffle the examples, and split them into a training set and a test set.

    Args:
        X: The inputs, one example per row.
        t: The targets, one per row. They keep their type, and may be strings.
        test: The fraction of the examples that goes to the test set.
        seed: Seeds the shuffle. None gives a different split on each call.

    Returns:
        `X_train, X_test, t_train, t_test`, as arrays.

    Raises:
        ValueError: If the data are invalid, or either set would be empty.
    """
    check_no_masks_or_dates(t, "t")
    targets = np.asarray(t)
    if targets.dtype.kind in "OUST":  # Objects or strings: only their count can be validated.
        inputs, _ = as_examples(X, np.zeros(len(targets)))
    else:
        inputs, _ = as_examples(X, t)
    test_count = round(len(inputs) * test)
    if not 0 < test_count < len(inputs):
        raise ValueError(
            f"test={test} would put {test_count} of {len(inputs)} examples in the test set. "
            "Pass a fraction between 0 and 1 that leaves neither set empty."
        )
    permutation = np.random.default_rng(seed).permutation(len(inputs))
    test_indices = permutation[:test_count]
    train_indices = permutation[test_count:]
    return (
        inputs[train_indices],
        inputs[test_indices],
        targets[train_indices],
        targets[test_indices],
    )


@overload
def standardise(X: ArrayLike) -> Array: ...
@overload
def standardise(X: ArrayLike, other: ArrayLike, /, *others: ArrayLike) -> tuple[Array, ...]: ...
def standardise(X: ArrayLike, *others: ArrayLike) -> Array | tuple[Array, ...]:
    """Scale each column of X to mean 0 and standard deviation 1. A constant column becomes 0.

    Args:
        X: The data from which the means and standard deviations are computed.
        *others: More data to transform with the statistics of `X`, so that test data do not leak
            into training: `X_train, X_test = standardise(X_train, X_test)`.

    Returns:
        The scaled `X`. With `others`, a tuple of all the scaled arrays.

    Raises:
        ValueError: If the data are invalid, or the rows of `others` and `X` differ in shape.
    """
    reference = as_float_array(X, "X")
    mean, scale = compute_mean_and_scale(reference)
    column_names = get_column_names(X)
    arrays = [reference]
    for index, other in enumerate(others):
        name = f"others[{index}]"
        array = as_float_array(align_columns(other, column_names), name)
        if array.shape[1:] != reference.shape[1:]:
            raise ValueError(
                f"Rows of X have shape {reference.shape[1:]}, but rows of {name} have shape "
                f"{array.shape[1:]}. Pass arrays with the same columns."
            )
        arrays.append(array)
    scaled = tuple((array - mean) / scale for array in arrays)
    return scaled if others else scaled[0]


def compute_mean_and_scale(array: Array) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of each column of `array`.

    A column that varies only by rounding error gets a scale of 1, so that noise is not amplified.
    """
    is_constant = np.ptp(array, axis=0) <= 1e-14 * np.abs(array[0])
    mean = np.where(is_constant, array[0], array.mean(axis=0))
    scale = np.where(is_constant, 1.0, array.std(axis=0))
    return mean, scale
