import ast
import re

import pytest

from micrograd_fr._utils.locale.fr import FRENCH
from tests.sources import PACKAGE, parse_sources


@pytest.fixture(scope="module")
def string_literals():
    return {
        node.value
        for path, tree in parse_sources().items()
        if path.parent.name != "fr"
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }


def test_french_text_is_only_in_the_catalog(string_literals):
    assert [text for text in string_literals if re.search("[éèêàçù]", text)] == []


def test_catalog_has_no_unused_key(string_literals):
    scripts = "".join(path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.js"))
    assert [key for key in FRENCH if key not in string_literals and key not in scripts] == []


def test_translations_keep_every_placeholder():
    assert [key for key, text in FRENCH.items() if key.count("{}") != text.count("{}")] == []


def test_every_translated_literal_is_in_the_catalog():
    requested = {
        node.args[0].value
        for tree in parse_sources().values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        if ast.unparse(node.func).endswith("translate")
        if node.args and isinstance(node.args[0], ast.Constant)
    }
    assert len(requested) > 50
    assert {text for text in requested if re.search("[a-z]", text)} <= set(FRENCH)
