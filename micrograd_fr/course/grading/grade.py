"""`grade_submissions`: validate the inputs, then grade the submissions in parallel."""

import math
import os
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from micrograd_fr._utils.atomic_write import PathLike
from micrograd_fr._utils.diagnostics import get_progress_stream
from micrograd_fr._utils.locale.translation import get_catalog
from micrograd_fr._utils.optional_dependencies import require_library

from .output import Gradebook
from .result import Grade
from .rubric import load_rubrics
from .runner import Runner
from .submissions import Submission, find_submissions

DEFAULT_TIMEOUT = 60.0  # seconds


def grade_submissions(
    submissions: PathLike,
    output_directory: PathLike,
    *,
    rubric: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    lang: str = "en",
) -> dict[str, Grade]:
    """Grade a class, and write grades.csv, summary.html and a page per student in feedback/.

    This runs the students' code with your permissions: it is not a sandbox. After Ctrl-C, the
    files keep the submissions that were finished.

    Args:
        submissions: A directory or a zip, with a .py file, a notebook, a zip or a directory for
            each student.
        output_directory: The directory to write to. It is created if necessary.
        rubric: A TOML file of the required operations or modules, and their points.
        timeout: The seconds that each submission may take.
        lang: The language of the pages, "en" or "fr".

    Returns:
        The grade of each submission, by name.

    Raises:
        ValueError: If an option or the rubric is invalid, or there is no submission.
        OSError: If an input cannot be read, or the output cannot be written.
        ImportError: If the `course` extra is not installed.
    """
    get_catalog(lang)  # validates lang before any work
    require_library("hypothesis", "course", "grade_submissions")
    if not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a positive number of seconds, got {timeout!r}.")
    max_score = load_rubrics(rubric)[0].max_score
    rubric_path = None if rubric is None else Path(rubric).expanduser().resolve()
    source = Path(submissions).expanduser()
    directory = Path(output_directory).expanduser()
    if source.resolve() == directory.resolve():
        raise ValueError(f"output_directory must differ from submissions, but both are {source}.")

    with TemporaryDirectory(prefix="submissions-") as temporary_path:
        students, ignored_names = find_submissions(source, Path(temporary_path), directory)
        if ignored_names:
            print(f"Not submissions: {', '.join(ignored_names)}", file=get_progress_stream())
        gradebook = Gradebook(directory, students, lang)
        _grade_in_parallel(students, Runner(rubric_path, max_score, timeout, lang), gradebook)
    return {student.name: gradebook.grades[student.name] for student in students}


def _grade_in_parallel(submissions: list[Submission], runner: Runner, gradebook: Gradebook) -> None:
    executor = ThreadPoolExecutor(os.process_cpu_count())
    try:
        names = {executor.submit(runner.grade_submission, x): x.name for x in submissions}
        progress_stream = get_progress_stream()
        for future in tqdm(
            as_completed(names), total=len(names), unit="submission", file=progress_stream
        ):
            gradebook.add_grade(names[future], future.result())
    finally:
        runner.cancelled.set()
        executor.shutdown(cancel_futures=True)
        if gradebook.grades:  # an immediate Ctrl-C leaves the files of an earlier run intact
            gradebook.write_csv()
            gradebook.write_summary()
