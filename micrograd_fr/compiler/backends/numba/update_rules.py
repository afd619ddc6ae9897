"""The built-in optimizers' own `update` functions and gradient clipping, compiled as loops."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import isfinite, nan, sqrt
from typing import Any

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.compiler.tracer import Tracer
from micrograd_fr.engine.graph import topological_order
from micrograd_fr.engine.value import Value
from micrograd_fr.optim import SGD, Adam, Optimizer, RMSprop, Rprop
from micrograd_fr.optim.clipping import compute_clip_factor
from micrograd_fr.optim.optimizer import compiled_rules

from .elementwise import replay_graph
from .kernel_cache import inline_subroutine, kernel, subroutine
from .simd import (
    LANES,
    Emitter,
    LLVMValue,
    Pointer,
    Routine,
    Vector,
    VectorVariable,
    get_pointer,
    sum_lanes,
    vector_routine,
)
from .vector_math import VECTOR_FUNCTIONS

SETTING_COUNT = 6
_OPTIMIZER_CLASSES: list[type[Optimizer]] = [SGD, Adam, RMSprop, Rprop]
RULES = [optimizer_class.update for optimizer_class in _OPTIMIZER_CLASSES]


def _define_contracted(instruction: str) -> Callable[[Vector, Vector], Vector]:
    """Return an operator that LLVM may fuse into a multiply-add."""
    return lambda a, b: a.coerce(
        getattr(a.builder, instruction)(a.value, b.value, flags=["contract"])
    )


def _compute_uniform_power(base: Vector, exponent: Vector) -> Vector:
    power = base.shuffle_lanes([0]).call_intrinsic("pow", exponent.shuffle_lanes([0]))
    return power.shuffle_lanes([0] * base.lane_count)


_FUNCTIONS = VECTOR_FUNCTIONS | {"/": lambda a, b: a / b}  # As in NumPy, 1 / 0 is inf.
_CONTRACTED_FUNCTIONS = _FUNCTIONS | {
    "+": _define_contracted("fadd"),
    "-": _define_contracted("fsub"),
    "*": _define_contracted("fmul"),
}


@cache
def _trace_rule(update: Any, state_count: int) -> tuple[list[Value], list[Value]]:
    """Return the graph of `update`: its arguments, with the settings flattened, and its results."""
    arguments = [Value(0.5) for _ in range(3 + state_count + SETTING_COUNT)]
    settings = arguments[-SETTING_COUNT:]
    results = Tracer(arguments).run(lambda: update(*arguments[:-SETTING_COUNT], settings))
    return arguments, list(results)


class RuleEmitter:
    """Emits an optimizer's `update` on vectors. Create it before any loop over the weights.

    Args:
        optimizer_class: A built-in optimizer.
        settings: The step number and the settings, each in every lane.
        may_contract: Whether to use multiply-adds, which round differently from NumPy.
    """

    def __init__(
        self, optimizer_class: type[Optimizer], settings: list[Vector], may_contract: bool
    ) -> None:
        arguments, self._results = _trace_rule(optimizer_class.update, optimizer_class.state_count)
        self._arguments = arguments[: -len(settings)]
        self._functions = _CONTRACTED_FUNCTIONS if may_contract else _FUNCTIONS
        self._uniforms = dict(zip(arguments[-len(settings) :], settings))
        # A rule raises only its settings to a power.
        powers = [node for node in topological_order(*self._results) if node.op == "**"]
        vectors = replay_graph(powers, self._uniforms, {"**": _compute_uniform_power})
        self._uniforms.update(zip(powers, vectors))

    def emit_update(self, variables: list[Vector], grads: Vector) -> dict[int, Vector]:
        """Return the `variables` that change, by index. The weights come before their state."""
        weights, *state = variables
        leaves = self._uniforms | dict(zip(self._arguments, (weights, grads, *state)))
        results = replay_graph(self._results, leaves, self._functions)
        return {index: new for index, new in enumerate(results) if new is not variables[index]}


def _define_update_loop(is_in_place: bool) -> Routine:
    """Return a routine that applies `RULES[rule_index]`, and gives 0 if all results are finite.

    In place, it also zeroes the gradients. Otherwise it gives the same bits as NumPy.
    """

    def emit_loop(
        weights: Emitter,
        rule_index: LLVMValue,
        weight_count: LLVMValue,
        grad_pointer: LLVMValue,
        state_pointer: LLVMValue,
        state_stride: LLVMValue,
        result_pointer: LLVMValue,
        result_stride: LLVMValue,
        *numbers: LLVMValue,
    ) -> Vector:
        grads, state, results = map(weights.rebase, (grad_pointer, state_pointer, result_pointer))
        settings = list(map(weights.broadcast_float, numbers))
        zero_if_finite = VectorVariable(weights.create_zeros())
        for optimizer_class in weights.switch(rule_index, _OPTIMIZER_CLASSES):
            rule = RuleEmitter(optimizer_class, settings, may_contract=is_in_place)
            rows = range(optimizer_class.state_count)
            sources = [weights, *(state.shift((state_stride, row)) for row in rows)]
            targets = [results.shift((result_stride, row)) for row in range(len(sources))]
            for start, count in weights.loop_in_blocks(weight_count, (LANES, 1)):
                *variables, grad = (
                    array.load(start) if count > 1 else array.load_broadcast(start)
                    for array in (*sources, grads)
                )
                check = grad.coerce(-0.0)
                for index, vector in reversed(rule.emit_update(variables, grad).items()):
                    target = (sources if is_in_place else targets)[index]
                    target.store(vector.shuffle_lanes(list(range(count))), start)
                    check = vector.multiply_add(0, check)
                zero_if_finite.set(zero_if_finite.get() + check)
                if is_in_place:
                    grads.store(grads.create_zeros(count), start)
        return sum_lanes([zero_if_finite.get()])

    return vector_routine(emit_loop)


update_in_place = _define_update_loop(is_in_place=True)
_update_to_copy = _define_update_loop(is_in_place=False)
_compute_clip_factor = inline_subroutine(compute_clip_factor)


@subroutine
def clip_gradient(grads: Pointer, count: int, max_norm: float) -> None:
    """Scale `grads` as `optim.clip_grad_norm` does. An overflow gives NaN, for an eager retry."""
    sum_of_squares = 0.0
    for i in range(count):
        sum_of_squares += grads[i] * grads[i]
    factor = _compute_clip_factor(sqrt(sum_of_squares), max_norm)
    if not isfinite(sum_of_squares):
        factor = nan
    for i in range(count):
        grads[i] *= factor


def pad_settings(settings: Sequence[float]) -> tuple[float, ...]:
    """Return `settings` with the length that the kernels read."""
    return *map(float, settings), *[0.0] * (SETTING_COUNT - len(settings))


@kernel(
    rule_index="i8",
    weights="f8[::1]",
    grads="f8[::1]",
    state="f8[:, :]",
    results="f8[:, :]",
    step="f8",
    settings=f"UniTuple(f8, {SETTING_COUNT})",
)
def take_step(
    rule_index: int,
    weights: Array,
    grads: Array,
    state: Array,
    results: Array,
    step: float,
    settings: tuple[float, ...],
) -> Any:
    """Do `Optimizer.apply_rule`. Each row of `state` and of `results` must be contiguous."""
    old_state = get_pointer(state), state.strides[0] // state.itemsize
    new = get_pointer(results), results.strides[0] // results.itemsize
    arrays = len(weights), get_pointer(grads), *old_state, *new
    return _update_to_copy(get_pointer(weights), (rule_index, *arrays, step, *settings)) == 0


def _run_rule(index: int, arrays: Sequence[Array], step: float, settings: Sequence[float]) -> bool:
    return bool(take_step.run(index, *arrays, float(step), pad_settings(settings)))


def install_compiled_rules() -> None:
    """Let `Optimizer.step` use `take_step`. Call this once Numba is known to work."""
    compiled_rules.update({rule: partial(_run_rule, index) for index, rule in enumerate(RULES)})
