import pytest

from micrograd_fr.compiler.cost_model import force_backend


@pytest.fixture(autouse=True)
def avoid_numba_startup(request):
    """Run the quick tests on NumPy. The slow ones use the back end that the cost model selects."""
    if request.node.get_closest_marker("slow"):
        yield
    else:
        with force_backend("numpy"):
            yield
