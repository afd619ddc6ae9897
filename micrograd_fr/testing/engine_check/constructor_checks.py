"""The stage that tests a new leaf, and finds out how to make one that receives a gradient."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from micrograd_fr.testing.guard import Guard

from .check_state import ClassifiedFailure
from .comparison import (
    MAX_STEPS,
    Failure,
    compare_with_reference,
    describe_grad,
    is_close,
    unwrap_float,
)
from .counterexample_search import find_failure
from .engine_adapter import Engine
from .hash_order import HashOrder
from .probe_program import ProbeProgram

_LEAF_PROGRAM = ProbeProgram(inputs=(("y", 1.5),), steps=())


def create_engine(factory: Callable[..., Any]) -> Engine:
    """Return the engine whose leaves `factory` makes."""
    node_class: type[Any] = factory if isinstance(factory, type) else type("factory", (), {})
    with Guard(MAX_STEPS):  # an error here is reported by check_constructor
        leaf = factory(1.5)
        if hasattr(leaf, "__dict__") or hasattr(leaf, "grad"):
            node_class = type(leaf)
    name = getattr(factory, "__name__", "")
    factory_name = name if name.isidentifier() else "factory"
    return Engine(factory, factory_name, node_class, HashOrder(node_class))


def list_missing_members(engine: Engine) -> list[str]:
    """Return "__init__" if it is still to write, or else the attributes that a leaf lacks."""
    node_class: Any = engine.node_class
    is_empty = node_class.__init__ is object.__init__ and node_class.__new__ is object.__new__
    if is_empty and engine.factory is node_class:
        return ["__init__"]
    with Guard(MAX_STEPS) as guard:
        leaf = engine.create_leaf(1.5)
        return [f".{name}" for name in ("data", "grad") if not hasattr(leaf, name)]
    return ["__init__"] if isinstance(guard.error, NotImplementedError) else []


def check_constructor(engine: Engine) -> ClassifiedFailure | None:
    """Return the mistake in a new leaf, if it has one."""
    failure = compare_with_reference(replace(engine, runs_backward=False), _LEAF_PROGRAM)
    if failure is not None:
        return ClassifiedFailure(failure.category, failure)
    with Guard(MAX_STEPS):
        leaf = engine.create_leaf(1.5)
        if not is_close(unwrap_float(leaf.grad), 0):
            failure = describe_grad(Failure(engine, _LEAF_PROGRAM, "gradient"), "y", leaf, 0.0)
            return ClassifiedFailure("start", failure)
    return None


def enable_gradient_tracking(engine: Engine) -> Engine:
    """Return `engine` with a keyword such as `requires_grad=True`, if gradients need one."""

    def count_failures(candidate: Engine) -> int:
        seeded = replace(candidate, seeds_output=True)
        return sum(
            find_failure(variant, [expression]) is not None
            for variant in (candidate, seeded)
            for expression in ("x + w", "x * w")
        )

    try:
        signature = inspect.signature(engine.factory, annotation_format=Format.FORWARDREF)
    except ValueError:  # a built-in function
        return engine
    candidates = [
        replace(engine, tracking_keyword=name)
        for name, parameter in signature.parameters.items()
        if parameter.default is False
    ]
    return min([engine, *candidates], key=count_failures) if candidates else engine
