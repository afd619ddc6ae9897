"""The Playground's settings, and its built-in datasets."""

from dataclasses import dataclass
from typing import NamedTuple


class DatasetSpec(NamedTuple):
    """How to call one function of `micrograd_fr.datasets`."""

    arguments: dict[str, int]
    default_noise: float
    """A noise level at which the pattern is still clearly visible."""
    is_regression: bool = False


DATASETS = {
    "circles": DatasetSpec({}, 0.08),
    "xor": DatasetSpec({}, 0.3),
    "gaussians": DatasetSpec({}, 0.4),
    "band": DatasetSpec({}, 0.3),
    "moons": DatasetSpec({}, 0.1),
    "spirals": DatasetSpec({}, 0.03),
    "checkerboard": DatasetSpec({"n": 600, "squares": 4}, 0.0),
    "slope": DatasetSpec({"n": 400}, 0.0, is_regression=True),
    "hills": DatasetSpec({"n": 400}, 0.0, is_regression=True),
}


class AddedPoint(NamedTuple):
    """A training point that the user added with a click."""

    x1: float
    x2: float
    class_index: int


@dataclass(frozen=True)
class Settings:
    """A snapshot of the Playground's setting traits, which have the same names."""

    data: str
    noise: float | None
    data_seed: int
    test_share: float
    features: list[str]
    layers: list[int]
    activation: str
    seed: int
    optimiser: str
    lr: float
    batch_size: int
    penalty: str
    penalty_rate: float

    @property
    def has_test_set(self) -> bool:
        """Whether some points are held out."""
        return self.test_share > 0

    @property
    def uses_own_data(self) -> bool:
        """Whether the points are the user's `X` and `t`."""
        return self.data == "own"

    @property
    def effective_noise(self) -> float:
        """`noise`, or the dataset's default if it is None."""
        if self.noise is not None:
            return float(self.noise)
        return 0.0 if self.uses_own_data else DATASETS[self.data].default_noise
