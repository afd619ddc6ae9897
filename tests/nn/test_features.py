"""Features and Rescale."""

import numpy as np
import pytest

from micrograd_fr import nn


def build_model(*feature_names):
    return nn.Sequential(nn.Features(*feature_names), nn.Linear(2, 1), nn.Rescale(100, 20))


@pytest.mark.usefixtures("backend")
def test_loaded_model_applies_its_features_and_rescaling(tmp_path):
    model = build_model("x1*x2", "sin(3*x2)")
    expected = 100 + 20 * (model[1].weight @ [-1, np.sin(-6)] + model[1].bias)
    model.save(tmp_path / "model.json")
    loaded = build_model("x1*x2", "sin(3*x2)").load(tmp_path / "model.json")
    assert loaded.predict([[0.5, -2]])[0] == pytest.approx(expected)


def test_load_rejects_different_features(tmp_path):
    build_model("x1*x2", "sin(3*x2)").save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="Features"):
        build_model("x1", "x2").load(tmp_path / "model.json")


def test_unknown_feature_name_is_rejected():
    with pytest.raises(ValueError, match="names must be one or more of"):
        nn.Features("x3")
