"""Interactive notebook widgets, built on anywidget."""

from micrograd_fr._utils.optional_dependencies import require_library

require_library("anywidget", "notebook", "micrograd_fr.widgets")

from .playground import Playground  # noqa: E402
from .slider_widget import Sliders, sliders  # noqa: E402

__all__ = ["Playground", "Sliders", "sliders"]
