"""Drawings and explorers in live, untrusted and exported notebooks."""

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import micrograd_fr as mg
from tests.drawing.explorer.helpers import MARKUP_LABEL

pytestmark = [pytest.mark.slow, pytest.mark.browser]


SETUP_CODE = "import micrograd_fr as mg\nx = mg.Value(3.0, 'x'); y = x * x + x; y.label = 'y'\n"
IMAGE_SELECTOR = 'img[alt="computation graph"]'


def count_loaded_images(page):
    return page.eval_on_selector_all(
        IMAGE_SELECTOR, "images => images.filter(image => image.naturalWidth > 100).length"
    )


@pytest.fixture(scope="module")
def executed_notebook():
    sources = [SETUP_CODE + "mg.draw(y)", "mg.explore(y)"]
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    return NotebookClient(nbformat.v4.new_notebook(cells=cells)).execute()


def test_live_notebook_shows_drawing_independent_explorers_and_formula(lab, page):
    markup_cell = f"mg.explore(mg.Value(1.0, {MARKUP_LABEL!r}) * 2)"
    lab.run_cells(page, SETUP_CODE + "mg.draw(y)", "mg.explore(y)", markup_cell, "mg.explain(y, x)")
    expect(page.locator(IMAGE_SELECTOR)).to_have_count(1)
    assert count_loaded_images(page) == 1
    first, second = (page.frame_locator("iframe").nth(i) for i in range(2))
    first.locator("#next").click()
    page.keyboard.press("ArrowRight")
    second.locator("#last").click()
    expect(first.locator("#step-counter")).to_have_text("2 / 7")
    expect(second.locator("#step-counter")).to_have_text("3 / 3")
    expect(second.locator("#n0 text.value")).to_have_text(f"{MARKUP_LABEL} = 1")
    expect(page.locator("mjx-container mjx-mfrac").first).to_be_visible()
    expect(page.locator("mjx-merror")).to_have_count(0)


def test_untrusted_notebook_shows_static_drawings(lab, page, executed_notebook):
    lab.open_notebook(page, executed_notebook)
    expect(page.locator(IMAGE_SELECTOR)).to_have_count(2)
    assert count_loaded_images(page) == 2
    assert page.locator("iframe").count() == 0


def test_exported_notebook_runs_explorer_offline(page, executed_notebook):
    page.route("http*://**", lambda route: route.abort())
    html, _ = HTMLExporter().from_notebook_node(executed_notebook)
    page.set_content(html)
    assert count_loaded_images(page) == 1
    page.frame_locator("iframe").locator("#last").click()
    expect(page.frame_locator("iframe").locator("#n0 text.grad")).to_have_text("∇ +7")


def test_explorer_follows_theme_of_notebook(page):
    html = mg.explore(mg.Value(3.0) * 2)._repr_html_()
    page.set_content(f'<body style="color: white">{html}</body>')
    body = page.frame_locator("iframe").locator("body")
    expect(body).not_to_have_css("background-color", "rgb(255, 255, 255)")
    page.evaluate("document.body.style.color = 'black'")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
