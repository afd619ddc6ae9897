import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def ax():
    """Yield new axes. The last figure is rendered afterwards, to expose errors in its text."""
    yield plt.subplots()[1]
    plt.gcf().canvas.draw()
    plt.close("all")
