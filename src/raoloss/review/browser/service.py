"""One review, shared by every tab and thread. No request waits for the ranking."""

import hashlib
import logging
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from flask import Flask

from raoloss.errors import InputError
from raoloss.report.votes import tally
from raoloss.report.wording import percent
from raoloss.review.browser.failures import explained
from raoloss.review.browser.guard import new_token
from raoloss.review.browser.lending import Loans
from raoloss.review.browser.listing import Filter, matching_rows
from raoloss.review.browser.ranking import Ranking
from raoloss.review.browser.rows import RowDisplay
from raoloss.review.history import History
from raoloss.review.session import Session

_LIKELIEST, _SIMILAR_ROWS, _RECENT_CALLS = 6, 4, 8
_DETAILS = {"low", "high", "looks_like"}
_WATCH = 1  # seconds between looks for answers that came another way


class Mark(NamedTuple):
    """A row as the page saw it, perhaps before the data was sorted and fitted again, and the answer for it."""

    row: int
    key: str
    label: str | None = None
    seen: Sequence[str] = ()


class Opened(NamedTuple):
    """One version of the data. A request reads it once, since a new fit may replace it at any time."""

    name: str
    session: Session
    rows: RowDisplay
    ranking: Ranking


class ReviewService:
    """`facts` are what the page says of the data, and `descriptions` what it says of each class."""

    opened: Opened
    may_be_framed = True  # as in a notebook

    def __init__(
        self,
        session: Session,
        rows: RowDisplay,
        facts: Mapping[str, Any],
        reviewers: Sequence[str] = (),
        descriptions: Mapping[Any, str] | None = None,
    ) -> None:
        self.reviewers, self.facts = [name.strip() for name in reviewers], dict(facts)
        if not all(self.reviewers) or len({name.casefold() for name in self.reviewers}) < len(reviewers):
            raise InputError(f"Each reviewer needs a name of their own, got {list(reviewers)}.")
        described = ((session.labels.find(str(name)) or str(name), text) for name, text in (descriptions or {}).items())
        self.descriptions = {name: str(text) for name, text in described}
        self._review_lock = threading.Lock()  # a `Review` is for one thread at a time
        self._changed, self._is_closed, self._trouble = threading.Event(), False, ""
        self._open(session, rows)

    def add_routes(self, app: Flask) -> None:
        """A subclass adds its own addresses here."""

    def start(self) -> None:
        threading.Thread(target=self._keep_ranking, daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        self.opened.session.sync()

    def rank(self) -> None:
        _, session, _, last = opened = self.opened
        with self._review_lock:
            history, review = session.history, session.review.snapshot
        if (review, history) != (last.review, last.history):
            self.opened = opened._replace(ranking=Ranking(review, history, self.reviewers, last))

    def about(self, by: str) -> dict[str, Any]:
        session = self.opened.session
        return self.facts | {
            "run": hashlib.sha256(ascii((self.facts["log"], self.facts["label"], by)).encode()).hexdigest()[:16],
            "reviewer": by,
            "isTeam": bool(self.reviewers),
            "widget": session.target.widget,
            "classes": History(session.labels).classes,
            "descriptions": list(self.descriptions.items()),
        }

    def status(self) -> dict[str, Any]:
        """Cheap enough to ask every second."""
        name, session, _, ranking = self.opened
        known = {"opening": name, "rows": session.n_rows, "version": session.log_length, "trouble": self._trouble}
        return ranking.status | known

    def lend(self, by: str, tab: str, held: list[Mark], skipped: list[int]) -> dict[str, Any]:
        _, session, rows, ranking = opened = self.opened
        history, kept = session.history, [row for mark in held if (row := rows.find(mark.key, mark.row)) is not None]
        skipped = [row for row in skipped if 0 <= row < session.n_rows]
        hand = self._loans.lend(f"{tab} {by}", lambda taken: ranking.offer(by, history, kept, skipped, taken))
        session.mark_shown({row: ranking.plan.get(row, False) for row in hand})
        cards = [_card(opened, row, history, blind=True) for row in hand]
        return {"cards": cards, "elsewhere": 0 if hand else sum(row not in history.answers for row in ranking.plan)}

    def release(self, by: str, tab: str) -> None:
        self._loans.release(f"{tab} {by}")

    def card(self, row: int) -> dict[str, Any]:
        return _card(opened := self.opened, row, opened.session.history)

    def context(self, row: int) -> dict[str, Any]:
        """Every row gets the same kinds, or a random check would stand out. Answered rows that are alike lead."""
        _, session, rows, ranking = self.opened
        review, history = ranking.review, session.history
        reasons = review.explainer.reasons(ranking.audit_of(row), row) if review.explainer else None
        similar = dict.fromkeys([*(reasons.similar if reasons else ()), *review.similar(row, _SIMILAR_ROWS)])
        shown = {"similar": [rows.brief(other, history) for other in list(similar)[:_SIMILAR_ROWS]]}
        return shown | ({"against": reasons.against, "rival": reasons.rival} if reasons else {})

    def listed(self, wanted: Filter, count: int) -> dict[str, Any]:
        _, session, rows, ranking = self.opened
        audit, history, items = ranking.review.audit, session.history, []
        found = matching_rows(wanted, ranking, history, rows)
        for row, suggested in zip(found.tolist(), audit.target.texts(audit.suggested_label[found[:count]])):  # noqa: B905
            items.append(item := rows.brief(row, history))
            if row not in history.answers and not audit.verified[row]:
                item["suggested"] = suggested if suggested != item["given"] else None
                item["suspicion"] = percent(chance) if (chance := audit.error_probability[row]) > 0 else None
        return {"total": len(found), "rows": items, "measured": audit.measured}

    def recent(self, by: str) -> dict[str, Any]:
        """The reviewer's latest presses of a key or a button whose answers still stand."""
        _, session, rows, _ = self.opened
        history, calls = session.history, defaultdict[str, list[int]](list)
        own = [(row, vote) for row, votes in history.votes.items() for vote in votes if vote.by == by]
        for row, vote in sorted(own, key=lambda pair: pair[1].at)[::-1]:
            if vote.request and (vote.request in calls or len(calls) < _RECENT_CALLS):
                calls[vote.request].append(row)
        return {"calls": [{"request": name} | _call(some, rows, history) for name, some in calls.items()]}

    def read_label(self, typed: str) -> str:
        """It is an error, in words for the reviewer, if the data could not hold it."""
        return self.opened.session.labels.read(typed, self.opened.ranking.status["classes"])

    def answer(self, by: str, marks: list[Mark], request: str) -> dict[str, Any]:
        _, session, rows, _ = opened = self.opened
        found, lost = self._savable(opened, marks, are_labels=True)
        seen = {row: mark.seen for row, mark in found.items()}
        session.answer({row: mark.label for row, mark in found.items()}, by, request, seen=seen)
        self._update_review()
        history = session.history
        return {"lost": lost, "disputed": [rows.brief(row, history) for row in found if row in history.disputed][:1]}

    def note(self, by: str, marks: list[Mark]) -> dict[str, Any]:
        found, lost = self._savable(opened := self.opened, marks, are_labels=False)
        for row, mark in found.items():
            opened.session.note(row, mark.label or "", by)
        return {"lost": lost}

    def undo(self, by: str, request: str) -> dict[str, Any]:
        _, session, rows, _ = self.opened
        logged = session.history.entries
        undone = session.undo(
            [row for row in logged if any(one.request == request for one in logged[row])], by, request
        )
        self._update_review()
        return _call(list(undone), rows, session.history)

    def _savable(self, opened: Opened, marks: list[Mark], are_labels: bool) -> tuple[dict[int, Mark], list[str]]:
        """The marks by row, and why each other one is lost. One that can never be saved holds up no other."""
        found, lost, labels = {}, [], opened.session.labels
        for mark in marks:
            try:
                row = self._row_of(opened, mark)
                if are_labels and mark.label not in (None, labels.texts[row]):
                    labels.accept(str(mark.label))
                found[row] = mark
            except InputError as error:
                lost.append(str(error))
        return found, lost

    def _row_of(self, opened: Opened, mark: Mark) -> int:
        if (row := opened.rows.find(mark.key, mark.row)) is None:
            raise InputError("Its record has changed, or has left the data.")
        return row

    def _update_review(self) -> None:
        """Whoever holds the `Review` finds an answer in it as soon as the page says that it is saved."""
        with self._review_lock:
            self.opened.session.review  # noqa: B018
        self._changed.set()

    def _open(self, session: Session, rows: RowDisplay) -> None:
        ranking = Ranking(session.review.snapshot, session.history, self.reviewers, None)
        self._loans = Loans()
        self.opened = Opened(new_token(), session, rows, ranking)

    def _keep_ranking(self) -> None:
        while not self._is_closed:
            self._changed.clear()
            try:
                self.rank()
                self._trouble = ""
            except Exception as error:  # whatever it is, answering goes on with the last ranking
                if not (isinstance(error, InputError | OSError) or self._trouble):
                    logging.getLogger(__name__).exception("Ranking failed")
                self._trouble = f"The ranking and the progress are out of date. {explained(error)}"
            self._changed.wait(_WATCH)


def _call(some: list[int], rows: RowDisplay, history: History) -> dict[str, Any]:
    return {"count": len(some), "first": rows.brief(some[0], history) if some else None}


def _card(opened: Opened, row: int, history: History, blind: bool = False) -> dict[str, Any]:
    """Nothing in it says why the row was chosen, not even a probability: that would bias a random check."""
    audit, card, labels = opened.ranking.audit_of(row), opened.rows.whole(row, history, blind), history.labels
    assert audit.findings is not None, "a review's audit has its findings"
    target, details = audit.target, audit.details
    likeliest = [target.format(value) for value in audit.findings.choices(row, _LIKELIEST)]
    # The model knows nothing of a class that a reviewer added, so that leads only where the answers point to it.
    supported = {*labels.classes, *target.texts(audit.suggested_label[row : row + 1])}
    label, given, rival = card.get("answer") or card["given"], card["given"], likeliest[0]
    names, given_names, rival_names = (labels.names_in(text) if text else [] for text in (label, given, rival))
    # In a corrected file, the slip that the first label looked like is gone.
    shown = _DETAILS - {"looks_like"} if given != target.texts(audit.given_label[row : row + 1])[0] else _DETAILS
    return card | {
        "annotators": [(str(name), voters) for name, voters in tally(audit, row)],
        "likeliest": sorted(likeliest, key=supported.__contains__, reverse=True),
        "names": names,
        "doubted": sorted({*given_names} ^ {*rival_names}),
        "details": {name: str(details[name][row]) for name in shown & details.keys() if pd.notna(details[name][row])},
    }
