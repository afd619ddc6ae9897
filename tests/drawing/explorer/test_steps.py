"""The steps of the forward and backward passes."""

import re

import pytest
from playwright.sync_api import expect

import micrograd_fr as mg
from micrograd_fr import Value, nn
from tests.drawing.explorer.helpers import collect_step_texts, evaluate_formula, load_explorer
from tests.drawing.models import build_recurrence

pytestmark = [pytest.mark.slow, pytest.mark.browser]


def get_gradient_texts(page):
    return sorted(page.locator("text.grad").filter(has_not_text="max").all_text_contents())


def test_shared_node_accumulates_contributions_step_by_step(page, tmp_path):
    x = Value(3.0, "x")
    u = x * x
    u.label = "u"
    y = u - x
    y.label = "y"
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    load_explorer(page, tmp_path, y)
    assert collect_step_texts(page) == [
        "u = 3 × 3 = 9",
        "y = 9 − 3 = 6",
        "y.grad = 1",
        "u.grad += 1 × 1  →  1",
        "x.grad += 1 × −1  →  −1",
        "x.grad += 1 × 3  →  −1 + 3 = 2",
        "x.grad += 1 × 3  →  2 + 3 = 5",
    ]
    assert page.locator("#n0 text.grad").text_content() == "∇ +5"
    assert page.locator(".arrow.current").count() == 1
    page.click("#previous")
    assert page.locator("#n0 text.grad").text_content() == "∇ +2"
    page.locator("#scrubber").fill("1")
    expect(page.locator("#n0 text.grad")).to_be_hidden()
    assert x.grad == y.grad == 0
    assert len(requested_urls) == 1


@pytest.mark.parametrize("level", [None, "neurons", "layers"])
def test_last_step_shows_same_gradients_as_backward(page, tmp_path, level):
    model = nn.TwoLayerTanh()
    loss = sum(model.loss(x, t) for x, t in zip(*mg.datasets.xor(20))) / 20
    load_explorer(page, tmp_path, loss, level=level)
    page.keyboard.press("End")
    actual = get_gradient_texts(page)
    loss.backward()
    page.set_content(mg.draw(loss, level=level).svg)
    assert actual == get_gradient_texts(page)


@pytest.mark.parametrize("level", ["layers", "neurons", "examples"])
def test_shared_weights_add_no_zero_contribution_steps(page, tmp_path, level):
    _, loss = build_recurrence()
    load_explorer(page, tmp_path, loss, level=level)
    texts = page.evaluate("steps.map(step => step.text)")
    assert len(texts) > 12
    assert not any("+= 0 (" in text for text in texts)


def test_steps_have_distinct_names_and_consistent_arithmetic(page, tmp_path):
    x = Value(2.000123456789)
    load_explorer(page, tmp_path, (x - 2) * (x - 2.0001) * (x + 2025))
    texts = collect_step_texts(page)
    forward_equations = [text.split(" = ") for text in texts if "grad" not in text]
    assert len({name for name, _, _ in forward_equations}) == len(forward_equations) == 5
    sum_equations = [text.split("→")[1].split(" = ") for text in texts if re.search("→.*=", text)]
    for *_, formula, result in forward_equations + sum_equations:
        assert evaluate_formula(formula) == pytest.approx(evaluate_formula(result), rel=0.015)
