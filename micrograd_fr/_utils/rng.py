"""The package's random number generators, which are independent of Python's and NumPy's."""

import random

from .data_validation import as_count

type Seed = int | random.Random | None

# Unseeded modules share this generator. Their initial weights therefore differ, which neurons
# need in order to learn different features, and yet every run of a program is identical.
init_rng = random.Random("micrograd_fr")
# Dropout and noise have their own, so that training does not change a later layer's weights.
noise_rng = random.Random("noise")


def get_rng(seed: Seed) -> random.Random:
    """Return the generator for a module's `seed` argument.

    Args:
        seed: An integer for a new generator, a generator to use as it is, or None for `init_rng`.

    Raises:
        TypeError: If `seed` has another type.
        ValueError: If `seed` is negative.
    """
    if seed is None:
        return init_rng
    if isinstance(seed, random.Random):
        return seed
    return random.Random(as_count(seed, "seed", minimum=0))


def seed(number: int) -> None:
    """Seed the generators for the initial weights of unseeded layers, and for dropout and noise.

    Args:
        number: A non-negative integer.

    Raises:
        TypeError: If `number` is not an integer.
        ValueError: If `number` is negative.
    """
    init_rng.seed(as_count(number, "seed", minimum=0))
    noise_rng.seed(f"noise {number}")
