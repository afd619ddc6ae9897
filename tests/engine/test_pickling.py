import copy
import io
import pickle

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn

with_each_copier = pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda obj: pickle.loads(pickle.dumps(obj))]
)
cube = mg.primitive(lambda x: x**3, lambda x: 3 * x * x, name="cube")


@with_each_copier
@pytest.mark.slow
def test_long_chain_keeps_its_shared_nodes(clone):
    x = Value(0.5, label="x")
    partial_sums = [x]
    for _ in range(20_000):
        partial_sums.append(partial_sums[-1] + x)
    y, middle, x2, reversed_sums = clone((partial_sums[-1], partial_sums[9], x, partial_sums[::-1]))
    y.backward()
    assert (y.data, x2.grad, x2.label, middle.grad, x.grad) == (10_000.5, 20_001, "x", 1, 0)
    assert reversed_sums[0] is y and reversed_sums[-1] is x2


@with_each_copier
def test_copied_loss_uses_copied_model_parameters(clone):
    model = nn.TwoLayerTanh()
    loss = cube(model.loss([1, 2], 1)) + mg.dot([2], [model.w11])
    model2, loss2 = clone((model, loss))
    loss.backward()
    loss2.backward()
    assert [p.grad for p in model2.parameters()] == [p.grad for p in model.parameters()]
    assert isinstance(model2.w11, nn.Parameter)
    assert model2.layers[0].neurons[0].activation is mg.tanh


def test_open_pickler_does_not_affect_next_pickler():
    y = sum(Value(1) for _ in range(5000))
    first = pickle.Pickler(io.BytesIO())
    first.dump(y)
    assert pickle.loads(pickle.dumps(y)).data == 5000
