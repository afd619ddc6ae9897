"""The stage that tests whole graphs, built from the operations that have passed so far."""

from .attribution import attribute_failures, collect_components
from .check_state import CheckState, ClassifiedFailure
from .classification import classify_operation_failure
from .comparison import compare_with_reference
from .counterexample_search import GraphFailure, find_failure, find_generated_failure
from .engine_adapter import Engine
from .operation_forms import OperationForm
from .probe_program import DIAMONDS, ProbeProgram


def check_graphs(state: CheckState) -> None:
    """Search for failing graphs, and attribute each to one operation or else to backward."""
    while forms := _select_reliable_forms(state):  # each round excludes one more operation
        graph_failure = _find_diamond_failure(state.engine, forms)
        if graph_failure is None:
            graph_failure = find_generated_failure(state.engine, forms)
        if graph_failure is None:
            return
        if not _add_failing_step(state, graph_failure):
            failure = graph_failure.failure
            mistake = "order" if failure.category == "gradient" else failure.category
            state.backward_failure = ClassifiedFailure(mistake, failure)
            return


def _select_reliable_forms(state: CheckState) -> list[OperationForm]:
    unreliable_operations = attribute_failures(state).unreliable
    return [
        form
        for form in state.testable_forms
        if unreliable_operations.isdisjoint({form.operation, *collect_components(state, form)})
    ]


def _find_diamond_failure(engine: Engine, forms: list[OperationForm]) -> GraphFailure | None:
    """Test the smallest graphs in which an intermediate node is used twice."""
    binary_forms = [form for form in forms if form.arity == 2 and not form.is_in_place]
    for form in binary_forms[:2]:
        for operand_pairs in DIAMONDS:
            expressions = [form.format_expression(a, b) for a, b in operand_pairs]
            failure = find_failure(engine, expressions)
            if failure is not None:
                return GraphFailure(failure, [form] * len(failure.program.steps))
    return None


def _add_failing_step(state: CheckState, graph_failure: GraphFailure) -> bool:
    """Test each step in isolation, on its operands in the graph. Return whether one failed."""
    program = graph_failure.failure.program
    reference = program.run_reference()
    assert reference is not None
    steps = list(zip(graph_failure.step_forms, program.step_names))
    # Primitive operations go first, because a composite one also fails if a component does.
    steps.sort(key=lambda step: step[0] in state.compositions)
    for form, name in steps:
        point = tuple(parent.data for parent in reference[name].parents)
        step_program = ProbeProgram.from_expressions(point, form.format_expression())
        failure = compare_with_reference(state.engine, step_program)
        if failure is not None:
            mistake = classify_operation_failure(form, failure)
            state.failures[form] = ClassifiedFailure(mistake, failure)
            return True
    return False
