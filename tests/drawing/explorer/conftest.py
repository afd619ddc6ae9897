import pytest


@pytest.fixture(autouse=True)
def fail_on_script_error(page):
    errors = []
    page.on("pageerror", errors.append)
    yield
    assert errors == []
