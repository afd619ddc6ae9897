"""The built-in optimizers, with PyTorch's arguments and formulas."""

from collections.abc import Iterable, Sequence
from itertools import chain
from math import isfinite
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array

from .optimizer import Optimizer, validate_hyperparameter

MAX_SCALAR_SIZE = 16  # For so few weights, SGD is faster on floats than on arrays.


class SGD(Optimizer):
    """Gradient descent, w ← w − lr · gradient, with optional momentum and weight decay.

    Args:
        parameters: Leaves or ParameterArrays, usually `model.parameters()`.
        lr: The learning rate.
        momentum: The decay rate of the velocity, in [0, 1).
        weight_decay: The L2 coefficient: weight_decay · w is added to the gradient.

    Raises:
        ValueError: If a hyperparameter is out of range.
    """

    def __init__(
        self,
        parameters: Iterable[Any],
        lr: float = 0.01,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(parameters, lr)
        self.momentum = validate_hyperparameter("momentum", momentum, upper_bound=1)
        self.weight_decay = validate_hyperparameter("weight_decay", weight_decay)

    @staticmethod
    def update[T: (float, Array)](
        weight: T, grad: T, moment1: T, moment2: T, step: float, settings: Sequence[float]
    ) -> tuple[T, T, T]:
        lr, momentum, weight_decay = settings[0], settings[1], settings[2]
        velocity = momentum * moment1 + (grad + weight_decay * weight)
        return weight - lr * velocity, velocity, moment2

    def settings(self) -> tuple[float, ...]:
        return self.lr, self.momentum, self.weight_decay

    def apply_rule(
        self, weights: Array, grads: Array, state: Array, step: float, results: Array
    ) -> bool:
        settings = self.settings()  # One may be an array, with an element for each weight.
        is_scalar = len(weights) <= MAX_SCALAR_SIZE and set(map(type, settings)) == {float}
        if not is_scalar or self.update is not SGD.update:
            return super().apply_rule(weights, grads, state, step, results)
        columns = zip(weights.data, grads.data, *state.tolist(), strict=True)
        rows = [SGD.update(w, grad, m1, m2, step, settings) for w, grad, m1, m2 in columns]
        numbers = list(chain(*zip(*rows)))
        results.flat = numbers
        return all(map(isfinite, numbers))


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015): steps scaled by moving averages of the gradient and its square.

    Args:
        parameters: Leaves or ParameterArrays, usually `model.parameters()`.
        lr: The learning rate.
        betas: The decay rates of the two moving averages, each in [0, 1).
        eps: A constant added to the denominator, to avoid division by zero.
        weight_decay: The L2 coefficient: weight_decay · w is added to the gradient.

    Raises:
        ValueError: If a hyperparameter is out of range.
    """

    def __init__(
        self,
        parameters: Iterable[Any],
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(parameters, lr)
        beta1, beta2 = betas
        self.betas = (
            validate_hyperparameter("betas[0]", beta1, upper_bound=1),
            validate_hyperparameter("betas[1]", beta2, upper_bound=1),
        )
        self.eps = validate_hyperparameter("eps", eps)
        self.weight_decay = validate_hyperparameter("weight_decay", weight_decay)

    @staticmethod
    def update[T: (float, Array)](
        weight: T, grad: T, moment1: T, moment2: T, step: float, settings: Sequence[float]
    ) -> tuple[T, T, T]:
        lr, beta1, beta2 = settings[0], settings[1], settings[2]
        eps, weight_decay, decoupled_decay = settings[3], settings[4], settings[5]
        grad = grad + weight_decay * weight
        weight = weight * (1 - lr * decoupled_decay)
        moment1 = beta1 * moment1 + (1 - beta1) * grad
        moment2 = beta2 * moment2 + (1 - beta2) * grad * grad
        # Both moments start at zero; dividing by 1 − βᵗ corrects that bias.
        denominator = np.sqrt(moment2 * (1 / (1 - beta2**step))) + eps
        return weight - lr / (1 - beta1**step) * moment1 / denominator, moment1, moment2

    def settings(self) -> tuple[float, ...]:
        return self.lr, *self.betas, self.eps, self.weight_decay, 0.0


class AdamW(Adam):
    """Adam with decoupled weight decay (Loshchilov and Hutter, 2019).

    It takes Adam's arguments. Each step multiplies the weights by 1 − lr · weight_decay, instead of
    adding the decay to the gradient.
    """

    def __init__(
        self,
        parameters: Iterable[Any],
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(parameters, lr, betas, eps, weight_decay)

    def settings(self) -> tuple[float, ...]:
        return self.lr, *self.betas, self.eps, 0.0, self.weight_decay


class RMSprop(Optimizer):
    """Steps divided by the root of a moving average of the squared gradient (Hinton, 2012).

    Args:
        parameters: Leaves or ParameterArrays, usually `model.parameters()`.
        lr: The learning rate.
        alpha: The decay rate of the moving average, in [0, 1).
        eps: A constant added to the denominator, to avoid division by zero.
        weight_decay: The L2 coefficient: weight_decay · w is added to the gradient.
        momentum: The decay rate of the velocity, in [0, 1).
        centered: Whether to divide by the gradient's standard deviation instead.

    Raises:
        ValueError: If a hyperparameter is out of range.
    """

    state_count = 3

    def __init__(
        self,
        parameters: Iterable[Any],
        lr: float = 0.01,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
    ) -> None:
        super().__init__(parameters, lr)
        self.alpha = validate_hyperparameter("alpha", alpha, upper_bound=1)
        self.eps = validate_hyperparameter("eps", eps)
        self.weight_decay = validate_hyperparameter("weight_decay", weight_decay)
        self.momentum = validate_hyperparameter("momentum", momentum, upper_bound=1)
        self.centered = bool(centered)

    @staticmethod
    def update(  # type: ignore[override]
        weight: Any,
        grad: Any,
        mean_square: Any,
        velocity: Any,
        mean: Any,
        step: float,
        settings: Sequence[float],
    ) -> tuple[Any, Any, Any, Any]:
        lr, alpha, eps = settings[0], settings[1], settings[2]
        weight_decay, momentum, centered = settings[3], settings[4], settings[5]
        grad = grad + weight_decay * weight
        mean_square = alpha * mean_square + (1 - alpha) * grad * grad
        mean = alpha * mean + (1 - alpha) * grad
        variance = np.maximum(mean_square - centered * mean * mean, 0.0)  # despite rounding
        velocity = momentum * velocity + grad / (np.sqrt(variance) + eps)
        return weight - lr * velocity, mean_square, velocity, mean

    def settings(self) -> tuple[float, ...]:
        return self.lr, self.alpha, self.eps, self.weight_decay, self.momentum, float(self.centered)


class Rprop(Optimizer):
    """Resilient backpropagation (Riedmiller and Braun, 1993), for full batches.

    It uses only the sign of the gradient. Each weight has its own step size, which grows while that
    sign stays the same, and shrinks when it changes.

    Args:
        parameters: Leaves or ParameterArrays, usually `model.parameters()`.
        lr: The initial step size.
        etas: The factors by which a step size shrinks, in (0, 1), and grows, above 1.
        step_sizes: The smallest and the largest step size.

    Raises:
        ValueError: If a hyperparameter is out of range.
    """

    def __init__(
        self,
        parameters: Iterable[Any],
        lr: float = 0.01,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50.0),
    ) -> None:
        super().__init__(parameters, lr)
        shrink, grow = (validate_hyperparameter("etas", eta) for eta in etas)
        smallest, largest = (validate_hyperparameter("step_sizes", size) for size in step_sizes)
        if not 0 < shrink < 1 < grow:
            raise ValueError(f"etas must satisfy 0 < etas[0] < 1 < etas[1], got {etas}.")
        if smallest > largest:
            raise ValueError(f"step_sizes must be (smallest, largest), got {step_sizes}.")
        self.etas = shrink, grow
        self.step_sizes = smallest, largest

    @staticmethod
    def update(
        weight: Any,
        grad: Any,
        previous_grad: Any,
        step_size: Any,
        step: float,
        settings: Sequence[float],
    ) -> tuple[Any, Any, Any]:
        lr, shrink, grow = settings[0], settings[1], settings[2]
        smallest, largest = settings[3], settings[4]
        # Comparisons serve as factors of 0 or 1, since an array cannot be the condition of an `if`.
        agreement = grad * previous_grad
        factor = (agreement > 0) * grow + (agreement < 0) * shrink + (agreement == 0) * 1.0
        step_size = (step_size + (step == 1) * lr) * factor
        step_size = np.minimum(np.maximum(step_size, smallest), largest)
        grad = grad * (agreement >= 0)  # after a change of sign, the weight waits for one step
        return weight - np.sign(grad) * step_size, grad, step_size

    def settings(self) -> tuple[float, ...]:
        return self.lr, *self.etas, *self.step_sizes


BUILT_IN_OPTIMIZERS: list[type[Optimizer]] = [SGD, Adam, AdamW, RMSprop, Rprop]
