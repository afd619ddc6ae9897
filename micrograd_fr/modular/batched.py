"""Adapters that give the package's modules and losses the course's NumPy batch interface."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array, as_examples, as_float_array, flatten_rows
from micrograd_fr._utils.nested_list import unflatten_list
from micrograd_fr.compiler import EMPTY_ARRAY, CompilationCache, CompiledFunction, Workload
from micrograd_fr.compiler.eager_fallback import BackwardResult
from micrograd_fr.compiler.program import NO_PARAMETERS
from micrograd_fr.engine import Scalar
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.nn import Module
from micrograd_fr.nn.inference import InferenceFunction
from micrograd_fr.parameters import ParameterList
from micrograd_fr.parameters.parameter_list import as_parameter_list

from .course_arrays import CourseArrays, is_transposed

# For the compiler's cost model: a training loop calls a module at least this many times.
EXPECTED_CALL_COUNT = 100

type LossFunction = Callable[[Any, Any], Scalar]


def _make_array_property(
    kind: Literal["weights", "gradients"], array_name: Literal["weight", "bias"]
) -> Any:
    """Return a property of Batched that exposes one `kind` of array under the course's names."""

    def get_arrays(self: Batched) -> Array | dict[str, Array] | None:
        arrays = self._get_arrays().get_views(kind)
        if self._is_single_layer(arrays):
            return arrays.get(array_name)
        return arrays if arrays and array_name == "weight" else None

    def set_arrays(self: Batched, value: Any) -> None:
        course_arrays = self._get_arrays()
        is_single_layer = self._is_single_layer(course_arrays.get_views(kind))
        if value is not None:
            course_arrays.assign(kind, {array_name: value} if is_single_layer else value)

    return property(get_arrays, set_arrays)


class Batched:
    """A module with the course's methods on NumPy batches. Autograd computes both derivatives.

    For a single layer, `_parameters` and `_gradient` have shape inputs × outputs (for a
    convolution, k_size × chan_in × chan_out), and the bias is in `_bias` and `_bias_gradient`.
    For any other module with parameters, they are dictionaries of arrays with the keys of
    `state_dict`. Dropout is disabled, because backward must differentiate the function that
    forward computed.

    Args:
        module: A module instance. For a `loss(prediction, target)`, a BatchedLoss is returned.
        compiled: True requires compilation, False runs eagerly, and None chooses by cost.

    Raises:
        TypeError: If `module` is a class, or is neither a module nor a loss function.
    """

    _parameters = _make_array_property("weights", "weight")
    _bias = _make_array_property("weights", "bias")
    _gradient = _make_array_property("gradients", "weight")
    _bias_gradient = _make_array_property("gradients", "bias")

    def __new__(
        cls, module: Module | LossFunction | None = None, compiled: bool | None = None
    ) -> Any:
        if module is None or isinstance(module, Module):  # copy and pickle pass no arguments
            return super().__new__(cls)
        if isinstance(module, type):
            raise TypeError(
                "Batched takes a module instance, as in Batched(nn.Linear(3, 2)); "
                f"got the class {module.__name__}."
            )
        return BatchedLoss(module, compiled)

    def __init__(self, module: Module, compiled: bool | None = None) -> None:
        self.module = module
        self._compiled = compiled
        self._arrays = CourseArrays(module)

    def forward(self, X: ArrayLike) -> Array:
        """Compute the outputs for a batch.

        Args:
            X: The inputs, with examples along axis 0.

        Returns:
            The outputs, with examples along axis 0.
        """
        batch = as_float_array(self.module._align_columns(X), "X")
        function = self._get_function(batch)
        workload = Workload(len(batch), EXPECTED_CALL_COUNT)
        outputs = function.forward(flatten_rows(batch), EMPTY_ARRAY, workload, self._compiled)
        return outputs.reshape(len(batch), *function.output_structure)

    def backward_delta(self, input: ArrayLike, delta: ArrayLike) -> Array:
        """Compute ∂L/∂input.

        Args:
            input: The batch that was passed to `forward`.
            delta: ∂L/∂output, with the shape of the outputs.

        Returns:
            An array with the shape of `input`.

        Raises:
            ValueError: If `delta` does not have the shape of the outputs.
        """
        result = self._run_backward(input, delta, NO_PARAMETERS)
        return result.inputs.reshape(np.shape(input))

    def backward_update_gradient(self, input: ArrayLike, delta: ArrayLike) -> None:
        """Add ∂L/∂parameters, summed over the batch, to `_gradient` and `_bias_gradient`.

        Args:
            input: The batch that was passed to `forward`.
            delta: ∂L/∂output, with the shape of the outputs.

        Raises:
            ValueError: If `delta` does not have the shape of the outputs.
        """
        arrays = self._get_arrays()
        if arrays.parameters:
            arrays.gradient += self._run_backward(input, delta, arrays.parameters).gradient

    def update_parameters(self, gradient_step: float = 1e-3) -> None:
        """Subtract `gradient_step` times the gradient from the parameters.

        Args:
            gradient_step: The learning rate.

        Raises:
            ValueError: If a parameter would become non-finite. The parameters are then unchanged.
        """
        self._arrays.descend(as_float(gradient_step))

    def zero_grad(self) -> None:
        """Reset the accumulated gradients to zero."""
        self._arrays.zero_grad()

    def _get_arrays(self) -> CourseArrays:
        """Return the module's present arrays, which differ from the last ones after a tie."""
        self._arrays.synchronize()
        if not self._arrays.parameters.has_same_storage(
            as_parameter_list(self.module.parameters())
        ):
            self._arrays = CourseArrays(self.module)
        return self._arrays

    def _is_single_layer(self, arrays: dict[str, Array]) -> bool:
        names = list(arrays)
        return names == ["weight", "bias"] or (names == ["weight"] and is_transposed(self.module))

    def _get_function(self, X: Array) -> CompiledFunction:
        self._arrays.synchronize()
        traced_function = InferenceFunction(X.shape[1:])
        return self.module._get_compiled_function(traced_function, traced_function)

    def _run_backward(
        self, input: ArrayLike, delta: ArrayLike, parameters: ParameterList
    ) -> BackwardResult:
        """Differentiate with respect to `parameters` or, if there are none, to the inputs."""
        X, deltas = as_examples(self.module._align_columns(input), delta, ("input", "delta"))
        input_indices = () if parameters else range(X[0].size)
        workload = Workload(len(X), EXPECTED_CALL_COUNT)
        return self._get_function(X).backward(
            flatten_rows(X),
            EMPTY_ARRAY,
            deltas,
            workload,
            self._compiled,
            parameters,
            input_indices,
        )

    def __repr__(self) -> str:
        return f"Batched({self.module._format_title()})"


class BatchedLoss:
    """A loss with the course's `forward` and `backward`, which take the target first.

    Args:
        loss: A function `loss(prediction, target)` of one example.
        compiled: True requires compilation, False runs eagerly, and None chooses by cost.

    Raises:
        TypeError: If `loss` cannot be called with two positional arguments.
    """

    def __init__(self, loss: LossFunction, compiled: bool | None = None) -> None:
        try:
            inspect.signature(loss, annotation_format=Format.FORWARDREF).bind(None, None)
        except TypeError:
            raise TypeError(
                "Batched takes a module, such as nn.Tanh(), or a loss(prediction, target); got "
                f"{loss!r}."
            ) from None
        self.loss = loss
        self._compiled = compiled
        self._cache = CompilationCache()

    def forward(self, y: ArrayLike, yhat: ArrayLike) -> Array:
        """Compute the loss of each example.

        Args:
            y: The targets, with examples along axis 0.
            yhat: The predictions, with examples along axis 0.

        Returns:
            An array of shape (batch,).
        """
        function, predictions, targets = self._prepare_call(y, yhat)
        workload = Workload(len(predictions), EXPECTED_CALL_COUNT)
        return function.forward(predictions, targets, workload, self._compiled)[:, 0]

    def backward(self, y: ArrayLike, yhat: ArrayLike) -> Array:
        """Compute the gradient of each example's loss with respect to its prediction.

        Args:
            y: The targets, with examples along axis 0.
            yhat: The predictions, with examples along axis 0.

        Returns:
            An array with the shape of `yhat`.
        """
        function, predictions, targets = self._prepare_call(y, yhat)
        workload = Workload(len(predictions), EXPECTED_CALL_COUNT)
        input_indices = range(predictions.shape[1])
        result = function.backward(
            predictions, targets, 1.0, workload, self._compiled, NO_PARAMETERS, input_indices
        )
        return result.inputs.reshape(np.shape(yhat))

    def _prepare_call(self, y: ArrayLike, yhat: ArrayLike) -> tuple[CompiledFunction, Array, Array]:
        """Return the compiled loss, then the predictions and the targets as flat rows."""
        predictions, targets = as_examples(yhat, y, ("yhat", "y"))
        shapes = predictions.shape[1:], targets.shape[1:]
        function = self._cache.get(None, (id(self.loss), shapes), _TracedLoss(self.loss, *shapes))
        return function, flatten_rows(predictions), flatten_rows(targets)


class _TracedLoss(NamedTuple):
    """A loss as a function of the flat elements of one prediction and one target."""

    loss: LossFunction
    prediction_shape: tuple[int, ...]
    target_shape: tuple[int, ...]

    @property
    def dependencies(self) -> list[LossFunction]:
        return [self.loss]

    def __call__(
        self, _owner: object, xs: list[Scalar], ts: list[Scalar]
    ) -> tuple[list[Scalar], tuple[int, ...]]:
        prediction = _unflatten_example(xs, self.prediction_shape)
        target = _unflatten_example(ts, self.target_shape)
        return [self.loss(prediction, target)], (1,)


def _unflatten_example(elements: list[Scalar], shape: tuple[int, ...]) -> Scalar | list[Any]:
    return elements[0] if shape == (1,) else unflatten_list(elements, shape)
