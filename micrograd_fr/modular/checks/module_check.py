"""check_module: test the derivatives and the training methods of a hand-written module."""

import copy
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array, as_float_array
from micrograd_fr.modular.batched import Batched
from micrograd_fr.modular.introspection import format_path_expression, require_methods, set_at_path
from micrograd_fr.nn import Module
from micrograd_fr.testing.diagnostic import Diagnostic
from micrograd_fr.testing.guard import supervise_check
from micrograd_fr.testing.members import list_public_methods

from .array_comparison import describe_mismatch
from .check_runner import CheckRunner
from .containers import adapt_container, get_combined_backward, has_own_interface
from .diagnosis import classify_backward_delta, diagnose_gradient, is_caused_by_epsilon
from .forward_checks import count_constant_outputs, has_row_dependence
from .numerical_gradient import MAX_ELEMENTS, NumericalGradient, get_machine_epsilon
from .parameter_discovery import discover_arrays
from .recorded_object import Subject
from .reference_module import ModuleLike, iter_reference_modules
from .report import ModuleReport
from .reproduction import Observation
from .training_methods import ACCUMULATE, TRAINING_METHODS, TrainingCheck, list_training_methods

BACKWARD_DELTA = "backward_delta"
LARGE_INPUT = 8.0
# Callers often draw X with a small seed. The same seed here would make delta, or the perturbation,
# equal to X, so that a module which confuses `input` and `delta` would pass or be misdiagnosed.
_DELTA_SEED = 2**32 + 1
_PERTURBATION_SEED = 2**32 + 2


def check_module(
    obj: object, X: ArrayLike, *, like: ModuleLike | None = None, lang: str = "en"
) -> ModuleReport:
    """Check a hand-written module against finite differences of its own forward.

    Args:
        obj: A module or container with the course's methods, or with `forward` and one
            `backward`. It is not modified.
        X: A batch of inputs, with examples along axis 0.
        like: A built-in module or function that forward must match. A copy of it is given the
            weights of `obj`.
        lang: The language of the report, "en" or "fr".

    Returns:
        A report that is true if the derivatives were checked and no mistake was found.

    Raises:
        TypeError: If `obj` is a class or an nn.Module, lacks `forward` or `backward_delta`, or
            has integer parameters; or if `like` is not a module instance or a function.
        ValueError: If `X` is not a batch, or the weights of `like` have other sizes.
    """
    return run_module_check(obj, as_batch(X), like, lang, MAX_ELEMENTS)


def as_batch(X: ArrayLike) -> Array:
    """Validate `X`, and repeat a single row so that a factor of 1/batch_size is detectable."""
    if np.ndim(X) == 1:
        raise ValueError(
            f"X must be a batch with one example per row, got shape {np.shape(X)}. "
            "For one example, pass [x]."
        )
    batch = as_float_array(X, "X")
    return batch if len(batch) > 1 else batch.repeat(3, axis=0)


def run_module_check(
    obj: object, X: Array, like: ModuleLike | None, lang: str, max_elements: int
) -> ModuleReport:
    """Check `obj` at `X` and, if it passes, at perturbed inputs and weights."""
    require_methods(obj, ("forward",))
    module = adapt_container(obj)
    require_methods(module, ("forward", "backward_delta"))
    with supervise_check():
        check = _PointCheck(module, X, like, lang, max_elements)
        report = check.run()
        if "forward" not in check.runner.checked_methods:
            return report

        # Zero weights, ties and inputs of one sign can all hide a mistake.
        rng = np.random.default_rng(_PERTURBATION_SEED)
        perturbed_module = copy.deepcopy(module)
        for path, parameter in check.arrays.parameters.items():
            set_at_path(perturbed_module, path, parameter + 0.1 * rng.normal(size=parameter.shape))
        if report:
            failed_report = _find_mistake_at_other_points(perturbed_module, check, rng)
            if failed_report is not None:
                report = replace(failed_report, is_perturbed=True)
        remarks = _collect_forward_remarks(perturbed_module, X, report)
    return replace(report, remarks=(*report.remarks, *remarks))


def _find_mistake_at_other_points(
    module: object, first_check: _PointCheck, rng: np.random.Generator
) -> ModuleReport | None:
    """Check `module`, whose weights are perturbed, at inputs other than those of `first_check`."""
    X = first_check.X
    batches = [X + (X.std() or 1.0) * rng.normal(size=X.shape)]
    if first_check.arrays.parameters:
        batches.append(X)  # the first batch may be outside the domain of forward
    else:
        # This exposes a threshold, such as a cap at 6. One shift per row spares a softmax.
        shifts = np.resize([LARGE_INPUT, -LARGE_INPUT], len(X)).reshape(-1, *[1] * (X.ndim - 1))
        batches.append(shifts + rng.uniform(-1, 1, X.shape))
    for batch in batches:
        lang = first_check.runner.lang
        check = _PointCheck(module, batch, first_check.like, lang, first_check.max_elements)
        report = check.run()
        if check.runner.is_outside_domain:
            continue
        if not all(map(is_caused_by_epsilon, report.faults)):
            return report
        if check.arrays.parameters:
            break
    return None


def _collect_forward_remarks(module: object, X: Array, report: ModuleReport) -> list[Diagnostic]:
    remarks = []
    matches_reference = report.has_reference and not report.faults
    if not matches_reference:
        if has_row_dependence(module, X):
            remarks.append(Diagnostic("forward", "rows"))
        constant_count = count_constant_outputs(module, X)
        if constant_count:
            remarks.append(Diagnostic("forward", "constant", detail=str(constant_count)))
    if re.search("conv|pool", type(module).__name__, re.IGNORECASE) or hasattr(module, "stride"):
        remarks.append(Diagnostic("", "windows"))
    return remarks


class _PointCheck:
    """The check of one module at one batch of inputs."""

    def __init__(
        self, module: Any, X: Array, like: ModuleLike | None, lang: str, max_elements: int
    ) -> None:
        self.module = module
        self.X = X
        self.like = like
        self.max_elements = max_elements
        self.runner = CheckRunner(lang, "forward", BACKWARD_DELTA)
        reference_size = len(like.parameters()) if isinstance(like, Module) else 0
        self.arrays = discover_arrays(module, X, reference_size)
        self.subject = Subject(self.runner, module, "module", self.arrays.weights)
        self.combined_backward = get_combined_backward(module)

    def run(self) -> ModuleReport:
        runner = self.runner
        self._declare_members()
        mismatched_reference = None
        with runner.check_methods("forward"):
            output = self.subject.create_copy().run_forward(X=self.X)
            if output.value.shape[:1] != self.X.shape[:1]:
                shapes = f"({len(self.X)}, ...)", output.value.shape
                runner.abort_check(Diagnostic("forward", "shape", "shape", *shapes), output)
            if self.like is not None:
                mismatched_reference = self._compare_with_reference(output, self.like)
        if "forward" in runner.checked_methods:
            self._check_derivatives(output.value, mismatched_reference)
        return runner.build_report(type(self.module).__name__)

    def _declare_members(self) -> None:
        """Tell the runner which methods must be checked, and what has no check."""
        runner = self.runner
        if self.arrays.parameters:
            runner.methods += list_training_methods(self.module)
        known_methods = {"forward", BACKWARD_DELTA, *TRAINING_METHODS}
        if self.combined_backward is not None:
            name = self.combined_backward.name
            runner.actual_names = {BACKWARD_DELTA: name, ACCUMULATE: name}
            known_methods.add(name)
        methods = list_public_methods(type(self.module))
        runner.unchecked_names += [name for name in methods if name not in known_methods]
        for path in self.arrays.constants:
            runner.unchecked_names.append(format_path_expression(self.module, path))

    def _compare_with_reference(self, output: Observation, like: ModuleLike) -> Batched | None:
        """Return None if `like` gives `output` in some weight layout, else the first reference."""
        self.runner.has_reference = True
        Y = output.value
        tolerance = max(1e-7, 16 * get_machine_epsilon(self.module, self.arrays.parameters, Y))
        mismatches = []
        for reference in iter_reference_modules(like, self.arrays.parameters):
            expected = reference.forward(self.X)
            if expected.shape == Y.shape and np.allclose(Y, expected, rtol=1e-5, atol=tolerance):
                return None
            mismatches.append((reference, expected))
        reference, expected = mismatches[0]
        reference_name = reference.module._format_title()
        diagnostic = describe_mismatch("forward", "unlike", "output", expected, Y, reference_name)
        if expected.shape != Y.shape:
            self.runner.abort_check(diagnostic, output)
        self.runner.add_diagnostic(diagnostic, output)
        return reference

    def _check_derivatives(self, Y: Array, mismatched_reference: Batched | None) -> None:
        runner = self.runner
        parameters = self.arrays.parameters
        delta = np.random.default_rng(_DELTA_SEED).normal(size=Y.shape)
        epsilon = get_machine_epsilon(self.module, parameters, Y)

        def differentiate(varied: Any, point: Array) -> NumericalGradient:
            function = self.subject.create_copy().make_forward_function(varied, X=self.X)
            return NumericalGradient(function, point, delta, self.max_elements, epsilon)

        with runner.check_methods(BACKWARD_DELTA):
            self._check_backward_delta(differentiate("X", self.X), mismatched_reference)
        is_backward_usable = self.combined_backward is None or (
            BACKWARD_DELTA in runner.checked_methods
        )
        if parameters and mismatched_reference is None and is_backward_usable:
            with runner.check_methods():
                numerical = {path: differentiate(path, array) for path, array in parameters.items()}
                TrainingCheck(self.subject, self.X, delta, numerical).run()

    def _check_backward_delta(
        self, numerical: NumericalGradient, mismatched_reference: Batched | None
    ) -> None:
        unsupported_interface = Diagnostic("backward", "interface")
        if self.combined_backward is not None and not self.combined_backward.arguments:
            self.runner.abort_check(unsupported_interface)
        module = self.subject.create_copy()
        module.call_method("forward", X=self.X)  # many modules cache values for backward
        actual = module.call_method(BACKWARD_DELTA, input=self.X, delta=numerical.delta)
        if self.combined_backward is not None:
            if isinstance(actual.value, (tuple, dict)):
                self.runner.abort_check(unsupported_interface)
            if actual.value is None and not has_own_interface(self.module):
                self.runner.unchecked_names.append("∂L/∂input")  # a container need not return it
                return

        def diagnose(expected: NumericalGradient) -> Diagnostic | None:
            return diagnose_gradient(
                expected, actual.value, BACKWARD_DELTA, "∂L/∂input", len(self.X)
            )

        diagnostic = diagnose(numerical)
        if diagnostic is not None and mismatched_reference is not None:
            # forward is wrong, so backward_delta may be the correct derivative of the reference.
            numerical = NumericalGradient(
                mismatched_reference.forward, self.X, numerical.delta, self.max_elements
            )
            diagnostic = diagnose(numerical)
        if diagnostic is not None and diagnostic.category == "derivative":
            gradient = np.array(actual.value, float)
            category = classify_backward_delta(self.module, numerical, gradient)
            diagnostic = replace(diagnostic, category=category)
        self.runner.add_diagnostic(diagnostic, actual)
