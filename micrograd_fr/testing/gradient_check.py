"""gradcheck: compare autograd with finite differences."""

import inspect
import itertools
from annotationlib import Format
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
lazy from tqdm import tqdm

from micrograd_fr._utils.data_validation import as_count
from micrograd_fr._utils.diagnostics import get_progress_stream
from micrograd_fr._utils.tree_util import TreeDef, flatten_tree
from micrograd_fr.engine import Value, topological_order
from micrograd_fr.engine.accessors import read_data
from micrograd_fr.engine.errors import require_finite
from micrograd_fr.engine.tracing import ArgumentScope
from micrograd_fr.nn import Module, Parameter
from micrograd_fr.transforms.autodiff import as_value, gradients

from .diagnostic import Diagnostic
from .gradient_diagnosis import (
    AutogradGradient,
    Evaluator,
    diagnose_result,
    is_wrong_nearby,
    make_leaf_function,
)
from .gradient_report import GradcheckReport

MAX_CHECKS = 20_000  # each check takes 6 to 150 evaluations of f
PROGRESS_DELAY = 2.0  # seconds before the progress bar appears


def gradcheck(f: Callable[..., object], *args: object, order: int = 1) -> GradcheckReport:
    """Check the derivatives of `f` with respect to its arguments and the Parameters it uses.

    Each derivative takes several evaluations of `f`. A progress bar appears after two seconds.

    Args:
        f: A deterministic function or module.
        *args: The point, as for mg.grad. A module or other callable is passed to `f` unchanged.
        order: The highest order of derivative to check.

    Returns:
        A report with one finding for each derivative.

    Raises:
        AssertionError: If a derivative is wrong. Its `.report` attribute has every finding.
        ValueError: If `f` is random, or if the number of derivatives is 0 or above 20,000.

    >>> gradcheck(lambda x: x * x.sin(), 0.5, order=2).count("right")
    2
    """
    leaf_names: dict[Value, str] = {}
    argument_factories = [
        _register_argument(argument, name, leaf_names)
        for argument, name in zip(args, _get_argument_names(f, len(args)))
    ]
    argument_leaves = [leaf for leaf in leaf_names if not isinstance(leaf, Parameter)]

    def evaluate_f() -> list[Value]:
        with ArgumentScope(argument_leaves):
            result = f(*(make_argument() for make_argument in argument_factories))
        elements, _ = flatten_tree(result, "The function's result")
        return [as_value(element) for element in elements]

    outputs = evaluate_f()
    for index, parameter in enumerate(_find_parameters(f, args, outputs)):
        leaf_names.setdefault(parameter, parameter.label or f"parameter[{index}]")
    if not leaf_names:
        raise ValueError("There is nothing to check. Pass the point too, as in gradcheck(f, 0.5).")
    check_count = len(outputs) * len(leaf_names) ** as_count(order, "order")
    if check_count > MAX_CHECKS:
        raise ValueError(
            f"gradcheck would check {check_count:,} derivatives of order {order}; the limit is "
            f"{MAX_CHECKS:,}. Use a smaller model, fewer outputs or a lower order."
        )

    evaluate: Evaluator = evaluate_f
    labels = [_Label(f"f[{index}]" if len(outputs) > 1 else "f") for index in range(len(outputs))]
    findings: list[Diagnostic] = []
    for current_order in range(1, order + 1):
        findings += tqdm(
            _check_first_derivatives(evaluate, leaf_names, labels, current_order),
            desc=f"gradcheck, order {current_order}",
            total=len(labels) * len(leaf_names),
            unit=" derivatives",
            delay=PROGRESS_DELAY,
            file=get_progress_stream(),
        )
        report = GradcheckReport(tuple(findings))
        if not report:
            error = AssertionError(report)
            error.report = report  # type: ignore[attr-defined]
            raise error
        evaluate = _differentiate(evaluate, list(leaf_names))
        labels = [label.differentiate(name) for label in labels for name in leaf_names.values()]
    return report


class _Label(NamedTuple):
    """An output of f, and the variables that it has been differentiated with respect to."""

    output: str
    variables: tuple[str, ...] = ()

    def differentiate(self, variable: str) -> _Label:
        return _Label(self.output, (*self.variables, variable))

    def __str__(self) -> str:
        order = len(self.variables)
        exponent = {1: "", 2: "²", 3: "³"}.get(order, f"^{order} ")
        return f"∂{exponent}{self.output}/∂{'∂'.join(self.variables)}"


def _get_argument_names(f: Callable[..., object], argument_count: int) -> list[str]:
    try:
        parameters = inspect.signature(f, annotation_format=Format.FORWARDREF).parameters.values()
        names = [p.name for p in parameters if p.kind < inspect.Parameter.VAR_POSITIONAL]
    except ValueError:  # some built-in functions have no signature
        names = []
    return names + [f"args[{index}]" for index in range(len(names), argument_count)]


def _register_argument(
    argument: object, name: str, leaf_names: dict[Value, str]
) -> Callable[[], object]:
    """Add the argument's leaves to `leaf_names`, and return a function that rebuilds it.

    Its containers are rebuilt for each call, because f may modify them.
    """
    if callable(argument):
        return lambda: argument
    elements, tree_def = flatten_tree(argument, name)
    leaves = [x if isinstance(x, Value) and not x.op else Value(read_data(x)) for x in elements]
    for leaf, element_name in zip(leaves, _iter_element_names(tree_def, name)):
        leaf_names.setdefault(leaf, leaf.label or element_name)
    return lambda: tree_def.unflatten_argument(leaves)


def _iter_element_names(tree_def: TreeDef, name: str) -> Iterator[str]:
    """Yield the Python expression for each element of a tree, such as `p['w'][1]`."""
    if tree_def.children is None:
        for index in np.ndindex(tree_def.shape):
            yield f"{name}{list(index)}" if index else name
    else:
        for key, subtree in zip(tree_def.keys or itertools.count(), tree_def.children):
            yield from _iter_element_names(subtree, f"{name}[{key!r}]")


def _find_parameters(f: object, args: tuple[object, ...], outputs: list[Value]) -> list[Value]:
    # A module's parameters are included even if the graph lacks them, to detect a lost gradient.
    parameters: list[Value] = []
    for candidate in (f, getattr(f, "__self__", None), *args):
        if isinstance(candidate, Module):
            parameters += candidate.parameters()
    parameters += [node for node in topological_order(*outputs) if isinstance(node, Parameter)]
    return list(dict.fromkeys(parameters))


def _differentiate(evaluate: Evaluator, leaves: list[Value]) -> Evaluator:
    """Return an evaluator for the derivative of each output with respect to each leaf."""
    return lambda: [
        derivative
        for output in evaluate()
        for derivative in gradients(output, leaves, create_graph=True)
    ]


def _check_first_derivatives(
    evaluate: Evaluator, leaf_names: dict[Value, str], labels: list[_Label], order: int
) -> Iterator[Diagnostic]:
    """Check the derivatives of `evaluate`, which are the derivatives of f of order `order`."""
    outputs = evaluate()
    if [output.data for output in evaluate()] != [output.data for output in outputs]:
        for output in outputs:  # NaN differs from itself, and needs another message
            require_finite(output)
        raise ValueError(
            "f returns different results at the same point. Seed its randomness inside f."
        )
    output_gradients = [AutogradGradient(output, list(leaf_names)) for output in outputs]
    for leaf, name in leaf_names.items():
        evaluate_at = make_leaf_function(evaluate, leaf, len(outputs))
        for index, (gradient, label) in enumerate(zip(output_gradients, labels)):
            result = gradient.check_derivative(leaf, evaluate_at, index)
            status, detail = diagnose_result(result, outputs[index], leaf, order)
            is_excused_by_kink = status == "kink" and result.status == "wrong"
            if is_excused_by_kink and is_wrong_nearby(evaluate, leaf, index):
                status = "wrong"
                detail = "This point is a kink, but the derivative is also wrong at a nearby point."
            yield Diagnostic(
                str(label.differentiate(name)),
                status,
                expected=result.derivative.value,
                actual=gradient.get_derivative(leaf),
                detail=detail,
            )
