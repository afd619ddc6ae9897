"""Run the code of a diagnostic outside the checker."""

import io
from contextlib import redirect_stdout

import pytest

from micrograd_fr.testing.guard import Guard, StepLimitExceeded, supervise_check


def assert_code_reproduces(diagnostic, namespace):
    """Assert that `diagnostic.code` prints `diagnostic.actual`, or fails as it says."""
    assert diagnostic.code
    output = io.StringIO()
    with supervise_check(), redirect_stdout(output), Guard(300_000) as guard:
        exec(diagnostic.code, dict(namespace))
    if diagnostic.category in ("crash", "exception", "step limit"):
        assert guard.error is not None
        assert isinstance(guard.error, StepLimitExceeded) == (diagnostic.category == "step limit")
        return
    assert guard.error is None, f"{guard.error!r} in\n{diagnostic.code}"
    printed = output.getvalue().splitlines()[-1]
    if isinstance(diagnostic.actual, float):
        actual = 0.0 if printed == "None" else float(printed.strip("[]"))
        assert actual == pytest.approx(diagnostic.actual, rel=1e-6, nan_ok=True)
    elif diagnostic.category != "not numeric":
        assert printed == str(diagnostic.actual)
