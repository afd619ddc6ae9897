"""The compilation cache affects only speed: not results, copies, lifetimes or thread safety."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn
from tests.compiler.helpers import MOONS_T as t
from tests.compiler.helpers import MOONS_X as X


def fill_cache(model):
    """Compile more distinct functions than the cache can hold."""
    for k in range(20):
        mg.mean_loss(model, X, t, loss=eval(f"lambda y, t: {k} * y", {}))
    mg.fit(model, X, t, epochs=1)
    model.predict(X)


def test_cache_is_bounded_and_excluded_from_pickles_and_copies():
    model = nn.MLP(2, [8, 1])
    list(model.parameters())  # Parameters that have been created are pickled too.
    pickle_size = len(pickle.dumps(model))
    fill_cache(model)
    expected = model.predict(X)
    assert len(model._compilation_cache.functions) <= 6
    assert len(pickle.dumps(model)) == pickle_size
    for model_copy in (copy.copy(model), copy.deepcopy(model)):
        assert not hasattr(model_copy, "_compilation_cache")
        assert (model_copy.predict(X) == expected).all()


def test_cache_is_freed_with_model_without_garbage_collection():
    model = nn.MLP(2, [8, 1])
    fill_cache(model)
    references = list(map(weakref.ref, [model, *model._compilation_cache.functions.values()]))
    gc.disable()
    try:
        del model
        assert [reference() for reference in references] == [None] * len(references)
    finally:
        gc.enable()


@pytest.mark.slow
def test_earlier_large_workload_does_not_change_any_bit_of_result():
    used_model = nn.MLP(2, [9, 1], seed=0)
    new_model = nn.MLP(2, [9, 1], seed=0)
    used_model.predict(np.tile(X, (10_000, 1)))
    assert (used_model.predict(X) == new_model.predict(X)).all()


@pytest.mark.slow
def test_threads_sharing_a_model_get_single_threaded_results():
    model = nn.MLP(2, [64, 1])
    batches = [np.tile(X * k, (20, 1)) for k in range(4)]

    def collect_distinct_predictions(batch):
        return {model.predict(batch).tobytes() for _ in range(50)}

    with ThreadPoolExecutor(len(batches)) as pool:
        actual = list(pool.map(collect_distinct_predictions, batches))
    assert actual == [{model.predict(batch).tobytes()} for batch in batches]
