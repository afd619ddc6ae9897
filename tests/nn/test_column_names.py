"""A model that has seen a data frame matches later columns by name."""

import numpy as np
import pandas as pd
import pytest

import micrograd_fr as mg
from micrograd_fr import datasets, nn
from tests.nn.models import FunctionModule

X, t = datasets.moons(40)
FRAME = pd.DataFrame(X, columns=["a", "b"])
SWAPPED_FRAME = FRAME[["b", "a"]]


def test_fitted_loaded_and_sliced_models_match_columns_by_name(tmp_path):
    model = nn.MLP(2, [4, 1])
    history = mg.fit(model, FRAME, t, epochs=50, validation=(SWAPPED_FRAME, t))
    model.save(tmp_path / "model.json")
    loaded = nn.MLP(2, [4, 1]).load(tmp_path / "model.json")
    for variant in (model, loaded, model[:]):
        assert (variant.predict(SWAPPED_FRAME) == model.predict(X)).all()
        assert mg.accuracy(variant, SWAPPED_FRAME, t) == mg.accuracy(model, X, t)
        assert mg.mean_loss(variant, SWAPPED_FRAME, t).data == pytest.approx(history.val_loss[-1])
    assert model(SWAPPED_FRAME.iloc[3]).data == model(X[3]).data
    with pytest.raises(ValueError, match=r"\['a', 'b'\], got \['a', 'c'\]"):
        model.predict(FRAME.rename(columns={"b": "c"}))


def test_standardise_submodule_supplies_the_column_order():
    model = FunctionModule(lambda module, xs: module.first.forward(xs), first=nn.Standardise(FRAME))
    assert (model.predict(SWAPPED_FRAME) == model.predict(X)).all()


def test_standardise_function_matches_columns_by_name():
    assert np.array_equal(*datasets.standardise(FRAME, SWAPPED_FRAME))
