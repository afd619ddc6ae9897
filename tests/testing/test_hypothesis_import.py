import subprocess
import sys
from pathlib import Path

import pytest

CHECK_ENGINE = """
from micrograd_fr import Value, testing
assert testing.check_engine(Value)
"""

STRATEGIES = """
from hypothesis import given, settings
from micrograd_fr import testing

@settings(max_examples=3, deadline=None, database=None, derandomize=True)
@given(testing.expressions(max_steps=3))
def check_gradients(f):
    assert testing.gradcheck(f, *f.point)

check_gradients()
"""


@pytest.mark.slow
@pytest.mark.parametrize("script", [CHECK_ENGINE, STRATEGIES], ids=["check_engine", "strategies"])
def test_hypothesis_features_work_when_all_imports_are_lazy(script):
    script += "import sys; assert sys.get_lazy_imports() == 'all'"
    result = subprocess.run(
        [sys.executable, "-X", "lazy_imports=all", "-c", script],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
