"""Gather a job's answers: those in a folder's log, and the new ones in sheets, which then join the log."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.audit.answers import Answers
from raoloss.audit.evidence import Evidence
from raoloss.audit.inference import Inference
from raoloss.cells.names import listing
from raoloss.errors import InputError
from raoloss.features.matrices import Features
from raoloss.review import Review
from raoloss.review.evidence_file import entry_code, read_keys
from raoloss.review.history import History, locate_entries
from raoloss.review.log import AnswerLog, Entry, Heading
from raoloss.tables import Labels
from raoloss.tables.corrections import Corrections, Line, OtherDataError
from raoloss.tables.matching import GONE
from raoloss.tables.records import Records
from raoloss.tables.returned_sheet import ReturnedSheet
from raoloss.workflow import outputs

_TELLING_RUN = 10  # corrections without one confirmation
_DISAGREEMENTS_LISTED = 3


def heading_of(records: Records, labels: Labels) -> Heading:
    return Heading(str(labels.values.name), records.id_column, tuple(records.columns), records.n_rows)


def is_logged(sheet: Path, entries: Iterable[Entry]) -> bool:
    """Whether the sheet is as it was when it was last read."""
    last_of_each = {entry.by: entry.sheet_sha256 for entry in entries}
    return sheet.is_file() and outputs.checksum(sheet) in last_of_each.values()


def resumed(
    evidence: Evidence,
    features: Features | None,
    draws: np.ndarray,
    history: History,
    random_share: float | None = None,
) -> Review:
    """A review that has been given the answers of `history`."""
    review = Review(Inference(evidence, Answers()).audit, features, draws, random_share=random_share)
    if history.answers:
        review.answer(list(history.answers), np.array(list(history.answers.values()), dtype=object))
    return review


class GatheredAnswers:
    """Nothing is written until `save`."""

    def __init__(self, folder: Path | None, records: Records, labels: Labels, all_others: pd.DataFrame) -> None:
        self._folder, self._records, self._labels, self._all_others = folder, records, labels, all_others
        self._logged = list(AnswerLog(folder / outputs.LOG).read()) if folder else []
        self._places = records.row_numbers - 1
        self._new: list[Entry] = []
        self._notes: list[str] = []
        rows, self.n_gone = locate_entries(self._logged, records, labels)
        self.entry_rows = np.array([list(map(entry_code, self._logged)), rows], np.int64).T
        self.history = History(labels)
        self.history.add(self._logged, rows)

    def add_edited_sheets(self, but: Sequence[str]) -> None:
        """The folder's own sheets, which nobody need name."""
        if self._folder is None:
            return
        latest = outputs.last_summary(self._folder).get("review_sheet")
        for path in outputs.edited_sheets(self._folder, but):
            try:
                if not is_logged(path, [*self._logged, *self._new]):
                    self.add_sheet(ReturnedSheet(path), is_outdated=path.name != latest)
            except OtherDataError:
                self._notes.append(f"{path.name} was kept, but not used: its records are not in this data.")
        for path in outputs.renamed_sheets(self._folder, but):
            if not is_logged(path, self._logged):
                self._notes.append(f"{path.name} was not read. If it has answers, pass it with --corrections.")

    def add_sheet(self, sheet: ReturnedSheet, is_outdated: bool = False) -> None:
        path = Path(sheet.name)
        if is_logged(path, [*self._logged, *self._new]):
            return
        last = outputs.last_summary(self._folder or path.parent)
        had_columns = [column["name"] for column in last.get("columns", ())]
        had_columns += [name for heading in {entry.heading for entry in self._logged} for name in heading.columns]
        read = Corrections(
            sheet, self._records, self._labels, self._all_others, self.history.classes, had_columns, is_outdated
        )
        if read.is_by_place:
            self._check_rows_stayed(sheet, [line.row for line in read.lines if line.is_answered])
        by = self._name_of(path)
        lines = [news for line in read.lines if (news := self._news(line, by))]
        if not any(line.is_answered or line.notes for line in lines):
            return
        entries = list(self._entries(lines, read.columns, max(filter(None, sheet.rows), default=0)))
        checksum = outputs.checksum(path) if path.is_file() else None
        entries = [replace(entry, by=by, sheet_sha256=checksum) for entry in entries]
        self._new += entries
        rows = [line.row for line in lines]
        self.entry_rows = np.vstack([self.entry_rows, np.array([list(map(entry_code, entries)), rows]).T])
        self.history.add(entries, rows)
        self.n_gone += sum(line.row == GONE and line.is_answered for line in lines)

    def save(self) -> None:
        assert self._folder is not None, "only a folder has a log"
        if self._new:
            outputs.start_log(self._folder)
        AnswerLog(self._folder / outputs.LOG).append(self._new)

    def _name_of(self, sheet: Path) -> str:
        """One name, from whichever folder the command is run."""
        if self._folder and sheet.resolve().anchor == self._folder.resolve().anchor:
            return os.path.relpath(sheet.resolve(), self._folder.resolve())
        return str(sheet)

    def _check_rows_stayed(self, sheet: ReturnedSheet, rows: list[int]) -> None:
        """Row numbers alone say nothing once the rows have moved. The last run knows whether they have."""
        for folder in filter(None, (Path(sheet.name).parent, self._folder)):
            if (folder / outputs.EVIDENCE).exists():
                old, new = read_keys(folder / outputs.EVIDENCE), pd.Series(self._records.keys, self._places)
                known = old.index.intersection(self._places[[row for row in rows if row != GONE]])
                if (old[known] != new[known]).any() and old.isin(new).any():
                    raise InputError(
                        f"{sheet.name}: It has row numbers alone, and the rows have moved since the run in {folder}. "
                        "Use it with the data as it was, or add the ID column to it."
                    )

    def _news(self, line: Line, by: str) -> Line | None:
        """What the line adds to the log. An old answer that is read again must not undo a later one."""
        if line.row == GONE:
            is_known = line.record.key and (line.record.key, line.record.draw) in self._logged_records
            return line if line.is_answered and not is_known else None
        earlier = self.history.entries.get(line.row, [])
        if not earlier:
            return line
        answers = [entry for entry in earlier if entry.action == "answer"]
        own = [entry.answer for entry in answers if entry.by == by]
        is_new = line.is_answered and (own[-1] != line.answer if own else not (line.came_filled and answers))
        known = {note for entry in earlier for note in entry.notes.items()} | self.history.notes_on(line.row).items()
        notes = dict(line.notes.items() - known)
        return replace(line, is_answered=is_new, notes=notes) if is_new or notes else None

    @cached_property
    def _logged_records(self) -> set[tuple[str, int | None]]:
        return {(entry.record.key, entry.record.draw) for entry in self._logged if entry.action == "answer"}

    def _entries(self, lines: list[Line], columns: Sequence[str], last_row: int) -> Iterator[Entry]:
        """A record that is gone is logged as the sheet shows it, and its answer holds if it comes back."""
        records, heading = self._records, heading_of(self._records, self._labels)
        rows = np.array([line.row for line in lines if line.row != GONE], int)
        described = iter(records.describe(rows, records.keys, records.draws))
        numbered = (line for line in lines if line.record.row is not None)
        if any(line.row == GONE or line.record.row != self._places[line.row] + 1 for line in numbered):
            # The sheet is of another version of the data, and its random checks were drawn from that version's rows.
            heading = replace(heading, rows=last_row or heading.rows)
        for line in lines:
            record = line.record if line.row == GONE else next(described)
            yield Entry(
                replace(heading, columns=tuple(columns)) if line.row == GONE else heading,
                "answer" if line.is_answered else "show",
                record if line.record.draw is None else replace(record, draw=line.record.draw),
                line.given,
                line.answer if line.is_answered else None,
                why="random" if line.is_check else "suspect",
                replaces=line.replaces,
                notes=line.notes,
            )

    def notes(self) -> list[str]:
        """What the user should know about these answers."""
        notes = list(self._notes)
        if self.n_gone:
            notes.append(
                f"Answers not used, as their record has changed, left or cannot be told from another: {self.n_gone:,}."
            )
        had = {entry.given for entry in (*self._logged, *self._new)}
        if lost := [name for name in self.history.classes if name in had and name not in self._labels.classes]:
            notes.append(
                f"Answers bring back classes that the data no longer has: {listing(lost)}. If one was renamed, "
                "answer those rows again with its new name."
            )
        if disputed := self.history.disagreements:
            shown = "; ".join(
                f"row {self._places[row] + 1} ({spelled(disputed[row])})"
                for row in list(disputed)[:_DISAGREEMENTS_LISTED]
            )
            notes.append(f"Rows on which reviewers disagree: {len(disputed):,}. The later answer holds. See {shown}.")
        return notes

    def advice(self) -> list[str]:
        """Given once: in the round in which the run of corrections becomes telling."""
        told, originals = self.history.told, self.history.originals
        only_corrections = all(answer != originals.get(row, self._labels.texts[row]) for row, answer in told.items())
        before = outputs.last_summary(self._folder).get("verified", 0) if self._folder else 0
        if only_corrections and before < _TELLING_RUN <= len(told):
            return ["Every answer is a correction. Where a label is right, write it again: confirming counts too."]
        return []


def spelled(disagreement: dict[str, str]) -> str:
    return ", ".join(f"{by}: {answer}" for by, answer in disagreement.items())
