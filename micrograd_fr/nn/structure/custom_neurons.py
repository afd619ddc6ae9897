"""The neurons that a user's module computes from its own Parameters.

Such a module runs no code of this package, so the record has only its Parameters and its outputs.
A neuron is a weighted sum whose weights belong to a module. Plain Values never count as weights.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from micrograd_fr.engine.origin import get_call_token
from micrograd_fr.engine.rules import ADD, MUL
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.functions.reductions import DOT, TOTAL, split_dot_operands
from micrograd_fr.parameters.parameter import Parameter, get_row

from .calls import NeuronCall


def find_custom_neurons(order: list[Value]) -> list[NeuronCall]:
    """Return the weighted sums in `order`: dots, and explicit sums of products."""
    if not any(map(get_row, order)):
        return []
    neurons = []
    for node in order:
        if node.operation is DOT:
            first, second, biases = split_dot_operands(node.operands)
            for weights, inputs in ((first, second), (second, first)):
                if _are_weights_of(weights, inputs):
                    bias = biases[0] if biases else None
                    neurons.append(NeuronCall(node, [*weights], [*inputs], bias, [node]))
    explicit_sums = [_read_explicit_sum(node) for node in _find_explicit_sums(order)]
    # With one input, w·x + b is a neuron only beside others. Alone it is a gain and a shift.
    reader_counts = Counter(neuron.inputs[0] for neuron in explicit_sums if len(neuron.inputs) == 1)
    for neuron in explicit_sums:
        if len(neuron.inputs) > 1 or (neuron.inputs and reader_counts[neuron.inputs[0]] > 1):
            neurons.append(neuron)
    return neurons


def _are_weights_of(weights: Sequence[Scalar], inputs: Sequence[Scalar]) -> bool:
    """Parameters on both sides are a penalty, or the similarity of two embeddings."""
    return all(map(get_row, weights)) and not all(isinstance(x, Parameter) for x in inputs)


def _is_weighted_input(node: Value) -> bool:
    if node.operation is not MUL:
        return False
    operands = node.operands
    return _are_weights_of(operands[:1], operands[1:]) or _are_weights_of(
        operands[1:], operands[:1]
    )


def _find_explicit_sums(order: list[Value]) -> list[Value]:
    """Return the largest trees of additions whose terms are weighted inputs and one bias."""
    bias_counts = dict.fromkeys(filter(_is_weighted_input, order), 0)
    if not bias_counts:
        return []
    use_counts = Counter(chain.from_iterable(node.parents for node in order))
    roots: dict[Value, None] = {}
    for node in order:
        if node.operation is not ADD and node.operation is not TOTAL:
            continue
        # sum() starts from the constant 0. Any other constant would be a second bias.
        terms = [x for x in node.operands if isinstance(x, Value) or x != 0]
        subtrees = [x for x in terms if isinstance(x, Value) and not get_row(x)]
        if all(x in bias_counts and use_counts[x] == 1 for x in subtrees):
            bias_count = len(terms) - len(subtrees) + sum(bias_counts[x] for x in subtrees)
            if bias_count <= 1:
                bias_counts[node] = bias_count
                roots[node] = None
                for subtree in subtrees:
                    roots.pop(subtree, None)
    return list(roots)


def _read_explicit_sum(root: Value) -> NeuronCall:
    neuron = NeuronCall(root, [], [], None, [])
    stack: list[Scalar] = [root]
    while stack:
        term = stack.pop()
        if isinstance(term, Value) and term.operation is not None:
            neuron.sum_nodes.append(term)
            if term.operation is not MUL:
                stack += term.operands
        elif isinstance(term, Value) or term != 0:
            neuron.bias = term
    neuron.sum_nodes.reverse()
    for node in neuron.sum_nodes:
        if node.operation is MUL:
            first, second = node.operands
            weight, x = (first, second) if get_row(first) else (second, first)
            assert isinstance(weight, Value)
            neuron.weights.append(weight)
            neuron.inputs.append(x)
    return neuron


def find_custom_outputs(
    custom_neurons: list[NeuronCall], all_neurons: Iterable[NeuronCall], order: list[Value]
) -> dict[Value, Value]:
    """Map the sum of each of `custom_neurons` to its output, where that is known.

    The output is the first function of that sum alone which a module returns or a neuron reads.
    """
    neuron_inputs = {x for neuron in all_neurons for x in neuron.inputs}
    sum_by_node = {neuron.a: neuron.a for neuron in custom_neurons}
    output_by_sum: dict[Value, Value] = {}
    for node in order:
        if node not in sum_by_node:
            sums = set(map(sum_by_node.get, node.parents))
            a = sums.pop() if len(sums) == 1 else None
            if a is None:
                continue
            sum_by_node[node] = a
        if node in neuron_inputs or get_call_token(node) is not None:
            output_by_sum.setdefault(sum_by_node[node], node)
    return output_by_sum
