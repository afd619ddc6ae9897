import numpy as np

import micrograd_fr as mg
from micrograd_fr import nn, plot

X, t = mg.datasets.xor(20)


def test_confusion_counts_agree_with_accuracy_and_class_sizes():
    model = nn.TwoLayerTanh()
    mg.fit(model, X, t, epochs=3)
    counts = plot.confusion(model, X, t).images[0].get_array()
    assert counts.trace() / 20 == mg.accuracy(model, X, t)
    assert list(counts.sum(axis=1)) == [10, 10]


def test_images_tiles_rows_and_escapes_titles(ax):
    titles = ["$x^$", 1, 2]  # Invalid mathtext, which would raise when the figure is rendered.
    mosaic = plot.images(np.arange(12).reshape(3, 4), titles, ax=ax).images[0].get_array()
    assert mosaic[2:, 3:5].tolist() == [[4, 5], [6, 7]]


def test_square_array_is_one_image():
    assert plot.images(np.eye(16)).images[0].get_array().shape == (17, 17)
