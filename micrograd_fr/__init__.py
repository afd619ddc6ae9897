"""A scalar autograd engine for learning and teaching backpropagation."""

from importlib import import_module
from typing import Any

from . import datasets, losses, nn, optim
from ._utils.rng import seed
from .compiler import CompileError
from .compiler.report import get_compile_report
from .drawing import draw, explore
from .drawing.frames import export_frames
from .engine import GradientError, Value, topological_order
from .explanation.explain import explain
from .functions import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    clip,
    cos,
    cosh,
    dot,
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
    log_softmax,
    logaddexp,
    logsumexp,
    maximum,
    minimum,
    primitive,
    relu,
    sigmoid,
    sign,
    sin,
    sinh,
    softmax,
    softplus,
    sqrt,
    take,
    tan,
    tanh,
    total,
    where,
)
from .training.fit import fit
from .training.history import DivergenceError, History
from .training.layer_stats import compute_layer_stats
from .training.mean_loss import mean_loss
from .training.metrics import accuracy
from .transforms.autodiff import gradients
from .transforms.derivatives import grad, hessian, jacobian, jvp, value_and_grad
from .transforms.jit import jit

__all__ = [
    "CompileError", "DivergenceError", "GradientError", "History", "Value", "accuracy", "acos",
    "acosh", "asin", "asinh", "atan", "atan2", "atanh", "clip", "compute_layer_stats", "cos",
    "cosh", "datasets", "dot", "draw", "equal", "erf", "exp", "exp2", "explain", "explore", "expm1",
    "export_frames", "fit", "gelu", "get_compile_report", "grad", "gradients", "greater", "hessian",
    "hypot", "jacobian", "jit", "jvp", "leaky_relu", "less", "log", "log1p", "log2", "log10",
    "log_softmax", "logaddexp", "logsumexp", "losses", "maximum", "mean_loss", "minimum", "nn",
    "optim", "primitive", "relu", "seed", "sigmoid", "sign", "sin", "sinh", "softmax", "softplus",
    "sqrt", "take", "tan", "tanh", "topological_order", "total", "value_and_grad", "where",
]  # fmt: skip

# This installs the engine's NumPy hooks. Unlike an import statement, a call is never made lazy.
import_module(".functions.numpy_dispatch", __name__)


def __getattr__(name: str) -> Any:
    """Import the subpackages that need optional libraries on first use."""
    if name in ("course", "estimators", "lessons", "modular", "plot", "testing", "widgets"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
