"""The base class of all models, and the discovery of their parameters and submodules."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr._utils.atomic_write import PathLike
from micrograd_fr._utils.data_validation import Array, ColumnNames, align_columns, get_column_names
from micrograd_fr._utils.nested_list import as_example, flatten_list, get_shape
from micrograd_fr.compiler import CompilationCache, CompiledFunction, TracedFunction
from micrograd_fr.engine.origin import record_outputs
from micrograd_fr.engine.tracing import ArgumentScope
from micrograd_fr.engine.value import Value
from micrograd_fr.optim import Optimizer
from micrograd_fr.parameters import ParameterArray, ParameterList
from micrograd_fr.parameters.parameter_list import Entry, as_entries, as_parameter_list

from . import serialization
from .assignment import assign_to_array, check_attribute_is_used
from .discovery import check_module_cycles, collect_entries, iter_members, record_positions
from .inference import predict
from .state_dict import WeightUpdate, read_weights
from .training_mode import TrainingFlag

MAX_CHILDREN_IN_REPR = 12


class Module:
    """A function with parameters. A subclass defines `forward` for one example.

    Parameters and submodules are discovered among the attributes, including those inside any
    mapping or sequence. Assigning numbers to a ParameterArray attribute copies them into it, and
    assigning another ParameterArray ties the two.

    Attributes:
        training: Whether dropout and noise are active. See `train`.
        transient_attributes: Optional names of attributes that are neither saved nor loaded.
    """

    # The column names and the compilation cache are slots, which keeps them out of vars(self).
    __slots__ = ("__dict__", "__weakref__", "_columns", "_compilation_cache")
    _columns: ColumnNames | None
    training = TrainingFlag()

    def forward(self, xs: list[Any]) -> list[Any]:
        """Compute the outputs for one example.

        Args:
            xs: The inputs: a list of Values, nested if the example has several axes.

        Returns:
            The outputs, as a list or a nested list of Values.

        Raises:
            NotImplementedError: If the subclass does not override this method.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forward(self, xs).")

    def __setattr__(self, name: str, value: Any) -> None:
        if not assign_to_array(self, name, value):
            check_attribute_is_used(self, name, value)
            record_positions(name, value)
            super().__setattr__(name, value)

    @property
    def requires_grad(self) -> bool:
        """Set this to False to freeze every parameter of the module, and to True to undo that."""
        parameters = self.parameters()
        return not parameters or bool(as_parameter_list(parameters).find_unfrozen().any())

    @requires_grad.setter
    def requires_grad(self, flag: bool) -> None:
        as_parameter_list(self.parameters()).set_requires_grad(flag)

    def requires_grad_(self, flag: bool = True) -> Self:
        """Set `requires_grad` and return this module, as in PyTorch."""
        self.requires_grad = flag
        return self

    def __call__(self, x: Any) -> Any:
        """Evaluate one example and build its graph.

        Args:
            x: A number, a nested list, an array or a data frame row. Numbers become leaves.

        Returns:
            A Value if `forward` has a single output, otherwise the list that it returns.
        """
        if type(x) is not list:
            x = align_columns(x, self._get_column_names())
        input_leaves: list[Value] = []
        xs = as_example(x, input_leaves)
        if input_leaves:
            with ArgumentScope(input_leaves):
                outputs = self.forward(xs)
        else:
            outputs = self.forward(xs)
        record_outputs(outputs, object())
        if isinstance(outputs, list) and len(outputs) == 1 and isinstance(outputs[0], Value):
            return outputs[0]
        return outputs

    def predict(self, X: ArrayLike, compiled: bool | None = None) -> Any:
        """Evaluate every row of `X` in evaluation mode, without keeping a graph.

        Args:
            X: One example per row: a list, an array or a data frame. A flat list is one column.
            compiled: True requires the compiler, False runs eagerly, and None compiles if it can.

        Returns:
            A float array of shape (rows, *output shape), or a list with one array per row if the
            output shapes differ.

        Raises:
            ValueError: If `X` has a missing or non-finite element, or does not match the model.
            CompileError: If `compiled` is True and the model cannot be compiled.
        """
        try:
            return predict(self, X, compiled)
        except RecursionError:
            check_module_cycles(self, type(self).__name__, {})
            raise

    def train(self, mode: bool = True) -> Self:
        """Set the mode of this module and its submodules, for direct calls and `mean_loss`.

        `fit` and `predict` override the mode while they run.

        Args:
            mode: True enables dropout and noise, and False disables them.

        Returns:
            This module.
        """
        check_module_cycles(self, type(self).__name__, {})
        for module in self.iter_modules():
            # A user's own `training` attribute shadows the TrainingFlag descriptor.
            key = "training" if "training" in vars(module) else "_training"
            vars(module)[key] = bool(mode)
        return self

    def eval(self) -> Self:
        """Disable dropout and noise, like `train(False)`, and return this module."""
        return Module.train(self, False)

    def parameters(self) -> Sequence[Any]:
        """Return every parameter of this module and its submodules, without duplicates.

        Raises:
            TypeError: If a parameter or a submodule is stored in a set.
            ValueError: If a submodule refers back to a module that contains it.
        """
        entries: list[Entry] = []
        try:
            self._collect_own_entries(entries)
        except RecursionError:  # Checked only on failure, since this runs at every training step.
            check_module_cycles(self, type(self).__name__, {})
            raise
        return ParameterList(entries)

    def _collect_entries(self, entries: list[Entry]) -> None:
        if type(self).parameters is Module.parameters:
            self._collect_own_entries(entries)
        else:  # a class in micrograd's style lists its own parameters
            entries += as_entries(self.parameters())

    def _collect_own_entries(self, entries: list[Entry]) -> None:
        collect_entries(vars(self).items(), entries)

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Return (name, parameter) pairs, with names such as `layers.0.weight[1, 2]`."""
        names: dict[Value, str] = {}
        for array_name, array in self._get_all_arrays().items():
            for index, parameter in zip(np.ndindex(get_shape(array)), flatten_list(array)):
                subscript = str(list(index)) if index else ""
                names.setdefault(parameter, array_name + subscript)
        return [(names[parameter], parameter) for parameter in self.parameters()]

    def children(self) -> list[tuple[str, Module]]:
        """Return a (name, module) pair for each direct submodule."""
        return [
            (name, member) for name, member in self._iter_members() if isinstance(member, Module)
        ]

    def iter_modules(self) -> Iterator[Module]:
        """Yield this module, then all of its submodules, depth first."""
        yield self
        for _, child in self.children():
            yield from child.iter_modules()

    def zero_grad(self) -> None:
        """Reset the gradient of every parameter to zero."""
        as_parameter_list(self.parameters()).zero_grad()

    def state_dict(self) -> dict[str, Array]:
        """Return copies of the weights by name, as arrays with PyTorch's shapes."""
        return read_weights(self._get_all_arrays())

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Copy weights into this module. Nothing changes if `state` is rejected.

        Args:
            state: Arrays with the same names and shapes as those of `state_dict()`.

        Raises:
            ValueError: If the names or shapes differ, an element is NaN or not a real number,
                or `state` conflicts with a tied weight or a constant of the model.
        """
        WeightUpdate(self._get_all_arrays(), state).apply()

    def save(self, path: PathLike, optimizer: Optimizer | None = None) -> None:
        """Write the weights and every other attribute to a JSON file. See docs/saving.md.

        Args:
            path: The file to create or replace. The write is atomic.
            optimizer: An optimizer whose state is saved too, so that training can resume.

        Raises:
            ValueError: If a weight is NaN, or `forward` or `optimizer` uses weights outside the
                model, such as a layer in a global variable.
            TypeError: If an attribute's state cannot be read, or `optimizer` is not an Optimizer.
            PermissionError: If `path` is read-only.
        """
        serialization.save_model(self, path, optimizer)

    def load(self, path: PathLike, optimizer: Optimizer | None = None) -> Self:
        """Restore the state that `save` wrote. Nothing changes if the file is rejected.

        Args:
            path: A file saved by a model with the same architecture.
            optimizer: An optimizer whose state is restored too.

        Returns:
            This module.

        Raises:
            ValueError: If the file is damaged, or does not match the model or `optimizer`.
        """
        serialization.load_model(self, path, optimizer)
        return self

    def __getstate__(self) -> object:
        """Return the state for copy and pickle, without the compilation cache."""
        state = super().__getstate__()
        if not isinstance(state, tuple):
            return state
        attributes, slots = state
        slots = {
            name: value
            for name, value in slots.items()
            if name != "_compilation_cache" and value is not None
        }
        return (attributes, slots) if slots else attributes

    def __repr__(self) -> str:
        header = self._format_title()
        parameter_count = len(self.parameters())
        if parameter_count:
            noun = "parameter" if parameter_count == 1 else "parameters"
            header += f": {parameter_count:,} {noun}"
        lines = [header]
        children = self.children()
        for name, child in children[:MAX_CHILDREN_IN_REPR]:
            lines.append(f"  ({name}) " + repr(child).replace("\n", "\n  "))
        if len(children) > MAX_CHILDREN_IN_REPR:
            lines.append(f"  ... and {len(children) - MAX_CHILDREN_IN_REPR} more")
        return "\n".join(lines)

    def _get_column_names(self) -> ColumnNames | None:
        """Return the column names of the data frame that the model was fitted on."""
        return getattr(self, "_columns", None)

    def _align_columns(self, X: Any) -> Any:
        """Reorder the columns of a data frame to match the model. Return other data unchanged."""
        if not hasattr(X, "loc"):
            return X
        expected_names = self._get_column_names()
        if not expected_names:
            # An inner Standardise may have been built on these columns, or on unrelated ones.
            actual_names = set(get_column_names(X) or ())
            candidates = (module._get_column_names() for module in self.iter_modules())
            matches = (names for names in candidates if names and set(names) == actual_names)
            expected_names = next(matches, None)
        return align_columns(X, expected_names)

    def _get_compiled_function(
        self, key: Hashable, traced_function: TracedFunction, shape_count: int = 1
    ) -> CompiledFunction:
        """Return the cached CompiledFunction for `key`, creating it on first use."""
        module_class: type = type(self)
        key = key, module_class, id(vars(self))
        return self._get_compilation_cache().get(self, key, traced_function, shape_count)

    def _get_compilation_cache(self) -> CompilationCache:
        # Bypass any __getattr__ or __setattr__ that a subclass defines.
        try:
            cache: CompilationCache = object.__getattribute__(self, "_compilation_cache")
        except AttributeError:
            cache = CompilationCache()
            object.__setattr__(self, "_compilation_cache", cache)
        return cache

    def _has_manual_module(self) -> bool:
        """Return whether the model contains a modular.Manual, which cannot be compiled."""
        return any(child._has_manual_module() for _, child in self.children())

    def _format_title(self) -> str:
        settings = self._format_settings()
        class_name = type(self).__name__
        return class_name if settings is None else f"{class_name}({settings})"

    def _format_settings(self) -> str | None:
        """Format the hyperparameters. Saved files store this text, and `load` compares it."""
        return None

    def _get_activations(self) -> list[Any]:
        """Return this module's own activation functions, which `load` also compares."""
        return []

    def _describe_architecture(self, prefix: str = "") -> dict[str, str]:
        """Map the path of each built-in module to its class name and hyperparameters."""
        # Users' classes are omitted, so that renaming one does not invalidate its files.
        defining_class = next(cls for cls in type(self).__mro__ if "_format_settings" in vars(cls))
        architecture = {}
        if defining_class is not Module:
            architecture[prefix] = f"{defining_class.__name__}({self._format_settings()})"
        for name, child in self.children():
            architecture |= child._describe_architecture(f"{prefix}.{name}".lstrip("."))
        return architecture

    def _iter_members(self) -> Iterator[tuple[str, Any]]:
        """Yield each direct submodule, array, Parameter or rectangular list of them, by name."""
        for name, attribute in vars(self).items():
            yield from iter_members(name, attribute)

    def _iter_arrays(self) -> Iterator[tuple[str, Any]]:
        """Yield the entries of the state dict, as ParameterArrays or nested lists of Values."""
        for name, member in self._iter_members():
            if isinstance(member, Module):
                for array_name, array in member._iter_arrays():
                    yield f"{name}.{array_name}", array
            else:
                yield name, member

    def _get_all_arrays(self) -> dict[str, Any]:
        """Return `_iter_arrays`, plus any Values that only an overridden parameters() lists."""
        parameters = as_parameter_list(self.parameters())
        arrays = dict(self._iter_arrays())
        named: list[Entry] = []
        for array in arrays.values():
            named += [(array,)] if isinstance(array, ParameterArray) else flatten_list(array)
        if others := parameters.exclude(ParameterList(named)):
            arrays["(others)"] = others
        return arrays
