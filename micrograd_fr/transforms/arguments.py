"""Validation of the `f` and `argnums` arguments that the transformations share."""

from collections.abc import Sequence

type Argnums = int | Sequence[int]


def require_callable(f: object) -> None:
    """Raise TypeError if `f` is not callable."""
    if not callable(f):
        raise TypeError(
            f"Expected a function, got {type(f).__name__}. For a Value that is already computed, "
            "use y.backward() or mg.gradients(y, [x])."
        )


def parse_argnums(argnums: Argnums) -> list[int]:
    """Convert `argnums` to a list.

    Args:
        argnums: The index of a positional argument, or a sequence of indices.

    Returns:
        The indices, which may be negative.

    Raises:
        TypeError: If an index is not an int, or is repeated.
    """
    indices = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if not all(type(index) is int for index in indices) or len(set(indices)) != len(indices):
        raise TypeError(f"argnums must be an int or a tuple of distinct ints; got {argnums!r}.")
    return indices


def resolve_argnums(indices: list[int], argument_count: int) -> list[int]:
    """Resolve the indices from `parse_argnums` for one call.

    Args:
        indices: Argument indices. Negative ones count from the end.
        argument_count: The number of positional arguments in the call.

    Returns:
        The equivalent non-negative indices.

    Raises:
        TypeError: If an index is out of range, or two indices select the same argument.
    """
    for index in indices:
        if not -argument_count <= index < argument_count:
            raise TypeError(
                f"argnums selects argument {index}, but the call has {argument_count} positional "
                "arguments, indexed from 0."
            )
    resolved = [index % argument_count for index in indices]
    if len(set(resolved)) < len(resolved):
        raise TypeError(f"argnums={tuple(indices)} selects the same argument twice.")
    return resolved
