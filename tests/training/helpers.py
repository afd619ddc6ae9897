"""Helpers that the training tests share."""

import pytest

eager_and_compiled = pytest.mark.parametrize("compiled", [True, False])


def get_weights(model):
    return [parameter.data for parameter in model.parameters()]
