"""Writing TikZ, which pdfLaTeX must compile."""

import re

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from micrograd_fr.drawing.render import tikz
from tests.drawing.helpers import get_svg_texts
from tests.drawing.models import build_two_layer_loss
from tests.latex import compile_body, compile_latex, read_pages

pytestmark = pytest.mark.slow


def test_file_compiles_to_one_page_with_every_number_of_the_svg(tmp_path):
    picture = mg.draw(build_two_layer_loss(), lang="fr")
    picture.save(tmp_path / "graph.tex")
    (page,) = read_pages(compile_latex(tmp_path / "graph.tex"))
    numbers = re.findall(r"\d+\.\d+", " ".join(get_svg_texts(picture)))
    assert len(numbers) > 30
    assert sorted(re.findall(r"\d+\.\d+", page)) == sorted(numbers)


def test_files_can_be_included_in_a_document(tmp_path):
    model = nn.MLP(12, [12, 3])
    loss = mg.losses.cross_entropy(model(range(12)), 1)
    loss.backward()
    pictures = [mg.draw(loss), mg.draw(model), mg.draw(build_two_layer_loss(), hide="values")]
    body = ""
    for index, picture in enumerate(pictures):
        picture.save(tmp_path / f"graph{index}.tex")
        assert "[U+" not in (tmp_path / f"graph{index}.tex").read_text("ascii")
        body += rf"\noindent\resizebox{{8cm}}{{!}}{{\input{{graph{index}}}}} after\newpage"
    pages = read_pages(compile_body(body, tmp_path, r"\documentclass{article}\usepackage{tikz}"))
    assert ["after" in page for page in pages] == [True] * 3


def test_labels_are_typeset_literally(tmp_path):
    labels = [r"\input{a}", "50% & #1", "$x^2_i$~", "a<b|c", "}{", "é漢😀", "^^5cbad", "θ₁"]
    total = mg.total([Value(i, label) for i, label in enumerate(labels)])
    mg.draw(total, level="values").save(tmp_path / "graph.tex")
    (page,) = read_pages(compile_latex(tmp_path / "graph.tex"))
    for expected in [r"\input{a}", "50%&#1", "a<b|c", "}{", "[U+6F22]", "5cbad", "θ1"]:
        assert expected in page.replace(" ", "")


def test_drawing_beyond_the_largest_tex_length_is_refused():
    with pytest.raises(ValueError, match="level= or focus="):
        tikz.format_picture((100, 17_000), [])
