"""The width of explanations, as text and as LaTeX."""

import pytest
from playwright.sync_api import expect

from tests.explanation.samples import generate_explanations


def test_text_lines_fit_100_columns():
    for explanation in generate_explanations():
        assert max(map(len, str(explanation).splitlines())) <= 100


@pytest.mark.slow
@pytest.mark.browser
def test_latex_renders_without_errors_within_notebook_width(lab, page):
    statements = [
        f"display(Latex({explanation._repr_latex_()!r}))" for explanation in generate_explanations()
    ]
    lab.run_cells(page, "\n".join(["from IPython.display import Latex, display", *statements]))
    formulas = page.locator("mjx-math")
    expect(formulas).to_have_count(len(statements), timeout=30_000)
    assert page.locator("mjx-merror").evaluate_all("nodes => nodes.map(node => node.title)") == []
    assert max(formulas.evaluate_all("nodes => nodes.map(node => node.offsetWidth)")) <= 900
