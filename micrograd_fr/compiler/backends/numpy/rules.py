"""The elementwise opcodes on NumPy arrays. Local gradients are replayed from the engine's rules."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.compiler.opcodes import build_rule_graph, get_operation
from micrograd_fr.engine.graph import extend_topological_order
from micrograd_fr.engine.operation import Operation
from micrograd_fr.engine.rules import SPLITMIX_ROUNDS
from micrograd_fr.engine.value import Value

type ArrayFunction = Callable[..., Any]


def _sech2(x: Array) -> Array:
    decay = np.exp(-2.0 * np.abs(x))
    return 4.0 * decay / np.square(1.0 + decay)


def _sigmoid(x: Array) -> Array:
    return np.exp(np.minimum(x, 0.0)) / (1.0 + np.exp(-np.abs(x)))


def _require(x: Array, valid: Array) -> Array:
    if not valid.all():
        raise ValueError(f"Trace guard failed: `valid` is 0 in {np.sum(valid == 0)} elements.")
    return x


def _uniform(key: Array, counter: Array) -> Array:
    bits = (key + counter).astype(np.uint64)
    for factor, shift in SPLITMIX_ROUNDS:
        bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(shift)
    return (bits >> np.uint64(12)) / 2.0**52


# Opcodes that have no NumPy ufunc. An unlisted one calls Operation.evaluate on each element.
_ARRAY_FUNCTIONS: dict[str, ArrayFunction] = {
    "identity": lambda x: x,
    "stop_gradient": lambda x: x,
    "require": _require,
    "uniform": _uniform,
    "complement": lambda p, exact: exact,
    "sech2": _sech2,
    "sigmoid": _sigmoid,
    "softplus": lambda x: np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x))),
    "relu": lambda x: np.maximum(x, 0.0),
    "leaky_relu": lambda x, leak: np.maximum(x, 0.0) + leak * np.minimum(x, 0.0),
    "step": lambda x: (x > 0).astype(float),
    "equal": lambda a, b: np.equal(a, b).astype(float),
    "greater": lambda a, b: np.greater(a, b).astype(float),
    "less": lambda a, b: np.less(a, b).astype(float),
    "above": lambda a, b: 0.5 * np.add(a > b, a >= b, dtype=float),
    "gate": lambda x, is_active: np.where(is_active, x, 0.0),
    "**2": np.square,
    "**3": lambda x: x * x * x,
}


def _vectorize_operation(operation: Operation) -> ArrayFunction:
    if hasattr(np, operation.numpy_name):
        ufunc: np.ufunc = getattr(np, operation.numpy_name)
        return ufunc
    if operation.name in _ARRAY_FUNCTIONS:
        return _ARRAY_FUNCTIONS[operation.name]
    return np.vectorize(operation.evaluate, otypes=[float])


@cache
def build_forward_function(opcode: str) -> ArrayFunction:
    """Return a function `f(*operands, out)` that writes the result of `opcode` to `out`."""
    function = _ARRAY_FUNCTIONS.get(opcode) or _vectorize_operation(get_operation(opcode))
    if isinstance(function, np.ufunc):
        return function
    return lambda *operands, out: np.copyto(out, function(*operands))


@cache
def build_local_grad(opcode: str, position: int) -> Callable[[list[Array]], Array] | float:
    """Translate one local gradient of an opcode to NumPy.

    Args:
        opcode: An elementwise opcode.
        position: The index of the operand.

    Returns:
        A float if the local gradient is constant. Otherwise, a function of the list
        `[*operands, result]`, to which it appends its intermediate arrays.
    """
    rule = build_rule_graph(opcode)
    local_grad = rule.local_grads[position]
    if not isinstance(local_grad, Value):
        return float(local_grad)
    arguments = [*rule.operands, rule.result]
    nodes = list(extend_topological_order([local_grad], dict.fromkeys(arguments)))
    index_by_node = {node: index for index, node in enumerate(nodes)}
    # In each list of operands, an int is an index into `arrays` and a float is a constant.
    calls = [
        (
            _vectorize_operation(node.operation),
            [index_by_node[x] if isinstance(x, Value) else x for x in node.operands],
        )
        for node in nodes[len(arguments) :]
    ]
    result_index = index_by_node[local_grad]

    def compute_local_grad(arrays: list[Array]) -> Array:
        for function, operands in calls:
            arrays.append(function(*[arrays[x] if type(x) is int else x for x in operands]))
        return arrays[result_index]

    return compute_local_grad
