"""Explanations of typical graphs, for tests of properties that every explanation must have."""

import micrograd_fr as mg
from micrograd_fr import Value, nn
from tests.drawing.models import build_classifier_loss, build_recurrence


def mish(x):
    return x * mg.tanh(mg.softplus(x))


def generate_explanations():
    model, loss = build_classifier_loss()
    yield mg.explain(loss, model.layers[0].neurons[2].w[1])
    yield mg.explain(loss, model.layers[1].neurons[0].b, lang="fr")
    recurrent_layer, loss = build_recurrence()
    yield mg.explain(loss, recurrent_layer.neurons[0].w[0])
    for activation in (mg.relu, mg.sigmoid, mg.gelu, mg.leaky_relu, mish):
        deep_model = nn.MLP(3, [1, 1, 1, 1, 2, 1], activation)
        yield mg.explain((deep_model([0.1234567, 2, 3]) - 1) ** 2, deep_model.parameters()[0])
        wide_model = nn.MLP(12, [12, 3], activation)
        loss = mg.losses.cross_entropy(wide_model(range(12)), 1)
        yield mg.explain(loss, wide_model.parameters()[0])
    model = nn.TwoLayerTanh()
    yield mg.explain(sum(model.loss([k, 1.5], 1) for k in range(4)), model.w11)
    yield mg.explain(model.loss([1, -2], 1), lang="fr")
    yield mg.explain(build_classifier_loss(2)[1])
    x = Value(0.5, "a rather long name for a small input")
    yield mg.explain(sum(x**k / (x + k) for k in range(1, 6)), x)
