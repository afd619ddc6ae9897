"""The distributions of initial weights."""

import math
import random
from collections.abc import Callable

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.parameters.array import as_weights

type Initializer = float | Callable[[random.Random, int], float] | None
"""The standard deviation of Gaussian weights, a function `(rng, nin) -> weight`, or the default."""

DRAWS_PER_CHUNK = 8192  # Small temporary arrays reuse their memory, and large ones do not.


def sample_layer(
    init: Initializer, rng: random.Random, nin: int, nout: int, gain: float
) -> tuple[Array, Array]:
    """Sample the initial weights and biases of a layer.

    Args:
        init: The distribution. None is uniform, with variance `gain / nin`.
        rng: The random number generator.
        nin: The number of inputs.
        nout: The number of neurons.
        gain: The variance factor that suits the activation function.

    Returns:
        Arrays of shapes (nout, nin) and (nout,). The biases are 0 unless `init` is None.
    """
    if init is not None:
        return sample_weights(init, rng, nin, nout), np.zeros(nout)
    draws = _draw_uniform(rng, (nout, nin + 1))  # for each neuron, its weights and then its bias
    return _rescale(draws[:, :-1], gain, nin), (2 * draws[:, -1] - 1) / math.sqrt(nin)


def sample_weights(init: Initializer, rng: random.Random, nin: int, nout: int) -> Array:
    """Sample a matrix of shape (nout, nin).

    Raises:
        ValueError: If `init` is a string, or a negative or non-finite number.
    """
    if init is None:
        return _rescale(_draw_uniform(rng, (nout, nin)), 1, nin)
    if callable(init):
        return as_weights([init(rng, nin) for _ in range(nout * nin)]).reshape(nout, nin)
    if isinstance(init, str) or not 0 <= init < math.inf:
        raise ValueError(
            "init must be the standard deviation of the initial weights, or a function such as "
            f"lambda rng, nin: rng.gauss(0, nin**-0.5); got {init!r}."
        )
    return np.array([rng.gauss(0.0, init) for _ in range(nout * nin)]).reshape(nout, nin)


def _draw_uniform(rng: random.Random, shape: tuple[int, int]) -> Array:
    """Return the results of successive calls of `rng.random()`, each made of 27 + 26 bits."""
    draws = np.empty(math.prod(shape))
    for start in range(0, draws.size, DRAWS_PER_CHUNK):
        chunk = draws[start : start + DRAWS_PER_CHUNK]
        words = np.frombuffer(rng.randbytes(8 * chunk.size), "<u4")
        chunk[:] = ((words[::2] >> 5) * 2.0**26 + (words[1::2] >> 6)) / 2.0**53
    return draws.reshape(shape)


def _rescale(draws: Array, gain: float, nin: int) -> Array:
    """Map draws in [0, 1), in place, to the centered interval with variance `gain / nin`."""
    bound = math.sqrt(3 * gain / nin)
    draws *= 2 * bound
    draws -= bound
    return draws
