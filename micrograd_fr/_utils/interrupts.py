"""Updates that Ctrl-C cannot leave half done."""

from collections.abc import Callable, Sequence

type Update = Callable[[], object]


def apply_updates(updates: Sequence[Update]) -> None:
    """Call every update. A KeyboardInterrupt is re-raised once they are all complete.

    Args:
        updates: Functions that cannot fail, and that may be called more than once.
    """
    try:
        for update in updates:
            update()
    except KeyboardInterrupt:
        apply_updates(updates)
        raise
