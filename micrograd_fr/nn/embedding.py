"""A lookup table of trainable vectors."""

from micrograd_fr._utils.data_validation import as_count
from micrograd_fr._utils.rng import Seed, get_rng
from micrograd_fr.engine.value import Scalar
from micrograd_fr.functions import take
from micrograd_fr.parameters import ParameterArray
from micrograd_fr.parameters.buffer import check_parameter_count

from .initialization import Initializer, sample_weights
from .layers import WeightedModule
from .sequential import Elementwise


class Embedding(WeightedModule, Elementwise):
    """Replaces each index in an example with the corresponding row of `weight`.

    An example of 3 indices gives an output of shape (3, size). Add Flatten to concatenate the rows.

    Args:
        count: The number of rows. Valid indices are 0 to count − 1.
        size: The length of each row.
        init: The distribution of the initial weights, as for Neuron.
        seed: An integer or a `random.Random`. None uses the package's shared generator.
    """

    def __init__(
        self, count: int, size: int, *, init: Initializer = 1.0, seed: Seed = None
    ) -> None:
        check_parameter_count(as_count(count, "count") * as_count(size, "size"))
        self.weight = ParameterArray(sample_weights(init, get_rng(seed), size, count))
        self.bias = None

    def apply(self, index: Scalar) -> list[Scalar]:
        return list(take(self.weight, index))

    def _format_settings(self) -> str:
        return f"{len(self.weight)}, {len(self.weight[0])}"
