"""The scalar implementation of each NumPy ufunc that supports Values, by ufunc name."""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from micrograd_fr.engine import rules
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.operation import OPERATIONS
from micrograd_fr.engine.traced_bool import NumPyTracedBool
from micrograd_fr.engine.value import Scalar, Value

from .selection import clip, where


def _heaviside(x: Scalar, value_at_zero: Scalar) -> Any:
    return where(rules.equal(x, 0), value_at_zero, rules.step(x))


def _round_half_to_even(x: Any) -> Any:
    return x // 1 + _heaviside(x % 1 - 0.5, x // 1 % 2)


def _convert_to_radians(degrees: Scalar) -> Scalar:
    return degrees * (math.pi / 180)


def _convert_to_degrees(radians: Scalar) -> Scalar:
    return radians * (180 / math.pi)


NUMERIC_UFUNCS: dict[str, Callable[..., Any]] = {
    "positive": operator.pos,
    "conjugate": operator.pos,
    "real": operator.pos,
    "fabs": rules.absolute,
    "float_power": rules.power,
    "fmax": rules.maximum,
    "fmin": rules.minimum,
    "clip": clip,
    "heaviside": _heaviside,
    "square": lambda x: x * x,
    "reciprocal": lambda x: rules.divide(1, x),
    "cbrt": lambda x: rules.sign(x) * rules.power(abs(x), 1 / 3),
    "floor": lambda x: x // 1,
    "ceil": lambda x: -(-x // 1),
    "trunc": lambda x: rules.sign(x) * (abs(x) // 1),
    "rint": _round_half_to_even,
    "fmod": lambda a, b: rules.sign(a) * rules.remainder(abs(a), abs(b)),
    # atan2 distinguishes −0.0 from 0.0.
    "copysign": lambda a, b: where(rules.less(rules.atan2(b, -1.0), 0), -abs(a), abs(a)),
    "logaddexp2": lambda a, b: rules.logaddexp(a * math.log(2), b * math.log(2)) / math.log(2),
    "deg2rad": _convert_to_radians,
    "radians": _convert_to_radians,
    "rad2deg": _convert_to_degrees,
    "degrees": _convert_to_degrees,
    "expit": rules.sigmoid,
    # Last, because with lazy imports OPERATIONS is empty until `rules` has been used.
    **{op.numpy_name: op.apply for op in OPERATIONS.values() if op.numpy_name},
}

BOOLEAN_UFUNCS: dict[str, Callable[..., Any]] = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "logical_xor": lambda a, b: (a != 0) ^ (b != 0),
    "logical_not": lambda a: a == 0,
    "isnan": lambda x: math.isnan(read_data(x)),
    "isinf": lambda x: math.isinf(read_data(x)),
    "isfinite": lambda x: math.isfinite(read_data(x)),
}

# The logical ufunc that each of these is equivalent to when all its inputs are Boolean.
LOGICAL_EQUIVALENTS = {
    "bitwise_and": "logical_and",
    "multiply": "logical_and",
    "minimum": "logical_and",
    "bitwise_or": "logical_or",
    "add": "logical_or",
    "maximum": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}


@cache
def get_scalar_rule(name: str) -> Callable[..., Any]:
    """Return the scalar function for `name`, a key of NUMERIC_UFUNCS or BOOLEAN_UFUNCS."""
    if name in NUMERIC_UFUNCS:
        return NUMERIC_UFUNCS[name]

    def apply_predicate(*operands: Scalar) -> NumPyTracedBool | np.bool_:
        result = BOOLEAN_UFUNCS[name](*operands)
        return NumPyTracedBool(result) if isinstance(result, Value) else np.bool_(result)

    return apply_predicate


@cache
def get_object_ufunc(name: str, arity: int) -> Any:
    """Return a ufunc that applies the scalar rule for `name` to `arity` object arrays."""
    # identity=None lets a reduction run over several axes.
    return np.frompyfunc(get_scalar_rule(name), arity, 1, identity=None)
