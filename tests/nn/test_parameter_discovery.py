"""Every weight that a model uses is trained, or `fit` raises an error that names it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn, optim
from tests.nn.models import (
    FunctionModule,
    build_model_with_plain_values,
    build_model_with_unregistered_layer,
)

X, t = mg.datasets.moons(40)


def test_parameters_in_containers_are_found_once():
    class Model(nn.Module):
        def __init__(self):
            self.scale = nn.Parameter(1)
            self.blocks = {"a": [nn.Layer(2, 3)], "alias": self.scale}
            self.grid = np.array([[nn.Parameter(0) for _ in range(3)] for _ in range(2)])
            self.constant = Value(2)

    assert len(Model().parameters()) == 1 + 9 + 6
    assert {name: array.shape for name, array in Model().state_dict().items()} == {
        "scale": (),
        "blocks.a.0.weight": (3, 2),
        "blocks.a.0.bias": (3,),
        "blocks.alias": (),
        "grid": (2, 3),
    }


def test_named_parameters_include_the_array_index():
    model = nn.MLP(2, [4, 1, 4, 2])
    parameters = dict(model.named_parameters())
    assert parameters["layers.0.weight[3, 1]"] is model.layers[0].neurons[3].w[1]


def test_micrograd_style_module_trains_and_exports_its_own_parameter_list():
    class ScaledMLP(nn.Module):
        def __init__(self):
            self.mlp = nn.MLP(nin=2, nouts=[8, 1], activation=mg.relu)
            self.scale = Value(1.0)

        def __call__(self, x):
            return self.scale * self.mlp(x)

        def parameters(self):
            return [*self.mlp.parameters(), self.scale]

    model = ScaledMLP()
    inputs, labels = mg.datasets.moons(30)
    for _ in range(60):
        scores = [model(list(map(Value, row))) for row in inputs]
        hinge_losses = [(1 + -label * score).relu() for label, score in zip(labels, scores)]
        loss = sum(hinge_losses) * (1.0 / len(labels))
        loss += 1e-4 * sum(parameter * parameter for parameter in model.parameters())
        model.zero_grad()
        loss.backward()
        for parameter in model.parameters():
            parameter.data -= 0.3 * parameter.grad
    accuracy = np.mean([(label > 0) == (score.data > 0) for label, score in zip(labels, scores)])
    assert accuracy > 0.8
    assert model.state_dict()["(others)"] == [model.scale.data]


@pytest.mark.parametrize("pass_optimizer", [False, True])
@pytest.mark.parametrize(
    ("build_model", "message"),
    [
        (build_model_with_plain_values, r"`w`.*nn\.Parameter"),
        (build_model_with_unregistered_layer, r"`namespace\.layer.*nn\.Module"),
    ],
)
def test_fit_names_unregistered_weights(build_model, message, pass_optimizer):
    model = build_model()
    optimizer = optim.SGD(model.parameters()) if pass_optimizer else None
    with pytest.raises(ValueError, match=message):
        mg.fit(model, X, t, optimizer=optimizer)


@pytest.mark.parametrize(
    "weight", [Value(0.1), [Value(1) * 0.1], SimpleNamespace(p=nn.Parameter(1))]
)
def test_fit_names_unregistered_weights_that_the_first_row_does_not_use(weight):
    def forward(module, xs):
        return [module.b * (1 if xs[0] < 9 else getattr(module.w, "p", module.w))]

    with pytest.raises(ValueError, match="`w"):
        mg.fit(FunctionModule(forward, w=weight, b=nn.Parameter(1)), X, t)


def test_logs_and_hidden_state_are_not_treated_as_weights(tmp_path):
    def forward(module, xs):
        module.last_inputs = xs
        module.cache["x"] = xs
        module.log.append({"x": xs[0]})
        output = module.layer(xs) + 0.5 * module.hidden
        module.hidden = output.detach()
        return [output]

    def build_model():
        return FunctionModule(forward, layer=nn.Layer(2, 1), log=[], cache={}, hidden=0.0)

    model = build_model()
    for _ in range(2):
        mg.fit(model, X, t, epochs=2)
    model.save(tmp_path / "model.json")
    loaded = build_model().load(tmp_path / "model.json")
    assert len(loaded.log) == len(model.log)
    assert len(loaded.parameters()) == 3
    assert (loaded.predict(X) == model.predict(X)).all()


def test_plain_values_train_when_passed_to_the_optimizer():
    model = build_model_with_plain_values()
    mg.fit(model, X, t, epochs=1, optimizer=optim.SGD(model.w))
    assert model.w[0].data != 0.5


@pytest.mark.parametrize("index", [0, 1])
def test_containers_that_contain_themselves_are_traversed_once(index, tmp_path):
    class Model(nn.Module):
        def __init__(self):
            items = [nn.Parameter(1)]
            items.insert(index, items)
            self.items = items
            self.blocks = {"layer": nn.Linear(2, 1)}
            self.blocks["self"] = self.blocks

        def forward(self, xs):
            return [self.items[1 - index] * self.blocks["layer"](xs)]

    model = Model()
    assert len(model.parameters()) == 4
    assert len(model.state_dict()) == 3
    mg.fit(model, X, t, epochs=2)
    model.save(tmp_path / "model.json")
    assert np.allclose(Model().load(tmp_path / "model.json").predict(X), model.predict(X))


@pytest.mark.parametrize(
    "use_model",
    [
        nn.Module.parameters,
        nn.Module.state_dict,
        nn.Module.eval,
        repr,
        lambda model: model.predict(pd.DataFrame(X, columns=["a", "b"])),
        lambda model: mg.fit(model, X, t),
    ],
)
def test_reference_to_an_enclosing_module_is_named(use_model):
    model = nn.Sequential(nn.Linear(2, 1))
    model.modules[0].owner = model
    with pytest.raises(ValueError, match=r"Sequential\.0\.owner refers back to Sequential,"):
        use_model(model)


def test_mutating_a_parameter_sequence_names_the_alternatives():
    layer = nn.Linear(2, 1)
    with pytest.raises(TypeError, match=r"\.data = number"):
        layer.neurons[0].w[0] = nn.Parameter(1)
    with pytest.raises(TypeError, match=r"list\(parameters\)"):
        layer.parameters().append(nn.Parameter(1))
    with pytest.raises(TypeError, match=r"list\(parameters\)"):
        layer.parameters().extend([nn.Parameter(1)])
