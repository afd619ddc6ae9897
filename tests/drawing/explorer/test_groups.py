"""Expanding and collapsing groups."""

import pytest
from playwright.sync_api import expect

import micrograd_fr as mg
from micrograd_fr import Value, nn
from micrograd_fr._utils.number_format import format_number
from micrograd_fr.drawing.explorer import page_data
from tests.drawing.explorer.helpers import evaluate_formula, get_visible_texts, load_explorer
from tests.drawing.models import ROWS, build_classifier_loss, build_logistic_map

pytestmark = [pytest.mark.slow, pytest.mark.browser]


GET_GRADIENTS_AND_TEXTS = """view.boxes
    .filter(box => box.node)
    .map(box => [box.node.grad, box.element.querySelector("text.grad").textContent])"""


def test_clicks_expand_neuron_and_collapse_layer(page, tmp_path):
    model, loss = build_classifier_loss()
    assert len(mg.explore(loss)._repr_html_().encode()) < 450_000
    load_explorer(page, tmp_path, loss, level="layers")
    collapsed_box_count = page.locator(".node-box").count()
    page.select_option("#example", "7")
    page.click("#layer1-")
    page.click("#layer1-neuron3-")

    neuron = model.layers[0].neurons[2]
    texts = get_visible_texts(page)
    values = dict(text.split(" = ") for text in texts if " = " in text)
    for i, weight in enumerate([neuron.b, *neuron.w]):
        assert evaluate_formula(values[f"w{i}3⁽¹⁾"]) == pytest.approx(weight.data, rel=5e-3)
        assert f"∇ {format_number(weight.grad, signed=True)}" in texts
    assert evaluate_formula(values["× x4"]) == pytest.approx(ROWS[7, 3], rel=5e-3)
    assert format_number(neuron.weight[0] @ ROWS[7] + neuron.b.data) in texts

    page.click("#layer1-")
    assert page.locator(".node-box").count() == collapsed_box_count


@pytest.mark.parametrize(("max_nodes", "level"), [(100, "examples"), (20, "layers")])
def test_locked_groups_keep_gradients_correct(page, tmp_path, monkeypatch, max_nodes, level):
    monkeypatch.setattr(page_data, "MAX_NODES", max_nodes)
    model, loss = build_classifier_loss()
    load_explorer(page, tmp_path, loss, level=level)
    page.keyboard.press("End")
    texts = get_visible_texts(page)
    if level == "examples":
        assert f"∇ {format_number(model.parameters()[0].grad, signed=True)}" in texts
    assert "∇ +0.05" in texts
    page.click("#remaining-examples1-")
    expect(page.locator("#details-text")).to_contain_text("too large")


def build_chain():
    return build_logistic_map(500)


def build_convolution_loss():
    model = nn.Sequential(
        nn.Conv1D(3, 1, 2), nn.ReLU(), nn.MaxPool1D(2), nn.Flatten(), nn.Linear(38, 1)
    )
    loss = sum(model(ROWS[i : i + 10].reshape(-1, 1)) ** 2 for i in range(3))
    return loss + 0.1 * sum(weight * weight for weight in model.parameters())


def build_long_sum():
    return sum(Value(i) * 2 for i in range(300))


@pytest.mark.parametrize("build_graph", [build_chain, build_convolution_loss, build_long_sum])
def test_last_step_shows_full_gradients_after_each_expansion(page, tmp_path, build_graph):
    load_explorer(page, tmp_path, build_graph())
    for i in range(12):
        groups = page.locator('.node-box[aria-expanded="false"]:not(#other-examples)').all()
        if groups:
            groups[i % len(groups)].press("Enter")
        page.keyboard.press("End")
        for expected, text in page.evaluate(GET_GRADIENTS_AND_TEXTS):
            actual = evaluate_formula(text.split()[1])
            assert actual == pytest.approx(expected, rel=0.01, abs=1e-12)
