"""Files that earlier commits really wrote. See saved_models.py."""

import json
import threading
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from micrograd_fr import nn, optim
from tests.nn import saved_models
from tests.nn.models import FunctionModule
from tests.nn.saved_models import BUILDERS, compute_outputs, train_model

DIRECTORY = Path(__file__).with_name("saved_files")
EXPECTED = {
    f"{path.parent.name}/{name}": results
    for path in sorted(DIRECTORY.glob("*/expected.json"))
    for name, results in json.loads(path.read_text()).items()
}
# A bias that was a number had no column in the optimizer's state, and the file does not say which.
NOT_RESUMABLE = "22d5036/constant_bias"
# These optimizers did not train the layer in a UserList, which parameters() now finds.
PARTLY_TRAINED = "22d5036/hidden_layers"


def build_model(case):
    return BUILDERS[case.partition("/")[2]](0.0)


@pytest.mark.parametrize("case", EXPECTED)
def test_loaded_model_gives_the_recorded_outputs(case, tmp_path):
    model = build_model(case).load(DIRECTORY / f"{case}.json")
    assert compute_outputs(model) == pytest.approx(EXPECTED[case]["outputs"], rel=1e-12)
    model.save(tmp_path / "converted.json")
    converted = build_model(case).load(tmp_path / "converted.json")
    assert compute_outputs(converted) == compute_outputs(model)


@pytest.mark.parametrize(
    "case", [c for c in EXPECTED if "resumed_outputs" in EXPECTED[c] and c != NOT_RESUMABLE]
)
def test_resumed_training_gives_the_recorded_outputs(case):
    model = build_model(case)
    optimizer = optim.Adam(model.parameters())
    model.load(DIRECTORY / f"{case}.json", optimizer=optimizer)
    if case == PARTLY_TRAINED:
        assert optimizer.count_updates().min() == 0
        model.listed[0].requires_grad = False
    train_model(model, optimizer)
    assert compute_outputs(model) == pytest.approx(EXPECTED[case]["resumed_outputs"], rel=1e-9)


def test_optimizer_state_without_some_biases_is_rejected():
    model = build_model(NOT_RESUMABLE)
    with pytest.raises(ValueError, match="load without it"):
        model.load(DIRECTORY / f"{NOT_RESUMABLE}.json", optimizer=optim.Adam(model.parameters()))


def test_format_2_paths_into_other_objects_are_applied_to_copies():
    model = saved_models.build_nested_constants(0.0)
    helper = model.helper
    helper.lock = threading.Lock()  # no file can describe this
    helper.owner = helper
    model.load(DIRECTORY / "22d5036/nested_constants.json")
    assert saved_models.DEFAULT_CONFIG.scale == 1.0
    assert [member.value for member in saved_models.Reduction] == [1.0, 0.5]
    assert model.reduction is saved_models.Reduction.MEAN
    assert helper.inner.gains.tolist() == [0.0, 2.0]
    assert model.alias is model.helper is model.helper.owner
    assert model.helper.lock is helper.lock


def test_format_2_constant_that_does_not_fit_changes_nothing():
    model = saved_models.build_nested_constants(0.0)
    initial_weights = model.state_dict()["layer.weight"]
    model.helper = SimpleNamespace()
    with pytest.raises(ValueError, match=r"`helper\..*inner.*` does not fit"):
        model.load(DIRECTORY / "22d5036/nested_constants.json")
    assert model.mean is None
    assert (model.layer.weight == initial_weights).all()


def test_format_2_activations_are_compared_by_their_values():
    model = saved_models.build_mixed_activations(0.0)
    model.layers[0].neurons[2].activation = lambda a: abs(a)
    with pytest.raises(ValueError, match=r"layers\.0 was saved with a different activation"):
        model.load(DIRECTORY / "22d5036/mixed_activations.json")


@pytest.mark.parametrize(("old", "new"), [("[2.0]", "[3.0]"), ("[1.5]", "[2.5]")])
def test_damaged_format_2_file_is_rejected(old, new, tmp_path):
    path = tmp_path / "model.json"
    path.write_text((DIRECTORY / "format_2.json").read_text().replace(old, new))
    with pytest.raises(ValueError, match="checksum"):
        nn.Linear(1, 1).load(path)


def test_format_1_file_loads():
    model = nn.TwoLayerTanh().load(DIRECTORY / "format_1.json")
    assert [parameter.data for parameter in model.parameters()] == [k / 10 for k in range(1, 10)]


def test_format_2_file_restores_constants_optimizer_and_columns():
    centerer = FunctionModule(lambda module, xs: [xs[0] - module.mean], mean=0.0)
    model = nn.Sequential(centerer, nn.Linear(1, 1))
    optimizer = optim.Adam(model.parameters())
    model.load(DIRECTORY / "format_2.json", optimizer=optimizer)
    assert model.predict([3]).tolist() == [[4.0]]
    assert (optimizer.steps, optimizer.lr) == (2, 0.25)
    with pytest.raises(ValueError, match=r"Expected the columns \['x'\]"):
        model.predict(pd.DataFrame({"y": [3]}))
