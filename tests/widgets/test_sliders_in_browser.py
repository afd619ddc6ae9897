import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_slider_responds_to_dragging_arrow_keys_and_typing(lab, page):
    lab.run_cells(
        page, "import micrograd_fr as mg\nmg.widgets.sliders(lambda x, y: y * mg.log(x), 2, 3)"
    )
    gradient = page.locator("#n1 text.grad")
    error = page.locator(".mg-message")
    slider = page.locator('input[name="x"]')
    number_input = page.locator('input[aria-label="x"]')
    expect(gradient).to_have_text("∇ +1.5")

    slider.fill("0.5")
    expect(gradient).to_have_text("∇ +6")
    slider.press("ArrowUp")
    slider.press("ArrowRight")
    expect(number_input).to_have_value("0.52")

    slider.fill("-1")
    expect(error).to_contain_text("log(-1.0) is undefined")
    number_input.fill("12")
    expect(gradient).to_have_text("∇ +0.25")
    expect(slider).to_have_value("12")
    expect(error).to_have_text("")

    number_input.fill("1000000")
    number_input.fill("2")
    expect(slider).to_have_attribute("max", "4")


def test_lecture_network_fits_1280_pixel_window(lab, page):
    page.set_viewport_size({"width": 1280 - 300, "height": 800})  # With the file browser open.
    lab.run_cells(
        page,
        "import micrograd_fr as mg\nm = mg.nn.TwoLayerTanh()\n"
        "mg.widgets.sliders(m.loss, [1, -2], 1, lang='fr')",
        "m.w11 = 2",
    )
    page.wait_for_selector(".mg-picture svg")
    assert page.locator(".mg-picture").evaluate("(host) => host.scrollWidth <= host.clientWidth")
    expect(page.locator(".mg-notice")).to_contain_text("ont changé")
