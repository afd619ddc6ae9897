"""Call the methods of an object under test, and record each call as a line of source."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.diagnostics import format_error_with_location
from micrograd_fr.modular.introspection import (
    MAX_STEPS,
    PROBE_STEP,
    ArraysByPath,
    AttributePath,
    format_path_expression,
    get_at_path,
    set_at_path,
)
from micrograd_fr.testing.diagnostic import Diagnostic
from micrograd_fr.testing.guard import Guard, StepLimitExceeded

from .array_comparison import describe_mismatch, describe_unusable_result
from .check_runner import CheckRunner
from .containers import find_submodules, get_combined_backward
from .numerical_gradient import DOMAIN_ERRORS
from .reproduction import Observation, Script, Statement

FORWARD_REPEAT_COUNT = 4  # calls of forward on one input, to detect randomness


@dataclass(frozen=True)
class Subject:
    """An object under test. Its methods are called only on copies.

    Attributes:
        runner: The recipient of the diagnostics.
        obj: The module, loss or network.
        variable: The name that the code of a diagnostic expects `obj` to have.
        arrays: The weights of `obj`, which that code assigns first.
    """

    runner: CheckRunner
    obj: Any
    variable: str
    arrays: ArraysByPath = field(default_factory=dict)

    def create_copy(self) -> RecordedObject:
        return RecordedObject(self)


class RecordedObject:
    """A copy of an object under test. An error in one of its methods aborts the check.

    Attributes:
        obj: The copy, which has the same name in the recorded source.
    """

    def __init__(self, subject: Subject) -> None:
        self.obj = copy.deepcopy(subject.obj)
        self._runner = subject.runner
        self._variables: dict[str, Array] = {}
        lines = ["import copy", "import numpy as np", f"obj = copy.deepcopy({subject.variable})"]
        if find_submodules(self.obj):
            lines.insert(2, "from micrograd_fr.modular.checks.containers import adapt_container")
            lines.append("obj = adapt_container(obj)")
        self._statements = [Statement(line) for line in lines]
        for path, array in subject.arrays.items():
            self._record_assignment(path, array)

    def call_method(self, method: str, **arguments: Any) -> Observation:
        """Call `method` on copies of `arguments`, in order, and return a copy of its result."""
        combined_backward = get_combined_backward(self.obj)
        if combined_backward is not None and method.startswith("backward_"):
            method = combined_backward.name
            arguments = {name: arguments[name] for name in combined_backward.arguments}
        originals = {name: np.array(argument) for name, argument in arguments.items()}
        for name, array in originals.items():
            if name not in self._variables or not np.array_equal(self._variables[name], array):
                self._statements.append(Statement(f"{name} = ", array))
        self._statements.append(Statement(f"result = obj.{method}({', '.join(arguments)})"))

        copies = copy.deepcopy(arguments)
        with Guard(MAX_STEPS) as guard:
            result = getattr(self.obj, method)(*copies.values())
        if guard.error is not None:
            self._abort_on_error(method, guard.error)
        for name, original in originals.items():
            self._variables[name] = np.array(copies[name])
            if not np.array_equal(original, copies[name]):
                diagnostic = describe_mismatch(method, "in place", name, original, copies[name])
                self._runner.add_diagnostic(diagnostic, self._observe(copies[name], name))
        return self._observe(result.copy() if isinstance(result, np.ndarray) else result, "result")

    def run_forward(self, **arguments: Array) -> Observation:
        """Return the output of forward. Abort unless it is numeric, finite and deterministic."""
        observation = self.call_method("forward", **arguments)
        diagnostic = describe_unusable_result("forward", "output", observation.value)
        if diagnostic is not None:
            self._runner.abort_check(diagnostic, observation)
        output = np.array(observation.value)
        for _ in range(FORWARD_REPEAT_COUNT - 1):
            if not np.array_equal(output, self.call_method("forward", **arguments).value):
                self._runner.abort_check(Diagnostic("forward", "random"))
        return observation._replace(value=output)

    def make_forward_function(
        self, varied: str | AttributePath, **arguments: Array
    ) -> Callable[[Array], Any]:
        """Return forward as a function of one argument or one parameter, for finite differences.

        The function raises one of DOMAIN_ERRORS where forward does. Any other error aborts the
        check. Only the call that raises such an error is recorded.
        """

        def run_forward(array: Array) -> Any:
            if isinstance(varied, str):
                arguments[varied] = array
            else:
                set_at_path(self.obj, varied, array)
            with Guard(MAX_STEPS) as guard:
                return self.obj.forward(*[argument.copy() for argument in arguments.values()])
            if isinstance(guard.error, DOMAIN_ERRORS):
                raise guard.error
            if not isinstance(varied, str):
                self._record_assignment(varied, array)
            return self.call_method("forward", **arguments).value

        return run_forward

    def read_array(self, path: AttributePath) -> Observation:
        """Return a copy of the array or the number at `path`."""
        array = np.array(get_at_path(self.obj, path), dtype=float)
        return self._observe(array, f"obj.{format_path_expression(self.obj, path)}")

    def measure_applied_gradients(
        self, parameters: ArraysByPath
    ) -> dict[AttributePath, Observation]:
        """Measure the gradients that update_parameters applies, by a step from zero weights."""
        for path, array in parameters.items():
            set_at_path(self.obj, path, np.zeros_like(array))
            self._record_assignment(path, np.zeros_like(array))
        self.call_method("update_parameters", gradient_step=PROBE_STEP)
        weights = {path: self.read_array(path) for path in parameters}
        return {
            path: self._observe(item.value / -PROBE_STEP, f"{item.expression} / -gradient_step")
            for path, item in weights.items()
        }

    def _observe(self, value: object, expression: str) -> Observation:
        return Observation(value, tuple(self._statements), expression)

    def _record_assignment(self, path: AttributePath, array: Array) -> None:
        target = f"obj.{format_path_expression(self.obj, path)}"
        is_array = isinstance(get_at_path(self.obj, path), np.ndarray)
        self._statements.append(Statement(f"{target}{'[...]' if is_array else ''} = ", array))

    def _abort_on_error(self, method: str, error: BaseException) -> None:
        if method == "forward" and isinstance(error, Exception):
            self._runner.is_outside_domain = True
        category = "step limit" if isinstance(error, StepLimitExceeded) else "exception"
        detail = format_error_with_location(error, self._runner.lang)
        script = Script(tuple(self._statements))
        self._runner.abort_check(Diagnostic(method, category, detail=detail, counterexample=script))
