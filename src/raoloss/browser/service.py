"""One run under review, shared by every tab and thread."""

import hashlib
import threading
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from raoloss.audit import LabelAudit
from raoloss.browser.download import Download
from raoloss.browser.listing import Filter, matching_rows
from raoloss.browser.progress import progress
from raoloss.browser.retraining import Retraining
from raoloss.browser.rows import RowDisplay
from raoloss.progress import Progress
from raoloss.report.votes import spelled_names, tally
from raoloss.report.wording import percent
from raoloss.review import Review
from raoloss.review.history import History
from raoloss.shell import quoted
from raoloss.workflow.outputs import MODEL
from raoloss.workflow.run import Run

_CARDS_AHEAD = 6  # the page shows the next of these at once, and need not wait for the ranking
_OTHER_CLASSES, _SIMILAR_ROWS, _RECENT_ANSWERS, _LISTED_ROWS = 5, 4, 8, 48


class Mark(NamedTuple):
    """A row as the page saw it, perhaps before the data was sorted and fitted again, and the answer for it."""

    row: int
    key: str
    label: str | None


class ReviewService:
    def __init__(self, run: Run) -> None:
        self._ranking = threading.Lock()  # a `Review` is for one thread at a time; saving an answer does not need it
        self.retraining, self.download = Retraining(self._retrain), Download()
        self._round = 0
        self._open(run)

    def about(self) -> dict[str, Any]:
        run, label = self.run, self.run.job.columns.label
        return {
            "run": hashlib.sha256(ascii((run.folder.resolve(), label)).encode()).hexdigest()[:16],
            "folder": quoted(run.folder),
            "data": run.scope + Path(run.job.data).name,
            "label": ", ".join([str(label), *run.job.columns.more_labels]),
            "rows": run.n_rows,
            "trains": (run.folder / MODEL).exists(),
        }

    def status(self) -> dict[str, Any]:
        """Cheap enough to ask every second. `version` changes whenever `state` would."""
        return {"version": self._version(), "retraining": self.retraining.status}

    def state(self) -> dict[str, Any]:
        with self._ranking:
            version, rows, history = self._version(), self.run.next(_CARDS_AHEAD), self.run.history
            review = self.run.review
            return {
                "version": version,
                "cards": [self._card(row, review, history) for row in rows],
                "progress": progress(review, len(history.answers)),
                "classes": history.classes,
                "recent": [self._brief(row, history) for row in list(history.answers)[::-1][:_RECENT_ANSWERS]],
            }

    def card(self, row: int) -> dict[str, Any]:
        with self._ranking:
            return self._card(row, self.run.review, self.run.history)

    def listed(self, wanted: Filter, start: int) -> dict[str, Any]:
        with self._ranking:
            review, history = self.run.review, self.run.history
            audit = review.audit
        rows = matching_rows(wanted, audit, history, self.rows)
        shown = [self._list_item(row, audit, history) for row in rows[start : start + _LISTED_ROWS].tolist()]
        return {"total": len(rows), "rows": shown, "measured": audit.measured}

    def answer(self, marks: list[Mark], request: str) -> int:
        """Returns the number of records that are no longer in the data, as `undo` does."""
        labels = self._located(marks)
        self.run.answer(labels, request=request)
        return len(marks) - len(labels)

    def undo(self, marks: list[Mark], request: str) -> int:
        rows = list(self._located(marks))
        self.run.undo(rows, request=request)
        return len(marks) - len(rows)

    def close(self) -> None:
        self.retraining.stop()
        self.download.close()
        self.run.sync()

    def _open(self, run: Run) -> None:
        rows, review = RowDisplay(run), run.review
        with self._ranking:
            self.run, self.rows = run, rows
            self._similar = lru_cache(1000)(partial(review.similar, n=_SIMILAR_ROWS))
            self._round += 1

    def _retrain(self, progress: Progress) -> None:
        self.run.retrain(progress)
        self.run.check_data()  # data that changed meanwhile would put other rows under the open tabs
        self._open(Run(self.run.folder))

    def _version(self) -> str:
        return f"{self._round}.{self.run.log_length}"

    def _located(self, marks: list[Mark]) -> dict[int, str | None]:
        return {row: mark.label for mark in marks if (row := self.rows.find(mark.key, mark.row)) is not None}

    def _card(self, row: int, review: Review, history: History) -> dict[str, Any]:
        """Nothing in it says why the row was chosen, not even a probability: that would bias a random check."""
        given = self.run.labels.texts[row]
        others = [name for name in review.likeliest(row, _OTHER_CLASSES + 1) if name != given]
        return (
            self._brief(row, history)
            | self.rows.whole(row)
            | {"votes": [(label, len(names), spelled_names(names)) for label, names in tally(review.audit, row)]}
            | {"others": others[:_OTHER_CLASSES]}
            | {"similar": [self._brief(other, history) for other in self._similar(row)]}
        )

    def _list_item(self, row: int, audit: LabelAudit, history: History) -> dict[str, Any]:
        suggested, chance = audit.suggested_label[row], audit.error_probability[row]
        is_disputed = row not in history.answers and suggested != audit.given_label[row]
        doubts = {"suggested": suggested if is_disputed else None, "suspicion": percent(chance) if chance > 0 else None}
        return self._brief(row, history) | doubts

    def _brief(self, row: int, history: History) -> dict[str, Any]:
        known = {"row": row, "number": int(self.run.row_numbers[row]), "key": self.rows.key(row)}
        answer = {"answer": history.answers[row]} if row in history.answers else {}
        return known | {"given": self.run.labels.texts[row]} | answer | self.rows.brief(row)
