"""Search for a failing program, at fixed points or among graphs that hypothesis generates."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from random import Random
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

from micrograd_fr._utils.optional_dependencies import import_eagerly

from .comparison import Failure, compare_with_reference
from .engine_adapter import Engine
from .operation_forms import OperationForm
from .probe_program import DEFAULT_POINT, ProbeProgram

import_eagerly("hypothesis.strategies")

GENERATED_GRAPH_COUNT = 250
MAX_GENERATED_STEPS = 7

INPUT_VALUES = (1.5, 0.7, -1.2, 2.5, -0.4, 0.0)
BASIC_POINTS = (DEFAULT_POINT, (0.7, 2.5), (-1.2, 0.7))
# The product includes points with x == w, which expose a class that compares nodes by their data.
_GRID_POINTS = tuple(product(INPUT_VALUES, repeat=2))
# These expose a threshold, as in a ReLU that is capped at 6.
_EXTREME_VALUES = (8.0, -8.0, 20.0, -20.0, 1000.0, -1000.0, 0.0625, -0.0625)
_EXTREME_POINTS = [point for x in _EXTREME_VALUES for point in ((x, 0.7), (1.5, x))]
ALL_POINTS = (*BASIC_POINTS, *_GRID_POINTS, *_EXTREME_POINTS)

# The point, then each step's form and the offsets of its operands from the latest node.
type _GraphSpec = tuple[tuple[float, float], list[tuple[OperationForm, int, int]]]


class GraphFailure(NamedTuple):
    """A failure, with the form of each step of its program."""

    failure: Failure
    step_forms: list[OperationForm]


def find_failure(
    engine: Engine,
    expressions: Sequence[str],
    points: Sequence[tuple[float, ...]] = BASIC_POINTS,
) -> Failure | None:
    """Return the first failure of the program made of `expressions`, over `points`."""
    # A program with one input is the same at several points.
    programs = dict.fromkeys(ProbeProgram.from_expressions(point, *expressions) for point in points)
    for program in programs:
        failure = compare_with_reference(engine, program)
        if failure is not None:
            return failure
    return None


def find_generated_failure(engine: Engine, forms: list[OperationForm]) -> GraphFailure | None:
    """Generate graphs from `forms`, and return a failing one after hypothesis has shrunk it."""
    input_values = st.sampled_from(INPUT_VALUES) | st.integers(-600, 600).map(lambda n: n / 100)
    offsets = st.integers(0, MAX_GENERATED_STEPS)
    step_specs = st.tuples(st.sampled_from(forms), offsets, offsets)
    graph_specs = st.tuples(
        st.tuples(input_values, input_values),
        st.lists(step_specs, min_size=1, max_size=MAX_GENERATED_STEPS),
    )
    search_settings = settings(
        max_examples=GENERATED_GRAPH_COUNT,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
    )

    # The cache also keeps the predicate deterministic, as hypothesis requires, for any class.
    @cache
    def compare(program: ProbeProgram) -> Failure | None:
        return compare_with_reference(engine, program)

    def is_failing(graph_spec: _GraphSpec) -> bool:
        program, _ = _build_program(graph_spec)
        return compare(program) is not None

    try:
        smallest_spec = find(graph_specs, is_failing, settings=search_settings, random=Random(0))
    except NoSuchExample:
        return None
    program, step_forms = _build_program(smallest_spec)
    failure = compare(program)
    assert failure is not None
    return GraphFailure(failure, step_forms)


def _build_program(graph_spec: _GraphSpec) -> tuple[ProbeProgram, list[OperationForm]]:
    point, step_specs = graph_spec
    names = ["w", "x"]
    expressions = []
    form_by_expression = {}
    for form, a_offset, b_offset in step_specs:
        a = names[-1 - a_offset % len(names)]
        b = names[-1 - b_offset % len(names)]
        expression = form.format_expression(a, b)
        expressions.append(expression)
        form_by_expression[expression] = form
        names.append(f"u{len(expressions)}")
    program = ProbeProgram.from_expressions(point, *expressions)
    return program, [form_by_expression[expression] for _, expression in program.steps]
