"""Detect behavior of `forward` that is seldom intended, even if backward agrees with it."""

import copy
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.modular.introspection import MAX_STEPS
from micrograd_fr.testing.guard import Guard


def has_row_dependence(module: Any, X: Array) -> bool:
    """Return whether some rows of the output change when only other rows of the input do."""
    rng = np.random.default_rng(0)
    rows = X[:1].repeat(40, axis=0)
    first_batch = rows * rng.uniform(0.2, 1, rows.shape) + 0.01
    second_batch = rows * rng.uniform(0.2, 1, rows.shape) + 0.02
    shared_rows = slice(4)
    second_batch[shared_rows] = first_batch[shared_rows]
    outputs = _try_forward(module, first_batch, second_batch)
    if outputs is None:
        return False
    return not np.allclose(outputs[0][shared_rows], outputs[1][shared_rows], rtol=1e-6, atol=1e-9)


def count_constant_outputs(module: Any, X: Array) -> int:
    """Count the outputs of one example that are the same for inputs of any sign and magnitude."""
    rng = np.random.default_rng(0)
    row_count = 24
    scales = np.geomspace(0.1, 30, row_count).reshape(-1, *[1] * (X.ndim - 1))
    noise = scales * rng.normal(size=(row_count, *X.shape[1:]))
    outputs = _try_forward(module, np.concatenate([X, noise, -noise]))
    if outputs is None:
        return 0
    return int((np.ptp(outputs[0], axis=0) == 0).sum())


def _try_forward(module: Any, *batches: Array) -> list[Array] | None:
    """Return each batch's output, or None if one is outside the domain or forward is random."""
    with Guard(MAX_STEPS) as guard, np.errstate(all="ignore"):
        module = copy.deepcopy(module)
        outputs = [np.array(module.forward(X.copy()), float) for X in batches]
        repeated_output = np.array(module.forward(batches[0].copy()), float)
    if guard.error is not None:
        return None
    is_valid = all(np.isfinite(Y).all() and len(Y) == len(X) for Y, X in zip(outputs, batches))
    is_deterministic = np.array_equal(outputs[0], repeated_output)
    return outputs if is_valid and is_deterministic else None
