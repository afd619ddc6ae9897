"""`compute_layer_stats`, against NumPy's backpropagation and finite differences."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn

X = np.random.default_rng(0).normal(size=(12, 3))
t = X[:, 0] * X[:, 1]

# Each function, and its derivative in terms of its result.
FUNCTIONS = {
    "tanh": (np.tanh, lambda z: 1 - z**2),
    "relu": (lambda a: np.maximum(a, 0), lambda z: z > 0),
    "sigmoid": (lambda a: 1 / (1 + np.exp(-a)), lambda z: z * (1 - z)),
}
MODULES = {"tanh": nn.Tanh, "relu": nn.ReLU, "sigmoid": nn.Sigmoid}


class ManualActivation(nn.Module):
    def __init__(self, function):
        self.last = nn.Linear(9, 1)  # not in the order of the forward pass
        self.first = nn.Linear(3, 9)
        self.function = function

    def forward(self, xs):
        return [self.last([self.function(a) for a in self.first(xs)])]


class ManualSums(nn.Module):
    def __init__(self, function):
        self.W1, self.b1 = nn.ParameterArray(np.ones((9, 3))), nn.ParameterArray(np.ones(9))
        self.W2, self.b2 = nn.ParameterArray(np.ones((1, 9))), nn.ParameterArray(np.ones(1))
        self.function = function

    def forward(self, xs):
        zs = [self.function(mg.dot(w, xs, b)) for w, b in zip(self.W1, self.b1)]
        return [mg.dot(self.W2[0], zs, self.b2[0])]


def build_model(form, name, arrays):
    """Return a 3-9-1 network with these arrays, and the names of its layers."""
    function = getattr(mg, name)
    if form == "mlp":
        model, layers = nn.MLP(3, [9, 1], function), ["layers.0", "layers.1"]
    elif form == "sequential":
        model = nn.Sequential(nn.Linear(3, 9), MODULES[name](), nn.Dropout(), nn.Linear(9, 1))
        layers = ["0", "3"]
    elif form == "manual_activation":
        model, layers = ManualActivation(function), ["first", "last"]
    else:
        model = ManualSums(function)
        model.load_state_dict(dict(zip(["W1", "b1", "W2", "b2"], arrays)))
        return model, ["W1", "W2"]
    keys = [f"{layer}.{array}" for layer in layers for array in ("weight", "bias")]
    model.load_state_dict(dict(zip(keys, arrays)))
    return model, layers


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("form", ["mlp", "sequential", "manual_activation", "manual_sums"])
def test_arrays_match_numpy_backpropagation(form, name):
    rng = np.random.default_rng(1)
    W1, b1, W2, b2 = arrays = [2 * rng.normal(size=shape) for shape in [(9, 3), 9, (1, 9), 1]]
    b1[0] = -100
    function, derivative = FUNCTIONS[name]
    z = function(X @ W1.T + b1)
    y = z @ W2.T + b2
    y_grad = 2 * (y - t[:, None]) / len(X)
    z_grad = y_grad @ W2
    W1_grad = (z_grad * derivative(z)).T @ X
    inactive_fraction = {
        "tanh": np.mean(np.abs(z) > 0.97),
        "sigmoid": np.mean(np.abs(z - 0.5) > 0.485),
        "relu": np.mean(~z.any(axis=0)),
    }[name]

    model, layer_names = build_model(form, name, arrays)
    hidden, output = mg.compute_layer_stats(model, X, t)
    assert [hidden.name, output.name] == layer_names
    assert (hidden.activation, output.activation) == (name, "")
    assert hidden.activations == pytest.approx(z)
    assert hidden.activation_gradients == pytest.approx(z_grad)
    assert hidden.weight_gradients == pytest.approx(W1_grad, abs=1e-12)
    assert output.weight_gradients == pytest.approx(y_grad.T @ z)
    assert hidden.inactive_fraction == pytest.approx(inactive_fraction)
    assert hidden.inactive_fraction > output.inactive_fraction == 0
    ratio = np.linalg.norm(W1_grad) / np.linalg.norm(W1)
    assert hidden.gradient_to_weight_ratio == pytest.approx(ratio)
    assert all(parameter.grad == 0 for parameter in model.parameters())


def build_text_model():
    return nn.Sequential(
        nn.Embedding(4, 2, seed=0),
        nn.Conv1D(2, 2, 3, seed=0),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(6, 5, seed=0),
        nn.LayerNorm(5),
        nn.Tanh(),
        nn.Linear(5, 1, seed=0),
    )


def build_tied_model():
    model = nn.MLP(3, [3, 3, 1], seed=0)
    model.layers[1].weight = model.layers[0].weight.T
    model.layers[0].requires_grad = False
    return model


@pytest.mark.parametrize("build", [build_text_model, build_tied_model])
def test_weight_gradients_with_penalty_match_finite_differences(build):
    model = build()
    indices = np.random.default_rng(0).integers(4, size=(12, 3))
    layers = [module for module in model.iter_modules() if hasattr(module, "weight")]

    def loss(prediction, target):
        return (prediction - target) ** 2 + (layers[-1].weight ** 2).sum()

    def compute_mean_loss():
        errors = model.predict(indices, compiled=False)[:, 0] - t
        return np.mean(errors**2) + (layers[-1].weight.data ** 2).sum()

    stats = mg.compute_layer_stats(model, indices, t, loss=loss)
    assert all(parameter.grad == 0 for parameter in model.parameters())
    for layer, layer_stats in zip(layers, stats, strict=True):
        direction = np.random.default_rng(2).normal(size=layer.weight.shape)
        initial_loss = compute_mean_loss()
        layer.weight.data += 1e-7 * direction
        expected = (compute_mean_loss() - initial_loss) / 1e-7
        assert (layer_stats.weight_gradients * direction).sum() == pytest.approx(expected, rel=1e-3)


def test_each_position_is_a_row():
    stats = mg.compute_layer_stats(build_text_model(), [[0, 0, 1], [1, 2, 3]], [1, 2])
    assert [layer.activations.shape for layer in stats] == [(6, 2), (4, 3), (2, 5), (2, 5), (2, 1)]
    assert [layer.activation for layer in stats] == ["", "relu", "", "tanh", ""]
    embedding = stats[0]
    assert embedding.activation_gradients[:2].sum(axis=0) == pytest.approx(
        embedding.weight_gradients[0]
    )


def test_separate_neurons_form_layer_and_other_weights_are_listed():
    class Model(nn.Module):
        def __init__(self):
            self.gain = nn.Parameter(2.0)
            self.neurons = [nn.Neuron(3, seed=seed) for seed in range(4)]

        def forward(self, xs):
            return [mg.total([neuron(xs) for neuron in self.neurons]) * self.gain]

    stats = mg.compute_layer_stats(Model(), X, t)
    assert [(layer.name, layer.activations.shape) for layer in stats] == [
        ("neurons", (12, 4)),
        ("gain", (0, 0)),
    ]
    assert "–" in repr(stats).splitlines()[-1]
    assert len(stats.plot_histograms()) == 3
    plt.close("all")


def test_table_escapes_names_and_is_translated():
    class Model(nn.Module):
        def __init__(self):
            self.layers = {"<b>": nn.Linear(3, 1)}

        def forward(self, xs):
            return self.layers["<b>"].forward(xs)

    table = mg.compute_layer_stats(Model(), X, t, lang="fr")._repr_html_()
    assert "<td>layers.&lt;b&gt;</td>" in table
    assert "écart type" in table


def test_histograms_have_one_curve_per_layer_and_one_legend():
    model = nn.MLP(3, [4, 4, 1], output=mg.tanh)
    model.layers[2].weight *= 0
    axes = mg.compute_layer_stats(model, X, t).plot_histograms()
    figure = axes[0].figure
    figure.canvas.draw()
    assert [patch.get_data().values.sum() for patch in axes[0].patches] == pytest.approx([1] * 3)
    assert [len(legend.texts) for legend in figure.legends] == [3]
    plt.close(figure)


def test_invalid_arguments_are_rejected():
    with pytest.raises(ValueError, match="no layers"):
        mg.compute_layer_stats(nn.Tanh(), X, t)
    with pytest.raises(ValueError, match="expects 2 inputs"):
        mg.compute_layer_stats(nn.MLP(2, [1]), X, t)
