"""The one name of each node, which drawings, the explorer and `explain` all use.

A node has its label, or else its name in the course's notation, its name as a Parameter, or a
generated name: u1, u2 and so on in topological order. The examples of a batch are named separately
and alike, so a name such as `z1` has the example's index, `z1[3]`, wherever several are shown.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain, count

from micrograd_fr.engine.graph import topological_order
from micrograd_fr.engine.value import Value
from micrograd_fr.nn.notation import assign_course_names, get_delta_name, normalize_name
from micrograd_fr.parameters import Parameter

from .batch import Batch, split_batch
from .calls import LayerCall
from .layer_calls import find_layer_calls

_MAX_JOINTLY_NAMED_NODES = 60  # the terms of a larger sum are named separately, like examples

type Names = dict[Value, str]


class GraphNamer:
    """Names the nodes of one graph.

    Args:
        roots: The outputs of the graph.
        order: Its nodes, in topological order.
    """

    def __init__(self, roots: list[Value], order: list[Value]) -> None:
        self.roots = roots
        self.order = order

    @cached_property
    def batch(self) -> Batch:
        return split_batch(self.roots, self.order)

    @cached_property
    def layer_calls(self) -> list[LayerCall]:
        """The layer calls of the whole graph."""
        return find_layer_calls(self.order)

    @cached_property
    def explicit_nodes(self) -> set[Value]:
        """The nodes whose name is not a generated one."""
        return set(_get_explicit_names(self.order, self.layer_calls))

    @cached_property
    def names(self) -> Names:
        """A distinct name for every node of the graph."""
        if not self._names_examples_separately:
            names = _get_explicit_names(self.order, self.layer_calls)
            self._add_default_names(names)
            return self._add_generated_names(names, self.order, "u")

        names = {}
        example_indices: dict[Value, int] = {}
        for index, terms in enumerate(self.batch.examples):
            nodes = topological_order(*terms)
            example_names = self._name_own_nodes(nodes, find_layer_calls(nodes))
            for node in example_names.keys() - names.keys():
                names[node] = example_names[node]
                example_indices[node] = index
        name_counts = Counter(names.values())
        for node, index in example_indices.items():
            if name_counts[names[node]] > 1:
                names[node] += f"[{index}]"
        names = self._common_names | names
        return _add_indices_to_duplicates({node: names[node] for node in self.order})

    def name_example(self, nodes: list[Value], layers: list[LayerCall]) -> Names:
        """Name the `nodes` of one example, without its index, and the nodes that sum the batch."""
        if nodes is self.order or not self._names_examples_separately:
            return self.names
        return self._common_names | self._name_own_nodes(nodes, layers)

    @cached_property
    def _names_examples_separately(self) -> bool:
        is_large = len(self.order) > _MAX_JOINTLY_NAMED_NODES
        return len(self.batch.examples) > 1 and (self.batch.kind == "examples" or is_large)

    @cached_property
    def _labels(self) -> set[str]:
        return {node.label for node in self.order}

    @cached_property
    def _common_names(self) -> Names:
        """The names of the nodes that the examples share or that belong to none: s1, s2, ..."""
        batch = self.batch
        first, last = (topological_order(*batch.examples[index]) for index in (0, -1))
        reductions = list(chain.from_iterable(batch.reductions.values()))
        common_nodes = set(first).intersection(last)
        common_nodes.update(topological_order(*batch.extra_terms), reductions)
        terms = set(chain.from_iterable(batch.examples))
        common_nodes.update(x for node in reductions for x in node.parents if x not in terms)
        nodes = list(filter(common_nodes.__contains__, self.order))
        names = _get_explicit_names(nodes, [])
        self._add_default_names(names)
        return self._add_generated_names(names, nodes, "s")

    def _name_own_nodes(self, nodes: list[Value], layers: list[LayerCall]) -> Names:
        names = _get_explicit_names(nodes, layers)
        own_nodes = [node for node in nodes if node not in self._common_names]
        return self._add_generated_names(names, own_nodes, "u")

    def _add_default_names(self, names: Names) -> None:
        """Name the only root L or y, and the only leaf x."""
        used_names = self._labels.union(names.values())
        if len(self.roots) == 1 and self.roots[0] not in names:
            is_model = any(isinstance(node, Parameter) for node in self.order)
            candidates = [name for name in ("LJ" if is_model else "yf") if name not in used_names]
            if candidates:
                names[self.roots[0]] = candidates[0]
        leaves = [node for node in self.order if node.operation is None]
        if len(leaves) == 1 and "x" not in used_names:
            names.setdefault(leaves[0], "x")

    def _add_generated_names(self, names: Names, nodes: list[Value], prefix: str) -> Names:
        unused_names = generate_unused_names(self._labels.union(names.values()), prefix)
        names.update(zip([node for node in nodes if node not in names], unused_names))
        return names


def _get_explicit_names(nodes: list[Value], layers: list[LayerCall]) -> Names:
    course_names = assign_course_names(layers)
    # Leaves are ordered by first use, so that the input of time step k gets the index k.
    by_first_use = (x for node in nodes if node.operation for x in (*node.parents, node))
    names: Names = {}
    for node in nodes:
        name = node.label or course_names.get(node) or getattr(node, "name", "")
        if name:
            names[node] = name
    if len(set(names.values())) == len(names):
        return names
    ordered_names = {node: names[node] for node in by_first_use if node in names}
    return _add_indices_to_duplicates(ordered_names | names)


def _add_indices_to_duplicates(names: Names) -> Names:
    name_counts = Counter(names.values())
    next_index = Counter[str]()
    for node, name in names.items():
        if name_counts[name] > 1:
            while f"{name}[{next_index[name]}]" in name_counts:
                next_index[name] += 1
            names[node] = f"{name}[{next_index[name]}]"
            next_index[name] += 1
    return names


def generate_unused_names(used_names: Collection[str], prefix: str) -> Iterator[str]:
    """Return an iterator over `prefix` + "1", `prefix` + "2" and so on that skips `used_names`."""
    candidates = (f"{prefix}{number}" for number in count(1))
    return (name for name in candidates if name not in used_names)


def find_named_nodes(query: str, names: Iterable[tuple[Value, str]]) -> list[Value]:
    """Return the nodes named `query` or, if there are none, `query` followed by indices."""
    query = normalize_name(query)
    indexed_pattern = re.compile(re.escape(query) + r"(\[[\d,]+\])*")
    normalized_names = ((node, normalize_name(name)) for node, name in names)
    matches = {node: name for node, name in normalized_names if indexed_pattern.fullmatch(name)}
    return [node for node, name in matches.items() if name == query] or list(matches)


def find_sums_by_delta(query: str, names: Names, layers: list[LayerCall]) -> list[Value]:
    """Return the weighted sums of `layers` whose error is named `query`, such as "δ3"."""
    sums = (neuron.a for layer in layers for neuron in layer.neurons)
    return find_named_nodes(query, ((a, get_delta_name(names[a]) or "∇") for a in sums))
