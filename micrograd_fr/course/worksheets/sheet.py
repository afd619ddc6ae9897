"""The contents of one variant, as the data that worksheet.typ typesets."""

from typing import NamedTuple, TypedDict

from micrograd_fr._utils.number_format import format_number
from micrograd_fr.drawing import draw
from micrograd_fr.drawing.render.scene import FONT_SIZE
from micrograd_fr.engine.graph import compute_checked_gradients, topological_order
from micrograd_fr.engine.value import Value
from micrograd_fr.explanation.explain import explain
from micrograd_fr.explanation.symbols import SymbolTable

MAX_NODES = 100
MIN_FONT_SIZE = 8  # points
_MAX_GRAPH_FONT_SIZE = 11
_ANSWER_DIGITS = 3
_GIVEN_DIGITS = 12  # a rounded given would make the student solve another exercise


class _GraphArea(NamedTuple):
    """A page orientation, a layout direction, and the space in points that a graph may take."""

    is_landscape: bool
    direction: str
    width: int
    height: int


# In order of preference. The widths are those of A4 paper, less the margins of worksheet.typ.
_GRAPH_AREAS = (
    _GraphArea(is_landscape=False, direction="LR", width=535, height=400),
    _GraphArea(is_landscape=True, direction="LR", width=781, height=340),
    _GraphArea(is_landscape=False, direction="TB", width=535, height=740),
)


class Question(TypedDict):
    prompt: str
    answer: str


class Graph(TypedDict):
    svg: str
    width: float
    is_landscape: bool


class Exercise(TypedDict):
    givens: list[str]
    forward: list[Question]
    backward: list[Question]
    solution: str


def build_exercise(loss: Value, lang: str) -> Exercise:
    """Return the givens, the questions and the worked solution for the graph of `loss`.

    Each forward question states its formula, so the exercise is complete without its drawing.

    Raises:
        ValueError: If `loss` is a leaf, or its graph has more than MAX_NODES nodes.
        GradientError: If a value or a gradient is not finite.
    """
    order = topological_order(loss)
    if not 1 < len(order) <= MAX_NODES:
        raise ValueError(
            f"A worksheet needs a graph of 2 to {MAX_NODES} values, but build_expression returned "
            f"a graph of {len(order):,}."
        )
    solution = str(explain(loss, digits=_ANSWER_DIGITS, lang=lang))
    grads = compute_checked_gradients(loss)
    symbols = SymbolTable(order, None, _GIVEN_DIGITS, max_terms=MAX_NODES * MAX_NODES)
    leaves = [node for node in order if node.operation is None]
    computed_nodes = [node for node in order if node.operation is not None]
    neurons = [neuron for call in symbols.layer_calls for neuron in call.neurons]
    parameters = list(dict.fromkeys(x for neuron in neurons for x in neuron.parameters))
    givens = [
        f"{symbols.get_symbol(leaf).text} = {format_number(leaf.data, _GIVEN_DIGITS)}"
        for leaf in dict.fromkeys([*parameters, *leaves])
    ]

    forward = []
    for node in computed_nodes:
        name, formula, *_ = symbols.build_forward_equation(node)
        forward.append(_make_question([name.text, formula.unbroken_text], node.data))

    if neurons:  # the course asks for the δs, then for the gradients of the weights
        asked_nodes = [*(neuron.a for neuron in reversed(neurons)), *parameters]
    else:
        asked_nodes = [*reversed(computed_nodes[:-1]), *leaves]
    backward = []
    for node in asked_nodes:
        names = [symbols.render_gradient(node).text, symbols.render_derivative(node).text]
        backward.append(_make_question(list(dict.fromkeys(names)), grads[node]))
    return Exercise(givens=givens, forward=forward, backward=backward, solution=solution)


def _make_question(expressions: list[str], answer: float) -> Question:
    answer = float(f"{answer:.{_GIVEN_DIGITS}g}")  # without rounding error, 1.296 is shown in full
    return Question(prompt=" = ".join(expressions), answer=format_number(answer, _ANSWER_DIGITS))


def draw_blank_graph(loss: Value, lang: str) -> Graph | None:
    """Return the graph with blanks, or None if it fits no A4 page at MIN_FONT_SIZE."""
    for area in _GRAPH_AREAS:
        picture = draw(
            loss,
            level="values",
            hide=["values", "slopes", "gradients"],
            direction=area.direction,
            lang=lang,
        )
        width, height = picture._canvas.size
        scale = min(area.width / width, area.height / height, _MAX_GRAPH_FONT_SIZE / FONT_SIZE)
        if scale * FONT_SIZE >= MIN_FONT_SIZE:
            return Graph(svg=picture.svg, width=scale * width, is_landscape=area.is_landscape)
    return None
