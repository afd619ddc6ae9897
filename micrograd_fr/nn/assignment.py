"""What assigning an attribute of a module does, besides storing it."""

import numpy as np

from micrograd_fr.parameters import ParameterArray

lazy from .module import Module

_ARRAY_NAMES = "weight", "weights", "biases", "W", "w", "b"


def assign_to_array(module: Module, name: str, value: object) -> bool:
    """Copy `value` into the ParameterArray called `name`, if there is one and this is not a tie.

    An optimizer may hold that array, so it must not be replaced by numbers.
    """
    current = vars(module).get(name)
    if not isinstance(current, ParameterArray) or isinstance(value, ParameterArray | None):
        return False
    current.assign(value)
    return True


def check_attribute_is_used(module: Module, name: str, value: object) -> None:
    """Raise AttributeError for a setting that a built-in module would store, and then ignore."""
    class_name = type(module).__name__
    is_built_in = type(module).__module__.startswith("micrograd_fr.")
    if not is_built_in or name.startswith("_") or hasattr(type(module), name):
        return
    if name in vars(module):
        return
    if isinstance(value, (bool, np.bool_)):
        raise AttributeError(
            f"{class_name} has no setting {name!r}. To freeze it, write "
            "module.requires_grad = False."
        )
    if name in _ARRAY_NAMES and any("weight" in vars(part) for part in module.iter_modules()):
        raise AttributeError(
            f"{class_name} has no array {name!r}. Assign to a layer's .weight or .bias, or call "
            "load_state_dict."
        )


def check_replacement(layer: Module, name: str, value: object) -> None:
    """Raise ValueError if assigning `value` would change the shape of a built-in layer's array."""
    if name not in vars(layer):
        return
    current = vars(layer)[name]
    if (value is None) != (current is None):
        raise ValueError(
            f"{name} cannot be added to or removed from {layer._format_title()}. Build the layer "
            "with bias=True or bias=False."
        )
    if isinstance(value, ParameterArray) and value.shape != current.shape:
        raise ValueError(
            f"{name} has shape {current.shape}, so it cannot be tied to an array of shape "
            f"{value.shape}. For a transposed matrix, assign other.weight.T."
        )
