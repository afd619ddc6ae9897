import pytest
from hypothesis import find, settings

from micrograd_fr import testing


@pytest.mark.slow
def test_failing_expression_shrinks_to_a_runnable_program():
    smallest = find(
        testing.expressions(), lambda f: "mg.sin" in f.source, settings=settings(max_examples=500)
    )
    assert len(smallest.steps) == 1
    namespace = {}
    exec(repr(smallest), namespace)
    assert namespace["f"](*smallest.point) == smallest(*smallest.point)
