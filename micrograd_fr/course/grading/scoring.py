"""Run the checkers on a submission's classes, and convert their reports to marks."""

import ast
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from micrograd_fr._utils.diagnostics import format_error_with_location
from micrograd_fr._utils.locale.translation import translate
from micrograd_fr.testing.engine_check.checker import check_engine
from micrograd_fr.testing.report import Report

from .loader import StudentClass
from .module_specs import normalize_class_name
from .result import Grade, Mark, Mistake, Outcome
from .rubric import ModuleEntry, Rubric

_NODE_METHODS = frozenset(["__add__", "__mul__"])
# Misconceptions that a student repeats in every operation, unlike a wrong formula.
_SYSTEMATIC_CATEGORIES = ("overwritten", "no chain rule", "same operand")
# The methods that a base class can implement once for every module.
_SHARED_METHODS = ("update_parameters", "zero_grad")


class _Criterion(NamedTuple):
    """One operation, or one method of a module."""

    entry_name: str
    points: float
    outcome: Outcome
    cause: Hashable = None
    """If not None, failed criteria with an equal cause are one mistake."""


@dataclass
class _Assessment:
    """The result of checking one class."""

    criteria: list[_Criterion]
    mistakes: list[Mistake] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    report: Report | None = None

    def compute_score(self) -> float:
        return sum(criterion.points for criterion in self.criteria if criterion.outcome == "passed")


def is_target(rubrics: list[Rubric], name: str, definition: ast.ClassDef | None) -> bool:
    """Return whether a global `name`, or its class `definition`, may be graded by `rubrics`."""
    for rubric in rubrics:
        if any(normalize_class_name(name) in x.class_names for x in rubric.modules.values()):
            return name[:1].isupper() or definition is not None  # `linear` is usually an instance
        if rubric.operations and name == rubric.class_name:
            return True
        if rubric.operations and definition is not None:
            members = {node.name for node in definition.body if isinstance(node, ast.FunctionDef)}
            if members & _NODE_METHODS:
                return True
    return False


def grade_classes(classes: list[StudentClass], rubric: Rubric, lang: str) -> Grade | None:
    """Return the grade of `classes`, or None if none of them is in `rubric`."""
    node_classes = _find_node_classes(classes, rubric.class_name) if rubric.operations else []
    module_classes = {
        name: [x for x in classes if normalize_class_name(x.name) in entry.class_names]
        for name, entry in rubric.modules.items()
    }
    if not node_classes and not any(module_classes.values()):
        return None

    assessments = []
    if rubric.operations:
        candidates = [_assess_engine(x, rubric, lang) for x in _remove_duplicates(node_classes)]
        assessments.append(_select_best(candidates, rubric.operations))
    for name, entry in rubric.modules.items():
        students = _remove_duplicates(module_classes[name])
        candidates = [_assess_module(x, name, entry, lang) for x in students]
        assessments.append(_select_best(candidates, {name: entry.points}))

    marks = list(_compute_marks([x for assessment in assessments for x in assessment.criteria]))
    missing = [
        Mistake(mark.name, "missing", translate("It is not implemented.", lang))
        for mark in marks
        if mark.outcome == "missing"
    ]
    return Grade(
        "passed" if all(mark.outcome == "passed" for mark in marks) else "failed",
        rubric.max_score,
        marks,
        mistakes=[*(x for assessment in assessments for x in assessment.mistakes), *missing],
        notes=[note for assessment in assessments for note in assessment.notes],
        reports=[x.report.render_html() for x in assessments if x.report is not None],
    )


def _find_node_classes(classes: list[StudentClass], class_name: str) -> list[StudentClass]:
    """Return the classes called `class_name` or, without any, those with + or * and backward."""
    named = [x for x in classes if x.name == class_name]
    return named or [
        x for x in classes if hasattr(x.cls, "backward") and _NODE_METHODS.intersection(dir(x.cls))
    ]


def _remove_duplicates(classes: list[StudentClass]) -> list[StudentClass]:
    """Keep one entry for a class that several files import: that of the file that defines it."""
    by_origin = sorted(classes, key=lambda x: x.is_defined_here)
    return list({x.cls: x for x in by_origin}.values())


def _select_best(candidates: list[_Assessment], points_by_name: dict[str, float]) -> _Assessment:
    """Return the best of several files' versions of a class, such as a skeleton and a solution."""
    missing = [_Criterion(name, points, "missing") for name, points in points_by_name.items()]
    return max(candidates, key=_Assessment.compute_score, default=_Assessment(missing))


def _assess_engine(student: StudentClass, rubric: Rubric, lang: str) -> _Assessment:
    report = check_engine(student.cls, required_operations=list(rubric.operations), lang=lang)
    causes = {x.target: x.category for x in report.mistakes if x.category in _SYSTEMATIC_CATEGORIES}
    criteria = [
        _Criterion(name, points, _get_outcome(report.statuses[name]), causes.get(name))
        for name, points in rubric.operations.items()
    ]
    mistakes = [Mistake(x.target, x.category, report.format_mistake(x)) for x in report.mistakes]
    return _Assessment(criteria, mistakes, [_describe_origin(student, lang)], report)


def _assess_module(student: StudentClass, name: str, entry: ModuleEntry, lang: str) -> _Assessment:
    notes = [_describe_origin(student, lang)]
    try:
        report = entry.spec.run_check(student.cls, lang)
    except (Exception, SystemExit) as error:  # a failed constructor, or a missing method
        detail = format_error_with_location(error, lang)
        mistake = Mistake(name, "unusable", translate("It cannot be checked: {}", lang, detail))
        notes.append(translate("{}: {}", lang, name, mistake.message))
        return _Assessment([_Criterion(name, entry.points, "failed")], [mistake], notes)

    points = entry.points / len(report.statuses)
    criteria = []
    for method, status in report.statuses.items():
        cause = getattr(student.cls, method, None) if method in _SHARED_METHODS else None
        criteria.append(_Criterion(name, points, _get_outcome(status), cause))
    mistakes = [
        Mistake(f"{name}.{x.target}", x.category, report.format_mistake(x)) for x in report.faults
    ]
    return _Assessment(criteria, mistakes, notes, report)


def _get_outcome(status: str) -> Outcome:
    outcomes: dict[str, Outcome] = {"passed": "passed", "failed": "failed", "missing": "missing"}
    return outcomes.get(status, "blocked")


def _describe_origin(student: StudentClass, lang: str) -> str:
    return translate("Graded {} from {}.", lang, student.name, student.filename)


def _compute_marks(criteria: list[_Criterion]) -> Iterator[Mark]:
    """Yield a mark for each entry. A mistake costs only the largest criterion that it fails."""
    charged_causes = set()
    outcomes = [criterion.outcome for criterion in criteria]
    for index, criterion in sorted(enumerate(criteria), key=lambda pair: -pair[1].points):
        if criterion.outcome == "failed" and criterion.cause is not None:
            if criterion.cause in charged_causes:
                outcomes[index] = "repeated"
            charged_causes.add(criterion.cause)

    severity: list[Outcome] = ["passed", "repeated", "blocked", "failed", "missing"]
    for name in dict.fromkeys(criterion.entry_name for criterion in criteria):
        results = [(x.points, y) for x, y in zip(criteria, outcomes) if x.entry_name == name]
        earned = sum(points for points, outcome in results if outcome in ("passed", "repeated"))
        max_points = sum(points for points, _ in results)
        worst_outcome = max((outcome for _, outcome in results), key=severity.index)
        yield Mark(name, round(earned, 6), round(max_points, 6), worst_outcome)
