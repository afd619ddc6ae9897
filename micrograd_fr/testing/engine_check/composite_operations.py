"""Record the operations that a class builds from others, as `a - b` from `a + (-b)`.

The operation is run with every other method replaced by a substitute that logs the call and
computes it with the reference engine. The result only decides which operation a real failure is
attributed to. It is never reported as a failure itself.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from micrograd_fr.engine import Value
from micrograd_fr.testing.guard import Guard, replace_attribute

from .comparison import MAX_STEPS, is_close, is_node, unwrap_float
from .counterexample_search import BASIC_POINTS
from .engine_adapter import Engine
from .operation_forms import OPERATION_BY_METHOD, OPERATION_FORMS, OperationForm
from .probe_program import ProbeProgram, execute_source

_BASE_METHODS = {form.base_method for form in OPERATION_FORMS}


class Composition(NamedTuple):
    """How a composite operation is built."""

    components: frozenset[str]
    """The operations that it calls."""
    is_formula_correct: bool | None
    """Whether it is correct when its components are, or None if it also makes nodes itself."""


def record_composition(engine: Engine, form: OperationForm) -> Composition | None:
    """Return how `engine` builds `form`, or None if `form` calls no other operation."""
    programs = [ProbeProgram.from_expressions(x, form.format_expression()) for x in BASIC_POINTS]
    recorders = []
    results = []
    for program in programs:
        reference = program.run_reference()
        if reference is not None:
            recorders.append(_CallRecorder(engine, form))
            results.append(recorders[-1].check_formula(program, reference))

    components = frozenset().union(*(recorder.components for recorder in recorders))
    if not components:
        if form.base_method == form.method:
            return None
        # `__radd__` and `__add__` usually share a helper function, and so its mistakes.
        return Composition(frozenset([OPERATION_BY_METHOD[form.base_method]]), None)
    # A node that no substitute made is a constant only if its data is the same at every point.
    has_own_nodes = len({tuple(recorder.constants) for recorder in recorders}) > 1
    return Composition(components, None if has_own_nodes or None in results else all(results))


class _CallRecorder:
    """One run of a form, with substitutes for the operations that it calls."""

    def __init__(self, engine: Engine, form: OperationForm) -> None:
        self.engine = engine
        self.form = form
        self.components: set[str] = set()
        self.constants: list[float] = []
        self._reference_nodes: dict[int, tuple[Value, object]] = {}  # by id; holds each node

    def check_formula(self, program: ProbeProgram, expected: dict[str, Value]) -> bool | None:
        """Return whether the calls compute `expected`, or None if they do not give the output."""
        inputs = {name: Value(data) for name, data in program.inputs}
        with Guard(MAX_STEPS), ExitStack() as stack:
            self._install_substitutes(stack)
            nodes = {name: self._create_node(leaf) for name, leaf in inputs.items()}
            execute_source(program.format_statements()["y"], self.engine.create_leaf, nodes)
            output, _ = self._reference_nodes[id(nodes["y"])]
            if not is_close(unwrap_float(nodes["y"].data), output.data):
                return None
            output.backward()
            return is_close(output.data, expected["y"].data) and all(
                is_close(leaf.grad, expected[name].grad) for name, leaf in inputs.items()
            )
        return None

    def _install_substitutes(self, stack: ExitStack) -> None:
        node_class = self.engine.node_class
        form = self.form
        called_methods = {name: name for name in OPERATION_BY_METHOD if name != form.method}
        tested_function = getattr(node_class, form.method, None)
        is_alias = tested_function is getattr(node_class, form.base_method, None)
        if is_alias and form.method != form.base_method:  # as in `__radd__ = __add__`
            called_methods[form.method] = form.base_method
        for name, called_method in called_methods.items():
            owner = next((base for base in node_class.__mro__ if name in vars(base)), None)
            if owner is None or owner is Value:  # the substitutes need the reference intact
                continue
            function = vars(owner)[name]
            substitute = self._make_substitute(called_method)
            stack.enter_context(replace_attribute(owner, name, substitute))
            if name in _BASE_METHODS and function is not tested_function:
                _replace_global_names(stack, function, substitute)

    def _make_substitute(self, method: str) -> Callable[..., object]:
        reference_method = method.replace("__i", "__")  # the reference has no in-place methods

        def substitute(*operands: object) -> object:
            self.components.add(OPERATION_BY_METHOD[method])
            first, *others = map(self._get_reference_operand, operands)
            node = first if isinstance(first, Value) else Value(first)
            return self._create_node(getattr(node, reference_method)(*others))

        return substitute

    def _create_node(self, reference_node: Value) -> Any:
        node = self.engine.create_leaf(reference_node.data)
        self._reference_nodes[id(node)] = reference_node, node
        return node

    def _get_reference_operand(self, operand: Any) -> Any:
        if id(operand) in self._reference_nodes:
            return self._reference_nodes[id(operand)][0]
        self.constants.append(unwrap_float(operand))
        return Value(self.constants[-1]) if is_node(operand) else self.constants[-1]


def _replace_global_names(stack: ExitStack, function: object, substitute: object) -> None:
    """After `Node.__mul__ = mul`, other operations may call `mul` by its global name."""
    namespace = getattr(function, "__globals__", {})
    for name in [name for name, value in namespace.items() if value is function]:
        stack.callback(namespace.__setitem__, name, function)
        namespace[name] = substitute
