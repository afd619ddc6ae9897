"""NumPy code computes the same result under the transformations as on arrays of floats."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from tests.transforms.helpers import LayerParams, eager_and_jit, flatten, unflatten

# Each expression maps two arrays of three numbers, a and b, to another.
TRACEABLE_EXPRESSIONS = [
    "a + b", "a * b - 1", "a / (1 + b**2)", "np.tanh(a)", "np.exp(-a * a)", "np.hypot(a, 3 - b)",
    "np.maximum(a, b)", "np.minimum(a, 0.5)", "np.clip(a, -1, 1)", "a.clip(min=0)", "np.abs(a)",
    "np.where(a > b, a, 2)", "np.where(a == b, a, -b)", "np.where((a > 0) & ~(b >= 1), a, b)",
    "a * (a == np.max(a))", "a * (a != b).sum()", "a * ((a > 0) + (b > 0))",
    "(a <= b).astype(float)",
    "np.concatenate([a[1:], [0.25]])", "np.stack([a, b]).mean(axis=0)", "np.vstack([a, b]).max(0)",
    "a - a.mean()", "a * np.var(b)", "a * np.std(np.append(b, 9))", "np.cumsum(a)", "a * b.prod()",
    "np.outer(a, b) @ np.ones(3)", "np.einsum('i,j->i', a, b)", "a * np.dot(a, b)", "np.square(a)",
    "a * np.linalg.norm(b, 1)", "a / np.linalg.norm(np.append(b, 1))", "np.diff(a, prepend=0)",
    "np.logaddexp(a, b)", "np.arcsinh(a)", "np.arctan2(a, 4 + np.sin(b))", "np.log2(1 + a * a)",
    "np.sign(a) * b", "a % 2", "np.floor(a) + np.ceil(b)", "np.rint(a)", "np.power(2, np.cos(a))",
    "np.maximum.accumulate(a)", "np.select([a > 1, b > 1], [a, b], 7)", "np.roll(a, 1)[::-1]",
    "a * np.any(b > 0)", "a * np.all(b > 0)", "np.copysign(a, b + 0.1)", "np.fmod(a, 2)",
    "np.ones(3) * a[0]", "np.full_like(a, 2) * np.float64(3) * b[1]", "a * np.ptp(b)",
    "mg.softplus(a)", "mg.gelu(a)", "mg.where(mg.less(a, b), a, b)", "np.average(a) * b",
    "a * ((a > 0).astype(float) + (b > 0).astype(int))", "a * ~(b[0] > 0)", "np.round(a, 1) * b",
    "a * ((a[0] > 0) + (b.sum() > 0))", "a * np.dot(a > 0, b > 0)", "copy.deepcopy([a])[0]",
    "a * ((a > 0).max() + (b > 0).max())", "np.cumsum(a > 0) * b", "np.pad(a, 1)[:3]",
    "copy.copy(a[0]) * b", "a * (b > 0).mean()", "a * sum(x > 0 for x in b)",
]  # fmt: skip
MASK_INDEX_EXPRESSION = "a * b[b > 0].sum()"
BRANCHING_EXPRESSIONS = [
    "np.sort(a)",
    MASK_INDEX_EXPRESSION,
    "a * b[np.argmax(a)]",
    "a * np.median(b)",
]
# NumPy and compiled code round differently, so they may disagree on a tie between computed
# numbers. Only these expressions, which compare nothing, may follow another one.
SMOOTH_EXPRESSIONS = [
    "a + b", "a * b - 1", "a / (1 + b**2)", "np.tanh(a)", "np.concatenate([a[1:], [0.25]])",
    "np.stack([a, b]).mean(axis=0)", "np.cumsum(a)", "np.logaddexp(a, b)", "mg.gelu(a)",
]  # fmt: skip

# A function that packs a and b into a tree p, and the source code that unpacks them.
TREE_LAYOUTS = [
    (lambda a, b: [a, b], "p"),
    (lambda a, b: (a, b), "p"),
    (lambda a, b: LayerParams(a, b), "p.W, p.b"),
    (lambda a, b: np.stack([a, b]), "p"),
    (lambda a, b: {"a": a, "rest": [b, 1.5]}, "p['a'], p['rest'][0] * p['rest'][1]"),
    (lambda a, b: [({"k": a},), b[:, None]], "p[0][0]['k'], p[1][:, 0]"),
]
ARRAYS_WITH_TIES = st.lists(
    st.sampled_from([-1.0, 0.0, 0.5, 1.0, 2.5]), min_size=3, max_size=3
).map(np.array)


def make_arrays_without_ties():
    return [np.array([0.3, -1.2, 2.1]), np.array([1.7, 0.4, -0.6])]


def build_function(expressions, unpack_source):
    body = "".join(f"    a, b = b, {expression}\n" for expression in expressions)
    namespace = {"np": np, "mg": mg, "copy": copy}
    exec(f"def f(p):\n    a, b = {unpack_source}\n{body}    return np.sum(a * b + b)", namespace)
    return namespace["f"]


def compute_central_differences(f, tree, step=1e-6):
    point = np.array(flatten(tree))

    def evaluate(elements):
        return f(unflatten(tree, iter(elements)))

    return [
        (evaluate(point + offset) - evaluate(point - offset)) / (2 * step)
        for offset in step * np.eye(len(point))
    ]


def assert_transforms_match_numpy(expressions, layout, a, b):
    pack, unpack_source = layout
    f = build_function(expressions, unpack_source)
    p = pack(a, b)
    expected = pytest.approx(f(p), rel=1e-12, abs=1e-12)
    value, grad = mg.value_and_grad(f)(p)
    assert value == expected
    jvp_value, tangent = mg.jvp(f, (p,), (p,))
    assert jvp_value == expected
    assert tangent == pytest.approx(np.dot(flatten(grad), flatten(p)), abs=1e-9)
    if MASK_INDEX_EXPRESSION in expressions:
        with pytest.raises(mg.CompileError):
            mg.jit(f)(p)
        return
    jitted = mg.jit(mg.value_and_grad(f))
    jitted(pack(*make_arrays_without_ties()))  # the trace must also be valid at the ties
    jit_value, jit_grad = jitted(p)
    assert jit_value == expected
    assert flatten(jit_grad) == pytest.approx(flatten(grad), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("expression", TRACEABLE_EXPRESSIONS + BRANCHING_EXPRESSIONS)
def test_expression_matches_numpy_at_ties(expression):
    a = np.array([1.0, 1, -0.5])
    b = np.array([1.0, 2.5, 0])
    assert_transforms_match_numpy([expression], TREE_LAYOUTS[0], a, b)


@pytest.mark.parametrize("expression", TRACEABLE_EXPRESSIONS + BRANCHING_EXPRESSIONS)
def test_expression_gradient_matches_central_differences(expression):
    f = build_function([expression], "p")
    p = make_arrays_without_ties()
    expected = compute_central_differences(f, p)
    assert flatten(mg.grad(f)(p)) == pytest.approx(expected, rel=1e-6, abs=1e-7)


@pytest.mark.slow
@given(
    st.sampled_from(TRACEABLE_EXPRESSIONS),
    st.lists(st.sampled_from(SMOOTH_EXPRESSIONS), max_size=3),
    st.sampled_from(TREE_LAYOUTS),
    ARRAYS_WITH_TIES,
    ARRAYS_WITH_TIES,
)
def test_composed_expressions_match_numpy_for_each_tree_layout(first, rest, layout, a, b):
    assert_transforms_match_numpy([first, *rest], layout, a, b)


@eager_and_jit
def test_comparisons_keep_python_or_numpy_boolean_arithmetic(wrap):
    assert wrap(mg.value_and_grad(lambda x, y: x * ((x > 0) + (y > 0)), (0, 1)))(3, 1)[0] == 6
    assert wrap(mg.value_and_grad(lambda x: x * ((x > 0) - (x < 0))))(-3) == (3, -1)
    numpy_zero = np.float64(0)
    assert wrap(mg.value_and_grad(lambda x: x * ((x > numpy_zero) + (x > 1))))(3)[0] == 3
    x = np.array([0.5, 2, -1.5])
    assert wrap(lambda x, m, k: (x * (m + k) - ~m).sum())(x, x > 0, x > 1) == 1.5
