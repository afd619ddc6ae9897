"""A callback after each notebook cell, since a cell may change a model that a widget shows."""

import weakref
from collections.abc import Callable

from IPython.core.getipython import get_ipython


def call_after_each_cell(method: Callable[[], None]) -> None:
    """Call a widget's bound `method` after each cell, until the widget is closed or collected."""
    shell = get_ipython()
    if shell is None:
        return
    reference = weakref.WeakMethod(method)

    def call_if_open(_result: object) -> None:
        live_method = reference()
        if live_method is not None and live_method.__self__.comm:  # type: ignore[attr-defined]
            live_method()

    shell.events.register("post_run_cell", call_if_open)
