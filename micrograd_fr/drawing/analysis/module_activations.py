"""Record the inputs and outputs of each module while a model evaluates one example."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from micrograd_fr._utils.nested_list import as_example, flatten_list
from micrograd_fr.engine.graph import collect_unvisited, get_active_edges
from micrograd_fr.engine.rules import identity
from micrograd_fr.engine.value import Value
from micrograd_fr.nn import Module

type ValueTree = Value | list[ValueTree]
type _Forward = Callable[..., object]


@dataclass(eq=False)
class ModuleCall:
    """One call of a module. `module` is None for the model's input, its output, or a merge."""

    name: str
    module: Module | None
    inputs: ValueTree = field(default_factory=list)
    outputs: ValueTree = field(default_factory=list)


def iterate_leaf_modules(model: Module, prefix: str = "") -> Iterator[tuple[str, Module]]:
    """Yield each module of `model` that has no submodules, with its dotted name."""
    children = model.children()
    if not children:
        yield prefix, model
    for name, child in children:
        yield from iterate_leaf_modules(child, f"{prefix}.{name}".lstrip("."))


def record_module_calls(model: Module, example: object) -> tuple[list[ModuleCall], ValueTree]:
    """Evaluate `model` on `example`.

    Returns:
        The calls of its leaf modules, after one entry for the input, and the model's outputs.
    """
    calls = [ModuleCall("x", None, outputs=_wrap_in_identity(as_example(example)))]

    def wrap_forward(name: str, module: Module, forward: _Forward) -> _Forward:
        is_running = False

        def recording_forward(inputs: object) -> object:
            nonlocal is_running
            if is_running:  # an elementwise module calls itself on each axis
                return forward(inputs)
            call = ModuleCall(name, module, _wrap_in_identity(as_example(inputs)))
            is_running = True
            try:
                call.outputs = _wrap_in_identity(forward(call.inputs))
            finally:
                is_running = False
            calls.append(call)
            return call.outputs

        return recording_forward

    # Reversed, so that a shared module keeps its first name.
    names = {module: name for name, module in reversed(list(iterate_leaf_modules(model)))}
    instance_forwards = {
        module: vars(module)["forward"] for module in names if "forward" in vars(module)
    }
    try:
        for module, name in names.items():
            vars(module)["forward"] = wrap_forward(name, module, module.forward)
        return calls, _wrap_in_identity(model(calls[0].outputs))
    finally:
        for module in names:
            vars(module).pop("forward", None)
        for module, forward in instance_forwards.items():
            vars(module)["forward"] = forward


def _wrap_in_identity(tree: Any) -> ValueTree:
    """Give each element a new node, so that each use of a value has a separate gradient."""
    if isinstance(tree, (list, tuple)):
        return [_wrap_in_identity(subtree) for subtree in tree]
    node: Value = identity(tree if isinstance(tree, Value) else Value(tree))
    return node


def trace_to_producers(
    inputs: ValueTree, producer_by_node: dict[Value, ModuleCall]
) -> tuple[list[ModuleCall], list[Value]]:
    """Walk back from `inputs` to the outputs of earlier calls.

    Returns:
        The calls reached, and the nodes between them and `inputs` in topological order.
    """
    path = collect_unvisited(flatten_list(inputs), dict.fromkeys(producer_by_node))
    parents = (parent for node in path for parent in node.parents)
    producers = (producer_by_node[parent] for parent in parents if parent in producer_by_node)
    return list(dict.fromkeys(producers)), path


def compute_path_contributions(
    path: list[Value], inputs: ValueTree, grads: dict[Value, float]
) -> dict[Value, float]:
    """Backpropagate the `grads` of `inputs` through `path` only."""
    contributions = {node: grads.get(node, 0.0) for node in flatten_list(inputs)}
    for node in reversed(path):
        grad = contributions.get(node)
        if grad:
            for parent, local_grad in get_active_edges(node):
                contributions[parent] = contributions.get(parent, 0.0) + grad * local_grad
    return contributions
