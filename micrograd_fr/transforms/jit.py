"""`jit`: trace a function once per call signature, and run the compiled trace while it is valid."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import accumulate
from numbers import Integral, Number
from typing import Any, Self

import numpy as np

from micrograd_fr._utils.data_validation import Array, as_float_array, flatten_rows
from micrograd_fr._utils.tree_util import SCALAR_TREEDEF, TreeDef, flatten_tree
from micrograd_fr.compiler import EMPTY_ARRAY, CompilationCache, CompiledFunction, Workload
from micrograd_fr.compiler.program import NO_PARAMETERS
from micrograd_fr.engine.value import Scalar, Value

from .arguments import require_callable, resolve_argnums
from .derivatives import GradientFunction, require_scalar_output

MAX_CACHED_TRACES = 32  # per function; the least recently used trace is evicted
_FLOAT_TYPE = frozenset([float])


class _StaticArgument:
    """A non-numeric argument, such as a string, a bool, a function or the `self` of a method.

    It is part of the cache key, and has the interface of a TreeDef with no elements.
    """

    size = 0

    def __init__(self, argument: object) -> None:
        self.argument = argument
        self.key = (type(argument), argument) if isinstance(argument, str) else id(argument)

    def unflatten_argument(self, _elements: Sequence[Scalar]) -> object:
        return self.argument

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _StaticArgument) and self.key == other.key


type _ArgumentSpec = TreeDef | _StaticArgument
type _Signature = tuple[tuple[_ArgumentSpec, ...], tuple[str, ...]]


class _FlatFunction:
    """A TracedFunction that calls `f`, with one call signature, on a flat list of elements.

    Args:
        f: The function to call.
        specs: The positional arguments, then the keyword arguments.
        keywords: The names of the keyword arguments.
        gradient_function: The transformation of `f` that `jit` was given, or None.
    """

    takes_numbers = True

    def __init__(
        self,
        f: Callable[..., object],
        specs: tuple[_ArgumentSpec, ...],
        keywords: tuple[str, ...],
        gradient_function: GradientFunction | None,
    ) -> None:
        self.f = f
        self.specs = specs
        self.keywords = keywords
        self.gradient_function = gradient_function
        self.integer_indices: frozenset[int] = frozenset()

    @property
    def dependencies(self) -> list[object]:
        static_specs = [spec for spec in self.specs if isinstance(spec, _StaticArgument)]
        return [self.f, *(spec.argument for spec in static_specs)]

    @property
    def positional_count(self) -> int:
        return len(self.specs) - len(self.keywords)

    @cached_property
    def offsets(self) -> list[int]:
        """The flat index of each argument's first element."""
        return list(accumulate([spec.size for spec in self.specs], initial=0))

    @cached_property
    def gradient_layouts(self) -> list[tuple[int, TreeDef]]:
        """The flat offset and the TreeDef of each differentiated argument."""
        if self.gradient_function is None:
            return []
        layouts = []
        for index in resolve_argnums(
            self.gradient_function.argument_indices, self.positional_count
        ):
            spec = self.specs[index]
            if isinstance(spec, _StaticArgument):
                raise TypeError(
                    f"Argument {index} is not numeric, got {type(spec.argument).__name__}. "
                    "Select the arguments to differentiate with argnums=."
                )
            layouts.append((self.offsets[index], spec))
        return layouts

    @cached_property
    def gradient_indices(self) -> list[int]:
        """The flat indices of the differentiated elements."""
        layouts = self.gradient_layouts
        return [i for offset, treedef in layouts for i in range(offset, offset + treedef.size)]

    def unflatten_results(self, results: Array, output_treedef: TreeDef) -> Any:
        """Split the last axis of `results` (outputs, then gradients) into what `f` returns."""
        if self.gradient_function is None:
            return _unflatten_tree(results, output_treedef, 0)
        require_scalar_output(output_treedef)
        grads = [
            _unflatten_tree(results, treedef, 1 + offset)
            for offset, treedef in self.gradient_layouts
        ]
        return self.gradient_function.pack_result(
            _unflatten_block(results, output_treedef, 0), grads
        )

    def __call__(
        self, _owner: object, elements: list[Scalar], _targets: object
    ) -> tuple[list[Scalar], TreeDef]:
        arguments = [
            spec.unflatten_argument(elements[offset : offset + spec.size])
            for spec, offset in zip(self.specs, self.offsets)
        ]
        args = arguments[: self.positional_count]
        kwargs = dict(zip(self.keywords, arguments[self.positional_count :]))
        outputs, treedef = flatten_tree(self.f(*args, **kwargs), "The function's result")
        return outputs, treedef.stack_containers((list,))


def _unflatten_tree(results: Array, treedef: TreeDef, offset: int) -> Any:
    if treedef.children is None:
        return _unflatten_block(results, treedef, offset)
    return treedef.build_tree(partial(_unflatten_block, results), offset)


def _unflatten_block(results: Array, block: TreeDef, offset: int) -> Any:
    if block.node_type is tuple:
        offsets = range(offset, offset + block.size)
        return tuple([_unflatten_block(results, SCALAR_TREEDEF, index) for index in offsets])
    if results.ndim == 1 and len(block.shape) <= 1:
        return results[offset : offset + block.size] if block.shape else results.item(offset)
    return results[..., offset : offset + block.size].reshape(results.shape[:-1] + block.shape)


class JittedFunction:
    """The callable that `jit` returns. Call it like `f`, or use `map` for many points."""

    def __init__(self, f: Callable[..., Any]) -> None:
        self.f = f
        self._compilation_cache = CompilationCache(MAX_CACHED_TRACES)
        self._bound_args: tuple[object, ...] = ()
        # For jit(grad(g)), only g is traced: the executor's backward pass is faster than a trace
        # of the gradient's graph.
        self._gradient_function = f if isinstance(f, GradientFunction) else None

    def __get__(self, instance: object, _owner: type | None = None) -> Self:
        """Bind `instance` as the first argument, so that `jit` can decorate a method."""
        method = copy.copy(self)
        if instance is not None:
            method._bound_args = (instance,)
        return method

    def __call__(self, *args: object, **kwargs: object) -> Any:
        elements, compiled = self._prepare_call((*args, *kwargs.values()), tuple(kwargs))
        try:
            point = np.array(elements, dtype=float)
        except TypeError:
            raise TypeError(
                "A jitted function takes plain numbers, because it would drop a Value's gradient. "
                "Pass v.data, or compile the derivative: jit(grad(f)), not grad(jit(f))."
            ) from None
        function: Any = compiled.traced_function
        return function.unflatten_results(
            *compiled.evaluate_point(point, function.gradient_indices)
        )

    def map(self, *args: Any) -> Any:
        """Evaluate the function at many points.

        Args:
            *args: The arguments of `f`, each with an extra first axis that indexes the points.

        Returns:
            The result of `f`, with the same extra first axis on each number and array.

        Raises:
            ValueError: If the first axes differ in length.
            CompileError: If `f` cannot be traced.
        """
        arrays = [
            as_float_array(argument, f"Argument {index}") for index, argument in enumerate(args)
        ]
        point_counts = [len(array) for array in arrays]
        if len(set(point_counts)) != 1:
            raise ValueError(
                f"map needs the same number of points in each argument, got {point_counts}."
            )
        _, compiled = self._prepare_call(list(map(_get_first_point, args)), ())
        points = np.hstack(list(map(flatten_rows, arrays)))
        workload = Workload(len(points), passes=10)
        function: Any = compiled.traced_function
        indices = function.gradient_indices
        if not indices:
            outputs = compiled.forward(points, EMPTY_ARRAY, workload, True)
            return function.unflatten_results(outputs, compiled.output_structure)
        backward_result = compiled.backward(
            points, EMPTY_ARRAY, 1.0, workload, True, NO_PARAMETERS, indices
        )
        grads = np.zeros_like(points)
        grads[:, indices] = backward_result.inputs
        results = np.hstack([backward_result.outputs, grads])
        return function.unflatten_results(results, compiled.output_structure)

    def _prepare_call(
        self, arguments: Sequence[object], keywords: tuple[str, ...]
    ) -> tuple[list[Scalar], CompiledFunction]:
        """Flatten `arguments`, and get the compiled function for their signature from the cache."""
        elements: list[Scalar] = []
        specs: list[_ArgumentSpec] = list(map(_StaticArgument, self._bound_args))
        for argument in arguments:
            if type(argument) is float:
                elements.append(argument)
                specs.append(SCALAR_TREEDEF)
                continue
            is_tree = isinstance(argument, (float, list, tuple, dict, range, Number, Value))
            if (is_tree or hasattr(argument, "__array__")) and not isinstance(argument, bool):
                argument_elements, treedef = flatten_tree(argument, "An argument")
                elements += argument_elements
                specs.append(treedef)
            else:
                specs.append(_StaticArgument(argument))
        signature = tuple(specs), keywords
        compiled = self._get_compiled_function(signature, None)
        # Ints and floats share a trace, unless the function might tell them apart.
        integer_indices: frozenset[int] = frozenset()
        if not _FLOAT_TYPE.issuperset(map(type, elements)):
            integer_indices = frozenset(
                [i for i, x in enumerate(elements) if isinstance(x, Integral)]
            )
        function: Any = compiled.traced_function
        if integer_indices != function.integer_indices:
            if compiled.guard is not None and compiled.guard.reaches_number_class:
                compiled = self._get_compiled_function(signature, integer_indices)
                function = compiled.traced_function
            function.integer_indices = integer_indices
        return elements, compiled

    def _get_compiled_function(self, signature: _Signature, variant: object) -> CompiledFunction:
        key = signature, variant
        compiled = self._compilation_cache.find(key)
        if compiled is None:
            f = self.f if self._gradient_function is None else self._gradient_function.f
            function = _FlatFunction(f, *signature, self._gradient_function)
            compiled = self._compilation_cache.get(None, key, function)
        return compiled


def _get_first_point(argument: Any) -> object:
    """Return the first point of an argument of `map`, which determines the call signature."""
    point = argument[0] if isinstance(argument, (list, tuple)) else np.asarray(argument)[0]
    # Multiplying converts a bool, which would be a static argument, to an int.
    return 1 * point if np.ndim(point) == 0 else point


def jit(f: Callable[..., Any]) -> JittedFunction:
    """Compile a function or a method.

    `f` is traced at its first call. It is traced again when the structure of an argument changes,
    or when any state that it can reach changes.

    Args:
        f: A function of numbers, arrays or trees of them, as for `grad`.

    Returns:
        A function with the arguments of `f` that returns floats and arrays.

    Raises:
        TypeError: If `f` is not callable. The returned function raises CompileError if `f` cannot
            be traced.
    """
    require_callable(f)
    return f if isinstance(f, JittedFunction) else JittedFunction(f)
