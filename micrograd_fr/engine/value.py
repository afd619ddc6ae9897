"""A number that records how it was computed, and propagates gradients back through that graph.

Each operation creates a new Value, a node of the graph. The node stores its parents, and its
derivative with respect to each of them: its local gradients. backward() sorts the nodes in
topological order, then applies the chain rule along each edge.
"""

import operator
from collections.abc import Sequence
from math import isfinite
from typing import Any, NoReturn

from . import pickling, rules, tracing
from .coercion import as_constant, as_float, numpy_hooks
from .finite_check import FiniteCheck
from .operation import Operation
from .rules import ADD, MUL, NEG, SUB
from .tracing import Relation, listeners
lazy from .multi_output import Calls, LazyEdges

type Scalar = Value | float

_allocate = object.__new__


class Value:
    """One float, with the operation, parents and local gradients that produced it.

    Args:
        data: Any real number. It is stored as a float.
        label: The name shown in drawings and formulas.

    Raises:
        TypeError: If `data` is not a real number.
        ValueError: If `data` is NaN.

    >>> x = Value(3.0)
    >>> y = x * x + 1
    >>> y.backward()
    >>> y.data, x.grad
    (10.0, 6.0)
    """

    __slots__ = (
        "_a",
        "_b",
        "_da",
        "_data",
        "_db",
        "_grad",
        "_label",
        "_op",
        "_origin",
        "_variadic",
        "_visit",
        "_was_assigned",
    )

    _data: float  # the number
    _grad: float  # the derivative of the final result with respect to this number
    _op: Operation | None  # the operation that produced it; None for a leaf (an input or a weight)
    _a: Any  # the first operand: a Value, or a plain number
    _da: float | None  # the local gradient ∂self/∂a; None unless _a is a Value
    _b: Any  # the second operand, if there is one
    _db: float | None  # the local gradient ∂self/∂b; None unless _b is a Value
    _variadic: Variadic | None  # replaces those four when there are many operands, as in dot
    _visit: object  # the token of the last backward pass that visited this node
    _origin: Any  # set only by modules, for drawings: see origin.py
    _was_assigned: bool  # set only by an assignment to .data: it tells a weight from a constant
    _grad_view: Any = None  # set only for a weight in an array: see finite_check.py

    def __init__(self, data: float, label: str = "") -> None:
        self._grad = 0.0
        self._op = self._a = self._da = self._b = self._db = self._variadic = self._visit = None
        if label != "":
            self.label = label
        if listeners:  # for mg.grad and the compiler: skip this on a first reading
            self._init_observed(data)
        elif type(data) is float and data == data:  # NaN is not equal to itself
            self._data = data
        else:
            self._data = as_float(data)

    # 1. Forward. An operator creates a node, and stores each operand with its local gradient.

    def __mul__(self, other: Scalar) -> Value:
        node = _allocate(Value)  # skips __init__, which is for leaves
        if isinstance(other, Value):
            b: Any = other._data
            node._b, node._db = other, self._data  # ∂(a·b)/∂b = a
        else:
            b = as_constant(other)
            if b is None:
                return NotImplemented  # an array, which then multiplies elementwise
            node._b, node._db = b, None  # a plain number needs no gradient
        node._a, node._da = self, b  # ∂(a·b)/∂a = b
        node._op, node._data = MUL, self._data * b
        node._grad = 0.0
        node._variadic = node._visit = None
        return node

    def __add__(self, other: Scalar) -> Value:
        node = _allocate(Value)
        if isinstance(other, Value):
            b: Any = other._data
            node._b, node._db = other, 1.0
        else:
            b = as_constant(other)
            if b is None:
                return NotImplemented
            node._b, node._db = b, None
        node._a, node._da = self, 1.0
        node._op, node._data = ADD, self._data + b
        node._grad = 0.0
        node._variadic = node._visit = None
        return node

    # 2. Backward: sort the nodes, then apply the chain rule from the last one to the first.

    def backward(self) -> None:
        """Add ∂self/∂leaf to the `.grad` of every leaf, and set that of every other ancestor.

        Raises:
            GradientError: If a gradient would be infinite or NaN. No leaf changes in that case.
        """
        calls: Calls = {}  # large layers, differentiated whole: skip this on a first reading
        order, leaves = self._topological_sort(calls)
        with FiniteCheck(self, leaves, calls):
            self._backpropagate(order)

    def _topological_sort(self, calls: Calls) -> tuple[list[Value], list[Value]]:
        """Return the computed nodes in topological order (parents first), and the leaves.

        This is a depth-first search: visit each unvisited parent of a node, then list the node.
        Python limits recursion to a depth of 1,000, so the search keeps its own stack.
        """
        visited = object()  # a new token for each pass, so that old marks need no reset
        expanded = object()  # marks a variadic node whose parents are on the stack
        order: list[Value] = []
        leaves: list[Value] = []
        stack: list[Value] = []
        node = self
        while True:
            if node._da is not None and node._a._visit is not visited:  # _a is an unvisited Value
                stack.append(node)
                node = node._a
                continue
            if node._db is not None and node._b._visit is not visited:
                stack.append(node)
                node = node._b
                continue
            if node._visit is visited:
                pass
            elif node._op is None:  # a leaf
                node._visit = visited
                leaves.append(node)
            elif node._variadic is None or node._visit is expanded:  # all its parents are visited
                node._visit = visited
                node._grad = 0.0  # only leaves keep their gradient from one pass to the next
                order.append(node)
            else:
                node._visit = expanded
                node._push_parents(visited, stack, leaves, calls)
            if not stack:
                return order, leaves
            node = stack.pop()

    def _backpropagate(self, order: list[Value]) -> None:
        """Apply the chain rule: each node adds its gradient × the local gradient to each parent.

        In reverse topological order, a node comes after all the nodes that use it, so its gradient
        is complete by then. A parent that is used twice receives two contributions: hence +=.
        """
        self._grad += 1.0  # ∂self/∂self. The sort has set it to 0, unless self is a leaf.
        for node in reversed(order):
            grad = node._grad
            if node._da is not None:
                node._a._grad += grad * node._da
            if node._db is not None:
                node._b._grad += grad * node._db
            elif node._variadic is not None:  # the same, for many parents
                parents, local_grads, _ = node._variadic
                if grad != 0 or not isfinite(sum(local_grads)):  # else every contribution is 0
                    for parent, local_grad in zip(parents, local_grads):
                        parent._grad += grad * local_grad

    # That is all of backpropagation. The rest of this class adds operations and conveniences.

    def _init_observed(self, data: Any) -> None:
        """Finish `__init__` during a call in which nodes may replace the user's numbers."""
        if isinstance(data, Value) and type(self) is Value and tracing.is_argument_dependent(data):
            self._data = data._data  # the user wraps a number, so the result still depends on it
            self._op, self._a, self._da = rules.identity.operation, data, 1.0
        else:
            self._data = as_float(data)
            tracing.report_leaf(self)

    def _push_parents(
        self, visited: object, stack: list[Value], leaves: list[Value], calls: Calls
    ) -> None:
        """Push this variadic node and its unvisited parents. Leaves are listed at once."""
        edges: Any = self._variadic
        if type(edges) is not tuple:
            edges.push_call(self, visited, stack, calls)
            return
        stack.append(self)
        for parent in edges[0]:
            if parent._visit is visited:
                continue
            if parent._op is None:
                parent._visit = visited
                leaves.append(parent)
            else:
                stack.append(parent)

    def _make_node(
        self,
        op: Operation,
        data: float,
        a: Any,
        da: float | None,
        b: Any,
        db: float | None,
        variadic: Variadic | None = None,
    ) -> Value:
        """Create the node of any operation. * and + inline this, which saves them a call."""
        node = _allocate(Value)
        node._data = data
        node._grad = 0.0
        node._op = op
        node._a = a
        node._da = da
        node._b = b
        node._db = db
        node._variadic = variadic
        node._visit = None
        return node

    def __sub__(self, other: Scalar) -> Value:
        if isinstance(other, Value):
            return self._make_node(SUB, self._data - other._data, self, 1.0, other, -1.0)
        constant = as_constant(other)
        if constant is None:
            return NotImplemented
        return self._make_node(SUB, self._data - constant, self, 1.0, constant, None)

    def __rsub__(self, other: float) -> Value:  # Python calls this for 1 - x
        constant = as_constant(other)
        if constant is None:
            return NotImplemented
        return self._make_node(SUB, constant - self._data, constant, None, self, -1.0)

    def __neg__(self) -> Value:
        return self._make_node(NEG, -self._data, self, -1.0, None, None)

    def __pos__(self) -> Value:
        return self

    __radd__, __rmul__ = __add__, __mul__  # 2 * x is recorded as x * 2
    __truediv__, __rtruediv__ = rules.divide, rules.reflect_operands(rules.divide)
    __pow__, __rpow__ = rules.power, rules.reflect_operands(rules.power)
    __mod__, __rmod__ = rules.remainder, rules.reflect_operands(rules.remainder)
    __floordiv__, __rfloordiv__ = rules.quotient, rules.reflect_operands(rules.quotient)
    __abs__ = rules.absolute

    # x.tanh() is rules.tanh(x). @unary computes the result and the local gradient, then the node.
    exp, exp2, expm1, sqrt = rules.exp, rules.exp2, rules.expm1, rules.sqrt
    log, log2, log10, log1p = rules.log, rules.log2, rules.log10, rules.log1p
    sin, cos, tan = rules.sin, rules.cos, rules.tan
    asin, acos, atan = rules.asin, rules.acos, rules.atan
    sinh, cosh, tanh = rules.sinh, rules.cosh, rules.tanh
    asinh, acosh, atanh = rules.asinh, rules.acosh, rules.atanh
    sigmoid, softplus, erf, gelu = rules.sigmoid, rules.softplus, rules.erf, rules.gelu
    relu, leaky_relu = rules.relu, rules.leaky_relu

    def detach(self) -> Value:
        """Return a Value with the same data, through which no gradient flows back."""
        # A trace must keep the edge, to compute the data again for other inputs.
        return rules.stop_gradient(self) if tracing.is_tracing() else Value(self._data)

    # The public view of a node. Code outside this directory uses these, and never the slots.

    @property
    def data(self) -> float:
        """The number. Only a leaf's can be assigned."""
        if listeners:
            tracing.report_read(self)
        return self._data

    @data.setter
    def data(self, number: float) -> None:
        if self._op is not None:
            raise AttributeError(
                f"This Value is the result of {self.op!r}, so its .data cannot be assigned. "
                "Assign to a leaf, then evaluate the expression again."
            )
        if listeners:
            tracing.report_read(self)
        self._data = number if type(number) is float and number == number else as_float(number)
        self._was_assigned = True

    @property
    def grad(self) -> float:
        """The derivative of the final result with respect to this number."""
        return self._grad

    @grad.setter
    def grad(self, number: float) -> None:
        self._grad = number

    @property
    def label(self) -> str:
        """The name shown in drawings and formulas."""
        return getattr(self, "_label", "")

    @label.setter
    def label(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(
                f"label must be a string, got {text!r}. Write Value(number, label='x')."
            )
        self._label = text

    operation = property(operator.attrgetter("_op"), doc="The Operation; None for a leaf.")

    @property
    def op(self) -> str:
        """The name of the operation that produced this Value; empty for a leaf."""
        return "" if self._op is None else self._op.name

    @property
    def operands(self) -> tuple[Scalar, ...]:
        """The operands, in order, plain numbers included."""
        if self._variadic is not None:
            return self._variadic[2]
        if self._b is None:
            return () if self._a is None else (self._a,)
        return self._a, self._b

    @property
    def parents(self) -> tuple[Value, ...]:
        """The operands that are Values."""
        if self._variadic is not None:
            return self._variadic[0]
        if self._db is None:
            return () if self._da is None else (self._a,)
        return (self._b,) if self._da is None else (self._a, self._b)

    @property
    def local_grads(self) -> tuple[float, ...]:
        """The local gradient for each parent; NaN where it does not exist."""
        if listeners:
            tracing.report_read(self)
        return tuple(self._get_local_grads())

    def _get_local_grads(self) -> Sequence[float]:
        if self._variadic is not None:
            return self._variadic[1]
        return [local_grad for local_grad in (self._da, self._db) if local_grad is not None]

    def _has_gradient(self) -> bool:
        return self._visit is not None or bool(self.grad)

    def item(self) -> float:
        """Return `.data`, as in PyTorch."""
        return self.data

    # Comparisons use the data, except that two Values are equal only if they are the same node,
    # so that `in` and `remove` work on lists of parameters. tracing.py has the one exception.

    def _compare(self, relation: Relation, other: Any) -> Any:
        if getattr(other, "ndim", 0):
            return NotImplemented
        listener = tracing.get_comparison_listener() if listeners else None
        if listener is not None:
            return listener.compare(relation, self, other)
        return relation(self._data, other._data if isinstance(other, Value) else other)

    def __lt__(self, other: Scalar) -> Any:
        return self._compare(operator.lt, other)

    def __le__(self, other: Scalar) -> Any:
        return self._compare(operator.le, other)

    def __gt__(self, other: Scalar) -> Any:
        return self._compare(operator.gt, other)

    def __ge__(self, other: Scalar) -> Any:
        return self._compare(operator.ge, other)

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Value) and not tracing.compares_by_data(self, other):
            return self is other
        return self._compare(operator.eq, other)

    def __ne__(self, other: object) -> Any:
        if isinstance(other, Value) and not tracing.compares_by_data(self, other):
            return self is not other
        return self._compare(operator.ne, other)

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __divmod__(self, other: Scalar) -> tuple[Value, Value]:
        return self // other, self % other

    def __float__(self) -> NoReturn:
        raise TypeError(
            "Converting a Value to a float would drop its gradient. Use the package's functions "
            "(mg.exp(v), not math.exp(v)), and keep Values in an array made by np.zeros_like(p) "
            "or np.zeros(n, dtype=object). v.data is the number alone, without its gradient."
        )

    def __round__(self, digits: int | None = None) -> NoReturn:
        raise TypeError("round would drop the gradient. Write round(v.data), or np.round(v).")

    def __index__(self) -> int:
        if self._data % 1 or not tracing.is_argument_dependent(self):
            raise TypeError(
                "A Value can be an index or a count only if it is a whole number that comes from "
                "an input or a target. Write mg.take(table, v) for table[v], or int(v.data) for "
                "the number alone."
            )
        tracing.report_branch(self, int(self._data))
        return int(self._data)

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"{type(self).__name__}(data={self.data!r}, grad={self.grad!r}{label})"

    __reduce__ = pickling.reduce_value  # for pickle and deepcopy

    # For users of micrograd.

    @property
    def _prev(self) -> NoReturn:
        raise AttributeError(
            "A Value has no _prev or _backward. Its parents are in .parents, and the local "
            "gradients that backward multiplies by are in .local_grads."
        )

    _backward = _children = _prev

    # NumPy dispatches to these two hooks, or looks for a method named like its function.

    def __array_ufunc__(self, *call: Any, **options: Any) -> Any:
        return numpy_hooks.ufunc(*call, **options)

    def __array_function__(self, *call: Any) -> Any:
        return numpy_hooks.function(*call)

    arcsin, arccos, arctan, arcsinh, arccosh, arctanh = asin, acos, atan, asinh, acosh, atanh
    arctan2, hypot, conjugate = rules.atan2, rules.hypot, __pos__


# The parents, the local gradient for each, and all the operands, plain numbers included.
type Variadic = tuple[tuple[Value, ...], Sequence[float], tuple[Any, ...]] | LazyEdges
