"""Emit SIMD code as LLVM IR.

Arithmetic on a Vector computes nothing: it emits the instructions that will. An ordinary formula,
evaluated once on Vectors while Numba compiles, therefore becomes vector code. A *lane* is one of
the floats in a vector.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from .lazy_imports import resolve_lazy_globals

LANES = 8 if not config.CPU_NAME and binding.get_host_cpu_features().get("avx512f") else 4

FLOAT64 = ir.DoubleType()
INT64 = ir.IntType(64)

# Neither llvmlite nor Numba has type annotations.
type LLVMValue = Any
type Pointer = Any  # In code that Numba compiles: the result of `get_pointer`.
type Routine = Any  # The result of `vector_routine`.


def _define_operator(
    instruction: str, is_reflected: bool = False
) -> Callable[[Vector, Vector | float], Vector]:
    def emit_operator(self: Vector, other: Vector | float) -> Vector:
        left, right = self.value, self.coerce(other).value
        if is_reflected:
            left, right = right, left
        return self.coerce(getattr(self.builder, instruction)(left, right))

    return emit_operator


def _define_comparison(predicate: str) -> Callable[[Vector, Vector | float], LLVMValue]:
    def emit_comparison(self: Vector, other: Vector | float) -> LLVMValue:
        return self.builder.fcmp_ordered(predicate, self.value, self.coerce(other).value)

    return emit_comparison


class Vector:
    """An LLVM vector of float64. Comparisons return a mask for `where`, and are false on NaN.

    Args:
        emitter: The emitter of the enclosing routine.
        value: The LLVM value to wrap.
    """

    def __init__(self, emitter: Emitter, value: LLVMValue) -> None:
        self.emitter = emitter
        self.builder = emitter.builder
        self.value = value
        self.lane_count: int = value.type.count

    __add__ = __radd__ = _define_operator("fadd")
    __mul__ = __rmul__ = _define_operator("fmul")
    __sub__ = _define_operator("fsub")
    __rsub__ = _define_operator("fsub", is_reflected=True)
    __truediv__ = _define_operator("fdiv")
    __rtruediv__ = _define_operator("fdiv", is_reflected=True)
    __lt__ = _define_comparison("<")
    __le__ = _define_comparison("<=")
    __gt__ = _define_comparison(">")
    __ge__ = _define_comparison(">=")
    equals = _define_comparison("==")

    def __neg__(self) -> Vector:
        return self.coerce(self.builder.fneg(self.value))

    def __abs__(self) -> Vector:
        return self.call_intrinsic("fabs")

    def coerce(self, x: Vector | float | LLVMValue) -> Vector:
        """Return `x` as a Vector. A number is broadcast to this vector's lane count."""
        if isinstance(x, (int, float)):
            x = ir.Constant(self.value.type, [float(x)] * self.lane_count)
        return x if isinstance(x, Vector) else Vector(self.emitter, x)

    def where(self, mask: LLVMValue, otherwise: Vector | float) -> Vector:
        """Select this vector's lanes where `mask` is true, and those of `otherwise` elsewhere."""
        return self.coerce(self.builder.select(mask, self.value, self.coerce(otherwise).value))

    def call_intrinsic(self, name: str, *others: Vector | float) -> Vector:
        """Call the LLVM intrinsic `name`, such as "sqrt", on this vector and `others`."""
        operands = [self.value, *(self.coerce(other).value for other in others)]
        signature = ir.FunctionType(self.value.type, [self.value.type] * len(operands))
        symbol = f"llvm.{name}.v{self.lane_count}f64"
        function = cgutils.get_or_insert_function(self.builder.module, signature, symbol)
        return self.coerce(self.builder.call(function, operands))

    def multiply_add(self, factor: Vector | float, addend: Vector | float) -> Vector:
        """Return `self * factor + addend`, fused if the CPU supports it."""
        return self.call_intrinsic("fmuladd", factor, addend)

    def transform_bits(self, *operations: tuple[str, int]) -> Vector:
        """Apply (integer instruction, constant operand) pairs to the bit pattern of each lane."""
        integer_type = ir.VectorType(INT64, self.lane_count)
        bits = self.builder.bitcast(self.value, integer_type)
        for instruction, constant in operations:
            operand = ir.Constant(integer_type, [constant] * self.lane_count)
            bits = getattr(self.builder, instruction)(bits, operand)
        return self.coerce(self.builder.bitcast(bits, self.value.type))

    def shuffle_lanes(self, indices: list[int], other: Vector | None = None) -> Vector:
        """Return the lanes at `indices` in the concatenation of this vector and `other`."""
        if indices == list(range(self.lane_count)):
            return self
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)
        return self.coerce(self.builder.shuffle_vector(self.value, (other or self).value, mask))

    def interleave_blocks(self, other: Vector, block_size: int) -> tuple[Vector, Vector]:
        """Return the even blocks of lanes of both vectors, alternating, and then the odd blocks."""
        even = [i if i // block_size % 2 == 0 else LANES + i - block_size for i in range(LANES)]
        odd = [i + block_size for i in even]
        return self.shuffle_lanes(even, other), self.shuffle_lanes(odd, other)

    def map_lanes(self, function: Callable[..., float], *others: Vector) -> Vector:
        """Compile a scalar `function` and call it on each lane. An exception gives NaN."""
        resolve_lazy_globals(function)
        context, builder = self.emitter.context, self.builder
        signature = types.float64(*[types.float64] * (1 + len(others)))
        compiled = context.compile_subroutine(builder, function, signature)
        result = VectorVariable(self)
        with self.emitter.loop(INT64(self.lane_count)) as lane:
            operands = [builder.extract_element(vector.value, lane) for vector in (self, *others)]
            status, scalar = context.call_internal_no_propagate(
                builder, compiled.fndesc, signature, operands
            )
            scalar = builder.select(status.is_error, FLOAT64(float("nan")), scalar)
            result.set(self.coerce(builder.insert_element(result.get().value, scalar, lane)))
        return result.get()


def pack_lanes(vectors: list[Vector]) -> Vector:
    """Concatenate LANES one-lane `vectors` into one full vector."""
    while len(vectors) > 1:
        indices = list(range(2 * LANES // len(vectors)))
        vectors = [a.shuffle_lanes(indices, b) for a, b in zip(vectors[::2], vectors[1::2])]
    return vectors[0]


def sum_lanes(vectors: list[Vector]) -> Vector:
    """Return a vector whose lane i is the sum of `vectors[i]`. Their count must be a power of 2."""
    block_size = 1  # The lanes of one block hold partial sums of different vectors.
    while len(vectors) > 1:
        halves = (a.interleave_blocks(b, block_size) for a, b in zip(vectors[::2], vectors[1::2]))
        vectors = [even + odd for even, odd in halves]
        block_size *= 2
    (sums,) = vectors
    while sums.lane_count > block_size:
        lanes = list(range(sums.lane_count))
        half = sums.lane_count // 2
        sums = sums.shuffle_lanes(lanes[:half]) + sums.shuffle_lanes(lanes[half:])
    return sums


def transpose_block(block: list[Vector]) -> list[Vector]:
    """Transpose LANES full vectors in place, in log₂(LANES) rounds of shuffles."""
    for round_index in range(LANES.bit_length() - 1):
        size = 2**round_index
        for i in range(LANES):
            if not i & size:
                block[i], block[i + size] = block[i].interleave_blocks(block[i + size], size)
    return block


class Emitter:
    """Emits the body of a vector routine.

    Args:
        context: Numba's target context, which only `Vector.map_lanes` needs.
        builder: The LLVM IR builder.
        memory: A pointer to the float64 array that `load` and `store` address.
    """

    def __init__(self, context: Any, builder: Any, memory: LLVMValue) -> None:
        self.context = context
        self.builder = builder
        self._memory = memory

    def rebase(self, memory: LLVMValue) -> Emitter:
        """Return an emitter for the same code that addresses another array."""
        return Emitter(self.context, self.builder, memory)

    def shift(self, *offsets: LLVMValue) -> Emitter:
        """Return an emitter whose addresses are relative to `add_offsets(*offsets)`."""
        offset = self.add_offsets(*offsets)
        return self.rebase(self.builder.gep(self._memory, [offset], source_etype=FLOAT64))

    def shift_opaquely(self, *offsets: LLVMValue) -> Emitter:
        """Like `shift`, but keep the pointer in one register, by passing it through empty assembly.

        In a loop, LLVM would otherwise increment each address that is derived from the pointer.
        """
        memory = self.shift(*offsets)._memory
        signature = ir.FunctionType(memory.type, [memory.type])
        return self.rebase(self.builder.asm(signature, "", "=r,0", [memory], side_effect=False))

    def prefetch(self, *offsets: LLVMValue) -> None:
        """Start to load a cache line. The address need not be valid."""
        pointer = self._get_vector_pointer(offsets, FLOAT64)
        options = [ir.IntType(32)(option) for option in (0, 3, 1)]  # To read, soon, as data.
        signature = ir.FunctionType(ir.VoidType(), [x.type for x in (pointer, *options)])
        function = cgutils.get_or_insert_function(
            self.builder.module, signature, "llvm.prefetch.p0"
        )
        self.builder.call(function, [pointer, *options])

    def add_offsets(self, *offsets: LLVMValue) -> LLVMValue:
        """Sum Python or LLVM integers. A pair `(a, b)` contributes the product `a * b`."""
        total = INT64(sum(offset for offset in offsets if isinstance(offset, int)))
        for offset in offsets:
            if isinstance(offset, int):
                continue
            factors = offset if isinstance(offset, tuple) else (offset, 1)
            a, b = (INT64(x) if isinstance(x, int) else x for x in factors)
            total = self.builder.add(total, self.builder.mul(a, b))
        return total

    def load(self, *offsets: LLVMValue, lane_count: int = LANES) -> Vector:
        """Load `lane_count` consecutive floats from the address `add_offsets(*offsets)`."""
        vector_type = ir.VectorType(FLOAT64, lane_count)
        pointer = self._get_vector_pointer(offsets, vector_type)
        return Vector(self, self.builder.load(pointer, align=8, typ=vector_type))

    def load_broadcast(self, *offsets: LLVMValue) -> Vector:
        """Load one float into every lane."""
        return self.load(*offsets, lane_count=1).shuffle_lanes([0] * LANES)

    def load_integer(self, array: LLVMValue, *offsets: LLVMValue) -> LLVMValue:
        """Load `array[add_offsets(*offsets)]` from an integer array, such as the tape."""
        pointer = self.builder.gep(array, [self.add_offsets(*offsets)])
        return self.builder.sext(self.builder.load(pointer), INT64)

    def store(self, vector: Vector, *offsets: LLVMValue) -> None:
        """Store `vector` at the address `add_offsets(*offsets)`."""
        pointer = self._get_vector_pointer(offsets, vector.value.type)
        self.builder.store(vector.value, pointer, align=8)

    def create_zeros(self, lane_count: int = LANES) -> Vector:
        """Return a vector of zeros."""
        return Vector(self, ir.Constant(ir.VectorType(FLOAT64, lane_count), None))

    def broadcast_float(self, number: LLVMValue, lane_count: int = LANES) -> Vector:
        """Return a vector with an LLVM float in every lane."""
        zeros = self.create_zeros(lane_count)
        first_lane = self.builder.insert_element(zeros.value, number, INT64(0))
        return zeros.coerce(first_lane).shuffle_lanes([0] * lane_count)

    def mask_first_lanes(self, count: LLVMValue, lane_count: int = LANES) -> LLVMValue:
        """Return a mask that is true in the first `count` lanes."""
        limit = self.broadcast_float(self.builder.sitofp(count, FLOAT64), lane_count)
        return limit > ir.Constant(limit.value.type, list(map(float, range(lane_count))))

    def is_equal(self, integer: LLVMValue, constant: int) -> LLVMValue:
        """Return the LLVM Boolean `integer == constant`."""
        return self.builder.icmp_signed("==", integer, INT64(constant))

    @contextmanager
    def loop(self, stop: LLVMValue, step: int = 1) -> Iterator[LLVMValue]:
        """Emit `for index in range(0, stop, step)` around the block. `stop` must be positive."""
        builder = self.builder
        entry_block = builder.block
        body_block = builder.append_basic_block()
        builder.branch(body_block)
        builder.position_at_end(body_block)
        index = builder.phi(INT64)
        index.add_incoming(INT64(0), entry_block)
        yield index
        next_index = self.add_offsets(index, step)
        index.add_incoming(next_index, builder.block)
        exit_block = builder.append_basic_block()
        branch = builder.cbranch(builder.icmp_signed("<", next_index, stop), body_block, exit_block)
        # The routines unroll explicitly where it helps. LLVM's unrolling only adds compile time.
        module = builder.module
        no_unroll = module.add_metadata(["llvm.loop.unroll.disable"])
        # A loop ID must be a distinct node that refers to itself. The integer makes it distinct.
        loop_id = module.add_metadata([no_unroll, INT64(len(module.metadata))])
        loop_id.operands = (loop_id, no_unroll)
        branch.set_metadata("llvm.loop", loop_id)
        builder.position_at_end(exit_block)

    def loop_in_blocks(
        self, length: LLVMValue, block_sizes: Sequence[int]
    ) -> Iterator[tuple[LLVMValue, int]]:
        """Emit a loop for each block size, over as much as it fits of the rest of `length`.

        The last block size must divide `length`, and every other block size.

        Yields:
            (index, block size) once for each loop body that the caller must emit.
        """
        builder = self.builder
        start = INT64(0)
        for size in block_sizes:
            rest = builder.sub(length, start)
            covered = builder.sub(rest, builder.urem(rest, INT64(size)))
            is_needed = builder.icmp_signed(">", covered, INT64(0))
            with builder.if_then(is_needed), self.loop(covered, size) as index:
                yield builder.add(start, index), size
            start = builder.add(start, covered)

    def switch[Case](self, selector: LLVMValue, cases: list[Case]) -> Iterator[Case]:
        """Emit a switch. What the caller emits for `cases[i]` runs if `selector` equals i."""
        exit_block = self.builder.append_basic_block()
        switch = self.builder.switch(selector, exit_block)
        for index, case in enumerate(cases):
            block = self.builder.append_basic_block()
            switch.add_case(INT64(index), block)
            self.builder.position_at_end(block)
            yield case
            self.builder.branch(exit_block)
        self.builder.position_at_end(exit_block)

    def _get_vector_pointer(self, offsets: Sequence[LLVMValue], vector_type: Any) -> LLVMValue:
        # A constant in its own step becomes a displacement, and needs no register.
        pointer = self._memory
        for is_constant in (False, True):
            offset = self.add_offsets(*(x for x in offsets if isinstance(x, int) == is_constant))
            pointer = self.builder.gep(pointer, [offset], source_etype=FLOAT64)
        return self.builder.bitcast(pointer, vector_type.as_pointer())


class VectorVariable:
    """A mutable vector, such as a loop's accumulator. LLVM promotes it to a register.

    Args:
        initial: Its initial value.
    """

    def __init__(self, initial: Vector) -> None:
        self._emitter = initial.emitter
        self._slot = cgutils.alloca_once(initial.builder, initial.value.type)
        self.set(initial)

    def get(self) -> Vector:
        return Vector(self._emitter, self._emitter.builder.load(self._slot))

    def set(self, vector: Vector) -> None:
        self._emitter.builder.store(vector.value, self._slot)


def vector_routine(emit_body: Callable[..., Vector | None]) -> Routine:
    """Turn a code generator into a function that kernels can call.

    Args:
        emit_body: Called at compile time as `emit_body(emitter, *arguments)`. It may return a
            Vector, whose first lane is then the routine's result.

    Returns:
        A Numba intrinsic, called as `routine(memory, arguments)`. `arguments` is a tuple of
        integers, floats and pointers.
    """

    def infer_signature(_: Any, memory_type: Any, argument_types: Any) -> Any:
        def generate_code(context: Any, builder: Any, _: Any, values: Any) -> LLVMValue:
            memory, argument_tuple = values
            arguments = []
            for value, value_type in zip(
                cgutils.unpack_tuple(builder, argument_tuple), argument_types
            ):
                if not isinstance(value_type, (types.CPointer, types.Float)):
                    value = context.cast(builder, value, value_type, types.int64)
                arguments.append(value)
            result = emit_body(Emitter(context, builder, memory), *arguments)
            return FLOAT64(0) if result is None else builder.extract_element(result.value, INT64(0))

        return types.float64(memory_type, argument_types), generate_code

    return intrinsic(infer_signature)


def _infer_pointer_signature(_: Any, array_type: Any) -> Any:
    def generate_code(context: Any, builder: Any, _: Any, values: Any) -> LLVMValue:
        return context.make_array(array_type)(context, builder, values[0]).data

    return types.CPointer(array_type.dtype)(array_type), generate_code


# get_pointer(array) returns the array's data pointer. Indexing it skips the negative-index check.
get_pointer = intrinsic(_infer_pointer_signature)
