"""The process that grades the submission in its working directory."""

import json
import math
import os
import random
import sys
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from micrograd_fr._utils.diagnostics import format_error_with_location
from micrograd_fr._utils.locale.translation import make_translator

from .loader import SubmissionLoader
from .result import Grade
from .rubric import Rubric, load_rubrics
from .scoring import grade_classes, is_target

MAX_MEMORY_BYTES = 2 * 2**30
MAX_FILE_BYTES = 100 * 2**20


def main(result_path: str, rubric_path: str, timeout: str, lang: str) -> None:
    """Write the grade to `result_path` as JSON. An empty `rubric_path` selects the defaults."""
    rubrics = load_rubrics(rubric_path or None)
    _limit_resources(float(timeout))
    _seed_generators()
    try:
        grade = _grade_directory(Path.cwd(), rubrics, lang)
    except BaseException as error:
        message = format_error_with_location(error, lang)
        note = make_translator(lang)("It cannot be checked: {}", message)
        grade = Grade("error", rubrics[0].max_score, notes=[note])
    Path(result_path).write_text(json.dumps(asdict(grade)), "ascii")
    os._exit(0)  # without waiting for the student's threads or exit handlers


def _limit_resources(timeout: float) -> None:
    if sys.platform == "win32":
        return
    import resource

    limits = {
        resource.RLIMIT_AS: MAX_MEMORY_BYTES,
        resource.RLIMIT_FSIZE: MAX_FILE_BYTES,
        resource.RLIMIT_CORE: 0,
        # Ends a loop even if the grading process was killed, and cannot enforce the timeout.
        resource.RLIMIT_CPU: 2 * math.ceil(timeout) + 10,
    }
    for name, limit in limits.items():
        with suppress(ValueError, OSError):  # the system has a lower limit, or lacks this one
            resource.setrlimit(name, (limit, limit))


def _seed_generators() -> None:
    """Make the student's initial weights the same in every run."""
    random.seed(0)
    np.random.seed(0)
    create_rng = np.random.default_rng

    def create_seeded_rng(seed: Any = None) -> np.random.Generator:
        return create_rng(random.getrandbits(64) if seed is None else seed)

    np.random.default_rng = create_seeded_rng


def _grade_directory(directory: Path, rubrics: list[Rubric], lang: str) -> Grade:
    translate = make_translator(lang)
    loader = SubmissionLoader(directory, partial(is_target, rubrics), translate)
    for load_classes in (loader.load_classes, loader.load_scripts_in_full):
        classes = load_classes()
        for rubric in rubrics:
            grade = grade_classes(classes, rubric, lang)
            if grade is not None:
                grade.notes += loader.notes
                return grade
    names = [rubric.class_name for rubric in rubrics if rubric.operations]
    names += [name for rubric in rubrics for name in rubric.modules]
    note = translate("No class of your own was found among: {}.", ", ".join(names))
    return Grade("error", rubrics[0].max_score, notes=[note, *loader.notes])


if __name__ == "__main__":
    main(*sys.argv[1:])
