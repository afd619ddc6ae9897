"""Searching and navigating by mouse, keyboard and touch."""

import pytest
from playwright.sync_api import expect

from micrograd_fr import Value
from micrograd_fr._utils.number_format import format_number
from tests.drawing.explorer.helpers import evaluate_formula, load_explorer
from tests.drawing.models import build_classifier_loss

pytestmark = [pytest.mark.slow, pytest.mark.browser]


IS_CURRENT_BOX_IN_VIEWPORT = """() => {
    const box = document.querySelector(".node-box.current").getBoundingClientRect();
    const viewport = document.querySelector("svg").getBoundingClientRect();
    return box.left >= viewport.left && box.right <= viewport.right
        && box.top >= viewport.top && box.bottom <= viewport.bottom;
}"""


def test_search_selects_node_and_lists_its_contributions(page, tmp_path):
    model, loss = build_classifier_loss()
    load_explorer(page, tmp_path, loss, level="layers")
    page.keyboard.press("/")
    page.keyboard.type("w23(1)\n")
    expect(page.locator(".selected")).to_contain_text("w23⁽¹⁾")
    lines = page.locator("#details-text div").all_text_contents()
    _, terms, result = lines[1].split(" = ")
    assert result == format_number(model.layers[0].neurons[2].w[1].grad)
    assert evaluate_formula(terms) == pytest.approx(evaluate_formula(result), rel=0.01)
    assert [line.split(":")[0] for line in lines[3:]] == [f"a3⁽¹⁾, example {i}" for i in range(20)]
    page.fill("#search", "nothing")
    page.keyboard.press("Enter")
    expect(page.locator("#details-text")).to_contain_text("Nothing has this name")


def test_hover_highlights_path_to_output(page, tmp_path):
    load_explorer(page, tmp_path, Value(1.0, "a").sin() + Value(2.0, "b").cos())
    page.hover("#n0")
    ids = page.eval_on_selector_all('.on-path[id^="n"]', "boxes => boxes.map(box => box.id)")
    assert ids == ["n0", "n1", "n4"]


def test_fit_undoes_zoom_and_drag(page, tmp_path):
    load_explorer(page, tmp_path, Value(1.0, "a").sin() + Value(2.0, "b").cos())
    page.hover("#n0")
    initial_bounds = page.locator("#n1").bounding_box()
    page.keyboard.press("+")
    zoomed_bounds = page.locator("#n1").bounding_box()
    assert zoomed_bounds["width"] == pytest.approx(1.25 * initial_bounds["width"], rel=0.01)
    page.mouse.down()
    page.mouse.move(600, 1500)
    page.mouse.up()
    assert page.locator("#n1").bounding_box()["y"] > zoomed_bounds["y"] + 100
    page.click("#fit")
    assert page.locator("#n1").bounding_box() == pytest.approx(initial_bounds, rel=0.01)


def test_keyboard_expands_groups_and_pans(page, tmp_path):
    _, loss = build_classifier_loss()
    load_explorer(page, tmp_path, loss, level="layers")
    for _ in range(13):  # eleven controls, then the inputs, then the first layer
        page.keyboard.press("Tab")
    expect(page.locator("#layer1-")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#layer1-neuron8-")).to_be_visible()
    x, y = page.evaluate("[camera.x, camera.y]")
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("ArrowDown")
    assert page.evaluate("[camera.x, camera.y]") == pytest.approx([x - 60, y - 60])


def test_phone_has_large_touch_targets_and_pinch_zoom(browser, tmp_path):
    _, loss = build_classifier_loss()
    viewport = {"width": 390, "height": 760}
    with browser.new_context(viewport=viewport, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        load_explorer(page, tmp_path, loss)
        assert page.evaluate("camera.scale") >= 1
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        for target in page.locator(
            "nav button, nav input, nav select, .node-box, .frame-header"
        ).all():
            bounds = target.bounding_box()
            assert min(bounds["width"], bounds["height"]) >= 39.9
        for _ in range(25):
            page.tap("#next")
            assert page.evaluate(IS_CURRENT_BOX_IN_VIEWPORT)

        initial_scale = page.evaluate("camera.scale")
        session = context.new_cdp_session(page)
        for event_type, offset in [("touchStart", 40), ("touchMove", 60), ("touchMove", 80)]:
            points = [{"x": 195 - offset, "y": 500}, {"x": 195 + offset, "y": 500}]
            session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_function(f"Math.abs(camera.scale / {initial_scale} - 2) < 0.05")

        page.tap("#fit")
        page.tap("#layer1-neuron2-")
        expect(page.locator("#layer1-neuron2-")).to_have_attribute("aria-expanded", "true")


def test_clicked_box_and_its_path_do_not_fade(page, tmp_path):
    load_explorer(page, tmp_path, Value(1.0, "a").sin() + Value(2.0, "b").cos())
    page.click("#n0")
    for box_id in "#n0", "#n1", "#n4":
        expect(page.locator(box_id)).to_have_css("opacity", "1")


@pytest.mark.parametrize("query", ["layer 2 neuron 3", "Layer 2, neuron 3", "a3(2)[4]"])
def test_search_finds_neuron_of_a_layer_and_escape_returns_to_the_page(page, tmp_path, query):
    _, loss = build_classifier_loss()
    load_explorer(page, tmp_path, loss, level="layers")
    page.keyboard.press("/")
    page.keyboard.type(query + "\n")
    expect(page.locator("#layer2-neuron3-")).to_have_attribute("aria-expanded", "true")
    expect(page.locator("#example")).to_have_value("4" if "[" in query else "0")
    page.keyboard.press("Escape")
    expect(page.locator("#details")).to_be_hidden()
    page.keyboard.press("Home")
    expect(page.locator("#step-counter")).to_contain_text("0 /")
