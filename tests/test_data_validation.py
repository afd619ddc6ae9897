"""Every entry point refuses masked elements and dates, and says where they are."""

import datetime

import numpy as np
import pandas as pd
import pytest

import micrograd_fr as mg
from micrograd_fr import datasets, losses, nn
from micrograd_fr.engine.coercion import as_float
lazy from micrograd_fr.estimators import Classifier, Regressor

ROWS = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]
LABELS = [1, -1, 1]
MASKED = np.ma.masked_equal(ROWS, 4)
DATES = np.arange(6).reshape(3, 2).astype("M8[ns]")
MIXED = [[1, 2], [3, np.datetime64("2024-01-01T00:00", "ns")], [5, 6]]

INVALID_INPUTS = {
    "masked array": (MASKED, "row 1, column 1 .* missing"),
    "list of masked rows": (list(MASKED), "row 1, column 1 .* missing"),
    "dates": (DATES, "row 0, column 0 .* date"),
    "list of rows of dates": (list(DATES), "row 0, column 0 .* date"),
    "durations": (DATES - DATES[0, 0], "row 0, column 0 .* duration"),
    "NaT": (np.full((3, 2), "NaT", "M8[s]"), "row 0, column 0 .* missing"),
    "date among numbers": (MIXED, "row 1, column 1 .* date"),
    "object array": (np.array(MIXED, dtype=object), "row 1, column 1 .* date"),
}

ENTRY_POINTS = {
    "fit": lambda X: mg.fit(nn.Linear(2, 1), X, LABELS),
    "fit targets": lambda X: mg.fit(nn.Linear(2, 2), ROWS, X),
    "mean_loss": lambda X: mg.mean_loss(nn.Linear(2, 1), X, LABELS),
    "predict": lambda X: nn.Linear(2, 1).predict(X),
    "accuracy": lambda X: mg.accuracy(nn.Linear(2, 1), X, LABELS),
    "split": lambda X: datasets.split(ROWS, X),
    "standardise": datasets.standardise,
    "loss": lambda X: losses.squared_error(ROWS, X),
    "Classifier.fit": lambda X: Classifier().fit(X, LABELS),
    "Regressor.fit targets": lambda X: Regressor().fit(ROWS, X),
    "Regressor.predict": lambda X: Regressor(epochs=0).fit(ROWS, LABELS).predict(X),
}


@pytest.mark.parametrize("input_name", INVALID_INPUTS)
@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_error_names_row_and_column(entry_point, input_name):
    X, message = INVALID_INPUTS[input_name]
    with pytest.raises(ValueError, match=message):
        ENTRY_POINTS[entry_point](X)


@pytest.mark.parametrize("entry_point", ["fit", "predict", "Classifier.fit", "Regressor.predict"])
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.to_datetime([None, "2024-01-01", "2024-01-02"]), "row 0, column 'b' .* missing"),
        ([datetime.date(2024, 1, 1)] * 3, "row 0, column 'b' .* date"),
        ([1, 2, np.nan], "row 2, column 'b' .* missing"),
    ],
)
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_error_names_data_frame_column(entry_point, column, message):
    with pytest.raises(ValueError, match=message):
        ENTRY_POINTS[entry_point](pd.DataFrame({"a": [1, 2, 3], "b": column}))


@pytest.mark.parametrize("argument", [MASKED, DATES, {"a": MASKED}])
def test_transform_refuses_masked_or_date_argument(argument):
    with pytest.raises(ValueError, match=r"row \d, column \d"):
        mg.grad(np.sum)(argument)


def test_loss_under_grad_refuses_masked_target():
    target = np.ma.masked_equal([2, -999, 6], -999)
    with pytest.raises(ValueError, match=r"target, row 1 .* missing"):
        mg.grad(lambda p: losses.squared_error(p, target))([1.0, 2.0, 3.0])


def test_mask_is_found_in_nested_list_of_images():
    with pytest.raises(ValueError, match=r"row 1, element \[1, 1\]"):
        datasets.standardise([ROWS, list(MASKED)])


def test_masked_array_without_masked_element_is_accepted():
    model = nn.Linear(2, 1)
    assert (model.predict(np.ma.masked_equal(ROWS, -1)) == model.predict(ROWS)).all()
    assert as_float(np.ma.array(2.0)) == 2


@pytest.mark.parametrize(
    ("element", "error_type", "message"),
    [
        (np.ma.masked, ValueError, "masked"),
        (np.ma.array(3.0, mask=True), ValueError, "masked"),
        (np.datetime64("NaT", "ns"), TypeError, "dates"),
        (DATES[0, 0], TypeError, "dates"),
        (np.timedelta64(3, "ns"), TypeError, "durations"),
        (pd.NaT, TypeError, "NaT"),
    ],
)
def test_value_refuses_masked_element_or_date(element, error_type, message):
    with pytest.raises(error_type, match=message):
        mg.Value(element)


@pytest.mark.parametrize("function", [np.subtract, np.dot, mg.maximum])
def test_arithmetic_with_values_refuses_masked_array(function):
    with pytest.raises(ValueError, match="masked"):
        mg.grad(lambda p: np.sum(function(p, MASKED[1])))(np.ones(2))


@pytest.mark.parametrize(("row", "message"), [(MASKED[1], "masked"), (DATES[0], "dates")])
def test_direct_call_refuses_masked_element_or_date(row, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.Linear(2, 1)(row)
