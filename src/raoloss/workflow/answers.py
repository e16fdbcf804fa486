"""Gather a job's answers: those in a folder's log, and the new ones in sheets, which then join the log."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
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
from raoloss.review.evidence_file import read_keys
from raoloss.review.history import History, Unmatched, locate_entries
from raoloss.review.log import AnswerLog, Entry, Heading
from raoloss.stored.sheets import upgraded_sheet
from raoloss.tables import Labels
from raoloss.tables.corrections import Corrections, Line, OtherDataError
from raoloss.tables.matching import CHANGED, GONE
from raoloss.tables.recoding import check_not_recoded
from raoloss.tables.records import Records, parsed_cells
from raoloss.tables.returned_sheet import ReturnedSheet
from raoloss.workflow import outputs

_TELLING_RUN = 10  # corrections without one confirmation
_DISAGREEMENTS_LISTED, _ROWS_LISTED = 3, 50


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
    """Nothing is written until `save`. `all_others` has the ignored columns too."""

    def __init__(self, folder: Path | None, records: Records, labels: Labels, all_others: pd.DataFrame) -> None:
        self._folder, self._records, self._labels, self._all_others = folder, records, labels, all_others
        self._heading = heading_of(records, labels)
        self._log = AnswerLog(folder / outputs.LOG, self._heading) if folder else None
        self._logged = list(self._log.read()) if self._log else []
        self._new: list[Entry] = []
        self._notes: list[str] = []
        found = locate_entries(self._logged, records, labels)
        check_not_recoded(found.labels, labels, folder)
        self.unmatched = found.unmatched
        self.history = History(labels)
        self.history.add(self._logged, found.rows)

    def add_edited_sheets(self, but: Sequence[str]) -> None:
        """The folder's own sheets, which nobody need name."""
        if self._folder is None:
            return
        for path in outputs.edited_sheets(self._folder, but):
            try:
                if not is_logged(path, [*self._logged, *self._new]):
                    self.add_sheet(ReturnedSheet(path))
            except OtherDataError:
                self._notes.append(f"{path.name} was kept, but not used: its records are not in this data.")
        for path in outputs.renamed_sheets(self._folder, but):
            if not is_logged(path, self._logged):
                self._notes.append(f"{path.name} was not read. If it has answers, pass it with --corrections.")

    def add_sheet(self, sheet: ReturnedSheet) -> None:
        path, by = Path(sheet.name), self._name_of(Path(sheet.name))
        if is_logged(path, [*self._logged, *self._new]):
            return
        last = outputs.last_summary(self._folder or path.parent)
        had_columns = [*self._all_others, *(column["name"] for column in last.get("columns", ()))]
        had_columns += [name for heading in {entry.heading for entry in self._logged} for name in heading.columns]
        sheet = upgraded_sheet(sheet, self._records, self._labels, self._all_others)
        corrections = Corrections(sheet, self._records, self._labels, self.history.classes, had_columns)
        lines = corrections.read(self.history.answers)
        if corrections.is_by_place:
            self._check_rows_stayed(sheet, [line.row for line in lines if line.is_answered])
        logged = {(entry.record.key, entry.record.draw) for entry in self._logged if entry.action == "answer"}
        unmatched = [
            Unmatched(line.record.row, line.answer, by, line.problem)
            for line in lines
            if line.problem and line.is_answered and (line.record.key, line.record.draw) not in logged
        ]
        self.unmatched += unmatched
        news = [new for line in lines if line.row != GONE and (new := self._news(line, by))]
        if any(line.is_answered or line.notes for line in news):
            # A sheet with unmatched answers is not marked as read, so that they hold if their records come back.
            checksum = outputs.checksum(path) if path.is_file() and not unmatched else None
            self._add_lines(news, by, checksum, max(filter(None, sheet.rows), default=0))

    def add_from_data(self, answers: Mapping[int, str], by: str) -> None:
        """Answers that the data itself holds, by row. A row that was answered before keeps what the log says."""
        rows = [row for row in answers if all(one.action == "show" for one in self.history.entries.get(row, ()))]
        described = self._records.describe(np.array(rows, np.intp), self.history.draws(self._records))
        entries = [
            Entry(self._heading, "answer", record, self._labels.texts[row], answers[row], by)
            for row, record in zip(rows, described, strict=True)
        ]
        self._new += entries
        self.history.add(entries, rows)

    def save(self) -> None:
        assert self._log is not None, "only a folder has a log"
        if self._new:
            outputs.start_log(self._log.path.parent)
        self._log.append(self._new)

    def _name_of(self, sheet: Path) -> str:
        """One name, from whichever folder the command is run."""
        if self._folder and sheet.resolve().anchor == self._folder.resolve().anchor:
            return os.path.relpath(sheet.resolve(), self._folder.resolve())
        return str(sheet)

    def _check_rows_stayed(self, sheet: ReturnedSheet, rows: list[int]) -> None:
        """Row numbers alone say nothing once the rows have moved. The last run knows whether they have."""
        for folder in filter(None, (Path(sheet.name).parent, self._folder)):
            if (folder / outputs.EVIDENCE).exists():
                old = read_keys(folder / outputs.EVIDENCE)
                new = pd.Series(self._records.keys, self._records.frame.index)
                known = old.index.intersection(new.index[[row for row in rows if row != GONE]])
                if (old[known] != new[known]).any() and old.isin(new).any():
                    raise InputError(
                        f"{sheet.name}: It has row numbers alone, and the rows have moved since the run in {folder}. "
                        "Use it with the data as it was, or add the ID column to it."
                    )

    def _news(self, line: Line, by: str) -> Line | None:
        """What the line adds to the log. An old answer that is read again must not undo a later one."""
        earlier = self.history.entries.get(line.row, [])
        if not earlier:
            return line
        answers = [entry for entry in earlier if entry.action == "answer"]
        own = [self.history.class_of(entry.answer) for entry in answers if entry.by == by]
        is_new = line.is_answered and (own[-1] != line.answer if own else not (line.came_filled and answers))
        known = {note for entry in earlier for note in entry.notes.items()} | self.history.notes_on(line.row).items()
        notes = dict(line.notes.items() - known)
        return replace(line, is_answered=is_new, notes=notes) if is_new or notes else None

    def _add_lines(self, lines: list[Line], by: str, checksum: str | None, last_row: int) -> None:
        records, heading, rows = self._records, self._heading, [line.row for line in lines]
        if any(line.record.row not in (None, records.row_numbers[line.row]) for line in lines):
            # The sheet is of another version of the data, and its random checks were drawn from that version's rows.
            heading = replace(heading, rows=last_row)
        entries = [
            Entry(
                heading,
                "answer" if line.is_answered else "show",
                record if line.record.draw is None else replace(record, draw=line.record.draw),
                line.given,
                line.answer if line.is_answered else None,
                by,
                why="random" if line.is_check else "suspect",
                replaces=line.replaces,
                notes=line.notes,
                sheet_sha256=checksum,
            )
            for line, record in zip(lines, records.describe(np.array(rows), records.draws), strict=True)
        ]
        self._new += entries
        self.history.add(entries, rows)

    def notes(self) -> list[str]:
        """What the user should know about these answers."""
        notes = [*self._notes, *self._notes_on_unmatched()]
        had = {entry.given for entry in (*self._logged, *self._new)}
        if lost := [name for name in self.history.classes if name in had and name not in self._labels.classes]:
            notes.append(
                f"Answers bring back classes that the data no longer has: {listing(lost)}. If one was renamed, "
                "answer those rows again with its new name."
            )
        if disputed := self.history.disagreements:
            shown = "; ".join(
                f"row {self._records.row_numbers[row]} ({spelled(disputed[row])})"
                for row in list(disputed)[:_DISAGREEMENTS_LISTED]
            )
            notes.append(f"Rows on which reviewers disagree: {len(disputed):,}. The later answer holds. See {shown}.")
        return notes

    def _notes_on_unmatched(self) -> Iterator[str]:
        for reason in dict.fromkeys(one.reason for one in self.unmatched):
            some = [one for one in self.unmatched if one.reason == reason]
            rows = sorted(one.row for one in some if one.row)
            listed = ", ".join(map(str, rows[:_ROWS_LISTED])) + ", …" * (len(rows) > _ROWS_LISTED)
            yield f"Answers not used ({reason}): {len(some):,}." + f" They were for rows {listed}." * bool(rows)
        names = self._rewritten_columns() if any(one.reason == CHANGED for one in self.unmatched) else []
        if 0 < 2 * len(names) < len(self._records.columns):
            yield f"If only {listing(names)} changed, --ignore keeps a column from being compared."

    def _rewritten_columns(self) -> list[str]:
        """Those that have lost most of the cells that the log remembers."""
        records, columns = self._records, self._logged[-1].heading.columns if self._logged else ()
        cells = [entry.record.cells for entry in self._logged if entry.heading.columns == columns]
        return [
            name
            for old, digests in zip(columns, parsed_cells(cells, len(columns)).T, strict=True)
            if (name := records.find(old)) and np.isin(digests, records.digests(name)).mean() < 0.5
        ]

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
