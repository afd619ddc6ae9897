"""The reports that check_module, check_loss and check_network return."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from micrograd_fr._utils.locale.translation import translate
from micrograd_fr.testing.diagnostic import Diagnostic, Status
from micrograd_fr.testing.report import Block, CollapsedCode, Paragraph, Report, Table

from .messages import (
    MISTAKE_MESSAGES,
    NOT_CHECKABLE_MESSAGES,
    REMARK_MESSAGES_BY_HEADING,
    WARNING_MESSAGES,
)

_TABLE_HEADERS = ("method", "element|of an array", "expected", "received", "result|of a check")


@dataclass(frozen=True, repr=False, kw_only=True)
class ModuleReport(Report):
    """The result for one module or loss. It is true if it was checked and has no mistake.

    Attributes:
        subject: The name of the class under test.
        statuses: The result for each method that the object must have.
        faults: The diagnostics that are mistakes, each with a key of MISTAKE_MESSAGES.
        remarks: The diagnostics that are warnings, conventions or advice.
        unchecked: The names of the methods and the arrays that were not checked.
        has_reference: Whether forward was compared with the `like` argument.
        is_perturbed: Whether the faults appeared only at perturbed inputs and weights.
        lang: "en" or "fr".
    """

    subject: str
    statuses: dict[str, Status] = field(default_factory=dict)
    faults: tuple[Diagnostic, ...] = ()
    remarks: tuple[Diagnostic, ...] = ()
    unchecked: tuple[str, ...] = ()
    has_reference: bool = False
    is_perturbed: bool = False
    lang: str

    @property
    def methods(self) -> tuple[str, ...]:
        """The methods that were checked."""
        return tuple(
            name for name, status in self.statuses.items() if status in ("passed", "failed")
        )

    def __bool__(self) -> bool:
        is_checked = "unchecked" not in self.statuses.values()
        return is_checked and not self.faults and not self.has_category(*NOT_CHECKABLE_MESSAGES)

    def format_mistake(self, fault: Diagnostic) -> str:
        """Return the message for one of `faults`, in the language of the report."""
        return translate(MISTAKE_MESSAGES[fault.category], self.lang, fault.detail)

    def has_category(self, *categories: str) -> bool:
        """Return whether any fault or remark has one of `categories`."""
        return any(diagnostic.category in categories for diagnostic in self.faults + self.remarks)

    def format_title(self) -> str:
        if self.faults:
            outcome = ": needs fixing"
        elif not self:
            outcome = ": not checkable"
        elif self.has_reference:
            outcome = ": all correct"
        elif self.has_category(*WARNING_MESSAGES):
            outcome = ": backward agrees with forward, which looks suspicious"
        else:
            outcome = ": backward agrees with forward"
        title = self.subject + translate(outcome, self.lang)
        if self.is_perturbed:
            title += translate(" (found at perturbed inputs and weights)", self.lang)
        return title

    def _iter_blocks(self) -> Iterator[Block]:
        if self.statuses:
            headers = [translate(header, self.lang) for header in _TABLE_HEADERS]
            yield Table(headers, [row for name in self.statuses for row in self._build_rows(name)])
        for fault in self.faults:
            summary = translate("Code that reproduces the mistake in {}", self.lang, fault.target)
            yield CollapsedCode(summary, fault.code)
        other_names = [name for name in self.unchecked if name not in self.statuses]
        if other_names:
            line = translate("Not checked: {}", self.lang, ",  ".join(other_names))
            yield Paragraph([line], indent=2)
        for heading, messages in REMARK_MESSAGES_BY_HEADING.items():
            for remark in self.remarks:
                if remark.category not in messages:
                    continue
                label = translate(heading, self.lang)
                if remark.target:
                    label += f" ({remark.target})"
                message = translate(messages[remark.category], self.lang, remark.detail)
                yield Paragraph([translate("{}: {}", self.lang, label, message)], indent=2)

    def _build_rows(self, method: str) -> list[list[str]]:
        """Return one table row for each fault of `method`, or a single row if it has none."""
        rows = []
        for fault in self.faults:
            if fault.target == method:
                message = self.format_mistake(fault)
                expected = _format_value(fault.expected)
                actual = _format_value(fault.actual)
                rows.append([method, fault.element, expected, actual, f"✗ {message}"])
        if rows:
            return rows
        result = "✓"
        if self.statuses[method] != "passed":
            result = "– " + translate("not checked", self.lang)
        elif method == "forward" and not self.has_reference:
            result = "– " + translate("runs, but only like= can check it", self.lang)
        return [[method, "", "", "", result]]


def _format_value(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True, repr=False)
class NetworkReport(Report):
    """True if each module, the loss and the network's gradient were checked and are correct.

    Attributes:
        parts: A report for each module that was reached, then the loss, then the whole network.
        lang: "en" or "fr".
    """

    parts: tuple[ModuleReport, ...]
    lang: str

    @property
    def culprit(self) -> int | None:
        """The index in `parts` of the first report with a mistake, or None."""
        return next((index for index, part in enumerate(self.parts) if part.faults), None)

    def __bool__(self) -> bool:
        return all(self.parts)

    def format_title(self) -> str:
        if self.culprit is None and not self:
            return translate("No mistake was found, but a part could not be checked.", self.lang)
        if self.culprit is None:
            return translate("No mistake was found.", self.lang)
        return translate("The first mistake is in {}.", self.lang, self.parts[self.culprit].subject)

    def _iter_blocks(self) -> Iterator[Block]:
        for part in self.parts:
            has_details = part.faults or part.remarks or part.unchecked
            yield part if has_details else Paragraph([part.format_title()])
