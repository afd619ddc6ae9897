"""Metrics and plots accept a hand-written network in place of a model."""

import numpy as np
import pytest

import micrograd_fr as mg
from tests.modular import students


@pytest.fixture
def linear():
    module = students.NoBias(2, 1)
    module._parameters[:] = 1
    return module


def test_accuracy_accepts_a_list_or_a_container(linear):
    points, labels = mg.datasets.gaussians()
    container = students.Sequentiel(linear, students.CachingSigmoid())
    assert mg.accuracy([linear, students.CORRECT_MODULES["tanh"]], points, labels) == 1
    assert mg.accuracy(container, points, labels > 0) == 1
    with pytest.raises(ValueError, match="threshold"):
        mg.accuracy(container, points, labels)
    assert not hasattr(container, "activations")


@pytest.mark.slow
def test_plots_accept_a_list_of_modules(linear):
    points, labels = mg.datasets.gaussians()
    modules = [linear, students.CORRECT_MODULES["tanh"]]
    assert mg.plot.boundary(modules, points, labels).collections
    counts = [text.get_text() for text in mg.plot.confusion(modules, points, labels).texts]
    assert counts.count("0") == 2


@pytest.mark.slow
def test_loss_plot_accepts_numbers_values_and_arrays():
    axes = mg.plot.loss([3, mg.Value(2), np.array([0.5, 1.5])])
    assert list(axes.lines[0].get_ydata()) == [3, 2, 1]
