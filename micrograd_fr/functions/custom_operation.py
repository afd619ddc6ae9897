"""`primitive`: user-defined operations."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from math import isnan, nan
from typing import Any

from micrograd_fr.engine.coercion import as_float, is_sequence
from micrograd_fr.engine.tracing import Listener
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.engine.variadic import define_variadic


class _DataReadGuard(Listener):
    """Rejects reads of `.data`, which a higher-order derivative would treat as a constant."""

    def on_read(self, node: Value) -> None:
        raise TypeError("The derivative reads the .data of a Value.")


def primitive(
    value: Callable[..., float], derivative: Callable[..., Any], name: str | None = None
) -> Callable[..., Any]:
    """Define an operation from its value and its derivative.

    Args:
        value: Computes the result from floats.
        derivative: Takes the same arguments and returns one local gradient per argument (a single
            number for a unary operation). If it is written with the package's functions, it also
            provides the higher-order derivatives.
        name: The name shown in drawings, formulas and errors. Defaults to `value.__name__`.

    Returns:
        A function of numbers or Values. It returns a Value if any argument is one.

    Raises:
        TypeError: If `value` or `derivative` is not callable.

    >>> import math, micrograd_fr as mg
    >>> cbrt = primitive(math.cbrt, lambda x: 1 / (3 * cbrt(x) ** 2), name="cbrt")
    >>> x = mg.Value(-8.0)
    >>> cbrt(x).backward()
    >>> round(1 / x.grad, 9)
    12.0
    """
    if not (callable(value) and callable(derivative)):
        raise TypeError(
            f"value and derivative must be functions, got {type(value).__name__} and "
            f"{type(derivative).__name__}. Write primitive(value, derivative, name='...')."
        )
    operation_name = name or getattr(value, "__name__", "primitive")

    def compute_value(operands: Sequence[float]) -> float:
        return nan if any(map(isnan, operands)) else as_float(value(*operands))

    def compute_local_grads(operands: Sequence[Scalar]) -> list[Scalar]:
        nodes = [operand for operand in operands if isinstance(operand, Value)]
        creates_graph = bool(nodes)
        try:
            with _DataReadGuard(nodes) if creates_graph else nullcontext():
                result = derivative(*operands)
        except (TypeError, AttributeError) as error:
            if not creates_graph:
                raise
            raise TypeError(
                f"The derivative of {operation_name} cannot be differentiated, because it only "
                "accepts floats. Write it with the package's functions (mg.exp, not math.exp), "
                "and without .data."
            ) from error
        local_grads = list(result) if is_sequence(result) else [result]
        if len(local_grads) != len(operands):
            raise TypeError(
                f"The derivative of {operation_name} must return one local gradient per argument: "
                f"expected {len(operands)}, got {len(local_grads)}."
            )
        return [
            local_grad if creates_graph and isinstance(local_grad, Value) else as_float(local_grad)
            for local_grad in local_grads
        ]

    apply_to_sequence: Any = define_variadic(
        operation_name, compute_value, compute_local_grads, built_in=False
    )
    operation = apply_to_sequence.operation
    function = operation.apply
    function.operation = operation
    # pickle finds a function by its module and name, so use the caller's module.
    function.__name__ = function.__qualname__ = operation_name
    function.__module__ = sys._getframe(1).f_globals.get("__name__")
    return function  # type: ignore[no-any-return]
