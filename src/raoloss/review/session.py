"""A review whose answers go through a log, so that several people can share it and no answer is lost."""

import getpass
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raoloss.audit.target import Target
from raoloss.errors import InputError
from raoloss.review.changes import list_changes
from raoloss.review.history import NOTE, History
from raoloss.review.locating import locate_entries
from raoloss.review.log import AnswerLog, Entry, Heading, not_undone
from raoloss.tables import LabelOptions, Labels
from raoloss.tables.identity.records import Record, Records
from raoloss.tables.labels.kinds import labels_again

if TYPE_CHECKING:
    from raoloss.review.review import Review


class Session:
    """Rows are positions in `frame`, and labels are texts. Any number of threads and processes may answer at once.

    Attributes:
        frame: The columns that may be shown.
        n_rows: The number of rows of `frame`.
        row_numbers: The number in the data of each row of `frame`, counted from 1.
        labels: The data's label column, or the annotators' majority.
        keys: A digest of each row's ID, or else of its cells, of shape (rows,).
    """

    _review: "Review"
    are_checks_random = True

    def __init__(self, records: Records, labels: Labels, draws: np.ndarray, log: Path) -> None:
        self.frame, self.labels, self.keys = records.frame.reset_index(drop=True), labels, records.keys
        self.n_rows, self.row_numbers = records.n_rows, records.row_numbers
        self._records, self._draws, self._heading = records, draws, Heading.of(records, labels)
        self._log, self._mutex = AnswerLog(log, self._heading), threading.RLock()
        self._history, self._n_read, self._last_by = History(labels), 0, system_user()
        self._row_of: dict[Record, int] = {}
        self._why: dict[int, str] = {}
        self._followed = self._history

    @staticmethod
    def in_memory(review: "Review", frame: pd.DataFrame, log: Path) -> "Session":
        """The log knows the rows by their cells in `frame`. Its answers, old and new, are given to `review` itself."""
        evidence = review.audit.evidence
        assert evidence is not None, "a review's audit has its evidence"
        options = LabelOptions(known=[str(name) for name in review.target.names], target=review.target.kind)
        labels = labels_again(
            pd.Series(review.target.texts(evidence.given), name="label").replace("", None), options, {}
        )
        labels = replace(labels, target=review.target)
        records = Records(frame.reset_index(drop=True))
        session = Session(records, labels, records.draws, log)
        session._review = review
        return session

    @property
    def target(self) -> Target:
        """The kind of label."""
        return self._review.target

    @property
    def history(self) -> History:
        """Each row's answer and entries, with whatever anyone has logged by now. Later answers do not change it."""
        self.sync()
        return self._history

    @property
    def log_length(self) -> int:
        """It grows whenever anyone answers or undoes."""
        with self._mutex:
            return len(self._log.read())

    @property
    def review(self) -> "Review":
        """With the answers of `history`. Read it from one thread, and answer through this class."""
        if (history := self.history) is not self._followed:
            self._review.follow(history, since=self._followed)
            self._followed = history
        return self._review

    def next(self, n: int = 10) -> list[int]:
        """The rows to ask about. Call this, not `review.next`, so that the log says why a row was shown."""
        self.mark_shown(plan := dict(self.review.plan(n)))
        return list(plan)

    def mark_shown(self, plan: Mapping[int, bool]) -> None:
        """For a front end that chooses from `review.plan`: whether each row that it shows is a random check."""
        self._why |= {row: "random" if plan[row] and self.are_checks_random else "suspect" for row in plan}

    def answer(
        self,
        answers: Mapping[int, str | None],
        by: str | None = None,
        request: str | None = None,
        *,
        seen: Mapping[int, Sequence[str]] | None = None,
    ) -> None:
        """Log answers. They are on the disk when this returns.

        Args:
            answers: For each row, its right label: a class or a new one, a number, or tags as a JSON list or with
                separators; or None for "cannot tell". It is an error if the data's file could not hold it.
            by: Who answered. By default it is the name of the system's user.
            request: A name for this call. A row is answered only once for each, so a caller that is unsure whether
                a call arrived can repeat it.
            seen: For each row, the `id` of those of `history.votes` that the reviewer saw, and now replaces. By default
                they are the reviewer's own. Any other that disagrees puts the row in dispute.
        """
        if any(label is not None and not (isinstance(label, str) and label.strip()) for label in answers.values()):
            raise InputError('An answer is a label as text, or None for "cannot tell".')
        self._check_rows(list(answers))
        with self._mutex:
            history, details = self.history, {}
            known = history.classes
            for row, label in answers.items():
                if not (request and any(entry.request == request for entry in history.entries.get(row, ()))):
                    name = label if label in (None, self.labels.texts[row]) else self.labels.accept(str(label), known)
                    known += self.labels.names_in(name) if name else []
                    replaced = "own" if seen is None else list(seen.get(row, ()))
                    details[row] = {"answer": name, "seen": replaced, "request": request}
            self._last_by = by or system_user()
            self._append("answer", details, self._last_by)

    def undo(self, rows: Sequence[int], by: str | None = None, request: str | None = None) -> dict[int, str | None]:
        """Take back one's own last answer for each of `rows`. Other people's answers, and one's earlier ones, stay.

        Args:
            rows: Positions in `frame`.
            by: Whose answers to take back. By default it is whoever last answered through this object, or else the
                system's user.
            request: If given, only an answer that came with it is taken back.

        Returns:
            The answers that were taken back, by row.
        """
        self._check_rows(rows)
        with self._mutex:
            by, entries = by or self._last_by, self.history.entries
            last = {row: one for row in rows for one in not_undone(entries.get(row, ())) if one.by == by}
            undone = {row: entry.answer for row, entry in last.items() if request in (None, entry.request)}
            self._append("undo", {row: {"undoes": by} for row in undone}, by)
        return undone

    def note(self, row: int, text: str, by: str | None = None) -> None:
        """Keep a remark on a row, in the place of one's earlier one. It goes into the sheet and the `changes`."""
        with self._mutex:
            self._append("show", {row: {"notes": {NOTE: text.strip()}}}, by or system_user())

    def changes(self) -> pd.DataFrame:
        """A line for each row whose label the review changes, or leaves open: from what, to what, by whom and when."""
        return list_changes(self.history, self._records)

    def sync(self) -> None:
        """Take in the log's new entries. Any that its file has lost are written back."""
        with self._mutex:
            if new := self._log.read()[self._n_read :]:
                if all(entry.heading == self._heading and entry.record in self._row_of for entry in new):
                    rows = [self._row_of[entry.record] for entry in new]  # a search takes far longer
                else:
                    rows, *_ = locate_entries(new, self._records, self.labels)
                self._history = self._history.extended(new, rows)
                self._n_read += len(new)

    def _check_rows(self, rows: Sequence[int]) -> None:
        if not all(isinstance(row, int | np.integer) and 0 <= row < self.n_rows for row in rows):
            raise InputError(f"Rows are positions from 0 to {self.n_rows - 1}.")

    def _append(self, action: Any, details: Mapping[int, dict[str, Any]], by: str) -> None:
        self._check_rows(rows := list(details))
        entries = []
        for row, record in zip(rows, self._records.describe(rows, self._draws), strict=True):
            fields: dict[str, Any] = details[row] | {"by": by, "why": self._why.get(row, "chosen")}
            entries.append(Entry(self._heading, action, record, self.labels.texts[row], **fields))
            self._row_of[record] = int(row)
        self._log.append(entries)


def system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "reviewer"
