"""Algebraic simplification and common subexpression elimination for derivative graphs.

Without them, each order of differentiation would multiply the size of the graph.
"""

from collections.abc import Hashable, Iterable, Sequence
from operator import is_
from typing import Any

from micrograd_fr.engine.errors import GradientError, build_no_derivative_error, describe_node
from micrograd_fr.engine.graph import collect_unvisited, is_stale
from micrograd_fr.engine.operation import DOMAIN_ERRORS, Operation
from micrograd_fr.engine.rules import ADD, MUL, SUB, divide, identity, power
from micrograd_fr.engine.value import Scalar, Value

from .reductions import total


class Simplifier:
    """Builds nodes on top of an existing graph, and reuses any equivalent node.

    Args:
        graph: The nodes that already exist. They are never rewritten.
    """

    def __init__(self, graph: Iterable[Value]) -> None:
        self._simplified: dict[Value, Scalar] = {node: node for node in graph}
        self._results_by_key: dict[Hashable, Scalar] = {}
        for node in self._simplified:
            op = node.operation
            # An identity node marks a distinct variable, so two of them are never merged.
            if op is not None and op.arity and op is not identity.operation:
                self._results_by_key.setdefault(_make_key(op, *node.operands), node)

    def compute_local_gradients(self, node: Value, indices: Sequence[int]) -> list[Scalar]:
        """Build the local gradients of `node` as simplified graphs.

        Args:
            node: A node that is not a leaf.
            indices: The indices of the operands to differentiate with respect to.

        Returns:
            One local gradient per index: a float if it is constant, otherwise a Value.

        Raises:
            GradientError: If `node` is stale, or has no finite derivative at its operands.
        """
        require_fresh(node)
        operands: tuple[Any, ...] = node.operands
        try:
            local_grads = node.operation.local_gradients(operands, node, indices)
            return list(map(self.simplify, local_grads))
        except DOMAIN_ERRORS:
            raise build_no_derivative_error(node, operands[indices[-1]]) from None

    def multiply(self, a: Scalar, b: Scalar) -> Scalar:
        """Return the simplified product of `a` and `b`."""
        return self._apply_operation(MUL, (a, b))

    def sum(self, terms: Sequence[Scalar]) -> Scalar:
        """Return the simplified sum of `terms`, or 0.0 if there are none."""
        if len(terms) > 2:
            return self.simplify(total(terms))
        if len(terms) == 2:
            return self._apply_operation(ADD, terms)
        return terms[0] if terms else 0.0

    def simplify(self, expression: Scalar) -> Scalar:
        """Return the simplest form of `expression`, which was built on top of the graph."""
        if not isinstance(expression, Value):
            return expression
        simplified = self._simplified
        if expression in simplified:
            return simplified[expression]
        for node in collect_unvisited([expression], simplified):
            if node.operation in (None, identity.operation):
                simplified[node] = node
            else:
                operands = [simplified[x] if isinstance(x, Value) else x for x in node.operands]
                simplified[node] = self._apply_operation(node.operation, operands, node)
        return simplified[expression]

    def _apply_operation(
        self, op: Operation, operands: Sequence[Scalar], original: Value | None = None
    ) -> Scalar:
        """Apply `op`, reusing an equivalent result, or `original` if its operands are the same."""
        result = _apply_algebraic_identity(op, *operands)
        if result is not None:
            return result
        key = _make_key(op, *operands)
        result = self._results_by_key.get(key)
        if result is not None:
            return result
        if original is not None and all(map(is_, original.operands, operands)):
            new_result: Scalar = original
        else:
            new_result = op.apply(*operands)
        self._results_by_key[key] = new_result
        if isinstance(new_result, Value):
            self._simplified[new_result] = new_result
        return new_result


def _apply_algebraic_identity(
    op: Operation, a: Scalar, b: Scalar | None = None, *_: Scalar
) -> Scalar | None:
    """Return the result if a constant 0 or 1 makes `op` trivial, as in x + 0; otherwise None."""
    if op in (ADD, MUL) and type(a) is float:
        a, b = b, a  # type: ignore[assignment]
    if type(b) is not float:
        return None
    if b == 0:
        return {ADD: a, SUB: a, MUL: 0.0, power.operation: 1.0}.get(op)
    if b == 1 and op in (MUL, divide.operation, power.operation):
        return a
    return None


def _make_key(op: Operation, a: Scalar, b: Scalar | None = None, *rest: Scalar) -> Hashable:
    """Make a key that is equal for a + b and b + a. Values hash by identity, not by data."""
    if (op is ADD or op is MUL) and hash(a) > hash(b):
        return op, b, a
    return op, a, b, *rest


def get_parent_indices(node: Value) -> list[int]:
    """Return the index in `node.operands` of each of `node.parents`."""
    return [index for index, operand in enumerate(node.operands) if isinstance(operand, Value)]


def require_fresh(node: Value) -> None:
    """Raise GradientError if a leaf operand of `node` was assigned after `node` was computed."""
    if is_stale(node):
        raise GradientError(
            f"A leaf's .data has changed since {describe_node(node)} was computed, so its "
            "derivative cannot be built as a graph. Evaluate the expression again."
        )
