"""Check the methods that train a module: accumulating, applying and resetting its gradient."""

import re
from dataclasses import replace

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.modular.introspection import (
    PROBE_STEP,
    ArraysByPath,
    AttributePath,
    collect_arrays,
    format_path_expression,
    format_path_key,
)
from micrograd_fr.testing.diagnostic import Diagnostic

from .array_comparison import describe_mismatch, find_scale_factor, is_close
from .containers import has_own_interface
from .diagnosis import diagnose_gradient
from .numerical_gradient import NumericalGradient
from .parameter_discovery import get_layout_key, select_changed_arrays
from .recorded_object import RecordedObject, Subject
from .reproduction import Observation

ACCUMULATE = "backward_update_gradient"
UPDATE = "update_parameters"
ZERO_GRAD = "zero_grad"
TRAINING_METHODS = (ACCUMULATE, UPDATE, ZERO_GRAD)

type _Calls = tuple[str, ...]
type _Gradients = dict[_Calls, Observation]

# The gradient must be g, 2g and g after these sequences of calls.
_ONE_PASS = (ZERO_GRAD, ACCUMULATE)
_TWO_PASSES = (ZERO_GRAD, ACCUMULATE, ACCUMULATE)
_PASS_AFTER_RESET = (ZERO_GRAD, ACCUMULATE, ZERO_GRAD, ACCUMULATE)
_SEQUENCES: tuple[_Calls, ...] = (_ONE_PASS, _TWO_PASSES, _PASS_AFTER_RESET)


def list_training_methods(module: object) -> list[str]:
    """Return the training methods that a module with parameters must have."""
    is_optional = has_own_interface(module)
    return [name for name in TRAINING_METHODS if hasattr(module, name) or not is_optional]


class TrainingCheck:
    """The check of TRAINING_METHODS for one module, batch and delta.

    Args:
        subject: The module.
        X: The batch.
        delta: The gradient of the output.
        numerical: The expected gradient of each parameter.
    """

    def __init__(
        self,
        subject: Subject,
        X: Array,
        delta: Array,
        numerical: dict[AttributePath, NumericalGradient],
    ) -> None:
        self.subject = subject
        self.runner = subject.runner
        self.X = X
        self.delta = delta
        self.numerical = numerical
        self.parameters = {path: gradient.point for path, gradient in numerical.items()}
        self.methods = list_training_methods(subject.obj)

    def run(self) -> None:
        """Add the diagnostics to the runner, and mark the methods that could be judged."""
        passes = {calls: self._run_calls(calls, self.delta) for calls in _SEQUENCES}
        stored = collect_arrays(passes[_ONE_PASS].obj)
        other_pass = self._run_calls(_ONE_PASS, 2 * self.delta + 1)
        candidates = select_changed_arrays(stored, collect_arrays(other_pass.obj))
        gradient_paths = self._find_stored_gradients(stored, candidates)

        applied: dict[_Calls, dict[AttributePath, Observation]] = {}
        has_valid_shapes = all(
            _get_squeezed_shape(stored[gradient_path]) == _get_squeezed_shape(self.parameters[path])
            for path, gradient_path in gradient_paths.items()
        )
        if UPDATE in self.methods and has_valid_shapes:
            with self.runner.check_methods():
                applied = {calls: self._measure_applied_gradients(calls) for calls in _SEQUENCES}

        gradients: dict[AttributePath, _Gradients] = {}
        diagnostics: dict[AttributePath, Diagnostic | None] = {}
        for path in self.parameters:
            if path not in gradient_paths and not (
                applied and applied[_ONE_PASS][path].value.any()
            ):
                gradient_paths |= self._match_wrong_gradient(path, candidates, gradient_paths)
            if path in gradient_paths:
                gradient_path = gradient_paths[path]
                name = self._format_name(gradient_path)
                gradients[path] = {
                    calls: self._read_gradient(module, path, gradient_path)
                    for calls, module in passes.items()
                }
            elif applied:  # no attribute holds the gradient, so it is inferred from the update
                name = f"∂L/∂{self._format_name(path)}"
                gradients[path] = {calls: applied[calls][path] for calls in _SEQUENCES}
            else:
                self.runner.unchecked_names.append(self._format_name(path))
                continue
            ignores_delta = path in gradient_paths and gradient_paths[path] not in candidates
            diagnostics[path] = self._diagnose(
                path, gradients[path][_ONE_PASS], name, ignores_delta
            )
        self._add_gradient_diagnostics(list(diagnostics.values()))

        usable_paths = [path for path in gradients if _is_usable(diagnostics[path])]
        for path in usable_paths:
            self._check_accumulation(path, gradients[path])
        if applied:
            updated_module = self._run_calls(_ONE_PASS, self.delta)
            updated_module.call_method(UPDATE, gradient_step=PROBE_STEP)
            for path in usable_paths:
                gradient = gradients[path][_ONE_PASS].value
                applied_gradient = applied[_ONE_PASS][path].value
                self._check_update(path, gradient, applied_gradient, updated_module)
        if len(usable_paths) == len(self.parameters):
            self.runner.checked_methods |= {ACCUMULATE, ZERO_GRAD, *([UPDATE] if applied else [])}

    def _run_calls(self, methods: _Calls, delta: Array) -> RecordedObject:
        """Return a copy of the module on which `methods` have been called."""
        module = self.subject.create_copy()
        for method in methods:
            if method == ACCUMULATE:
                module.call_method("forward", X=self.X)
                module.call_method(method, input=self.X, delta=delta)
            elif method in self.methods:
                module.call_method(method)
        return module

    def _measure_applied_gradients(self, methods: _Calls) -> dict[AttributePath, Observation]:
        return self._run_calls(methods, self.delta).measure_applied_gradients(self.parameters)

    def _format_name(self, path: AttributePath) -> str:
        return format_path_expression(self.subject.obj, path)

    def _find_stored_gradients(
        self, stored: ArraysByPath, candidates: ArraysByPath
    ) -> dict[AttributePath, AttributePath]:
        """Locate each gradient by the course's name `_gradient`, or else by its values."""
        gradient_paths = {}
        for path, numerical in self.numerical.items():
            course_path = tuple("_gradient" if key == "_parameters" else key for key in path)
            if course_path != path and course_path in stored:
                gradient_paths[path] = course_path
                continue
            # Any two numbers are proportional, so equal ones are preferred.
            matches = [
                (not np.isclose(factor, 1), candidate_path)
                for candidate_path, array in candidates.items()
                if _get_squeezed_shape(array) == _get_squeezed_shape(numerical.point)
                if candidate_path not in gradient_paths.values()
                if (factor := numerical.find_scale_factor(array)) is not None
            ]
            if matches:
                gradient_paths[path] = min(matches, key=lambda match: match[0])[1]
        return gradient_paths

    def _match_wrong_gradient(
        self,
        path: AttributePath,
        candidates: ArraysByPath,
        gradient_paths: dict[AttributePath, AttributePath],
    ) -> dict[AttributePath, AttributePath]:
        """Locate a gradient by a name such as `dW` or `grad_W`, or else by its shape."""
        unused_paths = [other for other in candidates if other not in gradient_paths.values()]
        name = _normalize_name(path)
        layout_key = get_layout_key(self.parameters[path])
        matches = [other for other in unused_paths if _normalize_name(other) in (name, f"d{name}")]
        matches += [
            other for other in unused_paths if get_layout_key(candidates[other]) == layout_key
        ]
        return {path: matches[0]} if matches else {}

    def _read_gradient(
        self, module: RecordedObject, path: AttributePath, gradient_path: AttributePath
    ) -> Observation:
        """Read a stored gradient, whose shape may differ from the parameter's by axes of size 1."""
        gradient = module.read_array(gradient_path)
        parameter = self.parameters[path]
        if gradient.value.shape == parameter.shape or gradient.value.shape == ():
            return gradient
        if _get_squeezed_shape(gradient.value) != _get_squeezed_shape(parameter):
            return gradient
        expression = f"np.reshape({gradient.expression}, {parameter.shape})"
        return gradient._replace(
            value=gradient.value.reshape(parameter.shape), expression=expression
        )

    def _diagnose(
        self, path: AttributePath, gradient: Observation, name: str, ignores_delta: bool
    ) -> Diagnostic | None:
        numerical = self.numerical[path]
        diagnostic = diagnose_gradient(numerical, gradient.value, ACCUMULATE, name, len(self.X))
        if diagnostic is None:
            return None
        if diagnostic.category == "derivative" and ignores_delta:
            diagnostic = replace(diagnostic, category="no delta")
        return gradient.attach_script(diagnostic)

    def _check_accumulation(self, path: AttributePath, gradients: _Gradients) -> None:
        """Check that a second pass adds to the gradient, and that zero_grad resets it."""
        name = f"∂L/∂{self._format_name(path)}"
        gradient = gradients[_ONE_PASS].value
        comparisons = []
        if not has_own_interface(self.subject.obj):  # only the course requires accumulation
            comparisons.append((ACCUMULATE, "overwritten", 2 * gradient, gradients[_TWO_PASSES]))
        if ZERO_GRAD in self.methods:
            comparisons.append((ZERO_GRAD, "not cleared", gradient, gradients[_PASS_AFTER_RESET]))
        for method, category, expected, actual in comparisons:
            if not _is_close_to_rounding(actual.value, expected):
                diagnostic = describe_mismatch(method, category, name, expected, actual.value)
                self.runner.add_diagnostic(diagnostic, actual)

    def _check_update(
        self,
        path: AttributePath,
        gradient: Array,
        applied_gradient: Array,
        updated_module: RecordedObject,
    ) -> None:
        """Check that update_parameters subtracted PROBE_STEP times `gradient` at `path`."""
        expected = self.parameters[path] - PROBE_STEP * gradient
        actual = updated_module.read_array(path)
        if _is_close_to_rounding(actual.value, expected):
            return
        category, detail = "shape", ""
        if actual.value.shape == expected.shape:
            category, detail = _classify_update(gradient, applied_gradient, len(self.X))
        if category == "mean":
            self.runner.add_diagnostic(Diagnostic(UPDATE, "mean"))
        else:
            name = self._format_name(path)
            diagnostic = describe_mismatch(UPDATE, category, name, expected, actual.value, detail)
            self.runner.add_diagnostic(diagnostic, actual)

    def _add_gradient_diagnostics(self, diagnostics: list[Diagnostic | None]) -> None:
        """A mean over the batch is a convention only if every parameter uses it."""
        if diagnostics and all(item and item.batch_exponent == -1 for item in diagnostics):
            diagnostics = [Diagnostic(ACCUMULATE, "mean")]
        for diagnostic in diagnostics:
            self.runner.add_diagnostic(diagnostic)


def _get_squeezed_shape(array: Array) -> tuple[int, ...]:
    return array.squeeze().shape


def _normalize_name(path: AttributePath) -> str:
    """Return "w" for each of `W`, `grad_W`, `params["W"]` and `grads["W"]`."""
    pattern = r"[\W_]|grad(ient)?s?|param(eter)?s?"
    return re.sub(pattern, "", format_path_key(path).lower())


def _is_usable(diagnostic: Diagnostic | None) -> bool:
    """Return whether a gradient with this diagnostic can test the other training methods."""
    if diagnostic is None:
        return True
    has_wrong_shape = isinstance(diagnostic.actual, tuple)
    return not has_wrong_shape and diagnostic.category not in ("zero", "not finite")


def _is_close_to_rounding(actual: Array, expected: Array) -> bool:
    """The rounding error of a sum is proportional to its largest term."""
    tolerance = 1e-6 * abs(expected).max() + 1e-12
    return actual.shape == expected.shape and np.allclose(actual, expected, 1e-6, tolerance)


def _classify_update(gradient: Array, applied_gradient: Array, batch_size: int) -> tuple[str, str]:
    """Return the category and the detail for an update that gave the wrong weights."""
    if is_close(applied_gradient, gradient):  # correct from zero weights, so it ignores them
        return "step", ""
    if not applied_gradient.any():
        return "no step", ""
    factor = find_scale_factor(applied_gradient, gradient)
    if factor is None:
        return "step", ""
    if np.isclose(factor, 1 / batch_size):
        return "mean", ""
    category = "sign" if np.isclose(factor, -1) else "factor"
    return category, f"{factor:.4g}"
