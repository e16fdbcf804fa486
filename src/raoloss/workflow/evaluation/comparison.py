"""Which of two models is better, when the test labels are wrong too. Only the rows on which they differ can tell.

Those are asked in a random order. They fall into three strata, by which model their label sides with, so that the
labels narrow the interval when they are good, and cannot mislead it when they are not.
"""

from typing import Any

import numpy as np
import pandas as pd

from raoloss.audit import LabelAudit
from raoloss.audit.rate import CHECKS_TO_MEASURE
from raoloss.report.wording import counted
from raoloss.review.queue import drawn_sample, random_order

_Z = 1.96


def differing(predicted: pd.DataFrame) -> np.ndarray:
    """A mask of the rows on which models differ. `predicted` has a column of texts for each of one or two."""
    return (predicted.iloc[:, 0] != predicted.iloc[:, -1]).to_numpy(bool)


def compare_models(audit: LabelAudit, predicted: pd.DataFrame, draws: np.ndarray) -> dict[str, Any]:
    """The summary's keys. A difference is the first model's accuracy less the second's."""
    assert audit.evidence is not None, "a review's audit has its evidence"
    target, n_rows = audit.target, int(audit.evidence.labelled.sum())
    rows = random_order(draws, differing(predicted) & audit.evidence.labelled)
    first, second = (target.parsed(texts.iloc[rows]) for _, texts in predicted.items())
    as_given, as_answered = (
        target.agrees(labels[rows], first).astype(int) - target.agrees(labels[rows], second)
        for labels in (audit.evidence.given, audit.given_label)
    )
    is_asked = audit.verified[rows] | np.isin(rows, audit.answers.unsure)
    n_drawn = len(drawn_sample(np.arange(len(rows)), is_asked))
    is_checked = is_asked & (np.arange(len(rows)) < n_drawn)
    outcomes = np.where(audit.verified[rows], as_answered, 0)  # a row that nobody can judge counts for neither
    n_needed = min(CHECKS_TO_MEASURE, len(rows)) - int(is_checked.sum())

    difference, interval, better = None, None, None
    if n_needed <= 0:
        difference, margin = _estimate(as_given, outcomes, is_checked, n_rows)
        margin += np.mean(~is_asked[:n_drawn]) * len(rows) / n_rows if n_drawn else 0  # skipped rows may be any kind
        interval = [max(-1.0, difference - margin), min(1.0, difference + margin)]
        better = None if abs(difference) <= margin else predicted.columns[int(difference < 0)]
    figures = {
        "against": predicted.columns[1],
        "differing_rows": len(rows),
        "differing_rows_checked": int(is_checked.sum()),
        "difference_as_given": float(as_given.sum() / n_rows),
        "true_difference": difference,
        "true_difference_interval": interval,
        "better": better,
    }
    return figures | {"about_test": _sentences(figures, predicted.columns[0], n_needed)}


def _estimate(strata: np.ndarray, outcomes: np.ndarray, is_checked: np.ndarray, n_rows: int) -> tuple[float, float]:
    """The posterior mean and 95% margin. Each stratum starts with half a win and half a loss.

    The margin includes the error of taking these test rows for all that may come.
    """
    total = squares = variance = 0.0
    for stratum in (-1, 0, 1):
        seen, n_left = outcomes[is_checked & (strata == stratum)], np.sum(~is_checked & (strata == stratum))
        mean, square = seen.sum() / (len(seen) + 1), (seen @ seen + 1) / (len(seen) + 1)
        total += seen.sum() + n_left * mean
        squares += seen @ seen + n_left * square
        variance += (square - mean**2) * n_left * (n_left + len(seen) + 1) / (len(seen) + 2)
    variance += squares + 1 - total**2 / n_rows if len(strata) else 0
    return float(total / n_rows), float(_Z * np.sqrt(variance) / n_rows)


def _sentences(figures: dict[str, Any], model: str, n_needed: int) -> list[str]:
    other, n_differing, n_checked = figures["against"], figures["differing_rows"], figures["differing_rows_checked"]
    if not n_differing:
        return [f"{model} and {other} predict the same for every row."]
    rows = f"They differ on {counted(n_differing, 'row')}, and the review has checked {n_checked:,} of those at random."
    labels = f"By the labels as given, which may favour either, {_lead(model, figures['difference_as_given'])}."
    if n_needed > 0:
        first = f"It takes {counted(n_needed, 'more answer' if n_checked else 'answer')} for a first measure."
        return [f"It is not known yet whether {model} or {other} is better.", rows, first, labels]
    low, high = (f"{100 * end:+.1f}" for end in figures["true_difference_interval"])
    lead = f"By the answers, {_lead(model, figures['true_difference'])} (95% interval: {low} to {high})."
    if figures["better"]:
        return [f"{figures['better']} is the better model.", lead, rows, labels]
    remedy = "More answers may decide it." if n_checked < n_differing else "Only more test rows could decide it."
    return [f"The answers do not show whether {model} or {other} is better.", lead, rows, remedy, labels]


def _lead(model: str, difference: float) -> str:
    return f"the accuracy of {model} is {100 * abs(difference):.1f} points {'lower' if difference < 0 else 'higher'}"
