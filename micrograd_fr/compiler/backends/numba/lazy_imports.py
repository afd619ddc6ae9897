"""Support for `python -X lazy_imports=all`, which Numba does not handle."""

import sys
from collections.abc import Callable


def exempt_numba_from_lazy_imports() -> None:
    """Keep the imports inside Numba eager, because they register its types and implementations."""
    if sys.get_lazy_imports() != "all":
        return
    previous_filter = sys.get_lazy_imports_filter()

    def is_lazy(importer: str | None, name: str, fromlist: tuple[str, ...] | None) -> bool:
        if str(importer).partition(".")[0] in ("numba", "llvmlite"):
            return False
        return previous_filter is None or previous_filter(importer, name, fromlist)

    sys.set_lazy_imports_filter(is_lazy)


def resolve_lazy_globals(function: Callable[..., object]) -> None:
    """Resolve the lazy imports that `function` refers to.

    Numba reads `function.__globals__` directly, and cannot type an unresolved lazy import. Reading
    the name as an attribute of the module replaces it with the imported object.
    """
    module = sys.modules[function.__globals__["__name__"]]
    for name in function.__code__.co_names:
        getattr(module, name, None)
