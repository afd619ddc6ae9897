"""The report that gradcheck returns."""

from collections.abc import Iterator
from dataclasses import dataclass

from .diagnostic import Diagnostic
from .report import Block, Paragraph, Report

STATUSES = ("wrong", "kink", "inconclusive", "right")  # from the most to the least severe
MAX_DISPLAYED_FINDINGS = 10


@dataclass(frozen=True, repr=False)
class GradcheckReport(Report):
    """True unless a derivative is wrong. Kinks and inconclusive checks are not failures.

    Attributes:
        findings: One diagnostic for each derivative. `expected` comes from finite differences,
            and `actual` from autograd.
    """

    findings: tuple[Diagnostic, ...]

    def count(self, status: str) -> int:
        """Count the findings that have a status.

        Args:
            status: "right", "wrong", "kink" or "inconclusive".

        Returns:
            The number of findings.

        Raises:
            ValueError: If `status` is none of these.
        """
        if status not in STATUSES:
            raise ValueError(f"status must be one of {', '.join(STATUSES)}; got {status!r}.")
        return sum(finding.category == status for finding in self.findings)

    def __bool__(self) -> bool:
        return self.count("wrong") == 0

    def format_title(self) -> str:
        counts = [f"{self.count(status)} {status}" for status in STATUSES if self.count(status)]
        return f"gradcheck: {', '.join(counts)}"

    def _iter_blocks(self) -> Iterator[Block]:
        findings = sorted(self.findings, key=lambda finding: STATUSES.index(finding.category))
        messages = [_format_finding(finding) for finding in findings[:MAX_DISPLAYED_FINDINGS]]
        if len(findings) > MAX_DISPLAYED_FINDINGS:
            messages.append(f"... and {len(findings) - MAX_DISPLAYED_FINDINGS} more")
        yield Paragraph(messages, indent=2)


def _format_finding(finding: Diagnostic) -> str:
    comparison = f"autograd gives {finding.actual:.10g}, finite differences {finding.expected:.10g}"
    return f"{finding.target}: {finding.category}; {comparison}. {finding.detail}".rstrip()
