"""Comparisons under the tracer. They are nodes, so that they can be evaluated on other inputs."""

import operator
from collections.abc import Callable
from typing import Any, Self

from .rules import equal, greater, identity, less, maximum, minimum
from .traced_number import TracedNumber
from .tracing import Relation, report_branch
from .value import Value

_RELATIONS: dict[Relation, Callable[[Value, Any], Value]] = {
    operator.lt: less,
    operator.gt: greater,
    operator.eq: equal,
    operator.le: lambda a, b: 1 - greater(a, b),
    operator.ge: lambda a, b: 1 - less(a, b),
    operator.ne: lambda a, b: 1 - equal(a, b),
}


class TracedBool(TracedNumber):
    """A Boolean stored as 1 or 0. Arithmetic and `where` are traced; `if` records a branch."""

    __slots__ = ()

    def __init__(self, indicator: Value) -> None:
        self._data = indicator._data
        self._grad = 0.0
        self._op = identity.operation
        self._a, self._da = indicator, 1.0
        self._b = self._db = self._variadic = self._visit = None

    @classmethod
    def of(cls, relation: Relation, a: Value, b: Any) -> Self:
        """Return the node for `relation(a, b)`."""
        return cls(_RELATIONS[relation](a, b))

    def __bool__(self) -> bool:
        result = self._data != 0
        report_branch(self, result)
        return result

    def _get_result_type(self, other: object) -> type[TracedBool]:
        return NumPyTracedBool if _is_numpy_bool(other) else type(self)

    def __and__(self, other: Any) -> TracedBool:
        return self._get_result_type(other)(minimum(self, other))

    def __or__(self, other: Any) -> TracedBool:
        return self._get_result_type(other)(maximum(self, other))

    def __xor__(self, other: Any) -> TracedBool:
        return self._get_result_type(other).of(operator.ne, self, other)

    def __add__(self, other: Any) -> Value:
        if self._uses_numpy_logic(other):
            return self.__or__(other)
        is_ambiguous = AmbiguousTracedBool in (type(self), type(other))
        if is_ambiguous and isinstance(other, (TracedBool, bool)):
            bool(self & other)  # A branch, so that a row where both are True is checked eagerly.
        return super().__add__(other)

    def __mul__(self, other: Any) -> Value:
        return self & other if self._uses_numpy_logic(other) else super().__mul__(other)

    def __sub__(self, other: Any) -> Value:
        if self._uses_numpy_logic(other):
            raise TypeError("NumPy does not subtract Booleans. Use != or ^.")
        return super().__sub__(other)

    def _uses_numpy_logic(self, other: object) -> bool:
        """Return whether both operands are Booleans, and at least one is NumPy's."""
        if _is_numpy_bool(other):
            return True
        return _is_numpy_bool(self) and isinstance(other, (TracedBool, bool))

    __rand__, __ror__, __rxor__, __radd__, __rmul__ = __and__, __or__, __xor__, __add__, __mul__


class AmbiguousTracedBool(TracedBool):
    """A comparison with a number that NumPy may have computed, and then an `np.bool_`."""

    __slots__ = ()


class NumPyTracedBool(TracedBool):
    """A traced `np.bool_`: True + True is True, and ~True is False."""

    __slots__ = ()

    def __invert__(self) -> TracedBool:
        return self.of(operator.eq, self, 0)


def _is_numpy_bool(x: Any) -> bool:
    is_scalar_bool = getattr(x, "dtype", None) == bool and not x.ndim  # noqa: E721
    return is_scalar_bool or isinstance(x, NumPyTracedBool)
