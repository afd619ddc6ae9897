import pytest

from micrograd_fr import testing
from tests.testing.engine_check.mutants import MUTANTS
from tests.testing.engines import PATHS, SYMBOLIC, build_engine_class
from tests.testing.reproduction import assert_code_reproduces


def make_case(index, mutant):
    *_, operation, mistake = mutant
    # These mistakes stop the check before it generates graphs.
    is_fast = mistake in ("start", "idle", "no slope")
    marks = () if is_fast else pytest.mark.slow
    return pytest.param(*mutant, id=f"{index} {operation} {mistake}", marks=marks)


@pytest.mark.parametrize(
    ("source", "old", "new", "operation", "mistake"),
    [make_case(index, mutant) for index, mutant in enumerate(MUTANTS)],
)
def test_mutant_is_diagnosed_with_a_reproducible_counterexample(
    source, old, new, operation, mistake
):
    node_class = build_engine_class(source, (old, new))
    report = testing.check_engine(node_class)
    assert not report
    assert [(item.operation, item.mistake) for item in report.mistakes] == [(operation, mistake)]
    (diagnostic,) = report.mistakes
    assert diagnostic.code.count("\n") <= 10
    assert_code_reproduces(diagnostic, {"V": build_engine_class(source, (old, new))})
    if operation == "backward" and source is not PATHS and source is not SYMBOLIC:
        assert {"+", "*", "-", "/", "**", "exp", "log", "tanh", "relu"} <= set(report.passed)
