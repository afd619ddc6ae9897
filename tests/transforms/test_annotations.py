"""The transformations accept functions whose annotations cannot be evaluated at run time."""

from typing import TYPE_CHECKING

import pytest

import micrograd_fr as mg

if TYPE_CHECKING:
    from micrograd_fr import Value


def cube(x: Value) -> Value:
    return x**3


def multiply(a: Value, b: Value) -> Value:
    return a * b


def multiply_pair(pair: tuple[Value, Value]) -> Value:
    return pair[0] * pair[1]


def test_grad_accepts_unresolvable_annotations():
    with pytest.raises(NameError, match="Value"):
        _ = cube.__annotations__
    assert mg.grad(cube)(2.0) == 12
    assert mg.hessian(cube)(2.0) == 12


def test_jvp_accepts_unresolvable_annotations():
    assert mg.jvp(cube, 2.0, 1.0) == (8, 12)
    # A tuple makes jvp inspect the signature.
    assert mg.jvp(multiply, (2.0, 5.0), (1.0, 0.0)) == (10, 5)
    assert mg.jvp(multiply_pair, (2.0, 5.0), (1.0, 0.0)) == (10, 5)


def test_jit_accepts_unresolvable_annotations():
    assert mg.jit(cube)(2.0) == 8
    assert mg.jit(mg.grad(multiply, (0, 1)))(2.0, 5.0) == (5, 2)
