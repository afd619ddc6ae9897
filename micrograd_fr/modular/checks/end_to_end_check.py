"""Check the gradient of a whole network whose modules have each passed.

Correct modules can still be combined wrongly: called in the wrong order, given the wrong inputs,
or used twice with one cache.
"""

from dataclasses import replace

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.modular.introspection import AttributePath, format_path_expression, get_at_path
from micrograd_fr.testing.diagnostic import Diagnostic

from .array_comparison import describe_mismatch, is_close
from .check_runner import CheckRunner
from .containers import adapt_container, find_submodules, get_combined_backward
from .diagnosis import diagnose_gradient
from .numerical_gradient import NumericalGradient, get_machine_epsilon
from .parameter_discovery import discover_arrays
from .recorded_object import RecordedObject, Subject
from .reproduction import Observation
from .training_methods import ACCUMULATE, UPDATE, ZERO_GRAD

type _Gradients = dict[AttributePath, Observation]


class EndToEndCheck:
    """The check of a container's own methods, on one batch. It stops at the first mistake."""

    def __init__(
        self,
        runner: CheckRunner,
        network: object,
        loss: object,
        X: Array,
        y: Array,
        max_elements: int,
    ) -> None:
        network = adapt_container(network)
        arrays = discover_arrays(network, X)
        self.runner = runner
        self.network = Subject(runner, network, "network", arrays.weights)
        self.loss = Subject(runner, loss, "loss")
        self.X = X
        self.y = y
        self.max_elements = max_elements
        self.combined_backward = get_combined_backward(network)
        self.backward_method = self.combined_backward.name if self.combined_backward else ACCUMULATE
        # A gradient is measured by the step that it causes, so its module needs an update method.
        self.parameters = {}
        for path, array in arrays.parameters.items():
            if self._has_update_method(path):
                self.parameters[path] = array
            else:
                runner.unchecked_names.append(format_path_expression(network, path))

    def run(self) -> None:
        """Add the diagnostics to `runner`. The network is not modified."""
        methods = (self.backward_method, UPDATE, ZERO_GRAD)
        self.runner.methods += methods if self.parameters else ()
        with self.runner.check_methods(*methods):
            if self.combined_backward is not None and not self.combined_backward.arguments:
                self.runner.abort_check(Diagnostic("backward", "interface"))
            if not self.parameters:
                return
            predictions = self.network.create_copy().run_forward(X=self.X).value
            losses = self.loss.create_copy().call_method("forward", y=self.y, yhat=predictions)
            epsilon = get_machine_epsilon(self.network.obj, self.parameters, predictions)
            gradients = self._measure_gradients(self.X)
            self._check_every_module_is_updated(gradients)
            for path in reversed(self.parameters):
                self._check_gradient(path, gradients[path], np.ones_like(losses.value), epsilon)
            self._check_batches_are_independent(gradients)

    def _has_update_method(self, path: AttributePath) -> bool:
        owners = [get_at_path(self.network.obj, path[:length]) for length in range(len(path))]
        return hasattr([owner for owner in owners if hasattr(owner, "forward")][-1], UPDATE)

    def _run_passes(self, *batches: Array) -> RecordedObject:
        """Return a copy of the network after zero_grad, forward and backward on each batch."""
        network = self.network.create_copy()
        loss = self.loss.create_copy()
        for X in batches:
            if hasattr(network.obj, ZERO_GRAD):
                network.call_method(ZERO_GRAD)
            predictions = np.array(network.call_method("forward", X=X).value, dtype=float)
            loss.call_method("forward", y=self.y, yhat=predictions)  # it may cache values
            delta = loss.call_method("backward", y=self.y, yhat=predictions).value
            network.call_method(ACCUMULATE, input=X, delta=delta)
            if self.combined_backward is None:
                network.call_method("backward_delta", input=X, delta=delta)
        return network

    def _measure_gradients(self, *batches: Array) -> _Gradients:
        return self._run_passes(*batches).measure_applied_gradients(self.parameters)

    def _check_every_module_is_updated(self, gradients: _Gradients) -> None:
        """Compare the container's update_parameters with a direct update of each module."""
        network = self._run_passes(self.X)
        submodules = find_submodules(network.obj)
        if len(submodules) <= 1:
            return
        network.obj.update_parameters = adapt_container(submodules).update_parameters
        for path, direct in network.measure_applied_gradients(self.parameters).items():
            actual = gradients[path]
            if direct.value.any() and not actual.value.any():
                name = self._format_gradient_name(path)
                diagnostic = describe_mismatch(UPDATE, "no step", name, direct.value, actual.value)
                self.runner.abort_check(diagnostic, actual)

    def _check_gradient(
        self, path: AttributePath, actual: Observation, delta: Array, epsilon: float
    ) -> None:
        predict = self.network.create_copy().make_forward_function(path, X=self.X)
        compute_loss = self.loss.create_copy().make_forward_function("yhat", y=self.y)
        numerical = NumericalGradient(
            lambda parameter: compute_loss(np.asarray(predict(parameter))),
            self.parameters[path],
            delta,
            self.max_elements,
            epsilon,
        )
        name = self._format_gradient_name(path)
        method = self.backward_method
        diagnostic = diagnose_gradient(numerical, actual.value, method, name, len(self.X))
        if diagnostic is None or diagnostic.batch_exponent != 0:  # a mean is only a convention
            return
        if diagnostic.category == "derivative":
            diagnostic = replace(diagnostic, category="joined")
        self.runner.abort_check(diagnostic, actual)

    def _check_batches_are_independent(self, gradients: _Gradients) -> None:
        """Check that an earlier batch has no effect on the gradients after zero_grad."""
        earlier_X = self.X[::-1] / 2
        earlier_gradients = self._measure_gradients(earlier_X)
        for path, actual in self._measure_gradients(earlier_X, self.X).items():
            expected = gradients[path].value
            if np.allclose(actual.value, expected, rtol=1e-6, atol=1e-12):
                continue
            if is_close(actual.value, expected + earlier_gradients[path].value):
                method, category = ZERO_GRAD, "not cleared"
            else:
                method, category = self.backward_method, "stale"
            name = self._format_gradient_name(path)
            diagnostic = describe_mismatch(method, category, name, expected, actual.value)
            self.runner.abort_check(diagnostic, actual)

    def _format_gradient_name(self, path: AttributePath) -> str:
        return f"∂L/∂{format_path_expression(self.network.obj, path)}"
