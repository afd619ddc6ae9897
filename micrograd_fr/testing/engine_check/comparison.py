"""Run a probe program on the engine under test, and compare its results with the reference."""

import re
from math import isclose, isfinite
from numbers import Real
from typing import Any, Literal, NamedTuple

from micrograd_fr.engine import Value
from micrograd_fr.testing.guard import Guard, StepLimitExceeded

from .engine_adapter import Engine
from .probe_program import NodesByName, ProbeProgram, execute_source

MAX_STEPS = 100_000  # for a program with one operation, which usually takes fewer than 100
MAX_SAFE_INPUT = 7  # beyond this, an overflow is a limitation and not a mistake

type Category = Literal["crash", "step limit", "no node", "changed", "value", "gradient"]


class Failure(NamedTuple):
    """The first difference between the engine under test and the reference on one program."""

    engine: Engine
    program: ProbeProgram
    category: Category
    backward_source: str = ""
    """The source that ran after the forward pass. It is empty if the forward pass failed."""
    node_name: str = "y"
    expected: float | None = None
    actual: object = None
    expression: str = ""
    """The source that reads `actual`, such as `x.grad`."""
    printed: str = ""
    """What printing `expression` shows."""
    error: BaseException | None = None
    grads: dict[str, object] | None = None
    """The gradients that the engine under test computed, by node name."""

    @property
    def is_in_forward(self) -> bool:
        return not self.backward_source


def is_node(obj: object) -> bool:
    return not isinstance(obj, Real) and hasattr(obj, "grad")


def unwrap_float(obj: Any) -> Any:
    """Return the float in a number, a node or an array, 0.0 for None, and otherwise `obj`."""
    if is_node(obj):
        obj = obj.data
    try:
        if getattr(obj, "size", None) == 1:
            obj = obj.item()
        return 0.0 if obj is None else float(obj)
    except TypeError, ValueError:
        return obj


def is_close(actual: object, expected: float) -> bool:
    """Compare with a tolerance that accepts a class that computes in float32."""
    return isinstance(actual, float) and isclose(actual, expected, rel_tol=1e-4, abs_tol=2e-5)


def compare_with_reference(
    engine: Engine, program: ProbeProgram, backward_source: str = ""
) -> Failure | None:
    """Return the failure of `engine` on `program`, or None if it passes or is untestable.

    `backward_source` replaces the engine's usual backward pass.
    """
    reference = program.run_reference()
    if reference is None:
        return None
    if engine.runs_backward and not backward_source:
        backward_source = engine.format_backward(program)
    failure = _run_program(engine, program, reference, backward_source)
    if failure is not None and failure.category == "crash":
        # An engine with a global tape may have crashed on the nodes of an earlier program.
        failure = _run_program(engine, program, reference, backward_source)
    return None if failure is None or _is_overflow(failure) else failure


def classify_error(error: BaseException) -> Category:
    return "step limit" if isinstance(error, StepLimitExceeded) else "crash"


def _run_program(
    engine: Engine, program: ProbeProgram, reference: dict[str, Value], backward_source: str
) -> Failure | None:
    engine.hash_order.reset()
    failure = Failure(engine, program, "crash")
    # A correct backward that follows every path needs more steps in a longer program.
    with Guard(MAX_STEPS * max(1, len(program.steps)) ** 2) as guard:
        nodes = program.run_forward(engine.create_leaf)
        forward_failure = _compare_data(failure, nodes, reference)
        if forward_failure is not None or not backward_source:
            return forward_failure
        failure = failure._replace(backward_source=backward_source)
        execute_source(backward_source, engine.create_leaf, nodes)
        return _compare_grads(failure, nodes, reference)
    assert guard.error is not None
    return failure._replace(category=classify_error(guard.error), error=guard.error)


def _compare_data(
    failure: Failure, nodes: NodesByName, reference: dict[str, Value]
) -> Failure | None:
    for name, node in nodes.items():
        expected = reference[name].data
        category: Category
        if not is_node(node):
            category, expression, result = "no node", name, node
        elif is_node(node.data):
            category, expression, result = "no node", f"{name}.data", node.data
        elif not is_close(unwrap_float(node.data), expected):
            is_operand = name in failure.program.input_names and name != "y"
            category = "changed" if is_operand else "value"
            expression, result = f"{name}.data", node.data
        else:
            continue
        return failure._replace(
            category=category,
            node_name=name,
            expected=expected,
            actual=result if category == "no node" else unwrap_float(result),
            expression=expression,
            printed=_format_result(result),
        )
    return None


def _compare_grads(
    failure: Failure, nodes: NodesByName, reference: dict[str, Value]
) -> Failure | None:
    grads = {name: unwrap_float(nodes[name].grad) for name in reference}
    for name in failure.program.input_names:
        if not is_close(grads[name], reference[name].grad):
            failure = describe_grad(failure, name, nodes[name], reference[name].grad)
            return failure._replace(grads=grads)
    return None


def describe_grad(failure: Failure, name: str, node: Any, expected: float) -> Failure:
    """Complete `failure` with the wrong gradient of `node`, whose variable is `name`."""
    has_node_grad = is_node(node.grad)
    return failure._replace(
        category="gradient",
        node_name=name,
        expected=expected,
        actual=unwrap_float(node.grad),
        expression=f"{name}.grad.data" if has_node_grad else f"{name}.grad",
        printed=_format_result(node.grad.data if has_node_grad else node.grad),
    )


def _format_result(result: object) -> str:
    """Return `str(result)` on one line, without the addresses that differ between runs."""
    return " ".join(re.sub(r" at 0x\w+", "", str(result)).split())[:60]


def _is_overflow(failure: Failure) -> bool:
    if all(abs(data) <= MAX_SAFE_INPUT for _, data in failure.program.inputs):
        return False
    is_not_finite = isinstance(failure.actual, float) and not isfinite(failure.actual)
    return is_not_finite or isinstance(failure.error, ArithmeticError)
