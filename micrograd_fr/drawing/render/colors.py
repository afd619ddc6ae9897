"""The palette and the color scales, for both static drawings and the explorer.

Orange against blue, and purple against green, remain distinct with color blindness.
"""

import math
from collections.abc import Iterable

# Shapes store light-theme colors, and a style sheet maps each one to its dark-theme color.
DARK_BY_LIGHT: dict[str, str] = {}


def _register_color(light: str, dark: str) -> str:
    DARK_BY_LIGHT[light] = dark
    return light


def _register_ramp(light: str, dark: str) -> list[str]:
    return [_register_color(f"#{a}", f"#{b}") for a, b in zip(light.split(), dark.split())]


BACKGROUND = _register_color("#ffffff", "#111111")
BOX_FILL = _register_color("#fefefe", "#262a31")
LAYER_FILL = _register_color("#f1f3f6", "#1b1e23")
NEURON_FILL = _register_color("#fafbfc", "#15171a")
TEXT = _register_color("#1a1f27", "#f0f2f5")
MUTED_TEXT = _register_color("#4d5664", "#b4bcc8")
BORDER = _register_color("#8a93a1", "#727c8b")
FRAME_BORDER = _register_color("#c9cfd8", "#3b424d")
ZERO_FILL = _register_color("#e9ecf0", "#363b44")
ALERT = _register_color("#c2185b", "#ff80ab")

# A ramp has one fill for each intensity from 0 to MAX_INTENSITY, then one stroke color.
MAX_INTENSITY = 3
INTENSITY_PER_DECADE = 1.4
STROKE_WIDTHS = [1.0, 1.5, 2.0, 2.5]  # by intensity
POSITIVE_GRADIENT_RAMP = _register_ramp(
    "fdf0da fbdcaa f8c471 f2a531 b96800", "42351f 5c4218 784f0e 965c00 f0a52e"
)
NEGATIVE_GRADIENT_RAMP = _register_ramp(
    "e2f0fb bfdff7 97caf1 6ab2e9 0b6fb3", "223648 1d4466 175386 1062a6 5cb4f0"
)
POSITIVE_WEIGHT_RAMP = _register_ramp(
    "d9f0d3 a6dba0 5aae61 1b7837 1b7836", "24402b 2c6b38 48a356 8fdc8a 7fd17f"
)
NEGATIVE_WEIGHT_RAMP = _register_ramp(
    "e7d4e8 c2a5cf 9970ab 762a83 762a82", "3d2d47 654280 9868b8 d0a6e8 c79be0"
)


class ColorScale:
    """Maps a scalar to a color, by its sign and its magnitude relative to the largest `values`."""

    positive_ramp: list[str]
    negative_ramp: list[str]

    def __init__(self, values: Iterable[float]) -> None:
        self.max_magnitude = max((abs(x) for x in values if math.isfinite(x)), default=0.0) or 1.0

    def get_fill(self, x: float) -> str:
        if x == 0 or math.isnan(x):
            return ZERO_FILL
        return self._get_ramp(x)[self._compute_intensity(x)]

    def get_stroke(self, x: float) -> str:
        if x == 0 or math.isnan(x):
            return BORDER
        return self._get_ramp(x)[-1]

    def get_stroke_width(self, x: float) -> float:
        return STROKE_WIDTHS[self._compute_intensity(x)]

    def _get_ramp(self, x: float) -> list[str]:
        return self.positive_ramp if x > 0 else self.negative_ramp

    def _compute_intensity(self, x: float) -> int:
        return self._quantize(min(abs(x) / self.max_magnitude, 1.0) if math.isfinite(x) else 1.0)

    def _quantize(self, fraction: float) -> int:
        """Map `fraction`, from 0 to 1, to an intensity from 0 to MAX_INTENSITY."""
        raise NotImplementedError


class GradientScale(ColorScale):
    """A logarithmic scale, because gradients span several orders of magnitude."""

    positive_ramp = POSITIVE_GRADIENT_RAMP
    negative_ramp = NEGATIVE_GRADIENT_RAMP

    def _quantize(self, fraction: float) -> int:
        if fraction == 0:
            return 0
        return max(0, MAX_INTENSITY + math.ceil(INTENSITY_PER_DECADE * math.log10(fraction)))


class WeightScale(ColorScale):
    """A linear scale."""

    positive_ramp = POSITIVE_WEIGHT_RAMP
    negative_ramp = NEGATIVE_WEIGHT_RAMP

    def get_text_background(self, x: float) -> str:
        """Return a fill for `x` that is light enough to keep text legible."""
        limit = 0.4 * self.max_magnitude
        return self.get_fill(min(max(x, -limit), limit))

    def _quantize(self, fraction: float) -> int:
        return min(MAX_INTENSITY, int((MAX_INTENSITY + 1) * fraction))
