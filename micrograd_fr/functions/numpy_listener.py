"""Comparisons on Values that replace the elements of a NumPy array.

On an array of floats, a comparison returns np.bool_, whose arithmetic differs from that of bool:
True + True is True, and ~True is False. The comparison must return the same type on Values.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from micrograd_fr.engine.tracing import Listener, depends_on, get_active_listeners
from micrograd_fr.engine.value import Value


class NumPyListener(Listener):
    """A Listener whose comparisons return np.bool_ wherever they would on plain numbers."""

    def __init__(self, arguments: Sequence[Value] = ()) -> None:
        super().__init__(arguments)
        self.array_elements: dict[int, Value] = {}  # by id

    def uses_numpy_comparison(self, a: Value, b: object) -> bool:
        """Return whether `a` or `b` would be a NumPy scalar if the arguments were plain numbers."""
        if isinstance(b, np.generic):
            return True
        nodes = [operand for operand in (a, b) if isinstance(operand, Value)]
        return any(depends_on(self.array_elements, node) for node in nodes)

    def compare(self, relation: Callable[[Any, Any], Any], a: Value, b: Any) -> Any:
        result = super().compare(relation, a, b)
        return np.bool_(result) if self.uses_numpy_comparison(a, b) else result


def register_array_elements(array: NDArray[np.object_]) -> None:
    """Tell each active NumPyListener that the Values in `array` replace an array's elements."""
    for listener in get_active_listeners():
        if isinstance(listener, NumPyListener):
            listener.array_elements.update((id(element), element) for element in array.flat)
