"""Evaluate one real row under observation, and trace the function if that call was pure.

The observed call is an ordinary eager call, so its result is valid whatever the function does. The
traced call is made only after a call without effects, so the user's program cannot notice it.
The exception is a store of the number that was already there: see `remove_leaked_values`.
"""

from collections.abc import Sequence
from math import isclose
from typing import Any, NamedTuple

from micrograd_fr.engine.accessors import read_untraced
from micrograd_fr.engine.inputs import FloatInput, IntInput
from micrograd_fr.engine.traced_number import TracedFloat, TracedInt
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.functions.numpy_listener import NumPyListener

from .graph_conversion import build_trace
from .guard import Guard
from .ir import Trace
from .observer import Observer
from .traced_function import TracedFunction
from .tracer import CompileError, Tracer, convert_to_compile_error

STATE_CHANGE_MESSAGE = (
    "The function modifies state when it is called, as a counter, a log or a generator of random "
    "numbers does. Do that outside the function, and pass the values in as inputs."
)
_TYPE_TEST_REMEDY = "Remove any test of a number's type, such as isinstance, type or `is`."


class EvaluatedRow(NamedTuple):
    """One eager call.

    Attributes:
        inputs: The input nodes.
        outputs: The flattened outputs, with their graph.
        structure: The structure of the outputs.
        leaves: The leaves that the call created, `inputs` included.
        prediction: The model's result, if the traced call can use it instead of calling the model.
    """

    inputs: list[Value]
    outputs: list[Scalar]
    structure: Any
    leaves: list[Value]
    prediction: Any


class Recording(NamedTuple):
    """The result of `record_row`. Without a trace or a reason, another row may succeed.

    Attributes:
        row: The eager call.
        trace: The path that the row follows, or None.
        fallback_reason: Why the function cannot be traced, or "".
        is_pure: Whether the call is known to have had no effect.
        has_changed_state: Whether the call made `guard` out of date.
        guard: The state that the call could reach, as it was before the call.
    """

    row: EvaluatedRow
    trace: Trace | None = None
    fallback_reason: str = ""
    is_pure: bool = False
    has_changed_state: bool = False
    guard: Guard | None = None


class _RowListener(NumPyListener):
    """Keeps the model's result if the traced call would build the same graph."""

    guard: Guard | None = None

    def on_prediction(self, prediction: Any) -> None:
        if self.guard is None or self.has_events or self.leaves:
            return
        nodes = prediction if type(prediction) is list else [prediction]
        if set(map(type, nodes)) == {Value} and self.guard.is_current():
            self.prediction = nodes[:] if nodes is prediction else prediction  # A loss may sort it.


def evaluate_row(
    owner: object,
    function: TracedFunction,
    xs: list[float],
    ts: list[float],
    guard: Guard | None = None,
) -> EvaluatedRow:
    """Call `function` in eager mode on inputs `xs` and targets `ts`. Pass `guard` if observed."""
    inputs: list[Value]
    if getattr(function, "takes_numbers", False):
        integers = getattr(function, "integer_indices", ())
        inputs = [IntInput(x) if i in integers else FloatInput(x) for i, x in enumerate(xs)]
    else:
        inputs = list(map(Value, xs))
    with _RowListener(inputs) as listener:
        listener.guard = guard
        outputs, structure = function(owner, inputs[:], ts[:])
    return EvaluatedRow(inputs, outputs, structure, inputs + listener.leaves, listener.prediction)


def record_row(
    owner: object,
    function: TracedFunction,
    xs: list[float],
    ts: list[float],
    guard: Guard,
    should_trace: bool,
) -> Recording:
    """Do `evaluate_row`, extend `guard` with the code that runs, and trace if that is safe."""
    with Observer(guard) as observer:
        try:
            row = evaluate_row(owner, function, xs, ts, guard)
        except TypeError as error:
            if getattr(function, "takes_numbers", False) and not isinstance(error, CompileError):
                raise convert_to_compile_error(error) from error
            raise
        if not observer.is_working:
            return Recording(row)
        has_changed_state = observer.has_imported or not guard.is_current()
        reason = observer.effect or guard.fallback_reason
        if reason or has_changed_state:
            return Recording(row, fallback_reason=reason, has_changed_state=has_changed_state)
        if not should_trace:
            return Recording(row, is_pure=True)
        try:
            return Recording(row, trace_row(owner, function, row, xs, ts, observer), is_pure=True)
        except CompileError as error:
            return Recording(row, fallback_reason=str(error))
        except ArithmeticError, ValueError:  # A trace computes terms that eager mode may skip.
            return Recording(row, is_pure=True)


def trace_row(
    owner: object,
    function: TracedFunction,
    row: EvaluatedRow,
    xs: list[float],
    ts: list[float],
    observer: Observer,
    extra_arguments: Sequence[Value] = (),
) -> Trace:
    """Repeat the call of `row` with Values for its plain numbers too, or raise CompileError."""
    guard = observer.guard
    integers = getattr(function, "integer_indices", ())
    numbers: list[Value] = [
        TracedInt(x) if index in integers else TracedFloat(x) for index, x in enumerate(xs + ts)
    ]
    inputs = numbers[: len(xs)] if getattr(function, "takes_numbers", False) else row.inputs[:]
    targets = numbers[len(xs) :]
    tracer = Tracer([*inputs, *targets, *extra_arguments])
    tracer.prediction = row.prediction
    observer.on_call = tracer.on_call
    try:
        outputs, _ = tracer.run(lambda: function(owner, inputs, targets))
    finally:
        has_changed_state = not guard.is_current()
        if has_changed_state:
            guard.remove_leaked_values()
    if has_changed_state:
        raise CompileError(STATE_CHANGE_MESSAGE)
    if observer.effect or guard.fallback_reason:
        raise CompileError(observer.effect or guard.fallback_reason)
    if tracer.type_test_location and (guard.reaches_number_class or "isscalar" in guard.names):
        raise CompileError(f"{tracer.type_test_location} tests a type. {_TYPE_TEST_REMEDY}")
    if not _have_same_data(row.outputs, outputs):
        reason = "The function gives one result on plain numbers and another on Values."
        raise CompileError(f"{reason} {_TYPE_TEST_REMEDY}")
    precomputed = [x for x in guard.paths if isinstance(x, Value) and x.operation]
    return build_trace(tracer, outputs, precomputed)


def _have_same_data(expected: Sequence[Scalar], actual: Sequence[Scalar]) -> bool:
    pairs = zip(map(read_untraced, expected), map(read_untraced, actual))
    return len(expected) == len(actual) and all(
        isclose(a, b, rel_tol=1e-6, abs_tol=1e-9) or a != a or b != b for a, b in pairs
    )
