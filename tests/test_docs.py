"""Every example of the manual runs, and every link has a target."""

import doctest
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

import micrograd_fr as mg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "notebooks/README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"```(python|pycon)\n(.*?)```", re.DOTALL)

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def list_anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def read_code_blocks(page):
    text = page.read_text(encoding="utf-8")
    if "import torch" in text and not importlib.util.find_spec("torch"):
        pytest.skip("install torch to run this page")
    return CODE_BLOCK.findall(text)


@for_each_page
def test_links_have_targets(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)


@pytest.mark.slow
@for_each_page
def test_examples_run(page, tmp_path, monkeypatch):
    namespace = {"__name__": "example"}
    monkeypatch.chdir(tmp_path)
    for language, code in read_code_blocks(page):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
        else:
            session = doctest.DocTestParser().get_doctest(code, namespace, page.name, None, 0)
            assert not doctest.DocTestRunner().run(session).failed


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["tasks", "api", "calculus", "compiler", "modular", "pictures", "saving", "testing", "widgets"],
)
def test_examples_run_with_all_imports_lazy(name, tmp_path, monkeypatch):
    blocks = read_code_blocks(ROOT / f"docs/{name}.md")
    script = tmp_path / "examples.py"
    script.write_text("\n".join(code for language, code in blocks if language == "python"), "utf-8")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, "-X", "lazy_imports=all", script]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_readme_picture_matches_its_example():
    loss = mg.nn.TwoLayerTanh().loss([1.0, -2.0], 1)
    loss.backward()
    stored = (ROOT / "docs/network.svg").read_text(encoding="utf-8")
    assert re.findall(">([^<]+)</text>", stored) == re.findall(">([^<]+)</text>", mg.draw(loss).svg)
