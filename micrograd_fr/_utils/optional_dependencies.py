"""Reports a missing optional dependency together with the command that installs it."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


def require_library(library: str, extra: str, feature: str) -> None:
    """Check that an optional dependency is installed, without importing it.

    Args:
        library: The import name of the dependency.
        extra: The package extra that installs it.
        feature: The name of the module or function that needs it.

    Raises:
        ImportError: If `library` is not installed.
    """
    if not find_spec(library):
        raise ImportError(
            f'{feature} needs {library}. In the project directory, run: pip install ".[{extra}]"'
        )


def import_eagerly(name: str) -> ModuleType:
    """Import a module with implicit lazy imports off.

    matplotlib and hypothesis rely on the side effects of their own imports, so they fail under
    `python -X lazy_imports=all`.
    """
    mode = sys.get_lazy_imports()
    sys.set_lazy_imports("normal")
    try:
        return import_module(name)
    finally:
        sys.set_lazy_imports(mode)
