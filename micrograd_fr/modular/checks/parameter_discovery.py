"""Find the parameters of a module under test by what its forward depends on.

A mistake in update_parameters must not hide a parameter, so being updated is not required.
"""

import copy
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.modular.introspection import (
    MAX_STEPS,
    ArraysByPath,
    AttributePath,
    collect_arrays,
    find_parameters,
    get_at_path,
    replace_at_path,
    set_at_path,
)
from micrograd_fr.testing.guard import Guard

_WEIGHT_PATTERN = re.compile(r"_*(w|weights?|poids|theta|param(eter)?s?)_?\d*", re.IGNORECASE)


class ModuleArrays(NamedTuple):
    """The arrays and the numbers that determine a module's output."""

    parameters: ArraysByPath
    constants: ArraysByPath
    """Those that have no gradient, are not updated, and are not named as weights."""

    @property
    def weights(self) -> ArraysByPath:
        """The parameters and the constant arrays, which may differ between two instances."""
        constant_arrays = {path: array for path, array in self.constants.items() if array.ndim}
        return self.parameters | constant_arrays


def discover_arrays(module: Any, X: Array, expected_size: int = 0) -> ModuleArrays:
    """Classify what `module.forward` depends on at `X`.

    Args:
        module: The module. It is not modified.
        X: A batch of inputs.
        expected_size: The number of parameters of the reference module, if there is one. An array
            is not taken for a constant while fewer parameters than this have been found.
    """
    parameters = find_parameters(module, X)
    dependencies = _find_other_dependencies(module, X, parameters)
    if not dependencies:
        return ModuleArrays(parameters, {})
    spare_gradients = Counter(map(get_layout_key, _collect_gradients(module, X)))
    spare_gradients.subtract(map(get_layout_key, parameters.values()))
    constants = {}
    for path, array in dependencies.items():
        is_named = "_parameters" in path or (array.ndim and _is_named_as_weight(path))
        is_expected = array.ndim and sum(map(np.size, parameters.values())) < expected_size
        if is_named or is_expected or spare_gradients[get_layout_key(array)] > 0:
            parameters[path] = array
            spare_gradients[get_layout_key(array)] -= 1
        else:
            constants[path] = array
    return ModuleArrays(parameters, constants)


def get_layout_key(array: Array) -> tuple[int, ...]:
    """Return a key that is equal for an array, its transpose, and any copy with axes of size 1."""
    return tuple(sorted(array.squeeze().shape))


def _is_named_as_weight(path: AttributePath) -> bool:
    names = [key for key in path if isinstance(key, str)]
    return _WEIGHT_PATTERN.fullmatch(names[-1]) is not None


def _find_other_dependencies(module: Any, X: Array, parameters: ArraysByPath) -> ArraysByPath:
    """Return the arrays, other than `parameters`, whose perturbation changes the output."""
    known_arrays = [get_at_path(module, path) for path in parameters if parameters[path].ndim]
    candidates = {
        path: array
        for path, array in collect_arrays(module, includes_integers=True).items()
        if path not in parameters
        if "_parameters" in path or not isinstance(get_at_path(module, path), (int, np.integer))
        if not any(np.may_share_memory(get_at_path(module, path), other) for other in known_arrays)
    }
    probe = copy.deepcopy(module)
    output = _try_forward(probe, X) if candidates else None
    if output is None or not np.array_equal(output, _try_forward(probe, X)):  # it may be random
        return {}
    rng = np.random.default_rng(0)
    dependencies = {}
    shared_ids = set()  # two paths may lead to one array
    for path, array in candidates.items():
        with Guard(MAX_STEPS):  # an element of a tuple cannot be replaced
            member = get_at_path(probe, path)
            try:
                set_at_path(probe, path, array + rng.uniform(0.1, 0.4, array.shape))
                perturbed_output = _try_forward(probe, X)
            finally:
                if isinstance(member, np.ndarray):
                    member[...] = array
                else:
                    replace_at_path(probe, path, member)
            if perturbed_output is None or np.array_equal(output, perturbed_output):
                continue
            if not array.ndim or id(member) not in shared_ids:
                shared_ids.add(id(member))
                dependencies[path] = array
    return dependencies


def _try_forward(module: Any, X: Array) -> Any:
    with Guard(MAX_STEPS):
        return np.array(module.forward(X.copy()), dtype=float)
    return None


def _collect_gradients(module: Any, X: Array) -> list[Array]:
    """Return the arrays that the backward pass stores and that depend on delta."""
    states = []
    for scale in (1.0, 2.0):
        probe = copy.deepcopy(module)
        with Guard(MAX_STEPS):
            probe.zero_grad()
        with Guard(MAX_STEPS):
            output_shape = np.shape(probe.forward(X.copy()))
            delta = scale * np.random.default_rng(0).normal(size=output_shape)
            probe.backward_update_gradient(X.copy(), delta)
        states.append(collect_arrays(probe))
    return list(select_changed_arrays(*states).values())


def select_changed_arrays(arrays: ArraysByPath, other_arrays: ArraysByPath) -> ArraysByPath:
    """Return those of `arrays` that have another value in `other_arrays`."""
    return {
        path: array
        for path, array in arrays.items()
        if path in other_arrays and not np.array_equal(array, other_arrays[path], equal_nan=True)
    }
