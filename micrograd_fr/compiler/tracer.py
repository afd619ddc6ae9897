"""Run a pure function on Values, record its branches, and reject any other use of their data."""

import linecache
from collections.abc import Callable, Sequence
from decimal import Decimal
from importlib import import_module
from numbers import Real
from operator import eq, ne
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from micrograd_fr._utils.diagnostics import find_user_frame, find_user_frame_in_traceback
from micrograd_fr.engine.accessors import read_untraced
from micrograd_fr.engine.graph import extend_topological_order
from micrograd_fr.engine.inputs import FloatInput
from micrograd_fr.engine.operation import OPERATIONS
from micrograd_fr.engine.rules import equal, greater, less, stop_gradient, uniform
from micrograd_fr.engine.traced_bool import AmbiguousTracedBool, NumPyTracedBool, TracedBool
from micrograd_fr.engine.traced_number import TracedNumber
from micrograd_fr.engine.tracing import depends_on
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.numpy_listener import NumPyListener

import_module("micrograd_fr.functions.selection")  # Registers "take", even if imports are lazy.

# These operations link their result to their operands while tracing, but not in eager mode.
_TRACE_ONLY_OPERATIONS = {
    *(function.operation for function in (stop_gradient, equal, greater, less, uniform)),
    OPERATIONS["take"],
}

_DATA_REMEDY = (
    "Use the Value itself: comparisons, mg.where, mg.maximum and table[x] all accept one, and "
    "x.detach() is its number without a gradient."
)
_BACKWARD_REMEDY = (
    "Return the loss instead, and get its gradient from mg.value_and_grad(f) or, for a model, "
    "from mg.mean_loss(model, X, t)."
)
GRAD_REASON = f"uses .grad, which a trace cannot update. {_BACKWARD_REMEDY}"


class CompileError(TypeError):
    """The function cannot be compiled. It may still run eagerly."""


class Tracer(NumPyListener):
    """The interception point: it receives every use that Python code makes of a Value's data.

    Args:
        arguments: The Values that represent the function's inputs and targets.

    Attributes:
        branches: For each branch, in order, the Value that decided it, and the result: a bool
            for `if`, or an int for an index.
        type_test_location: Where the function tested the type of a node that replaces a number.
    """

    builds_trace = True

    def __init__(self, arguments: Sequence[Value]) -> None:
        super().__init__(arguments)
        self.branches: list[tuple[Value, bool | int]] = []
        self.type_test_location = ""
        # Stored as well as raised, because the traced function may catch the CompileError.
        self._error_messages: list[str] = []

    def run[Result](self, function: Callable[[], Result]) -> Result:
        """Call `function`, which computes on the tracer's arguments, and return its result.

        Raises:
            CompileError: If other arguments could give another graph after the same branches.
            ArithmeticError, ValueError: If these arguments are outside the domain.
        """
        try:
            with self:
                result = function()
        except CompileError, ArithmeticError, ValueError:
            raise
        except Exception as error:
            raise convert_to_compile_error(error) from error
        if self._error_messages:
            raise CompileError(self._error_messages[0])
        return result

    def compare(self, relation: Callable[[Any, Any], Any], a: Value, b: Any) -> Any:
        """Return `relation(a, b)` as a traced Boolean, so that it is evaluated for every row."""
        if relation in (eq, ne) and isinstance(b, Value) and not self._compares_data_eagerly(a, b):
            self.reject(
                "tests two Values for equality, which eager mode would compare by identity."
            )
        if not isinstance(b, (Value, Real, Decimal, np.bool_, np.ndarray)):
            # Against None or a string, the result does not depend on a.data.
            return relation(read_untraced(a), b)
        if self.uses_numpy_comparison(a, b):
            return NumPyTracedBool.of(relation, a, b)
        has_number = isinstance(a, TracedNumber) or isinstance(b, TracedNumber)
        return (AmbiguousTracedBool if has_number else TracedBool).of(relation, a, b)

    def on_branch(self, node: Value, result: bool | int) -> None:
        """Record that the rest of the graph is valid only where `node` gives `result`."""
        self.branches.append((node, result))

    def on_read(self, node: Value) -> None:
        """Reject a read of `node.data`, unless the node depends only on the call's own leaves."""
        local_leaf_ids = set(map(id, self.leaves))
        for ancestor in extend_topological_order([node], {}):
            if ancestor.operation is None and id(ancestor) not in local_leaf_ids:
                self.reject(f"takes a Value and reads its data, or assigns it. {_DATA_REMEDY}")

    def on_backward(self) -> None:
        """Reject a call of backward()."""
        self.reject(
            f"calls backward(), whose gradients would be constants in the trace. {_BACKWARD_REMEDY}"
        )

    def on_failure(self) -> None:
        """Store a message for `run` to raise if the function catches the operation's error."""
        self._error_messages.append(
            f"{format_location(find_user_frame()[0])} fails and the error is caught. Test the "
            "operands with `if` instead."
        )

    def on_call(self, function: object, argument: object) -> None:
        """Detect a type test that would give another answer in eager mode."""
        if not (function is isinstance or function is type or function is np.isscalar):
            return
        # An argument itself answers isinstance as the number does.
        is_faithful = function is isinstance and isinstance(argument, FloatInput)
        if isinstance(argument, TracedNumber) and not is_faithful:
            self.type_test_location = format_location(find_user_frame()[0])

    def _compares_data_eagerly(self, a: Value, b: Value) -> bool:
        """Return whether eager mode would evaluate `a == b` on data rather than identity."""
        if isinstance(a, TracedBool) or isinstance(b, TracedBool):
            return True
        arguments_by_id = {id(argument): argument for argument in self.arguments}
        return any(depends_on(arguments_by_id, node, _TRACE_ONLY_OPERATIONS) for node in (a, b))

    def reject(self, reason: str) -> NoReturn:
        """Raise CompileError, with the user's current line as the subject of `reason`."""
        message = f"{format_location(find_user_frame()[0])} {reason}"
        self._error_messages.append(message)
        raise CompileError(message)


def convert_to_compile_error(error: Exception) -> CompileError:
    """Return the error for a function that raised `error` because it received Values."""
    if isinstance(error.__cause__, CompileError):
        return CompileError(*error.__cause__.args)
    return CompileError(
        f"{format_location(find_user_frame_in_traceback(error))} fails when inputs and targets are "
        f"Values, as they are during tracing ({error}). Use only the package's operations on them, "
        "such as mg.where for a mask."
    )


def format_location(frame: FrameType | None) -> str:
    """Return the frame's file, line number and source, as the subject of an error message."""
    if frame is None:
        return "The function"
    path = frame.f_code.co_filename
    source = linecache.getline(path, frame.f_lineno).strip()
    return f"{Path(path).name}, line {frame.f_lineno}, `{source}`,"
