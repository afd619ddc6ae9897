"""The record that every checker produces for one finding."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal, Protocol

from micrograd_fr.drawing import Picture

type Status = Literal["passed", "failed", "blocked", "missing", "unchecked"]
"""The result for one operation or method. It is "blocked" if a mistake elsewhere hides it."""


class Reproduction(Protocol):
    """A program that shows a mistake."""

    @property
    def source(self) -> str:
        """Python source that prints the wrong result, or raises the reported exception."""

    def draw(self, lang: str) -> Picture | None:
        """Return a drawing of the program, if it has one."""


@dataclass(frozen=True)
class Diagnostic:
    """One finding of gradcheck, check_engine, check_module, check_loss or check_network.

    Attributes:
        target: What was checked: a derivative such as "∂f/∂x", an operation such as "tanh", or a
            method such as "backward_delta". Also available as `derivative`, `operation` and
            `method`.
        category: What was found, such as "kink", "sign" or "overwritten". Also available as
            `status` and `mistake`.
        element: The array element or attribute that was compared, such as "∂L/∂input[0, 2]".
        expected: The reference result, or None if nothing was compared.
        actual: The result of the code under test. Also available as `received` and `autograd`.
        detail: Text that completes the message for `category`.
        batch_exponent: k if `actual` is `expected` times batch_size**k, so −1 for a mean over
            the batch. Otherwise 0.
        index: The index of `element` in its array, or () if it is not an array element.
        counterexample: For a mistake in an engine, a module or a loss, a program that shows it.
    """

    target: str
    category: str
    element: str = ""
    expected: object = None
    actual: object = None
    detail: str = ""
    batch_exponent: int = 0
    index: tuple[int, ...] = ()
    counterexample: Reproduction | None = field(default=None, compare=False, repr=False)

    derivative = operation = method = property(attrgetter("target"))
    status = mistake = property(attrgetter("category"))
    received = autograd = property(attrgetter("actual"))

    @property
    def code(self) -> str:
        """Source that prints `actual` or raises the reported exception, or "" if there is none."""
        return "" if self.counterexample is None else self.counterexample.source

    def picture(self, lang: str = "en") -> Picture | None:
        """Draw the counterexample's graph, and mark its first wrong gradient.

        Args:
            lang: "en" or "fr".

        Returns:
            The drawing, or None if there is no counterexample with a wrong gradient.
        """
        return None if self.counterexample is None else self.counterexample.draw(lang)
