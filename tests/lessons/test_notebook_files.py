"""The notebooks as they are stored in the repository."""

from itertools import pairwise
from pathlib import Path

import nbformat
import pytest

NOTEBOOK_PATHS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
ENGLISH_NOTEBOOKS = ("00_tour", "10_your_own_engine")


@pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
def test_stored_outputs_are_static_and_match_their_cells(path):
    cells = nbformat.read(path, as_version=4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert path.stat().st_size < 1_000_000
    assert "<script" not in path.read_text(encoding="utf-8")
    for cell in cells:
        for output in cell.get("outputs", []):
            assert output.get("execution_count") in (None, cell.execution_count)


def test_each_lesson_links_to_the_next():
    lesson_paths = [path for path in NOTEBOOK_PATHS if path.stem not in ENGLISH_NOTEBOOKS]
    for path, next_path in pairwise(lesson_paths):
        assert f"({next_path.name})" in nbformat.read(path, as_version=4).cells[-1].source
