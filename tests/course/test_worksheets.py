"""Worksheets and answer keys, read back from their PDFs."""

import math
import random
import re

import pytest

import micrograd_fr as mg
from micrograd_fr import Value
from micrograd_fr.course import generate_worksheets
from micrograd_fr.course.worksheets.default_exercise import build_network_loss
from micrograd_fr.course.worksheets.sheet import build_exercise
from micrograd_fr.engine.operation import OPERATIONS
from tests.latex import read_page_geometry, read_pages


def parse_assignments(text):
    pairs = re.findall(r"(\S+)\s=\s+(−?\d[\d.]*)", text)
    return {name: float(number.replace("−", "-")) for name, number in reversed(pairs)}


def solve_by_hand(givens, tanh_table):
    """Apply the course's formulas, with tanh read from the table."""

    def compute_neuron(j, first_input, second_input):
        a = givens[f"w1{j}"] * first_input + givens[f"w2{j}"] * second_input + givens[f"w0{j}"]
        return a, math.copysign(tanh_table[f"{abs(a):.6g}"], a)

    x1, x2, y = givens["x1"], givens["x2"], givens["y"]
    a1, z1 = compute_neuron(1, x1, x2)
    a2, z2 = compute_neuron(2, x1, x2)
    a3, yhat = compute_neuron(3, z1, z2)
    delta3 = 2 * (yhat - y) * (1 - yhat**2)
    delta1 = delta3 * givens["w13"] * (1 - z1**2)
    delta2 = delta3 * givens["w23"] * (1 - z2**2)
    forward = [a1, z1, a2, z2, a3, yhat, yhat - y, (yhat - y) ** 2]
    neurons = [(delta1, x1, x2), (delta2, x1, x2), (delta3, z1, z2)]
    weight_grads = [delta * x for delta, *inputs in neurons for x in (*inputs, 1)]
    return [*forward, delta3, delta2, delta1, *weight_grads]


def assert_is_legible_a4(pdf_path):
    for page in read_page_geometry(pdf_path):
        size = sorted(round(float(page.get(name)) / 3) for name in ("width", "height"))
        assert size == [595, 842]
        assert all(float(font.get("size")) >= 3 * 8 for font in page.iter("fontspec"))
        for text in page.iter("text"):
            assert float(text.get("left")) + float(text.get("width")) < float(page.get("width"))


def test_default_variants_can_be_solved_with_two_values_of_tanh():
    rng = random.Random(0)
    for _ in range(20):
        exercise = build_exercise(build_network_loss(rng), "en")
        givens = parse_assignments(" ".join(exercise["givens"]))
        answers = [
            x["answer"].replace("−", "-") for x in exercise["forward"] + exercise["backward"]
        ]
        expected = solve_by_hand(givens, {"0.55": 0.5, "1.1": 0.8})
        assert list(map(float, answers)) == pytest.approx(expected, rel=0.005)


def test_table_of_tanh_does_not_replace_the_built_in_operation():
    assert OPERATIONS["tanh"] is mg.tanh.operation


@pytest.mark.slow
@pytest.mark.parametrize("lang", ["en", "fr"])
def test_printed_sheet_determines_the_printed_key(lang, tmp_path):
    generate_worksheets(tmp_path, count=2, seed=3, lang=lang)
    sheets = read_pages(tmp_path / "all-worksheets.pdf")
    assert len(sheets) == 2
    assert read_pages(tmp_path / "worksheet-002.pdf") == sheets[1:]
    table = {a: float(z) for a, z in re.findall(r"tanh\(([\d.]+)\)\s≈\s(0\.\d)", sheets[1])}
    expected = solve_by_hand(parse_assignments(sheets[1]), table)
    key = parse_assignments(read_pages(tmp_path / "answer-key-002.pdf")[0])
    names = [f"∂L/∂w{i}{j}" for j in (1, 2, 3) for i in (1, 2, 0)]
    assert [key[name] for name in names] == pytest.approx(expected[-9:], rel=0.005)
    assert not parse_assignments(sheets[1]).keys() & {*names, "a1", "L"}
    assert_is_legible_a4(tmp_path / "all-worksheets.pdf")
    assert_is_legible_a4(tmp_path / "all-answer-keys.pdf")


@pytest.mark.slow
def test_variant_depends_only_on_seed_and_number(tmp_path):
    contents = []
    for count, seed in [(1, 5), (2, 5), (1, 6)]:
        generate_worksheets(tmp_path, count=count, seed=seed)
        contents.append((tmp_path / "worksheet-001.pdf").read_bytes())
    assert contents[0] == contents[1] != contents[2]


@pytest.mark.slow
def test_own_expression_shows_operand_order_constants_and_literal_text(tmp_path):
    def build_expression(rng):
        a, b = Value(rng.choice([1.23456789, 2.5]), "a"), Value(4, "b")
        return mg.dot([b - a, b], [3.0, 7.0])

    text = '#panic("x") $y$ *z*'
    generate_worksheets(tmp_path, build_expression, count=2, title="Quiz #1", instructions=text)
    pages = " ".join(read_pages(tmp_path / "all-worksheets.pdf"))
    for expected in ["a = 1.23456789", "a = 2.5", "u1 = b − a", "u1·3 + b·7", "Quiz #1", text]:
        assert expected in pages


@pytest.mark.slow
@pytest.mark.parametrize("depth", [3, 5, 7, 60])
def test_text_stays_legible_at_any_size(depth, tmp_path):
    def build_expression(rng):
        node = Value(rng.random(), "x")
        for _ in range(depth):
            node = node.sin()
        return node

    generate_worksheets(tmp_path, build_expression)
    assert_is_legible_a4(tmp_path / "worksheet-001.pdf")
    assert_is_legible_a4(tmp_path / "answer-key-001.pdf")


@pytest.mark.slow
def test_expression_may_reuse_its_leaves(tmp_path):
    x = Value(0, "x")

    def build_expression(rng):
        x.data += 1
        return x * x

    generate_worksheets(tmp_path, build_expression, count=2)
    pages = read_pages(tmp_path / "all-worksheets.pdf")
    assert [re.findall(r"x\s*=\s*(\d)", page) for page in pages] == [["1", "1"], ["2", "2"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build_expression", "error_type", "message"),
    [
        (lambda rng: 1.0, TypeError, "must return a Value"),
        (lambda rng: Value(1), ValueError, "2 to 100 values"),
        (lambda rng: sum(map(Value, range(60))), ValueError, "2 to 100 values"),
        (lambda rng: Value(rng.randint(1, 2)) * 2, ValueError, "count is 3.* is 2"),
    ],
)
def test_invalid_expression_is_refused(build_expression, error_type, message, tmp_path):
    with pytest.raises(error_type, match=message):
        generate_worksheets(tmp_path / "output", build_expression, count=3)
    assert not (tmp_path / "output").exists()
