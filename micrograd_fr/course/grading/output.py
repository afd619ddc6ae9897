"""The files that grading writes: grades.csv, the feedback pages and the summary."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from html import escape
from pathlib import Path
from urllib.parse import quote

from micrograd_fr._utils.atomic_write import write_atomically
from micrograd_fr._utils.locale.translation import make_translator

from .result import Grade, Mark
from .submissions import Submission

_MAX_FILE_NAME_LENGTH = 60  # characters, of up to four bytes each
_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_OUTCOME_LABELS = {
    "passed": "✓ correct|mark",
    "failed": "✗ has a mistake",
    "repeated": "✗ repeats a mistake that is already counted",
    "blocked": "– cannot be checked until the rest works",
    "missing": "– not implemented",
}
_STATUS_LABELS = {
    "passed": "full marks",
    "failed": "needs fixing|submission",
    "timeout": "timed out",
    "error": "could not be checked",
}


class Gradebook:
    """Collects grades, and keeps the files in `directory` up to date with them.

    Attributes:
        grades: The grades added so far, by name.
    """

    def __init__(self, directory: Path, submissions: list[Submission], lang: str) -> None:
        self.grades: dict[str, Grade] = {}
        self._directory = directory
        self._submissions = submissions
        self._lang = lang
        self._translate = make_translator(lang)
        self._page_paths = _assign_page_paths(submission.name for submission in submissions)
        self._style = Path(__file__).with_name("page.css").read_text("utf-8")
        (directory / "feedback").mkdir(parents=True, exist_ok=True)

    def add_grade(self, name: str, grade: Grade) -> None:
        """Write the feedback page of one submission, and add its row to grades.csv."""
        self._write_page(self._page_paths[name], name, self._format_feedback(grade))
        self.grades[name] = grade
        self.write_csv()

    def _list_rows(self) -> list[tuple[Submission, Grade]]:
        return [(x, self.grades[x.name]) for x in self._submissions if x.name in self.grades]

    def write_csv(self) -> None:
        """Write grades.csv, with a row for each grade so far."""
        rows = []
        for submission, grade in self._list_rows():
            mistakes = [f"{mistake.target}: {mistake.category}" for mistake in grade.mistakes]
            unchecked = [mark.name for mark in grade.marks if mark.outcome == "blocked"]
            row = {
                "submission": _protect_text(submission.name),
                "status": grade.status,
                "score": self._format_points(grade.score),
                "max_score": self._format_points(grade.max_score),
                "moodle_id": submission.moodle_id,
                "mistakes": _protect_text(" | ".join(dict.fromkeys(mistakes))),
                "unchecked": _protect_text(" | ".join(unchecked)),
                "feedback": self._page_paths[submission.name],
            }
            points = {f"points {x.name}": self._format_points(x.points) for x in grade.marks}
            rows.append(row | points)
        columns = ["submission", "status", "score", "max_score", *(x for row in rows for x in row)]
        buffer = io.StringIO()
        # A spreadsheet whose decimal separator is a comma expects semicolons between fields.
        delimiter = ";" if self._lang == "fr" else ","
        writer = csv.DictWriter(buffer, list(dict.fromkeys(columns)), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
        # Excel needs the byte order mark to read UTF-8.
        content = buffer.getvalue().encode("utf-8-sig", errors="replace")
        write_atomically(self._directory / "grades.csv", content)

    def write_summary(self) -> None:
        """Write summary.html: the mistakes by frequency, and a link to each feedback page."""
        translate = self._translate
        rows = self._list_rows()
        student_counts = Counter[tuple[str, str]]()
        for _, grade in rows:
            # The lines after the first quote the student's own code.
            mistakes = {(x.target, x.message.partition("\n")[0]) for x in grade.mistakes}
            student_counts.update(sorted(mistakes))
        mistake_rows = [
            [str(count), escape(target), escape(message)]
            for (target, message), count in student_counts.most_common()
        ]
        submission_rows = [
            [
                f'<a href="{quote(self._page_paths[x.name])}">{escape(x.name)}</a>',
                self._format_score(grade.score, grade.max_score),
                translate(_STATUS_LABELS[grade.status]),
            ]
            for x, grade in rows
        ]
        progress = translate("Submissions graded: {} of {}.", len(rows), len(self._submissions))
        body = [
            f"<p>{progress}</p>",
            f"<h2>{translate('Most frequent mistakes')}</h2>",
            self._format_table(["Students", "Part", "Mistake"], mistake_rows),
            f"<h2>{translate('Submissions')}</h2>",
            self._format_table(["Submission", "Points", "Result"], submission_rows),
        ]
        self._write_page("summary.html", translate("Class summary"), body)

    def _format_feedback(self, grade: Grade) -> list[str]:
        score = self._format_score(grade.score, grade.max_score)
        status = self._translate(_STATUS_LABELS[grade.status])
        body = [f'<p class="score"><b>{score}</b> · {status}</p>']
        if grade.marks:
            rows = list(map(self._format_mark, grade.marks))
            table = self._format_table(["Part", "Points", "Result"], rows)
            body.append(f'<div class="marks">{table}</div>')
        body += [f"<section>{report}</section>" for report in grade.reports]
        body.append(f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in grade.notes)}</ul>")
        return body

    def _format_mark(self, mark: Mark) -> list[str]:
        score = self._format_score(mark.points, mark.max_points)
        return [escape(mark.name), score, self._translate(_OUTCOME_LABELS[mark.outcome])]

    def _format_score(self, points: float, max_points: float) -> str:
        return f"{self._format_points(points)} / {self._format_points(max_points)}"

    def _format_points(self, points: float) -> str:
        text = f"{round(points, 2):.10g}"
        return text.replace(".", ",") if self._lang == "fr" else text

    def _format_table(self, headers: list[str], html_rows: list[list[str]]) -> str:
        header = "".join(f"<th>{self._translate(text)}</th>" for text in headers)
        rows = [header, *("".join(f"<td>{cell}</td>" for cell in row) for row in html_rows)]
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"

    def _write_page(self, relative_path: str, title: str, body: list[str]) -> None:
        lines = [
            f'<!doctype html><html lang="{self._lang}"><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>{escape(title)}</title><style>{self._style}</style>",
            f"<h1>{escape(title)}</h1>",
            *body,
            "</html>\n",
        ]
        write_atomically(self._directory / relative_path, "\n".join(lines).encode(errors="replace"))


def _assign_page_paths(names: Iterable[str]) -> dict[str, str]:
    """Return paths that are valid and distinct on every system, even one that ignores case."""
    paths = {}
    stem_counts = Counter[str]()
    for name in names:
        stem = re.sub(r"[^\w -]", "_", name)[:_MAX_FILE_NAME_LENGTH]
        stem_counts[stem.casefold()] += 1
        count = stem_counts[stem.casefold()]
        paths[name] = f"feedback/{stem}.html" if count == 1 else f"feedback/{stem} ({count}).html"
    return paths


def _protect_text(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet could read as a formula or a number."""
    return text if not text or text[0].isalpha() else f"'{text}"
