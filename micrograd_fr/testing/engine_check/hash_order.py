"""Make the iteration order of a set of nodes repeatable.

The default hash depends on the address, so a backward that iterates over a set of nodes would fail
in some runs and pass in others.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from micrograd_fr.testing.guard import replace_attribute


class HashOrder:
    """Hashes the nodes of one program by the order in which they are first hashed.

    Attributes:
        salt: 0 for that order. Any other value selects another repeatable order.
    """

    def __init__(self, node_class: type[Any]) -> None:
        # Leaves and operations may be subclasses of the class that defines backward.
        bases = [base for base in node_class.__mro__ if "backward" in vars(base)]
        self._base_class: Any = bases[-1] if bases else node_class
        self._hashes: dict[int, tuple[int, object]] = {}  # holds each node, so no id is reused
        self.salt = 0

    def install(self) -> AbstractContextManager[None]:
        """Return a context manager that replaces the hash, unless the class defines its own."""
        if self._base_class.__hash__ is not object.__hash__:
            return nullcontext()
        return replace_attribute(self._base_class, "__hash__", lambda node: self._get_hash(node))

    def reset(self) -> None:
        """Start a new program."""
        self._hashes.clear()

    def format_source(self) -> str:
        """Return source that installs the same hash outside the checker."""
        return (
            "ids = {}\n"
            f"{self._base_class.__name__}.__hash__ = "
            "lambda node: ids.setdefault(id(node), (len(ids), node))[0]"
        )

    def _get_hash(self, node: object) -> int:
        index, _ = self._hashes.setdefault(id(node), (len(self._hashes), node))
        return hash((self.salt, index)) if self.salt else index
