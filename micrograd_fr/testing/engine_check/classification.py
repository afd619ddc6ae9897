"""Infer the likely mistake from the failure of a program with a single operation."""

from .check_state import CheckState, FailuresByForm, get_common_mistake, get_first_failure
from .comparison import Failure, is_close
from .counterexample_search import find_failure
from .operation_forms import OperationForm
from .probe_program import ProbeProgram


def classify_operation_failure(form: OperationForm, failure: Failure) -> str:
    """Return the key of MISTAKE_MESSAGES for an operation that fails in isolation."""
    if failure.category == "value" and form.is_reflected:
        return "swapped" if _has_swapped_operands(form, failure) else "value"
    reference = failure.program.run_reference()
    if failure.grads is None or reference is None:
        return failure.category
    actual_grads = [failure.grads[name] for name in failure.program.input_names]
    expected_grads = [reference[name].grad for name in failure.program.input_names]
    if failure.actual == 0:
        if not any(actual_grads):
            return "no rule"
        return "exponent" if "**" in form.template else "one operand"
    if is_close(failure.actual, -(failure.expected or 0.0)):
        return "sign"
    if len(actual_grads) == 2 and all(map(is_close, actual_grads, reversed(expected_grads))):
        return "crossed"
    return "formula"


def _has_swapped_operands(form: OperationForm, failure: Failure) -> bool:
    """Return whether `2 - x`, for example, returned the value of `x - 2`."""
    _, symbol, _ = form.operation.split()
    _, x = failure.program.inputs[0]
    swapped = ProbeProgram.from_expressions((x,), f"x {symbol} 2").run_reference()
    return swapped is not None and is_close(failure.actual, swapped["y"].data)


def classify_backward_failure(state: CheckState, failures: FailuresByForm) -> str:
    """Return the mistake in backward that makes every operation fail in isolation."""
    failure = get_first_failure(failures)
    if failure.grads is None:
        return failure.category
    if has_unit_gradients(failures):
        # Both contributions to x are counted, unless its gradient is set to 1 afterwards.
        square_failure = find_failure(state.engine, ["x * x"])
        is_reset = square_failure is not None and square_failure.actual == 1
        return "reset" if is_reset else "no slope"
    if not is_close(failure.grads["y"], 1):
        return "seed"
    common_mistake = get_common_mistake(failures)
    if common_mistake == "no rule":
        return "idle"
    return "sign" if common_mistake == "sign" else "order"


def has_unit_gradients(failures: FailuresByForm) -> bool:
    """Return whether every wrong gradient is 1, which is correct only for an addition."""
    return all(is_close(failure.actual, 1) for _, failure in failures.values())
