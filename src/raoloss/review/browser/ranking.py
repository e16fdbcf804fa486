"""All that is slow to work out from the answers. A thread makes it anew, and requests read the latest."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from raoloss.audit import LabelAudit
from raoloss.insight.slices import Slice
from raoloss.review.browser.lending import HAND, second_opinions
from raoloss.review.browser.progress import Advice, progress, team
from raoloss.review.history import History

if TYPE_CHECKING:
    from raoloss.review.review import Review

_PLANNED = 1000  # rows; far more than reviewers answer while the next ranking is made
_SLICES_EVERY = 10  # answers


class Ranking:
    """`review` is a snapshot with the answers of `history`. `last` is the ranking before it, if of the same data."""

    def __init__(self, review: "Review", history: History, reviewers: Sequence[str], last: "Ranking | None") -> None:
        self.review, self.history = review, history
        assert review.audit.evidence is not None, "a review's audit has its evidence"
        self._unanswered: LabelAudit = last._unanswered if last else review.audit.evidence.findings().audit
        _ = review.audit.details, self._unanswered.details  # so that no request waits for them
        self.plan = dict(review.plan(_PLANNED))
        self._second = {name: dict.fromkeys(second_opinions(history, name)) for name in reviewers if reviewers[1:]}
        self.advice: Advice = last.advice if last else Advice()
        self.slices: list[Slice] = last.slices if last else []
        if not last or len(last.history.answers) // _SLICES_EVERY != len(history.answers) // _SLICES_EVERY:
            self.slices = review.explainer.slices(review.audit) if review.explainer else []
        # A slice that is open in some tab stays a list, even if the answers no longer single it out.
        self.slice_rows: dict[str, Any] = (last.slice_rows if last else {}) | {
            one.rule: one.rows for one in self.slices
        }
        self.status: dict[str, Any] = {
            "progress": progress(review, history, len(self.plan), self.advice),
            "team": team(history),
            "classes": history.classes,
            "slices": [{"rule": one.rule, "summary": one.finding[0].upper() + one.finding[1:]} for one in self.slices],
        }

    def audit_of(self, row: int) -> LabelAudit:
        """An answered row is shown as the model judged it before any answer, or it would give that answer away."""
        return self._unanswered if self.review.audit.verified[row] else self.review.audit

    def offer(self, by: str, now: History, held: list[int], skipped: list[int], taken: set[int]) -> Iterator[int]:
        """The rows for a tab, best first. It keeps those that it holds, and gets skipped ones last."""
        second = self._second.get(by, {})

        def is_open(row: int) -> bool:
            is_second = row in second and now.votes.get(row) is self.history.votes[row]
            return row not in taken and (row not in now.answers or is_second)

        hand = dict.fromkeys(filter(is_open, held))
        passed = {*hand, *skipped}
        seconds = [row for row in second if row not in passed and is_open(row)]
        room = max(0, HAND // 2 - len(hand.keys() & second.keys()))  # so that new rows keep coming too
        yield from hand
        yield from seconds[:room]
        yield from (row for row in self.plan if row not in passed and row not in second and is_open(row))
        yield from seconds[room:]
        yield from (row for row in skipped if row not in hand and is_open(row))
