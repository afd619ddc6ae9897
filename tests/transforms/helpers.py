"""Helpers for the tests of the transformations. The tree functions do not use the package."""

from collections import namedtuple

import numpy as np
import pytest

import micrograd_fr as mg

LayerParams = namedtuple("LayerParams", "W b")

eager_and_jit = pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "jit"])


def flatten(tree):
    """Return the numbers in `tree`, depth first."""
    if isinstance(tree, dict):
        return flatten(list(tree.values()))
    if isinstance(tree, (list, tuple)):
        return [element for subtree in tree for element in flatten(subtree)]
    return np.ravel(tree).tolist()


def unflatten(template, elements):
    """Build a tree with the structure of `template` from the iterator `elements`."""
    if isinstance(template, dict):
        return {key: unflatten(subtree, elements) for key, subtree in template.items()}
    if isinstance(template, (list, tuple)):
        children = [unflatten(subtree, elements) for subtree in template]
        if isinstance(template, LayerParams):
            return LayerParams(*children)
        return type(template)(children)
    if isinstance(template, np.ndarray):
        return np.array([next(elements) for _ in range(template.size)]).reshape(template.shape)
    return next(elements)
