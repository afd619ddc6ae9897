"""The Playground's front end, in JupyterLab."""

import re
from ast import literal_eval

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.slow]

EDGE_MIDPOINT_JS = """(edge) => {
    const svg = edge.ownerSVGElement.getBoundingClientRect();
    const { x, y, width, height } = edge.getBBox();
    return [svg.x + x + width / 2, svg.y + y + height / 2];
}"""


def open_playground(lab, page, arguments, *later_cells):
    imports = "import numpy as np\nimport micrograd_fr as mg"
    lab.run_cells(page, f"{imports}\np = mg.widgets.Playground({arguments})\np", *later_cells)
    page.wait_for_selector(".mg-box")


def click_edge(page, weight_index):
    edge = page.locator(f'polyline[data-weight="{weight_index}"]')
    page.mouse.click(*edge.evaluate(EDGE_MIDPOINT_JS))


def test_controls_train_edit_weight_and_restore_epoch(lab, page):
    open_playground(lab, page, "layers=[3], lang='fr'")
    epoch_label = page.locator(".mg-epoch")
    loss_label = page.locator("b.mg-training-loss")
    play_button = page.locator('button[name="play"]')
    weight_input = page.locator('input[name="weight"]')
    page.click('button[name="step"]')
    expect(epoch_label).to_have_text("époque 1")
    play_button.click()
    expect(epoch_label).to_have_text(re.compile(r"époque \d\d"))
    page.click('button[aria-label="couche 1 +"]')
    expect(page.locator(".mg-box")).to_have_count(2 + 4 + 1)

    click_edge(page, 13)
    expect(play_button).to_have_text("lancer")
    previous_loss = loss_label.text_content()
    page.keyboard.type("25,5", delay=60)  # The delay lets frames arrive between key presses.
    expect(loss_label).not_to_have_text(previous_loss)
    assert lab.evaluate_repr(page, "p.model.layers[1].neurons[0].w[1].data") == "25.5"
    page.select_option('select[name="lr"]', "3")
    page.click('button[name="step"]')
    expect(weight_input).not_to_have_value("25,5")
    trained_weight = float(lab.evaluate_repr(page, "p.model.parameters()[13].data"))
    assert float(weight_input.input_value()) == pytest.approx(trained_weight, rel=1e-3)

    page.click('button[name="more"]')
    play_button.click()
    page.click('button[name="edit a weight"]')
    expect(play_button).to_have_text("lancer")
    expect(weight_input).to_be_focused()
    page.locator('input[name="epoch"]').fill("0")
    expect(epoch_label).to_have_text("époque 0")
    page.click('button[name="Python code"]')
    expect(page.locator(".mg-code")).to_contain_text("nn.MLP(2, [4, 1]")

    # X is JupyterLab's shortcut to cut a cell, which must not fire inside the widget.
    page.locator('select[name="lr"]').press("x")
    page.locator('button[name="moons"]').press("x")
    cells = lab.get_cells(page)
    assert len(cells) == 1
    assert "Playground" in cells[0]["source"]


def test_selected_example_shows_model_outputs_step_by_step(lab, page):
    data = "np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 3"
    open_playground(lab, page, f"{data}, model=mg.nn.MLP(2, [3, 3], seed=0)")
    page.click('button[name="reset"]')
    row_index = int(lab.evaluate_repr(page, "int(np.flatnonzero(p._session.t == 2)[0])"))
    page.locator(f'[data-row="{row_index}"]').dispatch_event("click")
    box_labels = page.locator(".mg-box-label")
    expect(box_labels.last).not_to_be_empty()
    values = [float(text.split()[0].replace("−", "-")) for text in box_labels.all_text_contents()]
    point = literal_eval(lab.evaluate_repr(page, f"p._session.X[{row_index}].tolist()"))
    outputs = literal_eval(lab.evaluate_repr(page, f"p.model.predict([{point}])[0].tolist()"))
    assert values[:2] + values[-3:] == pytest.approx(point + outputs, rel=0.01)

    displayed_counts = []
    for _ in range(6):
        page.click('button[name="next step"]')
        displayed_counts.append(sum(len(text.split()) for text in box_labels.all_text_contents()))
    assert displayed_counts == [2, 5, 8, 11, 14, 16]

    page.click('button[name="moons"]')
    expect(page.locator(".mg-playground .mg-error")).to_contain_text("3 outputs")
    expect(page.locator('button[name="own"]')).to_have_attribute("aria-pressed", "true")


def test_plane_reflects_external_training_display_options_and_added_point(lab, page):
    open_playground(lab, page, "", "mg.fit(p.model, *mg.datasets.circles(), epochs=300);")
    residuals = "p.model.predict(p._session.X)[:150, 0] - p._session.t[:150]"
    expected_loss = float(lab.evaluate_repr(page, f"float(np.mean(({residuals}) ** 2))"))
    expect(page.locator("b.mg-training-loss")).to_contain_text(f"{expected_loss:.3g}")

    def read_heat_map():
        return page.locator(".mg-plane canvas").evaluate("(canvas) => canvas.toDataURL()")

    soft_decision = read_heat_map()
    page.locator(".mg-box").nth(3).hover()
    assert read_heat_map() != soft_decision
    page.click('button[name="more"]')
    assert read_heat_map() == soft_decision
    page.check('input[name="hard decision"]')
    assert read_heat_map() != soft_decision

    expect(page.locator(".mg-test-point:visible")).to_have_count(0)
    page.check('input[name="test points"]')
    expect(page.locator(".mg-test-point:visible")).to_have_count(50)

    page.select_option('select[name="click action"]', "1")
    page.locator(".mg-plane > svg").click(position={"x": 42 + 125, "y": 125})  # The plot's center.
    expect(page.locator(".mg-point")).to_have_count(201)
    added_point = literal_eval(lab.evaluate_repr(page, "tuple(p._session.added_points[0])"))
    assert added_point == pytest.approx((0, 0, 1), abs=0.15)


def test_four_layers_fit_laptop_screen_and_every_edge_is_clickable(lab, page):
    page.set_viewport_size({"width": 1366 - 250, "height": 768})  # With the file browser open.
    open_playground(lab, page, "layers=[8, 8, 8, 8]")
    assert page.locator(".mg-playground").bounding_box()["height"] < 520
    panel = page.locator(".mg-network-panel")
    assert panel.evaluate("(panel) => panel.scrollWidth <= panel.clientWidth")

    first_layer_size = 8 * (2 + 1)
    for neuron_index in range(8):
        for input_index in range(8):
            weight_index = first_layer_size + (8 + 1) * neuron_index + input_index
            click_edge(page, weight_index)
            assert page.locator(".mg-editor select").input_value() == str(weight_index)
            page.keyboard.press("Escape")
    page.locator(".mg-box").nth(2 + 8).click()
    expect(page.locator('.mg-network polyline[stroke-opacity="1"]')).to_have_count(8 + 1)


def test_actions_sent_to_busy_kernel_are_all_applied(lab, page, tmp_path):
    release_file = tmp_path / "release"
    hold_lock = f"""
import os, threading, time

def hold_lock():  # No request is answered until this returns.
    with p._lock:
        while not os.path.exists({str(release_file)!r}):
            time.sleep(0.05)
"""
    open_playground(lab, page, "", hold_lock)
    page.click('button[name="more"]')
    lab.evaluate_repr(page, "threading.Thread(target=hold_lock, daemon=True).start()")
    for name in ("x1^2", "x2^2", "x1*x2"):
        page.check(f'input[name="{name}"]')
    for selector in ('[name="reset"]', '[aria-label="layer 1 +"]', '[name="play"]') * 2:
        page.click(f"button{selector}")
    expect(page.locator(".mg-notice")).to_have_text("Waiting for the kernel…")
    release_file.touch()
    expect(page.locator(".mg-box")).to_have_count(5 + 6 + 2 + 1)
    expect(page.locator(".mg-notice")).to_have_text("")
    assert lab.evaluate_repr(page, "(p.seed, p.playing)") == "(2, False)"


def test_weight_editor_reads_fraction_and_undoes_invalid_text(lab, page):
    open_playground(lab, page, "")
    click_edge(page, 0)
    weight_input = page.locator('input[name="weight"]')
    page.keyboard.type("1/4\n", delay=60)
    weight_input.select_text()
    page.keyboard.type("7z", delay=60)
    expect(weight_input).to_have_attribute("aria-invalid", "true")
    page.keyboard.press("Enter")
    expect(weight_input).to_have_value("0.25")
    page.locator('button[name="more"]').click()
    page.locator('input[name="gradients"]').check()
    expect(page.locator(".mg-caption")).to_contain_text("size of the gradient")
    assert lab.evaluate_repr(page, "p.model.parameters()[0].data") == "0.25"


def test_ticks_are_distinct_far_from_zero(lab, page):
    points = "np.array([[652_000, 1e-7], [652_400, 3e-7]])"
    open_playground(lab, page, f"{points}, [0, 1]")
    texts = page.locator(".mg-plane > svg text").all_text_contents()
    assert texts[:5] == ["0", "100", "200", "300", "400"]
    assert texts[5:] == ["1", "1.5", "2", "2.5", "3", "x₁ − 652000", "x₂ / 1e−7"]
