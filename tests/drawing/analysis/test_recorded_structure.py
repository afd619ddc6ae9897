"""Each count and number that is drawn equals the model's, computed independently with NumPy."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import Value, losses, nn
from micrograd_fr.engine.origin import has_record
from micrograd_fr.engine.tracing import Listener
from micrograd_fr.nn.structure import Probe, find_layers
from tests.drawing.helpers import get_boxes, get_texts, parse_number

ACTIVATIONS = [
    (mg.tanh, np.tanh),
    (mg.sigmoid, lambda a: 1 / (1 + np.exp(-a))),
    (lambda a: a * mg.sin(3 * a), lambda a: a * np.sin(3 * a)),
    (None, lambda a: a),
]
LOSSES = [
    lambda ys: losses.cross_entropy(ys, 0),
    lambda ys: losses.binary_cross_entropy_with_logits(ys, [0] * len(ys)),
    lambda ys: sum((y - 1) * (y - 1) for y in ys),
    lambda ys: mg.total(ys),
]


def apply_layer(layer, function, x):
    return function(layer.weight.data @ x + layer.bias.data)


# `compute_layer_outputs` returns the outputs of each layer call, by the title of that call.


class Dense(nn.Module):
    shape = (3,)

    def __init__(self, width, activation):
        self.first = nn.Layer(3, width, activation=activation, seed=1)
        self.last = nn.Layer(width, 2, activation=activation, seed=2)

    def forward(self, xs):
        return self.last.forward(self.first.forward(xs))

    def compute_layer_outputs(self, x, function):
        z = apply_layer(self.first, function, x)
        return {"layer 1": z, "layer 2": apply_layer(self.last, function, z)}


class Residual(Dense):
    def __init__(self, width, activation):
        super().__init__(width, activation)
        self.last = nn.Layer(width, width, activation=activation, seed=2)

    def forward(self, xs):
        zs = self.first(xs)
        return [z + update for z, update in zip(zs, self.last(zs))]


class Recurrent(nn.Module):
    shape = (3,)

    def __init__(self, width, activation):
        self.gate = nn.Layer(1 + width, width, activation=activation, seed=1)

    def forward(self, xs):
        state = [0.5] * len(self.gate.weight)
        for x in xs:
            state = [gate * h for gate, h in zip(self.gate([x, *state]), state)]
        return state

    def compute_layer_outputs(self, x, function):
        state = np.full(len(self.gate.weight), 0.5)
        outputs = {}
        for step, element in enumerate(x):
            outputs[f"layer 1 [{step}]"] = apply_layer(self.gate, function, [element, *state])
            state = state * outputs[f"layer 1 [{step}]"]
        return outputs


class Convolutional(nn.Sequential):
    shape = (3, 3, 1)

    def __init__(self, width, activation):
        super().__init__(nn.Conv2D(2, 1, width, seed=1), nn.Tanh(), nn.Flatten())

    def compute_layer_outputs(self, x, function):
        weight, bias = self.state_dict().values()
        return {
            f"layer 1 [{i}, {j}]": np.tanh(
                (weight[:, 0] * x[i : i + 2, j : j + 2, 0]).sum(axis=(1, 2)) + bias
            )
            for i, j in np.ndindex(2, 2)
        }


class EmbeddingWithDropout(nn.Sequential):
    shape = (2,)

    def __init__(self, width, activation):
        layer = nn.Layer(4, width, activation=activation, seed=1)
        super().__init__(nn.Embedding(3, 2, seed=2), nn.Flatten(), layer, nn.Dropout(0.3))
        self.train()

    def compute_layer_outputs(self, x, function):
        return {"layer 1": apply_layer(self[2], function, self[0].weight.data[x].ravel())}


@pytest.mark.slow
@given(
    model_class=st.sampled_from([Dense, Residual, Recurrent, Convolutional, EmbeddingWithDropout]),
    width=st.integers(2, 7),
    activations=st.sampled_from(ACTIVATIONS),
    compute_loss=st.sampled_from(LOSSES),
    row_count=st.integers(1, 4),
    example=st.integers(0, 3),
)
def test_drawn_neurons_equal_numpy(
    model_class, width, activations, compute_loss, row_count, example
):
    activation, numpy_function = activations
    model = model_class(width, activation)
    example %= row_count
    rng = np.random.default_rng(width)
    shape = row_count, *model.shape
    X = rng.integers(3, size=shape) if model_class is EmbeddingWithDropout else rng.random(shape)
    loss = sum(compute_loss(model(x)) for x in X) / row_count

    picture = mg.draw(loss, level="neurons", example=example, digits=12)

    expected = model.compute_layer_outputs(X[example], numpy_function)
    clusters = [cluster for cluster in picture._layout.scene.clusters if cluster.title]
    assert sorted(cluster.title for cluster in clusters) == sorted(expected)
    for cluster in clusters:
        actual = [parse_number(box.lines[-1].text) for box in cluster.boxes]
        assert actual == pytest.approx(expected[cluster.title], rel=1e-9)
    expected_others = [f"⊞ other examples: {row_count - 1}"] if row_count > 1 else []
    assert [text for text in get_texts(picture) if "other" in text] == expected_others


def test_output_neuron_shows_prediction_under_binary_cross_entropy():
    prediction = nn.MLP(2, [8, 1], output=mg.sigmoid)([1, 2])
    texts = get_texts(mg.draw(losses.binary_cross_entropy(prediction, 0), level="neurons"))
    (text,) = [text for text in texts if text.startswith("z1⁽²⁾ = ")]
    assert parse_number(text) == pytest.approx(prediction.data, rel=0.01)


def test_gates_applied_by_hand_are_not_claimed_as_activations():
    sums = nn.Linear(3, 12)([1, 2, 3])
    gates = [*map(mg.sigmoid, sums[:9]), *map(mg.tanh, sums[9:])]
    boxes = get_boxes(mg.draw(mg.logsumexp(gates), level="layers"))
    (layer_box,) = [box for box in boxes if box.lines[0].text == "⊞ 12 neurons"]
    assert not any("sigmoid" in line.text for line in layer_box.lines)


def test_layer_lists_each_of_its_activations():
    layer = nn.Layer(3, 4, activation=mg.sigmoid)
    layer.neurons[3].activation = mg.tanh
    texts = get_texts(mg.draw(layer([1, 2, 3]), level="layers"))
    assert {"3 × [sigmoid]", "1 × [tanh]"} <= set(texts)


def test_unused_neurons_are_counted():
    assert "⊞ 2 of 5 neurons" in get_texts(mg.draw(nn.Layer(2, 5)([1, 2])[:2], level="layers"))


@pytest.mark.parametrize("method", ["__call__", "forward"])
def test_windows_of_a_convolution_are_one_example(method):
    convolve = getattr(nn.Conv1D(3, 1, 1), method)
    signals = [[[Value(i * row)] for i in range(10)] for row in range(3)]
    loss = sum(y**2 for signal in signals for (y,) in convolve(signal))
    texts = get_texts(mg.draw(loss, level="layers"))
    assert {"⊞ other examples: 2", "⊞ 8 × [layer 1]", "1 neuron"} <= set(texts)


def test_two_models_on_each_row_are_not_counted_as_examples():
    models = nn.Layer(2, 1), nn.Layer(2, 1)
    loss = sum(model([row, 1]) ** 2 for row in range(3) for model in models)
    assert "⊞ other terms: 5" in get_texts(mg.draw(loss, level="layers"))


class ScalarNeuron(nn.Module):
    def __init__(self, input_count, leaf_class):
        self.w = [leaf_class(0.1 * i + 0.1) for i in range(input_count)]
        self.b = leaf_class(0.5)

    def forward(self, xs):
        return [sum((w * x for w, x in zip(self.w, xs)), self.b).tanh()]


class ScalarNetwork(nn.Module):
    """Two layers in micrograd's style, with dropout between them."""

    def __init__(self, leaf_class):
        self.hidden = [ScalarNeuron(2, leaf_class) for _ in range(4)]
        self.dropout = nn.Dropout(0.5).train()
        self.output = ScalarNeuron(4, leaf_class)

    def forward(self, xs):
        zs = [neuron.forward(xs)[0] for neuron in self.hidden]
        return self.output.forward(self.dropout.forward(zs))


def test_module_with_its_own_parameters_has_neurons():
    model = ScalarNetwork(nn.Parameter)
    prediction = model([1, 2])
    hidden, (output,) = find_layers((prediction - 1) ** 2)
    assert [neuron.z.data for neuron in hidden] == pytest.approx([np.tanh(1.0)] * 4)
    assert output.z is prediction


def test_module_with_plain_values_has_examples_but_no_neurons():
    model = ScalarNetwork(Value)
    texts = get_texts(mg.draw(sum((model([row, 2]) - 1) ** 2 for row in range(5))))
    assert "⊞ other examples: 4" in texts
    assert not any("neuron" in text for text in texts)


def test_neuron_modules_that_read_the_same_inputs_form_a_layer():
    xs = [Value(1), Value(2)]
    for neurons in [nn.Neuron(2) for _ in range(3)], nn.Layer(2, 3).neurons:
        outputs = [neuron(xs) for neuron in neurons]
        (layer,) = find_layers(outputs[::-1])
        assert [id(neuron.z) for neuron in layer] == list(map(id, outputs))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("model_class", [Dense, Convolutional])
def test_copied_graph_keeps_its_record(duplicate, model_class):
    model = model_class(9, mg.tanh)
    loss = sum(mg.total(model(np.full(model.shape, row))) for row in range(3))
    assert mg.draw(duplicate(loss)).dot.source == mg.draw(loss).dot.source


def test_model_that_stores_its_outputs_is_freed_without_the_collector():
    model = Convolutional(2, None)
    model.last_outputs = model(np.ones(model.shape))
    reference = weakref.ref(model[0])
    gc.collect()
    del model
    assert reference() is None
    assert gc.collect() == 0


def test_only_a_probe_records_under_the_tracer():
    class TraceScope(Listener):
        builds_trace = True

    model = nn.MLP(2, [3, 1])
    with TraceScope():
        assert not has_record(model([1, 2]))
    assert Probe(model).predict([[1, 2]], compiled=True).shape == (1, 5)
