"""A layer's `.weight` and `.bias`: one set of numbers, whatever the route to them."""

import copy

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim

LAYER_BUILDERS = {
    "Neuron": lambda: nn.Neuron(3),
    "Linear": lambda: nn.Linear(3, 2),
    "wide Layer": lambda: nn.Layer(9, 7),
    "Conv1D": lambda: nn.Conv1D(3, 2, 4),
    "Conv2D": lambda: nn.Conv2D(2, 3, 4),
    "Embedding": lambda: nn.Embedding(3, 2),
    "LayerNorm": lambda: nn.LayerNorm(4),
}
for_each_layer = pytest.mark.parametrize("build", LAYER_BUILDERS.values(), ids=LAYER_BUILDERS)


def test_penalty_on_weight_has_a_gradient():
    layer = nn.Linear(2, 1)
    layer.weight = [[1, 2]]
    (layer([0.0, 0.0]) + (layer.weight**2).sum()).backward()
    assert layer.weight.grad.tolist() == [[2, 4]]
    assert [p.grad for p in layer.parameters()] == [2, 4, 1]


@pytest.mark.parametrize("compiled", [False, True])
def test_transposed_weight_in_forward_has_a_gradient(compiled):
    class TiedAutoencoder(nn.Module):
        def __init__(self):
            self.encoder = nn.Linear(2, 1, bias=False)
            self.encoder.weight = [[1, 2]]

        def forward(self, xs):
            return list(self.encoder.weight.T @ self.encoder.forward(xs))

    model = TiedAutoencoder()
    mg.mean_loss(model, [[1, 1]], [[1, 1]], compiled=compiled).backward()
    assert model.encoder.weight.grad.tolist() == [[36, 54]]


@for_each_layer
def test_assigning_numbers_keeps_the_same_parameters(build):
    layer = build()
    parameters = list(layer.parameters())
    numbers = np.arange(layer.weight.size).reshape(layer.weight.shape)
    layer.weight = numbers
    assert isinstance(layer.weight, nn.ParameterArray)
    assert layer.parameters() == parameters
    assert (layer.state_dict()["weight"] == numbers).all()


@for_each_layer
def test_every_route_sees_an_edit(build):
    layer = build()
    index = tuple(size - 1 for size in layer.weight.shape)
    parameter, floats = layer.weight[index], layer.weight.data
    assert parameter in layer.parameters()
    parameter.data = 2.0
    assert floats[index] == 2
    floats[index] = 3.0
    layer.weight *= 2
    layer.weight[-1:] += 1
    assert parameter.data == floats[index] == layer.state_dict()["weight"][index] == 7
    layer.weight.grad[index] = 5.0
    assert parameter.grad == 5
    layer.zero_grad()
    assert parameter.grad == 0


def test_compiled_code_sees_an_edit_through_a_held_array(backend):
    layer = nn.Linear(6, 5, bias=False)
    floats = layer.weight.data
    X = np.random.default_rng(0).normal(size=(9, 6))
    for scale in (1, -2, 0.5):
        floats *= scale
        assert layer.predict(X, compiled=True) == pytest.approx(X @ floats.T)


def test_floats_of_a_trained_array_are_not_frozen_into_a_trace():
    class ReadsFloats(nn.Linear):
        def forward(self, xs):
            return [super().forward(xs)[0] * float(self.floats[0, 0])]

    def train(compiled):
        model = ReadsFloats(1, 1, seed=0)
        model.floats = model.weight.data
        X = np.linspace(-1, 1, 200)
        optimizer = optim.SGD(model.parameters(), 0.1)
        mg.fit(model, X, 2 * X, epochs=4, optimizer=optimizer, compiled=compiled)
        return model.weight.data

    assert train(None) == pytest.approx(train(False))


@pytest.mark.parametrize(
    "key",
    [1, -1, (0, 2), (-1, -2), np.s_[:, 1], np.s_[::-1, ::2], np.s_[..., None], [1, 0], np.s_[2:]],
    ids=str,
)
def test_indexing_selects_the_same_elements_as_numpy(key):
    numbers = np.arange(6.0).reshape(2, 3)
    array = nn.ParameterArray(numbers)
    selected = array[key]
    expected_grad = np.zeros((2, 3))
    expected_grad[key] = 1
    assert np.shape(selected) == numbers[key].shape
    values = np.ravel(selected).tolist()
    assert [value.data for value in values] == numbers[key].ravel().tolist()
    mg.total([mg.Value(0), *values]).backward()
    assert (array.grad == expected_grad).all()


@pytest.mark.parametrize(
    "function",
    [
        lambda w: np.abs(w).sum(),
        lambda w: np.linalg.norm(w),
        lambda w: (np.array([1.0, -2.0]) @ w).mean(),
        lambda w: np.sum(np.tanh(w @ w.T)),
        lambda w: np.concatenate([w, 2 * w]).max(),
        lambda w: w.reshape(3, 2)[1].dot([1.0, 4.0]),
        lambda w: mg.relu(w).std(),
        lambda w: (w.copy() * w.T.T).sum(),
    ],
)
def test_numpy_function_has_the_gradient_of_finite_differences(function):
    numbers = np.array([[0.5, -1.0, 2.0], [0.3, 0.7, -0.2]])
    array = nn.ParameterArray(numbers)
    function(array).backward()
    steps = 1e-6 * np.eye(6).reshape(6, 2, 3)
    expected = [(function(numbers + step) - function(numbers - step)) / 2e-6 for step in steps]
    assert array.grad.ravel() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    "use",
    [
        np.array,
        float,
        lambda w: np.asarray(w, dtype=float),
        lambda w: w.astype(np.float32),
        lambda w: np.linalg.svd(w),
        lambda w: np.fill_diagonal(w, 0),
        lambda w: np.add(w, 1, out=w),
    ],
)
def test_code_that_needs_floats_is_told_to_use_data(use):
    with pytest.raises(TypeError, match=r"\.data"):
        use(nn.Linear(2, 2).weight)


def test_imshow_is_told_to_use_data():
    axes = pytest.importorskip("matplotlib.figure").Figure().add_subplot()
    with pytest.raises(TypeError, match=r"\.data"):
        axes.imshow(nn.Linear(2, 2).weight)


@pytest.mark.parametrize("take_copy", [nn.ParameterArray.copy, copy.copy, copy.deepcopy])
def test_copy_keeps_its_numbers_and_compares_by_them(take_copy):
    weight = nn.Linear(2, 2).weight
    before = take_copy(weight)
    assert (weight == before).all() and (before == weight).all() and np.array_equal(before, weight)
    weight += 1
    assert (weight != before).all() and not np.allclose(before, weight)


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ([1, 2], r"shape \(1, 2\)"),
        ([[1, np.nan]], "NaN"),
        ([["1", "2"]], "real number"),
        (np.ma.masked_equal([[1, 2]], 2), "masked"),
        ([[nn.Parameter(1), nn.Parameter(2)]], "cannot adopt"),
        (nn.ParameterArray([[1], [2]]), "cannot be tied"),
        (None, "bias=True"),
    ],
)
def test_invalid_assignment_changes_nothing(numbers, message):
    layer = nn.Linear(2, 1)
    layer.weight = [[3, 4]]
    with pytest.raises((TypeError, ValueError), match=message):
        layer.weight = numbers
    assert layer.weight.data.tolist() == [[3, 4]]


def test_neurons_are_views_of_their_layer():
    layer = nn.Layer(2, 2)
    neuron = layer.neurons[1]
    neuron.w = [1, 2]
    neuron.b = 3
    neuron.activation = None
    assert neuron.w[0] is layer.weight[1, 0]
    assert layer([1, 1])[1].data == neuron([1, 1]).data == 6
    with pytest.raises(TypeError, match=r"a\.weight = b\.weight"):
        neuron.w = [mg.Value(1), mg.Value(2)]


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.LayerNorm(2_600_000),
        lambda: nn.MLP(2000, [2000, 5000, 1]),
        lambda: nn.Embedding(10**6, 10**6),
        lambda: nn.Conv2D(100, 100, 100),
    ],
)
def test_oversized_layer_is_refused_before_any_allocation(build, monkeypatch):
    monkeypatch.delattr(nn.ParameterArray, "_set_layout")
    with pytest.raises(ValueError, match="the limit is 5,000,000"):
        build()


def test_plot_accepts_a_parameter_array():
    weight = nn.Linear(16, 2).weight
    actual, expected = (mg.plot.images(w).images[0].get_array() for w in (weight, weight.data))
    assert np.ma.allequal(actual, expected)
