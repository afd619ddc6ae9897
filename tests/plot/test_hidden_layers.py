import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn, plot

X, t = mg.datasets.xor(20)


def test_neurons_draws_one_heat_map_per_neuron(ax):
    assert len(plot.neurons(nn.MLP(2, [3, 2, 1]), X, resolution=5, ax=ax).images) == 6


def test_hidden_space_plots_activations_of_selected_units():
    model = nn.MLP(2, [3, 2, 1])
    weight, bias, *_ = model.state_dict().values()
    offsets = plot.hidden_space(model, X, t, units=(2, 0)).collections[0].get_offsets()
    assert offsets.data == pytest.approx(np.tanh(X[t == -1] @ weight.T + bias)[:, [2, 0]])
