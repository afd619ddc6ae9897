"""Optional dependencies are imported on first use, and a missing one is reported."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def test_optional_libraries_are_not_imported_until_used():
    code = (
        "import sys, micrograd_fr as mg; mg.testing.gradcheck(mg.sin, 1); mg.modular;"
        "print({'numba', 'matplotlib', 'anywidget', 'hypothesis'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_estimators_without_scikit_learn_report_install_command():
    code = "import sys; sys.modules['sklearn'] = None; import micrograd_fr.estimators"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "micrograd_fr.estimators needs sklearn" in result.stderr
    assert 'pip install ".[notebook]"' in result.stderr
