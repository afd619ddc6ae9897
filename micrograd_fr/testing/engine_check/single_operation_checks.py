"""The stages that test each operation in isolation: first its value, then its gradient."""

from collections.abc import Collection
from dataclasses import replace

from micrograd_fr._utils.diagnostics import find_user_frame_in_traceback

from .check_state import CheckState, ClassifiedFailure, FailuresByForm, get_first_failure
from .classification import (
    classify_backward_failure,
    classify_operation_failure,
    has_unit_gradients,
)
from .comparison import Failure, compare_with_reference, is_node
from .composite_operations import record_composition
from .counterexample_search import ALL_POINTS, find_failure
from .engine_adapter import Engine
from .operation_forms import OPERATION_FORMS, OperationForm
from .probe_program import DEFAULT_POINT, ProbeProgram

# What a class typically raises for an operand that it does not support.
_REJECTION_ERRORS = (TypeError, AttributeError, AssertionError, ValueError)


def check_forward_passes(state: CheckState, required_operations: Collection[str]) -> None:
    """Find the forms that the class supports, record how each is built, and test its value."""
    engine = replace(state.engine, runs_backward=False)
    forms = [form for form in OPERATION_FORMS if _is_defined(engine, form, required_operations)]
    failures = _test_on_leaves(engine, forms)
    for form in forms:
        if form in failures and _is_stub(failures[form].failure):
            if any(other.method == form.method and other not in failures for other in forms):
                state.refused_forms.append(form)
        elif _is_refused(form, forms, failures):
            state.refused_forms.append(form)
        else:
            state.forms.append(form)
            composition = record_composition(engine, form)
            if composition is not None:
                state.compositions[form] = composition
    state.failures = {form: failures[form] for form in state.forms if form in failures}


def check_local_gradients(state: CheckState) -> None:
    """Test the gradient of each form on leaves."""
    failures = _test_on_leaves(state.engine, state.testable_forms)
    tested_forms = state.primitive_forms
    if has_unit_gradients(state.select_primitives(failures)):
        tested_forms = [form for form in tested_forms if form.operation != "+"]
    backward_failures = state.find_backward_failures(failures, tested_forms)
    if backward_failures:
        mistake = classify_backward_failure(state, backward_failures)
        state.backward_failure = ClassifiedFailure(mistake, get_first_failure(backward_failures))
        state.untested_forms.update(state.forms)
    else:
        state.failures |= failures


def check_second_graph(state: CheckState) -> None:
    """Test a second graph on the same leaves, as in the second step of a training loop."""
    for form in state.primitive_forms[:1]:
        program = ProbeProgram.from_expressions(DEFAULT_POINT, form.format_expression())
        backward = state.engine.format_backward(program)
        reset = " = ".join([*(f"{name}.grad" for name in program.input_names), "0.0"])
        source = "\n".join([backward, reset, program.format_statements()["y"], backward])
        failure = compare_with_reference(state.engine, program, source)
        # A crash is not counted, because a class need not accept an assignment to `.grad`.
        if failure is not None and failure.category == "gradient":
            state.backward_failure = ClassifiedFailure("stale", failure)


def _test_on_leaves(engine: Engine, forms: list[OperationForm]) -> FailuresByForm:
    failures: FailuresByForm = {}
    for form in forms:
        failure = find_failure(engine, [form.format_expression()], ALL_POINTS)
        if failure is not None:
            failures[form] = ClassifiedFailure(classify_operation_failure(form, failure), failure)
    return failures


def _is_defined(engine: Engine, form: OperationForm, required_operations: Collection[str]) -> bool:
    if form.is_in_place and form.operation in required_operations:
        # Without `__iadd__`, Python calls `__add__`.
        return engine.has_method(form.method) or engine.has_method(form.base_method)
    return engine.has_method(form.method)


def _is_stub(failure: Failure) -> bool:
    return isinstance(failure.error, NotImplementedError) and _is_at_first_point(failure)


def _is_refused(form: OperationForm, forms: list[OperationForm], failures: FailuresByForm) -> bool:
    """Return whether `form` fails only because the class does not take that type of operand."""

    def is_rejected(other: OperationForm) -> bool:
        return other in failures and _is_rejection(failures[other].failure)

    if not is_rejected(form):
        return False
    if form.is_reflected:
        error = failures[form].failure.error
        returns_not_implemented = error is not None and not find_user_frame_in_traceback(error)
        return returns_not_implemented or any(
            other.method == form.base_method
            and other.template.endswith(" 2")
            and _is_refused(other, forms, failures)
            for other in forms
        )
    same_method_forms = [other for other in forms if other.method == form.method]
    return form.is_optional and not all(map(is_rejected, same_method_forms))


def _is_rejection(failure: Failure) -> bool:
    # If `__pow__` expects a plain exponent, x ** w may store a node in `.data`.
    has_node_as_data = failure.category == "no node" and is_node(failure.actual)
    is_rejected = has_node_as_data or isinstance(failure.error, _REJECTION_ERRORS)
    return is_rejected and _is_at_first_point(failure)


def _is_at_first_point(failure: Failure) -> bool:
    """Return whether `failure` occurs on ordinary operands, and so is not caused by their data."""
    return all(data == x for (_, data), x in zip(failure.program.inputs, DEFAULT_POINT))
