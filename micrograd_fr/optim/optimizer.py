"""The base class of optimizers: the state of an update rule, and how a step is applied."""

import copy
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from micrograd_fr._utils.data_validation import Array, all_finite
from micrograd_fr._utils.interrupts import apply_updates
from micrograd_fr.engine import GradientError
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.parameters.parameter_list import as_parameter_list

from .double_buffer import DoubleBuffer

type Mask = NDArray[np.bool_]

compiled_rules: dict[object, Callable[[Sequence[Array], float, Sequence[float]], bool]] = {}
"""`apply_rule` for each built-in `update`, which the Numba back end adds when it loads.
They give the same bits as NumPy, without its temporary arrays."""
MIN_COMPILED_SIZE = 2000  # For fewer weights, they are not worth compiling.
MIN_MEAN_SEPARATE_SIZE = 3000  # Smaller arrays are faster to concatenate than to update one by one.

_call_quietly: Any = np.errstate(all="ignore")(operator.call)
_RULES_MODULE = f"{__package__}.rules"
_STATE_ATTRIBUTES = "parameters", "state", "skipped_steps", "_seeded_rngs"
_NUMBER_TYPES = int, float, Fraction, Decimal, np.number, np.bool_


class Optimizer:
    """The base class of optimizers. A subclass defines `update` and `settings`.

    Args:
        parameters: Leaves or ParameterArrays, usually `model.parameters()`.
        lr: The learning rate.

    Attributes:
        steps: The number of steps taken.
        state: The state variables, with one column for each weight, in storage order. Each
            step replaces this array, and a later step reuses it, so copy it to keep it.
        skipped_steps: For each weight, the number of steps that skipped it; None if none did.

    Raises:
        TypeError: If `parameters` is a model, or contains anything but leaf Values.
        ValueError: If `parameters` is empty, or `lr` is negative or infinite.
    """

    state_count: ClassVar[int] = 2
    """The number of state variables that `update` takes and returns."""

    def __init__(self, parameters: Iterable[Any], lr: float) -> None:
        # A shared parameter is updated once per step, however often it is listed.
        self.parameters = as_parameter_list(parameters)
        if not self.parameters:
            raise ValueError("The optimizer received no parameters. Pass model.parameters().")
        for parameter in self.parameters.scalars:
            if parameter.operation:
                raise TypeError(f"parameters must contain only leaf Values, got {parameter!r}.")
        self.lr = validate_hyperparameter("lr", lr)
        self.steps = 0
        self.state = np.zeros((self.state_count, len(self.parameters)))
        self.skipped_steps: Array | None = None
        self._results = DoubleBuffer(self.state.shape)
        self._seeded_rngs: tuple[int | None, list[np.random.Generator]] | None = None

    @staticmethod
    def update[T: (float, Array)](
        weight: T, grad: T, moment1: T, moment2: T, step: float, settings: Sequence[float]
    ) -> tuple[T, T, T]:
        """Apply the update rule.

        It must be elementwise arithmetic: NumPy runs it on arrays, and Numba on floats.

        Args:
            weight: The current value of the parameter.
            grad: Its gradient.
            moment1: Its first state variable, initially 0.
            moment2: Its second state variable, initially 0.
            step: The number of this step, starting at 1.
            settings: The result of `settings()`. Under Numba it is padded with zeros.

        Returns:
            The new (weight, moment1, moment2).
        """
        raise NotImplementedError

    def settings(self) -> tuple[float, ...]:
        """Return the current hyperparameters, in the order that `update` expects."""
        raise NotImplementedError

    def zero_grad(self) -> None:
        """Reset the gradient of each of this optimizer's parameters to zero."""
        self.parameters.zero_grad()

    def step(self) -> None:
        """Update the parameters from their `.grad`.

        As in PyTorch, this skips an array that is frozen, or that no backward pass has reached
        since `zero_grad`.

        Raises:
            GradientError: If a parameter or its state would become non-finite. Nothing changes.
        """
        results = self._results.get_unused(self.state)
        active = self.parameters.find_reached()
        # A user's `update` may modify its arguments, so it receives only copies.
        is_built_in = getattr(self.update, "__module__", None) == _RULES_MODULE
        state = self.state if is_built_in else self.state.copy()
        is_finite = True
        for part, weights, grads, step in self._split_weights(active):
            if part is None:
                is_finite = self.apply_rule(weights, grads, state, step, results)
            elif step:
                is_finite &= self.apply_rule(weights, grads, state[:, part], step, results[:, part])
            else:
                results[0, part], results[1:, part] = weights, state[:, part]
        if not is_finite:
            failed = ~np.isfinite(results).all(axis=0)
            raise GradientError(
                f"Step {self.steps + 1} with lr={self.lr} made parameter "
                f"{failed[self.parameters.storage_indices].argmax()} or its optimizer state "
                "non-finite. Parameters are unchanged. Use a smaller lr."
            )
        self.commit(results[0], results[1:], self.steps + 1, active)

    def _split_weights(self, active: Mask | None) -> list[tuple[slice | None, Array, Array, float]]:
        """Split the weights into parts that `apply_rule` handles in one call each.

        Returns:
            For each part, its position in storage order (None for all), its weights, their
            gradients, and their step number. That counts only the steps that did not skip them,
            and is 0 to skip them.
        """
        parameters = self.parameters
        has_one_step_number = active is None and self.skipped_steps is None
        if has_one_step_number and not parameters.scalars and self._can_use_compiled_rule():
            mean_size = self._results.weight_count / len(parameters.buffers)
            if mean_size >= MIN_MEAN_SEPARATE_SIZE:
                return [(part, b.data, b.grad, self.steps + 1) for b, part in parameters.slices]
        weights, grads = parameters.read_data(), parameters.read_grads()
        if has_one_step_number:
            return [(None, weights, grads, self.steps + 1)]
        step_numbers = self.count_updates() + 1
        if active is not None:
            step_numbers[~active] = 0
        starts = np.flatnonzero(np.diff(step_numbers, prepend=-1)).tolist()
        parts = map(slice, starts, [*starts[1:], None])
        return [(part, weights[part], grads[part], step_numbers[part.start]) for part in parts]

    def _can_use_compiled_rule(self) -> bool:
        """Return whether a kernel applies. It cannot take a setting that is an array."""
        return (
            self._results.weight_count >= MIN_COMPILED_SIZE
            and self.update in compiled_rules
            and np.ndarray not in map(type, self.settings())
        )

    def apply_rule(
        self, weights: Array, grads: Array, state: Array, step: float, results: Array
    ) -> bool:
        """Write each result of `update` to a row of `results`, and return whether all are finite.

        The row of a state variable that `update` does not use may be skipped.
        """
        is_compiled = self._can_use_compiled_rule()
        # The kernel checks no bounds, and the user may have assigned any array to `state`.
        if is_compiled and state.shape == results[1:].shape and state.strides[1] == state.itemsize:
            return compiled_rules[self.update](
                (weights, grads, state, results), step, self.settings()
            )
        state_rows = [state[index] for index in range(len(state))]  # Faster than iterating.
        rows = _call_quietly(self.update, weights, grads, *state_rows, float(step), self.settings())
        for index in range(len(results)):
            results[index] = rows[index]
        return all_finite(results)

    def count_updates(self) -> Array:
        """Return the number of steps that have updated each weight, in storage order."""
        counts = np.full(len(self.parameters), float(self.steps))
        return counts if self.skipped_steps is None else counts - self.skipped_steps

    def commit(self, weights: Array, state: Array, steps: int, active: Mask | None = None) -> None:
        """Store the result of some steps. A KeyboardInterrupt is re-raised once all is stored.

        Args:
            weights: The new values of the parameters, in storage order.
            state: Their new state, which the optimizer keeps.
            steps: The new step count.
            active: The weights that those steps updated, or None for all.
        """
        skipped_steps = self.skipped_steps
        if active is not None:
            newly_skipped = np.where(active, 0.0, steps - self.steps)
            skipped_steps = newly_skipped + (0.0 if skipped_steps is None else skipped_steps)

        def store_result() -> None:
            self.state, self.steps, self.skipped_steps = state, steps, skipped_steps
            self.parameters.write_data(weights)

        apply_updates([store_result])

    def get_rngs(self, seed: int | None) -> list[Any]:
        """Return the two random number generators of `fit`: for shuffling, and for dropout.

        The optimizer stores them so that a second `fit` continues the same random streams.

        Args:
            seed: The seed given to `fit`. A different seed creates new generators.
        """
        if self._seeded_rngs is None or self._seeded_rngs[0] != seed:
            shuffle_rng = np.random.default_rng(seed)
            (noise_rng,) = shuffle_rng.spawn(1)
            self._seeded_rngs = seed, [shuffle_rng, noise_rng]
        return self._seeded_rngs[1]

    def state_dict(self) -> dict[str, Any]:
        """Return the hyperparameters, step count, moments and RNG states, to resume training.

        `settings` has a copy of every other attribute that consists of numbers, strings or arrays.
        """
        settings = {
            name: copy.deepcopy(value)
            for name, value in vars(self).items()
            if name not in _STATE_ATTRIBUTES and _is_plain_data(value)
        }
        seed, rngs = self._seeded_rngs or (None, [])
        order = self.parameters.storage_indices
        skipped = None if self.skipped_steps is None else self.skipped_steps[order]
        return {
            "kind": type(self).__name__,
            "settings": settings,
            "state": self.state[:, order],
            "skipped_steps": skipped,
            "seed": None if seed is None else int(seed),
            "draws": [rng.bit_generator.state for rng in rngs],
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore a saved state, including the hyperparameters, entirely or not at all.

        Args:
            state: The result of `state_dict()`.

        Raises:
            ValueError: If `state` is for another optimizer class or parameter count.
        """
        moments = np.array(state["state"], dtype=float)
        class_name = type(self).__name__
        if state["kind"] != class_name or moments.shape != self.state.shape:
            raise ValueError(
                f"The state is that of {state['kind']} with {moments.shape[-1]} parameters, but "
                f"this optimizer is {class_name} with {len(self.parameters)}. Build the optimizer "
                "as it was when saved."
            )
        rngs = []
        for rng_state in state["draws"]:
            rng = np.random.default_rng(0)
            rng.bit_generator.state = rng_state
            rngs.append(rng)
        attributes = copy.deepcopy(dict(state["settings"]))
        for name, value in attributes.items():
            if isinstance(value, list) and isinstance(getattr(self, name, None), tuple):
                attributes[name] = tuple(value)  # JSON has no tuples
        order = np.argsort(self.parameters.storage_indices)
        skipped = state.get("skipped_steps")
        if skipped is not None and np.shape(skipped) != order.shape:
            raise ValueError(
                f"skipped_steps has shape {np.shape(skipped)}, but the optimizer has {order.size} "
                "parameters. Pass the result of state_dict()."
            )
        # One call, so that Ctrl-C cannot separate the assignments.
        vars(self).update(
            attributes,
            state=moments.take(order, axis=1),
            skipped_steps=None if skipped is None else np.array(skipped, dtype=float)[order],
            _seeded_rngs=(state["seed"], rngs) if rngs else None,
        )


def _is_plain_data(value: object) -> bool:
    if type(value) is dict:
        return _is_plain_data(list(value.items()))
    if type(value) is list or type(value) is tuple:
        return all(map(_is_plain_data, value))
    if type(value) is np.ndarray:
        return value.dtype.kind in "biuf"
    return value is None or type(value) is str or isinstance(value, _NUMBER_TYPES)


def validate_hyperparameter(name: str, value: float, upper_bound: float = math.inf) -> float:
    """Return `value` as a float, or raise ValueError if it is outside [0, upper_bound)."""
    value = as_float(value)
    if not 0 <= value < upper_bound:
        requirement = "finite" if upper_bound == math.inf else f"below {upper_bound}"
        raise ValueError(f"{name} must be at least 0 and {requirement}, got {value}.")
    return value
