"""Sequential, and the parameter-free modules that go between its layers."""

from collections.abc import Iterator
from typing import Any

from micrograd_fr._utils.data_validation import ColumnNames
from micrograd_fr._utils.nested_list import as_example, flatten_list
from micrograd_fr.engine.coercion import is_sequence
from micrograd_fr.engine.origin import record_activations, record_outputs
from micrograd_fr.engine.value import Scalar
from micrograd_fr.functions import relu, sigmoid, softmax, tanh

from .layers import WeightedModule
from .module import Module


class Sequential(Module):
    """Applies modules in order, passing the outputs of each to the next.

    Args:
        *modules: The modules, one per argument.

    Raises:
        TypeError: If an argument is not a Module.
    """

    def __init__(self, *modules: Module) -> None:
        for module in modules:
            if not isinstance(module, Module):
                raise TypeError(
                    f"Sequential takes one Module per argument, got {module!r:.60}. Write "
                    "Sequential(nn.Linear(2, 3), nn.Tanh()), or Sequential(*modules) for a list; "
                    "wrap a three-function object in modular.Manual."
                )
        self.modules = list(modules)

    def forward(self, xs: list[Any]) -> list[Any]:
        for index, module in enumerate(self.modules):
            # A module in micrograd's style overrides __call__ instead of forward.
            overrides_call = type(module).__call__ is not Module.__call__
            try:
                xs = module(xs) if overrides_call else module.forward(xs)
            except ValueError as error:
                error.add_note(f"Raised by the module at index {index} of the Sequential.")
                raise
            if type(xs) is not list:
                xs = as_example(xs)
            if not isinstance(module, (WeightedModule, Elementwise, Flatten)):
                record_outputs(xs, object())  # a user's forward records nothing itself
        return xs

    def __getitem__(self, index: int | slice) -> Module:
        """Return one module, or for a slice a Sequential that shares the selected modules."""
        selected = self.modules[index]
        if not isinstance(selected, list):
            return selected
        submodel = Sequential(*selected)
        has_same_inputs = selected[:1] == self.modules[:1]
        submodel._columns = self._get_column_names() if has_same_inputs else None
        return submodel

    def __len__(self) -> int:
        return len(self.modules)

    def _get_column_names(self) -> ColumnNames | None:
        names = super()._get_column_names()
        if not names and self.modules:
            return self.modules[0]._get_column_names()
        return names

    def _iter_members(self) -> Iterator[tuple[str, Any]]:
        # Match PyTorch's names: "0.weight", not "modules.0.weight".
        for name, member in super()._iter_members():
            yield name.removeprefix("modules."), member


class Elementwise(Module):
    """The base class of modules that transform each element of an example independently."""

    def apply(self, x: Scalar) -> Scalar | list[Scalar]:
        """Return the output for the element `x`."""
        raise NotImplementedError

    def forward(self, xs: list[Any]) -> list[Any]:
        return [self.forward(x) if is_sequence(x) else self.apply(x) for x in xs]


class _Activation(Elementwise):
    """After a linear layer, its outputs are recorded as those of that layer's neurons."""

    def forward(self, xs: list[Any]) -> list[Any]:
        outputs = super().forward(xs)
        record_activations(xs, outputs)
        return outputs


# Each class below defines _format_settings itself, because a saved file records the name of the
# class that defines that method.


class Tanh(_Activation):
    """Applies tanh to each element."""

    def apply(self, x: Scalar) -> Scalar:
        return tanh(x)

    def _format_settings(self) -> str:
        return ""


class Sigmoid(_Activation):
    """Applies the logistic sigmoid to each element."""

    def apply(self, x: Scalar) -> Scalar:
        return sigmoid(x)

    def _format_settings(self) -> str:
        return ""


class ReLU(_Activation):
    """Applies max(x, 0) to each element."""

    def apply(self, x: Scalar) -> Scalar:
        return relu(x)

    def _format_settings(self) -> str:
        return ""


class Softmax(Module):
    """Converts logits to probabilities along the last axis.

    Omit it before `losses.cross_entropy`, which takes logits.
    """

    def forward(self, xs: list[Any]) -> list[Any]:
        if xs and type(xs[0]) is list:
            return [self.forward(row) for row in xs]
        return softmax(xs)

    def _format_settings(self) -> str:
        return ""


class Flatten(Module):
    """Flattens a nested example into one list, in row-major order."""

    def forward(self, xs: list[Any]) -> list[Any]:
        return flatten_list(xs)

    def _format_settings(self) -> str:
        return ""
