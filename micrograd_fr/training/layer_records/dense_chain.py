"""Records of a chain of built-in dense layers, from one matrix product per layer and pass."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr import nn
from micrograd_fr._utils.data_validation import Array, all_finite, as_examples
from micrograd_fr.compiler import Workload
from micrograd_fr.compiler.backends.numpy.rules import build_forward_function, build_local_grad
from micrograd_fr.parameters.parameter_list import as_parameter_list
from micrograd_fr.training.objective import Loss, ShapeGroup

from .record import ACTIVATION_NAMES, LayerRecord

_ACTIVATION_BY_MODULE = {nn.Tanh: "tanh", nn.Sigmoid: "sigmoid", nn.ReLU: "relu"}
_BLOCK_SIZE = 8192  # Elements. Temporary arrays of this size stay in the cache.
_IDENTITY = nn.Sequential()  # The model under which the loss alone is compiled.


@dataclass
class _Stage:
    name: str
    layer: nn.Layer
    activation: str


@np.errstate(all="ignore")
def record_dense_chain(
    model: nn.Module, X: ArrayLike, t: ArrayLike, loss: Loss
) -> list[LayerRecord] | None:
    """Return a record per layer, or None if `record_eagerly` must run, or report an error."""
    stages: list[_Stage] = []
    if not _append_stages(model, "", stages) or not stages:
        return None
    inputs, _ = as_examples(model._align_columns(X), t)
    sums: list[Array] = []
    outputs = [inputs]
    for stage in stages:
        weight, bias = stage.layer.weight.data, stage.layer.bias
        if outputs[-1].shape[1:] != weight.shape[1:]:
            return None
        a = z = outputs[-1] @ weight.T
        if bias is not None:
            a += bias.data
        if stage.activation:
            z = np.empty_like(a)
            build_forward_function(stage.activation)(a, out=z)
        sums.append(a)
        outputs.append(z)
    if not all_finite(outputs[-1]):
        return None

    parameters = as_parameter_list(model.parameters())
    group = ShapeGroup(_IDENTITY, loss, outputs[-1], t)
    group.function.revalidate()
    # The weights get a gradient here only if the loss reads them, as a penalty does.
    result = group.function.backward(
        *group.arrays, 1 / len(inputs), Workload(len(inputs)), None, parameters, range(z.shape[1])
    )
    buffer_grads = {buffer: result.gradient[part] for buffer, part in parameters.slices}
    output_grads = [result.inputs]
    for index, stage in reversed(list(enumerate(stages))):
        delta = output_grads[-1]
        if stage.activation:
            delta = _backpropagate(stage.activation, sums[index], outputs[index + 1], delta)
        weight_array = stage.layer.weight
        weight_array.add_gradient(delta.T @ outputs[index], buffer_grads)
        if index > 0:
            output_grads.append(delta @ weight_array.data)
    if not all_finite(result.gradient):
        return None

    return [
        LayerRecord(
            name=stage.name,
            activation=stage.activation,
            activations=activations,
            activation_gradients=gradients,
            weights=stage.layer.weight.data.copy(),
            weight_gradients=stage.layer.weight.select(buffer_grads[stage.layer.weight.buffer]),
        )
        for stage, activations, gradients in zip(stages, outputs[1:], reversed(output_grads))
    ]


def _backpropagate(activation: str, a: Array, z: Array, z_grad: Array) -> Array:
    """Overwrite `a` with its gradient, and return it."""
    local_grad: Any = build_local_grad(activation, 0)
    rows_per_block = 1 + _BLOCK_SIZE // a.shape[1]
    for start in range(0, len(a), rows_per_block):
        rows = slice(start, start + rows_per_block)
        np.multiply(z_grad[rows], local_grad([a[rows], z[rows]]), out=a[rows])
    return a


def _append_stages(module: Any, path: str, stages: list[_Stage]) -> bool:
    """Append the layers of `module`, and return whether they describe all that it computes."""
    cls = type(module)  # A subclass may compute something else.
    if cls is nn.Sequential or cls is nn.MLP:
        children = module.modules if cls is nn.Sequential else module.layers
        prefix = path if cls is nn.Sequential else f"{path}.layers"
        return all(
            _append_stages(child, f"{prefix}.{index}".lstrip("."), stages)
            for index, child in enumerate(children)
        )
    if cls in _ACTIVATION_BY_MODULE and stages and not stages[-1].activation:
        stages[-1].activation = _ACTIVATION_BY_MODULE[cls]
        return True
    if cls is not nn.Layer and cls is not nn.Linear:
        return cls is nn.Dropout  # the identity in evaluation mode
    if not module.weight.is_whole_buffer() or any(stage.layer is module for stage in stages):
        return False
    function = module.activation
    if any(other is not function for other in module._get_activations()):
        return False
    if function is None:
        stages.append(_Stage(path or cls.__name__, module, ""))
        return True
    operation = getattr(function, "operation", None)
    if operation is None or not operation.built_in or operation.arity != 1:
        return False
    stages.append(_Stage(path or cls.__name__, module, operation.name))
    return operation.name in ACTIVATION_NAMES
