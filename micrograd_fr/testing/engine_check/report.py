"""The report that check_engine returns, and its messages."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from micrograd_fr._utils.locale.translation import translate
from micrograd_fr.testing.diagnostic import Diagnostic, Status
from micrograd_fr.testing.report import Block, CodeBlock, Figure, Paragraph, Report

from .counterexample import Counterexample

MAX_FIGURES = 5
MAX_NAMES_IN_TITLE = 3

MISTAKE_MESSAGES = {
    "overwritten": (
        "It assigns a gradient with =, which discards the contributions of other paths. Use +=."
    ),
    "same operand": "When both operands are the same node, it must receive both contributions.",
    "no rule": "It propagates no gradient. Are its parents and its backward rule stored?",
    "no parents": "backward does not reach its ancestors. Store each operand as a parent.",
    "one operand": "One of its operands receives no gradient.",
    "exponent": "The exponent receives no gradient. Compute it, or accept only constant exponents.",
    "sign": "Its local gradient has the wrong sign.",
    "formula": "Its local gradient is wrong.",
    "crossed": "Each operand receives the gradient of the other.",
    "no chain rule": "The local gradient must be multiplied by the gradient of the result.",
    "no slope": "The gradient that a node propagates must be multiplied by the local gradient.",
    "value": "Its result is wrong.",
    "swapped": "Its operands are swapped: in a reflected method, self is the right operand.",
    "changed": "It modifies one of its operands. It must return a new node.",
    "no node": "It returns {} instead of a node. Is a `return` missing?",
    "crash": "It raises {}",
    "step limit": "It does not finish. Look for an infinite loop: {}",
    "reset": (
        "The gradient of a node other than the output is reset to 1, as by a recursive call. Set "
        "it once, on the output only, then visit the nodes in reverse topological order."
    ),
    "stale": (
        "An earlier backward() affects the next graph. Create the list and the set of visited "
        "nodes anew in each call."
    ),
    "start": "The gradient of a new node must be 0.",
    "seed": "The gradient of the output must be set to 1 before any gradient is propagated.",
    "equality": (
        "Two nodes with equal data count as one in a set, so one of them may be skipped. "
        "Remove __eq__ and __hash__, or store id(node) in the set. Then check the order again."
    ),
    "idle": "It does not run the backward rules of the nodes.",
    "order": (
        "The nodes are visited in the wrong order, or more than once. Each must propagate its "
        "gradient once, after all the nodes that use it: use reverse topological order."
    ),
}

LIMITATION_MESSAGES = {
    "refused": "Not supported: {}",
    "reflected": "Not defined, so a number cannot be the left operand: {}",
    "untracked": (
        "A leaf has no gradient by default, so leaves were created with {}. To create them "
        "otherwise, pass a factory in place of the class."
    ),
    "depth": "A graph of depth 3,000 exceeds the recursion limit in backward.",
    "second pass": "A second backward() compounds the gradients left in the intermediate nodes.",
    "node gradients": "Some gradients are nodes instead of plain numbers.",
    "overflow": "Overflows: {}",
}


@dataclass(frozen=True, repr=False, kw_only=True)
class EngineReport(Report):
    """True if no mistake was found, and every required operation is correct.

    Attributes:
        subject: The name of the class.
        required_operations: The operations that the class must have, with "backward".
        statuses: The result for "backward", each required operation and each method of the class.
            It judges the operation's own code, so each mistake makes one entry "failed".
        mistakes: The diagnostics, each with a counterexample and a key of MISTAKE_MESSAGES.
        dependent: The operations whose own formula is correct, but that use a faulty one. Their
            status is "passed", and they are listed in `waiting`.
        missing: The required and recommended operations that the class lacks.
        limits: Pairs of a key of LIMITATION_MESSAGES and its detail.
        lang: "en" or "fr".
    """

    subject: str
    required_operations: tuple[str, ...]
    statuses: dict[str, Status]
    mistakes: tuple[Diagnostic, ...]
    dependent: tuple[str, ...]
    missing: tuple[str, ...]
    limits: tuple[tuple[str, str], ...]
    lang: str

    @property
    def passed(self) -> tuple[str, ...]:
        """The operations that are correct."""
        return tuple(name for name in self._select("passed") if name not in self.dependent)

    @property
    def waiting(self) -> tuple[str, ...]:
        """The operations that cannot work until another is fixed or written."""
        return (*self.dependent, *self._select("blocked"))

    @property
    def unchecked(self) -> tuple[str, ...]:
        """The methods of the class that check_engine has no test for."""
        return self._select("unchecked")

    def _select(self, status: Status) -> tuple[str, ...]:
        names = [name for name in self.statuses if name != "backward"]
        return tuple(name for name in names if self.statuses[name] == status)

    def __bool__(self) -> bool:
        is_complete = all(self.statuses[name] == "passed" for name in self.required_operations)
        return is_complete and not self.mistakes

    def format_title(self) -> str:
        if self.mistakes:
            return self.subject + translate(": needs fixing", self.lang)
        if not self:
            return self.subject + translate(": incomplete", self.lang)
        title = self.subject + translate(": no mistake found", self.lang)
        if self.unchecked:
            names = list(self.unchecked)
            if len(names) > MAX_NAMES_IN_TITLE:
                names[MAX_NAMES_IN_TITLE:] = ["…"]
            title += translate(" (not checked: {})", self.lang, ", ".join(names))
        return title

    def format_mistake(self, mistake: Diagnostic) -> str:
        """Return the message for one of `mistakes`, in the language of the report."""
        assert isinstance(mistake.counterexample, Counterexample)
        outcome = mistake.counterexample.format_outcome(self.lang)
        return translate(MISTAKE_MESSAGES[mistake.category], self.lang, outcome)

    def _iter_blocks(self) -> Iterator[Block]:
        for index, mistake in enumerate(self.mistakes):
            assert isinstance(mistake.counterexample, Counterexample)
            message = self.format_mistake(mistake)
            yield Paragraph([translate("✗ {}: {}", self.lang, mistake.target, message)])
            yield CodeBlock(mistake.counterexample.format_listing(self.lang))
            if index < MAX_FIGURES:
                yield Figure(partial(mistake.picture, self.lang))
        yield Paragraph([*self._iter_operation_lines(), *self._iter_limitation_lines()])

    def _iter_operation_lines(self) -> Iterator[str]:
        operations_by_template = {
            "✓ Correct: {}": self.passed,
            "Correct once the operations that they use are fixed: {}": self.dependent,
            "To check once the rest works: {}": self._select("blocked"),
            "Still to write: {}": self.missing,
            "Not checked: {}": self.unchecked,
        }
        for template, operations in operations_by_template.items():
            if operations:
                yield translate(template, self.lang, ",  ".join(operations))

    def _iter_limitation_lines(self) -> Iterator[str]:
        if self.limits:
            yield translate("Limitations, which are not mistakes:", self.lang)
        details_by_key: dict[str, list[str]] = {}
        for key, detail in self.limits:
            details_by_key.setdefault(key, []).append(detail)
        for key, details in details_by_key.items():
            yield "  " + translate(LIMITATION_MESSAGES[key], self.lang, ",  ".join(details))
