"""The operations on one or two operands. The decorator above each gives its local gradient.

In a local gradient, x (or a and b) is the operand and y is the result. Every function here takes a
number, a Value or an array, and returns the same. The decorator's keywords are fields of
`Operation`, which operation.py documents.
"""

# mypy: disable-error-code="has-type, operator"
# (A local gradient may use a function that is defined further down.)

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache
from math import inf
from typing import Any

from .operation import Binary, Operation, Rule, binary, unary
from .tracing import is_tracing

# Sums and products. Value's operators store their local gradients. These operations are linear in
# each operand, so higher orders need no second formula: a local gradient is the result of the
# operation with that operand set to 1.


def _define_linear(
    name: str, apply: Rule, arity: int, replace_other: Rule, **fields: Any
) -> Operation:
    def build_local_gradients(xs: Sequence[Any], _: Any, indices: Sequence[int]) -> list[Any]:
        return [
            apply(*(1.0 if k == i else replace_other(x) for k, x in enumerate(xs))) for i in indices
        ]

    return Operation(name, apply, apply, build_local_gradients, arity, infix=arity == 2, **fields)


def _zero(*_: Any) -> float:
    return 0.0


ADD = _define_linear("+", operator.add, 2, replace_other=_zero, numpy_name="add")
SUB = _define_linear("-", operator.sub, 2, replace_other=_zero, numpy_name="subtract", symbol="−")
NEG = _define_linear(
    "neg", operator.neg, 1, replace_other=_zero, numpy_name="negative", symbol="−( )"
)
MUL = _define_linear(
    "*", operator.mul, 2, replace_other=lambda x: x, numpy_name="multiply", symbol="×"
)


@binary(lambda a, b, y: 1 / b, lambda a, b, y: -y / b, "/", infix=True, numpy_name="divide")
def divide(a: float, b: float) -> float:
    """a / b."""
    return a / b


@binary(
    lambda a, b, y: 0.0 if type(b) is float and b == 0 else b * a ** (b - 1),  # x ** 0 is constant
    lambda a, b, y: _differentiate_exponent(a, b, y),
    "**",
    infix=True,
    numpy_name="power",
)
def power(a: float, b: float) -> float:
    """a to the power b."""
    if a == 0 and b < 0:
        raise ZeroDivisionError("zero to a negative power")
    return math.pow(a, b)  # unlike **, never complex


def _differentiate_exponent(a: Any, b: Any, y: Any) -> Any:
    """Return aᵇ · log(a). At a = 0 the logarithm is undefined, but 0ᵇ is constant in b."""
    if type(a) is float:
        return y * log(a) if a else 0.0
    return y * log(a) if a._data or is_tracing() else _define_power_log(1)(a, b)


@cache
def _define_power_log(k: int) -> Binary:
    """Return aᵇ · log(a)ᵏ as one operation, which gives higher orders their limit at a = 0."""

    def evaluate(a: float, b: float) -> float:
        return 0.0 if a == 0 and b > 0 else math.pow(a, b) * math.log(a) ** k

    def differentiate_base(a: Any, b: Any, y: Any) -> Any:
        return b * _define_power_log(k)(a, b - 1) + k * _define_power_log(k - 1)(a, b - 1)

    decorate = binary(
        differentiate_base,
        lambda a, b, y: _define_power_log(k + 1)(a, b),
        "power_log",
        built_in=False,
    )
    return decorate(evaluate) if k else power


def reflect_operands(function: Binary) -> Callable[[Any, Any], Any]:
    """Return the method that Python calls when the Value is on the right, as in 2 / x."""
    return lambda b, a: function(a, b)


# Exponentials and logarithms.


@unary(lambda x, y: y, bounds=(0, inf), numpy_name="exp")
def exp(x: float) -> float:
    """eˣ."""
    return math.exp(x)


@unary(lambda x, y: math.log(2) * y, bounds=(0, inf), numpy_name="exp2")
def exp2(x: float) -> float:
    """2ˣ."""
    return math.pow(2.0, x)


@unary(exp, numpy_name="expm1")
def expm1(x: float) -> float:
    """eˣ − 1, accurate near 0."""
    return math.expm1(x)


@unary(lambda x, y: 1 / x, numpy_name="log")
def log(x: float) -> float:
    """The natural logarithm."""
    return math.log(x)


@unary(lambda x, y: 1 / math.log(2) / x, numpy_name="log2")
def log2(x: float) -> float:
    """The logarithm in base 2."""
    return math.log2(x)


@unary(lambda x, y: 1 / math.log(10) / x, numpy_name="log10")
def log10(x: float) -> float:
    """The logarithm in base 10."""
    return math.log10(x)


@unary(lambda x, y: 1 / (1 + x), numpy_name="log1p")
def log1p(x: float) -> float:
    """log(1 + x), accurate near 0."""
    return math.log1p(x)


@binary(lambda a, b, y: sigmoid(a - b), lambda a, b, y: sigmoid(b - a), numpy_name="logaddexp")
def logaddexp(a: float, b: float) -> float:
    """log(eᵃ + eᵇ), without overflow."""
    difference = 0.0 if a == b else abs(a - b)  # inf − inf would be NaN
    return max(a, b) + math.log1p(math.exp(-difference))


@unary(lambda x, y: 0.5 / y, numpy_name="sqrt")
def sqrt(x: float) -> float:
    """The square root."""
    return math.sqrt(x)


@binary(lambda a, b, y: a / y, lambda a, b, y: b / y, numpy_name="hypot")
def hypot(a: float, b: float) -> float:
    """√(a² + b²), without overflow."""
    return math.hypot(a, b)


# Angles, in radians. Near ±1, (1 − x)(1 + x) keeps digits that 1 − x² would lose.


@unary(lambda x, y: cos(x), numpy_name="sin")
def sin(x: float) -> float:
    """The sine."""
    return math.sin(x)


@unary(lambda x, y: -sin(x), numpy_name="cos")
def cos(x: float) -> float:
    """The cosine."""
    return math.cos(x)


@unary(lambda x, y: 1 + y**2, numpy_name="tan")
def tan(x: float) -> float:
    """The tangent."""
    return math.tan(x)


@unary(lambda x, y: 1 / sqrt((1 - x) * (1 + x)), numpy_name="arcsin")
def asin(x: float) -> float:
    """The arc sine."""
    return math.asin(x)


@unary(lambda x, y: -1 / sqrt((1 - x) * (1 + x)), numpy_name="arccos")
def acos(x: float) -> float:
    """The arc cosine."""
    return math.acos(x)


@unary(lambda x, y: 1 / (1 + x * x), numpy_name="arctan")
def atan(x: float) -> float:
    """The arc tangent."""
    return math.atan(x)


@binary(
    lambda a, b, y: b / hypot(a, b) / hypot(a, b),
    lambda a, b, y: -a / hypot(a, b) / hypot(a, b),
    numpy_name="arctan2",
)
def atan2(a: float, b: float) -> float:
    """The angle of the point (x=b, y=a), from −π to π."""
    return math.atan2(a, b)


# Hyperbolic functions.


@unary(lambda x, y: cosh(x), numpy_name="sinh")
def sinh(x: float) -> float:
    """The hyperbolic sine."""
    return math.sinh(x)


@unary(sinh, numpy_name="cosh")
def cosh(x: float) -> float:
    """The hyperbolic cosine."""
    return math.cosh(x)


@unary(lambda x, y: -2 * tanh(x) * y)
def sech2(x: float) -> float:
    """1 / cosh²(x). It equals 1 − tanh²(x), which rounds to 0 at x = 20 instead of 1.7e-17."""
    e = math.exp(-2.0 * abs(x))  # never above 1, so nothing overflows
    r = 1.0 / (1.0 + e)
    return 4.0 * e * r * r


@unary(sech2, display_gradient=lambda x, y: 1 - y**2, bounds=(-1, 1), numpy_name="tanh")
def tanh(x: float) -> float:
    """The hyperbolic tangent. Its derivative, sech2(x), is an accurate 1 − tanh²(x)."""
    return math.tanh(x)


@unary(lambda x, y: 1 / hypot(x, 1.0), numpy_name="arcsinh")
def asinh(x: float) -> float:
    """The inverse of sinh."""
    return math.asinh(x)


@unary(lambda x, y: 1 / (sqrt(x - 1) * sqrt(x + 1)), numpy_name="arccosh")
def acosh(x: float) -> float:
    """The inverse of cosh."""
    return math.acosh(x)


@unary(lambda x, y: 1 / ((1 - x) * (1 + x)), numpy_name="arctanh")
def atanh(x: float) -> float:
    """The inverse of tanh."""
    return math.atanh(x)


# Other smooth activations. A sigmoid's derivative is at most ¼, and ReLU-like functions zero half
# of their inputs: `gain` compensates with larger initial weights, to preserve the variance.


@unary(
    lambda x, y: y * sigmoid(-x), display_gradient=lambda x, y: y * (1 - y), bounds=(0, 1), gain=4
)
def sigmoid(x: float) -> float:
    """1 / (1 + e⁻ˣ)."""
    e = math.exp(-abs(x))
    return (1.0 if x > 0 else e) * (1.0 / (1.0 + e))


@unary(sigmoid, bounds=(0, inf), gain=2)
def softplus(x: float) -> float:
    """log(1 + eˣ), a smooth ReLU."""
    return (x if x > 0 else 0.0) + math.log1p(math.exp(-abs(x)))


@unary(lambda x, y: 2 / math.sqrt(math.pi) * exp(-(x * x)), numpy_name="erf")
def erf(x: float) -> float:
    """The error function."""
    return math.erf(x)


def _normal_pdf(x: Any) -> Any:
    return exp(-0.5 * (x * x)) / math.sqrt(2 * math.pi)


@unary(lambda x, y: _normal_pdf(x), bounds=(0, 1))
def normal_cdf(x: float) -> float:
    """Φ(x), the probability that a standard normal number is below x."""
    z = -x * math.sqrt(0.5)
    if not 2 < z < 30:
        return 0.5 * math.erfc(z)
    # In the tail, erfc magnifies the rounding of z a thousandfold. So split off the leading bits
    # of both factors, whose product is exact, to compute the rounding error and correct for it.
    x_high, root_high = math.floor(x * 2**20) / 2**20, 47453133 / 2**26
    rounding_error = (
        (-x_high * root_high - z) - (x - x_high) * root_high - x * -2.799544089368687e-09
    )
    return 0.5 * math.erfc(z) * (1 - 2 * z * rounding_error)


@unary(
    lambda x, y: normal_cdf(x) + x * _normal_pdf(x),
    decomposition=lambda x: x * normal_cdf(x),
    gain=2,
)
def gelu(x: float) -> float:
    """x · Φ(x), a smooth ReLU."""
    return x * normal_cdf(x)


# Piecewise constant functions. With these, a local gradient can depend on a condition
# without an `if`.


def _is_zero(x: float, *_: float) -> bool:
    return x == 0


@unary(_zero, has_inactive_branch=True, is_kink=_is_zero)
def step(x: float) -> float:
    """1 if x > 0, else 0."""
    return 1.0 if x > 0 else 0.0


@unary(_zero, has_inactive_branch=True, is_kink=_is_zero, numpy_name="sign")
def sign(x: float) -> float:
    """−1, 0 or 1."""
    return 1.0 if x > 0 else -1.0 if x < 0 else 0.0


@binary(_zero, _zero, has_inactive_branch=True, is_kink=operator.eq)
def greater(a: float, b: float) -> float:
    """1 if a > b, else 0."""
    return 1.0 if a > b else 0.0


@binary(_zero, _zero, has_inactive_branch=True, is_kink=operator.eq)
def less(a: float, b: float) -> float:
    """1 if a < b, else 0."""
    return 1.0 if a < b else 0.0


@binary(_zero, _zero, has_inactive_branch=True)
def equal(a: float, b: float) -> float:
    """1 if a = b, else 0."""
    return 1.0 if a == b else 0.0


@binary(_zero, _zero, has_inactive_branch=True)
def above(a: float, b: float) -> float:
    """1 if a > b, 0 if a < b, and ½ for a tie."""
    return 1.0 if a > b else 0.0 if a < b else 0.5


def _is_multiple(a: float, b: float) -> bool:
    return a % b == 0


@binary(
    _zero,
    _zero,
    "//",
    has_inactive_branch=True,
    is_kink=_is_multiple,
    infix=True,
    numpy_name="floor_divide",
)
def quotient(a: float, b: float) -> float:
    """a / b, rounded down."""
    return a // b


# Functions with a kink. At the kink itself, the local gradient is PyTorch's.


@unary(step, has_inactive_branch=True, is_kink=_is_zero, bounds=(0, inf), gain=2)
def relu(x: float) -> float:
    """max(x, 0), with a local gradient of 0 at 0."""
    return x if x > 0 else 0.0


@binary(
    lambda x, leak, y: step(x) + leak * (1 - step(x)),
    lambda x, leak, y: minimum(x, 0.0),
    "leaky_relu",
    has_inactive_branch=True,
    is_kink=_is_zero,
    gain=2,
)
def leaky(x: float, leak: float) -> float:
    """x if x > 0, else leak · x."""
    return x if x > 0 else leak * x


def leaky_relu(x: Any, negative_slope: Any = 0.01) -> Any:
    """x if x > 0, else negative_slope · x. At 0, the local gradient is negative_slope."""
    return leaky(x, negative_slope)


leaky_relu.operation = leaky.operation  # type: ignore[attr-defined]


@unary(sign, "abs", is_kink=_is_zero, numpy_name="absolute")
def absolute(x: float) -> float:
    """|x|, with a local gradient of 0 at 0."""
    return math.fabs(x)


@binary(
    lambda a, b, y: above(a, b),
    lambda a, b, y: above(b, a),
    has_inactive_branch=True,
    is_kink=operator.eq,
    numpy_name="maximum",
)
def maximum(a: float, b: float) -> float:
    """The larger of two. A tie gives half of the gradient to each."""
    return a if a > b else b


@binary(
    lambda a, b, y: above(b, a),
    lambda a, b, y: above(a, b),
    has_inactive_branch=True,
    is_kink=operator.eq,
    numpy_name="minimum",
)
def minimum(a: float, b: float) -> float:
    """The smaller of two. A tie gives half of the gradient to each."""
    return a if a < b else b


@binary(
    lambda a, b, y: 1.0,
    lambda a, b, y: -(a // b),
    "%",
    is_kink=_is_multiple,
    infix=True,
    numpy_name="remainder",
)
def remainder(a: float, b: float) -> float:
    """a % b, which has the sign of b."""
    return a % b


# Internal operations.


@unary(lambda x, y: 1.0, symbol="=")
def identity(x: float) -> float:
    """x, as a separate node."""
    return x


@unary(_zero, has_inactive_branch=True)
def stop_gradient(x: float) -> float:
    """x, with a local gradient of 0."""
    return x


@binary(lambda x, on, y: 1 - equal(on, 0.0), _zero, has_inactive_branch=True)
def gate(x: float, on: float) -> float:
    """x, or 0 if `on` is 0."""
    return x if on else 0.0


@binary(lambda x, valid, y: 1.0, _zero, has_inactive_branch=True)
def require(x: float, valid: float) -> float:
    """x, or an error if `valid` is 0. This puts a validity check into compiled code."""
    if not valid:
        raise ValueError(f"Trace guard failed: valid={valid}, x={x}.")
    return x


@binary(_zero, _zero, has_inactive_branch=True)
def uniform(key: float, k: float) -> float:
    """The k-th random number in [0, 1) of the stream `key` (Steele's SplitMix64)."""
    bits = int(key + k)
    for factor, shift in SPLITMIX_ROUNDS:
        bits = bits * factor % 2**64
        bits ^= bits >> shift
    return (bits >> 12) / 2**52


SPLITMIX_ROUNDS = (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31)


@binary(lambda p, exact, y: -1.0, _zero, has_inactive_branch=True)
def complement(p: float, exact: float) -> float:
    """1 − p, where `exact` is that result computed without cancellation."""
    return exact
