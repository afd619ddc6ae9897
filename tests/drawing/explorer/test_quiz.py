"""The explorer with quiz=True."""

import pytest
from playwright.sync_api import expect

import micrograd_fr as mg
from micrograd_fr import Value
from tests.drawing.explorer.helpers import get_visible_texts, load_explorer

pytestmark = [pytest.mark.slow, pytest.mark.browser]


def test_quiz_hides_each_number_until_it_is_answered(page, tmp_path):
    x = Value(1.2345678, "x")
    y = x * x
    y.label = "y"
    assert "1.52" not in mg.explore(y, quiz=True)._picture.svg
    load_explorer(page, tmp_path, y, quiz=True)
    page.keyboard.press("End")
    expect(page.locator("#step-text")).to_have_text("y =")
    assert "1.52" not in get_visible_texts(page)
    assert "×1.23" not in get_visible_texts(page)
    for answer, feedback in [("1,5", "Right."), ("1", "Right."), ("2.5", "Not quite.")]:
        page.keyboard.type(answer + "\n")
        expect(page.locator("#feedback")).to_have_text(feedback)
        step_text = page.locator("#step-text").text_content()
        page.keyboard.press("Enter")
    assert step_text == "x.grad += 1 × 1.23  →  1.23"
    page.keyboard.type("a lot\n")
    expect(page.locator("#feedback")).to_contain_text("Type a number")


def test_answer_needs_two_significant_digits(page, tmp_path):
    load_explorer(page, tmp_path, Value(1.0) * 2, quiz=True)
    cases = [["−0,024", -0.0238], ["0", 0.0238], ["2000", 2125], ["1", 1.23], ["2.4e-2", 0.0238]]
    cases += [["1400", 1369], ["1300", 1369], ["1000", 1369], ["1400.0", 1369], ["20", 24]]
    results = page.evaluate("cases => cases.map(pair => isCorrectAnswer(...pair))", cases)
    assert results == [True, False, False, False, True, True, False, False, False, False]


def test_feedback_has_two_colors_and_quiz_ends_with_score(page, tmp_path):
    load_explorer(page, tmp_path, Value(37.0) ** 2, quiz=True)
    page.keyboard.press("End")
    colors = []
    for answer in "1400", "1", "5":
        expect(page.locator("#score")).to_be_empty()
        page.keyboard.type(answer + "\n")
        colors.append(page.evaluate("getComputedStyle(getElement('feedback')).color"))
        page.keyboard.press("Enter")
    assert colors[0] == colors[1] != colors[2]
    expect(page.locator("#score")).to_have_text("Score: 2 / 3")
