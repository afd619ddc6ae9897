"""The notes below a drawing: its legend, what is collapsed, and any warnings."""

import math

from micrograd_fr._utils.locale.translation import Translator
from micrograd_fr._utils.number_format import count_required_digits, format_number, format_operand
from micrograd_fr.drawing.analysis.level_of_detail import View
from micrograd_fr.engine.value import Value
from micrograd_fr.nn import Parameter
from micrograd_fr.nn.structure import NeuronCall

from .colors import GradientScale, WeightScale
from .node_labels import Labeler
from .scene import Line

_MAX_FORMULA_TERMS = 16
_MAX_OUTPUT_NAME_LENGTH = 12


def build_caption(view: View, labeler: Labeler) -> list[list[Line]]:
    """Return the caption of `view`, as rows of phrases."""
    rows = []
    neurons = [group.neuron for group in view.graph.expanded_groups if group.neuron]
    if view.level == "focus" and neurons:
        rows.append(_build_neuron_formula(neurons[0], labeler))
    rows.append(_build_gradient_legend(labeler) + _build_notation_legend(view, labeler))
    rows.append(_describe_view(view, labeler.translate))
    if any(group.layer or group.kind == "layer_calls" for group in view.graph.collapsed_groups):
        rows.append(build_weight_legend(labeler.translate))
    rows += [[Line(warning, "alert")] for warning in _collect_warnings(labeler)]
    return [row for row in rows if row]


def build_weight_legend(translate: Translator) -> list[Line]:
    """Return the caption row that explains the colors of weights."""
    scale = WeightScale([1])
    return [
        Line(translate("weights:")),
        Line(translate("positive|weights"), fill=scale.get_text_background(1)),
        Line(translate("negative|weights"), fill=scale.get_text_background(-1)),
    ]


def _build_gradient_legend(labeler: Labeler) -> list[Line]:
    source = labeler.source
    translate = labeler.translate
    edge_legend = [Line(translate("×k: local derivative"))]
    if source.is_user_defined and all(map(math.isnan, source.roots[0].local_grads)):
        edge_legend = []
    root_grads = [source.gradient(root) for root in source.roots]
    hides_gradients = "gradients" in labeler.style.hidden_quantities
    if not hides_gradients and all(grad is None for grad in root_grads):
        return [*edge_legend, Line(translate("no gradients yet: call backward()"))]

    if len(source.roots) == 1 and (hides_gradients or root_grads == [1]):
        name = labeler.format_name(source.roots[0])[:_MAX_OUTPUT_NAME_LENGTH]
        legend = [Line(f"∇ = ∂{name}/∂{translate('value')}")]
    else:
        legend = [Line("∇ = gradient")]
    if not hides_gradients:
        scale = GradientScale([1])
        legend += [
            Line(translate("positive"), fill=scale.get_fill(1)),
            Line(translate("negative"), fill=scale.get_fill(-1)),
            Line(translate("stronger = larger")),
        ]
    return legend + edge_legend


def _build_notation_legend(view: View, labeler: Labeler) -> list[Line]:
    legend = []
    if any("⁽" in labeler.format_name(node) for node in view.graph.representative_nodes):
        legend.append(Line(labeler.translate("⁽ʰ⁾: in layer h")))
    if any(layer.window for layer in view.example.layers):
        legend.append(
            Line(labeler.translate("[i, …]: a position in a convolution, counted from 0"))
        )
    if any(layer.index and not layer.window for layer in view.example.layers):
        text = labeler.translate("[k]: one of several calls of a layer, counted from 0")
        legend.append(Line(text))
    return legend


def _has_repeated_layer(view: View) -> bool:
    return any(layer.index for layer in view.example.layers)


def _describe_view(view: View, translate: Translator) -> list[Line]:
    graph = view.graph
    visible_nodes = {*graph.visible_nodes, *graph.visible_weights}
    is_batch = len(view.batch.examples) > 1 or view.is_rebuilt_row
    row = []
    if graph.collapsed_groups:
        node_count = len(view.source.order)
        template = "⊞ folded: {} of {} values; see level= and focus="
        row.append(Line(translate(template, node_count - len(visible_nodes), node_count)))
    if is_batch:
        row.append(Line(translate("shown: example={}", view.example_index)))
    shows_weights = any(isinstance(x, Parameter) or x in graph.weights for x in visible_nodes)
    if shows_weights and (is_batch or _has_repeated_layer(view)):
        row.append(Line(translate("a weight's ∇ sums all its uses")))
    return row


def _collect_warnings(labeler: Labeler) -> list[str]:
    warnings = []
    shows_gradients = "gradients" not in labeler.style.hidden_quantities
    if shows_gradients and labeler.source.has_accumulated_gradients(labeler.example.nodes):
        text = "some ∇ include other calls to backward(), so the links do not add up to them"
        warnings.append(labeler.translate(text))
    if labeler.stale_nodes:
        text = "dashed: stale, as a leaf's .data has changed since. Evaluate again."
        warnings.append(labeler.translate(text))
    return warnings


def _build_neuron_formula(neuron: NeuronCall, labeler: Labeler) -> list[Line]:
    """Return the neuron's weighted sum with one phrase per term, so that it can wrap."""
    input_count = len(neuron.weights)
    operands = [*neuron.weights, *neuron.inputs, 0.0 if neuron.bias is None else neuron.bias]
    nodes = [x for x in [neuron.a, *operands] if isinstance(x, Value)]
    if input_count > _MAX_FORMULA_TERMS or neuron.a in labeler.stale_nodes:
        return []
    if any(labeler.is_hidden("values", node) for node in nodes):
        return []

    def weighted_sum(*scalars: float) -> float:
        pairs = zip(scalars[:input_count], scalars[input_count:])
        return sum(weight * x for weight, x in pairs) + scalars[-1]

    values = [x.data if isinstance(x, Value) else x for x in operands]
    digits = count_required_digits(weighted_sum, values, neuron.a.data, labeler.style.digits)
    texts = [format_operand(value, digits) for value in values]
    terms = [f"{weight} × {x}" for weight, x in zip(texts[:input_count], texts[input_count:])]
    if neuron.bias is not None:
        terms.append(texts[-1])
    phrases = [
        f"{labeler.format_name(neuron.a)} = {terms[0]}",
        *(f"+ {term}" for term in terms[1:]),
        f"= {format_number(neuron.a.data, labeler.style.digits)}",
    ]
    return [Line(phrase, "formula") for phrase in phrases]
