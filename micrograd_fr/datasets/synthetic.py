"""Synthetic two-dimensional data sets, for classification and regression.

Every generator raises ValueError if `n` is below 1 or `noise` is negative.
"""

import math
from collections.abc import Callable

import numpy as np

from micrograd_fr._utils.data_validation import Array, as_count

type Dataset = tuple[Array, Array]

COURSE_NOISE = math.sqrt(0.1)  # The course's clusters have variance 0.1.


def gaussians(n: int = 200, noise: float = COURSE_NOISE, seed: int | None = 0) -> Dataset:
    """Generate two linearly separable clusters, at (1, 1) and (−1, −1).

    Args:
        n: The number of points.
        noise: The standard deviation of the Gaussian noise added to each coordinate.
        seed: Seeds the generator. None gives different points on each call.

    Returns:
        X of shape (n, 2), and labels t of shape (n,), each −1 or +1.
    """
    return _sample_clusters([(1, 1), (-1, -1)], n, noise, seed)


def xor(n: int = 200, noise: float = COURSE_NOISE, seed: int | None = 0) -> Dataset:
    """Generate four clusters at (±1, ±1), labeled +1 where the signs differ.

    The classes are not linearly separable.

    Args:
        n: The number of points.
        noise: The standard deviation of the Gaussian noise added to each coordinate.
        seed: Seeds the generator. None gives different points on each call.

    Returns:
        X of shape (n, 2), and labels t of shape (n,), each −1 or +1.
    """
    return _sample_clusters([(-1, 1), (1, 1), (1, -1), (-1, -1)], n, noise, seed)


def band(n: int = 200, noise: float = COURSE_NOISE, seed: int | None = 0) -> Dataset:
    """Generate a cluster labeled +1 at the origin, between clusters labeled −1 at (±2, 0).

    Args:
        n: The number of points.
        noise: The standard deviation of the Gaussian noise added to each coordinate.
        seed: Seeds the generator. None gives different points on each call.

    Returns:
        X of shape (n, 2), and labels t of shape (n,), each −1 or +1.
    """
    return _sample_clusters([(0, 0), (-2, 0), (0, 0), (2, 0)], n, noise, seed)


def checkerboard(
    n: int = 1000, noise: float = 0.0, seed: int | None = 0, squares: int = 8
) -> Dataset:
    """Generate uniform points on a checkerboard of unit squares, centered on the origin.

    Args:
        n: The number of points.
        noise: The standard deviation of the Gaussian noise added to each coordinate.
        seed: Seeds the generator. None gives different points on each call.
        squares: The number of squares on each side. The default board covers [−4, 4]².

    Returns:
        X of shape (n, 2), and labels t of shape (n,), each −1 or +1.
    """
    rng = np.random.default_rng(seed)
    half_width = as_count(squares, "squares") / 2
    X = rng.uniform(-half_width, half_width, (as_count(n, "n"), 2))
    # With an odd number of squares, their edges are at half-integers.
    parity = np.floor(X + half_width % 1).sum(axis=1) % 2
    return _add_noise_and_shuffle(X, 1 - 2 * parity, noise, rng)


def moons(n: int = 200, noise: float = 0.1, seed: int | None = 0) -> Dataset:
    """Generate two interleaved half circles.

    Args:
        n: The number of points.
        noise: The standard deviation of the Gaussian noise added to each coordinate.
        seed: Seeds the generator. None gives different points on each call.

    Returns:
        X of shape (n, 2), and labels t of shape (n,), each −1 or +1.
    """
    return _sample_curves(lambda u, t: t * (np.exp(1j * np.pi * u) - 0.5 - 0.25j), n, noise, seed)


def circles(n: int = 200, noise: float = 0.08, seed: int | None = 0) -> Dataset:
    """Generate a circle of radius ½ labeled +1, inside a circle of radius 1 labeled −1.

    Args:
        n: The number of points.
        noise: The standard deviation of the Gaussian noise added to each coordinate.
        seed: Seeds the generator. None gives different points on each call.

    Returns:
        X of shape (n, 2), and labels t of shape (n,), each −1 or +1.
    """
    return _sample_curves(lambda u, t: (0.75 - t / 4) * np.exp(2j * np.pi * u), n, noise, seed)


def spirals(n: int = 200, noise: float = 0.05, seed: int | None = 0) -> Dataset:
    """Generate two interleaved spirals of one and a half turns.

    Args:
        n: The number of points.
        noise: The standard deviation of the Gaussian noise added to each coordinate.
        seed: Seeds the generator. None gives different points on each call.

    Returns:
        X of shape (n, 2), and labels t of shape (n,), each −1 or +1.
    """
    return _sample_curves(lambda u, t: t * (0.2 + 1.8 * u) * np.exp(3j * np.pi * u), n, noise, seed)


def slope(n: int = 200, noise: float = 0.0, seed: int | None = 0) -> Dataset:
    """Generate regression data from the plane t = (x₁ + x₂) / 4, over [−2, 2]².

    Args:
        n: The number of points.
        noise: The standard deviation of the Gaussian noise added to each coordinate.
        seed: Seeds the generator. None gives different points on each call.

    Returns:
        X of shape (n, 2), and real targets t of shape (n,), from −1 to 1.
    """
    return _sample_surface(lambda x1, x2: (x1 + x2) / 4, n, noise, seed)


def hills(n: int = 200, noise: float = 0.0, seed: int | None = 0) -> Dataset:
    """Generate regression data from the surface t = cos(2·x₁)·sin(1.5·x₂), over [−2, 2]².

    Args:
        n: The number of points.
        noise: The standard deviation of the Gaussian noise added to each coordinate.
        seed: Seeds the generator. None gives different points on each call.

    Returns:
        X of shape (n, 2), and real targets t of shape (n,), from −1 to 1.
    """
    return _sample_surface(lambda x1, x2: np.cos(2 * x1) * np.sin(1.5 * x2), n, noise, seed)


def _sample_surface(
    surface: Callable[[Array, Array], Array], n: int, noise: float, seed: int | None
) -> Dataset:
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (as_count(n, "n"), 2))
    return _add_noise_and_shuffle(X, surface(X[:, 0], X[:, 1]), noise, rng)


def _sample_clusters(
    centers: list[tuple[int, int]], n: int, noise: float, seed: int | None
) -> Dataset:
    """Cycle through `centers`, which are labeled +1 and −1 alternately."""
    t = _make_alternating_labels(n)
    X = np.resize(np.array(centers, dtype=float), (n, 2))
    return _add_noise_and_shuffle(X, t, noise, np.random.default_rng(seed))


def _sample_curves(
    curve: Callable[[Array, Array], Array], n: int, noise: float, seed: int | None
) -> Dataset:
    """Sample `curve(u, t)`, which maps a parameter u in [0, 1] and a label t to a complex point."""
    t = _make_alternating_labels(n)
    points = curve(np.linspace(0, 1, n), t)
    X = np.column_stack([points.real, points.imag])
    return _add_noise_and_shuffle(X, t, noise, np.random.default_rng(seed))


def _make_alternating_labels(n: int) -> Array:
    return np.resize([1.0, -1.0], as_count(n, "n"))


def _add_noise_and_shuffle(X: Array, t: Array, noise: float, rng: np.random.Generator) -> Dataset:
    if not 0 <= noise < math.inf:
        raise ValueError(
            f"noise is a standard deviation, so it must be finite and at least 0; got {noise}."
        )
    permutation = rng.permutation(len(X))
    noisy_inputs = X + noise * rng.standard_normal(X.shape)
    return noisy_inputs[permutation], t[permutation]
