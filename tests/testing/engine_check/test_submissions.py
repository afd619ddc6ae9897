import pytest

from micrograd_fr import testing
from tests.testing.engine_check.submissions import SUBMISSIONS
from tests.testing.engines import build_engine_class
from tests.testing.reproduction import assert_code_reproduces


@pytest.mark.slow
@pytest.mark.parametrize("name", SUBMISSIONS)
def test_submission_gets_exactly_its_own_mistakes(name):
    source, replacements, expected_mistakes, expected_passed = SUBMISSIONS[name]
    report = testing.check_engine(build_engine_class(source, *replacements))
    assert [(item.target, item.category) for item in report.mistakes] == expected_mistakes
    assert bool(report) == (not expected_mistakes)
    assert [name for name in expected_passed if report.statuses[name] != "passed"] == []
    for mistake in report.mistakes:
        assert_code_reproduces(mistake, {"V": build_engine_class(source, *replacements)})
