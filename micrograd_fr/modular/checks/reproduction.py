"""Source code that repeats the calls which led to a mistake in a module or a loss."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from micrograd_fr._utils.data_validation import Array
from micrograd_fr.testing.diagnostic import Diagnostic


class Statement(NamedTuple):
    """A line of source. If it ends with an array, the array is formatted only on demand."""

    text: str
    array: Array | None = None

    def format_source(self) -> str:
        if self.array is None:
            return self.text
        literal = repr(self.array.tolist())
        return self.text + (f"np.array({literal})" if self.array.ndim else literal)


@dataclass(frozen=True)
class Script:
    """The counterexample of a diagnostic."""

    statements: tuple[Statement, ...]

    @property
    def source(self) -> str:
        return "\n".join(statement.format_source() for statement in self.statements)

    def draw(self, lang: str) -> None:
        """Return None, because a script has no graph."""


class Observation(NamedTuple):
    """A result of the object under test, with the statements and the expression that give it."""

    value: Any
    statements: tuple[Statement, ...]
    expression: str

    def attach_script(self, diagnostic: Diagnostic) -> Diagnostic:
        """Return `diagnostic`, which is about `value`, with code that prints its `actual`."""
        expression = self.expression
        if isinstance(diagnostic.actual, tuple):
            expression = f"np.shape({expression})"
        elif diagnostic.index:
            expression = f"np.asarray({expression}){list(diagnostic.index)}"
        script = Script((*self.statements, Statement(f"print({expression})")))
        return replace(diagnostic, counterexample=script)
