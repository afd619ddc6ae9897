"""Reference implementations in mpmath. They share no code with the package."""

from types import SimpleNamespace

import mpmath as mp
from hypothesis import reject


def logsumexp(xs):
    return mp.log(mp.fsum(map(mp.exp, xs)))


def reject_near_zero(x):
    """Return `x`, or reject the hypothesis example if `x` is too near a kink at 0."""
    if abs(x) < 1e-6:
        reject()
    return x


exact = SimpleNamespace(
    exp=mp.exp,
    expm1=mp.expm1,
    log=mp.log,
    log1p=mp.log1p,
    sqrt=mp.sqrt,
    sin=mp.sin,
    cos=mp.cos,
    tan=mp.tan,
    atan=mp.atan,
    tanh=mp.tanh,
    sigmoid=lambda x: 1 / (1 + mp.exp(-x)),
    softplus=lambda x: mp.log1p(mp.exp(x)),
    relu=lambda x: max(reject_near_zero(x), 0),
    leaky_relu=lambda x: x if reject_near_zero(x) > 0 else mp.mpf(0.01) * x,
    sign=lambda x: mp.sign(reject_near_zero(x)),
    maximum=lambda a, b: a if reject_near_zero(a - b) > 0 else b,
    minimum=lambda a, b: b if reject_near_zero(a - b) > 0 else a,
    dot=lambda w, x, b=0: mp.fdot(w, x) + b,
    total=mp.fsum,
    logsumexp=logsumexp,
    softmax=lambda xs: [mp.exp(x - logsumexp(xs)) for x in xs],
    log_softmax=lambda xs: [x - logsumexp(xs) for x in xs],
)


def build_exact_function(expression):
    """Return the mpmath version of an expression from `testing.expressions`."""
    f = expression.on(exact)
    f.__globals__["abs"] = lambda x: abs(reject_near_zero(x))
    return f


def compute_derivative(f, point, *indices, digits=120, relative=False):
    """Compute a partial derivative by central differences in high precision.

    Args:
        f: A function of mpmath numbers.
        point: The arguments of `f`.
        *indices: The argument to differentiate with respect to, at each order. With none, the
            result is f(*point).
        digits: The working precision, in decimal digits.
        relative: Whether to scale the step to an argument of magnitude below 1.
    """

    def differentiate(xs, indices):
        if not indices:
            return mp.mpf(f(*xs))
        index, *remaining = indices
        step = mp.mpf(10) ** -25
        if relative and xs[index]:
            step *= min(abs(xs[index]), 1)
        upper = [*xs[:index], xs[index] + step, *xs[index + 1 :]]
        lower = [*xs[:index], xs[index] - step, *xs[index + 1 :]]
        return (differentiate(upper, remaining) - differentiate(lower, remaining)) / (2 * step)

    with mp.workdps(digits):
        return differentiate([mp.mpf(x) for x in point], indices)
