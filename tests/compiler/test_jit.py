"""The calling convention of mg.jit: arguments, results and methods."""

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import Value
from tests.compiler.helpers import trace_at

pytestmark = pytest.mark.usefixtures("backend")


def test_function_is_traced_once_per_argument_shape(created_traces):
    def f(x, scale=1):
        return mg.total(x) * scale, [x[0], 7]

    jitted = mg.jit(f)
    assert jitted([1, 2], scale=3)[0] == 9
    total, pair = jitted([4, 5], scale=2)
    assert type(total) is float
    assert total == 18
    assert pair.tolist() == [4, 7]
    assert len(created_traces) == 1
    assert jitted([1, 2, 3], scale=1)[0] == 6


def test_gradients_follow_order_of_argnums():
    assert mg.jit(mg.grad(lambda a, b: a * b, (1, 0)))(2, 5) == (2, 5)


def test_map_accepts_lists_and_arrays():
    assert mg.jit(lambda a, b: a - b).map([1, 2, 3], np.ones(3)).tolist() == [0, 1, 2]


def test_value_argument_raises_type_error():
    jitted = trace_at(mg.grad(lambda x: x * x), 1)
    with pytest.raises(TypeError, match=r"jit\(grad\(f\)\)"):
        jitted(Value(2.0))


def test_detach_stops_gradient_but_is_recomputed():
    assert trace_at(mg.value_and_grad(lambda x: x * x.detach()), 1)(3) == (9, 3)
    derivative = mg.grad(lambda x: x**3, detach=True)
    assert trace_at(mg.value_and_grad(lambda x: x * derivative(x)), 1)(2) == (24, 12)


def test_jitted_method_binds_each_instance():
    class Scaler:
        k = 2.0

        @mg.jit
        def apply(self, x, mode="up"):
            return self.k * x if mode == "up" else x / self.k

    doubler, quadrupler = Scaler(), Scaler()
    quadrupler.k = 4.0
    assert doubler.apply(1) == 2
    assert quadrupler.apply(1) == 4
    assert quadrupler.apply(1, mode="down") == 0.25
    assert quadrupler.apply.map([1, 2]).tolist() == [4, 8]
    assert Scaler.apply(doubler, 3) == 6
