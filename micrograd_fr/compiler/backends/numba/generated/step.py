"""Emit one training step: both passes on a batch, and then the update of every weight."""

from itertools import batched
from typing import Any, NamedTuple

from llvmlite import ir

from micrograd_fr.compiler.backends.numba.batch_loading import load_row_indices
from micrograd_fr.compiler.backends.numba.simd import (
    FLOAT64,
    INT64,
    LANES,
    Emitter,
    LLVMValue,
    Vector,
    sum_lanes,
)
from micrograd_fr.compiler.backends.numba.update_rules import SETTING_COUNT, RuleEmitter
from micrograd_fr.compiler.backends.numba.vector_math import propagate_non_finite
from micrograd_fr.compiler.lowering import LoweredProgram
from micrograd_fr.optim import Optimizer

from .lanes import Lane, list_lanes, split_vector
from .passes import PassEmitter

# The parameters are memory, state, settings, X, T, order, example_count, lr and step_number, as in
# kernels.py. The result is the sum of the examples' losses, or NaN if the step is not finite.
SIGNATURE = ir.FunctionType(
    FLOAT64, [*[FLOAT64.as_pointer()] * 5, INT64.as_pointer(), INT64, FLOAT64, FLOAT64]
)


def choose_width(batch_size: int) -> int:
    """Return the number of examples in one pass. Each vector hides latency, but adds code."""
    if batch_size == 1:
        return 1
    vector_count = -(-batch_size // LANES)
    return LANES * (3 if vector_count > 8 else min(vector_count, 2))


class StepOptions(NamedTuple):
    """What a step function is specialized for, apart from its program."""

    batch_size: int
    x_column_count: int
    optimizer_class: type[Optimizer]


class StepEmitter:
    """Emits the body of a step function.

    Args:
        function: An empty LLVM function of type SIGNATURE.
        program: The program, whose first output is the loss. It has no uniform instruction.
        options: The batch size, the layout of the data, and the optimizer.
    """

    def __init__(self, function: Any, program: LoweredProgram, options: StepOptions) -> None:
        self._builder = ir.IRBuilder(function.append_basic_block())
        *arrays, self._order, self._example_count, lr, step_number = function.args
        for pointer in (*arrays, self._order):
            pointer.add_attribute("noalias")
        self._memory, self._state, settings, X, T = (
            Emitter(None, self._builder, array) for array in arrays
        )
        numbers = [  # The last arguments of `update`.
            *map(settings.broadcast_float, (step_number, lr)),
            *map(settings.load_broadcast, range(1, SETTING_COUNT)),
        ]
        self._rule = RuleEmitter(options.optimizer_class, numbers, may_contract=True)
        x_column_count = options.x_column_count
        self._tables = (X, x_column_count), (T, program.input_count - x_column_count)
        self._options = options
        self._width = choose_width(options.batch_size)
        if self._width == 1:
            self._example_count = INT64(1)
        addresses = program.address_uniform_leaves().tolist()  # The trained weights come first.
        self._weights = sorted(program.trained.tolist(), key=addresses.__getitem__)
        self._passes = PassEmitter(self._memory, program, addresses, self._width)
        self._zeros = self._memory.create_zeros().coerce(-0.0)  # LLVM drops an addition of −0.

    def emit_step(self) -> None:
        """Emit the whole function."""
        losses, *lane_grads = self._emit_batch_loop()
        # Multiplying the new numbers shows whether all are finite. Two sums halve the latency.
        checks = self._zeros, self._zeros
        for start in range(0, len(self._weights), LANES):
            block = tuple(self._weights[start : start + LANES])
            if lane_grads:
                padding = [self._zeros] * (LANES - len(block))
                grads = sum_lanes(lane_grads[start : start + LANES] + padding)
            else:
                grads = self._passes.emit_example_grads(block)
            for pair in batched(self._emit_update(start, len(block), grads), 2, strict=False):
                checks = checks[1], pair[0].multiply_add(pair[-1], checks[0])
        loss_sum = sum_lanes([propagate_non_finite(losses, *checks)])
        self._builder.ret(self._builder.extract_element(loss_sum.value, INT64(0)))

    def _emit_batch_loop(self) -> list[Vector]:
        """Emit both passes, and return the sums over the batch, which still have LANES terms each.

        The first is the loss. The others are the weights' gradients, unless `_width` is 1.
        """
        builder, emitter, passes = self._builder, self._memory, self._passes
        lane_count = max(self._width, LANES)
        example_count = self._example_count
        loss_grad = 1 / emitter.broadcast_float(builder.sitofp(example_count, FLOAT64), lane_count)
        summed_weights = self._weights if self._width > 1 else []
        is_single_pass = self._options.batch_size <= self._width
        entry_block = builder.block
        with emitter.loop(INT64(1) if is_single_pass else example_count, self._width) as first:
            phis = [builder.phi(self._zeros.value.type) for _ in range(1 + len(summed_weights))]
            loss_sum, *grad_sums = map(self._zeros.coerce, phis)
            is_used = emitter.mask_first_lanes(builder.sub(example_count, first), lane_count)
            losses = passes.emit_forward(self._load_inputs(first)).where(is_used, 0)
            passes.emit_backward(loss_grad.where(is_used, 0))
            sums = [
                sum(split_vector(losses, LANES), loss_sum),
                *map(passes.emit_weight_grad, summed_weights, grad_sums),
            ]
            for phi, total in zip(phis, sums):
                phi.add_incoming(self._zeros.value, entry_block)
                phi.add_incoming(total.value, builder.block)
        return sums

    def _load_inputs(self, first_example: LLVMValue) -> list[list[Lane]]:
        """Return the lanes of each input. Unused lanes repeat the last example."""
        rows = load_row_indices(
            self._memory, self._order, first_example, self._example_count, self._width
        )
        inputs: list[list[Lane]] = []
        columns_per_load = LANES if self._width == 1 else 1
        for table, column_count in self._tables:
            for columns in batched(range(column_count), columns_per_load, strict=False):
                vectors = [
                    table.load((row, column_count), columns[0], lane_count=len(columns))
                    for row in rows
                ]
                inputs += map(list, zip(*map(list_lanes, vectors)))
        return inputs

    def _emit_update(self, start: int, count: int, grads: Vector) -> list[Vector]:
        """Update `count` weights from address `start`, and return the vectors that it stores."""
        optimizer_class = self._options.optimizer_class
        state_starts = [start + k * len(self._weights) for k in range(optimizer_class.state_count)]
        locations = [(self._memory, start), *((self._state, offset) for offset in state_starts)]
        lanes = [min(lane, count - 1) for lane in range(LANES)]  # Unused lanes repeat the last.
        old_vectors = [
            array.load(offset, lane_count=count).shuffle_lanes(lanes) for array, offset in locations
        ]
        new_vectors = self._rule.emit_update(old_vectors, grads.shuffle_lanes(lanes))
        for index, vector in new_vectors.items():
            array, offset = locations[index]
            array.store(vector.shuffle_lanes(list(range(count))), offset)
        return list(new_vectors.values())
