"""mg.gradients, on graphs that already exist."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import Value, testing


@pytest.mark.slow
@given(testing.expressions(), st.randoms(use_true_random=False))
def test_gradients_match_backward_in_any_topological_order(f, rng):
    xs = list(map(Value, f.point))
    y = f(*xs)
    remaining = mg.topological_order(y)
    order = []
    while remaining:
        ready = [node for node in remaining if all(parent in order for parent in node.parents)]
        order.append(rng.choice(ready))
        remaining.remove(order[-1])
    y._backpropagate(order)
    assert [x.grad for x in xs] == pytest.approx(mg.gradients(y, xs), rel=1e-9, abs=1e-9)


def test_stale_graph_gives_original_gradient_but_rejects_create_graph():
    x = Value(3.0)
    y = x * x
    x.data = 10
    assert mg.gradients(y, [x, Value(1)]) == [6, 0]
    with pytest.raises(ArithmeticError, match="has changed"):
        mg.gradients(y, [x], create_graph=True)
