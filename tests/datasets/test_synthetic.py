"""The synthetic data sets."""

import numpy as np
import pytest

from micrograd_fr import datasets

CLASSIFICATION_NAMES = ["xor", "band", "gaussians", "checkerboard", "moons", "circles", "spirals"]


@pytest.mark.parametrize("name", CLASSIFICATION_NAMES)
def test_dataset_has_expected_shapes_and_balanced_labels(name):
    X, t = getattr(datasets, name)(201, seed=1)
    assert X.shape == (201, 2)
    assert t.shape == (201,)
    assert set(t) == {-1, 1}
    assert abs(t.mean()) < 0.2


@pytest.mark.parametrize("name", CLASSIFICATION_NAMES)
def test_seed_determines_points(name):
    generate_dataset = getattr(datasets, name)
    X, _ = generate_dataset(201, seed=1)
    assert np.array_equal(X, generate_dataset(201, seed=1)[0])
    assert not np.array_equal(X, generate_dataset(201, seed=2)[0])


@pytest.mark.parametrize(
    ("name", "is_positive"),
    [
        ("xor", lambda x, y: x * y < 0),
        ("band", lambda x, y: abs(x) < 1),
        ("gaussians", lambda x, y: x + y > 0),
        ("circles", lambda x, y: np.hypot(x, y) < 0.75),
        ("checkerboard", lambda x, y: np.sin(np.pi * x) * np.sin(np.pi * y) > 0),
    ],
)
def test_noiseless_labels_match_decision_rule(name, is_positive):
    X, t = getattr(datasets, name)(200, noise=0)
    assert np.array_equal(is_positive(*X.T), t > 0)


def test_checkerboard_with_odd_square_count_is_centered():
    X, t = datasets.checkerboard(squares=3)
    assert np.abs(X).max() <= 1.5
    assert (t == np.where(X.round().sum(axis=1) % 2, -1, 1)).all()


def test_slope_targets_lie_on_plane():
    X, t = datasets.slope()
    assert t == pytest.approx(X.sum(axis=1) / 4)


def test_hills_targets_have_unit_amplitude():
    _, t = datasets.hills()
    assert 0.9 < np.abs(t).max() <= 1
