import pytest

import micrograd_fr as mg
from micrograd_fr import testing
from tests.testing.engines import CLOSURES, CORRECT_ENGINES, build_engine_class


class Incomplete:
    def __init__(self, data):
        self.data = data
        self.grad = 0

    def __add__(self, other):
        return Incomplete(self.data + other.data)

    def tanh(self):
        raise NotImplementedError


@pytest.mark.slow
@pytest.mark.parametrize("name", CORRECT_ENGINES)
def test_correct_engine_passes_without_side_effects(name, capsys):
    node_class = build_engine_class(CORRECT_ENGINES[name])
    report = testing.check_engine(node_class)
    assert report, report
    assert {"+", "*"} <= set(report.passed)
    assert not report.waiting
    assert capsys.readouterr().out == ""
    assert "__hash__" not in vars(node_class)


@pytest.mark.slow
def test_reference_engine_passes_without_limitations():
    report = testing.check_engine(mg.Value)
    assert report
    assert not report.limits
    assert not report.missing


@pytest.mark.slow
def test_independent_mistakes_are_all_reported():
    replacements = [
        ("self.grad += out.grad\n", "self.grad = out.grad\n"),
        ("self.grad += (1 - t * t)", "self.grad = (1 - t * t)"),
        ("(k - 1)", "k"),
        ("return self**-1 * other", "return self * other**-1"),
        ("math.log(self.data)", "np.log(self.data)"),
    ]
    report = testing.check_engine(build_engine_class(CLOSURES, *replacements), lang="fr")
    assert {item.operation for item in report.mistakes} == {"+", "tanh", "**", "2 / x", "log"}
    assert "/" in report.waiting
    assert "exp" in report.passed
    assert "out = V(np.log(self.data), (self,))" in str(report)
    assert "u1 = x.tanh()" in str(report)
    assert "Utilisez +=" in str(report)
    assert "<img" in report._repr_html_()


def test_picture_marks_only_the_first_wrong_gradient():
    report = testing.check_engine(build_engine_class(CLOSURES, ("visited.add(node)", "pass")))
    (diagnostic,) = report.mistakes
    svg = diagnostic.picture().svg
    assert svg.count("dasharray") == 1
    assert "✗ should be" in svg


@pytest.mark.slow
def test_report_is_deterministic_when_backward_iterates_over_a_set():
    node_classes = [
        build_engine_class(CLOSURES, ("in reversed(order)", "in visited")) for _ in range(4)
    ]
    assert len({str(testing.check_engine(node_class)) for node_class in node_classes}) == 1


@pytest.mark.slow
def test_limitations_are_listed():
    report = testing.check_engine(build_engine_class(CLOSURES))
    assert set(report.limits) == {
        ("refused", "x ** w"),
        ("reflected", "__rpow__ (2 ** x)"),
        ("depth", ""),
        ("second pass", ""),
        ("overflow", "tanh(400)"),
        ("overflow", "sigmoid(-800)"),
    }


def test_incomplete_class_has_missing_operations_and_no_mistakes():
    report = testing.check_engine(Incomplete)
    assert not report
    assert not report.mistakes
    assert report.missing[:2] == ("*", "backward")
    assert "tanh" in report.missing


def test_empty_class_is_missing_its_constructor():
    assert testing.check_engine(type("Empty", (), {})).missing[0] == "__init__"


def test_instance_in_place_of_class_raises_type_error():
    with pytest.raises(TypeError, match="the class itself"):
        testing.check_engine(Incomplete(1))
