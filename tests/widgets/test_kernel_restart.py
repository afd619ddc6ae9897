import re

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_kernel_restart_disables_widgets_and_shows_notice(lab, page):
    lab.run_cells(
        page,
        "import micrograd_fr as mg\nmg.widgets.Playground()",
        "mg.widgets.sliders(lambda x, y: y * mg.log(x), x=2, y=3)",
    )
    page.wait_for_selector(".mg-box")
    visible_notices = page.locator(".mg-disconnected:visible")
    play_button = page.locator('button[name="play"]')
    expect(page.locator(".mg-disconnected")).to_have_count(2)
    expect(visible_notices).to_have_count(0)
    page_errors = []
    page.on("pageerror", page_errors.append)

    play_button.click()
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(visible_notices).to_have_text([re.compile("Run this cell again")] * 2)
    expect(play_button).to_be_disabled()
    expect(page.locator('input[name="x"]')).to_be_disabled()
    expect(play_button).to_have_text("play")
    assert page_errors == []
