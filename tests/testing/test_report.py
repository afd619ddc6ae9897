from html import escape

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import modular, testing
from micrograd_fr._utils.locale.translation import get_catalog
from micrograd_fr.drawing import GraphvizError
from micrograd_fr.modular.checks import messages
from micrograd_fr.testing.engine_check.report import LIMITATION_MESSAGES, MISTAKE_MESSAGES
from micrograd_fr.testing.report import Figure, Table
from tests.modular.students import MSE, make_stateless
from tests.testing.engines import CLOSURES, build_engine_class

MARKUP = "<i>&"
X = np.array([[0.5, -1.0], [2.0, 0.3], [-0.7, 1.1]])


def make_faulty_module():
    module = make_stateless(np.square, lambda X, delta: delta * X)
    type(module).__name__ = MARKUP
    return module


def run_gradcheck():
    report = testing.gradcheck(mg.sin, mg.Value(0.5, label=MARKUP))
    return report, report.findings


def run_check_engine():
    node_class = build_engine_class(CLOSURES, ("self.grad = 1.0", "pass"))
    node_class.__name__ = MARKUP
    report = testing.check_engine(node_class)
    return report, report.mistakes


def run_check_module():
    report = modular.check_module(make_faulty_module(), X)
    return report, report.faults


def run_check_network():
    report = modular.check_network([make_faulty_module()], MSE(), X, X)
    return report, report.parts[report.culprit].faults


CHECKERS = [run_gradcheck, run_check_engine, run_check_module, run_check_network]


@pytest.mark.parametrize("run_checker", CHECKERS)
def test_checkers_share_the_report_base_and_the_diagnostic_type(run_checker):
    report, diagnostics = run_checker()
    assert isinstance(report, testing.Report)
    assert {type(diagnostic) for diagnostic in diagnostics} == {testing.Diagnostic}


@pytest.mark.parametrize("run_checker", CHECKERS)
def test_user_text_is_verbatim_in_text_and_escaped_in_html(run_checker):
    report, _ = run_checker()
    assert MARKUP in str(report)
    html = report._repr_html_()
    assert escape(MARKUP) in html
    assert MARKUP not in html


def test_diagnostic_without_counterexample_has_no_code_or_picture():
    _, (finding,) = run_gradcheck()
    assert finding.code == ""
    assert finding.picture() is None


def test_gradcheck_report_lists_the_ten_most_severe_findings():
    lines = str(testing.gradcheck(lambda xs: sum(map(abs, xs)), [1.0] * 11 + [0.0])).splitlines()
    assert lines[0] == "gradcheck: 1 kink, 11 right"
    assert lines[1].startswith("  ∂f/∂xs[11]: kink")
    assert lines[11:] == ["  ... and 2 more"]


def test_table_omits_empty_details():
    headers = ["method", "element", "expected", "result"]
    table = Table(headers, [["forward", "", "", "✓"], ["backward", "", "2", "✗"]])
    assert table.render_text() == "  forward ✓\n  backward ✗\n      expected 2"
    assert "expected" in table.render_html()
    assert "expected" not in Table(headers, table.rows[:1]).render_html()


def test_figure_is_omitted_if_graphviz_fails():
    def draw():
        raise GraphvizError("layout failed")

    assert Figure(draw).render_html() == ""


def test_every_message_has_a_french_translation():
    tables = [
        MISTAKE_MESSAGES,
        LIMITATION_MESSAGES,
        messages.MISTAKE_MESSAGES,
        *messages.REMARK_MESSAGES_BY_HEADING.values(),
    ]
    english = {message for table in tables for message in table.values()}
    english.update(messages.REMARK_MESSAGES_BY_HEADING)
    assert english - get_catalog("fr").keys() == set()
