"""Derivatives of functions: `grad`, `value_and_grad`, `jacobian`, `hessian` and `jvp`.

Results are floats or arrays. A result that depends on a Value created outside the call is a Value
(or an array of Values) unless `detach=True`. This is what lets the transformations nest.
"""

import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence
from typing import Any

from micrograd_fr._utils.tree_util import TreeDef, as_array, flatten_tree
from micrograd_fr.engine.accessors import read_untraced
from micrograd_fr.engine.coercion import as_float
from micrograd_fr.engine.errors import require_finite
from micrograd_fr.engine.graph import compute_unchecked_gradients, has_gradient, topological_order
from micrograd_fr.engine.inputs import create_input
from micrograd_fr.engine.tracing import InternalScope, is_tracing
from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.functions.simplify import Simplifier
from micrograd_fr.nn import Parameter

from .arguments import Argnums, parse_argnums, require_callable, resolve_argnums
from .autodiff import (
    as_value,
    build_gradient_graphs,
    build_tangent_graphs,
    compute_gradients,
    compute_tangents,
)
from .call_diagnostics import DependenceListener, call_with_remedies

type Function = Callable[..., Any]


class _DifferentiatedCall:
    """One evaluation of `f`, with a new input node for each element of the selected arguments.

    Attributes:
        inputs: The input nodes of all the selected arguments, in one flat list.
        input_layouts: For each selected argument, its offset in `inputs` and its TreeDef.
        outputs: The elements of the result, as nodes.
        output_treedef: The structure of the result.
        order: The graph of `outputs`, in topological order.
        is_self_contained: Whether every leaf was created by this call, and none is a Parameter.
        creates_graph: Whether results are Values instead of floats.
    """

    def __init__(
        self,
        f: Function,
        args: Sequence[object],
        kwargs: dict[str, object],
        indices: list[int],
        detach: bool,
    ) -> None:
        self.inputs: list[Value] = []
        self.input_layouts: list[tuple[int, TreeDef]] = []
        for index in resolve_argnums(indices, len(args)):
            elements, treedef = flatten_tree(args[index], f"Argument {index}")
            self.input_layouts.append((len(self.inputs), treedef))
            self.inputs += map(create_input, elements)

        with DependenceListener(self.inputs) as listener:
            result = call_with_remedies(f, self._substitute_inputs(args, indices), kwargs)
            elements, treedef = flatten_tree(result, "The function's result")
            self.outputs = list(map(as_value, elements))
            self.output_treedef = treedef.stack_containers()

        self.order = topological_order(*self.outputs)
        listener.warn_if_independent(self.order)
        local_leaf_ids = set(map(id, [*listener.leaves, *self.inputs]))
        external_leaves = [
            node
            for node in self.order
            if node.operation is None
            and (id(node) not in local_leaf_ids or isinstance(node, Parameter))
        ]
        self.is_self_contained = not external_leaves
        self.detach = detach
        self.creates_graph = not self.is_self_contained and self.allows_graph()
        for output in self.outputs:
            require_finite(output)

    def _substitute_inputs(self, args: Sequence[object], indices: list[int]) -> list[object]:
        """Return `args`, with the arguments at `indices` rebuilt around the input nodes."""
        new_args = list(args)
        for index, (offset, treedef) in zip(indices, self.input_layouts):
            nodes = self.inputs[offset : offset + treedef.size]
            new_args[index] = treedef.unflatten_argument(nodes)
        return new_args

    def allows_graph(self) -> bool:
        # A trace needs the graph even of a detached result, to recompute it for other inputs.
        return not self.detach or is_tracing()

    def finalize_graphs(self, graphs: Sequence[Scalar]) -> list[Value]:
        """Convert constants to Values, and apply `detach`."""
        return [as_value(x).detach() if self.detach else as_value(x) for x in graphs]

    def get_result(self) -> Any:
        if self.creates_graph:
            return self.output_treedef.unflatten_result(self.finalize_graphs(self.outputs))
        return self.output_treedef.unflatten_result(list(map(read_untraced, self.outputs)))

    def compute_jacobian_rows(self) -> list[Sequence[Scalar]]:
        """Return one row per output, with one derivative per input."""
        simplifier = Simplifier(self.order) if self.creates_graph else None
        # The fast path overwrites .grad, so the nodes must be unshared and their .grad unused.
        can_overwrite_grads = self.is_self_contained and not any(map(has_gradient, self.inputs))
        rows: list[Sequence[Scalar]] = []
        for output in self.outputs:
            order = self.order if len(self.outputs) == 1 else topological_order(output)
            if simplifier is not None:
                graphs = build_gradient_graphs(order, self.inputs, simplifier)
                rows.append(self.finalize_graphs(graphs))
                continue
            row = compute_unchecked_gradients(order, self.inputs) if can_overwrite_grads else None
            rows.append(compute_gradients(output, self.inputs) if row is None else row)
        return rows

    def compute_jacobians(self, row_treedef: TreeDef) -> tuple[Any, ...]:
        """Return one Jacobian per selected argument, for outputs structured as `row_treedef`."""
        rows = self.compute_jacobian_rows()
        return tuple(
            _unflatten_jacobian(rows, row_treedef, treedef, offset)
            for offset, treedef in self.input_layouts
        )


def _unflatten_jacobian(
    rows: list[Sequence[Scalar]], row_treedef: TreeDef, column_treedef: TreeDef, column_offset: int
) -> Any:
    """Arrange the columns from `column_offset` as `column_treedef` nested in `row_treedef`."""

    def build_row_block(row_block: TreeDef, first_row: int) -> Any:
        def build_submatrix(column_block: TreeDef, first_column: int) -> Any:
            elements = [
                element
                for row in rows[first_row : first_row + row_block.size]
                for element in row[first_column : first_column + column_block.size]
            ]
            return as_array(elements, row_block.shape + column_block.shape)

        return column_treedef.build_tree(build_submatrix, column_offset)

    return row_treedef.build_tree(build_row_block)


class GradientFunction:
    """The callable that `grad` and `value_and_grad` return.

    It is a class so that `jit` can recognize it, trace `f` alone and run a compiled backward pass.
    """

    def __init__(self, f: Function, argnums: Argnums, detach: bool, returns_value: bool) -> None:
        require_callable(f)
        self.f = f
        self.argument_indices = parse_argnums(argnums)
        self.returns_tuple = not isinstance(argnums, int)
        self.returns_value = returns_value
        self.detach = detach

    def __call__(self, *args: object, **kwargs: object) -> Any:
        with InternalScope():
            call = _DifferentiatedCall(self.f, args, kwargs, self.argument_indices, self.detach)
            require_scalar_output(call.output_treedef)
            (row,) = call.compute_jacobian_rows()
            grads = [
                treedef.unflatten_result(row[offset : offset + treedef.size])
                for offset, treedef in call.input_layouts
            ]
            return self.pack_result(call.get_result() if self.returns_value else None, grads)

    def pack_result(self, value: object, grads: Sequence[object]) -> Any:
        """Combine the `value` of `f` and the `grads` of its arguments into the call's result."""
        gradient = tuple(grads) if self.returns_tuple else grads[0]
        return (value, gradient) if self.returns_value else gradient

    def make_detached_copy(self) -> GradientFunction:
        """Return the same function with `detach=True`."""
        argnums = self.argument_indices if self.returns_tuple else self.argument_indices[0]
        return GradientFunction(self.f, argnums, detach=True, returns_value=self.returns_value)


def require_scalar_output(treedef: TreeDef) -> None:
    """Raise TypeError unless `treedef` is the structure of a single scalar."""
    if treedef.shape or treedef.children is not None:
        raise TypeError(
            f"grad needs a function with a scalar result, got shape {treedef.get_shapes()}. "
            "Sum the results, or use mg.jacobian."
        )


def grad(f: Function, argnums: Argnums = 0, *, detach: bool = False) -> Function:
    """Create the function that computes the gradient of `f`.

    Args:
        f: A function with a scalar result. Each differentiated argument is a number, an array, or
            a tree of lists, tuples and dicts of them.
        argnums: The index of the argument to differentiate with respect to, or a tuple of indices.
        detach: Whether to return floats even if `f` uses a Value created outside the call. By
            default the gradient is then made of Values, so it can be differentiated again.

    Returns:
        A function with the arguments of `f`. It returns the gradient, or a tuple of gradients if
        `argnums` is a tuple. A gradient has the structure of its argument, except that a list of
        numbers gives an array.

    Raises:
        TypeError: If `f` is not callable or `argnums` is invalid. The returned function raises
            TypeError for a non-scalar result, and GradientError for a non-finite gradient.

    >>> grad(lambda x: x**3)(2.0), grad(grad(lambda x: x**3))(2.0)
    (12.0, 12.0)
    >>> grad(lambda p: p["w"] * p["b"])({"w": 2.0, "b": 5.0})
    {'w': 5.0, 'b': 2.0}
    """
    return GradientFunction(f, argnums, detach, returns_value=False)


def value_and_grad(f: Function, argnums: Argnums = 0, *, detach: bool = False) -> Function:
    """Create the function that computes the value and the gradient of `f` in one evaluation.

    Args:
        f: A function with a scalar result.
        argnums: As in `grad`.
        detach: As in `grad`.

    Returns:
        A function with the arguments of `f` that returns (value, gradient).

    Raises:
        TypeError: If `f` is not callable or `argnums` is invalid.
    """
    return GradientFunction(f, argnums, detach, returns_value=True)


def jacobian(f: Function, argnums: Argnums = 0, *, detach: bool = False) -> Function:
    """Create the function that computes the Jacobian of `f`: J[i, j] = ∂fᵢ/∂xⱼ.

    Args:
        f: A function that returns a number, an array or a tree of them.
        argnums: As in `grad`.
        detach: As in `grad`.

    Returns:
        A function with the arguments of `f`. It returns the Jacobian, whose output axes precede
        its input axes, or a tuple of Jacobians if `argnums` is a tuple.

    Raises:
        TypeError: If `f` is not callable or `argnums` is invalid.
    """
    require_callable(f)
    indices = parse_argnums(argnums)

    def compute_jacobian(*args: object, **kwargs: object) -> Any:
        with InternalScope():
            call = _DifferentiatedCall(f, args, kwargs, indices, detach)
            jacobians = call.compute_jacobians(call.output_treedef)
        return jacobians[0] if isinstance(argnums, int) else jacobians

    return compute_jacobian


def hessian(f: Function, argnums: Argnums = 0, *, detach: bool = False) -> Function:
    """Create the function that computes the Hessian of `f`: H[i, j] = ∂²f/∂xᵢ∂xⱼ.

    Args:
        f: The function to differentiate twice.
        argnums: As in `grad`.
        detach: As in `grad`.

    Returns:
        A function with the arguments of `f`. It returns the Hessian, or a tuple of tuples of
        blocks if `argnums` is a tuple.

    Raises:
        TypeError: If `f` is not callable or `argnums` is invalid.
    """
    require_callable(f)
    indices = parse_argnums(argnums)

    def compute_hessian(*args: object, **kwargs: object) -> Any:
        def compute_block_row(index: int) -> tuple[Any, ...]:
            compute_gradient = jacobian(f, index)
            gradient_treedefs: list[TreeDef] = []

            # Flatten the gradient here, because _DifferentiatedCall would stack a list of arrays
            # of equal shape into one array.
            def compute_flat_gradient(*args: object, **kwargs: object) -> list[Scalar]:
                elements, treedef = flatten_tree(compute_gradient(*args, **kwargs), "The gradient")
                gradient_treedefs.append(treedef)
                return elements

            call = _DifferentiatedCall(compute_flat_gradient, args, kwargs, indices, detach)
            return call.compute_jacobians(gradient_treedefs[0])

        with InternalScope():
            blocks = tuple(map(compute_block_row, indices))
        return blocks[0][0] if isinstance(argnums, int) else blocks

    return compute_hessian


def jvp(f: Function, x: Any, v: Any, *, detach: bool = False) -> tuple[Any, Any]:
    """Compute a Jacobian-vector product in forward mode.

    Args:
        f: The function to differentiate.
        x: The argument of `f`, or a tuple of its arguments.
        v: The direction, with the structure of `x`.
        detach: As in `grad`.

    Returns:
        f(x), and the derivative of `f` at `x` in the direction `v`.

    Raises:
        TypeError: If `f` is not callable.
        ValueError: If `v` does not have the structure of `x`.
        GradientError: If the result or its derivative is not finite.

    >>> jvp(lambda a, b: a * b, (2.0, 5.0), (1.0, 0.0))
    (10.0, 5.0)
    """
    require_callable(f)
    args = x if _is_argument_tuple(f, x) else (x,)
    _, treedef = flatten_tree(x, "x")
    direction = [
        component if isinstance(component, Value) else as_float(component)
        for component in treedef.flatten_like(v, "v")
    ]
    with InternalScope():
        call = _DifferentiatedCall(f, args, {}, list(range(len(args))), detach)
        result = call.get_result()
        input_tangents = {
            node: tangent
            for node, tangent in zip(call.inputs, direction)
            if isinstance(tangent, Value) or tangent != 0
        }
        direction_has_values = any(isinstance(tangent, Value) for tangent in direction)
        tangents: Sequence[Scalar]
        if call.creates_graph or (direction_has_values and call.allows_graph()):
            graphs = build_tangent_graphs(call.order, input_tangents, call.outputs)
            tangents = call.finalize_graphs(graphs)
        else:
            floats = {node: read_untraced(tangent) for node, tangent in input_tangents.items()}
            tangents = compute_tangents(call.order, floats, call.outputs)
    return result, call.output_treedef.unflatten_result(tangents)


def _is_argument_tuple(f: Function, x: object) -> bool:
    """Return whether `x` holds the arguments of `f`, as opposed to being its only argument."""
    if type(x) is not tuple:
        return False
    try:
        # FORWARDREF, because the annotations may name types imported under TYPE_CHECKING.
        inspect.signature(f, annotation_format=Format.FORWARDREF).bind(*x)
    except TypeError:
        return False
    return True
