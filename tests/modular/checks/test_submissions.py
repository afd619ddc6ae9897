import pytest

from micrograd_fr.modular import check_loss, check_module
from tests.modular.checks.helpers import X
from tests.modular.checks.submissions import LOSS_SUBMISSIONS, MODULE_SUBMISSIONS
from tests.testing.reproduction import assert_code_reproduces


def assert_failed_methods(report, expected_methods, namespace):
    not_passed = [name for name, status in report.statuses.items() if status != "passed"]
    assert not_passed == expected_methods, report
    assert bool(report) == (not expected_methods)
    for fault in report.faults:
        assert_code_reproduces(fault, namespace)


@pytest.mark.parametrize(("module_class", "expected_methods"), MODULE_SUBMISSIONS)
def test_module_gets_exactly_its_own_mistakes(module_class, expected_methods):
    report = check_module(module_class(), X)
    assert_failed_methods(report, expected_methods, {"module": module_class()})


@pytest.mark.parametrize(("loss_class", "y", "yhat", "expected_methods"), LOSS_SUBMISSIONS)
def test_loss_gets_exactly_its_own_mistakes(loss_class, y, yhat, expected_methods):
    report = check_loss(loss_class(), y, yhat)
    assert_failed_methods(report, expected_methods, {"loss": loss_class()})
