"""`python -m micrograd_fr`."""

import re
import subprocess
import sys

import pytest

from micrograd_fr.__main__ import main
from tests.course.samples import MODULES, write_files
from tests.latex import read_pages


@pytest.mark.slow
def test_command_trains_network_and_writes_graph(tmp_path):
    output_path = tmp_path / "graph.svg"
    command = [sys.executable, "-m", "micrograd_fr", "--output", output_path]
    stdout = subprocess.check_output(command, text=True)
    assert float(re.search(r"accuracy ([\d.]+)%", stdout)[1]) >= 95
    assert "δ3" in output_path.read_text(encoding="utf-8")


@pytest.mark.parametrize("option", [["--width", "0"], ["--seed", "-1"], ["--output", "graph.txt"]])
def test_invalid_option_exits_with_error_message(option, capsys):
    with pytest.raises(SystemExit):
        main(["--epochs", "1", *option])
    assert capsys.readouterr().err.startswith("error: ")


@pytest.mark.slow
def test_grade_writes_results_and_counts_statuses(tmp_path, capsys):
    source = write_files(tmp_path / "class", {"Zoé.py": MODULES, "Al.pdf": ""})
    main(["grade", str(source), "--output-directory", str(source / "output"), "--lang", "fr"])
    captured = capsys.readouterr()
    assert "passed: 1" in captured.out
    assert "Not submissions: Al.pdf" in captured.err
    assert "1/1" in captured.err
    assert "tous les points" in (source / "output/feedback/Zoé.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["empty"], "has no submission"),
        (["absent"], "does not exist"),
        (["class/a.py"], "not a directory or a readable zip"),
        (["class", "--rubric", "class/a.py"], "Invalid rubric"),
        (["class", "--rubric", "absent.toml"], "absent.toml"),
        (["class", "--timeout", "0"], "timeout must be"),
    ],
)
def test_grade_refuses_invalid_input_first(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write_files(tmp_path, {"class/a.py": MODULES, "empty/notes.txt": ""}))
    with pytest.raises(SystemExit):
        main(["grade", *arguments, "--output-directory", "output"])
    assert message in capsys.readouterr().err
    assert not (tmp_path / "output").exists()


@pytest.mark.slow
def test_generate_worksheets_writes_sheets_and_keys(tmp_path):
    main(
        ["generate-worksheets", "--count", "2", "--seed", "7", "--output-directory", str(tmp_path)]
    )
    assert len(list(tmp_path.glob("*.pdf"))) == 6
    assert "variant 2 (seed 7)" in read_pages(tmp_path / "answer-key-002.pdf")[0]
