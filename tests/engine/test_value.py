import math
import operator
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import Value

OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
TWOS = [2, 2.0, np.int64(2), np.float32(2), np.float64(2), np.array(2.0), Fraction(2), Decimal(2)]


@pytest.mark.parametrize("two", TWOS, ids=repr)
def test_every_real_number_becomes_a_float(two):
    x = Value(3)
    x.data = two
    results = [
        x,
        Value(two),
        *(op(Value(3), two) for op in OPERATORS),
        *(op(two, Value(3)) for op in OPERATORS[:4]),
    ]
    assert [r.data for r in results] == [2, 2, 5, 1, 6, 1.5, 9, 5, -1, 6, 2 / 3]
    assert all(type(r.data) is float for r in results)


def test_float32_operands_do_not_lower_the_precision():
    assert (Value(0.1) * np.float32(3)).data == 0.1 * 3


@pytest.mark.parametrize("invalid", ["ab", "1", None, 1j, np.complex64(1), [1.0]], ids=repr)
def test_non_real_operand_raises_type_error(invalid):
    attempts = [
        Value,
        lambda b: Value(1) + b,
        lambda b: Value(1) ** b,
        mg.tanh,
        lambda b: mg.total([Value(1), b]),
    ]
    for attempt in [*attempts, lambda b: setattr(Value(1), "data", b)]:
        with pytest.raises(TypeError, match="real number"):
            attempt(invalid)


def test_values_and_nan_are_refused_but_not_inf():
    with pytest.raises(TypeError, match=r"\.data"):
        Value(Value(4))
    with pytest.raises(ValueError, match="NaN"):
        Value(math.nan)
    assert Value(-math.inf).data == -math.inf


def test_only_a_leaf_can_be_assigned():
    with pytest.raises(AttributeError, match="leaf"):
        (Value(1) + 1).data = 3


def test_one_node_per_operation_with_parents_in_order():
    a, b = Value(6, label="a"), Value(3)
    y = a / b
    assert (y.op, y.parents, y.local_grads) == ("/", (a, b), (1 / 3, -2 / 3))
    assert (2 - a).operands == (2.0, a) and (2 - a).parents == (a,)
    assert (a * a).parents == (a, a)
    assert mg.dot([a, 2], [b, a], b).parents == (a, b, a, b)
    assert (a.op, a.parents, a.local_grads, a.label, b.label) == ("", (), (), "a", "")
    assert (Value(49) / Value(49)).data == 1


def test_float_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match=r"mg\.exp"):
        Value(1) * math.exp(Value(1))
    with pytest.raises(TypeError, match=r"\.data"):
        np.array([Value(1)], dtype=float)


def test_comparisons_use_the_number_and_equality_uses_identity():
    a, b = Value(1), Value(1)
    assert a == 1 and a != b and a <= b and a < 2 and Value(2) > a and a >= 1 and not Value(0)
    parameters = [a, b]
    parameters.remove(b)
    assert parameters[0] is a and len({a, b}) == 2
    assert f"{Value(1 / 3):.3f}" == "0.333"
    assert repr(Value(2, label="x")) == "Value(data=2.0, grad=0.0, label='x')"


def test_numpy_works_on_values():
    xs = np.array([Value(0.5), Value(-1)])
    y = np.tanh(np.array([[1.0, 2.0]]) @ xs).sum() + (xs[0] * np.ones(2)).sum() + np.arctan(xs[1])
    y.backward()
    local_grad = 1 / math.cosh(-1.5) ** 2
    assert [x.grad for x in xs] == pytest.approx([local_grad + 2, 2 * local_grad + 0.5])
    assert np.tanh(Value(0.5)).op == "tanh"
    assert [v.data for v in Value(2) ** np.arange(3)] == [1, 2, 4]


def test_detach_stops_the_gradient():
    x = Value(3)
    (x * x.detach()).backward()
    assert x.grad == 3


def test_tanh_and_sigmoid_are_accurate_at_extremes():
    assert (Value(355).tanh().data, Value(1e-17).tanh().data) == (1, 1e-17)
    assert Value(20).tanh().local_grads[0] == pytest.approx(
        1.6993417021166356e-17, rel=1e-15, abs=0
    )
    assert Value(40).sigmoid().local_grads[0] == pytest.approx(
        4.248354255291589e-18, rel=1e-15, abs=0
    )
    assert [Value(-1e308).sigmoid().data, Value(1e308).softplus().data] == [0, 1e308]
