"""The elementwise opcodes, one per unary or binary operation, and their derivative rules."""

from functools import cache
from importlib import import_module
from typing import NamedTuple

from micrograd_fr.engine.operation import OPERATIONS, Operation
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.functions.simplify import Simplifier

import_module("micrograd_fr.engine.rules")  # Fills OPERATIONS, even if imports are lazy.
import_module("micrograd_fr.engine.value")

# x ** 2 and x ** 3 have their own opcodes, because a general power is about 20 times slower.
EXPONENT_BY_OPCODE = {"**2": 2.0, "**3": 3.0}
# Sorted, because cached kernels contain the opcode numbers, and import order can vary.
ELEMENTWISE_OPCODES = [
    *sorted(name for name, op in OPERATIONS.items() if op.arity and not op.decomposition),
    *EXPONENT_BY_OPCODE,
]
OPCODE_NUMBERS = {opcode: number for number, opcode in enumerate(ELEMENTWISE_OPCODES)}


class RuleGraph(NamedTuple):
    """An operation applied to sample operands. Back ends replay this graph on their own types.

    Attributes:
        operands: One leaf per operand.
        result: The node that the operation returns.
        local_grads: For each operand, a constant or a graph over `operands` and `result`.
    """

    operands: list[Value]
    result: Value
    local_grads: list[Scalar]


def get_operation(opcode: str) -> Operation:
    """Return the engine operation that defines an elementwise `opcode`."""
    return OPERATIONS["**" if opcode in EXPONENT_BY_OPCODE else opcode]


@cache
def build_rule_graph(opcode: str) -> RuleGraph:
    """Return the graph of the result and the local gradients of an elementwise `opcode`."""
    operation = get_operation(opcode)
    for sample in (0.5, 1.5):  # Every operation's domain contains one of these.
        operands = [Value(sample), EXPONENT_BY_OPCODE.get(opcode, Value(0.25))][: operation.arity]
        try:
            result = operation.apply(*operands)
            break
        except ValueError:
            continue
    local_grads = operation.local_gradients(operands, result, range(len(result.parents)))
    simplifier = Simplifier([*result.parents, result])
    return RuleGraph(list(result.parents), result, list(map(simplifier.simplify, local_grads)))


@cache
def get_constant_grad_mask(opcode: str) -> tuple[bool, ...]:
    """Return, for each operand of `opcode`, whether its local gradient is a constant."""
    return tuple(not isinstance(grad, Value) for grad in build_rule_graph(opcode).local_grads)


@cache
def get_nonzero_grad_mask(opcode: str) -> tuple[bool, ...]:
    """Return, for each operand of `opcode`, whether its local gradient can be nonzero."""
    local_grads = build_rule_graph(opcode).local_grads
    return tuple(isinstance(grad, Value) or grad != 0 for grad in local_grads)
