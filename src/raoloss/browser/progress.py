"""How far a review has come. Until random checks have measured the rate, nothing is forecast and no stop advised."""

from typing import Any

import numpy as np

from raoloss.report.verdict import verdict
from raoloss.report.wording import counted, roughly
from raoloss.review.review import WORTHWHILE_YIELD, Review

_HORIZON = 50  # answers


def progress(review: Review, n_answered: int) -> dict[str, Any]:
    audit, left, advice = review.audit, None, None
    n_open = int(audit.unverified.sum())
    if audit.measured and n_open:
        low, high = n_open * np.array(audit.noise_rate_interval)
        left = {"about": roughly(review.errors_left), "range": f"{np.floor(low):,.0f} to {np.ceil(high):,.0f}"}
        advice = _advice(review, int(np.ceil(high)))
    elif not audit.measured and len(review.next(1)):
        advice = "Just go on answering: the checks are mixed in."
    return {
        "answered": n_answered,
        "found": review.errors_found,
        "left": left,
        "verdict": verdict(audit),
        "advice": advice,
    }


def _advice(review: Review, most_left: int) -> str | None:
    if not (n := len(review.next(_HORIZON))):
        return None
    expected = review.forecast(n)
    forecast = f"the next {counted(n, 'answer')} should find about {counted(round(expected), 'error')}"
    if review.can_stop(n):
        return f"A fair place to stop: {forecast}. Up to {most_left:,} may remain; more answers would narrow that."
    if expected >= WORTHWHILE_YIELD * n:
        return f"Worth going on: {forecast}."
    return f"Too early to tell: {forecast}, but the random checks do not yet rule out many more."
