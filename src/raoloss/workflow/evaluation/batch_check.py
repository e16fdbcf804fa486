"""`raoloss evaluate --check`: are a batch's labels worse than those that the model was fitted on?"""

from typing import Any

import numpy as np
import pandas as pd

from raoloss.audit.target import Target
from raoloss.classifier.baseline import Baseline, Excess
from raoloss.classifier.model import Model
from raoloss.errors import InputError
from raoloss.insight.facets import quoted
from raoloss.report.wording import counted
from raoloss.workflow.evaluation.contenders import unweighted

_MOST_SUSPECTS, _MOST_COMPARED = 3, 5
_Z = 2.5


def require_baseline(path: str, baseline: Baseline | None) -> None:
    if baseline is None:
        raise InputError(
            f"--check needs to know how well a model explained its training labels, and {path} does not say. Files of "
            "predictions and models from raoloss 0.3 or earlier do not. Run raoloss fit to get a model that does."
        )
    if not baseline.shuffled:
        raise InputError(f"{path} does not predict the labels that it was fitted on, so it cannot --check new ones.")


def check_batch(
    model: Model, target: Target, parsed: pd.DataFrame, given: np.ndarray, predictions: np.ndarray, is_seen: np.ndarray
) -> dict[str, Any]:
    """The summary's `check`, for the `parsed` rows and their values `given`, none of which is empty."""
    baseline, dropped = model.baseline, list[str]()
    assert baseline is not None, "see require_baseline"
    excess, rows = _worst_excess(baseline, target, given, predictions, is_seen)
    if excess.is_worse:
        predictions, dropped = _without_dropped_habits(model, target, parsed, given, predictions, is_seen)
        excess, rows = _worst_excess(baseline, target, given, predictions, is_seen)
    disputed = float(1 - target.agrees(given[rows], target.decide(predictions[rows])).mean())
    labels = counted(len(rows), "label") + " of rows that it has not seen" * (len(rows) < len(given))
    about = [
        f"These labels are {'clearly' if excess.is_worse else 'not clearly'} worse than those that the model was "
        "fitted on.",
        f"It disputes {disputed:.1%} of the {labels}, and {baseline.disputed:.1%} of its training labels.",
        f"Allowing for the mix of rows, the excess is {100 * excess.estimate:+.1f} points (95% interval: "
        f"{100 * excess.low:+.1f} to {100 * excess.high:+.1f}).",
        *dropped,
    ]
    if excess.is_worse:
        about.append(
            "Rows of a new kind look the same, as do labels without a mistake that the model has learnt. A review "
            "tells these apart."
        )
    return {
        "worse": excess.is_worse,
        "rows": len(rows),
        "disputed": disputed,
        "disputed_in_training": baseline.disputed,
        "excess": excess.estimate,
        "excess_interval": [excess.low, excess.high],
        "about": about,
    }


def _worst_excess(
    baseline: Baseline, target: Target, given: np.ndarray, predictions: np.ndarray, is_seen: np.ndarray
) -> tuple[Excess, np.ndarray]:
    """Training rows may flatter the model, and so hide worse labels among the others, which are checked alone too."""
    parts = [rows for rows in (np.arange(len(given)), np.flatnonzero(~is_seen)) if len(rows)]
    excesses = [(baseline.excess(target, given[rows], predictions[rows]), rows) for rows in parts]
    return max(excesses, key=lambda pair: (pair[0].is_worse, pair[0].low))


def _without_dropped_habits(
    model: Model, target: Target, parsed: pd.DataFrame, given: np.ndarray, predictions: np.ndarray, is_seen: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """A model learns a vendor's mistakes from the vendor's column, and disputes the labels once those stop.

    So the rows of a much disputed category are predicted as if they had each of the commonest ones. The median stands
    if it clearly fits their labels better. Returns the predictions, and a sentence on each such category.
    """
    predictions, said = predictions.copy(), []
    categories = model.reader.featurizer.categories if model.reader.featurizer else {}
    assert model.baseline is not None, "see require_baseline"
    agrees, disputed = target.agrees(given, target.decide(predictions)), model.baseline.disputed
    suspects = [
        (np.sum(disputed - ~agrees[rows]) / np.sqrt(len(rows)), name, value, rows)
        for name, block in categories.items()
        if block.categories[1:]
        for value, rows in parsed.groupby(parsed[name].fillna("").mask(is_seen)).indices.items()
    ]
    for _, name, value, rows in sorted(suspects, key=lambda one: one[0])[:_MOST_SUSPECTS]:
        usual = categories[name].categories[:_MOST_COMPARED]
        usual = usual[: len(usual) - 1 + len(usual) % 2]  # an odd number, so that one odd vendor is outvoted
        variants = pd.concat(parsed.iloc[rows].assign(**{name: one}) for one in usual)
        tried = unweighted(model, model.probabilities_from(model.reader.features(variants)))
        tried = np.median(np.split(tried, len(usual)), axis=0)
        gains = target.agrees(given[rows], target.decide(tried)).astype(int) - agrees[rows]
        if gains.sum() > _Z * np.sqrt(np.abs(gains).sum()):  # a sign test
            predictions[rows], agrees[rows] = tried, agrees[rows] + gains
            said.append(
                f"Where {name} is {quoted(value)}, the training labels were unlike the others, and these are not. "
                "That does not count against them."
            )
    return predictions, said
