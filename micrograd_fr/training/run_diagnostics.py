"""Recognizes a run that has diverged or has not learned, from its recorded losses."""

import numpy as np

from micrograd_fr import losses
from micrograd_fr._utils.data_validation import flatten_rows

from .history import History
from .objective import Objective
from .scaling import format_scaling_advice

MIN_EPOCHS = 20  # A shorter run may be one of many calls to `fit`.
MAX_BASELINE_FRACTION = 0.5


def diagnose_run(history: History, objective: Objective) -> str | None:
    """Return a warning if the run diverged, or if unscaled data may have kept it from learning."""
    if history.epoch_count < 2:
        return None
    first_loss, last_loss = history.get_first_and_last_loss()
    has_grown = last_loss - first_loss > max(1.0, abs(first_loss))
    if not has_grown and history.epoch_count < MIN_EPOCHS:
        return None
    baseline = compute_baseline_loss(objective)
    # Weight decay can raise the loss too, but only as far as the baseline.
    if has_grown and (baseline is None or last_loss > 2 * baseline):
        return (
            f"Training diverged: the loss grew from {first_loss:.3g} to {last_loss:.3g}. Rebuild "
            f"the model, then use a smaller lr. {format_scaling_advice(objective)}"
        ).rstrip()
    if not baseline or last_loss <= MAX_BASELINE_FRACTION * baseline:
        return None
    advice = format_scaling_advice(objective)
    if not advice:
        return None
    return (
        f"The final loss is {last_loss:.3g}, and predicting a constant gives {baseline:.3g}, so "
        f"the model has learned little. {advice}"
    )


def compute_baseline_loss(objective: Objective) -> float | None:
    """Return the loss of the best constant prediction, or None if it has no known formula."""
    if len({group.t.shape[1:] for group in objective.groups}) > 1:
        return None
    loss = objective.groups[0].loss
    t = flatten_rows(np.concatenate([group.t for group in objective.groups]))
    if loss is losses.squared_error:
        return float(t[:, np.ptp(t, axis=0) > 0].var(axis=0).sum())
    if loss is losses.hinge:
        return float((1 - np.abs(t.mean(axis=0))).sum())
    if loss is losses.cross_entropy:
        is_index = t.shape[1] == 1
        frequencies = np.unique_counts(t).counts / len(t) if is_index else t.mean(axis=0)
    elif loss in (losses.binary_cross_entropy, losses.binary_cross_entropy_with_logits):
        frequencies = np.concatenate([t.mean(axis=0), 1 - t.mean(axis=0)])
    elif loss is losses.logistic:
        frequencies = np.concatenate([1 + t.mean(axis=0), 1 - t.mean(axis=0)]) / 2
    else:
        return None
    frequencies = frequencies[frequencies > 0]
    return float(-frequencies @ np.log(frequencies))
