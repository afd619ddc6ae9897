"""Test data for each operation, in one case that all its parametrized tests read."""

from collections.abc import Callable
from dataclasses import dataclass, field

import mpmath as mp
from hypothesis import strategies as st

from tests.oracle import exact

type Point = tuple[float, ...]


def make_float_strategy(low, high):
    """A strategy for the normal floats from `low` to `high`."""
    return st.floats(low, high, allow_subnormal=False)


def log_uniform(low=-300, high=300, signs=(1, -1)):
    """A strategy for ±10**e, with e from `low` to `high`, so that extreme magnitudes are drawn."""
    return st.builds(
        lambda sign, exponent: sign * 10.0**exponent,
        st.sampled_from(signs),
        make_float_strategy(low, high),
    )


POSITIVE = log_uniform(signs=[1]) | make_float_strategy(0.01, 10)
REAL = log_uniform() | make_float_strategy(-10, 10).filter(bool)
EXPONENT = log_uniform(high=2.8) | make_float_strategy(-745, 709).filter(bool)
PAIR = st.tuples(REAL, REAL)
UNEQUAL_PAIR = PAIR.filter(lambda pair: pair[0] != pair[1])
OPEN_UNIT_INTERVAL = log_uniform(high=-0.1) | st.builds(
    lambda gap, sign: sign * (1 - gap), log_uniform(-15, -0.1, [1]), st.sampled_from([1, -1])
)
GAUSSIAN_RANGE = log_uniform(high=1) | make_float_strategy(-38, 38).filter(bool)
NONDIVISIBLE_PAIR = st.tuples(log_uniform(-6, 6), log_uniform(-6, 6)).filter(
    lambda pair: pair[0] % pair[1]
)
SUMMAND = log_uniform(-100, 100) | make_float_strategy(-10, 10).filter(lambda x: abs(x) > 1e-100)


@dataclass
class OperationCase:
    """The test data of one operation.

    Attributes:
        reference: The operation in mpmath.
        domain: A strategy for the operand, or for a tuple of operands.
        points: Regular points, at which higher orders and compiled code are checked.
        kinks: The expected local gradients at points where they are a convention.
        errors: The expected exception type at points outside the domain.
        terms: For a sum, computes the magnitude that its rounding error is relative to.
        local_grad_scale: The same, for a local gradient that is a sum.
    """

    reference: Callable | None
    domain: st.SearchStrategy | None
    points: list[Point]
    kinks: dict[Point, tuple[float, ...]] = field(default_factory=dict)
    errors: dict[Point, type[Exception]] = field(default_factory=dict)
    terms: Callable | None = None
    local_grad_scale: Callable | None = None


UNARY_POINTS = [(0.7,), (-1.3,), (4.5,)]
POSITIVE_POINTS = [(0.7,), (4.5,)]
SMOOTH_POINTS = [*UNARY_POINTS, (0.0,)]  # for an operation that is differentiable at 0
UNIT_INTERVAL_POINTS = [(0.7,), (-0.3,), (0.0,)]
BINARY_POINTS = [(0.7, -1.3), (-0.4, 2.5), (3.0, 0.5)]
INF = float("inf")

OPERATION_CASES = {
    "+": OperationCase(lambda a, b: a + b, PAIR, BINARY_POINTS),
    "-": OperationCase(lambda a, b: a - b, PAIR, BINARY_POINTS),
    "*": OperationCase(lambda a, b: a * b, PAIR, BINARY_POINTS),
    "/": OperationCase(
        lambda a, b: a / b, PAIR, BINARY_POINTS, errors={(1.0, 0.0): ZeroDivisionError}
    ),
    "neg": OperationCase(lambda a: -a, REAL, UNARY_POINTS),
    "**": OperationCase(
        mp.power,
        st.tuples(log_uniform(-30, 30, [1]), make_float_strategy(-9, 9).filter(bool))
        | st.tuples(log_uniform(signs=[1]), make_float_strategy(-1, 1).filter(bool))
        | st.tuples(make_float_strategy(0.5, 2), make_float_strategy(-900, 900).filter(bool)),
        [(0.7, -1.3), (3.0, 2.0), (2.5, 0.0), (1.0, 1.0)],
        kinks={(0.0, 2.0): (0, 0), (0.0, 0.0): (0, 0)},
        errors={
            (-2.0, 0.5): ValueError,
            (0.0, -1.0): ZeroDivisionError,
            (10.0, 400.0): OverflowError,
        },
    ),
    "exp": OperationCase(mp.exp, EXPONENT, SMOOTH_POINTS, errors={(1000.0,): OverflowError}),
    "expm1": OperationCase(mp.expm1, EXPONENT, SMOOTH_POINTS, errors={(1000.0,): OverflowError}),
    "log": OperationCase(
        mp.log, POSITIVE, POSITIVE_POINTS, errors={(0.0,): ValueError, (-1.0,): ValueError}
    ),
    "log1p": OperationCase(
        mp.log1p,
        POSITIVE | log_uniform(high=-1e-9, signs=[-1]),
        POSITIVE_POINTS,
        errors={(-1.0,): ValueError},
    ),
    "sqrt": OperationCase(mp.sqrt, POSITIVE, POSITIVE_POINTS, errors={(-1.0,): ValueError}),
    "sin": OperationCase(mp.sin, REAL, SMOOTH_POINTS, errors={(INF,): ValueError}),
    "cos": OperationCase(mp.cos, REAL, SMOOTH_POINTS, errors={(INF,): ValueError}),
    "tan": OperationCase(mp.tan, REAL, SMOOTH_POINTS, errors={(INF,): ValueError}),
    "atan": OperationCase(mp.atan, REAL, SMOOTH_POINTS),
    "tanh": OperationCase(mp.tanh, EXPONENT, SMOOTH_POINTS),
    "sech2": OperationCase(lambda x: mp.sech(x) ** 2, EXPONENT, SMOOTH_POINTS),
    "sigmoid": OperationCase(exact.sigmoid, EXPONENT, SMOOTH_POINTS),
    "softplus": OperationCase(exact.softplus, EXPONENT | log_uniform(3, 6), SMOOTH_POINTS),
    "sinh": OperationCase(
        mp.sinh,
        EXPONENT.filter(lambda x: x > -710),
        SMOOTH_POINTS,
        errors={(1000.0,): OverflowError},
    ),
    "cosh": OperationCase(
        mp.cosh,
        EXPONENT.filter(lambda x: x > -710),
        SMOOTH_POINTS,
        errors={(1000.0,): OverflowError},
    ),
    "asin": OperationCase(
        mp.asin, OPEN_UNIT_INTERVAL, UNIT_INTERVAL_POINTS, errors={(1.5,): ValueError}
    ),
    "acos": OperationCase(
        mp.acos, OPEN_UNIT_INTERVAL, UNIT_INTERVAL_POINTS, errors={(1.5,): ValueError}
    ),
    "asinh": OperationCase(mp.asinh, REAL, SMOOTH_POINTS),
    "acosh": OperationCase(
        mp.acosh,
        log_uniform(-15, 300, [1]).map(lambda x: 1 + x),
        [(1.3,), (4.5,)],
        errors={(0.5,): ValueError},
    ),
    "atanh": OperationCase(
        mp.atanh, OPEN_UNIT_INTERVAL, UNIT_INTERVAL_POINTS, errors={(1.0,): ValueError}
    ),
    "atan2": OperationCase(mp.atan2, PAIR, BINARY_POINTS),
    "hypot": OperationCase(mp.hypot, PAIR, BINARY_POINTS),
    "log2": OperationCase(
        lambda x: mp.log(x, 2), POSITIVE, POSITIVE_POINTS, errors={(0.0,): ValueError}
    ),
    "log10": OperationCase(mp.log10, POSITIVE, POSITIVE_POINTS, errors={(0.0,): ValueError}),
    "exp2": OperationCase(
        lambda x: 2**x, EXPONENT, SMOOTH_POINTS, errors={(2000.0,): OverflowError}
    ),
    "logaddexp": OperationCase(
        lambda a, b: exact.logsumexp([a, b]),
        st.tuples(make_float_strategy(-350, 350), make_float_strategy(-350, 350)),
        [*BINARY_POINTS, (1.0, 1.0)],
        terms=lambda a, b: abs(max(a, b)) + abs(exact.logsumexp([a, b]) - max(a, b)),
    ),
    "erf": OperationCase(mp.erf, GAUSSIAN_RANGE, SMOOTH_POINTS),
    "normal_cdf": OperationCase(mp.ncdf, GAUSSIAN_RANGE, SMOOTH_POINTS),
    "gelu": OperationCase(
        lambda x: x * mp.ncdf(x),
        GAUSSIAN_RANGE,
        SMOOTH_POINTS,
        local_grad_scale=lambda x: mp.ncdf(x) + abs(x) * mp.npdf(x),
    ),
    "%": OperationCase(
        lambda a, b: a - b * mp.floor(a / b),
        NONDIVISIBLE_PAIR,
        [(0.7, -1.3), (-4.4, 2.5), (3.2, 0.5)],
        kinks={(3.0, 1.5): (1, -2)},
        errors={(1.0, 0.0): ZeroDivisionError},
    ),
    "//": OperationCase(
        lambda a, b: mp.floor(a / b),
        NONDIVISIBLE_PAIR,
        [(0.7, -1.3), (3.2, 0.5)],
        errors={(1.0, 0.0): ZeroDivisionError},
    ),
    "greater": OperationCase(
        lambda a, b: int(a > b), UNEQUAL_PAIR, BINARY_POINTS, kinks={(1.0, 1.0): (0, 0)}
    ),
    "less": OperationCase(
        lambda a, b: int(a < b), UNEQUAL_PAIR, BINARY_POINTS, kinks={(1.0, 1.0): (0, 0)}
    ),
    "where": OperationCase(
        lambda c, a, b: a if c else b,
        st.tuples(REAL, REAL, REAL),
        [(1.0, 0.7, -1.3), (-2.0, 0.7, -1.3)],
        kinks={(0.0, 0.7, -1.3): (0, 0, 1)},
    ),
    "gate": OperationCase(lambda x, on: x, PAIR, BINARY_POINTS, kinks={(0.7, 0.0): (0, 0)}),
    "require": OperationCase(
        lambda x, valid: x, PAIR, BINARY_POINTS, errors={(0.7, 0.0): ValueError}
    ),
    "abs": OperationCase(abs, REAL, UNARY_POINTS, kinks={(0.0,): (0,)}),
    "relu": OperationCase(lambda x: max(x, 0), REAL, UNARY_POINTS, kinks={(0.0,): (0,)}),
    "leaky_relu": OperationCase(
        lambda x, a: x if x > 0 else a * x, PAIR, BINARY_POINTS, kinks={(0.0, 0.1): (0.1, 0)}
    ),
    "maximum": OperationCase(
        max, UNEQUAL_PAIR, BINARY_POINTS, kinks={(1.0, 1.0): (0.5, 0.5), (INF, INF): (0.5, 0.5)}
    ),
    "minimum": OperationCase(min, UNEQUAL_PAIR, BINARY_POINTS, kinks={(1.0, 1.0): (0.5, 0.5)}),
    "sign": OperationCase(mp.sign, REAL, UNARY_POINTS, kinks={(0.0,): (0,)}),
    "step": OperationCase(lambda x: int(x > 0), REAL, UNARY_POINTS, kinks={(0.0,): (0,)}),
    "equal": OperationCase(
        lambda a, b: int(a == b), UNEQUAL_PAIR, BINARY_POINTS, kinks={(1.0, 1.0): (0, 0)}
    ),
    "above": OperationCase(
        lambda a, b: int(a > b), UNEQUAL_PAIR, BINARY_POINTS, kinks={(1.0, 1.0): (0, 0)}
    ),
    "identity": OperationCase(lambda x: x, REAL, UNARY_POINTS),
    # These local gradients are defined by convention, so `kinks` holds all their test data.
    "uniform": OperationCase(None, None, [], kinks={(12345.0, 1.0): (0, 0)}),
    "take": OperationCase(None, None, [], kinks={(1.0, 0.7, -1.3): (0, 0, 1)}),
    "stop_gradient": OperationCase(None, None, [], kinks={(2.0,): (0,)}),
    "complement": OperationCase(None, None, [], kinks={(0.25, 0.75): (-1, 0)}),
    "total": OperationCase(
        lambda *xs: mp.fsum(xs),
        st.lists(SUMMAND, min_size=1, max_size=6).map(tuple),
        [(0.7, -1.3, 2.0)],
        terms=lambda *xs: sum(map(abs, xs)),
    ),
    "dot": OperationCase(
        lambda w1, w2, x1, x2, b=0: w1 * x1 + w2 * x2 + b,
        st.lists(SUMMAND, min_size=4, max_size=5).map(tuple),
        [(0.7, -1.3, 2.0, 0.4), (0.7, -1.3, 2.0, 0.4, -0.2)],
        terms=lambda w1, w2, x1, x2, b=0: abs(w1 * x1) + abs(w2 * x2) + abs(b),
    ),
    "logsumexp": OperationCase(
        lambda *xs: exact.logsumexp(xs),
        st.builds(
            lambda shift, xs: tuple(shift + x for x in xs),
            st.sampled_from([0, 0, 1e3, -1e9]),
            st.lists(make_float_strategy(-350, 350), min_size=1, max_size=4),
        ),
        [(0.7, -1.3, 2.0), (1.0, 1.0)],
        terms=lambda *xs: abs(max(xs)) + abs(exact.logsumexp(xs) - max(xs)),
    ),
}
