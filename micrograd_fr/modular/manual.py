"""An adapter that runs a hand-written NumPy module inside one of the package's networks."""

import copy
from collections.abc import Iterator
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.data_validation import Array, as_float_array
from micrograd_fr._utils.nested_list import as_example, flatten_list, get_shape, unflatten_list
from micrograd_fr.engine import Value
from micrograd_fr.engine.accessors import read_untraced
from micrograd_fr.engine.multi_output import MultiOutputCall, OutputGradients
from micrograd_fr.engine.variadic import make_first_order_operation
from micrograd_fr.nn import Module
from micrograd_fr.optim.clipping import compute_norm
from micrograd_fr.parameters import ParameterArray
from micrograd_fr.parameters.buffer import check_parameter_count

from .checks.forward_checks import has_row_dependence
from .introspection import (
    ArraysByPath,
    find_parameters,
    format_path_key,
    measure_applied_gradients,
    require_methods,
    set_at_path,
)

MANUAL_OPERATION = make_first_order_operation(
    "Manual",
    "A Manual module has first derivatives only. For higher orders, write an nn.Module that "
    "defines only forward.",
)


class Manual(Module):
    """A module whose backward pass calls the derivatives of a hand-written object.

    The object's arrays are copied into ParameterArrays, which are written back to it on each
    call and on each read of `.obj`. It runs eagerly and has first derivatives only.

    Args:
        obj: An object with `forward` and `backward_delta`. If it has parameters, it also needs
            `backward_update_gradient`, `update_parameters` and `zero_grad`.
        X: A batch of inputs. It is needed only to find the parameters of an object whose
            gradients are None until the first backward pass.

    Raises:
        TypeError: If `obj` is a class or an nn.Module, lacks a method, or has a parameter whose
            dtype is not a float.
    """

    transient_attributes = "_arrays_at", "_tried"

    def __init__(self, obj: Any, X: ArrayLike | None = None) -> None:
        require_methods(obj, ("forward", "backward_delta"))
        # Saved files can have these attribute names as keys.
        self._obj = obj
        self._tried = False  # whether _validate_object has passed
        self._arrays_at = find_parameters(obj, None if X is None else as_float_array(X, "X"))
        if self._arrays_at:
            require_methods(obj, ("backward_update_gradient", "update_parameters", "zero_grad"))
        arrays = self._arrays_at.values()
        check_parameter_count(sum(array.size for array in arrays))
        self.weights = [ParameterArray(np.atleast_1d(array)) for array in arrays]

    @property
    def obj(self) -> Any:
        """The hand-written object, updated with the current weights."""
        for (path, array), weight in zip(self._arrays_at.items(), self.weights):
            self._arrays_at[path] = weight.data.reshape(array.shape).copy()
            set_at_path(self._obj, path, self._arrays_at[path])
        return self._obj

    def forward(self, xs: list[Any]) -> list[Any]:
        """Call the object's `forward` on a batch of one example.

        Args:
            xs: One example, as a nested list of scalars.

        Returns:
            The output nodes, as a nested list.

        Raises:
            ValueError: If the object drops the batch axis, makes the rows of a batch depend on
                one another, or has a parameter that was not found at construction.
        """
        obj = self.obj
        inputs = flatten_list(as_example(xs))
        X = np.array(list(map(read_untraced, inputs))).reshape(1, *get_shape(xs))
        Y = np.array(obj.forward(X.copy()), dtype=float)
        if Y.shape[:1] != (1,):
            raise ValueError(
                f"{self._format_title()}: forward must keep the batch axis; got shape {Y.shape} "
                f"for an input of shape {X.shape}."
            )
        if not self._tried:
            self._validate_object(X)
        # The backward pass needs a copy, because later calls overwrite what forward has cached.
        call = _ManualCall(inputs, self.weights, copy.deepcopy(obj), self._arrays_at, X, Y.shape)
        outputs = call.make_outputs(MANUAL_OPERATION, Y.ravel().tolist())
        return unflatten_list(outputs, Y.shape[1:])

    def _validate_object(self, X: Array) -> None:
        """Run the checks that need an input."""
        for path in find_parameters(self._obj, X):
            if path not in self._arrays_at:
                raise ValueError(
                    f"{self._format_title()}: {format_path_key(path)} is detected as a parameter "
                    "only after a backward pass, so it would not be trained. Pass a batch of "
                    "inputs too, as in Manual(obj, X)."
                )
        if has_row_dependence(self._obj, X):
            raise ValueError(
                f"{self._format_title()}: one row of its output depends on the other rows of the "
                "batch, but Manual passes one example at a time. Check the axis of its sums. For "
                "batch normalization, use your own loop and wrap nn modules in modular.Batched."
            )
        self._tried = True

    def _has_manual_module(self) -> bool:
        return True

    def _format_title(self) -> str:
        return f"Manual({type(self._obj).__name__})"

    def _iter_arrays(self) -> Iterator[tuple[str, Any]]:
        for (path, array), weight in zip(self._arrays_at.items(), self.weights):
            yield format_path_key(path), weight if array.ndim else weight[0]


class _ManualCall(MultiOutputCall):
    """The backward pass of a hand-written object, for one example."""

    def __init__(
        self,
        inputs: list[Value],
        weights: list[ParameterArray],
        obj: Any,
        parameters: ArraysByPath,
        X: Array,
        output_shape: tuple[int, ...],
    ) -> None:
        self.inputs = inputs
        self.weights = list(weights)
        self.obj = obj
        self.parameters = dict(parameters)  # the numbers in `weights` during the forward pass
        self.X = X
        self.output_shape = output_shape
        self._weight_grads: list[Array] = []

    def list_operands(self, index: int) -> tuple[Value, ...]:
        return *self.inputs, *(element for weight in self.weights for element in weight.flat)

    def compute_local_grads(self, index: int) -> list[float]:
        input_grads, weight_grads = self._run_backward({index: 1.0})
        return input_grads + [grad for array in weight_grads for grad in array.ravel().tolist()]

    def compute_input_grads(self, output_grads: OutputGradients) -> list[float]:
        input_grads, self._weight_grads = self._run_backward(output_grads)
        return input_grads

    def are_array_grads_bounded(self, output_grads: OutputGradients) -> bool:
        # If its square is finite, a contribution is too small to overflow any finite gradient.
        bound = sum(compute_norm(gradient.ravel()) for gradient in self._weight_grads)
        return isfinite(bound * bound)

    def add_array_grads(self, output_grads: OutputGradients, targets: Any = None) -> None:
        for weight, gradient in zip(self.weights, self._weight_grads):
            weight.add_gradient(gradient, targets)

    def _run_backward(self, output_grads: OutputGradients) -> tuple[list[float], list[Array]]:
        """Map output gradients, by flat index, to the gradients of the inputs and the weights."""
        delta = np.zeros(self.output_shape)
        delta.flat[list(output_grads)] = list(output_grads.values())
        input_gradient = np.array(self.obj.backward_delta(self.X.copy(), delta.copy()), dtype=float)
        self._require_shape("backward_delta", input_gradient, self.X.shape)
        weight_grads = []
        if self.parameters:
            self.obj.zero_grad()
            self.obj.backward_update_gradient(self.X.copy(), delta)
            for path, gradient in measure_applied_gradients(self.obj, self.parameters).items():
                name = f"the gradient of {format_path_key(path)}"
                self._require_shape(name, gradient, self.parameters[path].shape)
                weight_grads.append(gradient)
        return input_gradient.ravel().tolist(), weight_grads

    def _require_shape(self, name: str, gradient: Array, expected_shape: tuple[int, ...]) -> None:
        if gradient.shape != expected_shape:
            raise ValueError(
                f"Manual({type(self.obj).__name__}): {name} should have shape {expected_shape}, "
                f"got {gradient.shape}. Run modular.check_module for a diagnosis."
            )
