"""The warning and the errors for a differentiated function that computes on plain floats."""

import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from micrograd_fr import functions
from micrograd_fr._utils.diagnostics import find_user_frame, is_user_file
from micrograd_fr.engine.tracing import Relation
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.numpy_listener import NumPyListener


class DependenceListener(NumPyListener):
    """Records whether the function used a Value in a way that carries no gradient."""

    has_observed_data = False

    def on_read(self, node: Value) -> None:
        self.has_observed_data = True

    def compare(self, relation: Relation, a: Value, b: Any) -> Any:
        self.has_observed_data = True
        return super().compare(relation, a, b)

    def warn_if_independent(self, graph: Sequence[Value]) -> None:
        """Warn if the function observed data, and `graph`, its result's, holds no argument."""
        if not (self.has_observed_data and self.arguments):
            return
        if set(map(id, self.arguments)).isdisjoint(map(id, graph)):
            warnings.warn(
                "The function's result does not depend on the argument, except through comparisons "
                "or .data, so the derivative is 0. Give a search, such as a bisection, its "
                "derivative with mg.primitive. For a constant branch, return 0 * x + c.",
                RuntimeWarning,
                stacklevel=find_user_frame()[1],
            )


def call_with_remedies(
    f: Callable[..., object], args: Sequence[object], kwargs: dict[str, object]
) -> object:
    """Call `f`, and add a remedy to the errors that SciPy and NumPy raise on Values."""
    try:
        return f(*args, **kwargs)
    except (TypeError, AttributeError, ValueError, SystemError) as error:
        scipy_name = _find_scipy_function(error)
        if scipy_name is not None and _is_conversion_error(error):
            remedy = "Pass its value and derivative to mg.primitive."
            if scipy_name in functions.__all__:
                remedy = f"Use mg.{scipy_name}."
            raise TypeError(
                f"SciPy's {scipy_name} computes on floats, so it cannot be differentiated. {remedy}"
            ) from error
        if isinstance(error.__cause__, AttributeError):  # NumPy looked for a method like float.exp
            error.add_note(
                "np.array creates a plain object array, on which NumPy's functions may fail. Use "
                "the package's functions (mg.exp instead of np.exp), or build the array with "
                "np.stack or np.concatenate."
            )
        raise


def _find_scipy_function(error: Exception) -> str | None:
    """Return the name of the SciPy function that the user's code called and that raised `error`."""
    name = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if name is None and frame.f_globals.get("__name__", "").startswith("scipy."):
            name = frame.f_code.co_name
        # A callback's own error is not SciPy's. SystemError is the exception: SciPy's C code
        # ignored a failed conversion, and called the callback again.
        elif is_user_file(frame.f_code.co_filename) and not isinstance(error, SystemError):
            name = None
    return name


def _is_conversion_error(error: Exception) -> bool:
    """Return False for a ValueError about the numbers, such as an interval without a root."""
    if not isinstance(error, ValueError):
        return True
    return isinstance(error.__cause__, TypeError) or "object" in str(error)
