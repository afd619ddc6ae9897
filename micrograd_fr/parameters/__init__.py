"""Trainable weights: single Parameters, arrays of them, and the lists that optimisers take.

A layer stores its weights and gradients once, in a `ParameterBuffer`. A `ParameterArray` is a view
of a buffer, and each of its elements is a `Parameter` that is created when it is first needed.
"""

from .array import ParameterArray
from .parameter import Parameter
from .parameter_list import ParameterList

__all__ = ["Parameter", "ParameterArray", "ParameterList"]
