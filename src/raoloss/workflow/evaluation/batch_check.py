"""`raoloss evaluate --check`: are a batch's labels worse than those that the model was fitted on?"""

from typing import Any

import numpy as np

from raoloss.audit.target import Target
from raoloss.classifier.baseline import Baseline
from raoloss.errors import InputError
from raoloss.report.wording import counted


def usable_baseline(path: str, baseline: Baseline | None) -> Baseline:
    if baseline is None:
        raise InputError(
            f"--check needs to know how well a model explained its training labels, and {path} does not say. Files of "
            "predictions and models from raoloss 0.3 or earlier do not. Run raoloss fit to get a model that does."
        )
    if not baseline.shuffled:
        raise InputError(f"{path} does not predict the labels that it was fitted on, so it cannot --check new ones.")
    return baseline


def check_batch(
    baseline: Baseline, target: Target, given: np.ndarray, predictions: np.ndarray, is_seen: np.ndarray
) -> dict[str, Any]:
    """The summary's `check`, for values `given` that are not empty.

    Training rows may flatter the model, and so hide worse labels among the others, which are thus checked alone too.
    """
    parts = [rows for rows in (np.arange(len(given)), np.flatnonzero(~is_seen)) if len(rows)]
    excesses = [(baseline.excess(target, given[rows], predictions[rows]), rows) for rows in parts]
    excess, rows = max(excesses, key=lambda pair: (pair[0].is_worse, pair[0].low))
    disputed = float(1 - target.agrees(given[rows], target.decide(predictions[rows])).mean())
    labels = counted(len(rows), "label") + " of rows that it has not seen" * (len(rows) < len(given))
    about = [
        f"These labels are {'clearly' if excess.is_worse else 'not clearly'} worse than those that the model was "
        "fitted on.",
        f"It disputes {disputed:.1%} of the {labels}, and {baseline.disputed:.1%} of its training labels.",
        f"Allowing for the mix of rows, the excess is {100 * excess.estimate:+.1f} points (95% interval: "
        f"{100 * excess.low:+.1f} to {100 * excess.high:+.1f}).",
    ]
    if excess.is_worse:
        about.append("Rows of a kind that the model has not learnt look the same, and a review tells the two apart.")
    return {
        "worse": excess.is_worse,
        "rows": len(rows),
        "disputed": disputed,
        "disputed_in_training": baseline.disputed,
        "excess": excess.estimate,
        "excess_interval": [excess.low, excess.high],
        "about": about,
    }
