"""Time the grading of 120 mock submissions, of which half have a mistake and half are notebooks.

Run it from the project directory, because the submissions are those of the tests:
python -m benchmarks.grading
"""

import os
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

from micrograd_fr.course import grade_submissions
from tests.course.samples import (
    DIAGONAL_SOFTMAX,
    ENGINE,
    WRONG_TANH,
    make_notebook,
    write_files,
)

SUBMISSION_COUNT = 120
SOURCES = [
    *[ENGINE] * 4,  # a correct class takes longest, because no check ends early
    WRONG_TANH,
    ENGINE.replace(".grad += ", ".grad = "),
    ENGINE.replace("reversed(order)", "order"),
    DIAGONAL_SOFTMAX,
]


def write_class(directory):
    files = {}
    for index, source in zip(range(SUBMISSION_COUNT), cycle(SOURCES)):
        student = f"Student {index}_{index}_assignsubmission_file"
        if index < SUBMISSION_COUNT // 2:
            files[f"{student}/engine.py"] = source
        else:
            cells = ["%matplotlib inline\nimport matplotlib.pyplot as plt", source, "plt.plot([1])"]
            files[f"{student}/lab.ipynb"] = make_notebook(*cells)
    return write_files(directory, files)


def main():
    with tempfile.TemporaryDirectory() as temporary_path:
        source = write_class(Path(temporary_path, "class"))
        start = time.perf_counter()
        grades = grade_submissions(source, Path(temporary_path, "output"))
        elapsed_seconds = time.perf_counter() - start
    cpu_seconds = sum(os.times()[:4])  # the user and system time of this process and its workers
    print(dict(Counter(grade.status for grade in grades.values())))
    print(
        f"{len(grades)} submissions on {os.process_cpu_count()} cores: "
        f"{cpu_seconds:.0f} s of CPU time, {elapsed_seconds:.0f} s elapsed"
    )


if __name__ == "__main__":
    main()
