"""The floats that a loss reads and that keep changing. Its traces read them at each call.

The extra traced call uses a copy of the loss, whose own variables hold nodes instead of the floats.
"""

from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from math import isfinite
from types import CellType, FunctionType
from typing import Any

import numpy as np

from micrograd_fr._utils.code_objects import iter_code
from micrograd_fr.engine.accessors import assign_data
from micrograd_fr.engine.traced_number import TracedFloat
from micrograd_fr.engine.value import Value

from .guard import Guard
from .ir import Trace
from .observer import Observer
from .recording import EvaluatedRow, trace_row
from .tracer import CompileError

MIN_CHANGE_COUNT = 2  # A constant gives faster code, so a variable that changes once remains one.
_MODULE_ATTRIBUTES = {"__builtins__", "__name__", "__package__"}
_COMPARISON_OPCODES = {"equal", "greater", "less"}


class Coefficients:
    """The closure variables and the globals of a loss that its traces read at each call.

    Args:
        traced_function: A TracedFunction. It has coefficients only if it has a `loss`.
    """

    def __init__(self, traced_function: Any) -> None:
        self._traced_function = traced_function
        self._loss: Any = getattr(traced_function, "loss", None)
        self._floats: dict[str, float] = {}
        self._change_counts: Counter[str] = Counter()
        self._min_change_count = MIN_CHANGE_COUNT
        self._has_saved_a_trace = self._has_failed = False
        # One node for each name, so that a later trace can reuse the program.
        self._all_nodes: dict[str, Value] = defaultdict(partial(TracedFloat, 0.0))
        self._nodes: dict[str, Value] = {}
        self._guard: Guard | None = None
        self._copy: Any = None  # `traced_function`, with the copy of the loss.
        self._global_names: set[str] = set()
        self._cells: dict[str, CellType] = {}

    def select(self) -> None:
        """Choose the variables for a new set of paths, from those that have changed."""
        if type(self._loss) is not FunctionType:
            return
        if self._nodes and not self._has_saved_a_trace:  # Attempts that fail become rare.
            self._min_change_count = 2 * max(self._change_counts.values())
        code = self._loss.__code__
        self._global_names = {name for nested in iter_code(code) for name in nested.co_names}
        self._cells = dict(zip(code.co_freevars, self._loss.__closure__ or ()))
        previous, self._floats = self._floats, self._read_floats()
        self._change_counts.update(k for k, x in self._floats.items() if previous.get(k, x) != x)
        names = [k for k in self._floats if self._change_counts[k] >= self._min_change_count]
        self._nodes = {name: self._all_nodes[name] for name in names}
        assign_data(list(self._nodes.values()), [float(self._floats[name]) for name in names])
        self._guard, self._has_saved_a_trace, self._has_failed = None, False, False

    def _read_floats(self) -> dict[str, float]:
        variables = {name: self._loss.__globals__.get(name) for name in sorted(self._global_names)}
        for name, cell in self._cells.items():
            variables[name] = None
            with suppress(ValueError):  # The cell is empty.
                variables[name] = cell.cell_contents
        return {
            k: x for k, x in variables.items() if type(x) in (float, np.float64) and isfinite(x)
        }

    def load(self) -> bool:
        """Give the traces the current floats, and return whether that is all that they need."""
        if self._guard is None or not self._guard.is_current():
            return False
        floats = self._read_floats()
        if not self._nodes.keys() <= floats.keys():
            return False
        assign_data(list(self._nodes.values()), [float(floats[name]) for name in self._nodes])
        self._has_saved_a_trace = True
        return True

    def trace(
        self, owner: object, row: EvaluatedRow, xs: list[float], ts: list[float]
    ) -> Trace | None:
        """Trace a pure `row` again with nodes for the floats, or return None if that is unsafe."""
        if not self._nodes or self._has_failed:
            return None
        guard = self._guard = self._guard or self._copy_loss(owner)
        nodes = list(self._nodes.values())
        with suppress(CompileError, ArithmeticError, ValueError), Observer(guard) as observer:
            row = row._replace(prediction=None)  # The guard must see the model's code too.
            trace = trace_row(owner, self._copy, row, xs, ts, observer, nodes)
            if not _is_tested(trace, set(range(len(xs) + len(ts), trace.input_count))):
                return trace.capture_last_inputs(nodes)
        self._guard, self._has_failed = None, True
        return None

    def _copy_loss(self, owner: object) -> Guard:
        """Create `_copy`, and return a guard that watches a float only if other code reads it."""
        loss, nodes = self._loss, self._nodes
        global_nodes = {name: node for name, node in nodes.items() if name not in self._cells}
        names = (self._global_names | _MODULE_ATTRIBUTES) - global_nodes.keys()
        namespace = {name: loss.__globals__[name] for name in names & loss.__globals__.keys()}
        closure = [CellType(nodes[name]) if name in nodes else x for name, x in self._cells.items()]
        copy = FunctionType(
            loss.__code__,
            namespace | global_nodes,
            None,
            loss.__defaults__,
            tuple(closure),
            loss.__kwdefaults__,
        )
        self._copy = self._traced_function.replace_loss(copy)
        guard = Guard(owner, self._copy.dependencies)
        for name in names:
            guard.watch_entry(dict.get, loss.__globals__, name)
        return guard


def _is_tested(trace: Trace, sources: set[int]) -> bool:
    """Return whether a comparison or a branch depends on one of the instructions in `sources`.

    A float compares differently from a node. And paths that were traced with and without nodes
    can be merged only if both kinds have the same branches.
    """
    for index in trace.computed:
        opcode, operands, _, _ = trace.instructions[index]
        if not sources.isdisjoint(operands):
            if opcode in _COMPARISON_OPCODES:
                return True
            sources.add(index)
    return any(branch.operand in sources for branch in trace.branches)
