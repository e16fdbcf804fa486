"""Gather a job's answers: those in a folder's log, and the new ones in sheets, which then join the log."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.audit.findings import Evidence
from raoloss.audit.target import target_from_state
from raoloss.cells.names import listing
from raoloss.errors import InputError
from raoloss.features.matrices import Features
from raoloss.report.wording import listed
from raoloss.review import Review
from raoloss.review.changes import notes_on_team
from raoloss.review.corrections import Corrections, OtherDataError
from raoloss.review.evidence_file import read_rows, read_settings
from raoloss.review.history import History
from raoloss.review.locating import Unmatched, locate_entries
from raoloss.review.log import AnswerLog, Entry, Heading
from raoloss.stored.sheets import upgraded_sheet
from raoloss.tables import Labels
from raoloss.tables.identity.matching import NOT_FOUND
from raoloss.tables.identity.recoding import check_not_recoded
from raoloss.tables.identity.records import Records
from raoloss.tables.sheets.returned_sheet import ReturnedSheet
from raoloss.workflow import outputs


def is_logged(sheet: Path, entries: Iterable[Entry]) -> bool:
    """Whether the sheet is as it was when it was last read."""
    last_of_each = {entry.by: entry.sheet_sha256 for entry in entries}
    return sheet.is_file() and outputs.checksum(sheet) in last_of_each.values()


def with_last_run(labels: Labels, folder: Path) -> Labels:
    """With the run's target, and what 0.3 may have called the classes: by their numbers, or as before a renaming."""
    former = {str(number): name for number, name in enumerate(labels.options.numbered)}
    settings = read_settings(folder / outputs.EVIDENCE)
    former |= settings.get("former_names", {})
    if settings.get("target", {}).get("kind") == labels.kind:
        labels = replace(labels, target=target_from_state(settings["target"]))
    return replace(labels, former_names={old: name for old, name in former.items() if name in labels.classes})


def resumed(
    evidence: Evidence,
    features: Features | None,
    draws: np.ndarray,
    history: History,
    random_share: float | None = None,
) -> Review:
    """A review that has been given the answers of `history`."""
    review = Review(evidence.findings().audit, features, draws, random_share=random_share)
    review.follow(history)
    return review


class GatheredAnswers:
    """Nothing is written until `save`. `all_others` has the ignored columns too."""

    def __init__(self, folder: Path | None, records: Records, labels: Labels, all_others: pd.DataFrame) -> None:
        self._folder, self._records, self._labels, self._all_others = folder, records, labels, all_others
        self._heading = Heading.of(records, labels)
        self._log = AnswerLog(folder / outputs.LOG, self._heading) if folder else None
        self._entries = list(self._log.read()) if self._log else []
        self._n_logged, self._notes, self.history = len(self._entries), list[str](), History(labels)
        rows, self.unmatched, pairs = locate_entries(self._entries, records, labels)
        check_not_recoded(pairs, labels, folder)
        self.history.add(self._entries, rows)

    def add_sheets(self, sheets: Sequence[ReturnedSheet] = (), inputs: Sequence[str] = ()) -> None:
        """The folder's own sheets, unless they are among the job's `inputs`, and then those that the user named."""
        for path in outputs.edited_sheets(self._folder, inputs) if self._folder else ():
            try:
                if not is_logged(path, self._entries):
                    self._add_sheet(ReturnedSheet(path))
            except OtherDataError:
                advice = "If it has answers, run once on the data as it was."
                self._notes.append(f"{path.name} was not used: its records are not in this data. {advice}")
        for sheet in sheets:
            if not is_logged(Path(sheet.name), self._entries):
                self._add_sheet(sheet)
        if self._folder:
            self._check_against_last_run(self._folder)
            for path in outputs.renamed_sheets(self._folder, inputs):
                if not is_logged(path, self._entries):
                    self._notes.append(f"{path.name} was not read. If it has answers, pass it with --corrections.")

    def add_from_data(self, answers: Mapping[int, str], by: str) -> None:
        """Answers that the data itself holds, by row. A row that was answered before keeps what the log says."""
        rows = [row for row in answers if all(one.action == "show" for one in self.history.entries.get(row, ()))]
        described = self._records.describe(rows, self.history.draws(self._records))
        entries = [
            Entry(self._heading, "answer", record, self._labels.texts[row], answers[row], by)
            for row, record in zip(rows, described, strict=True)
        ]
        self._add(entries, rows)

    def save(self) -> None:
        assert self._log is not None, "only a folder has a log"
        if new := self._entries[self._n_logged :]:
            outputs.start_log(self._log.path.parent)
            self._log.append(new)

    def _add(self, entries: list[Entry], rows: list[int]) -> None:
        self._entries += entries
        self.history.add(entries, rows)

    def _add_sheet(self, sheet: ReturnedSheet) -> None:
        records, path, by = self._records, Path(sheet.name), self._name_of(Path(sheet.name))
        had = [column["name"] for column in outputs.last_summary(self._folder or path.parent).get("columns", ())]
        had += [name for heading in {entry.heading for entry in self._entries} for name in heading.columns]
        sheet = upgraded_sheet(sheet, records, self._labels, self._all_others)
        corrections = Corrections(sheet, records, self.history, self._all_others, had)
        lines = list(corrections.read(self._heading, by))
        logged = {(entry.record.key, entry.record.draw) for entry in self._entries if entry.action == "answer"}
        unmatched = [
            Unmatched(entry.record.row, entry.answer, by, problem)
            for entry, _, problem in lines
            if problem and entry.action == "answer" and (entry.record.key, entry.record.draw) not in logged
        ]
        self.unmatched += unmatched
        found = [(entry, row) for entry, row, problem in lines if not problem]
        if not any(entry.action == "answer" or entry.notes for entry, _ in found):
            return
        heading, rows = self._heading, [row for _, row in found]
        if corrections.is_by_place:
            self._check_rows_stayed(path, rows)
        if any(entry.record.row not in (None, records.row_numbers[row]) for entry, row in found):
            # The sheet is of another version of the data, and its random checks were drawn from that version's rows.
            heading = replace(heading, rows=max(filter(None, sheet.rows)))
        # A sheet with unmatched answers is not marked as read, so that they hold if their records come back.
        checksum = outputs.checksum(path) if path.is_file() and not unmatched else None
        entries = []
        for (entry, _), record in zip(found, records.describe(rows, records.draws), strict=True):
            record = record if entry.record.draw is None else replace(record, draw=entry.record.draw)
            entries.append(replace(entry, heading=heading, record=record, sheet_sha256=checksum))
        self._add(entries, rows)

    def _name_of(self, sheet: Path) -> str:
        """One name, from whichever folder the command is run."""
        if self._folder and sheet.resolve().anchor == self._folder.resolve().anchor:
            return os.path.relpath(sheet.resolve(), self._folder.resolve())
        return str(sheet)

    def _check_rows_stayed(self, sheet: Path, rows: list[int]) -> None:
        """Row numbers alone say nothing once the rows have moved. The last run knows whether they have."""
        new = pd.Series(self._records.keys, self._records.frame.index)
        for folder in (folder for folder in (sheet.parent, self._folder) if folder):
            if (folder / outputs.EVIDENCE).exists():
                old = read_rows(folder / outputs.EVIDENCE)["key"]
                known = old.index.intersection(new.index[rows])
                if (old[known] != new[known]).any() and old.isin(new).any():
                    raise InputError(
                        f"{sheet}: It has row numbers alone, and the rows have moved since the run in {folder}. "
                        "Use it with the data as it was, or add the ID column to it."
                    )

    def _check_against_last_run(self, folder: Path) -> None:
        """A few answers cannot show that the classes were recoded, but the rows that nobody answered do."""
        settings = read_settings(folder / outputs.EVIDENCE) if self.history.answers else {}
        if settings and settings["job"]["columns"]["label"] == self._heading.label:
            now = pd.DataFrame({"key": self._records.keys, "now": self._labels.texts}).drop(list(self.history.answers))
            try:
                then = read_rows(folder / outputs.EVIDENCE)
            except InputError:  # it is damaged, and this run is what replaces it
                return
            if not self._records.columns and (then["label"].reindex(now.index) != now["now"]).any():
                raise InputError(f"{folder}: The data has changed, and has no column but the label to find rows by.")
            both = pd.merge(*(side.drop_duplicates("key", keep=False) for side in (then, now)), on="key")
            check_not_recoded(zip(both["label"], both["now"], strict=True), self._labels, folder)

    def notes(self) -> list[str]:
        """What the user should know about these answers."""
        notes = list(self._notes)
        for reason in dict.fromkeys(one.reason for one in self.unmatched):
            some = [one for one in self.unmatched if one.reason == reason]
            rows = sorted(one.row for one in some if one.row)
            note = f"Answers not used ({reason}): {len(some):,}."
            note += f" They were for rows {listed(rows)}." * bool(rows)
            notes.append(note + " If a program has rewritten a column, --ignore it." * (reason == NOT_FOUND))
        had = {entry.given for entry in self._entries}
        if lost := [name for name in self.history.classes if name in had and name not in self._labels.classes]:
            notes.append(f"Answers bring back classes that the data no longer has: {listing(lost)}.")
        return notes + notes_on_team(self.history, self._records.row_numbers)
