"""weight @ x + bias, as one `dot` node for each row."""

from collections.abc import Sequence
from itertools import compress
from math import isfinite
from operator import mul
from typing import Any

import numpy as np

from micrograd_fr.engine.accessors import read_untraced, unpack_operands
from micrograd_fr.engine.multi_output import MultiOutputCall, OutputGradients
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.engine.variadic import make_variadic_node
from micrograd_fr.functions.reductions import DOT, dot

from .array import ParameterArray

# Below this many weights and biases, calling NumPy costs more than it saves.
MIN_VECTORIZED_SIZE = 48


def apply_affine(
    weight: ParameterArray, xs: list[Scalar], bias: ParameterArray | None
) -> list[Value]:
    """Return `dot(weight[j], xs, bias[j])` for each row j. `xs` has one entry for each column."""
    row_count, width = weight.shape
    if row_count * (width + 1) >= MIN_VECTORIZED_SIZE:
        return AffineCall(weight, xs, bias).evaluate()
    # This is `dot` for each row, with the inputs read once and the weights read from the array.
    operands, inputs, x = unpack_operands(xs)
    rows = weight.list_rows()
    if inputs is not operands:
        return [dot(row, xs, None if bias is None else bias[j]) for j, row in enumerate(rows)]
    if bias is not None:
        bias_rows, bias_data = bias.list_rows(), bias.get_views()[0].tolist()
    nodes = []
    for j, w in enumerate(weight.get_views()[0].tolist()):
        result = sum(map(mul, w, x), 0.0)
        parents, local_grads = rows[j] + inputs, x + w
        if bias is not None:
            result += bias_data[j]
            parents += bias_rows[j]
            local_grads.append(1.0)
        nodes.append(make_variadic_node(DOT, result, parents, local_grads))
    return nodes


class AffineCall(MultiOutputCall):
    """The same nodes from one matrix product. Their weights become Parameters only on demand."""

    __slots__ = ("_biases", "_delta", "_weights", "_x", "bias", "operands", "weight")

    def __init__(
        self, weight: ParameterArray, xs: Sequence[Scalar], bias: ParameterArray | None
    ) -> None:
        self.weight = weight
        self.bias = bias
        self.operands, self.inputs, data = unpack_operands(xs)
        # Backward uses the numbers of this forward pass, even if the weights change meanwhile.
        self._x = np.fromiter(data, float, len(data))
        self._weights = weight.take_snapshot()
        self._biases = None if bias is None else bias.take_snapshot()

    @np.errstate(all="ignore")  # like the scalar operators, this overflows silently to inf
    def evaluate(self) -> list[Value]:
        results = self._weights.dot(self._x)
        if self._biases is not None:
            results += self._biases
        return self.make_outputs(DOT, results.tolist())

    def list_operands(self, index: int) -> tuple[Any, ...]:
        bias = () if self.bias is None else (self.bias[index],)
        return *self.weight[index], *self.operands, *bias

    def compute_local_grads(self, index: int) -> list[float]:
        input_grads = self._drop_constants(self._weights[index].tolist())
        bias_grads = [] if self.bias is None else [1.0]
        return self._x.tolist() + input_grads + bias_grads  # type: ignore[no-any-return]

    @np.errstate(all="ignore")
    def compute_input_grads(self, output_grads: OutputGradients) -> list[float]:
        self._delta = np.array([output_grads.get(j, 0.0) for j in range(len(self._weights))])
        return self._drop_constants(self._delta.dot(self._weights).tolist())

    def _drop_constants(self, per_operand: list[float]) -> list[float]:
        if self.inputs is self.operands:
            return per_operand
        return list(compress(per_operand, [isinstance(x, Value) for x in self.operands]))

    def are_array_grads_bounded(self, output_grads: OutputGradients) -> bool:
        # If its square is finite, a contribution is too small to overflow any finite gradient.
        square = float(np.vdot(self._delta, self._delta)) * (1 + float(np.vdot(self._x, self._x)))
        return isfinite(square)

    def add_array_grads(self, output_grads: OutputGradients, targets: Any = None) -> None:
        self.weight.add_gradient(np.dot(self._delta[:, None], self._x[None]), targets)
        if self.bias is not None:
            self.bias.add_gradient(self._delta, targets)

    def is_stale(self, index: int) -> bool:
        recorded = [self._x, self._weights[index]]
        current = [np.array(list(map(read_untraced, self.operands)))]
        current.append(self.weight.get_views()[0][index])
        if self.bias is not None and self._biases is not None:
            recorded.append(self._biases[index])
            current.append(self.bias.get_views()[0][index])
        return any(then.tobytes() != now.tobytes() for then, now in zip(recorded, current))
