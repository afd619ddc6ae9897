"""The nodes that the tracer uses where the function would otherwise have plain numbers.

They are unhashable, like the nodes of inputs.py. Otherwise `t % 2 in {1}` would compare identities,
and be False for every row.
"""

from itertools import repeat
from typing import Any

from .inputs import FloatInput, IntInput
from .value import Value


class TracedNumber(Value):
    """A node that replaces a plain number. So does the result of any operation on such numbers."""

    __slots__ = ()
    __hash__ = FloatInput.__hash__

    def _make_node(self, *fields: Any) -> Any:
        return _mark_number(Value._make_node(self, *fields))

    def __add__(self, other: Any) -> Value:
        return _mark_number(Value.__add__(self, other))

    def __mul__(self, other: Any) -> Value:
        return _mark_number(Value.__mul__(self, other))

    # Python tries these first in `p + t`, since this is a subclass, and they swap the operands.

    def __radd__(self, other: Any) -> Any:
        return NotImplemented if isinstance(other, Value) else self + other

    def __rmul__(self, other: Any) -> Any:
        return NotImplemented if isinstance(other, Value) else self * other


def _mark_number(node: Value) -> Value:
    """Make `node` a TracedNumber if all its parents are, and return it."""
    if node is not NotImplemented and all(map(isinstance, node.parents, repeat(TracedNumber))):
        node.__class__ = TracedNumber
    return node


class TracedFloat(TracedNumber, FloatInput):
    """A node that replaces a float target or argument."""

    __slots__ = ()


class TracedInt(TracedNumber, IntInput):
    """A node that replaces an int target or argument."""

    __slots__ = ()
