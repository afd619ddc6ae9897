"""Vectorized forward functions of the most common operations. No derivative is defined here.

The C library evaluates one float at a time, which would make training several times slower. An
operation that VECTOR_FUNCTIONS does not list calls `Operation.evaluate` on each lane.

These functions return NaN where eager mode raises, and they all propagate NaN operands.
"""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial

from micrograd_fr.engine.rules import SPLITMIX_ROUNDS

from .simd import INT64, Vector

NAN = math.nan
LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32  # Few enough bits that k * LN2_HIGH is exact.
LN2_LOW = 1.9082149292705877e-10  # ln 2 − LN2_HIGH
ROUNDING_OFFSET = 1.5 * 2**52  # Adding this leaves the nearest integer in the low mantissa bits.
MAX_EXP_ARGUMENT = 709

MANTISSA_BITS = 52
EXPONENT_BIAS = 1023
BITS_OF_ONE = 0x3FF0000000000000
BITS_OF_SQRT_HALF = 0x3FE6A09E667F3BCD
BITS_OF_2_POW_52 = 0x4330000000000000

# The Taylor series of (eʳ − 1 − r) / r², economized to degree 8 for |r| < 0.35.
_EXP_TAYLOR = Polynomial([1 / math.factorial(n) for n in range(2, 18)])
_EXP_COEFFICIENTS: Any = (
    _EXP_TAYLOR.convert((-0.35, 0.35), Chebyshev).cutdeg(8).convert(kind=Polynomial).coef.tolist()
)
# tanh(r) / r as a ratio of polynomials in r², which interpolates it at 0 and at Chebyshev nodes.
# The relative error is below 1e-17 for |r| < ln(2) / 4.
_TANH_NUMERATOR = 945.698972127467, 105.06656077135423  # The coefficient of r⁴ is 1.
_TANH_DENOMINATOR = 945.698972127467, 420.2995514805044, 15.006654211608083
# The Taylor series of 2·atanh(s) / s, in s².
_LOG_COEFFICIENTS = [2 / n for n in range(1, 21, 2)]


def _evaluate_polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Use Estrin's scheme, which has shorter dependency chains than Horner's."""
    terms = [x.coerce(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [high.multiply_add(x, low) for low, high in zip(terms[::2], terms[1::2])]
        terms = [*pairs, *terms[2 * len(pairs) :]]
        x = x * x
    return terms[0]


def _split_exponent(x: Vector, unit: float) -> tuple[Vector, Vector]:
    """Return (k, 2ᵏ), where k is the integer nearest to x / unit. If k is −1023, 2ᵏ is 0."""
    biased_k = x.multiply_add(1 / unit, ROUNDING_OFFSET + EXPONENT_BIAS)
    k = biased_k - (ROUNDING_OFFSET + EXPONENT_BIAS)
    return k, biased_k.transform_bits(("shl", MANTISSA_BITS))


def _unchecked_exp(x: Vector) -> Vector:
    """Return eˣ, for x < MAX_EXP_ARGUMENT, as 2ᵏ·eʳ with a small r."""
    x = x.coerce(-MAX_EXP_ARGUMENT).where(x < -MAX_EXP_ARGUMENT, x)
    k, scale = _split_exponent(x, math.log(2))
    r = k.multiply_add(-LN2_LOW, k.multiply_add(-LN2_HIGH, x))
    expm1_r = _evaluate_polynomial(r, _EXP_COEFFICIENTS).multiply_add(r * r, r)
    return scale.multiply_add(expm1_r, scale)


def exp(x: Vector) -> Vector:
    return _unchecked_exp(x).where(x < MAX_EXP_ARGUMENT, NAN)


def _compute_tanh_and_sech2(x: Vector) -> tuple[Vector, Vector]:
    """Return tanh x and its derivative. LLVM emits this once for both, with a single division."""
    magnitude = x.coerce(MAX_EXP_ARGUMENT / 2).where(abs(x) > MAX_EXP_ARGUMENT / 2, abs(x))
    k, scale = _split_exponent(magnitude, -math.log(2) / 2)
    r = k.multiply_add(math.log(2) / 2, magnitude)
    # tanh r = odd / even, so that exp(−2|x|) = scale · (even − odd) / (even + odd).
    (p0, p1), (q0, q1, q2) = _TANH_NUMERATOR, _TANH_DENOMINATOR
    square = r * r
    odd = r * square.multiply_add(square + p1, p0)
    difference = square.multiply_add(square.multiply_add(q2, q1), q0) - odd
    reciprocal = 1 / scale.multiply_add(0.5, 0.5).multiply_add(difference, odd)
    result = scale.multiply_add(-0.5, 0.5).multiply_add(difference, odd) * reciprocal
    # 1 − result would lose its digits where tanh saturates.
    complement = scale * difference * reciprocal
    return result.call_intrinsic("copysign", x), complement.multiply_add(result, complement)


def sigmoid(x: Vector) -> Vector:
    decay = _unchecked_exp(-abs(x))
    return x.coerce(1).where(x > 0, decay) * (1 / (1 + decay))


def log(x: Vector) -> Vector:
    # x = 2ᵏ·m with √½ ≤ m < √2, and log m = 2·atanh(s).
    shifted = x.transform_bits(("add", BITS_OF_ONE - BITS_OF_SQRT_HALF))
    biased_k = shifted.transform_bits(("lshr", MANTISSA_BITS), ("or_", BITS_OF_2_POW_52))
    k = biased_k - (2.0**52 + EXPONENT_BIAS)
    m = shifted.transform_bits(("and_", 2**MANTISSA_BITS - 1), ("add", BITS_OF_SQRT_HALF))
    s = (m - 1) / (m + 1)
    result = k.multiply_add(math.log(2), s * _evaluate_polynomial(s * s, _LOG_COEFFICIENTS))
    return result.where(x >= sys.float_info.min, NAN).where(x < math.inf, NAN)


def log1p(x: Vector) -> Vector:
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded


def relu(x: Vector) -> Vector:
    return x.coerce(0).where(x <= 0, x)


def uniform(key: Vector, counter: Vector) -> Vector:
    builder = key.builder
    integer_type = ir.VectorType(INT64, key.lane_count)
    bits = builder.fptoui((key + counter).value, integer_type)
    for factor, shift in SPLITMIX_ROUNDS:
        bits = builder.mul(bits, ir.Constant(integer_type, [factor] * key.lane_count))
        shifted = builder.lshr(bits, ir.Constant(integer_type, [shift] * key.lane_count))
        bits = builder.xor(bits, shifted)
    random_bits = key.coerce(builder.bitcast(bits, key.value.type))
    # A random mantissa with the exponent of 1.0 is uniform on [1, 2).
    return random_bits.transform_bits(("lshr", 64 - MANTISSA_BITS), ("or_", BITS_OF_ONE)) - 1


def propagate_non_finite(result: Vector, *operands: Vector) -> Vector:
    """Return `result`, with NaN in the lanes where one of `operands` is infinite or NaN."""
    for operand in operands:
        result = result + (operand - operand)
    return result


def replace_inf_with_nan(x: Vector) -> Vector:
    """Return `x` with NaN for ±inf, which a later operation could turn into a finite number."""
    return propagate_non_finite(x, x)


def _select_by_order(
    a: Vector,
    b: Vector | float,
    *,
    less: Vector | float,
    equal: Vector | float,
    greater: Vector | float,
) -> Vector:
    """Select a result by comparing `a` with `b`, or NaN if they are unordered."""
    result = a.coerce(equal).where(a.equals(b), NAN)
    result = a.coerce(less).where(a < b, result)
    return a.coerce(greater).where(a > b, result)


VECTOR_FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a.coerce(NAN).where(b.equals(0), a / b),
    "neg": lambda x: -x,
    "abs": abs,
    "identity": lambda x: x,
    "stop_gradient": lambda x: x,
    "complement": lambda p, exact: propagate_non_finite(exact, p),
    "sqrt": lambda x: x.call_intrinsic("sqrt"),
    "exp": exp,
    "log": log,
    "log1p": log1p,
    "tanh": lambda x: _compute_tanh_and_sech2(x)[0],
    "sech2": lambda x: _compute_tanh_and_sech2(x)[1],
    "sigmoid": sigmoid,
    "softplus": lambda x: relu(x) + log1p(_unchecked_exp(-abs(x))),
    "relu": relu,
    "leaky_relu": lambda x, leak: propagate_non_finite(x.where(x > 0, leak * x), leak),
    "step": lambda x: x.coerce(1).where(x > 0, relu(x)),
    "sign": lambda x: _select_by_order(x, 0, less=-1, equal=0, greater=1),
    "equal": lambda a, b: _select_by_order(a, b, less=0, equal=1, greater=0),
    "greater": lambda a, b: _select_by_order(a, b, less=0, equal=0, greater=1),
    "less": lambda a, b: _select_by_order(a, b, less=1, equal=0, greater=0),
    "gate": lambda x, is_active: propagate_non_finite(
        x.coerce(0).where(is_active.equals(0), x), x, is_active
    ),
    "uniform": uniform,
    "require": lambda x, valid: x.where(abs(valid) > 0, NAN),
    "above": lambda a, b: _select_by_order(a, b, less=0, equal=0.5, greater=1),
    "maximum": lambda a, b: _select_by_order(a, b, less=b, equal=b, greater=a),
    "minimum": lambda a, b: _select_by_order(a, b, less=a, equal=b, greater=b),
}
