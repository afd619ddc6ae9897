"""Vector routines for elementwise instructions. interpreter.py describes the common parameters."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from itertools import product
from operator import mul

from micrograd_fr.compiler.opcodes import (
    ELEMENTWISE_OPCODES,
    build_rule_graph,
    get_constant_grad_mask,
)
from micrograd_fr.engine.graph import topological_order
from micrograd_fr.engine.value import Scalar, Value

from . import tape_format as fmt
from .simd import INT64, LANES, Emitter, LLVMValue, Vector, VectorVariable, vector_routine
from .vector_math import VECTOR_FUNCTIONS, replace_inf_with_nan

INTERLEAVED_VECTOR_COUNT = 3
# These are unary, so their operand is always a whole row and never a broadcast vector.
HIGH_LATENCY_OPCODES = {"tanh", "sigmoid", "exp", "log", "log1p", "softplus"}


def _get_small_exponent(node: Value) -> int:
    """Return the exponent if `node` is a first, second or third power, and otherwise 0."""
    exponent = node.operands[1] if node.op == "**" else None
    return int(exponent) if type(exponent) is float and exponent in (1, 2, 3) else 0


def replay_graph(
    roots: Sequence[Scalar],
    leaves: Mapping[Value, Vector],
    functions: Mapping[str, Callable[..., Vector]] = VECTOR_FUNCTIONS,
) -> list[Vector]:
    """Emit the graph of `roots` on the Vectors of its `leaves`, and return those of `roots`.

    An operation that is not in `functions` is evaluated on each lane.
    """
    vectors = dict(leaves)
    template = next(iter(vectors.values()))

    def get_vector(scalar: Scalar) -> Vector:
        return vectors[scalar] if isinstance(scalar, Value) else template.coerce(scalar)

    for node in topological_order(*(root for root in roots if isinstance(root, Value))):
        if node in vectors or node.operation is None:
            continue
        operands = list(map(get_vector, node.operands))
        if exponent := _get_small_exponent(node):
            vectors[node] = replace_inf_with_nan(reduce(mul, [operands[0]] * exponent))
        elif node.op in functions:
            vectors[node] = functions[node.op](*operands)
        else:
            result = operands[0].map_lanes(node.operation.evaluate, *operands[1:])
            # x - x is NaN if x is not finite, and 0 otherwise.
            vectors[node] = replace_inf_with_nan(result) + sum(x - x for x in operands)
    return list(map(get_vector, roots))


def emit_rule(opcode: str, a: Vector, b: Vector, with_local_grads: bool) -> list[Vector]:
    """Replay the opcode's rule graph on Vectors, and return [result, *local gradients].

    The position of each Vector in that list is the number of the memory region that stores it.
    """
    rule = build_rule_graph(opcode)
    roots: list[Scalar] = [rule.result, *rule.local_grads] if with_local_grads else [rule.result]
    return replay_graph(roots, dict(zip(rule.operands, (a, b))))


@cache
def is_vectorized(opcode: str) -> bool:
    """Return whether `emit_rule` needs no call for each lane."""
    rule = build_rule_graph(opcode)
    nodes = topological_order(rule.result, *(x for x in rule.local_grads if isinstance(x, Value)))
    return all(x.op in VECTOR_FUNCTIONS or _get_small_exponent(x) for x in nodes if x.operation)


@vector_routine
def forward_elementwise(
    emitter: Emitter,
    tape: LLVMValue,
    instruction: LLVMValue,
    store_local_grads: LLVMValue,
    width: LLVMValue,
) -> None:
    """Compute the instruction's rows, and their local gradients if `store_local_grads` is 1."""
    opcode_number = emitter.load_integer(tape, instruction, fmt.OPCODE)
    row_count = emitter.load_integer(tape, instruction, fmt.ROW_COUNT)
    result_list = emitter.load_integer(tape, instruction, fmt.RESULTS)
    a_list = emitter.load_integer(tape, instruction, fmt.A)
    b_list = emitter.load_integer(tape, instruction, fmt.B)
    a_stride = emitter.load_integer(tape, instruction, fmt.A_STRIDE)
    b_stride = emitter.load_integer(tape, instruction, fmt.B_STRIDE)
    region_size = emitter.load_integer(tape, fmt.REGION_SIZE)
    first_result_row = emitter.load_integer(tape, result_list)
    a_region = emitter.load_integer(tape, instruction, fmt.A_LOCAL_GRAD_REGION)
    region_numbers = fmt.VALUE_REGION, a_region, fmt.LOCAL_GRAD_REGION + 1
    regions = [emitter.shift((region_size, number)) for number in region_numbers]

    selector = emitter.add_offsets((opcode_number, 2), store_local_grads)
    cases = list(product(ELEMENTWISE_OPCODES, (False, True)))
    for opcode, with_local_grads in emitter.switch(selector, cases):
        is_constant = (False, *get_constant_grad_mask(opcode))
        # A long dependency chain leaves the CPU idle, unless several vectors are interleaved.
        interleaved = [INTERLEAVED_VECTOR_COUNT * LANES] if opcode in HIGH_LATENCY_OPCODES else []
        with emitter.loop(row_count) as row:
            result_row = emitter.load_integer(tape, result_list, row)
            a_row = emitter.load_integer(tape, a_list, row)
            b_row = emitter.load_integer(tape, b_list, row)
            for column, lane_count in emitter.loop_in_blocks(width, [*interleaved, LANES]):
                a = emitter.load(a_row, (column, a_stride), lane_count=lane_count)
                b = emitter.load(b_row, (column, b_stride), lane_count=lane_count)
                for index, vector in enumerate(emit_rule(opcode, a, b, with_local_grads)):
                    if is_constant[index]:
                        regions[index].store(vector, first_result_row)
                    else:
                        regions[index].store(vector, result_row, column)


@vector_routine
def backward_elementwise(
    emitter: Emitter,
    tape: LLVMValue,
    instruction: LLVMValue,
    position: LLVMValue,
    width: LLVMValue,
) -> None:
    """Apply the chain rule from the instruction's rows to its operands at `position` (0 or 1)."""
    row_count = emitter.load_integer(tape, instruction, fmt.ROW_COUNT)
    result_list = emitter.load_integer(tape, instruction, fmt.RESULTS)
    has_inactive_branch = emitter.load_integer(tape, instruction, fmt.HAS_INACTIVE_BRANCH)
    operand_list = emitter.load_integer(tape, instruction, position, fmt.A)
    operand_stride = emitter.load_integer(tape, instruction, position, fmt.A_STRIDE)
    grad_mode = emitter.load_integer(tape, instruction, position, fmt.A_GRAD_MODE)
    constant_flag = emitter.load_integer(tape, instruction, position, fmt.A_HAS_CONSTANT_GRAD)
    has_constant_grad = emitter.is_equal(constant_flag, 1)
    region_size = emitter.load_integer(tape, fmt.REGION_SIZE)
    grad_offset = emitter.add_offsets((region_size, fmt.GRAD_REGION))
    local_grad_offset = emitter.add_offsets(
        (region_size, fmt.LOCAL_GRAD_REGION), (region_size, position)
    )
    first_result_row = emitter.load_integer(tape, result_list)

    selector = emitter.add_offsets((has_inactive_branch, 2), grad_mode, -fmt.ASSIGN)
    cases = list(product((False, True), (fmt.ASSIGN, fmt.ADD)))
    for mask_inactive, mode in emitter.switch(selector, cases):
        with emitter.loop(row_count) as row:
            result_row = emitter.load_integer(tape, result_list, row)
            operand_row = emitter.load_integer(tape, operand_list, row)
            with emitter.loop(width, LANES) as column:
                result = emitter.add_offsets(result_row, column)
                source = emitter.builder.select(has_constant_grad, first_result_row, result)
                local_grad = emitter.load(source, local_grad_offset)
                contribution = emitter.load(result, grad_offset) * local_grad
                if mask_inactive:  # An inactive branch contributes 0, even for a NaN gradient.
                    contribution = emitter.create_zeros().where(local_grad.equals(0), contribution)
                target = emitter.add_offsets(operand_row, (column, operand_stride), grad_offset)
                if mode == fmt.ADD:
                    contribution += emitter.load(target)
                emitter.store(contribution, target)


@vector_routine
def run_uniform_code(
    emitter: Emitter, tape: LLVMValue, first_result: LLVMValue, region_size: LLVMValue
) -> None:
    """Compute each uniform instruction and its local gradients, and zero its gradient."""
    builder = emitter.builder
    start = emitter.load_integer(tape, fmt.UNIFORM_CODE)
    stop = emitter.load_integer(tape, fmt.UNIFORM_EDGES)
    count = builder.udiv(builder.sub(stop, start), INT64(fmt.UNIFORM_INSTRUCTION_SIZE))
    # An instruction often reads the previous result, and a register is faster than a reload.
    previous_result = VectorVariable(emitter.load(first_result, -1, lane_count=1))
    with emitter.loop(count) as index:
        result_address = emitter.add_offsets(first_result, index)
        instruction = emitter.add_offsets(start, (index, fmt.UNIFORM_INSTRUCTION_SIZE))
        opcode_number, *operand_addresses = (
            emitter.load_integer(tape, instruction, field)
            for field in range(fmt.UNIFORM_INSTRUCTION_SIZE)
        )
        operands = [VectorVariable(previous_result.get()) for _ in operand_addresses]
        for operand, address in zip(operands, operand_addresses):
            needs_load = builder.icmp_signed("!=", emitter.add_offsets(address, 1), result_address)
            with builder.if_then(needs_load):
                operand.set(emitter.load(address, lane_count=1))
        a, b = (operand.get() for operand in operands)
        emitter.store(a.coerce(0), result_address, (region_size, fmt.GRAD_REGION))
        for opcode in emitter.switch(opcode_number, ELEMENTWISE_OPCODES):
            vectors = emit_rule(opcode, a, b, with_local_grads=True)
            previous_result.set(vectors[0])
            for region, vector in enumerate(vectors):
                emitter.store(vector, result_address, (region_size, region))


@vector_routine
def fill_row(emitter: Emitter, row: LLVMValue, source: LLVMValue, width: LLVMValue) -> None:
    """Copy the float at address `source` to `width` elements from address `row`."""
    vector = emitter.load_broadcast(source)
    with emitter.loop(width, LANES) as column:
        emitter.store(vector, row, column)


@vector_routine
def zero_row(emitter: Emitter, row: LLVMValue, width: LLVMValue) -> None:
    """Set `width` elements from address `row` to 0."""
    with emitter.loop(width, LANES) as column:
        emitter.store(emitter.create_zeros(), row, column)
