"""Detect limitations that most small engines have. They are reported, but are not mistakes."""

from collections.abc import Collection, Iterator
from math import isfinite

from micrograd_fr.testing.guard import Guard

from .check_state import CheckState
from .comparison import MAX_STEPS, is_close, is_node, unwrap_float
from .engine_adapter import Engine
from .operation_forms import OPERATION_FORMS
from .probe_program import DEFAULT_POINT, ProbeProgram

DEEP_GRAPH_DEPTH = 3000
_OVERFLOW_INPUTS = {"tanh": (400, -400), "sigmoid": (-800, 800), "softplus": (800,)}


def iter_limitations(state: CheckState, passed: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield pairs of a key of LIMITATION_MESSAGES and its detail, using `passed` only."""
    engine = state.engine
    if engine.tracking_keyword:
        yield "untracked", engine.substitute_factory("Node(x)")
    for form in state.refused_forms:
        yield "refused", form.format_expression()
    supported_methods = {form.method for form in state.forms}
    for form in OPERATION_FORMS:
        is_expected = form.is_reflected and form.base_method in supported_methods
        if is_expected and not engine.has_method(form.method):
            yield "reflected", f"{form.method} ({form.operation})"
    if "backward" in passed:
        if "+" in passed and _exceeds_recursion_limit(engine):
            yield "depth", ""
        if "+" in passed and _compounds_on_second_pass(engine):
            yield "second pass", ""
        if any(_has_node_gradients(engine, symbol) for symbol in ("*", "+") if symbol in passed):
            yield "node gradients", ""
    for operation, inputs in _OVERFLOW_INPUTS.items():
        if operation in passed:
            for x in [x for x in inputs if _overflows(engine, operation, x)][:1]:
                yield "overflow", f"{operation}({x})"


def _exceeds_recursion_limit(engine: Engine) -> bool:
    with Guard(10 * MAX_STEPS) as guard:
        y = engine.create_leaf(1.0)
        for _ in range(DEEP_GRAPH_DEPTH):
            y = y + engine.create_leaf(1.0)
        y.backward()
    return isinstance(guard.error, RecursionError)


def _compounds_on_second_pass(engine: Engine) -> bool:
    with Guard(MAX_STEPS):
        x = engine.create_leaf(1.0)
        y = (x + engine.create_leaf(2.0)) + engine.create_leaf(3.0)
        y.backward()
        y.backward()
        grad = unwrap_float(x.grad)
        return not (is_close(grad, 1) or is_close(grad, 2))
    return False  # some classes free their graph, and reject a second pass


def _has_node_gradients(engine: Engine, symbol: str) -> bool:
    program = ProbeProgram.from_expressions(DEFAULT_POINT, f"x {symbol} w")
    with Guard(MAX_STEPS):
        nodes = program.run_forward(engine.create_leaf)
        nodes["y"].backward()
        return is_node(nodes["x"].grad)
    return False


def _overflows(engine: Engine, operation: str, x: float) -> bool:
    with Guard(MAX_STEPS) as guard:
        result = getattr(engine.create_leaf(float(x)), operation)()
        return not isfinite(unwrap_float(result.data))
    return isinstance(guard.error, ArithmeticError)
