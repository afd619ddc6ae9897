"""Execute a lowered program by interpreting its tape with the Numba kernels."""

import numpy as np
from numpy.typing import NDArray

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.compiler.backends.executor import Executor
from micrograd_fr.compiler.lowering import LoweredProgram
from micrograd_fr.optim import Optimizer

from . import kernels, update_rules
from . import tape_format as fmt
from .assembler import Assembler
from .generated.native import compile_step_function
from .generated.step import StepOptions
from .simd import LANES

# About 20 ms of arithmetic. A KeyboardInterrupt is delivered only between kernel calls.
MAX_FLOPS_PER_CALL = 400_000_000
ELEMENTWISE_FLOPS = 12  # The estimate for one elementwise instruction.
CACHE_LINE_BYTES = 64


class NumbaExecutor(Executor):
    """A tape and its memory.

    Args:
        program: The program to run.
        batch_size: The batch size to lay out memory for, or 0 for `evaluate_point` alone.

    Attributes:
        program: The argument of that name.
        max_steps_per_call: The maximum number of steps for one call of `train`.

    Raises:
        CompileError: If the program needs too much memory.
    """

    def __init__(self, program: LoweredProgram, batch_size: int) -> None:
        assembler = Assembler(program, batch_size, LANES)
        memory = _allocate_aligned(fmt.REGION_COUNT * assembler.region_size)
        grads = memory[fmt.GRAD_REGION * assembler.region_size :]
        super().__init__(program, assembler.addresses, memory, grads)
        update_rules.install_compiled_rules()
        self.program = program
        self._step_functions: dict[StepOptions, int] = {}
        self._tape = assembler.tape
        self._batch_size = batch_size
        chunk_size = assembler.chunk_size
        self._identity_order = np.arange(chunk_size)

        read_counts = map(program.count_reads, program.order)
        row_flops = sum(count if count > 2 else ELEMENTWISE_FLOPS for count in read_counts)
        row_flops += program.input_count + 1
        self._rows_per_call = max(1, MAX_FLOPS_PER_CALL // (row_flops * chunk_size)) * chunk_size
        update_flops = 20 * len(self.weights) + 500
        self.max_steps_per_call = MAX_FLOPS_PER_CALL // (
            row_flops * max(batch_size, 8) + update_flops
        )

    def _evaluate_rows(self, X: Array, T: Array, output_grads: Array, input_grads: Array) -> Array:
        outputs = np.empty((len(X), self.output_count))
        arrays = (
            _as_kernel_array(X),
            _as_kernel_array(T),
            _as_kernel_array(output_grads),
            outputs,
            input_grads,
            self._identity_order,
        )
        for start in range(0, len(X), self._rows_per_call):
            stop = min(start + self._rows_per_call, len(X))
            kernels.evaluate_rows.run(self._tape, self._memory, *arrays, start, stop)
        return outputs

    def evaluate_point(self, point: Array, with_gradient: bool) -> Array | None:
        """See `Executor.evaluate_point`. This requires `batch_size=0`."""
        gradient_size = self.input_count if with_gradient else 0
        results = np.empty(self.output_count + gradient_size)
        is_finite = kernels.evaluate_point.run(self._tape, self._memory, point, results)
        return results if is_finite else None

    def get_step_function(self, x_column_count: int, optimizer: Optimizer) -> int:
        """Return the address of generated code for a training step, compiling it if necessary."""
        options = StepOptions(self._batch_size, x_column_count, type(optimizer))
        if options not in self._step_functions:
            self._step_functions[options] = compile_step_function(self.program, options)
        return self._step_functions[options]

    def train(
        self,
        X: Array,
        T: Array,
        row_orders: NDArray[np.intp],
        start_step: int,
        stop_step: int,
        loss_sums: Array,
        max_loss_sum: float,
        optimizer: Optimizer,
        state: Array,
        optimizer_step_count: int,
        lr_factors: Array,
        max_grad_norm: float,
        step_function: int,
    ) -> int:
        """Run training steps on the program's first output, and update `weights` in place.

        Args:
            X: The inputs, with one row per example.
            T: The targets, likewise.
            row_orders: The order of the rows in each epoch. The last order serves later epochs.
            start_step: The first step to run. Step 0 is the first batch of epoch 0.
            stop_step: The step to stop before.
            loss_sums: For each epoch, the sum of the examples' losses. Updated in place.
            max_loss_sum: Training stops early after an epoch whose sum exceeds this.
            optimizer: A built-in optimizer, which supplies the update rule and its settings.
            state: The optimizer's state, in the order of `weights`. Updated in place.
            optimizer_step_count: The number of steps that the optimizer has already taken.
            lr_factors: A multiplier of the learning rate for each step, or an empty array.
            max_grad_norm: The norm to which each step's gradient is clipped, or inf.
            step_function: A result of `get_step_function`, which does not clip, or 0 for the tape.

        Returns:
            The next step to run. If a step is not finite, the result is `-1 - step`, and
            `weights` and `state` are invalid.
        """
        self.gradient.fill(0)
        next_step: int = kernels.train.run(
            self._tape,
            self._memory,
            _as_kernel_array(X),
            _as_kernel_array(T),
            row_orders,
            self._batch_size,
            start_step,
            stop_step,
            loss_sums,
            max_loss_sum,
            update_rules.RULES.index(optimizer.update),
            np.array(update_rules.pad_settings(optimizer.settings())),
            state,
            optimizer_step_count,
            lr_factors,
            max_grad_norm,
            step_function,
        )
        return next_step


def _allocate_aligned(size: int) -> Array:
    """Return at least `size` zeros, starting on a cache line."""
    block = np.zeros(size + CACHE_LINE_BYTES // 8)
    padding_bytes = -block.ctypes.data % CACHE_LINE_BYTES
    return block[padding_bytes // block.itemsize :]


def _as_kernel_array(array: Array) -> Array:
    """Return `array` as C-contiguous, aligned and writable, which the kernel signatures require."""
    return array if array.flags.carray else array.copy()
