"""total, dot, logsumexp and the softmax functions."""

import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import Value
from tests.functions.helpers import assert_accurate
from tests.operations import make_float_strategy
from tests.oracle import exact


@given(st.lists(make_float_strategy(-350, 350), min_size=1, max_size=5), st.sampled_from([0, 1e6]))
def test_softmax_is_accurate_for_extreme_scores(scores, shift):
    scores = [score + shift for score in scores]
    with mp.workdps(400):
        exact_scores = list(map(mp.mpf, scores))
        for actual, expected in zip(mg.softmax(scores), exact.softmax(exact_scores)):
            assert_accurate(actual, expected)
        log_probabilities = mg.log_softmax(map(Value, scores))
        for actual, expected in zip(log_probabilities, exact.log_softmax(exact_scores)):
            assert_accurate(actual.data, expected)


def test_negative_infinite_score_is_masked():
    x = Value(1.0)
    y = mg.logsumexp([x, -math.inf])
    y.backward()
    assert (y.data, x.grad) == (1, 1)
    assert mg.softmax([0, -math.inf]) == [1, 0]


def test_logsumexp_of_infinite_score_is_infinite():
    assert mg.logsumexp([math.inf, 0]) == math.inf


def test_dot_rejects_different_lengths():
    with pytest.raises(ValueError, match="2 weights, 1 inputs"):
        mg.dot([1, 2], [Value(3)])


def test_dot_accepts_arrays_and_generators():
    assert mg.dot(np.ones(2), (x for x in [Value(2), 3])).data == 5


def test_softmax_rejects_empty_scores():
    with pytest.raises(ValueError, match="at least one"):
        mg.softmax([])


def test_total_of_no_terms_is_zero():
    assert mg.total([]) == 0
