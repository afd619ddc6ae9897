"""The symbol table of an explanation: the name of each node, and the definition of each name."""

from micrograd_fr._utils.locale.translation import Translator
from micrograd_fr._utils.number_format import count_operand_digits
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.errors import GradientError
from micrograd_fr.engine.rules import MUL, complement
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.functions.simplify import Simplifier, require_fresh
from micrograd_fr.nn.notation import get_delta_name
from micrograd_fr.nn.structure.names import GraphNamer, generate_unused_names

from .math_text import MathText, render_number, render_operation, render_partial, render_symbol
from .paths import Edge
from .typesetting import Equation, Section

MAX_EXPRESSION_DEPTH = 8  # deeper subexpressions of a local gradient are shown as numbers

# Definitions of the nonstandard functions that appear in local gradients.
_GLOSSARY = {
    "step": "step(u) is 1 if u > 0, and 0 otherwise.",
    "sign": "sign(u) is 1 if u > 0, −1 if u < 0, and 0 at 0.",
    "equal": "equal(u, v) is 1 if u = v, and 0 otherwise.",
    "greater": "greater(u, v) is 1 if u > v, and 0 otherwise.",
    "less": "less(u, v) is 1 if u < v, and 0 otherwise.",
    "sech2": "sech2(u) is 1 − tanh(u)².",
    "above": "above(u, v) is 1 if u > v, ½ if u = v, and 0 otherwise.",
    "normal_cdf": "normal_cdf(u) is the probability that a standard Gaussian is below u.",
    "softplus": "softplus(u) is log(1 + exp(u)).",
    "logsumexp": "logsumexp(u, v, …) is log(exp(u) + exp(v) + …).",
}


class SymbolTable:
    """Renders the names of nodes, and records those that the explanation must define.

    Args:
        order: A graph in topological order. Its last node is the output, y.
        x: The node to differentiate with respect to; None for an answer key.
        digits: The number of significant digits.
        max_terms: The number of terms above which a sum is elided.

    Attributes:
        layer_calls: The calls of network layers found in the graph.
        preactivations: The weighted sum of each neuron.
        explicit_names: The names that come from labels or from the course's notation.
        used_symbols: The symbol of each node rendered so far, in order of first use.
        used_deltas: The preactivations whose δ has been rendered, as an ordered set.
    """

    def __init__(self, order: list[Value], x: Value | None, digits: int, max_terms: int) -> None:
        self.y = order[-1]
        self.x = x
        self.digits = digits
        self.max_terms = max_terms
        self._simplifier = Simplifier(order)
        self._graph_nodes = set(order)

        namer = GraphNamer([self.y], order)
        self.layer_calls = namer.layer_calls
        self.preactivations = {neuron.a for call in self.layer_calls for neuron in call.neurons}
        self._names = namer.names
        self.explicit_names = {node: self._names[node] for node in namer.explicit_nodes}
        if x is not None and x not in self._graph_nodes:
            self._names[x] = _name_unused_node(x, set(self._names.values()))

        self.used_symbols: dict[Value, MathText] = {}
        self.used_deltas: dict[Value, None] = {}
        self._used_function_names: dict[str, None] = {}

    def get_symbol(self, node: Value) -> MathText:
        """Return the symbol of `node`, and record that it is used."""
        if node not in self.used_symbols:
            self.used_symbols[node] = render_symbol(self._names[node])
        return self.used_symbols[node]

    def render_derivative(self, node: Value) -> MathText:
        """Render ∂y/∂node."""
        return render_partial(self.get_symbol(self.y), self.get_symbol(node))

    def render_gradient(self, node: Value) -> MathText:
        """Render δ if `node` is a preactivation, as the course does, and otherwise ∂y/∂node."""
        if node not in self.preactivations:
            return self.render_derivative(node)
        self.used_deltas[node] = None
        symbol = self.get_symbol(node)
        delta_name = get_delta_name(symbol.text)
        if delta_name:
            return render_symbol(delta_name)
        return MathText(f"δ[{symbol.text}]", rf"\delta_{{{symbol.latex}}}")

    def render_local_gradient(self, edge: Edge) -> MathText | None:
        """Render the local gradient of an edge in symbols, from its operation's rule.

        Args:
            edge: An edge of the graph.

        Returns:
            The expression, or None if the rule cannot run on Values, as with a primitive whose
            derivative only accepts floats.

        Raises:
            GradientError: If `edge.child` is stale.
        """
        child = edge.child
        require_fresh(child)
        try:
            if child.operation.display_gradient:
                local_grad = child.operation.display_gradient(edge.parent, child)
            else:
                (local_grad,) = self._simplifier.compute_local_gradients(
                    child, [edge.operand_index]
                )
            return self._render_expression(local_grad)
        except TypeError, GradientError:
            return None

    def _render_expression(self, expression: Scalar, depth: int = 0) -> MathText:
        if not isinstance(expression, Value):
            return render_number(expression, self.digits)
        if expression in self._graph_nodes:
            if not self._can_inline(expression):
                return self.get_symbol(expression)
        elif expression.operation is None or depth > MAX_EXPRESSION_DEPTH:
            return render_number(expression.data, self.digits)
        operands = [
            self._render_expression(operand, depth + 1)
            for operand in _get_displayed_operands(expression)
        ]
        return self._render_operation(expression, operands)

    def _can_inline(self, node: Value) -> bool:
        """Return whether `node` is an unnamed unary or binary operation on named nodes."""
        if node in self.explicit_names or node in (self.x, self.y):
            return False
        return len(node.operands) in (1, 2) and all(
            parent in self.explicit_names or parent is self.x for parent in node.parents
        )

    def _render_operation(self, node: Value, operands: list[MathText]) -> MathText:
        self._used_function_names[node.op] = None
        return render_operation(node.operation, operands, self.max_terms)

    def _render_elided_call(self, node: Value) -> MathText:
        self._used_function_names[node.op] = None
        return render_symbol(node.op).concatenate(MathText("(…)", r"(\ldots)"))

    def build_forward_equation(self, node: Value) -> Equation:
        """Build the equation `node` = operation on symbols = operation on numbers = result."""
        symbol = self.get_symbol(node)
        operands = _get_displayed_operands(node)
        result = render_number(node.data, self.digits)
        if len(operands) > 2 * self.max_terms + 1:  # the operand count of a dot with a bias
            return [symbol, self._render_elided_call(node), result]
        operand_digits = count_operand_digits(node, self.digits)
        operand_symbols = [
            self.get_symbol(x) if isinstance(x, Value) else render_number(x, self.digits)
            for x in operands
        ]
        operand_numbers = [render_number(read_data(x), operand_digits) for x in operands]
        return [
            symbol,
            self._render_operation(node, operand_symbols),
            self._render_operation(node, operand_numbers),
            result,
        ]

    def build_definitions(
        self, translate: Translator, grads: dict[Value, float], derived_nodes: set[Value]
    ) -> Section:
        """Build the section that defines every symbol used so far.

        Args:
            translate: Translates the title and the remarks.
            grads: The gradient of each node.
            derived_nodes: The nodes whose gradient already has an equation.

        Returns:
            The "where" section.
        """
        section = Section(translate("where"))
        for node in [node for node in self.used_deltas if node not in derived_nodes]:
            grad = render_number(grads[node], self.digits)
            section.equations.append(
                [self.render_gradient(node), self.render_derivative(node), grad]
            )

        computed_nodes = [
            node for node in self.used_symbols if node.operation and node not in self.preactivations
        ]
        for node in computed_nodes:
            operands = _get_displayed_operands(node)
            if len(operands) > self.max_terms:
                expression = self._render_elided_call(node)
            else:
                rendered_operands = list(map(self._render_name_or_number, operands))
                expression = self._render_operation(node, rendered_operands)
            result = render_number(node.data, self.digits)
            section.equations.append([self.get_symbol(node), expression, result])

        given_nodes = self.used_symbols.keys() - computed_nodes
        section.givens = [
            [symbol, render_number(node.data, self.digits)]
            for node, symbol in self.used_symbols.items()
            if node in given_nodes
        ]
        section.remarks = self.build_remarks(translate)
        return section

    def _render_name_or_number(self, x: Scalar) -> MathText:
        # A new symbol here would require another definition, and so on through the graph.
        if isinstance(x, Value) and (x in self.used_symbols or x in self.explicit_names):
            return self.get_symbol(x)
        return render_number(read_data(x), self.digits)

    def build_remarks(self, translate: Translator) -> list[str]:
        """Return the sentences that explain the notation used so far, through `translate`."""
        symbols = self.used_symbols.items()
        has_layer_superscript = any(
            "⁽" in symbol.text for node, symbol in symbols if not node.label
        )
        has_repetition_index = any(
            node.operation and symbol.text != node.label and symbol.text.endswith("]")
            for node, symbol in symbols
        )
        remarks = []
        if not self.preactivations.isdisjoint(self.used_symbols):
            remarks.append(
                translate(
                    "Neuron j has the weighted sum aj, the output zj and the error δj. Its weight "
                    "wij comes from input i, and w0j is its bias."
                )
            )
        if has_layer_superscript:
            remarks.append(translate("A raised number in brackets is the layer."))
        if has_repetition_index:
            remarks.append(
                translate("[k] tells apart the examples, or the steps, counting from 0.")
            )
        for name in self._used_function_names:
            if name in _GLOSSARY:
                remarks.append(translate(_GLOSSARY[name]))
        return remarks


def _name_unused_node(node: Value, used_names: set[str]) -> str:
    name = node.label or getattr(node, "name", "") or "x"
    return next(generate_unused_names(used_names, name)) if name in used_names else name


def _get_displayed_operands(node: Value) -> tuple[Scalar, ...]:
    if node.operation is MUL and not isinstance(node.operands[1], Value):
        return node.operands[::-1]  # the coefficient comes first: 3·x
    if node.operation is complement.operation:
        return node.operands[:1]  # the second operand only makes the result more accurate
    return node.operands
