"""The default exercise: the 2-2-1 network, with numbers that can be worked by hand."""

import math
import random

from micrograd_fr._utils.locale.translation import Translator
from micrograd_fr.engine.operation import unary
from micrograd_fr.engine.value import Value
from micrograd_fr.nn import TwoLayerTanh

# tanh(0.55) = 0.5005 and tanh(1.1) = 0.8005, so each activation has a single digit.
_PREACTIVATIONS = (-1.1, -0.55, 0.55, 1.1)
_TANH_TABLE_ARGUMENTS = (0.1, 0.2, 0.55, 0.7, 1.1, 1.45)  # the unused ones hide the answers
_INPUTS = (-2, -1, 1, 2)
_HIDDEN_WEIGHTS = (-1, -0.5, -0.2, 0.2, 0.5, 1)
_OUTPUT_WEIGHTS = (-2, -1, -0.5, 0.5, 1, 2)


# A built-in operation is registered by name, and would replace tanh in compiled code.
@unary(lambda x, y: 1 - y**2, name="tanh", bounds=(-1, 1), built_in=False)
def _read_tanh_table(x: float) -> float:
    """tanh as the sheet gives it, so that the key has exactly the numbers that a student finds."""
    return round(math.tanh(x), 1)


def build_network_loss(rng: random.Random) -> Value:
    """Return the loss of a random 2-2-1 network whose weighted sums are all in the tanh table."""
    model = TwoLayerTanh()
    for layer in model.layers:
        layer.activation = _read_tanh_table
    x1, x2 = rng.sample(_INPUTS, 2)
    a1, a2 = rng.sample(_PREACTIVATIONS, 2)
    a3 = rng.choice(_PREACTIVATIONS)
    z1, z2 = _read_tanh_table(a1), _read_tanh_table(a2)
    w11, w21, w01 = _sample_neuron(rng, _HIDDEN_WEIGHTS, (x1, x2), a1)
    w12, w22, w02 = _sample_neuron(rng, _HIDDEN_WEIGHTS, (x1, x2), a2)
    w13, w23, w03 = _sample_neuron(rng, _OUTPUT_WEIGHTS, (z1, z2), a3)
    model.set_weights(w11=w11, w21=w21, w01=w01, w12=w12, w22=w22, w02=w02)
    model.set_weights(w13=w13, w23=w23, w03=w03)
    return model.loss([x1, x2], rng.choice((-1, 1)))


def _sample_neuron(
    rng: random.Random, choices: tuple[float, ...], inputs: tuple[float, float], total: float
) -> tuple[float, float, float]:
    """Return two different weights, and the small nonzero bias that makes their sum `total`."""
    while True:
        first, second = rng.sample(choices, 2)
        bias = round(total - first * inputs[0] - second * inputs[1], 2)
        if 0 < abs(bias) <= 1:
            return first, second, bias


def format_tanh_table(translate: Translator) -> str:
    """Return the values of tanh that replace a calculator."""
    entries = ",  ".join(f"tanh({a})\xa0≈\xa0{_read_tanh_table(a)}" for a in _TANH_TABLE_ARGUMENTS)
    return translate("Use tanh′ = 1 − tanh², tanh(−a) = −tanh(a) and:  {}.", entries)
