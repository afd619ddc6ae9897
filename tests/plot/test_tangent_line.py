import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import plot


def test_tangent_slope_equals_derivative():
    xs, ys = plot.tangent(mg.log, 0.5).lines[1].get_data()
    assert np.diff(ys) / np.diff(xs) == pytest.approx(2)


def test_curve_has_gap_at_pole():
    assert np.isnan(plot.tangent(lambda x: 1 / x, 1.005).lines[0].get_ydata()).sum() == 2


def test_curve_has_no_gap_at_zero_crossings():
    assert np.isfinite(plot.tangent(lambda x: mg.sin(9 * x), 1.005).lines[0].get_ydata()).all()
