"""Variadic reductions, and the softmax functions built on them."""

import math
from collections.abc import Iterable, Sequence
from operator import mul
from typing import Any

from micrograd_fr.engine.accessors import read_untraced
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.engine.operation import Rule
from micrograd_fr.engine.rules import SUB, equal, exp, log1p, maximum, stop_gradient
from micrograd_fr.engine.tracing import is_tracing
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.engine.variadic import define_variadic

_total = define_variadic("total", lambda xs: sum(xs, 0.0), lambda xs: [1.0] * len(xs), symbol="Σ")


def total(xs: Iterable[Scalar]) -> Any:
    """Compute a sum as one node. The built-in sum() also works, but creates one node per term.

    Args:
        xs: The terms.

    Returns:
        A Value if any term is one, otherwise a float. The sum of no terms is 0.0.
    """
    return _total(tuple(xs))


def split_dot_operands(operands: Sequence[Any]) -> tuple[Any, Any, Any]:
    """Split the operands of a dot node, or any sequence with the same layout.

    Args:
        operands: The n weights, then the n inputs, then an optional bias.

    Returns:
        Three slices of `operands`: the weights, the inputs, and the bias (of length 0 or 1).
    """
    n = len(operands) // 2
    return operands[:n], operands[n : 2 * n], operands[2 * n :]


# The next two functions run once per neuron, so they inline split_dot_operands.


def _compute_dot(operands: Sequence[float]) -> float:
    n = len(operands) // 2
    product_sum = sum(map(mul, operands, operands[n : 2 * n]), 0.0)
    return product_sum + operands[-1] if len(operands) % 2 else product_sum


def _compute_dot_local_grads(operands: list[Scalar]) -> list[Scalar]:
    n = len(operands) // 2
    local_grads = operands[n : 2 * n] + operands[:n]  # ∂(w·x)/∂w = x and ∂(w·x)/∂x = w
    if len(operands) % 2:
        local_grads.append(1.0)
    return local_grads


_dot = define_variadic("dot", _compute_dot, _compute_dot_local_grads, symbol="Σ w·x")

DOT = _dot.operation  # type: ignore[attr-defined]
TOTAL = _total.operation  # type: ignore[attr-defined]


def dot(w: Iterable[Scalar], x: Iterable[Scalar], bias: Scalar | None = None) -> Any:
    """Compute w₁x₁ + … + wₙxₙ + bias as one node.

    Args:
        w: The weights.
        x: The inputs, one per weight.
        bias: An optional term to add.

    Returns:
        A Value if any operand is one, otherwise a float.

    Raises:
        ValueError: If `w` and `x` differ in length.

    >>> dot([1, 2], [3, 4], 0.5)
    11.5
    """
    if type(w) is not list or type(x) is not list:
        w, x = list(w), list(x)
    if len(w) != len(x):
        raise ValueError(f"dot needs one input per weight, got {len(w)} weights, {len(x)} inputs.")
    return _dot((*w, *x) if bias is None else (*w, *x, bias))


def compute_constant_max(xs: Sequence[Scalar]) -> Any:
    """Compute max(xs) without a gradient. Subtracting it keeps every exponential at most 1.

    Args:
        xs: At least one number or Value.

    Returns:
        A float or, during tracing, a node, since the trace must recompute it for other inputs.
    """
    return _build_constant_max(xs) if is_tracing() else max(map(read_untraced, xs))


def _build_constant_max(xs: Sequence[Scalar]) -> Any:
    # Pairwise reduction, so that each level of the tree compiles to one instruction.
    while len(xs) > 1:
        unpaired = xs[len(xs) // 2 * 2 :]
        xs = [*map(maximum, xs[::2], xs[1::2]), *unpaired]
    return stop_gradient(xs[0])


def _compute_logsumexp(xs: Sequence[float]) -> Scalar:
    if any(map(math.isnan, xs)):
        return math.nan
    max_x = max(xs)
    if math.isinf(max_x):
        return max_x
    # The term of the maximum is exactly 1. Letting log1p add it preserves the very small terms.
    others = list(xs)
    others.remove(max_x)
    return max_x + math.log1p(sum([math.exp(x - max_x) for x in others]))


def _decompose_logsumexp(*xs: Any) -> Any:
    """The same formula without a branch, for the compiler."""
    max_x = _build_constant_max(xs)
    is_max = [equal(x, max_x) for x in xs]
    other_terms = total([exp(x - max_x) - indicator for x, indicator in zip(xs, is_max)])
    return max_x + log1p(other_terms + (total(is_max) - 1))


_logsumexp: Rule = define_variadic(
    "logsumexp",
    _compute_logsumexp,
    lambda xs: softmax(xs),
    decomposition=_decompose_logsumexp,
    display_gradient=lambda x, y: exp(x - y),
)


def logsumexp(xs: Iterable[Scalar]) -> Any:
    """Compute log(exp(x₁) + … + exp(xₙ)) as one node, without overflow.

    Args:
        xs: The scores.

    Returns:
        A Value if any score is one, otherwise a float.

    Raises:
        ValueError: If `xs` is empty.
    """
    return _logsumexp(_validate_scores(xs, "logsumexp"))


def log_softmax(xs: Iterable[Scalar]) -> list[Any]:
    """Compute the logarithm of softmax(xs), accurately even where softmax underflows.

    Args:
        xs: The scores.

    Returns:
        One log-probability per score: Values if any score is one, otherwise floats.

    Raises:
        ValueError: If `xs` is empty.
    """
    scores = _validate_scores(xs, "log_softmax")
    max_score = compute_constant_max(scores)
    shifted = [score - max_score for score in scores]
    log_normalizer = logsumexp(shifted)
    return [score - log_normalizer for score in shifted]


def softmax(xs: Iterable[Scalar]) -> list[Any]:
    """Compute exp(xᵢ) / Σ exp(xⱼ) for each score.

    Args:
        xs: The scores.

    Returns:
        Probabilities that sum to 1: Values if any score is one, otherwise floats.

    Raises:
        ValueError: If `xs` is empty.
    """
    return [exp(x) for x in log_softmax(_validate_scores(xs, "softmax"))]


def is_softmax(node: object) -> bool:
    """Return whether `node` is an output of softmax, which has the form exp(x − logsumexp(xs))."""
    if not isinstance(node, Value) or node.operation is not exp.operation:
        return False
    exponent = node.parents[0]
    if exponent.operation is not SUB:
        return False
    return exponent.parents[-1].operation is _logsumexp.operation  # type: ignore[attr-defined]


def _validate_scores(xs: Iterable[Scalar], function_name: str) -> tuple[Scalar, ...]:
    scores = tuple([x if isinstance(x, Value) else as_float(x) for x in xs])
    if not scores:
        raise ValueError(f"{function_name} needs at least one number, but xs is empty.")
    return scores
