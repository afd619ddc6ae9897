import gc
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given

import micrograd_fr as mg
from micrograd_fr import Value
from micrograd_fr.engine.graph import compute_checked_gradients
from micrograd_fr.testing.strategies import expressions
from tests.oracle import build_exact_function, compute_derivative


def compute_value_and_grads(f, *point):
    xs = [Value(x) for x in point]
    y = f(*xs)
    y.backward()
    return y.data, *(x.grad for x in xs)


@given(expressions(inputs=3))
def test_gradients_of_random_graphs_match_mpmath(f):
    exact = build_exact_function(f)
    expected = [float(compute_derivative(exact, f.point, *i)) for i in [(), (0,), (1,), (2,)]]
    assert compute_value_and_grads(f, *f.point) == pytest.approx(expected, rel=1e-10, abs=1e-11)


@given(expressions())
def test_order_is_topological_and_checked_pass_matches_backward(f):
    y = f(*map(Value, f.point))
    order = mg.topological_order(y)
    index = {node: i for i, node in enumerate(order)}
    assert len(index) == len(order) and order[-1] is y
    assert all(index[p] < index[node] for node in order for p in node.parents)
    checked = compute_checked_gradients(y)
    y.backward()
    assert [v.grad for v in order] == pytest.approx([checked[v] for v in order], abs=1e-11)


@pytest.mark.parametrize(
    ("f", "point", "expected"),
    [
        (lambda a, b: a**b, (3, 2), (9, 6, 9.887510598012987)),
        (lambda x: 2**x, (3,), (8, 5.545177444479562)),
        (lambda x: x**0, (0,), (1, 0)),
        (lambda x: x**2, (-2,), (4, -4)),
        (lambda x: x.relu() ** 0.5, (-1,), (0, 0)),
        (lambda x: (x.sqrt() - 1).relu(), (0,), (0, 0)),
        (lambda x: mg.maximum(x.sqrt(), 1), (0,), (1, 0)),
        (
            lambda a, b: a.log() + a * b - b.sin(),
            (2, 5),
            (11.652071455223084, 5.5, 1.7163378145367738),
        ),
        (lambda a, b: (1 - a) ** 2 + 100 * (b - a * a) ** 2, (-1.2, 1), (24.2, -215.6, -88)),
    ],
)
def test_value_and_gradients_match_known_results(f, point, expected):
    assert compute_value_and_grads(f, *point) == pytest.approx(expected, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("f", "x", "message"),
    [
        (lambda x: x**0.5, 0, r"0.0 \*\* 0.5"),
        (lambda x: x ** Value(2), -2, "plain exponent"),
        (lambda x: x.sqrt().cos(), 0, r"sqrt\(0.0\)"),
        (lambda x: abs(x).sqrt(), 0, "sqrt"),
        (lambda x: x.sqrt() * 0, 0, "sqrt"),
        (lambda x: mg.dot([x], [math.inf]).tanh(), 1, "dot"),
        (lambda x: (x * 1e200 * 1e200).relu(), 1, r"inf.*1e\+200 \* 1e\+200"),
        (lambda x: (x * math.inf - math.inf).relu(), 1, "nan"),
        (lambda x: x * 1e200 * 1e200, 1e-300, "overflows"),
    ],
)
def test_failed_pass_names_operation_and_changes_no_leaf(f, x, message):
    x, other = Value(x), Value(1)
    x.grad, other.grad = 7.0, -3.0
    y = other * 2 + f(x) + other
    with pytest.raises(ArithmeticError, match=message):
        y.backward()
    assert (x.grad, other.grad) == (7, -3)


def test_accumulation_overflow_raises_and_keeps_gradient():
    x = Value(1e-300)
    y = x * 1.5e308
    y.backward()
    with pytest.raises(ArithmeticError, match="zero_grad"):
        y.backward()
    assert x.grad == 1.5e308


def test_leaves_accumulate_and_inner_nodes_hold_the_latest_pass():
    x = Value(2)
    inner = x * 3
    y = inner * 5 * 7
    for expected in (105, 210, 315):
        y.backward()
        assert (x.grad, inner.grad, y.grad) == (expected, 35, 1)
    x.backward()
    assert x.grad == 316


def test_checked_retry_accumulates_into_leaves():
    x = Value(-1)
    y = x.relu() ** 0.5 + 3 * x
    y.backward()
    y.backward()
    assert x.grad == 6


def test_backward_uses_data_of_forward_pass():
    x = Value(3)
    y = x * x
    x.data = 10
    y.backward()
    assert x.grad == 6


def test_long_sums_need_no_recursion():
    xs = [Value(1) for _ in range(50_000)]
    sum(xs).backward()
    assert {x.grad for x in xs} == {1}


def test_graphs_have_no_cycles():
    gc.collect()
    gc.disable()
    try:
        compute_value_and_grads(
            lambda x: mg.softmax([x.tanh(), mg.dot([x], [x]), x**2 / 3])[0], 0.5
        )
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_concurrent_backward_passes_are_independent():
    def compute_gradient(k):
        return compute_value_and_grads(lambda x: sum(x * k for _ in range(20_000)), 1)[1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compute_gradient, range(8))) == [20_000 * k for k in range(8)]
