"""The public mathematical functions. Each returns a float if no operand is a Value.

The unary and binary functions are defined in engine/rules.py.
"""

from micrograd_fr.engine.rules import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    equal,
    erf,
    exp,
    exp2,
    expm1,
    gelu,
    greater,
    hypot,
    leaky_relu,
    less,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    maximum,
    minimum,
    relu,
    sigmoid,
    sign,
    sin,
    sinh,
    softplus,
    sqrt,
    tan,
    tanh,
)

from .custom_operation import primitive
from .reductions import dot, log_softmax, logsumexp, softmax, total
from .selection import clip, take, where

__all__ = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "clip", "cos", "cosh", "dot",
    "equal", "erf", "exp", "exp2", "expm1", "gelu", "greater", "hypot", "leaky_relu", "less", "log",
    "log1p", "log2", "log10", "log_softmax", "logaddexp", "logsumexp", "maximum", "minimum",
    "primitive", "relu", "sigmoid", "sign", "sin", "sinh", "softmax", "softplus", "sqrt", "take",
    "tan", "tanh", "total", "where",
]  # fmt: skip
