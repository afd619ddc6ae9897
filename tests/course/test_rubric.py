"""Reading rubrics."""

import pytest

from micrograd_fr.course.grading.rubric import load_rubrics


def test_default_rubrics_are_out_of_20():
    assert [rubric.max_score for rubric in load_rubrics(None)] == [20, 20]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "requires nothing"),
        ("[operations", "line 1|end of document"),
        ("[operation]\nexp = 1", "unknown key 'operation'"),
        ("operations = ['+']", "must be a table"),
        ("[operations]\ntahn = 1", "unknown key 'tahn'.*'tanh'"),
        ("[operations]\nexp = 1", "points for backward"),
        *((f"[operations]\nbackward = {x}", "positive") for x in ["-1", "'2'", "true", "nan"]),
        ("class_name = 'my class'", "class_name"),
        ("[modules]\nLinaer = 1", "'Linaer' is not one of Linear"),
        ("[modules]\nLinear = {pts = 1}", "unknown key 'pts'"),
        ("[modules]\nSquare = {points = 1, input_shape = [0]}", "positive integers"),
        ("[modules]\nSquare = {points = 1, input_shape = [2], arguments = 3}", "must be a list"),
        ("[modules]\nA = {points = 1, input_shape = [2], like = 'TanH'}", "either like"),
    ],
)
def test_invalid_rubric_is_refused(source, message, tmp_path):
    path = tmp_path / "rubric.toml"
    path.write_text(source)
    with pytest.raises(ValueError, match=f"Invalid rubric .*rubric.toml: .*({message})"):
        load_rubrics(path)
