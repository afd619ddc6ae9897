"""Grading whole classes of mock submissions, each in its own process."""

import csv
import os
import signal
import subprocess
import sys
import time

import pytest

from micrograd_fr.course import grade_submissions
from micrograd_fr.course.grading.module_specs import SPECS
from tests.course.samples import (
    DIAGONAL_SOFTMAX,
    ENGINE,
    MODULES,
    OTHER_MODULES,
    WRONG_TANH,
    make_notebook,
    write_files,
)

pytestmark = pytest.mark.slow


def grade_files(tmp_path, files, rubric=None, **options):
    if rubric is not None:
        options["rubric"] = write_files(tmp_path, {"rubric.toml": rubric}) / "rubric.toml"
    return grade_submissions(write_files(tmp_path / "class", files), tmp_path / "output", **options)


def get_results(grades):
    return {name: (grade.status, grade.score) for name, grade in grades.items()}


def read_rows(directory, delimiter=","):
    with (directory / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def replace_tanh_body(statement):
    return ENGINE.replace("def tanh(self):", f"def tanh(self):\n        {statement}")


def test_classes_are_found_in_notebooks_and_packages(tmp_path):
    files = {
        "notebook.ipynb": make_notebook(
            "%matplotlib inline\n!echo setup\nimport not_installed, math",
            WRONG_TANH.replace("import math", ""),
            "%%bash\necho 'class Value: pass'",
            "%%time\n" + ENGINE.replace("import math", ""),
            "x = = 1",
            "while True:\n    loss = Value(1.0) * 2",
            "from micrograd_fr import Value",
        ),
        "regression.ipynb": make_notebook(ENGINE, WRONG_TANH),
        "renamed.py": ENGINE.replace("Value", "Noeud") + "\ninput()\nraise SystemExit",
        "package/src/autograd/__init__.py": "",
        "package/src/autograd/config.py": "ONE = 1\nwhile True: pass",
        "package/src/autograd/engine.py": "from .config import ONE as UNIT\n"
        + ENGINE.replace("(1 - t", "(UNIT - t"),
        "package/random.py": "class Value: pass",
        "patched/engine.py": WRONG_TANH,
        "patched/tp.ipynb": make_notebook(
            "from engine import Value", "Value.tanh = lambda x: 2 * (2 * x).sigmoid() - 1"
        ),
        "imported.py": "import micrograd_fr as mg\nclass Value(mg.Value): pass",
    }
    grades = grade_files(tmp_path, files)
    assert get_results(grades) == {
        **dict.fromkeys(["notebook", "renamed", "package", "patched"], ("passed", 20)),
        "regression": ("failed", 18),
        "imported": ("error", 0),
    }
    assert any("notebook.ipynb, cell 6" in note for note in grades["notebook"].notes)


def test_skipped_cell_is_named_in_french(tmp_path):
    grades = grade_files(tmp_path, {"tp.ipynb": make_notebook(MODULES, "x = = 1")}, lang="fr")
    assert any("tp.ipynb, cellule " in note for note in grades["tp"].notes)


def test_mistake_costs_points_once(tmp_path):
    files = {
        "product.py": ENGINE.replace("+= other.data * out.grad", "+= self.data * out.grad"),
        "order.py": ENGINE.replace("reversed(order)", "order"),
        "assignment.py": ENGINE.replace(".grad += ", ".grad = "),
        "incomplete.py": ENGINE.replace("def relu(self)", "def unused(self)"),
    }
    grades = grade_files(tmp_path, files)
    operation_marks = [x for x in grades.pop("assignment").marks if x.name != "backward"]
    assert sum(mark.max_points - mark.points for mark in operation_marks) == 2
    assert get_results(grades) == {
        "product": ("failed", 18),
        "order": ("failed", 16),
        "incomplete": ("failed", 18),
    }


def test_modules_get_partial_credit_with_the_default_rubric(tmp_path):
    files = {
        "right.py": MODULES,
        "diagonal.py": DIAGONAL_SOFTMAX,
        "stubs.py": MODULES.replace("def backward_delta", "def unused").replace(
            "    _parameters = None",
            "    _parameters = None\n    def backward_delta(*arguments): pass",
        ),
        "constructor.py": MODULES.replace("input_size, output_size):", "size):"),
    }
    grades = grade_files(tmp_path, files)
    assert get_results(grades) == {
        "right": ("passed", 20),
        "diagonal": ("failed", 18.5),
        "stubs": ("failed", 13.9),
        "constructor": ("failed", 12),
    }
    assert [x[:2] for x in grades["diagonal"].mistakes] == [("Softmax.backward_delta", "diagonal")]


def test_rubric_accepts_every_known_module_and_custom_ones(tmp_path):
    rubric = "class_name = 'Scalar'\n[operations]\nbackward = 0.5\n'+' = 0.5\n[modules]\n"
    rubric += "".join(f"{name} = 5\n" for name in SPECS)
    rubric += "Squash = {points = 1, like = 'TanH'}\nPool = {points = 1, arguments = [2, 1], "
    rubric += "input_shape = [4, 2]}"
    source = MODULES + OTHER_MODULES + "Squash = Tanh\nPool = AvgPool1D"
    source += WRONG_TANH.replace("Value", "Scalar")
    files = {"right.py": source, "inherited.py": source.replace("-= gradient", "+= gradient")}
    assert get_results(grade_files(tmp_path, files, rubric)) == {
        "right": ("passed", 5 * len(SPECS) + 3),
        "inherited": ("failed", 5 * len(SPECS) + 2),
    }


def test_faulty_submission_affects_only_its_own_row(tmp_path):
    files = {
        "right.py": ENGINE,
        "exit.py": replace_tanh_body("raise SystemExit"),
        "input.py": replace_tanh_body("input()"),
        "loop.py": replace_tanh_body("while True: pass"),
        "crash.py": replace_tanh_body("import os; os._exit(3)"),
        "syntax.py": "class Value\n",
        "notebook.ipynb": "{",
        "archive.zip": "not a zip",
        "report/report.pdf": "",
    }
    assert get_results(grade_files(tmp_path, files)) == {
        "right": ("passed", 20),
        **dict.fromkeys(["exit", "input", "loop"], ("failed", 18)),
        **dict.fromkeys(["crash", "syntax", "notebook", "archive", "report"], ("error", 0)),
    }


def test_timeout_ends_endless_output_and_sleep(tmp_path):
    files = {
        "output.py": "while True: print('x' * 1000)",
        "sleep.py": replace_tanh_body("import time; time.sleep(100)"),
    }
    grades = grade_files(tmp_path, files, timeout=3)
    assert get_results(grades) == dict.fromkeys(["output", "sleep"], ("timeout", 0))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory limit")
def test_memory_is_limited_and_submissions_are_not_modified(tmp_path):
    source = "import numpy\nopen('log.txt', 'w').close()\nnumpy.empty(3 * 2**30, 'uint8')"
    grades = grade_files(tmp_path, {"student/large.py": source})
    assert "MemoryError" in grades["student"].notes[-1]
    assert os.listdir(tmp_path / "class/student") == ["large.py"]


def test_output_is_repeatable_and_keeps_names_as_text(tmp_path):
    names = ["007", "=1+1", "Zoé, &amp; Cie"]
    files = {f"{name}.py": DIAGONAL_SOFTMAX for name in names}
    files["Zz.py"] = MODULES.replace("input.T @ delta", "-input.T @ delta")
    output = tmp_path / "output"
    contents = []
    for _ in range(2):
        grade_files(tmp_path, files, lang="fr")
        contents.append({path: path.read_bytes() for path in output.rglob("*.*")})
    assert contents[0] == contents[1]
    rows = read_rows(output, delimiter=";")
    assert list(rows[0])[:4] == ["submission", "status", "score", "max_score"]
    assert [row["submission"] for row in rows] == ["'007", "'=1+1", "Zoé, &amp; Cie", "Zz"]
    assert (rows[0]["score"], rows[0]["points Softmax"]) == ("18,5", "1,5")
    assert "<h1>Zoé, &amp;amp; Cie</h1>" in (output / rows[2]["feedback"]).read_text("utf-8")
    summary = (output / "summary.html").read_text("utf-8")
    assert 0 < summary.index("<td>3</td><td>Softmax.") < summary.index("<td>1</td><td>Linear.")


@pytest.mark.parametrize(
    ("lang", "expected_row"),
    [("en", "Zoé; A.B,failed,18.5,20,"), ("fr", '"Zoé; A.B";failed;18,5;20;')],
)
def test_csv_uses_the_separators_of_the_language(tmp_path, lang, expected_row):
    grade_files(tmp_path, {"Zoé; A.B.py": DIAGONAL_SOFTMAX}, lang=lang)
    header, row = (tmp_path / "output/grades.csv").read_text("utf-8").splitlines()
    assert header.startswith("\N{BYTE ORDER MARK}submission")
    assert row.startswith(expected_row)


@pytest.mark.browser
def test_summary_links_to_a_feedback_page_with_a_drawing(tmp_path, page):
    grade_files(tmp_path, {"Zoé #1.py": WRONG_TANH}, lang="fr")
    page.goto((tmp_path / "output/summary.html").as_uri())
    page.get_by_role("link", name="Zoé #1").click()
    page.wait_for_load_state()
    assert page.locator(".score").inner_text() == "18 / 20 · à corriger"
    assert page.locator("img").first.evaluate("image => image.naturalWidth") > 0


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_interrupt_keeps_finished_rows(tmp_path):
    files = {"a.py": MODULES, "b.py": "import time\ntime.sleep(100)"}
    source = write_files(tmp_path / "class", files)
    output = tmp_path / "output"
    command = [sys.executable, "-m", "micrograd_fr", "grade", source, "--output-directory", output]

    def restore_interrupt():  # a background job inherits an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=restore_interrupt) as process:
        while not (output / "grades.csv").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert [(row["submission"], row["score"]) for row in read_rows(output)] == [("a", "20")]
    assert "1 of 2" in (output / "summary.html").read_text("utf-8")
