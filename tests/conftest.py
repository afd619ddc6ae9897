import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

import micrograd_fr as mg
from micrograd_fr.compiler import recording
from micrograd_fr.compiler.cost_model import ExecutionPlan, force_backend
from tests.browser import launch_chromium, launch_jupyterlab

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("MICROGRAD_FR_EXAMPLES", 60)),
    phases=[Phase.explicit, Phase.generate] if "MICROGRAD_FR_NO_SHRINK" in os.environ else Phase,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.filter_too_much],
)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(autouse=True)
def reset_rng():
    """Make the weights of unseeded layers independent of the tests that ran before."""
    mg.seed(0)


@pytest.fixture(scope="session")
def data_directory():
    directory = os.environ.get("MICROGRAD_FR_DATA")
    if not directory:
        pytest.skip("set MICROGRAD_FR_DATA to the public data directory (see docs/contributing.md)")
    return Path(directory)


@pytest.fixture(scope="module", params=["numba", "numpy"])
def backend(request):
    """Send every job that can be compiled to one back end, whatever its size."""
    if request.param == "numba":
        pytest.importorskip("numba")
    with force_backend(request.param):
        yield request.param


@pytest.fixture
def created_traces(monkeypatch):
    """A list that gains an element each time a function is traced."""
    traces = []
    build_trace = recording.build_trace

    def count_and_build_trace(*arguments):
        traces.append(1)
        return build_trace(*arguments)

    monkeypatch.setattr(recording, "build_trace", count_and_build_trace)
    return traces


@pytest.fixture
def lowered_traces(monkeypatch):
    """A list that gains an element each time a trace is lowered."""
    traces = []
    lower_trace = ExecutionPlan._lower_trace
    monkeypatch.setattr(
        ExecutionPlan,
        "_lower_trace",
        lambda plan, batched: traces.append(1) or lower_trace(plan, batched),
    )
    return traces


@pytest.fixture(scope="session")
def browser():
    with launch_chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1250, "height": 2000}) as context:
        yield context.new_page()


@pytest.fixture(scope="session")
def lab(browser, tmp_path_factory):
    with launch_jupyterlab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Continuous integration has everything installed, so a skip there hides a problem."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"Skipped under CI=true: {report.longrepr}"
    return report
