"""Conversion of the plots' arguments: numbers, and the runs that a plot compares."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from micrograd_fr.engine import Value
from micrograd_fr.parameters import ParameterArray, ParameterList

type Labels = str | Sequence[str] | None


def read_numbers(data: Any) -> Any:
    """Replace each ParameterArray and each Value in `data` by its numbers."""
    if isinstance(data, (ParameterArray, Value)):
        return data.data
    if isinstance(data, np.ndarray) and data.dtype == object:
        return read_numbers(data.tolist())
    if isinstance(data, (list, tuple, ParameterList)):
        return [read_numbers(element) for element in data]
    return data


def label_runs(
    runs: Any, label: Labels, is_run: Callable[[Any], bool]
) -> list[tuple[str | None, Any]]:
    """Return a (label, run) pair for one run, a list of runs, or a dict of runs by label.

    Args:
        runs: The user's argument.
        label: The label of one run, or one label per run.
        is_run: Tells a run from an element of a run.

    Raises:
        ValueError: If there is no run, or the numbers of labels and runs differ.
    """
    labels: list[Any] = [label] if isinstance(label, str) else list(label or ())
    if isinstance(runs, Mapping):
        labels = labels or list(runs)
        runs = list(runs.values())
    elif not (isinstance(runs, (list, tuple)) and any(map(is_run, runs))):
        runs = [runs]
    if not runs:
        raise ValueError("The dict of runs is empty. Pass at least one run.")
    if not labels:
        return [(None, run) for run in runs]
    if len(labels) != len(runs):
        raise ValueError(f"label needs one entry per run: expected {len(runs)}, got {len(labels)}.")
    return list(zip(map(str, labels), runs))
