"""Hypothesis strategies for floats, Values, expressions and small networks."""

import re
from collections.abc import Callable
from typing import Any

from hypothesis import currently_in_test_context, note
from hypothesis import strategies as st

from micrograd_fr._utils.optional_dependencies import import_eagerly
from micrograd_fr.engine import Value
from micrograd_fr.functions import leaky_relu, relu, sigmoid, softplus, tanh
from micrograd_fr.nn import MLP

from .expression import NONSMOOTH_TEMPLATES, SMOOTH_TEMPLATES, Expression

import_eagerly("hypothesis.strategies")

MAX_STEP_MAGNITUDE = 100.0  # above this, sines and differences amplify rounding error
_CONSTANTS = ("2", "0.5", "(-1.5)", "1", "0")


def numbers(low: float = -3.0, high: float = 3.0) -> st.SearchStrategy[float]:
    """Generate floats, excluding subnormal ones.

    Args:
        low: The inclusive lower bound.
        high: The inclusive upper bound.

    Returns:
        A strategy for floats.
    """
    return st.floats(low, high, allow_subnormal=False)


def values(low: float = -3.0, high: float = 3.0) -> st.SearchStrategy[Value]:
    """Generate new leaves.

    Args:
        low: The inclusive lower bound of `.data`.
        high: The inclusive upper bound of `.data`.

    Returns:
        A strategy for Values.
    """
    return numbers(low, high).map(Value)


@st.composite
def expressions(
    draw: st.DrawFn, inputs: int = 2, max_steps: int = 10, smooth: bool = False
) -> Expression:
    """Generate functions that are defined everywhere and reuse their intermediate results.

    Args:
        inputs: The number of arguments.
        max_steps: The maximum number of intermediate results.
        smooth: Whether to exclude the operations that have a kink.

    Returns:
        A strategy for Expressions.
    """
    point = tuple(draw(numbers()) for _ in range(inputs))
    templates = SMOOTH_TEMPLATES if smooth else SMOOTH_TEMPLATES + NONSMOOTH_TEMPLATES
    offsets = st.integers(0, inputs + max_steps)
    step_specs = st.tuples(
        st.sampled_from(templates), offsets, offsets, st.sampled_from(_CONSTANTS)
    )
    names = [f"x{index}" for index in range(inputs)]
    steps: list[str] = []
    for template, a_offset, b_offset, constant in draw(
        st.lists(step_specs, min_size=1, max_size=max_steps)
    ):
        # Offsets count back from the latest name, so shrinking them to 0 gives a simple chain.
        a = names[-1 - a_offset % len(names)]
        b = names[-1 - b_offset % len(names)]
        step = template.format(a=a, b=b, c=constant)
        if abs(Expression(tuple(steps), step, point)(*point)) > MAX_STEP_MAGNITUDE:
            step = f"mg.atan({step})"
        names.append(f"v{len(steps)}")
        steps.append(step)
    used_names = set(re.findall(r"v\d+", " ".join(steps)))
    result = " + ".join(name for name in names[inputs:] if name not in used_names)
    expression = Expression(tuple(steps), result, point)
    if currently_in_test_context():
        note(f"{expression!r}\n")  # a note is printed unindented, so it can be pasted and run
    return expression


@st.composite
def networks(
    draw: st.DrawFn, inputs: int = 2, outputs: int = 1, max_width: int = 4, smooth: bool = False
) -> MLP:
    """Generate networks with up to two hidden layers.

    Args:
        inputs: The number of inputs.
        outputs: The number of outputs.
        max_width: The maximum number of neurons in a hidden layer.
        smooth: Whether to exclude the activations that have a kink.

    Returns:
        A strategy for MLPs.
    """
    hidden_widths = draw(st.lists(st.integers(1, max_width), max_size=2))
    widths = [*hidden_widths, outputs]
    activations: list[Callable[..., Any]] = [tanh, sigmoid, softplus]
    if not smooth:
        activations += [relu, leaky_relu]
    activation = draw(st.sampled_from(activations))
    seed = draw(st.integers(0, 999))
    if currently_in_test_context():
        note(f"mg.nn.MLP({inputs}, {widths}, mg.{activation.__name__}, seed={seed})")
    return MLP(inputs, widths, activation, seed=seed)
