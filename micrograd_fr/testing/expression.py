"""Small straight-line programs that can be called, differentiated and printed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from micrograd_fr import functions

# {a} and {b} are operands, and {c} is a constant. Every template is defined for all real
# operands, so any composition of them is too.
SMOOTH_TEMPLATES = (
    "{a} + {b}", "{a} * {b}", "{a} - {b}", "-{a}", "{c} * {a}", "{a} + {c}", "{c} - {a}",
    "{a} ** 2", "{a} ** 3", "{a} / (1 + {b} * {b})", "{c} / (2 + mg.sin({a}))",
    "(1 + {a} * {a}) ** mg.tanh({b})", "2 ** mg.sin({a})", "mg.tanh({a})", "mg.sigmoid({a})",
    "mg.softplus({a})", "mg.sin({a})", "mg.cos({a})", "mg.atan({a})", "mg.tan(mg.tanh({a}))",
    "mg.exp(mg.sin({a}))", "mg.expm1(mg.cos({a}))", "mg.log(1 + {a} * {a})", "mg.log1p({a} * {a})",
    "mg.sqrt(1 + {a} * {a})", "mg.dot([{a}, {b}], [{b}, {c}], {a})", "mg.total([{a}, {b}, {a}])",
    "mg.logsumexp([{a}, {b}, {c}])", "mg.softmax([{a}, {b}])[0]", "mg.log_softmax([{a}, {b}])[1]",
)  # fmt: skip
NONSMOOTH_TEMPLATES = (
    "mg.relu({a})", "abs({a})", "mg.maximum({a}, {b})", "mg.minimum({a}, {b})",
    "mg.leaky_relu({a})", "{b} * mg.sign({a})",
)  # fmt: skip


@dataclass(frozen=True, repr=False)
class Expression:
    """A function of floats or Values, with a test point. Its repr is a runnable program.

    Attributes:
        steps: The source of v0, v1, ..., in terms of the arguments x0, x1, ... and earlier steps.
        result: The source of the return value.
        point: One float for each argument.
    """

    steps: tuple[str, ...]
    result: str
    point: tuple[float, ...]

    @property
    def source(self) -> str:
        """The definition of the function, named `f`."""
        arguments = ", ".join(f"x{index}" for index in range(len(self.point)))
        assignments = [f"v{index} = {step}" for index, step in enumerate(self.steps)]
        return "\n    ".join([f"def f({arguments}):", *assignments, f"return {self.result}"])

    def on(self, library: object) -> Callable[..., Any]:
        """Build the function for another library, such as an oracle or your own engine.

        Args:
            library: The object that the name `mg` refers to in `source`.

        Returns:
            A function with one argument for each element of `point`.
        """
        namespace: dict[str, Any] = {"mg": library}
        exec(self.source, namespace)
        function: Callable[..., Any] = namespace["f"]
        return function

    def __call__(self, *arguments: object) -> Any:
        return self.on(functions)(*arguments)

    def __repr__(self) -> str:
        return (
            f"import micrograd_fr as mg\n{self.source}\n"
            f"xs = [mg.Value(x) for x in {list(self.point)}]\nf(*xs).backward()"
        )
