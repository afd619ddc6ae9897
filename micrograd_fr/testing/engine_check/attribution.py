"""Attribute each failure to one operation, so that a mistake is reported once."""

from typing import NamedTuple

from .check_state import CheckState, ClassifiedFailure, FailuresByForm, get_operations
from .operation_forms import OperationForm


class Attribution(NamedTuple):
    """The operations that are not known to work, by cause."""

    mistakes: dict[str, ClassifiedFailure]
    """The first failure of each operation that has a mistake of its own."""
    dependent: set[str]
    """The operations whose formula is correct, and that fail because of a component."""
    blocked: set[str]
    """The operations that could not be judged."""

    @property
    def unreliable(self) -> set[str]:
        return self.mistakes.keys() | self.dependent | self.blocked


def attribute_failures(state: CheckState) -> Attribution:
    """Judge each failed form after the operations that it calls."""
    attribution = Attribution({}, set(), set())
    pending = dict(state.failures)
    forward_failures: set[str] = set()
    while pending:
        form = _choose_next_form(state, pending)
        item = pending.pop(form)
        composition = state.compositions.get(form)
        components = _get_components(state, form)
        # A component with a wrong gradient cannot explain a wrong value.
        causes = forward_failures if item.failure.is_in_forward else attribution.unreliable
        if not composition or not components & causes or composition.is_formula_correct is False:
            attribution.mistakes.setdefault(form.operation, item)
        elif composition.is_formula_correct:
            attribution.dependent.add(form.operation)
        else:
            attribution.blocked.add(form.operation)
        if item.failure.is_in_forward:
            forward_failures.add(form.operation)

    for form in state.forms:
        if form not in state.untested_forms or form in state.failures:
            continue
        composition = state.compositions.get(form)
        if composition is None or not composition.is_formula_correct:
            attribution.blocked.add(form.operation)
    for form in state.forms:
        uses_unreliable = collect_components(state, form) & attribution.unreliable
        if form in state.untested_forms and uses_unreliable:
            attribution.dependent.add(form.operation)
    attribution.blocked.difference_update(attribution.mistakes)
    attribution.dependent.difference_update(attribution.mistakes, attribution.blocked)
    return attribution


def collect_components(state: CheckState, form: OperationForm) -> set[str]:
    """Return the operations that `form` calls, directly or through others."""
    components = set(_get_components(state, form))
    while True:
        called_forms = [other for other in state.compositions if other.operation in components]
        extended = components.union(*(_get_components(state, other) for other in called_forms))
        if extended == components:
            return components
        components = extended


def _get_components(state: CheckState, form: OperationForm) -> frozenset[str]:
    composition = state.compositions.get(form)
    return frozenset() if composition is None else composition.components


def _choose_next_form(state: CheckState, pending: FailuresByForm) -> OperationForm:
    """Return a form that calls no pending one or, if they call one another, the first."""
    pending_operations = get_operations(pending)
    ready_forms = (
        form for form in pending if not _get_components(state, form) & pending_operations
    )
    return next(ready_forms, next(iter(pending)))
