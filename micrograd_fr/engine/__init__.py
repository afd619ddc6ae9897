"""The autograd engine, on the standard library alone.

value.py has the forward and backward passes, and rules.py the derivative of each function.
docs/backward.md walks through both, and lists what the other files are for.
"""

from .errors import GradientError
from .graph import topological_order
from .value import Scalar, Value

__all__ = ["GradientError", "Scalar", "Value", "topological_order"]
