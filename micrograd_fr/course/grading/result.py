"""The outcome of grading one submission, which a worker process returns as JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

type Status = Literal["passed", "failed", "timeout", "error"]
type Outcome = Literal["passed", "failed", "repeated", "blocked", "missing"]


class Mark(NamedTuple):
    """The points for one entry of the rubric."""

    name: str
    points: float
    max_points: float
    outcome: Outcome


class Mistake(NamedTuple):
    """A checker's finding, or a part of the rubric that is not implemented."""

    target: str
    category: str
    message: str


@dataclass
class Grade:
    """The result for one submission.

    Attributes:
        status: "passed" with full marks and "failed" with fewer; "timeout" or "error" if the
            submission could not be checked.
        max_score: The total of the rubric.
        marks: The points for each entry of the rubric.
        mistakes: The mistakes that the checkers found.
        notes: Sentences on how the code was loaded, or on why it could not be checked.
        reports: The checkers' reports, as HTML fragments.
    """

    status: Status
    max_score: float
    marks: list[Mark] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reports: list[str] = field(default_factory=list)

    @property
    def score(self) -> float:
        """The sum of the marks."""
        return round(sum(mark.points for mark in self.marks), 6)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Grade:
        """Invert `dataclasses.asdict`, after a round trip through JSON."""
        marks = [Mark(*mark) for mark in data["marks"]]
        mistakes = [Mistake(*mistake) for mistake in data["mistakes"]]
        return cls(
            data["status"], data["max_score"], marks, mistakes, data["notes"], data["reports"]
        )
