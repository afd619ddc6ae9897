"""What a student sees when inspecting the engine."""

import inspect

import pytest

import micrograd_fr as mg
from micrograd_fr import Value


@pytest.mark.parametrize(
    ("method", "rule"),
    [(Value.tanh, "sech2"), (Value.log, "1 / x"), (Value.__truediv__, "-y / b"), (mg.relu, "step")],
)
def test_the_source_of_a_method_shows_its_rule(method, rule):
    assert rule in inspect.getsource(method).partition("def ")[0]


@pytest.mark.parametrize("name", ["_prev", "_backward"])
def test_micrograd_private_names_raise_with_replacement(name):
    with pytest.raises(AttributeError, match=r"\.parents.*\.local_grads"):
        getattr(Value(1), name)
