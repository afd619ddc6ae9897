"""A trainable Value, and its position in its model."""

from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple, NoReturn

from micrograd_fr.engine import pickling
from micrograd_fr.engine.value import Value

NEURON_WEIGHTS = "weight of a neuron"  # the name of a table that has one row for each neuron


@dataclass(eq=False)
class ParameterTable:
    """Parameters that belong together, like one tensor in PyTorch: a layer's weights, or a list."""

    name: str
    creation_index: int = field(default_factory=count().__next__)
    """Gives the order of the parts of a hand-written model."""


class ParameterRow(NamedTuple):
    """The Parameters of a table that differ only in their last index."""

    table: ParameterTable
    position: tuple[int, ...]


class Parameter(Value):
    """A leaf that `Module.parameters()` finds, and that training may change.

    Args:
        data: The initial number.
        label: The name shown in drawings and formulas.
    """

    # A graph does not refer to its model, so drawings read the model's layout from these two.
    __slots__ = ("column", "row")
    row: ParameterRow
    column: int | None

    @property
    def name(self) -> str:
        """Its attribute in its module, such as `W[1, 2]`. Empty if it is in no module."""
        row = get_row(self)
        if row is None:
            return ""
        index = "" if self.column is None else str([*row.position, self.column])
        return ("w" if row.table.name == NEURON_WEIGHTS else row.table.name) + index

    @property
    def requires_grad(self) -> bool:
        """Set this to False to freeze the Parameter: its gradient stays 0, so nothing moves it."""
        return not isinstance(self, _FrozenParameter)

    @requires_grad.setter
    def requires_grad(self, flag: bool) -> None:
        if check_requires_grad(flag) == self.requires_grad:
            return
        if type(self) not in (Parameter, _FrozenParameter):
            raise TypeError(f"{type(self).__name__} cannot be frozen. Use nn.Parameter itself.")
        self.__class__ = Parameter if flag else _FrozenParameter
        self.grad = 0.0
        self._visit = None

    def _refuse_in_place(self, other: object) -> NoReturn:
        raise TypeError(
            "`p -= step` would rebind the name p and leave the Parameter unchanged. To update it, "
            "write `p.data -= step`; to start a sum from it, write `total = p + x`."
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_in_place

    def __reduce__(self) -> Any:
        reduced = pickling.reduce_value(self)
        if isinstance(reduced, str) or get_row(self) is None:
            return reduced
        return *reduced[:2], (reduced[2], {"row": self.row, "column": self.column})


class _FrozenParameter(Parameter):
    """A separate class, so that backward needs no test for frozen leaves."""

    __slots__ = ()
    grad = _grad = property(lambda self: 0.0, lambda self, _: None)

    def _has_gradient(self) -> bool:
        return False


_FrozenParameter.__name__ = "Parameter"  # for repr


def check_requires_grad(flag: object) -> bool:
    """Return `flag` as a bool, or raise TypeError."""
    if flag not in (True, False):
        raise TypeError(f"requires_grad must be True or False, got {flag!r:.60}.")
    return bool(flag)


def get_row(x: object) -> ParameterRow | None:
    """Return the row of a Parameter that is in a module, and None for anything else."""
    return getattr(x, "row", None) if isinstance(x, Parameter) else None


def assign_positions(tree: Any, table: ParameterTable, position: tuple[int, ...] = ()) -> None:
    """Record the position of each Parameter of a rectangular nested list, unless it has one."""
    row = ParameterRow(table, position)
    if isinstance(tree, Parameter):
        tree.row, tree.column = row, None
    elif isinstance(tree[0], Parameter):
        for column, parameter in enumerate(tree):
            if get_row(parameter) is None:
                parameter.row, parameter.column = row, column
    else:
        for index, subtree in enumerate(tree):
            assign_positions(subtree, table, (*position, index))
