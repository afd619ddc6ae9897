"""Short programs that run both on the class under test and on the reference engine."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any, Self

from micrograd_fr.engine import Value, topological_order
from micrograd_fr.engine.accessors import read_data

DEFAULT_POINT = (1.5, 0.7)
# The operands of each step, in the smallest graphs where an intermediate node is used twice.
DIAMONDS = (
    [("x", "w"), ("u1", "u1")],
    [("x", "w"), ("u1", "w"), ("u1", "u2")],
    [("x", "w"), ("u1", "w"), ("u2", "u1")],
)

# Outside these bounds, a correct engine may differ from the reference by convention or rounding.
MIN_SINGULARITY_DISTANCE = 0.05
MAX_MAGNITUDE = 100
MAX_SINGLE_STEP_MAGNITUDE = 1e7

CACHE_SIZE = 4096

type NodeFactory = Callable[[float], Any]
type NodesByName = dict[str, Any]


@dataclass(frozen=True)
class ProbeProgram:
    """Straight-line code with inputs x and w, intermediate results u1, u2, ... and output y.

    Attributes:
        inputs: The name and the data of each leaf.
        steps: The name and the expression of each other node. In an expression, `Node` stands
            for the factory of the engine that runs the program.
    """

    inputs: tuple[tuple[str, float], ...]
    steps: tuple[tuple[str, str], ...]

    @classmethod
    def from_expressions(cls, point: tuple[float, ...], *expressions: str) -> Self:
        """Build a program, omitting the inputs and steps that the last expression does not use."""
        step_names = [f"u{number}" for number in range(1, len(expressions))] + ["y"]
        steps = list(zip(step_names, expressions))
        used_names = {"y"}
        for name, expression in reversed(steps):
            if name in used_names:
                used_names.update(re.findall(r"\w+", expression))
        return cls(
            tuple((name, data) for name, data in zip("xw", point) if name in used_names),
            tuple((name, expression) for name, expression in steps if name in used_names),
        )

    @property
    def input_names(self) -> list[str]:
        return [name for name, _ in self.inputs]

    @property
    def step_names(self) -> list[str]:
        return [name for name, _ in self.steps]

    def format_statements(self) -> dict[str, str]:
        """Return the source that creates each node, by name."""
        statements = {name: f"{name} = Node({data!r})" for name, data in self.inputs}
        for name, expression in self.steps:
            if "=" in expression:
                operand, assignment = expression.split(maxsplit=1)
                statements[name] = f"{name} = {operand}\n{name} {assignment}"
            else:
                statements[name] = f"{name} = {expression}"
        return statements

    def run_forward(self, factory: NodeFactory) -> NodesByName:
        """Return the nodes by name, up to and including the first result that is not a node."""
        nodes: NodesByName = {}
        for name, statement in self.format_statements().items():
            execute_source(statement, factory, nodes)
            if not hasattr(nodes[name], "grad"):
                break
        return nodes

    def run_reference(self) -> dict[str, Value] | None:
        """Return the reference nodes after backward, or None if the program is ill-conditioned.

        The result is cached, so the caller must not modify it.
        """
        return _run_reference(self)


def execute_source(source: str, factory: NodeFactory, nodes: NodesByName) -> None:
    """Run `source`, with `nodes` as its variables and `factory` as `Node`."""
    exec(_compile_source(source), {"Node": factory}, nodes)


@lru_cache(CACHE_SIZE)
def _compile_source(source: str) -> CodeType:
    return compile(source, "<expression>", "exec")


@lru_cache(CACHE_SIZE)
def _run_reference(program: ProbeProgram) -> dict[str, Value] | None:
    try:
        nodes = program.run_forward(Value)
        nodes["y"].backward()
    except ArithmeticError, ValueError:
        return None
    max_magnitude = MAX_MAGNITUDE if len(program.steps) > 1 else MAX_SINGLE_STEP_MAGNITUDE
    for node in topological_order(nodes["y"]):
        if _is_near_singularity(node):
            return None
        if not all(abs(x) < max_magnitude for x in (node.data, node.grad, *node.local_grads)):
            return None
    return nodes


def _is_near_singularity(node: Value) -> bool:
    """Return whether an operand of `node` is near a kink or a pole of its operation."""
    operands = [read_data(operand) for operand in node.operands]
    if node.op == "/":
        return abs(operands[1]) < MIN_SINGULARITY_DISTANCE
    if node.op == "tan":
        return abs(node.data) > 1 / MIN_SINGULARITY_DISTANCE
    is_singular_power = node.op == "**" and operands[1] not in (2, 3)
    if is_singular_power or node.op in ("relu", "abs", "sqrt", "log"):
        return abs(operands[0]) < MIN_SINGULARITY_DISTANCE
    return False
