"""The page's ports of number formatting and of the color scale agree with Python."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from micrograd_fr import Value
from micrograd_fr._utils.number_format import format_number
from micrograd_fr.drawing.render.colors import GradientScale
from tests.drawing.explorer.helpers import (
    load_explorer,
)

pytestmark = [pytest.mark.slow, pytest.mark.browser]


def test_page_formats_numbers_like_python(page, tmp_path):
    load_explorer(page, tmp_path, Value(1.0) * 2)
    short_decimals = st.integers(-(10**7), 10**7).map(lambda n: n / 1000)

    @given(st.lists(st.floats(-1e16, 1e16) | short_decimals))
    def assert_same_text(values):
        # Python rounds an exact half to even, and JavaScript away from zero.
        values = [x for x in values if x % 0.5 or abs(x) < 1e4]
        actual = page.evaluate("values => values.map(x => formatNumber(x))", values)
        assert actual == list(map(format_number, values))

    assert_same_text()


def test_page_colors_gradients_like_python(page, tmp_path):
    load_explorer(page, tmp_path, Value(1.0) * 2)
    magnitudes = [0.0, math.inf, *np.geomspace(1e-4, 7.0, 50).tolist()]
    grads = [sign * magnitude for magnitude in magnitudes for sign in (1, -1)]
    scale = GradientScale(grads)
    expected = [[scale.get_fill(x), scale.get_stroke(x), scale.get_stroke_width(x)] for x in grads]
    actual = page.evaluate(
        """grads => {
            const scale = new GradientScale(grads);
            return grads.map(x => [scale.getFill(x), scale.getStroke(x), scale.getStrokeWidth(x)]);
        }""",
        grads,
    )
    assert actual == expected
