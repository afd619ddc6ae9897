"""`explain`: a derivative as a sum, over paths, of products of local gradients."""

from collections.abc import Callable, Collection
from itertools import islice
from math import isfinite, prod

from micrograd_fr._utils.data_validation import as_count
from micrograd_fr._utils.locale.translation import make_translator
from micrograd_fr._utils.number_format import MAX_DIGITS, count_required_digits
from micrograd_fr.engine.errors import require_finite
from micrograd_fr.engine.graph import compute_checked_gradients, topological_order
from micrograd_fr.engine.rules import ADD, identity
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.reductions import TOTAL
from micrograd_fr.functions.simplify import require_fresh

from .math_text import (
    MathText,
    Precedence,
    join_operands,
    render_ellipsis,
    render_number,
    render_partial,
    render_product,
    render_sum,
)
from .paths import Edge, GradientPath, PathFinder
from .symbols import SymbolTable
from .typesetting import Equation, Explanation, Section

MAX_PATHS = 6  # with more paths, the sum is factored through intermediate gradients
MAX_FACTORED_EQUATIONS = 8  # the remaining intermediate gradients are given as numbers
MAX_FACTORS = 10  # a longer product shows only END_FACTOR_COUNT factors at each end
END_FACTOR_COUNT = 3
MAX_ANSWER_KEY_NODES = 1000
MAX_ANSWER_KEY_TERMS = 32


def explain(y: Value, x: Value | None = None, *, digits: int = 4, lang: str = "en") -> Explanation:
    """Write out ∂y/∂x with the chain rule, in symbols and then in numbers. No `.grad` changes.

    Args:
        y: The node to differentiate.
        x: The node to differentiate with respect to. If omitted, the result is an answer key with
            every forward value, every δ and every gradient.
        digits: The number of significant digits.
        lang: "en" or "fr".

    Returns:
        An Explanation, which names the nodes by their labels.

    Raises:
        TypeError: If `y` or `x` is not a Value.
        ValueError: If the graph of an answer key has more than 1,000 nodes.
        GradientError: If a gradient is not finite, or a leaf was assigned after `y` was computed.

    >>> x = Value(3.0, "x")
    >>> y = x.sin() * x
    >>> print(explain(y, x))
    ∂y/∂x = ∂y/∂u1 · ∂u1/∂x + [∂y/∂x]
          = x·cos(x) + sin(x)
          = 3 × (−0.99) + 0.1411
          = −2.829
    where
      y = u1·x = 0.4234
      u1 = sin(x) = 0.1411
      x = 3
      A derivative in square brackets is the direct effect, without the other paths.
    """
    if not (isinstance(y, Value) and isinstance(x, Value | None)):
        raise TypeError(
            f"explain takes Values, got {type(y).__name__} for y and {type(x).__name__} for x. "
            "Write explain(y, x) for ∂y/∂x, or explain(y) for every gradient."
        )
    require_finite(y)
    order = topological_order(y)
    if x is None and len(order) > MAX_ANSWER_KEY_NODES:
        raise ValueError(
            f"An answer key holds at most {MAX_ANSWER_KEY_NODES:,} values, but the graph of y has "
            f"{len(order):,}. Pass the loss of one example, or one weight: explain(loss, weight)."
        )
    builder = _ExplanationBuilder(order, x, min(as_count(digits, "digits"), MAX_DIGITS), lang)
    return builder.build_answer_key() if x is None else builder.build_derivation(x)


class _ExplanationBuilder:
    """Builds one Explanation. Symbols are defined in the order in which they are rendered."""

    def __init__(self, order: list[Value], x: Value | None, digits: int, lang: str) -> None:
        self.order = order
        self.y = order[-1]
        self.digits = digits
        self.translate = make_translator(lang)
        self.max_terms = MAX_ANSWER_KEY_TERMS if x is None else MAX_PATHS
        self.grads = compute_checked_gradients(self.y, checked=None if x is None else {x})
        self.path_finder = PathFinder(order, order if x is None else [x], self.grads)
        self.symbols = SymbolTable(order, x, digits, self.max_terms)
        self.derived_nodes: set[Value] = set()  # the nodes whose gradient has an equation
        self.has_direct_effect = False

    def build_derivation(self, x: Value) -> Explanation:
        """Explain ∂y/∂x, then define the symbols used."""
        if self.path_finder.path_counts.get(x, 0) <= MAX_PATHS:
            sections = self._build_expanded_sections(x)
        else:
            sections = self._build_factored_sections(x)
        definitions = self.symbols.build_definitions(self.translate, self.grads, self.derived_nodes)
        if self.has_direct_effect:
            definitions.remarks.append(
                self.translate(
                    "A derivative in square brackets is the direct effect, without the other paths."
                )
            )
        return Explanation(self.grads.get(x, 0.0), [*sections, definitions])

    def _build_expanded_sections(self, x: Value) -> list[Section]:
        """Write one term per path and, in a network, the same gradient in terms of the δs."""
        grad = self.grads.get(x, 0.0)
        paths = self.path_finder.find_paths(x, (), self.max_terms)
        steps = []
        if x is not self.y:
            steps = [
                self._render_path_sum(paths, self._render_partials),
                self._render_path_sum(paths, self._render_local_gradients),
                self._render_numeric_sum(paths, grad),
            ]
        equation = [self.symbols.render_derivative(x), *steps, render_number(grad, self.digits)]
        sections = [Section("", [_remove_repeated_steps(equation)])]
        preactivations = self.symbols.preactivations
        if any(edge.child in preactivations for path in paths for edge in path):
            equations = self._build_factored_equations(x, preactivations)
            sections.append(Section(self.translate("through the δs"), equations))
        return sections

    def _build_factored_sections(self, x: Value) -> list[Section]:
        """Write ∂y/∂x in terms of intermediate gradients, when there are too many paths to list."""
        stop_nodes = self.symbols.preactivations | self.path_finder.find_fan_out_nodes()
        main_equation, *other_equations = self._build_factored_equations(x, stop_nodes)
        sections = [Section("", [main_equation])]
        if other_equations:
            title = "through the δs" if self.symbols.used_deltas else "too many paths to list, so"
            sections.append(Section(self.translate(title), other_equations))
        return sections

    def build_answer_key(self) -> Explanation:
        """Explain every forward value and every gradient."""
        symbols = self.symbols
        leaves = [node for node in self.order if node.operation is None]
        computed_nodes = [node for node in self.order if node.operation is not None]
        for node in computed_nodes:
            require_fresh(node)

        if symbols.layer_calls:
            neurons = [neuron for call in symbols.layer_calls for neuron in call.neurons]
            parameters = [parameter for neuron in neurons for parameter in neuron.parameters]
            leaves = list(dict.fromkeys([*parameters, *leaves]))
            # The δs are listed from the last layer to the first, as backpropagation computes them.
            sort_keys = {
                neuron.a: (-call.number, call.index or 0, neuron.number)
                for call in symbols.layer_calls
                for neuron in call.neurons
            }
            preactivations = sorted(sort_keys, key=sort_keys.__getitem__)
            stop_nodes = symbols.preactivations | self.path_finder.find_fan_out_nodes()
        else:
            preactivations = []
            stop_nodes = set(self.order)

        def build_gradient_equations(nodes: list[Value]) -> list[Equation]:
            return [self._build_gradient_equation(node, stop_nodes)[0] for node in nodes]

        givens = [
            [symbols.get_symbol(leaf), render_number(leaf.data, self.digits)] for leaf in leaves
        ]
        intermediate_nodes = [
            node for node in reversed(computed_nodes) if node not in symbols.preactivations
        ]
        equations_by_title = {
            "forward": [
                _remove_repeated_steps(symbols.build_forward_equation(node))
                for node in computed_nodes
            ],
            "the δs": build_gradient_equations(preactivations),
            "gradients of the computed values": build_gradient_equations(intermediate_nodes),
            "gradients of the weights and inputs": build_gradient_equations(leaves),
        }
        sections = [Section(self.translate("given"), givens=givens)]
        for title, equations in equations_by_title.items():
            if equations:
                sections.append(Section(self.translate(title), equations))
        remarks = symbols.build_remarks(self.translate)
        if remarks:
            sections.append(Section(self.translate("where"), remarks=remarks))
        return Explanation(None, sections)

    def _build_factored_equations(self, x: Value, stop_nodes: Collection[Value]) -> list[Equation]:
        """Write ∂y/∂x in terms of the gradients of `stop_nodes`, then those, depth first."""
        equations: list[Equation] = []
        stack = [x]
        while stack and len(equations) < MAX_FACTORED_EQUATIONS:
            node = stack.pop()
            if node not in self.derived_nodes:
                equation, dependencies = self._build_gradient_equation(node, stop_nodes)
                equations.append(equation)
                stack += reversed(dependencies)
        # The remaining δs are listed with the definitions.
        for node in dict.fromkeys(stack):
            if node not in self.derived_nodes and node not in self.symbols.preactivations:
                grad = render_number(self.grads[node], self.digits)
                equations.append([self.symbols.render_derivative(node), grad])
        return equations

    def _build_gradient_equation(
        self, node: Value, stop_nodes: Collection[Value]
    ) -> tuple[Equation, list[Value]]:
        """Return the equation for the gradient of `node`, and the stop nodes that it refers to."""
        self.derived_nodes.add(node)
        paths = self.path_finder.find_paths(node, stop_nodes, self.max_terms)
        grad = self.grads[node]
        equation = [self.symbols.render_gradient(node), self.symbols.render_derivative(node)]
        if not isfinite(grad):  # an inactive branch keeps it from reaching the leaves
            text = self.translate("undefined|gradient")
            return _remove_repeated_steps([*equation, MathText(text, rf"\text{{{text}}}")]), []
        if node is not self.y:
            equation.append(self._render_path_sum(paths, self._render_local_gradients))
            equation.append(self._render_numeric_sum(paths, grad))
        equation.append(render_number(grad, self.digits))
        end_nodes = [path[0].child for path in paths[: self.max_terms]]
        dependencies = [end_node for end_node in end_nodes if end_node is not self.y]
        return _remove_repeated_steps(equation), dependencies

    def _render_path_sum(
        self, paths: list[GradientPath], render_path: Callable[[GradientPath], MathText]
    ) -> MathText:
        terms = list(map(render_path, paths[: self.max_terms]))
        omitted_count = len(paths) - self.max_terms
        if omitted_count > 0:
            terms.append(render_ellipsis(self.translate("{} more terms", omitted_count)))
        return render_sum(terms)

    def _render_factors(
        self, path: GradientPath, render_edge: Callable[[Edge], MathText]
    ) -> list[MathText]:
        if len(path) <= MAX_FACTORS:
            return list(map(render_edge, path))
        omitted_count = len(path) - 2 * END_FACTOR_COUNT
        return [
            *map(render_edge, path[:END_FACTOR_COUNT]),
            render_ellipsis(self.translate("{} more factors", omitted_count)),
            *map(render_edge, path[-END_FACTOR_COUNT:]),
        ]

    def _render_partials(self, path: GradientPath) -> MathText:
        """Render `path` as a product of partial derivatives: ∂L/∂ŷ · ∂ŷ/∂a."""
        named_nodes = self.symbols.explicit_names
        child_edges = self.path_finder.child_edges
        is_network = bool(self.symbols.layer_calls)
        merged_path = path[:1]
        for edge in path[1:]:
            # Skip an unnamed node without fan-out: ∂L/∂ŷ is clearer than ∂L/∂u · ∂u/∂ŷ.
            has_named_ends = merged_path[-1].child in named_nodes and edge.parent in named_nodes
            has_fan_out = len(child_edges[edge.parent]) != 1 or len(child_edges[edge.child]) != 1
            if (is_network or has_named_ends) and edge.child not in named_nodes and not has_fan_out:
                merged_path[-1] = merged_path[-1]._replace(parent=edge.parent)
            else:
                merged_path.append(edge)
        factors = self._render_factors(merged_path, self._render_edge_partial)
        return join_operands(factors, " · ", r" \cdot ", Precedence.PRODUCT)

    def _render_edge_partial(self, edge: Edge) -> MathText:
        symbols = self.symbols
        partial = render_partial(symbols.get_symbol(edge.child), symbols.get_symbol(edge.parent))
        if edge.child is self.y and self.path_finder.path_counts[edge.parent] > 1:
            # Brackets distinguish this edge's ∂y/∂x from the total derivative ∂y/∂x.
            self.has_direct_effect = True
            return MathText(f"[{partial.text}]", rf"\left[{partial.latex}\right]")
        return partial

    def _render_local_gradients(self, path: GradientPath) -> MathText:
        """Render `path` as a product of local gradients in symbols: δ3·w13·(1 − z1²)."""

        def render_edge(edge: Edge) -> MathText:
            return self.symbols.render_local_gradient(edge) or self._render_edge_partial(edge)

        end_node = path[0].child
        factors = [] if end_node is self.y else [self.symbols.render_gradient(end_node)]
        local_grads = self._render_factors(_remove_additions(path), render_edge)
        factors += [local_grad for local_grad in local_grads if local_grad.text != "1"]
        return render_product(factors)

    def _collect_numeric_factors(self, path: GradientPath) -> list[float]:
        local_grads = [edge.local_grad for edge in _remove_additions(path)]
        if len(local_grads) > MAX_FACTORS:
            omitted = slice(END_FACTOR_COUNT, -END_FACTOR_COUNT)
            local_grads[omitted] = [prod(local_grads[omitted])]
        end_node = path[0].child
        factors = [] if end_node is self.y else [self.grads[end_node]]
        factors += [local_grad for local_grad in local_grads if local_grad != 1]
        return factors or [1.0]

    def _render_numeric_sum(self, paths: list[GradientPath], grad: float) -> MathText:
        """Render `paths` as a sum of products, with enough digits to reproduce `grad`."""
        terms = list(map(self._collect_numeric_factors, paths))
        if len(terms) > self.max_terms:
            omitted_sum = sum(map(prod, terms[self.max_terms :]))
            terms[self.max_terms :] = [[omitted_sum]]

        def evaluate_sum(*flat_factors: float) -> float:
            remaining = iter(flat_factors)
            return sum(prod(islice(remaining, len(term))) for term in terms)

        flat_factors = [factor for term in terms for factor in term]
        digits = count_required_digits(evaluate_sum, flat_factors, grad, self.digits)
        products = []
        for term in terms:
            factors = [render_number(x, digits).parenthesize(Precedence.PRODUCT) for x in term]
            products.append(join_operands(factors, " × ", r" \times ", Precedence.PRODUCT))
        return render_sum(products)


def _remove_additions(path: GradientPath) -> GradientPath:
    """Remove the edges of additions and identities, whose local gradient is always 1."""
    return [edge for edge in path if edge.child.operation not in (ADD, TOTAL, identity.operation)]


def _remove_repeated_steps(equation: Equation) -> Equation:
    """Remove each step that equals the next one, ignoring outer parentheses."""
    texts = [step.text.strip("()") for step in equation]
    next_texts = [*texts[1:], ""]
    return [step for step, text, next_text in zip(equation, texts, next_texts) if text != next_text]
