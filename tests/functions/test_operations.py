"""The value and the local gradients of each operation, against its row in tests/operations.py."""

import math

import mpmath as mp
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import Value
from micrograd_fr.engine import rules
from micrograd_fr.engine.operation import OPERATIONS
from tests.functions.helpers import assert_accurate
from tests.operations import OPERATION_CASES
from tests.oracle import compute_derivative

NAMES_WITH_REFERENCE = [name for name, row in OPERATION_CASES.items() if row.reference]


def test_every_operation_has_a_row():
    assert set(OPERATION_CASES) == set(OPERATIONS)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES_WITH_REFERENCE)
@given(data=st.data())
def test_value_and_local_gradients_match_oracle_over_domain(name, data):
    row = OPERATION_CASES[name]
    point = data.draw(row.domain)
    if not isinstance(point, tuple):
        point = (point,)
    node = OPERATIONS[name].apply(*map(Value, point))
    assert node.op == name
    assert len(node.parents) == len(point)
    with mp.workdps(1000):
        operands = list(map(mp.mpf, point))
        value_scale = row.terms(*operands) if row.terms else None
        local_grad_scale = row.local_grad_scale(*operands) if row.local_grad_scale else None
    assert_accurate(node.data, compute_derivative(row.reference, point, digits=1000), value_scale)
    for index, local_grad in enumerate(node.local_grads):
        expected = compute_derivative(row.reference, point, index, digits=1000, relative=True)
        assert_accurate(local_grad, expected, local_grad_scale)


@pytest.mark.parametrize("name", NAMES_WITH_REFERENCE)
def test_float_operands_give_same_value_and_local_gradients_as_values(name):
    apply = OPERATIONS[name].apply
    for point in OPERATION_CASES[name].points:
        expected = apply(*map(Value, point))
        assert apply(*point) == expected.data
        assert type(apply(*point)) is float
        for index, leaf in enumerate(map(Value, point)):
            node = apply(*point[:index], leaf, *point[index + 1 :])
            assert (node.data, node.parents) == (expected.data, (leaf,))
            assert node.local_grads == (expected.local_grads[index],)


@pytest.mark.parametrize("name", [name for name, row in OPERATION_CASES.items() if row.kinks])
def test_local_gradients_at_kinks_follow_convention(name):
    for point, expected in OPERATION_CASES[name].kinks.items():
        assert OPERATIONS[name].apply(*map(Value, point)).local_grads == expected


@pytest.mark.parametrize("name", [name for name, row in OPERATION_CASES.items() if row.errors])
def test_domain_error_names_operation_and_operands(name):
    for point, error_type in OPERATION_CASES[name].errors.items():
        with pytest.raises(error_type) as exc_info:
            OPERATIONS[name].apply(*map(Value, point))
        message = str(exc_info.value)
        assert name in message
        assert all(repr(operand) in message for operand in point)


@pytest.mark.parametrize("name", OPERATION_CASES)
def test_nan_node_propagates_and_nan_float_raises(name):
    apply = OPERATIONS[name].apply
    nan_node = Value(math.inf) - math.inf
    for point in [*OPERATION_CASES[name].points, *OPERATION_CASES[name].kinks]:
        for index in range(len(point)):
            assert math.isnan(apply(*point[:index], nan_node, *point[index + 1 :]).data)
            if name != "neg":  # negating a float does not call the package
                with pytest.raises(ValueError, match="NaN"):
                    apply(*[math.nan if k == index else Value(x) for k, x in enumerate(point)])


@pytest.mark.parametrize("name", [name for name, op in OPERATIONS.items() if op.display_gradient])
def test_display_gradient_equals_local_gradient(name):
    op = OPERATIONS[name]
    for point in OPERATION_CASES[name].points:
        node = op.apply(*map(Value, point))
        assert [op.display_gradient(x, node.data) for x in point] == pytest.approx(node.local_grads)


@pytest.mark.parametrize("name", [name for name in NAMES_WITH_REFERENCE if hasattr(Value, name)])
def test_method_equals_function(name):
    x, *other_operands = OPERATION_CASES[name].points[0]
    assert getattr(Value(x), name)(*other_operands).data == getattr(mg, name)(x, *other_operands)


@pytest.mark.parametrize("k", [1, 2])
def test_power_log_gradients_match_oracle_at_nonzero_base(k):
    """The engine only uses power_log at a base of 0, where a wrong factor would also give 0."""
    a, b = Value(1.7), Value(2.3)
    rules._define_power_log(k)(a, b).backward()
    expected = [
        float(mp.diff(lambda a, b: a**b * mp.log(a) ** k, (1.7, 2.3), orders))
        for orders in [(1, 0), (0, 1)]
    ]
    assert [a.grad, b.grad] == pytest.approx(expected, rel=1e-13)


def test_remainder_is_differentiable_in_both_operands():
    assert mg.grad(lambda x: x % 3)(7.5) == 1
    assert mg.grad(lambda modulus: 7.5 % modulus)(3) == -2


def test_logaddexp_handles_large_and_infinite_operands():
    assert mg.logaddexp(1000, 1000) == 1000 + math.log(2)
    assert mg.logaddexp(-math.inf, -math.inf) == -math.inf
