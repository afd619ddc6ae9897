"""focus= inside a mean_loss."""

import gc
import pickle
import weakref

import pytest

import micrograd_fr as mg
from micrograd_fr import nn
from tests.drawing.helpers import get_texts
from tests.drawing.models import ROWS

X, t = ROWS[:6], ROWS[6:12, 0]


def get_neuron_texts(loss, **options):
    picture = mg.draw(loss, focus="layer 1 neuron 2", example=4, digits=6, **options)
    return [text for text in get_texts(picture) if not text.endswith("values")]


@pytest.mark.parametrize("calls_backward", [False, True])
def test_neuron_has_the_same_numbers_as_in_an_explicit_mean(calls_backward):
    texts = []
    for is_explicit in False, True:
        model = nn.MLP(4, [8, 1], seed=0)
        if is_explicit:
            mean = sum((model(x) - y) ** 2 for x, y in zip(X, t)) / len(X)
        else:
            mean = mg.mean_loss(model, X, t, compiled=False)
        loss = 3 * mean + sum(weight * weight for weight in model.parameters())
        if calls_backward:
            loss.backward()
        texts.append(get_neuron_texts(loss))
    assert texts[0] == texts[1]


def test_row_is_rebuilt_with_the_same_dropout_masks():
    model = nn.Sequential(nn.Dropout(0.5), nn.Layer(4, 3), nn.Linear(3, 1)).train()
    loss = mg.mean_loss(model, X, t, compiled=False)
    assert get_neuron_texts(loss) == get_neuron_texts(loss)


@pytest.mark.slow
def test_explorer_shows_the_gradient_of_the_whole_batch():
    model = nn.MLP(4, [3, 1])
    loss = mg.mean_loss(model, X, t, compiled=False)
    explorer = mg.explore(loss, focus="layer 1 neuron 2", example=4, digits=6)
    loss.backward()
    assert set(get_neuron_texts(loss)) <= set(get_texts(explorer._picture))


def test_focus_after_an_update_raises():
    model = nn.MLP(4, [3, 1])
    loss = mg.mean_loss(model, X, t, compiled=False)
    model.layers[1].bias.data[0] += 1
    with pytest.raises(ValueError, match="have changed"):
        get_neuron_texts(loss)


def test_record_does_not_keep_the_model_alive_or_prevent_pickling():
    model = nn.MLP(4, [3, 1])
    loss = mg.mean_loss(model, X, t, loss=lambda y, target: abs(y - target), compiled=False)
    assert pickle.loads(pickle.dumps(loss)).data == loss.data
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None
    with pytest.raises(ValueError, match="no longer exists"):
        get_neuron_texts(loss)


def test_mean_loss_is_not_counted_as_an_example():
    model = nn.MLP(4, [3, 1])
    loss = mg.mean_loss(model, X, t, compiled=False) + model(X[0]) ** 2
    assert not any("examples" in text for text in get_texts(mg.draw(loss, level="layers")))


@pytest.mark.parametrize("compiled", [False, None])
def test_focus_reaches_a_function_on_rows_of_several_lengths(compiled):
    layer = nn.Layer(1, 2)
    rows = [[1.0], [2.0, 3.0], [4.0], [5.0, 6.0]]
    loss = mg.mean_loss(lambda xs: mg.total(layer([xs[-1]])), rows, [0] * 4, compiled=compiled)
    for index, row in enumerate(rows):
        texts = get_texts(mg.draw(loss, focus=layer.neurons[1], example=index))
        assert f"x1 = {row[-1]:g}" in texts
