"""The stages that combine operations: chained in either order, and with shared operands."""

from micrograd_fr.testing.guard import Guard

from .check_state import CheckState, ClassifiedFailure, FailuresByForm, get_operations
from .comparison import MAX_STEPS, Failure, compare_with_reference, is_close, unwrap_float
from .counterexample_search import find_failure
from .engine_adapter import Engine
from .operation_forms import OperationForm
from .probe_program import DEFAULT_POINT, ProbeProgram, execute_source


def check_parent_links(state: CheckState) -> None:
    """Apply each operation to an intermediate node, to test that backward reaches that node.

    A test on leaves cannot show this, because a closure can update a leaf that is not a parent.
    """
    inner_form = next((form for form in state.primitive_forms if form.arity == 2), None)
    if inner_form is None:
        return
    failures: FailuresByForm = {}
    for form in state.testable_forms:
        outer_expressions = [form.format_expression("u1", "Node(0.7)")]
        if form.arity == 2:
            outer_expressions.append(form.format_expression("Node(0.7)", "u1"))
        for outer in outer_expressions:
            failure = find_failure(state.engine, [inner_form.format_expression(), outer])
            if failure is not None and not _is_caused_by_rules(state, form, failure):
                mistake = "no parents" if failure.actual == 0 else "order"
                failures[form] = ClassifiedFailure(mistake, failure)
    if any(mistake == "order" for mistake, _ in state.select_primitives(failures).values()):
        return  # a later stage reports this
    failures = {form: item for form, item in failures.items() if item.mistake == "no parents"}
    backward_failures = state.find_backward_failures(failures, state.primitive_forms)
    state.add_failures(failures, _replace_mistake(backward_failures, "no parents", "order"))


def _is_caused_by_rules(state: CheckState, form: OperationForm, failure: Failure) -> bool:
    """Return whether `failure` also occurs in the checker's traversal, which needs no parents."""
    if state.rule_engine is None or form in state.compositions:
        return False
    rule_failure = compare_with_reference(state.rule_engine, failure.program)
    return rule_failure is not None and rule_failure.actual == failure.actual


def _replace_mistake(failures: FailuresByForm, old: str, new: str) -> FailuresByForm:
    return {
        form: item._replace(mistake=new) if item.mistake == old else item
        for form, item in failures.items()
    }


def check_chain_rule(state: CheckState) -> None:
    """Pass each operation's result to another operation, so that its gradient is not 1."""
    outer_form = _choose_outer_form(state.primitive_forms)
    if outer_form is None:
        return
    outer = outer_form.format_expression("u1", "Node(3.0)")
    failures: FailuresByForm = {}
    for form in state.testable_forms:
        failure = find_failure(state.engine, [form.format_expression(), outer])
        if failure is not None:
            failures[form] = ClassifiedFailure(_classify_chain_failure(form, failure), failure)
    backward_failures = state.find_backward_failures(failures, state.primitive_forms)
    # A wrong order would affect every form, so a zero gradient in one is the form's own mistake.
    state.add_failures(_replace_mistake(failures, "order", "formula"), backward_failures)


def _choose_outer_form(forms: list[OperationForm]) -> OperationForm | None:
    """Prefer a form whose local gradient is not 0 or ±1, and fall back to addition."""
    for form in forms:
        if form.operation not in ("+", "-", "relu", "abs"):
            return form
    return next((form for form in forms if form.operation == "+"), None)


def _classify_chain_failure(inner_form: OperationForm, failure: Failure) -> str:
    if failure.grads is None:
        return failure.category
    inner_program = ProbeProgram(failure.program.inputs, (("y", inner_form.format_expression()),))
    reference = inner_program.run_reference()
    if reference is not None and is_close(failure.actual, reference[failure.node_name].grad):
        return "reset" if failure.grads["u1"] == 1 else "no chain rule"
    return "order" if failure.actual == 0 else "formula"


def check_shared_operands(state: CheckState) -> None:
    """Use each operation's operands twice, to test that their gradients accumulate."""
    engine = state.engine
    binary_forms = [form for form in state.primitive_forms if form.arity == 2]
    if not binary_forms:
        return
    join_form = binary_forms[0]
    overwrite_failures: FailuresByForm = {}
    same_operand_failures: FailuresByForm = {}
    for form in state.testable_forms:
        failure = _find_overwrite(engine, form, join_form, join_form in overwrite_failures)
        if failure is not None:
            overwrite_failures[form] = ClassifiedFailure("overwritten", failure)
        elif form.arity == 2:
            failure = find_failure(engine, [form.format_expression("x", "x")])
            if failure is not None:
                same_operand_failures[form] = ClassifiedFailure("same operand", failure)

    backward_failures = state.find_backward_failures(overwrite_failures, state.primitive_forms)
    # If the constructor or backward merges equal parents, every binary operation fails.
    merges_parents = same_operand_failures.keys() >= set(binary_forms)
    if not backward_failures and merges_parents and len(get_operations(binary_forms)) > 1:
        backward_failures = state.select_primitives(same_operand_failures)
    state.add_failures(overwrite_failures | same_operand_failures, backward_failures)


def _find_overwrite(
    engine: Engine, form: OperationForm, join_form: OperationForm, join_overwrites: bool
) -> Failure | None:
    """Return the shortest failure that shows `form` assigning a gradient instead of adding."""
    expression = form.format_expression()
    # Each operand of the join is used once, so this does not depend on the join's own +=.
    join = join_form.format_expression("u1", "u2")
    failure = find_failure(engine, [expression, expression, join])
    if failure is None or _accumulates_gradients(engine, expression):
        return None
    shorter_programs = [[form.format_expression("x", "x")]]
    if not join_overwrites:
        shorter_programs.append([expression, join_form.format_expression("u1", "x")])
        shorter_programs.append([expression, join_form.format_expression("x", "u1")])
    for expressions in shorter_programs:
        shorter_failure = find_failure(engine, expressions)
        if shorter_failure is not None:
            return shorter_failure
    return failure


def _accumulates_gradients(engine: Engine, expression: str) -> bool:
    """Return whether backward adds to the gradients that the inputs already have."""
    program = ProbeProgram.from_expressions(DEFAULT_POINT, expression)
    with Guard(MAX_STEPS):
        nodes = program.run_forward(engine.create_leaf)
        for name in program.input_names:
            nodes[name].grad = 1000.0
        execute_source(engine.format_backward(program), engine.create_leaf, nodes)
        return all(unwrap_float(nodes[name].grad) > 900 for name in program.input_names)
    return False
