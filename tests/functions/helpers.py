"""The accuracy assertion shared by the tests of the functions."""

import sys

import mpmath as mp


def assert_accurate(actual, expected, scale=None):
    """Assert an error of at most 1e-13 times `scale`, which defaults to abs(expected).

    A nonzero `expected` outside the range of normal floats is not checked.
    """
    if expected == 0 and scale is None:
        assert abs(actual) < sys.float_info.min
    elif sys.float_info.min <= abs(expected) <= sys.float_info.max:
        tolerance = 1e-13 * (scale or abs(expected))
        assert abs(actual - expected) <= tolerance, (actual, mp.nstr(expected, 17))
