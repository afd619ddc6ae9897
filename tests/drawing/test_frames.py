"""`export_frames`."""

import re

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn
from tests.latex import compile_body, compile_latex, read_page_geometry, read_pages


def build_loss():
    product = Value(3.25, "a") * Value(7.5, "b")
    product.label = "c"
    loss = product**2
    loss.label = "L"
    return loss


def export_to_pdf(loss, path, **options):
    mg.export_frames(loss, path, **options)
    return compile_latex(path) if path.suffix == ".tex" else path


@pytest.mark.slow
@pytest.mark.parametrize("name", ["frames.pdf", "frames.tex"])
def test_each_step_reveals_the_next_number(name, tmp_path):
    loss = build_loss()
    pages = read_pages(export_to_pdf(loss, tmp_path / name, digits=6))
    # a, then c = a·b and L = c², then ∂L/∂c = 2c, ∂L/∂b = 2ca and ∂L/∂a = 2cb.
    first_steps = {"3.25": 0, "24.375": 1, "594.14": 2, "48.75": 4, "158.4375": 5, "365.625": 6}
    assert len(pages) == 7
    for number, first_step in first_steps.items():
        assert [number in page for page in pages] == [step >= first_step for step in range(7)]
    assert [node.grad for node in mg.topological_order(loss)] == [0] * 4


@pytest.mark.slow
@pytest.mark.parametrize("name", ["frames.pdf", "frames.tex"])
def test_layout_is_fixed(name, tmp_path):
    pages = read_page_geometry(export_to_pdf(build_loss(), tmp_path / name, lang="fr"))
    assert len({(page.get("width"), page.get("height")) for page in pages}) == 1
    positions = [
        (text.get("left"), text.get("top"))
        for page in pages
        for text in page.iter("text")
        if "".join(text.itertext()).strip() == "positif"
    ]
    assert positions == [positions[0]] * 7


@pytest.mark.slow
def test_network_is_traversed_forward_then_backward(tmp_path):
    loss = nn.TwoLayerTanh().loss([1, -2], 1)
    pages = read_pages(export_to_pdf(loss, tmp_path / "frames.pdf"))
    steps = [re.search(r"(\w+) pass: (\S+)", page).groups() for page in pages[1:]]
    forward = [name for direction, name in steps if direction == "Forward"]
    backward = [name for direction, name in steps if direction == "Backward"]
    assert forward[:6] == ["a1", "z1", "a2", "z2", "a3", "ŷ"]
    assert [name for name in backward if name in forward] == forward[::-1]
    assert backward.index("a1") < backward.index("w11")


@pytest.mark.slow
def test_collapsed_network_is_exported(tmp_path):
    loss = mg.losses.cross_entropy(nn.MLP(20, [30, 30, 3])(range(20)), 1)
    assert 6 < len(read_pages(export_to_pdf(loss, tmp_path / "frames.pdf"))) < 60


@pytest.mark.slow
def test_beamer_frame_can_be_included_in_slides(tmp_path):
    mg.export_frames(build_loss(), tmp_path / "frames.tex")
    body = r"\input{frames}\begin{frame}after\end{frame}"
    pages = read_pages(compile_body(body, tmp_path, r"\documentclass{beamer}\usepackage{tikz}"))
    assert ["after" in page for page in pages] == [False] * 7 + [True]


def test_invalid_arguments_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.pdf, or in \.tex"):
        mg.export_frames(build_loss(), tmp_path / "frames.svg")
    with pytest.raises(TypeError, match="one Value"):
        mg.export_frames(nn.TwoLayerTanh(), tmp_path / "frames.pdf")
    chain = x = Value(0.5)
    for _ in range(110):
        chain = chain.sin()
    with pytest.raises(ValueError, match="at most 200 steps"):
        mg.export_frames(chain, tmp_path / "frames.pdf", level="values")
    x.data = 2
    with pytest.raises(mg.GradientError):
        mg.export_frames(chain, tmp_path / "frames.pdf")
    assert list(tmp_path.iterdir()) == []
