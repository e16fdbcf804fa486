"""How far a review has come. Until random checks have measured the rate, nothing is forecast and no stop advised."""

from typing import TYPE_CHECKING, Any

import numpy as np

from raoloss.report.wording import counted, percent, percent_range, roughly
from raoloss.review.history import History

if TYPE_CHECKING:
    from raoloss.review.review import Review

_HORIZON = 50  # answers
_STEADY = 15  # answers
_ANSWERS_A_CHECK = 4  # until the rate is measured


class Advice:
    """Whether to stop. It turns only once the other side has held for a while, so that one answer does not flip it."""

    def __init__(self) -> None:
        self._stop: bool | None = None
        self._confirmed_at = 0

    def to_stop(self, can_stop: bool, n_answered: int) -> bool:
        if self._stop in (None, can_stop) or abs(n_answered - self._confirmed_at) >= _STEADY:
            self._stop, self._confirmed_at = can_stop, n_answered
        return bool(self._stop)


def progress(review: "Review", history: History, n_left: int, advice: Advice) -> dict[str, Any]:
    """At least `n_left` rows remain to be asked about."""
    audit, n_answered, n_open = review.audit, len(history.answers), int(review.audit.unverified.sum())
    changed = sum(answer != history.labels.texts[row] for row, answer in history.told.items())
    shown = {"answered": n_answered, "found": review.errors_found, "changed": changed, "sentences": audit.remarks}
    if not audit.measured:
        if n_left < audit.checks_to_measure:
            return shown | {"advice": "Too few rows are left to measure it."}
        needed = min(n_left, _ANSWERS_A_CHECK * audit.checks_to_measure)
        return shown | {"advice": f"Up to {counted(needed, 'more answer')} will give a first measure."}
    interval = f"95% interval: {percent_range(audit.original_noise_rate_interval)}" if n_open else None
    shown["original"] = {"about": percent(audit.original_noise_rate, 1), "range": interval}
    if n_open:
        low, high = n_open * np.array(audit.noise_rate_interval)
        shown["left"] = {"about": roughly(review.errors_left), "range": f"{np.floor(low):,.0f} to {np.ceil(high):,.0f}"}
    if n := min(_HORIZON, n_left):
        verdict = "A fair place to stop" if advice.to_stop(review.can_stop(n), n_answered) else "Go on, to be sure"
        expected = counted(round(review.forecast(n)), "error")
        shown["advice"] = f"{verdict}: the next {counted(n, 'answer')} should find about {expected}."
    return shown


def team(history: History) -> dict[str, Any]:
    def accuracy(one: dict[str, Any]) -> str:
        return "not known yet" if one["accuracy"] is None else f"about {percent(one['accuracy'])}"

    judged, sentences = history.team, []
    if judged.agreement is not None:
        sentences.append(f"They agree on {judged.agreement:.0%} of the {counted(len(judged.rows), 'shared row')}.")
    sentences += [f"The answers of {name} are too often wrong, and are not counted." for name in judged.careless]
    reviewers = [{"name": one["name"], "answers": one["answers"], "right": accuracy(one)} for one in history.reviewers]
    return {"reviewers": reviewers, "sentences": sentences, "disputed": len(history.disputed)}
