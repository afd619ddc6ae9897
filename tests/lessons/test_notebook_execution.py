"""Every notebook runs, and its checks tell correct answers from wrong ones."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.lessons.answers import ANSWERS, FEEDBACK

pytestmark = pytest.mark.slow

NOTEBOOK_DIRECTORY = Path(__file__).parents[2] / "notebooks"
NOTEBOOK_PATHS = sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb"))
SOLUTION_PATTERN = re.compile(r"Solution</summary>.*?```python\n(.*?)```", re.DOTALL)


def get_sample_answers(path, exercise_number):
    if path.stem == "10_your_own_engine":  # The sample answers use the French notebook's names.
        return []
    return [
        *get_expected_feedback(path, exercise_number),
        *ANSWERS[int(path.stem[:2]), exercise_number],
    ]


def get_expected_feedback(path, exercise_number):
    if path.stem == "10_your_own_engine":
        return {}
    return FEEDBACK.get((int(path.stem[:2]), exercise_number), {})


def get_printed_text(cell):
    return "".join(output.get("text", "") for output in cell.get("outputs", []))


def run_with_answers(path, working_directory):
    """Run a notebook, repeating each check after each sample answer and after the solution.

    Returns:
        For each exercise, the feedback of each run of its check, starting with the unanswered
        one; and all the text that the notebook printed.
    """
    notebook = nbformat.read(path, as_version=4)
    cells = []
    check_cells_by_exercise = []
    for cell in notebook.cells:
        cells.append(cell)
        solution = SOLUTION_PATTERN.search(cell.source)
        if solution is None:
            continue
        check_cells = [cells[-2]]  # An exercise's check comes just before its solution.
        check_cells_by_exercise.append(check_cells)
        for answer in [*get_sample_answers(path, len(check_cells_by_exercise)), solution[1]]:
            check_cell = nbformat.v4.new_code_cell(check_cells[0].source)
            cells += [nbformat.v4.new_code_cell(answer), check_cell]
            check_cells.append(check_cell)
    notebook.cells = cells
    NotebookClient(notebook, timeout=120).execute(cwd=working_directory)

    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    feedback = [list(map(get_printed_text, check_cells)) for check_cells in check_cells_by_exercise]
    return feedback, "".join(map(get_printed_text, cells))


@pytest.fixture(autouse=True)
def clear_test_environment_variables(monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    monkeypatch.delenv("MICROGRAD_FR_DATA", raising=False)


@pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
def test_notebook_runs_and_accepts_only_correct_answers(path, tmp_path):
    feedback, _ = run_with_answers(path, tmp_path)
    lesson_prefix = path.stem[:2]
    assert len(feedback) == sum(f"{lesson:02}" == lesson_prefix for lesson, _ in ANSWERS)
    for exercise_number, (unanswered, *answered) in enumerate(feedback, start=1):
        assert unanswered.startswith(("À faire", "To do"))
        for expected in get_expected_feedback(path, exercise_number).values():
            actual = answered.pop(0)
            assert expected in actual
            assert "Votre code s'arrête" not in actual
        marks = "".join(re.search("^[✓✗]", text, re.MULTILINE)[0] for text in answered)
        assert marks == "✗✗✓✓"[-len(answered) :], answered
        # A wrong answer must get an explanation. In lesson 10, it is a separate report output.
        if lesson_prefix != "10":
            assert all(len(text) > 28 for text in answered[:2]), answered


def test_digits_lesson_runs_on_usps_files(data_directory, monkeypatch, tmp_path):
    monkeypatch.setenv("MICROGRAD_FR_DATA", str(data_directory.resolve()))
    feedback, printed_text = run_with_answers(NOTEBOOK_DIRECTORY / "08_chiffres.ipynb", tmp_path)
    assert "Chiffres USPS" in printed_text
    assert all("✓" in texts[-1] for texts in feedback)


def test_transformer_trains_on_long_words_and_more_examples(tmp_path):
    words = ["clermont-ferrand", "le havre", *["pau", "dax", "gap"] * 10]
    (tmp_path / "names.txt").write_text("\n".join(words), encoding="utf-8")
    notebook = nbformat.read(NOTEBOOK_DIRECTORY / "transformeur.ipynb", as_version=4)
    assert "k=200" in notebook.cells[1].source
    notebook.cells[1].source = notebook.cells[1].source.replace("k=200", "k=230")
    check_source = "assert max(map(len, X)) == 17 and historique.loss[-1] < historique.loss[0]"
    notebook.cells.append(nbformat.v4.new_code_cell(check_source))
    NotebookClient(notebook, timeout=120).execute(cwd=tmp_path)
