"""What the stages of check_engine have learned about the engine under test."""

from collections.abc import Iterable
from typing import NamedTuple

from .comparison import Failure, compare_with_reference
from .composite_operations import Composition
from .engine_adapter import Engine
from .operation_forms import OperationForm


class ClassifiedFailure(NamedTuple):
    """A failure with its likely cause, which is a key of MISTAKE_MESSAGES."""

    mistake: str
    failure: Failure


type FailuresByForm = dict[OperationForm, ClassifiedFailure]


class CheckState:
    """The state that the stages of one check share.

    Attributes:
        engine: The engine under test, with the backward pass that the stages are to use.
        rule_engine: The same engine with the checker's traversal in place of its `backward`, or
            None if the rules that its nodes store could not be applied.
        forms: The forms that the class supports.
        refused_forms: The optional forms that it rejects.
        compositions: The supported forms that are built from other operations.
        failures: The first failure of each form.
        untested_forms: The forms whose gradients `engine` cannot compute.
        backward_failure: The mistake that was found in the backward pass of `engine`, if any.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.rule_engine: Engine | None = None
        self.forms: list[OperationForm] = []
        self.refused_forms: list[OperationForm] = []
        self.compositions: dict[OperationForm, Composition] = {}
        self.failures: FailuresByForm = {}
        self.untested_forms: set[OperationForm] = set()
        self.backward_failure: ClassifiedFailure | None = None

    @property
    def testable_forms(self) -> list[OperationForm]:
        """The forms that have not failed, and whose gradients `engine` can compute."""
        excluded_forms = self.failures.keys() | self.untested_forms
        return [form for form in self.forms if form not in excluded_forms]

    @property
    def primitive_forms(self) -> list[OperationForm]:
        """The testable forms that use no other operation, and so can help to test the others."""
        return [form for form in self.testable_forms if form not in self.compositions]

    def restart(self, engine: Engine) -> None:
        """Switch to the backward pass of `engine`, and discard the results of the previous one."""
        self.engine = engine
        self.backward_failure = None
        self.untested_forms = set()
        self.failures = {
            form: item for form, item in self.failures.items() if item.failure.is_in_forward
        }

    def select_primitives(self, failures: FailuresByForm) -> FailuresByForm:
        return {form: item for form, item in failures.items() if form not in self.compositions}

    def find_backward_failures(
        self, failures: FailuresByForm, tested_forms: list[OperationForm]
    ) -> FailuresByForm:
        """Return those of `failures` that show a mistake in `backward`, and not in an operation.

        Such a mistake affects every tested operation, and disappears in the checker's traversal.
        """
        failures = self.select_primitives(failures)
        tested_operations = get_operations(tested_forms)
        if self.engine.rule_template or not tested_operations <= get_operations(failures):
            return {}
        if self.rule_engine is None:
            return failures if len(get_operations(self.primitive_forms)) > 1 else {}
        return {
            form: item
            for form, item in failures.items()
            if compare_with_reference(self.rule_engine, item.failure.program) is None
        }

    def add_failures(self, failures: FailuresByForm, backward_failures: FailuresByForm) -> None:
        """Record one mistake of `backward` if there is evidence of it, and otherwise `failures`."""
        if backward_failures:
            mistake = get_common_mistake(backward_failures) or "order"
            self.backward_failure = ClassifiedFailure(mistake, get_first_failure(backward_failures))
        else:
            self.failures |= failures


def get_operations(forms: Iterable[OperationForm]) -> set[str]:
    """Return the operation names of `forms`."""
    return {form.operation for form in forms}


def get_first_failure(failures: FailuresByForm) -> Failure:
    """Return the failure of the first form in `failures`, which must not be empty."""
    return next(iter(failures.values())).failure


def get_common_mistake(failures: FailuresByForm) -> str | None:
    """Return the mistake that all of `failures` share, or None if they differ."""
    mistakes = {mistake for mistake, _ in failures.values()}
    return mistakes.pop() if len(mistakes) == 1 else None
