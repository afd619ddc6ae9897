"""The nodes that a differentiated function receives instead of the caller's numbers.

They pass the same `isinstance` tests as those numbers, so the function takes the same branches.
They are unhashable: hashing by identity would miss an equal key, and hashing by data would let a
set or a cache substitute another node, with another gradient.

Both rules apply only during the call, and only outside this package, which keys dicts by node.
"""

import sys
from numbers import Integral

from .rules import identity
from .tracing import get_active_listeners, listeners
from .value import Scalar, Value


class FloatInput(Value):
    """A node that replaces a float argument."""

    __slots__ = ()
    replaced_type: type = float

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # isinstance tries this after the real type
        return self.replaced_type if _is_external_access() else type(self)

    def __hash__(self) -> int:
        if listeners and _is_external_access():
            raise TypeError(
                "A differentiated argument cannot be in a set, or be a key of a dictionary or a "
                "cache: an equal key would have another gradient. Use x.data as the key."
            )
        return object.__hash__(self)


class IntInput(FloatInput):
    """A node that replaces an int argument."""

    __slots__ = ()
    replaced_type = int


def create_input(x: Scalar) -> Value:
    """Return a new node that holds `x`, to differentiate with respect to."""
    if not isinstance(x, Value):
        return IntInput(x) if isinstance(x, Integral) else FloatInput(x)
    # The identity node distinguishes an argument from the same Value captured by the function.
    node: Value = identity(x)
    if isinstance(x, FloatInput):  # a nested transformation
        node.__class__ = type(x)
    return node


def _is_external_access() -> bool:
    """Return whether the calling method was invoked from outside the package, during a call."""
    module_name = sys._getframe(2).f_globals.get("__name__", "")
    return not module_name.startswith("micrograd_fr.") and bool(get_active_listeners())
