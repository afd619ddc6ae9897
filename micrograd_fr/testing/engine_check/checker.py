"""check_engine: run the stages in order, and assemble the report."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from micrograd_fr._utils.locale.translation import get_catalog
from micrograd_fr.testing.diagnostic import Diagnostic, Status
from micrograd_fr.testing.guard import Guard, supervise_check
from micrograd_fr.testing.members import list_public_methods

from .attribution import attribute_failures
from .check_state import CheckState, ClassifiedFailure
from .combined_operation_checks import check_chain_rule, check_parent_links, check_shared_operands
from .comparison import MAX_STEPS, compare_with_reference
from .constructor_checks import (
    check_constructor,
    create_engine,
    enable_gradient_tracking,
    list_missing_members,
)
from .counterexample import Counterexample
from .engine_adapter import Engine
from .graph_checks import check_graphs
from .limitations import iter_limitations
from .operation_forms import (
    DEFAULT_REQUIRED_OPERATIONS,
    OPERATION_BY_METHOD,
    OPERATION_NAMES,
    RECOMMENDED_OPERATIONS,
)
from .report import EngineReport
from .single_operation_checks import check_forward_passes, check_local_gradients, check_second_graph
from .stored_rules import calls_rules_in_order, find_rule_engine, stores_operands

# Each stage uses only the operations that have passed the stages before it.
_STAGES = (
    check_local_gradients,
    check_second_graph,
    check_parent_links,
    check_chain_rule,
    check_shared_operands,
    check_graphs,
)
_RULE_STAGES = (check_local_gradients, check_chain_rule, check_shared_operands)


def check_engine(
    node_class: Callable[..., Any],
    *,
    required_operations: Iterable[str] | None = None,
    lang: str = "en",
) -> EngineReport:
    """Test your own Value class: each operation in isolation, then in generated graphs.

    Args:
        node_class: A class that supports `node_class(number)`, `.data`, `.grad` and `.backward()`,
            or a factory: a function that makes such a node from a number.
        required_operations: The operations that the class must have, by their names in reports,
            such as `["+", "*", "2 * x", "tanh"]`. The default is `+` and `*`. `backward` is always
            required.
        lang: The language of the report, "en" or "fr".

    Returns:
        A report that gives each mistake with the shortest failing program that was found. It is
        true if there is no mistake and every required operation is correct.

    Raises:
        TypeError: If `node_class` is not callable, or `required_operations` is a string.
        ValueError: If `lang` or a name in `required_operations` is not supported.
    """
    get_catalog(lang)  # validates lang before any work
    if not callable(node_class):
        raise TypeError(
            "check_engine takes the class itself, as in check_engine(Value), or a function that "
            f"makes a node from a number; got an instance of {type(node_class).__name__}."
        )
    required = _validate_required_operations(required_operations)
    recommended = RECOMMENDED_OPERATIONS if required_operations is None else ()
    with supervise_check():
        engine = create_engine(node_class)
        with engine.hash_order.install():
            report = _check(engine, required, lang)
    absent = [name for name in recommended if name not in report.statuses]
    return replace(report, missing=(*report.missing, *absent))


def _validate_required_operations(names: Iterable[str] | None) -> tuple[str, ...]:
    if isinstance(names, str):
        raise TypeError(f"required_operations must be a list of names, such as [{names!r}].")
    required = (*(DEFAULT_REQUIRED_OPERATIONS if names is None else names), "backward")
    for name in required:
        if name not in OPERATION_NAMES:
            raise ValueError(
                f"required_operations contains {name!r}, which check_engine cannot check. "
                f"Choose among {', '.join(map(repr, OPERATION_NAMES))}."
            )
    return tuple(dict.fromkeys(required))


def _check(engine: Engine, required: tuple[str, ...], lang: str) -> EngineReport:
    missing_members = list_missing_members(engine)
    constructor_failure = None if missing_members else check_constructor(engine)
    statuses: dict[str, Status]
    if missing_members or constructor_failure:
        names = {**OPERATION_BY_METHOD, "backward": "backward"}
        statuses = {name: "blocked" for method, name in names.items() if engine.has_method(method)}
        mistakes = [("__init__", constructor_failure)] if constructor_failure else []
        dependent: set[str] = set()
        limitations = []
    else:
        state = CheckState(enable_gradient_tracking(engine))
        check_forward_passes(state, required)
        backward_status, backward_failures = _check_gradients(state)
        attribution = attribute_failures(state)
        statuses = {form.operation: "passed" for form in state.forms}
        statuses |= dict.fromkeys(attribution.blocked, "blocked")
        statuses |= dict.fromkeys(attribution.mistakes, "failed")
        statuses["backward"] = backward_status
        mistakes = [("backward", item) for item in backward_failures]
        mistakes += attribution.mistakes.items()
        dependent = attribution.dependent
        passed = {name for name, status in statuses.items() if status == "passed"} - dependent
        limitations = list(iter_limitations(state, passed))

    missing_operations = [name for name in required if statuses.get(name, "missing") == "missing"]
    statuses |= dict.fromkeys(missing_operations, "missing")
    for method in list_public_methods(engine.node_class):
        if method not in OPERATION_BY_METHOD and method != "backward":
            statuses.setdefault(method, "unchecked")
    return EngineReport(
        subject=engine.node_class.__name__,
        required_operations=required,
        statuses=statuses,
        mistakes=tuple(_create_diagnostic(target, item) for target, item in mistakes),
        dependent=tuple(name for name in statuses if name in dependent),
        missing=(*missing_members, *missing_operations),
        limits=tuple(limitations),
        lang=lang,
    )


def _check_gradients(state: CheckState) -> tuple[Status, list[ClassifiedFailure]]:
    """Test every gradient, replacing a faulty backward. Return its status and its mistakes."""
    state.rule_engine = find_rule_engine(state.engine, state.primitive_forms)
    if not _has_backward(state.engine):
        state.untested_forms.update(state.forms)
        _check_stored_rules(state)
        return "missing", []

    backward_failures = []
    _run_stages(state)
    if state.backward_failure is not None and state.backward_failure.mistake == "seed":
        seeded_engine = replace(state.engine, seeds_output=True)
        if compare_with_reference(seeded_engine, state.backward_failure.failure.program) is None:
            backward_failures.append(state.backward_failure)
            state.restart(seeded_engine)
            _run_stages(state)
    if state.backward_failure is not None:
        backward_failures.append(state.backward_failure)
        _check_stored_rules(state)
    if backward_failures:
        return "failed", backward_failures
    return "passed" if _is_traversal_verified(state) else "blocked", []


def _is_traversal_verified(state: CheckState) -> bool:
    """Return whether backward has passed on graphs with shared nodes, if the class has any."""
    max_arity = max((form.arity for form in state.forms), default=0)
    if any(form.arity == max_arity for form in state.primitive_forms):
        return True
    rule_engine = state.rule_engine
    binary_forms = [form for form in state.forms if form.arity == 2]
    return rule_engine is not None and any(
        calls_rules_in_order(rule_engine, form) for form in binary_forms
    )


def _has_backward(engine: Engine) -> bool:
    with Guard(MAX_STEPS) as guard:
        engine.create_leaf(1.5).backward()
    return engine.has_method("backward") and not isinstance(guard.error, NotImplementedError)


def _run_stages(state: CheckState) -> None:
    for run_stage in _STAGES:
        if state.backward_failure is None:
            run_stage(state)


def _check_stored_rules(state: CheckState) -> None:
    """Judge the operations without backward: by the checker's traversal, or else in isolation."""
    # A form with hidden nodes depends on the traversal, even in isolation.
    direct_forms = [form for form in state.forms if stores_operands(state.engine, form)]
    primitive_forms = [form for form in state.forms if form not in state.compositions]
    indirect_forms = set(state.forms) - set(direct_forms or primitive_forms)
    if state.rule_engine is None:
        state.untested_forms |= indirect_forms
        state.failures = {
            form: item
            for form, item in state.failures.items()
            if item.failure.is_in_forward or form not in indirect_forms
            if item.mistake != "no parents"  # a wrong traversal explains that too
        }
        return
    backward_mistake = state.backward_failure and state.backward_failure.mistake
    state.restart(state.rule_engine)
    state.untested_forms = indirect_forms
    for run_stage in _RULE_STAGES:
        run_stage(state)
    if backward_mistake == "same operand":  # the constructor may be what merges the operands
        state.failures = {
            form: item for form, item in state.failures.items() if item.mistake != backward_mistake
        }


def _create_diagnostic(target: str, item: ClassifiedFailure) -> Diagnostic:
    mistake, failure = item
    if mistake == "order" and _compares_by_data(failure.engine):
        mistake = "equality"
    return Diagnostic(
        target,
        mistake,
        element=failure.expression,
        expected=failure.expected,
        actual=failure.actual,
        counterexample=Counterexample.from_failure(failure),
    )


def _compares_by_data(engine: Engine) -> bool:
    """Return whether a collection of visited nodes would merge two nodes with equal data."""
    with Guard(MAX_STEPS):
        first, second = engine.create_leaf(1.5), engine.create_leaf(1.5)
        return second in ({first} if first.__hash__ else [first])
    return False
