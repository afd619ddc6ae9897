"""Matplotlib plots. Each function draws on `ax`, or on new axes if it is None, and returns them."""

from micrograd_fr._utils.optional_dependencies import import_eagerly, require_library

require_library("matplotlib", "notebook", "micrograd_fr.plot")
import_eagerly("matplotlib.pyplot")

from .decision_boundary import boundary, data  # noqa: E402
from .hidden_layers import hidden_space, neurons  # noqa: E402
from .loss_landscape import landscape  # noqa: E402
from .matrices import confusion, images  # noqa: E402
from .tangent_line import tangent  # noqa: E402
from .training_curves import gradients, loss  # noqa: E402

__all__ = [
    "boundary",
    "confusion",
    "data",
    "gradients",
    "hidden_space",
    "images",
    "landscape",
    "loss",
    "neurons",
    "tangent",
]
