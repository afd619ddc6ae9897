"""Split the sum at the end of a graph into examples, by the module calls behind each term."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from micrograd_fr.engine.graph import get_scalar_parents, topological_order
from micrograd_fr.engine.origin import get_call_token, get_neuron_record, has_record
from micrograd_fr.engine.rules import ADD, MUL, NEG, SUB, divide
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.reductions import TOTAL
from micrograd_fr.parameters import Parameter

SUMS = (ADD, SUB, TOTAL)
_MAX_FINAL_OPERATIONS = 6  # after the sum, such as a division and a square root
_MAX_SCALINGS = 3

type Reduction = Literal["examples", "extra_terms", "both"]


@dataclass
class Batch:
    """The parts of a graph that ends in a sum. Any other graph is a single example.

    Attributes:
        examples: For each example, the last nodes that belong to it alone.
        kind: "examples" if each comes from separate calls of one model, and otherwise "terms".
        extra_terms: The terms that no module call contributes to, such as a penalty.
        reductions: The nodes that add up the examples, the extra terms, and both.
    """

    examples: list[list[Value]]
    kind: Literal["examples", "terms"] = "examples"
    extra_terms: list[Value] = field(default_factory=list)
    reductions: dict[Reduction, list[Value]] = field(default_factory=dict)


def split_batch(roots: list[Value], order: list[Value]) -> Batch:
    """Split the graph of `roots`, whose nodes are in topological order in `order`."""
    sum_nodes, terms = _split_final_sum(roots[0]) if len(roots) == 1 else (set(), [])
    if len(terms) < 2:
        return Batch([roots])
    mean_losses = {node for node in order if node.op == "mean_loss"}
    call_dependents = _find_call_dependents(order, mean_losses)
    extra_terms = []
    if not call_dependents.isdisjoint(terms):
        extra_terms = [term for term in terms if term not in call_dependents]
        terms = [term for term in terms if term in call_dependents]
    if len(terms) == 1:  # such as the square root of a mean, beside a penalty
        inner_sum_nodes, inner_terms = _split_final_sum(terms[0])
        if len(inner_terms) > 1 and call_dependents.issuperset(inner_terms):
            sum_nodes |= inner_sum_nodes
            terms = inner_terms

    batch = Batch([terms], extra_terms=extra_terms)
    examples = []
    if mean_losses:  # it stands for a whole batch, so it is not one example among others
        examples = [terms]
    elif terms[0] in call_dependents:
        examples = _group_terms_by_call(terms, call_dependents)
    if len(examples) > 1 and _share_weights(examples):
        batch.examples = examples
    elif len(examples) != 1 and not _overlap_mostly(terms[0], terms[-1]):
        batch.examples = [[term] for term in terms]
        batch.kind = "terms"
    if len(batch.examples) == 1 and not extra_terms:
        return Batch([roots])
    _assign_sum_nodes(batch, filter(sum_nodes.__contains__, order))
    return batch


def _split_final_sum(root: Value) -> tuple[set[Value], list[Value]]:
    """Return the sums and scalings at the end of a graph, and the terms that they add up."""
    sum_nodes: set[Value] = set()
    for _ in range(_MAX_FINAL_OPERATIONS):
        if len(root.parents) != 1 or root.operation in SUMS or has_record(root):
            break
        sum_nodes.add(root)
        (root,) = root.parents
    terms: dict[Value, None] = {}
    stack = [root]
    while stack:
        node = stack.pop()
        if node in sum_nodes:
            continue
        path = _follow_scalings(node)
        if path[-1].operation in SUMS and not any(map(has_record, path)):
            sum_nodes.update(path)
            stack += reversed(path[-1].parents)
        else:
            terms[node] = None
    # Beside computed terms, a leaf is a constant, such as the Value(0) that starts a sum.
    return sum_nodes, [term for term in terms if term.operation] or list(terms)


def _follow_scalings(node: Value) -> list[Value]:
    """Return `node`, then the node that it is a constant multiple of, and so on."""
    path = [node]
    while node.operation in (MUL, divide.operation, NEG) and len(path) <= _MAX_SCALINGS:
        variables = [x for x in node.parents if x.operation or isinstance(x, Parameter)]
        if len(variables) != 1:
            break
        (node,) = variables
        path.append(node)
    return path


def _find_call_dependents(order: list[Value], mean_losses: set[Value]) -> set[Value]:
    """Return the nodes that a module recorded, `mean_losses`, and their descendants."""
    dependents = set(mean_losses)
    for node in order:
        if has_record(node) or (dependents and not dependents.isdisjoint(node.parents)):
            dependents.add(node)
    return dependents


def _group_terms_by_call(terms: list[Value], call_dependents: set[Value]) -> list[list[Value]]:
    """Group the terms that depend on a common module call, with a disjoint-set forest."""
    leaders = list(range(len(terms)))
    first_user: dict[int, int] = {}  # from the id of a node or a call to the index of a term

    def find_leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]  # shortens the next search
            index = leaders[index]
        return index

    def claim(obj: object, index: int) -> bool:
        """Return whether `obj` is new. Otherwise merge term `index` with its first user."""
        if id(obj) not in first_user:
            first_user[id(obj)] = index
            return True
        low, high = sorted([find_leader(index), find_leader(first_user[id(obj)])])
        leaders[high] = low
        return False

    for index, term in enumerate(terms):
        stack = [term]
        while stack:
            node = stack.pop()
            if not claim(node, index):
                continue
            stack += call_dependents.intersection(get_scalar_parents(node))
            call_token = get_call_token(node)
            if call_token is not None:
                claim(call_token, index)
            record = get_neuron_record(node)
            if isinstance(record, list):
                claim(record, index)
    groups: dict[int, list[Value]] = {}
    for index, term in enumerate(terms):
        groups.setdefault(find_leader(index), []).append(term)
    return list(groups.values())


def _share_weights(examples: list[list[Value]]) -> bool:
    """Return whether some weight is used by all `examples`. Two separate models share none."""
    leaves = {node for node in topological_order(*examples[0]) if node.operation is None}
    weights = {leaf for leaf in leaves if isinstance(leaf, Parameter)} or leaves
    for terms in examples[1:]:
        weights.intersection_update(topological_order(*terms))
        if not weights:
            return False
    return True


def _overlap_mostly(first_term: Value, last_term: Value) -> bool:
    """Return whether most computed nodes of `first_term` also lead to `last_term`."""
    nodes = {node for node in topological_order(first_term) if node.operation}
    return 2 * len(nodes.intersection(topological_order(last_term))) > len(nodes)


def _assign_sum_nodes(batch: Batch, sum_nodes: Iterable[Value]) -> None:
    """Add each of `sum_nodes` to the only example that it depends on, or else to a reduction."""
    owners: dict[Value, int | Reduction] = dict.fromkeys(batch.extra_terms, "extra_terms")
    for index, terms in enumerate(batch.examples):
        owners.update(dict.fromkeys(terms, index))
    for node in sum_nodes:
        parent_owners = {owners[parent] for parent in node.parents if parent in owners}
        owner = next(iter(parent_owners)) if len(parent_owners) == 1 else None
        starts_sum = node.operation is ADD and len(node.parents) == 1  # sum() starts from 0
        if isinstance(owner, int) and not (starts_sum and len(batch.examples) > 1):
            batch.examples[owner].append(node)
            owners[node] = owner
            continue
        reduction: Reduction = "examples"
        if owner == "extra_terms":
            reduction = "extra_terms"
        elif "extra_terms" in parent_owners or "both" in parent_owners:
            reduction = "both"
        owners[node] = reduction
        batch.reductions.setdefault(reduction, []).append(node)
