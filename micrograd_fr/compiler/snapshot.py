"""Saved references to some mutable state, and a fast test of whether that state has changed."""

import gc
from collections import deque
from collections.abc import Iterable
from itertools import chain, compress, repeat, starmap
from operator import is_, is_not, setitem
from types import CellType
from typing import Any

import numpy as np

from micrograd_fr.engine.tracing import Listener
from micrograd_fr.engine.value import Value

MISSING = object()
_DEFAULTS = repeat(MISSING)
_SEPARATOR = (MISSING,)  # It follows each collection, so that a change of length is a mismatch.
COLLECTION_CLASSES = list, dict, set, deque, tuple, frozenset, frozendict
NUMBER_TYPES = {bool, int, float, np.bool_, np.int64, np.float64}


class _IdentityComparison(Listener):
    """Makes a Value differ from any other object, so that `list == list` compares identities."""

    def compare(self, *_: Any) -> bool:
        return False


class Snapshot:
    """Compares objects by identity and arrays by content. Each `watch_` method saves at once.

    `is_current` runs before every compiled call, so the references are kept in flat lists that it
    can compare without a Python loop.
    """

    def __init__(self) -> None:
        # For each function that reads an entry: the owners, the names and the saved entries.
        self._entries: dict[Any, tuple[list[Any], list[str], list[object]]]
        self._entries = {getattr: ([], [], []), dict.get: ([], [], [])}
        self._containers: list[Any] = []
        self._key_views: list[Iterable[object]] = []
        self._referents: list[object] = []
        self._keys: list[object] = []
        self._saved = *(saved for *_, saved in self._entries.values()), self._referents, self._keys
        self._value_lists: list[list[Value]] = []
        self._value_list_copies: list[list[Value]] = []
        self._arrays: list[tuple[Any, Any]] = []

    def watch_entry(self, read: Any, owner: Any, name: str) -> Any:
        """Watch and return `read(owner, name, MISSING)`, where `read` is dict.get or getattr."""
        entry = read(owner, name, MISSING)
        owners, names, entries = self._entries[read]
        owners.append(owner)
        names.append(name)
        entries.append(entry)
        return entry

    def watch_keys(self, mapping: dict[Any, Any]) -> None:
        """Watch which keys a dict has, and their order."""
        self._key_views += dict.keys(mapping), _SEPARATOR
        self._keys += *dict.keys(mapping), MISSING

    def watch_items(self, container: Any) -> list[object]:
        """Watch the objects that a collection or a cell holds, and return them."""
        referents = gc.get_referents(container)
        self._containers += container, _SEPARATOR
        self._referents += *referents, MISSING
        if isinstance(container, dict):  # Its referents omit keys that are strings.
            self.watch_keys(container)
        return referents

    def watch_value_list(self, values: list[Value]) -> None:
        """Watch a long list of Values, about ten times faster than `watch_items` would."""
        self._value_lists.append(values)
        self._value_list_copies.append(values[:])

    def watch_array(self, array: Any) -> None:
        self._arrays.append((array, array.copy()))

    def _read_references(self) -> tuple[Iterable[object], ...]:
        """Return the current counterpart of each list in `_saved`."""
        (objects, attribute_names, _), (dicts, keys, _) = self._entries.values()
        return (
            map(getattr, objects, attribute_names, _DEFAULTS),
            map(dict.get, dicts, keys, _DEFAULTS),
            gc.get_referents(*self._containers),
            chain(*self._key_views),
        )

    def is_current(self) -> bool:
        """Return whether everything that is watched is unchanged."""
        is_same = map(is_, chain(*self._read_references()), chain(*self._saved))
        return all(is_same) and self._are_contents_current()

    def _are_contents_current(self) -> bool:
        if self._arrays and not all(starmap(_is_same_array, self._arrays)):
            return False
        if not self._value_lists:
            return True
        try:
            with _IdentityComparison():
                return self._value_lists == self._value_list_copies
        except ValueError:  # An array has replaced a Value.
            return False

    def update_numbers(self) -> bool:
        """Save the current state, and return whether it is valid: only numbers may have changed."""
        for references, saved in zip(self._read_references(), self._saved):
            current = list(references)
            changes = compress(zip(saved, current), map(is_not, saved, current))
            if not NUMBER_TYPES.issuperset(map(type, chain(*changes))):
                return False
            saved[:] = current
        return self._are_contents_current()

    def remove_leaked_values(self) -> None:
        """Put back each number that a traced call has replaced by a Value.

        `flag = p > 0` cannot be observed on a row where `flag` already holds the result, because
        Python has only one False. The traced call then stores a node, which must not stay there.
        """
        pairs = [*zip(chain(*self._read_references()), chain(*self._saved))]
        slots: list[Any] = []  # Each is (function that writes, owner, key, current item).
        for read, write in (getattr, setattr), (dict.get, dict.__setitem__):
            entries = zip(*self._entries[read])
            slots += [(write, x, name, read(x, name, MISSING)) for x, name, _ in entries]
        for array, copy in self._arrays:
            if array.dtype == object:
                pairs += zip(array.flat, copy.flat)
                slots += [(setitem, array.flat, *item) for item in enumerate(array.flat)]
        for x in self._containers:
            if type(x) is CellType:
                slots += [(setattr, x, "cell_contents", item) for item in gc.get_referents(x)]
            elif isinstance(x, (dict, list, deque)):
                items = x.items() if isinstance(x, dict) else enumerate(x)
                slots += [(setitem, x, *item) for item in items]
        numbers = {
            id(new): old
            for new, old in pairs
            if isinstance(new, Value) and type(old) in NUMBER_TYPES
        }
        for write, owner, key, item in slots:
            if id(item) in numbers:
                write(owner, key, numbers[id(item)])


def _is_same_array(array: Any, copy: Any) -> bool:
    if array.shape != copy.shape or array.dtype != copy.dtype:
        return False
    if array.size > 10_000 and array.dtype == float:  # Compared as bits, so that NaN equals NaN.
        return np.array_equal(array.view(np.int64), copy.view(np.int64))
    return bool(array.tobytes() == copy.tobytes())
