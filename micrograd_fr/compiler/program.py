"""A trace with its execution plans. Traces that differ only in their constants reuse one."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.engine.graph import topological_order
from micrograd_fr.parameters import ParameterList

from .cost_model import ExecutionPlan, Workload
from .ir import Trace
from .paths import merge_paths
from .reachability import find_conditional_takes, find_selected_weights, get_group

NO_PARAMETERS = ParameterList()
MAX_PLANS = 3  # Typically no gradient, weight gradients, and input gradients.
MAX_RETIRED_INSTRUCTIONS = 200_000  # A retired program keeps its weights in memory.

# A loop that builds a new lambda or Sequential at each step finds the last step's program here.
_retired_programs: deque[Program] = deque(maxlen=8)


class Program:
    """The executable form of a function's paths. Get one from `build_program`.

    Attributes:
        trace: The merged paths.
        reached: The weights that a backward pass through some path reaches.
        precomputed_nodes: The captured Values that are not leaves, with their ancestors.
    """

    def __init__(self, paths: Sequence[Trace], trace: Trace) -> None:
        self.trace = trace
        self.reached = trace.find_reached()
        self.precomputed_nodes = topological_order(*(x for x in trace.captured if x.operation))
        self._plans: list[ExecutionPlan] = []
        self._paths = list(paths)
        self._reached_by_path = (
            list(map(Trace.find_reached, paths)) if paths[1:] else [self.reached]
        )

    def get_plan(
        self, trained: ParameterList, differentiated: Sequence[int]
    ) -> ExecutionPlan | None:
        """Return the cached plan for these gradients, or None if they need eager mode."""
        for plan in self._plans:
            if plan.trained.has_same_storage(trained) and plan.differentiated == differentiated:
                return plan
        # The trace treats a precomputed node as a leaf, so no gradient would reach its ancestors.
        if (
            self.precomputed_nodes
            and trained is not self.reached
            and not set(trained).isdisjoint(self.precomputed_nodes)
        ):
            return None
        plan = ExecutionPlan(self.trace, trained, differentiated)
        self._plans = [*self._plans, plan][-MAX_PLANS:]
        return plan

    @cached_property
    def has_conditional_weights(self) -> bool:
        """Whether examples may reach different weights. An optimizer skips the unreached ones."""
        return any(self._selectors) or len(set(map(_collect_groups, self._reached_by_path))) > 1

    @cached_property
    def _selectors(self) -> list[dict[int, int]]:
        """For each path, its conditional takes and the instructions that compute their indices."""
        if not self.trace.path_masks:
            takes = find_conditional_takes(self.trace)
            return [{index: self.trace.instructions[index].operands[0] for index in takes}]
        return [
            {index: selectors[index] for index in find_conditional_takes(path)}
            for path, selectors in zip(self._paths, self.trace.path_selectors)
        ]

    def find_reached_by_batch(self, X: Array, T: Array) -> ParameterList:
        """Return the weights that these examples reach, through their paths and their indices."""
        executor = self._mask_plan.select_executor(Workload(len(X)), allow_eager=False)
        assert executor is not None
        executor.load_captured()
        results = dict(zip(self._mask_plan.trace.outputs, executor.forward(X, T).T))
        masks = [results[mask] != 0 for mask in self.trace.path_masks] or [np.ones(len(X), bool)]
        entries = []
        for path, reached, selectors, mask in zip(
            self._paths, self._reached_by_path, self._selectors, masks
        ):
            if mask.any():
                selections = {take: results[index][mask] for take, index in selectors.items()}
                entries += (
                    find_selected_weights(path, selections) if selections else reached
                ).entries
        return ParameterList(entries)

    @cached_property
    def _mask_plan(self) -> ExecutionPlan:
        indices = {index for selectors in self._selectors for index in selectors.values()}
        outputs = [*self.trace.path_masks, *sorted(indices)]
        return ExecutionPlan(replace(self.trace, outputs=outputs), NO_PARAMETERS, ())

    def load_constants(self, constants: dict[int, float]) -> None:
        """Use the constants of another trace that has the same structure."""
        self.trace.constants.update(constants)
        vars(self).pop("_mask_plan", None)
        for plan in self._plans:
            plan.reload_constants()

    def retire(self) -> None:
        """Offer this program to later traces. Its owner must not use it again."""
        if len(self.trace.instructions) <= MAX_RETIRED_INSTRUCTIONS:
            _retired_programs.append(self)


def build_program(paths: Sequence[Trace], previous: Program | None) -> Program:
    """Return a program for `paths`: `previous` or a retired one if it fits, or else a new one.

    The caller must not use `previous` again, unless it is the result.
    """
    trace = merge_paths(paths)
    if previous is not None and previous.trace.has_same_structure(trace):
        previous.load_constants(trace.constants)
        return previous
    if previous is not None:  # The next trace of a function with branches starts from one path.
        previous.retire()
    for program in _retired_programs.copy():
        if program.trace.has_same_structure(trace):
            with suppress(ValueError):  # Another thread has taken it.
                _retired_programs.remove(program)
                program.load_constants(trace.constants)
                return program
    return Program(paths, trace)


def _collect_groups(weights: ParameterList) -> frozenset[object]:
    """Return the arrays and lists of `weights`, which an optimizer updates or skips as a whole."""
    return frozenset([*weights.buffers, *map(get_group, weights.scalars)])
