"""What `parameters()` finds, and the sequence that it returns."""

from collections import ChainMap, UserList, deque
from types import MappingProxyType

import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim


@pytest.mark.parametrize(
    "wrap",
    [
        lambda layer: frozendict(a=layer),
        lambda layer: MappingProxyType({"a": layer}),
        lambda layer: ChainMap({"a": [layer]}),
        lambda layer: deque([layer]),
        lambda layer: UserList(["text", layer]),
        lambda layer: {"a": layer}.values(),
    ],
)
def test_weights_are_found_in_any_mapping_or_sequence(wrap):
    model = nn.Module()
    model.body = wrap(nn.Linear(2, 4))
    model.head = nn.Linear(4, 1)
    assert len(model.parameters()) == len(model.named_parameters()) == 17
    assert sum(array.size for array in model.state_dict().values()) == 17


def test_parameters_are_listed_neuron_by_neuron():
    layer = nn.Linear(2, 2)
    layer.weight = [[1, 2], [4, 5]]
    layer.bias = [3, 6]
    assert [parameter.data for parameter in layer.parameters()] == [1, 2, 3, 4, 5, 6]


def test_parameter_lists_concatenate_like_lists():
    first, second = nn.Linear(2, 1).parameters(), nn.Linear(1, 1).parameters()
    extra = [nn.Parameter(0)]
    assert first + second + extra == [*first, *second, *extra]
    assert extra + first == [*extra, *first[:3]]


def test_optimizer_on_some_elements_moves_only_those():
    layer = nn.Linear(6, 5, init=0)
    optimizer = optim.SGD([layer.weight[0, 1], *layer.neurons[2].parameters()], 1.0)
    sum(layer([1.0] * 6)).backward()
    optimizer.step()
    assert layer.weight.data.sum(axis=1).tolist() == [-1, 0, -6, 0, 0]
    assert layer.bias.data.tolist() == [0, 0, -1, 0, 0]


def test_training_creates_no_parameter_objects(backend):
    model = nn.MLP(8, [8, 8])
    optimizer = optim.Adam(model.parameters())
    X = [[0.5] * 8] * 3
    mg.fit(model, X, X, epochs=2, optimizer=optimizer)
    mg.mean_loss(model, X, X).backward()
    mg.total(model(X[0])).backward()
    optimizer.step()
    assert sum(len(layer.weight.buffer.get_cache().elements) for layer in model.layers) <= 2
