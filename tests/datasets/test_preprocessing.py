"""`split` and `standardise`."""

import numpy as np
import pandas as pd
import pytest

from micrograd_fr import datasets


def test_split_keeps_each_row_with_its_target():
    X_train, X_test, t_train, t_test = datasets.split(np.arange(20) * 2, np.arange(20), test=0.3)
    assert len(t_test) == 6
    assert sorted([*t_train, *t_test]) == list(range(20))
    assert np.array_equal(X_train[:, 0], 2 * t_train)
    assert np.array_equal(X_test[:, 0], 2 * t_test)


def test_split_accepts_string_labels():
    _, X_test, _, t_test = datasets.split([0, 1, 2, 3], pd.Series(list("abcd")), test=0.5)
    assert t_test.tolist() == ["abcd"[int(x)] for x in X_test[:, 0]]


def test_split_rejects_fraction_above_one():
    with pytest.raises(ValueError, match="between 0 and 1"):
        datasets.split([1, 2], [1, 2], test=20)


def test_standardise_uses_statistics_of_first_argument_only():
    X_train, X_test = datasets.standardise([[1, 0.1], [3, 0.1]] * 3, [[5, 0.1]])
    assert X_train[:2].tolist() == [[-1, 0], [1, 0]]
    assert X_test.tolist() == [[3, 0]]


def test_standardise_does_not_amplify_rounding_error():
    _, X_test = datasets.standardise([[0.3], [0.1 + 0.2], [0.3]], [[0.31]])
    assert X_test == pytest.approx(0.01)
