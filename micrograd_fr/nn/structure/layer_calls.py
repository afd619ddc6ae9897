"""Collect the neurons of a graph into calls of layers."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

from micrograd_fr._utils.nested_list import flatten_list
from micrograd_fr.engine.graph import extend_topological_order, topological_order
from micrograd_fr.engine.origin import LayerRecord, get_neuron_record
from micrograd_fr.engine.tracing import InternalScope
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.reductions import DOT, split_dot_operands
from micrograd_fr.parameters.parameter import get_row

from .calls import LayerCall, NeuronCall
from .custom_neurons import find_custom_neurons, find_custom_outputs


def find_layers(outputs: Any) -> list[list[NeuronCall]]:
    """Return the neurons behind the nested list `outputs`, for each call of a layer."""
    with InternalScope():
        order = topological_order(*flatten_list(outputs))
        return [call.neurons for call in find_layer_calls(order)]


def find_layer_calls(order: list[Value]) -> list[LayerCall]:
    """Return every call of a layer among the nodes of `order`, which is topologically sorted."""
    neurons: dict[Value, NeuronCall] = {}
    records: dict[Value, LayerRecord] = {}
    output_by_sum: dict[Value, Value] = {}
    row_indices: dict[int, dict[Value, int]] = {}  # for each array, by the row's first weight
    for node in order:
        record = get_neuron_record(node)
        if isinstance(record, Value):
            output_by_sum.setdefault(record, node)
        elif record is not None:
            weight = record[0]
            if id(weight) not in row_indices:
                row_indices[id(weight)] = {weight[j][0]: j for j in range(len(weight))}
            neuron = _read_neuron(node, row_indices[id(weight)])
            if neuron:
                neurons[neuron.a] = neuron
                records[neuron.a] = record
                if node is not neuron.a:
                    output_by_sum[neuron.a] = node

    custom_neurons = find_custom_neurons([node for node in order if node not in records])
    if custom_neurons:
        neurons |= {neuron.a: neuron for neuron in custom_neurons}
        neurons = {node: neurons[node] for node in order if node in neurons}
        output_by_sum = find_custom_outputs(custom_neurons, neurons.values(), order) | output_by_sum
    for a, z in output_by_sum.items():
        if a in neurons:
            neurons[a].activation = _list_nodes_between(a, z)
    return _group_by_call(neurons.values(), records)


def _read_neuron(z: Value, row_indices: dict[Value, int]) -> NeuronCall | None:
    """Go back through the activation that computed `z`, to the dot of a row of its layer."""
    visited = set()
    stack = [z]
    while stack:
        node = stack.pop()
        if node.operation is DOT and node.parents[0] in row_indices:
            weights, inputs, biases = split_dot_operands(node.operands)
            bias = biases[0] if biases else None
            number = row_indices[weights[0]] + 1
            return NeuronCall(node, [*weights], [*inputs], bias, [node], number=number)
        if node not in visited:
            visited.add(node)
            stack += node.parents
    return None  # the activation detached its result


def _list_nodes_between(a: Value, z: Value) -> list[Value]:
    """Return the descendants of `a` that lead to `z`, in topological order."""
    descendants = {a: None}
    for node in extend_topological_order([z], {a: None}):
        if not descendants.keys().isdisjoint(node.parents):
            descendants[node] = None
    return list(descendants)[1:]


def _group_by_call(
    neurons: Iterable[NeuronCall], records: dict[Value, LayerRecord]
) -> list[LayerCall]:
    calls: dict[Hashable, LayerCall] = {}
    layer_numbers: dict[Hashable, int] = {}
    layer_by_neuron: dict[Hashable, Hashable] = {}
    repeat_counts = Counter[Hashable]()
    for neuron in neurons:
        record = records.get(neuron.a)
        layer_key: Hashable
        call_key: Hashable
        weight, bias, is_layer, *windows = record or (None, None, False)
        if is_layer:
            layer_key = id(weight), id(bias)
            call_key = id(record)
            call = LayerCall([], weight=weight, window=windows[0] if windows else None)
        else:
            # No module knows this neuron's layer: it is the neurons that read the same inputs.
            inputs = frozenset(neuron.inputs)
            row = None if record else neuron.row
            neuron_key = neuron.weights[0], neuron.weights[-1]
            matrix = row.table if row and row.position else None
            layer_key = layer_by_neuron.setdefault(neuron_key, matrix or inputs)
            repeat_counts[neuron_key, inputs] += 1
            call_key = layer_key, inputs, repeat_counts[neuron_key, inputs]
            call = LayerCall([])
        call.number = layer_numbers.setdefault(layer_key, len(layer_numbers) + 1)
        calls.setdefault(call_key, call).neurons.append(neuron)

    call_counts = Counter(call.number for call in calls.values())
    next_index = Counter[int]()
    for call in calls.values():
        if call_counts[call.number] > 1:
            call.index = next_index[call.number]
            next_index[call.number] += 1
        if call.weight is None:
            _number_neurons(call.neurons)
        call.neurons.sort(key=lambda neuron: neuron.number)
    return list(calls.values())


def _number_neurons(neurons: list[NeuronCall]) -> None:
    """Number separate neurons in the order of their weights, and give them one order of inputs."""

    def get_weight_position(neuron: NeuronCall) -> tuple[Any, ...]:
        weight: Any = neuron.weights[0]
        row = get_row(weight)
        return (row.table.creation_index, row.position, weight.column or 0) if row else ()

    neurons.sort(key=get_weight_position)
    rows = [neuron.row for neuron in neurons]
    row_numbers = [row.position[-1] + 1 for row in rows if row and row.position]
    numbers = row_numbers if len(set(row_numbers)) == len(neurons) else range(1, len(neurons) + 1)
    columns = {x: column for column, x in enumerate(neurons[0].inputs)}
    for neuron, number in zip(neurons, numbers):
        neuron.number = number
        if list(map(id, neuron.inputs)) != list(map(id, neurons[0].inputs)):
            terms = sorted(zip(neuron.inputs, neuron.weights), key=lambda term: columns[term[0]])
            neuron.inputs, neuron.weights = map(list, zip(*terms))
