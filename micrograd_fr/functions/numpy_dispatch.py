"""NumPy's `__array_ufunc__` and `__array_function__` protocols for Values.

NumPy's own loops over object arrays give the whole gradient to one operand at a tie, and fail on
floats mixed with Values. So ufuncs are dispatched to the rules in numpy_rules.py.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr.engine import rules
from micrograd_fr.engine.coercion import check_array_is_numeric, numpy_hooks
from micrograd_fr.engine.traced_bool import TracedBool
from micrograd_fr.engine.value import Value

from .numpy_rules import (
    BOOLEAN_UFUNCS,
    LOGICAL_EQUIVALENTS,
    NUMERIC_UFUNCS,
    get_object_ufunc,
    get_scalar_rule,
)
from .selection import where

_UNSUPPORTED_REMEDY = (
    "Write it with simpler functions, or pass its value and derivative to mg.primitive."
)


class ValueArray(np.ndarray[Any, Any]):
    """An object array of Values and plain numbers."""

    def __array_ufunc__(self, *args: Any, **kwargs: Any) -> Any:
        if any(hasattr(x, "overrides_value_arrays") for x in args):
            return NotImplemented  # NumPy then asks that operand, a ParameterArray
        return _dispatch_ufunc(*args, **kwargs)

    def __array_function__(self, *args: Any) -> Any:
        if any(hasattr(cls, "overrides_value_arrays") for cls in args[1]):
            return NotImplemented
        return _dispatch_function(*args)

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        """Cast like ndarray.astype, but keep the Values if `dtype` is float or this is a mask."""
        if np.dtype(dtype).kind in "fiu" and _is_mask(self):
            return self + 0.0
        if np.dtype(dtype) == float:
            return self.copy()
        return super().astype(dtype, *args, **kwargs)

    def round(self, decimals: int = 0) -> Any:  # type: ignore[override]
        """Round each element to `decimals` decimal places, with ties to even."""
        return _round(self, decimals)


class ValueList(list[Any]):
    """A list of Values that NumPy's functions treat as a ValueArray."""

    __array_ufunc__ = ValueArray.__array_ufunc__
    __array_function__ = ValueArray.__array_function__


def _unwrap_operand(operand: object) -> Any:
    """Convert to a base ndarray, which NumPy does not dispatch back here. Numbers are unchanged."""
    if isinstance(operand, (np.generic, int, float)):
        return operand
    if isinstance(operand, np.ndarray):
        check_array_is_numeric(operand)  # np.asarray would drop a mask
    return np.asarray(operand, dtype=object if isinstance(operand, Value) else None)


def _wrap_result(result: Any) -> Any:
    """View each object array in `result` as a ValueArray, or as a scalar if it has no axes."""
    if type(result) in (tuple, list):
        return type(result)(map(_wrap_result, result))
    if isinstance(result, np.ndarray) and result.dtype == object:
        return result.view(ValueArray) if result.ndim else result.item()
    return result


def _make_value_array(elements: Sequence[object]) -> Any:
    return _wrap_result(np.array(elements, dtype=object))


def _is_mask(operand: object) -> bool:
    is_container = isinstance(operand, (np.ndarray, list, tuple))
    elements = np.ravel(_unwrap_operand(operand)) if is_container else [operand]
    return len(elements) > 0 and all(isinstance(x, (TracedBool, bool, np.bool_)) for x in elements)


def _apply_elementwise(function: Callable[..., Any], *operands: object) -> Any:
    """Broadcast a scalar function. The result is a float array if no operand holds Values."""
    arrays = list(map(_unwrap_operand, operands))
    result = np.frompyfunc(function, len(arrays), 1)(*arrays)
    has_values = any(np.asarray(array).dtype == object for array in arrays)
    return _wrap_result(result) if has_values else np.asarray(result, dtype=float)


def _dispatch_ufunc(
    ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **kwargs: Any
) -> Any:
    """Implement `__array_ufunc__`. `method` is "__call__", "reduce", "at" and so on."""
    name = ufunc.__name__
    if name in LOGICAL_EQUIVALENTS and all(map(_is_mask, inputs)):
        if name == "add" and method != "__call__":  # summing a mask counts its True elements
            inputs = (inputs[0] * 1.0, *inputs[1:])
        else:
            name = LOGICAL_EQUIVALENTS[name]

    has_rule = name in NUMERIC_UFUNCS or name in BOOLEAN_UFUNCS
    all_scalars = all(isinstance(x, (Value, np.generic, float, int)) for x in inputs)
    if has_rule and all_scalars and method == "__call__" and not (out or kwargs):
        # Fast path for expressions such as np.float64(2) * value.
        return get_scalar_rule(name)(
            *[x.item() if isinstance(x, np.generic) else x for x in inputs]
        )

    if ufunc.signature or name in ("add", "multiply"):
        object_ufunc = ufunc  # NumPy's own loop only calls Value's operators
    elif has_rule:
        object_ufunc = get_object_ufunc(name, ufunc.nin)
    else:
        raise TypeError(f"The NumPy function {name} does not support Values. {_UNSUPPORTED_REMEDY}")

    arrays = list(map(_unwrap_operand, inputs))
    if out and name not in BOOLEAN_UFUNCS:
        _require_object_dtype(out[0])
    if method == "at":  # updates its first input in place
        _require_object_dtype(arrays[0])
    _adapt_ufunc_kwargs(name, method, kwargs)

    if out:
        if method == "__call__":
            kwargs["casting"] = "unsafe"
        getattr(object_ufunc, method)(*arrays, out=_unwrap_operand(out[0]), **kwargs)
        return out[0]
    try:
        result = getattr(object_ufunc, method)(*arrays, **kwargs)
    except (ArithmeticError, ValueError) as error:
        if name in ("log", "sqrt", "divide", "exp", "power"):
            error.add_note("np.where evaluates both branches: write np.log(np.where(x > 0, x, 1)).")
        raise
    if name in BOOLEAN_UFUNCS:
        is_traced = any(isinstance(x, Value) for x in np.ravel(_unwrap_operand(result)))
        if not is_traced:
            return np.asarray(result, dtype=bool)[()]
    return _wrap_result(result)


def _require_object_dtype(destination: np.ndarray[Any, Any]) -> None:
    if destination.dtype != object:
        raise TypeError(
            f"An array of dtype {destination.dtype} cannot hold Values, which would lose their "
            "gradients. Create it with np.zeros_like(p) or np.zeros(n, dtype=object), or write "
            "a = a + b instead of a += b."
        )


def _adapt_ufunc_kwargs(name: str, method: str, kwargs: dict[str, Any]) -> None:
    """Edit `kwargs` in place for a loop over objects, which has one dtype and no identity."""
    if kwargs.get("dtype") in (float, bool, np.float64):
        del kwargs["dtype"]
    mask = kwargs.pop("where", True)
    if mask is not True:
        kwargs["where"] = np.asarray(mask, dtype=bool)
        if method == "reduce" and name == "add":
            kwargs.setdefault("initial", 0.0)
    if method == "reduce" and name in ("logical_and", "logical_or"):
        kwargs.setdefault("initial", name == "logical_and")


# Overrides of NumPy functions, with NumPy's names and parameters.


def _round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    scale = 10.0**decimals
    return np.divide(np.rint(a * scale), scale, out=out)


def _compute_quantiles(
    function: Callable[..., Any], a: ArrayLike, q: ArrayLike, *args: Any, **kwargs: Any
) -> Any:
    # For a scalar q, NumPy reads the dtype of an element, which a Value lacks.
    elements = np.asarray(a, dtype=object).view(ValueArray)
    result = _call_numpy_implementation(function, (elements, np.atleast_1d(q), *args), kwargs)
    return result if np.ndim(q) else result[0]


def _cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
) -> Any:
    # Without weights, NumPy reads the shape of an element, which a Value lacks.
    if fweights is None:
        shape = np.shape(m)
        fweights = np.ones(shape[-1] if rowvar else shape[0], dtype=int)
    return _call_numpy_implementation(np.cov, (m, y, rowvar, bias, ddof, fweights, aweights), {})


def _corrcoef(x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True) -> Any:
    covariance = _cov(x, y, rowvar)
    deviations = np.sqrt(np.diagonal(covariance) if np.ndim(covariance) else covariance)
    return np.clip(covariance / np.multiply.outer(deviations, deviations), -1, 1)


def _norm(
    x: ArrayLike, ord: Any = None, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
) -> Any:
    elements = np.asarray(x, dtype=object).view(ValueArray)
    magnitudes = np.abs(elements)
    is_matrix_norm = np.ndim(magnitudes) > 1 if axis is None else np.size(axis) == 2
    reduction_kwargs: dict[str, Any] = {"axis": axis, "keepdims": keepdims}
    if ord in (None, "fro") or (ord == 2 and not is_matrix_norm):
        return rules.sqrt(np.sum(elements * elements, **reduction_kwargs))
    if is_matrix_norm or ord == 0:
        raise TypeError(f"ord={ord!r} is not supported")
    if ord == math.inf:
        return np.max(magnitudes, **reduction_kwargs)
    if ord == -math.inf:
        return np.min(magnitudes, **reduction_kwargs)
    return np.sum(magnitudes**ord, **reduction_kwargs) ** (1 / ord)


def _where(condition: ArrayLike, *branches: object) -> Any:
    if not branches:
        return np.nonzero(np.asarray(condition, dtype=bool))
    return _apply_elementwise(where, condition, *branches)


def _select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[object], default: object = 0
) -> Any:
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = _where(condition, choice, result)
    return result


_FUNCTION_OVERRIDES: dict[Callable[..., Any], Callable[..., Any]] = {
    np.round: _round,
    np.around: _round,
    np.where: _where,
    np.select: _select,
    np.linalg.norm: _norm,
    np.cov: _cov,
    np.corrcoef: _corrcoef,
    **{
        function: partial(_compute_quantiles, function)
        for function in (np.quantile, np.percentile, np.nanquantile, np.nanpercentile)
    },
}


def _as_value_array(argument: Value | ValueList) -> Any:
    return _unwrap_operand(argument).view(ValueArray)


def _call_numpy_implementation(
    function: Callable[..., Any], args: Sequence[object], kwargs: dict[str, Any]
) -> Any:
    """Call `function` without dispatching it back to this module."""
    return _wrap_result(np.empty(0).__array_function__(function, [np.ndarray], args, kwargs))


def _dispatch_function(
    function: Callable[..., Any], _types: object, args: Sequence[object], kwargs: dict[str, Any]
) -> Any:
    """Implement `__array_function__`."""
    for argument in args:
        if isinstance(argument, np.ndarray):
            check_array_is_numeric(argument)
    args = tuple(_as_value_array(x) if isinstance(x, (Value, ValueList)) else x for x in args)
    # A Value stays a scalar here, as `initial=` requires.
    kwargs = {
        name: _as_value_array(x) if isinstance(x, ValueList) else x for name, x in kwargs.items()
    }
    try:
        if function in _FUNCTION_OVERRIDES:
            return _FUNCTION_OVERRIDES[function](*args, **kwargs)
        # Most functions only rearrange elements or call ufuncs, so NumPy's implementation works.
        return _call_numpy_implementation(function, args, kwargs)
    except (TypeError, AttributeError) as error:
        raise TypeError(
            f"{function.__module__}.{function.__name__} does not support these Values. "
            f"{_UNSUPPORTED_REMEDY} (Cause: {error})"
        ) from error


numpy_hooks.elementwise = _apply_elementwise
numpy_hooks.ufunc = _dispatch_ufunc
numpy_hooks.function = _dispatch_function
numpy_hooks.array = _make_value_array
