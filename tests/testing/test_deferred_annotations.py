"""User code may be annotated with names that exist only for a type checker."""

from typing import TYPE_CHECKING

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import modular, nn, testing

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from micrograd_fr import Value

X = np.array([[0.5, -1.0], [2.0, 0.3], [-0.7, 1.1]])


def cube(x: Value) -> Value:
    return x**3


def squared_distance(prediction: list[Value], target: list[Value]) -> Value:
    return sum((p - t) ** 2 for p, t in zip(prediction, target))


def square_elements(xs: list[Value]) -> list[Value]:
    return [x * x for x in xs]


class AutogradSquare(nn.Module):
    def forward(self, xs: list[Value]) -> list[Value]:
        return square_elements(xs)


class ManualSquare:
    last_input: NDArray

    def forward(self, X: NDArray) -> NDArray:
        self.last_input = X
        return X**2

    def backward_delta(self, input: NDArray, delta: NDArray) -> NDArray:
        return 2 * input * delta


class ManualLoss:
    def forward(self, y: NDArray, yhat: NDArray) -> NDArray:
        return ((yhat - y) ** 2).sum(axis=1)

    def backward(self, y: NDArray, yhat: NDArray) -> NDArray:
        return 2 * (yhat - y)


class Container:
    def __init__(self) -> None:
        self.modules = [ManualSquare()]

    def forward(self, X: NDArray) -> NDArray:
        return self.modules[0].forward(X)

    def backward(self, input: NDArray, delta: NDArray) -> NDArray:
        return self.modules[0].backward_delta(input, delta)


class OverwritingNode:
    def __init__(self, data: float, parents: tuple[Value, ...] = ()) -> None:
        self.data = data
        self.grad = 0.0
        self.parents = parents

    def __add__(self, other: Value) -> Value:
        return OverwritingNode(self.data + other.data, (self, other))

    def backward(self, grad: float = 1.0) -> None:
        self.grad = grad
        for parent in self.parents:
            parent.backward(grad)


def test_annotations_of_this_module_cannot_be_evaluated():
    with pytest.raises(NameError, match="Value"):
        _ = cube.__annotations__


def test_gradcheck_reads_argument_names():
    (finding,) = testing.gradcheck(cube, 2.0).findings
    assert (finding.derivative, finding.status) == ("∂f/∂x", "right")
    assert testing.gradcheck(AutogradSquare(), X[0]).count("right") == 4


@pytest.mark.parametrize("compiled", [False, True])
def test_batched_accepts_annotated_module_and_loss(compiled):
    module = modular.Batched(AutogradSquare(), compiled)
    assert module.backward_delta(X, np.ones_like(X)) == pytest.approx(2 * X)
    loss = modular.Batched(squared_distance, compiled)
    assert loss.backward(np.zeros_like(X), X) == pytest.approx(2 * X)


def test_manual_accepts_annotated_module():
    assert mg.grad(modular.Manual(ManualSquare()))(3.0) == 6


@pytest.mark.parametrize("like", [None, square_elements, AutogradSquare()])
@pytest.mark.parametrize("module_class", [ManualSquare, Container])
def test_check_module_accepts_annotated_module_and_reference(module_class, like):
    report = modular.check_module(module_class(), X, like=like)
    assert report, report
    assert report.methods[-1].startswith("backward")


def test_check_loss_accepts_annotated_loss_and_reference():
    report = modular.check_loss(ManualLoss(), X**2, X, like=squared_distance)
    assert report, report


def test_check_network_accepts_annotated_container():
    report = modular.check_network(Container(), ManualLoss(), X, X)
    assert report, report
    assert "backward_delta" in report.parts[0].methods


def test_check_engine_accepts_annotated_class():
    (diagnostic,) = testing.check_engine(OverwritingNode).mistakes
    assert diagnostic.mistake == "overwritten"
