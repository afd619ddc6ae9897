"""Apply the backward rule that each node stores, without calling the class's `backward`.

This separates a mistake in `backward` from a mistake in an operation. Each usual way to store a
rule is tried on the attributes of a node, and is accepted only if it gives correct gradients.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, permutations
from operator import attrgetter

from micrograd_fr.engine import Value
from micrograd_fr.testing.guard import Guard, replace_attribute
from micrograd_fr.testing.members import get_instance_attributes

from .comparison import MAX_STEPS, is_close, unwrap_float
from .counterexample_search import find_failure
from .engine_adapter import Engine
from .operation_forms import OperationForm
from .probe_program import DEFAULT_POINT, DIAMONDS, NodesByName, ProbeProgram

_MICROGRAD_TEMPLATE = "{node}._backward()"
_PAIR_TEMPLATES = (
    "for parent, local_grad in PAIRS:\n    parent.grad += local_grad * {node}.grad",
    "for local_grad, parent in PAIRS:\n    parent.grad += local_grad * {node}.grad",
    "for parent, rule in PAIRS:\n    parent.grad += rule({node}.grad)",
)


def find_rule_engine(engine: Engine, forms: list[OperationForm]) -> Engine | None:
    """Return `engine` with the rule template that suits the most `forms`, or None if none does."""
    forms = [next(group) for _, group in groupby(forms, attrgetter("operation"))]
    nodes = _try_forward(engine, forms[0]) if forms else None
    if nodes is None or engine.node_class is Value:  # the reference must keep its backward
        return None
    output = nodes["y"]

    def make_engine(template: str) -> Engine:
        return replace(engine, runs_backward=True, seeds_output=True, rule_template=template)

    def count_correct_forms(template: str) -> int:
        rule_engine = make_engine(template)
        return sum(find_failure(rule_engine, [form.format_expression()]) is None for form in forms)

    attributes = get_instance_attributes(output)
    templates = [_MICROGRAD_TEMPLATE, *_iter_templates(attributes)]
    # A rule that calls backward on its operands would share its mistakes, so it is made to fail.
    with replace_attribute(engine.node_class, "backward", None):
        counts = {template: count_correct_forms(template) for template in templates}
    best_template = max(counts, key=counts.__getitem__)
    if 2 * counts[best_template] >= len(forms):
        return make_engine(best_template)
    return make_engine(_MICROGRAD_TEMPLATE) if callable(attributes.get("_backward")) else None


def _iter_templates(attributes: dict[str, object]) -> Iterator[str]:
    functions = [f"{{node}}.{name}" for name, value in attributes.items() if callable(value)]
    collections = [
        f"{{node}}.{name}"
        for name, value in attributes.items()
        if isinstance(value, (tuple, list, dict))
    ]
    for function in functions:
        for argument in ("", "{node}.grad", "{node}"):
            yield f"{function}({argument})"
        for parents in collections:
            pairs = f"zip({parents}, {function}({{node}}.grad))"
            yield f"for parent, grad in {pairs}:\n    parent.grad += grad"
    for pairs in (
        *collections,
        *(f"{collection}.items()" for collection in collections),
        *(f"zip({first}, {second})" for first, second in permutations(collections, 2)),
    ):
        for template in _PAIR_TEMPLATES:
            yield template.replace("PAIRS", pairs)


def calls_rules_in_order(rule_engine: Engine, form: OperationForm) -> bool:
    """Return whether `backward` calls each closure once, in reverse topological order.

    This tests the traversal even if the closures of the binary `form` give wrong gradients.
    """
    closure = re.match(r"\{node\}\.(\w+)\(", rule_engine.rule_template)
    if closure is None:
        return False
    programs = [
        ProbeProgram.from_expressions(DEFAULT_POINT, *(form.format_expression(*p) for p in pairs))
        for pairs in DIAMONDS
    ]
    return all(
        _record_rule_calls(rule_engine, program, closure[1]) == program.step_names[::-1]
        for program in programs
    )


def _record_rule_calls(engine: Engine, program: ProbeProgram, attribute: str) -> list[str]:
    """Return the nodes whose closure `backward` calls, or [] unless it sets `y.grad` to 1."""
    names = []

    def call_rule(name: str, rule: Callable[..., object], *arguments: object) -> object:
        names.append(name)
        return rule(*arguments)

    engine.hash_order.reset()
    with Guard(MAX_STEPS):
        nodes = program.run_forward(engine.create_leaf)
        for name in program.step_names:
            rule = getattr(nodes[name], attribute)
            setattr(nodes[name], attribute, partial(call_rule, name, rule))
        nodes["y"].backward()
        return names if is_close(unwrap_float(nodes["y"].grad), 1) else []
    return []


def stores_operands(engine: Engine, form: OperationForm) -> bool:
    """Return whether the result of `form` holds each operand in an attribute or a collection."""
    nodes = _try_forward(engine, form)
    if nodes is None:
        return False
    members = list(get_instance_attributes(nodes.pop("y")).values())
    for _ in range(2):  # a collection of parents, or of pairs with a parent
        collections = [item for item in members if isinstance(item, (tuple, list, set, dict))]
        members += [item for collection in collections for item in collection]
    return {id(node) for node in nodes.values()} <= set(map(id, members))


def _try_forward(engine: Engine, form: OperationForm) -> NodesByName | None:
    program = ProbeProgram.from_expressions(DEFAULT_POINT, form.format_expression())
    with Guard(MAX_STEPS):
        return program.run_forward(engine.create_leaf)
    return None
