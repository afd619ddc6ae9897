"""Names for the nodes of a graph, in the course's notation where they belong to a network.

In layer h, neuron j has the sum aj⁽ʰ⁾, the output zj⁽ʰ⁾ and the error δj⁽ʰ⁾. Its weight wij⁽ʰ⁾
multiplies input i, and w0j⁽ʰ⁾ is its bias. A node's label takes priority over these names.
"""

import re
import unicodedata

from micrograd_fr.engine.value import Value
from micrograd_fr.parameters.parameter import Parameter

from .structure.calls import LayerCall

_SUPERSCRIPTS = str.maketrans("0123456789()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾")


def format_layer_superscript(layer_number: int) -> str:
    """Return `layer_number` as a superscript in parentheses, such as "⁽²⁾"."""
    return f"({layer_number})".translate(_SUPERSCRIPTS)


def format_weight_name(input_number: int, neuron_number: int) -> str:
    """Return a name such as "w12", or "w1_12" if either number has several digits."""
    separator = "" if max(input_number, neuron_number) < 10 else "_"
    return f"w{input_number}{separator}{neuron_number}"


def assign_course_names(layers: list[LayerCall]) -> dict[Value, str]:
    """Name the inputs, weights, sums and outputs of `layers`.

    Args:
        layers: The layer calls of a graph.

    Returns:
        The name of each node. The layer superscript is omitted if there is only one layer. If a
        layer has several calls, the names of their sums and outputs end with their subscript.
    """
    names: dict[Value, str] = {}
    has_several_layers = any(layer.number > 1 for layer in layers)
    for layer in layers:
        superscript = format_layer_superscript(layer.number) if has_several_layers else ""
        suffix = superscript + layer.subscript
        for neuron in layer.neurons:
            names[neuron.z] = f"z{neuron.number}{suffix}"
            names[neuron.a] = f"a{neuron.number}{suffix}"  # a is z without an activation
            for i, parameter in enumerate(neuron.parameters, start=1):
                if parameter not in names:
                    input_number = i if i <= len(neuron.weights) else 0  # the bias is last
                    names[parameter] = format_weight_name(input_number, neuron.number) + superscript
        for x, name in zip(layer.neurons[0].inputs, _list_input_names(layer)):
            is_data = isinstance(x, Value) and not isinstance(x, Parameter)
            if is_data and (x.operation is None or layer.number == 1):
                names.setdefault(x, name)
    return names


def _list_input_names(layer: LayerCall) -> list[str]:
    if layer.window:
        return [f"x{list(index)}" for index in layer.window.list_input_indices()]
    return [f"x{i + 1}{layer.subscript}" for i in range(len(layer.neurons[0].inputs))]


def get_delta_name(sum_name: str) -> str | None:
    """Return "δ3" for "a3", or None if `sum_name` is not in the course's notation."""
    if re.fullmatch(r"a\d+(⁽\S+⁾)?(\[[\d, ]+\])*", sum_name):
        return "δ" + sum_name[1:]
    return None


def normalize_name(name: str) -> str:
    """Return `name` for searching: "a3(1)". Only a comma between two digits is kept."""
    compact_name = "".join(unicodedata.normalize("NFKC", name).split())
    return re.sub(r"(?<!\d),|,(?!\d)", "", compact_name)
