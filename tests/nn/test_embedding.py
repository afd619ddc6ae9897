"""Embedding, and the `take` operation that implements it."""

import numpy as np
import pytest

import micrograd_fr as mg
from tests.nn.models import TOKENS, build_embedding_model

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("invalid_index", [5, -1, 1.5])
def test_invalid_index_error_names_its_row(compiled, invalid_index):
    model = build_embedding_model()
    _, targets = mg.datasets.moons(len(TOKENS))
    tokens = TOKENS.astype(np.float64)
    tokens[13, 1] = invalid_index
    message = r"row 13.*whole index from 0 to 4"
    with pytest.raises(ValueError, match=message):
        model.predict(tokens, compiled)
    with pytest.raises(ValueError, match=message):
        mg.fit(model, tokens, targets, compiled=compiled)


def test_jitted_take_differentiates_the_selected_entry_and_checks_the_index():
    value_and_grad = mg.jit(mg.value_and_grad(lambda table, index: mg.take(table, index) ** 2))
    assert [value_and_grad([3, 5], index)[1].tolist() for index in (0, 1)] == [[6, 0], [0, 10]]
    with pytest.raises(ValueError, match="from 0 to 1"):
        value_and_grad([3, 5], 2)
