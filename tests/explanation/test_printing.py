"""`Explanation.latex` on A4 paper."""

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from tests.explanation.samples import generate_explanations
from tests.latex import compile_body, read_pages

pytestmark = pytest.mark.slow

PREAMBLE = r"\documentclass[a4paper]{article}\usepackage{amsmath}"


def test_answer_key_breaks_across_pages(tmp_path):
    latex = mg.explain(nn.TwoLayerTanh().loss([1, -2], 1)).latex
    first_page, *_, last_page = read_pages(compile_body(latex, tmp_path, PREAMBLE))
    assert "forward" in first_page
    assert "bias" in last_page


def test_explanations_compile_within_the_margins(tmp_path):
    x = Value(0.5, "θ² été <50%>")
    explanations = [*generate_explanations(), mg.explain(mg.maximum(x, 0.1) * abs(x), lang="fr")]
    body = "\n\n".join(explanation.latex for explanation in explanations)
    assert "[U+" not in body
    assert len(read_pages(compile_body(body, tmp_path, PREAMBLE))) > 5
