"""The text of the page, and its fallback without scripts."""

import pytest
from playwright.sync_api import expect

from micrograd_fr import Value
from tests.drawing.explorer.helpers import MARKUP_LABEL, load_explorer

pytestmark = [pytest.mark.slow, pytest.mark.browser]


def test_markup_in_label_is_shown_as_text(page, tmp_path):
    page.on("dialog", lambda _: pytest.fail("A label ran as a script."))
    load_explorer(page, tmp_path, Value(1.0, MARKUP_LABEL).sin())
    assert page.locator("#n0 text.value").text_content() == f"{MARKUP_LABEL} = 1"


def test_lang_option_translates_messages(page, tmp_path):
    load_explorer(page, tmp_path, Value(1.0).sin(), lang="fr")
    assert page.locator("#phase").text_content() == "Propagation"


def test_step_text_is_largest_text_on_wide_screen(page, tmp_path):
    page.set_viewport_size({"width": 1920, "height": 1080})
    load_explorer(page, tmp_path, Value(3.0) * 2)
    page.keyboard.press("ArrowRight")
    font_size = page.evaluate("parseFloat(getComputedStyle(getElement('step-text')).fontSize)")
    assert font_size >= 40
    assert font_size > 12 * page.evaluate("camera.scale")


def test_static_drawing_is_shown_without_javascript(browser, tmp_path):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        load_explorer(page, tmp_path, Value(3.0, "x") * 2)
        expect(page.locator("#n0 text.grad")).to_have_text("∇ +2")
        expect(page.locator("#next")).to_be_hidden()
