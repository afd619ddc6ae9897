"""Adapt hand-written containers and modules, whose interfaces vary, to the course's interface."""

import copy
import inspect
import re
from annotationlib import Format
from collections.abc import Callable
from typing import Any, NamedTuple

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.training.numpy_model_adapter import get_last_output

_DELTA_PATTERN = re.compile(r"d(elta.*|_?out.*|[yzal]?|l_?d.*)|.*(grad|err).*|g", re.IGNORECASE)
_INPUT_PATTERN = re.compile(r"[xaz]s?|.*(input|entr.e).*|data|batch", re.IGNORECASE)


class CombinedBackward(NamedTuple):
    """One method that both stores the gradients of the parameters and propagates delta."""

    name: str
    arguments: tuple[str, ...]
    """"delta", and possibly "input", in order. It is empty if the signature is unsupported."""


class Chain:
    """A container that runs `modules` in sequence, as the course does."""

    def __init__(self, modules: list[Any]) -> None:
        self.modules = modules

    def forward(self, X: Array) -> Array:
        self.inputs = []
        for module in self.modules:
            self.inputs.append(X)
            X = module.forward(X)
        return X

    def backward(self, delta: Array) -> Array:
        for module, X in zip(reversed(self.modules), reversed(self.inputs)):
            if not hasattr(module, "backward_delta"):
                delta = _call_backward(module, _inspect_backward(module), X, delta)
                continue
            if hasattr(module, "backward_update_gradient"):
                module.backward_update_gradient(X, delta)
            delta = module.backward_delta(X, delta)
        return delta


def find_submodules(container: object) -> list[Any]:
    """Return the modules in `container`, or in its first attribute that holds only modules."""
    for candidate in [container, *getattr(container, "__dict__", {}).values()]:
        members = list(candidate.values()) if isinstance(candidate, dict) else candidate
        if not isinstance(members, (list, tuple)) or not members:
            continue
        if all(hasattr(member, "forward") for member in members):
            return list(members)
    return []


def get_combined_backward(module: object) -> CombinedBackward | None:
    """Return the method that `adapt_container` mapped both backward methods of `module` to."""
    return getattr(module, "_combined_backward", None)


def has_own_interface(module: object) -> bool:
    """Return whether an adapted `module` is a single layer with one `backward` method."""
    return get_combined_backward(module) is not None and not find_submodules(module)


def adapt_container(obj: Any) -> Any:
    """Return a module with the course's methods unchanged, or a copy with those that it lacks."""
    if isinstance(obj, (list, tuple)):
        obj = Chain(list(obj))
    has_backward = callable(getattr(obj, "backward", None))
    has_only_backward = has_backward and not hasattr(obj, "backward_delta")
    is_container = bool(find_submodules(obj))
    if isinstance(obj, type) or not (is_container or has_only_backward):
        return obj
    original_class: type[Any] = type(obj)
    members: dict[str, object] = {"__slots__": ()}
    if is_container:
        members["forward"] = lambda self, X: get_last_output(original_class.forward(self, X))
        for name in ("zero_grad", "update_parameters"):
            if not hasattr(obj, name):
                members[name] = _make_delegating_method(name)
    if has_backward:
        backward = _inspect_backward(obj)

        def run_backward(self: object, input: Array, delta: Array) -> object:
            return _call_backward(self, backward, input, delta)

        members["backward_delta"] = members["backward_update_gradient"] = run_backward
        members["_combined_backward"] = backward
    elif hasattr(obj, "backward_delta") and not hasattr(obj, "backward_update_gradient"):
        members["backward_update_gradient"] = original_class.backward_delta
        members["_combined_backward"] = CombinedBackward("backward_delta", ("input", "delta"))
    adapted = copy.copy(obj)
    adapted.__class__ = type(original_class.__name__, (original_class,), members)
    return adapted


def _inspect_backward(obj: Any) -> CombinedBackward:
    """Read the meaning of the arguments of `obj.backward` from their number and their names."""
    parameters = inspect.signature(obj.backward, annotation_format=Format.FORWARDREF).parameters
    names = [name for name, item in parameters.items() if item.default is item.empty]
    match names or list(parameters)[:1]:
        case [_]:
            arguments: tuple[str, ...] = ("delta",)
        case [first, second] if _INPUT_PATTERN.fullmatch(first) and _DELTA_PATTERN.fullmatch(
            second
        ):
            arguments = ("input", "delta")
        case [first, second] if _DELTA_PATTERN.fullmatch(first) and _INPUT_PATTERN.fullmatch(
            second
        ):
            arguments = ("delta", "input")
        case _:
            arguments = ()
    return CombinedBackward("backward", arguments)


def _call_backward(module: Any, backward: CombinedBackward, input: Array, delta: Array) -> Any:
    arrays = {"input": input, "delta": delta}
    return module.backward(*(arrays[name] for name in backward.arguments))


def _make_delegating_method(name: str) -> Callable[..., None]:
    """Return a method that calls `name` once on each distinct submodule that has it."""

    def delegate(self: object, *args: object) -> None:
        distinct_modules = {id(module): module for module in find_submodules(self)}
        for module in distinct_modules.values():
            if hasattr(module, name):
                getattr(module, name)(*args)

    return delegate
