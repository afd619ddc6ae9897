"""Finding and copying submissions."""

import zipfile

import pytest

from micrograd_fr.course.grading import submissions
from micrograd_fr.course.grading.submissions import copy_submission, find_submissions
from tests.course.samples import write_files


def list_copied_files(source, tmp_path):
    (tmp_path / "extracted").mkdir()
    found, _ = find_submissions(source, tmp_path / "extracted", source / "output")
    files = {}
    for index, submission in enumerate(found):
        directory = tmp_path / f"copy{index}"
        directory.mkdir()
        copy_submission(submission, directory)
        paths = directory.rglob("*.*")
        files[submission.name] = sorted(x.relative_to(directory).as_posix() for x in paths)
    return files


def write_zip(path, contents_by_name):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents_by_name.items():
            archive.writestr(name, content)
    return path


MOODLE_FILES = {
    "Zoé Petit_12_assignsubmission_file/src/engine.py": "",
    "Zoé Petit_12_assignsubmission_file/.ipynb_checkpoints/old.ipynb": "",
    "Zoé Petit_12_assignsubmission_file/venv/pyvenv.cfg": "",
    "Zoé Petit_13_assignsubmission_file_/report.pdf": "",
    "E\u0301lodie d'Arc_7_assignsubmission_file_engine.py": "",
    "E\u0301lodie d'Arc_7_assignsubmission_file_tp 1.ipynb": "",
    "__MACOSX/._engine.py": "",
    "bob.py": "",
    "bob.ipynb": "",
    "carl.v2.py": "",
    "rubric.toml": "",
}


@pytest.mark.parametrize("layout", ["directory", "zip", "zip of a directory"])
def test_each_student_is_one_submission(layout, tmp_path):
    if layout == "directory":
        source = write_files(tmp_path / "class", MOODLE_FILES | {"output/grades.csv": ""})
    else:
        prefix = "" if layout == "zip" else "class/"
        source = write_zip(tmp_path / "class.zip", {prefix + x: "" for x in MOODLE_FILES})
    assert list(list_copied_files(source, tmp_path).items()) == [
        ("bob.ipynb", ["bob.ipynb"]),
        ("bob.py", ["bob.py"]),
        ("carl.v2", ["carl.v2.py"]),
        ("Élodie d'Arc", ["engine.py", "tp 1.ipynb"]),
        ("Zoé Petit (12)", ["src/engine.py"]),
        ("Zoé Petit (13)", ["report.pdf"]),
    ]


def test_zip_inside_a_submission_is_extracted(tmp_path):
    inner = write_zip(tmp_path / "tp.zip", {"tp\\engine.py": ""}).read_bytes()
    source = write_zip(tmp_path / "class.zip", {"Al_1_assignsubmission_file/tp.zip": inner})
    assert list_copied_files(source, tmp_path) == {"Al": ["tp.zip", "tp/engine.py"]}


def test_utf8_names_without_the_flag_are_decoded(tmp_path):
    source = write_zip(tmp_path / "class.zip", {"ZoXX.py": ""})
    source.write_bytes(source.read_bytes().replace(b"ZoXX", "Zoé".encode()))
    assert list(list_copied_files(source, tmp_path)) == ["Zoé"]


def test_extraction_stays_inside_its_directory(tmp_path):
    directory = tmp_path / "a" / "b"
    directory.mkdir(parents=True)
    names = ["../up.py", "..\\..\\back.py", str(tmp_path / "absolute.py")]
    submissions.extract_zip(write_zip(tmp_path / "class.zip", dict.fromkeys(names, "")), directory)
    assert [path.is_relative_to(directory) for path in tmp_path.rglob("*.py")] == [True] * 3


def test_oversized_zip_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_EXTRACTED_BYTES", 10)
    with pytest.raises(ValueError, match="expands"):
        submissions.extract_zip(write_zip(tmp_path / "class.zip", {"a.py": "#" * 11}), tmp_path)
    assert not (tmp_path / "a.py").exists()
