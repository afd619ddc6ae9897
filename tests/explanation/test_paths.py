"""Path enumeration takes linear space, and accounts for the whole gradient."""

from math import prod

import pytest

from micrograd_fr import Value, topological_order
from micrograd_fr.engine.graph import compute_checked_gradients
from micrograd_fr.explanation.paths import PathFinder


def test_paths_that_share_a_chain_hold_a_linear_number_of_edges():
    x = Value(0.3)
    y = Value(0.0)
    expected_grad = 0.0
    for _ in range(500):
        y = (y * 0.9 + x).tanh()
        expected_grad = (0.9 * expected_grad + 1) * (1 - y.data**2)
    order = topological_order(y)
    grads = compute_checked_gradients(y, checked={x})

    paths = PathFinder(order, [x], grads).find_paths(x, (), max_count=6)

    assert len(paths) == 500
    assert sum(map(len, paths)) <= 7 * len(order)
    terms = [grads[path[0].child] * prod(edge.local_grad for edge in path) for path in paths]
    assert sum(terms) == pytest.approx(expected_grad)
