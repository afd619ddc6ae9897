import numpy as np
import pytest

from micrograd_fr import nn, plot

MODEL = nn.TwoLayerTanh()
LINEAR = nn.Linear(2, 1, bias=False, seed=0)
X = [[0.0, 1.0], [1.0, 0.5], [-1.0, 0.0], [0.5, 2.0]]
t = [1.0, -1.0, -1.0, 1.0]

PLOTS = {
    "data": lambda X, t: plot.data(X, t),
    "boundary": lambda X, t: plot.boundary(MODEL, X, t, resolution=3),
    "neurons": lambda X, t: plot.neurons(MODEL, X, resolution=3),
    "hidden_space": lambda X, t: plot.hidden_space(MODEL, X, t),
    "confusion": lambda X, t: plot.confusion(MODEL, X, t),
    "gradients": lambda X, t: plot.gradients(MODEL, X, t),
    "loss": lambda X, t: plot.loss(t),
    "images": lambda X, t: plot.images([X, X]),
    "tangent": lambda X, t: plot.tangent(lambda x: x * x, t[0]),
    "landscape": lambda X, t: plot.landscape(LINEAR, X, t, directions=X[:2], history=X),
    "landscape_weights": lambda X, t: plot.landscape(LINEAR, X, t, LINEAR.weight, resolution=3),
}


def render(ax):
    ax.figure.set_dpi(30)
    ax.figure.canvas.draw()
    return np.asarray(ax.figure.canvas.buffer_rgba())


@pytest.mark.slow
@pytest.mark.parametrize("draw", PLOTS.values(), ids=PLOTS)
def test_parameter_arrays_give_same_picture_as_numbers(draw):
    actual = render(draw(nn.ParameterArray(X), nn.ParameterArray(t)))
    assert np.array_equal(actual, render(draw(X, t)))
