"""mg.primitive."""

import math

import pytest

import micrograd_fr as mg
from micrograd_fr import Value


def test_derivative_written_with_package_functions_has_second_order():
    hypot = mg.primitive(math.hypot, lambda a, b: (a / hypot(a, b), b / hypot(a, b)))
    assert mg.grad(mg.grad(hypot), 1)(3, 4) == pytest.approx(-12 / 125)


def test_drawing_shows_name_of_primitive():
    hypot = mg.primitive(math.hypot, lambda a, b: (a / hypot(a, b), b / hypot(a, b)))
    assert "hypot" in mg.draw(hypot(Value(3), 4)).svg


def test_derivative_written_with_math_raises_at_second_order():
    sinh = mg.primitive(math.sinh, math.cosh)
    assert mg.grad(sinh)(1.0) == mg.jvp(sinh, 1.0, 1.0)[1] == math.cosh(1)
    with pytest.raises(TypeError, match="package's functions"):
        mg.grad(mg.grad(sinh))(1.0)


def test_derivative_that_reads_data_raises_at_second_order():
    cube = mg.primitive(lambda x: x**3, lambda x: 3 * getattr(x, "data", x) ** 2)
    assert mg.grad(cube)(2) == 12
    with pytest.raises(TypeError, match=r"without \.data"):
        mg.grad(mg.grad(cube))(2)


def test_derivative_that_branches_has_second_order():
    huber = mg.primitive(lambda x: x * x / 2 if x < 1 else x - 0.5, lambda x: x if x < 1 else 1)
    assert [mg.grad(mg.grad(huber))(x) for x in (0.5, 2)] == [1, 0]
