"""What a returned sheet says, and of which records."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from raoloss.cells.names import name_key
from raoloss.errors import InputError
from raoloss.labels.spelling import retyped_key, spelling_key
from raoloss.tables.fingerprint import label_code, labels_by_code
from raoloss.tables.first_sheet import first_spot_checks, rows_by_checksum
from raoloss.tables.labels import Labels
from raoloss.tables.matching import GONE, locate
from raoloss.tables.records import DRAWS, Record, Records, spelled_cells
from raoloss.tables.returned_sheet import ReturnedSheet, may_be_retyped, plain_texts
from raoloss.tables.sheet import CORRECTED, FINGERPRINT, GIVEN, ROW, cannot_tell, name_in_sheet


class OtherDataError(InputError):
    """None of a sheet's records is in the data."""


@dataclass(frozen=True)
class Line:
    """A line with an answer, a note or a spot check."""

    row: int
    """In today's data, or GONE."""
    record: Record
    given: str
    is_check: bool
    is_answered: bool = False
    answer: str | None = None
    """None is "cannot tell"."""
    came_filled: bool = False
    """Whether the answer was there when the sheet was written."""
    replaces: bool = False
    """Whether another answer was."""
    notes: dict[str, str] = field(default_factory=dict)


class Corrections:
    """`classes` are the data's and those that reviewers have added.

    `not_notes` names columns that the data has or had. Any other that the sheet has is a reviewer's own.
    A sheet `is_outdated` if later rounds may have changed the data's labels.
    """

    def __init__(
        self,
        sheet: ReturnedSheet,
        records: Records,
        labels: Labels,
        all_others: pd.DataFrame,
        classes: Collection[str],
        not_notes: Collection[str] = (),
        is_outdated: bool = False,
    ) -> None:
        self._sheet, self._records, self._labels, self._classes = sheet, records, labels, classes
        self._given, self._by_code = sheet.given_labels(labels, classes), labels_by_code(classes)
        columns = sheet.data_columns(records.frame)
        if records.id_column and not columns:  # in a plain file, `id` stands for the ID, whatever its name
            columns, not_notes = dict.fromkeys(sheet.data_columns(["id"]), records.id_column), [*not_notes, "id"]
        strange = (name_key(header) for header in sheet.others if header not in records.frame)
        if name_key(labels.values.name) in strange and any(sheet.fingerprints):
            raise OtherDataError(f"{sheet.name}: It shows {labels.values.name!r}, so it corrects another column.")
        self._notes = self._own_columns({*all_others, *not_notes, str(labels.values.name)})
        has_paths = records.is_image_folder and any(sheet.fingerprints)  # another image may have that path by now
        self._shown = {
            column: sheet.others[header]
            for header, column in columns.items()
            if sheet.others[header].notna().any() and not has_paths
        }
        self.columns = list(self._shown)
        self._by_checksum = rows_by_checksum(sheet, all_others)
        self.is_by_place = not (self._shown or any(sheet.fingerprints) or (self._by_checksum != GONE).any())
        """Whether the row numbers are all that there is to go by."""
        if self.is_by_place and ROW not in sheet:
            raise InputError(f"{sheet.name}: It needs the column {ROW!r}, or one of the data's, such as its ID.")
        if not is_outdated:
            self._check_places()
        self.lines = self._read()

    def _own_columns(self, data_columns: Collection[str]) -> dict[str, list[str]]:
        """A column that is filled even where nobody has answered is one that the data has lost."""
        taken, blank = {name_key(name_in_sheet(name)) for name in data_columns}, ~self._sheet.answered
        return {
            str(name): plain_texts(cells)
            for name, cells in self._sheet.others.items()
            if name_key(name) not in taken and not (blank.sum() >= 10 and cells.notna()[blank].mean() > 0.9)
        }

    def _read(self) -> list[Line]:
        sheet = self._sheet
        telling = sheet.answered | sheet.spot_checks
        for texts in self._notes.values():
            telling |= np.array([bool(text) for text in texts])
        beyond = np.array([(row or 0) > self._records.n_rows for row in sheet.rows]) & self.is_by_place
        if (beyond & sheet.answered).any():
            problem = f"The data has only {self._records.n_rows:,} rows, so this sheet belongs to other data."
            sheet.refuse(int(np.argmax(beyond & sheet.answered)), problem)
        lines = np.flatnonzero((telling | sheet.witnesses) & ~beyond).tolist()
        sought = dict(zip(lines, self._remembered(lines), strict=True))
        rows = self._rows(sought)
        sheet.check_not_typed_over(self._labels, self._classes)
        pairs = zip(self._given, rows, sheet.fingerprints, strict=True)
        given = [old if row == GONE or mark else self._as_in_data(old, row) for old, row, mark in pairs]
        self._meanings = sheet.spellings(given)

        first_draws = self._first_draws(rows)
        found = [
            self._line(line, int(rows[line]), sought[line], given[line] or "", first_draws.get(rows[line]))
            for line in lines
            if telling[line]
        ]
        self._check_no_rivals(found, [line for line in lines if telling[line]])
        return found + [
            Line(row, Record("", first_draws[row], None, ""), self._labels.texts[row], is_check=True)
            for row in sorted(first_draws.keys() - {line.row for line in found})
        ]

    def _first_draws(self, rows: np.ndarray) -> dict[int, int]:
        """A draw for each spot check of a sheet of format 1. It is negative, so that they lead the random order."""
        if any(self._sheet.fingerprints):
            return {}
        drawn = np.unique(first_spot_checks(self._sheet, rows, self._labels)).tolist()
        return dict(zip(drawn, np.random.RandomState(0).randint(-DRAWS, 0, len(drawn), np.int64).tolist(), strict=True))

    def _as_in_data(self, given: str | None, row: int) -> str:
        actual = self._labels.texts[row]
        return actual if given is None or given == actual or may_be_retyped(actual, given, self._labels) else given

    def _remembered(self, lines: list[int]) -> list[Record]:
        """The record that each line shows. If its fingerprint still finds it, its cells are the data's own."""
        shown = {name: plain_texts(cells.iloc[lines]) for name, cells in self._shown.items()}
        cells = spelled_cells(pd.DataFrame(shown, index=lines, dtype=object))
        marks = [self._sheet.fingerprints[line] for line in lines]
        if places := {int(mark.content, 16): place for place, mark in enumerate(marks) if mark and mark.content}:
            intact = np.flatnonzero(np.isin(self._records.contents, np.array(list(places), np.uint64)))
            for row, text in zip(intact, spelled_cells(self._records.frame[self.columns].iloc[intact]), strict=True):
                cells[places[int(self._records.contents[row])]] = text
        return [
            Record(mark.key if mark else "", mark.draw if mark else None, self._sheet.rows[line], text)
            for line, mark, text in zip(lines, marks, cells, strict=True)
        ]

    def _rows(self, sought: dict[int, Record]) -> np.ndarray:
        """Each line's row, for the `sought` lines and those that a checksum has found."""
        sheet, texts, rows = self._sheet, self._labels.texts, self._by_checksum.copy()
        lines = [line for line in sought if rows[line] == GONE]
        if lines and (self._shown or self.is_by_place or any(sheet.fingerprints)):
            had = [self._had_labels(line) for line in lines]
            rows[lines] = locate(self._records, texts, [sought[line] for line in lines], had, self.columns, None)
        if (rows == GONE).all():
            raise OtherDataError(
                f"{sheet.name}: None of its records is in the data with the label that it had, so this sheet belongs "
                "to other data. If the rows have moved, it needs its fingerprint column, or an ID."
            )
        for line in np.flatnonzero(self._by_checksum != GONE).tolist():
            if (had_labels := self._had_labels(line)) and texts[rows[line]] not in had_labels:
                rows[line] = GONE
        return rows

    def _check_places(self) -> None:
        """Without fingerprints of format 2, only the data shows that a given label was typed over."""
        sheet, texts = self._sheet, self._labels.texts
        placed = {line: row for line, row in enumerate(self._records.rows_numbered(sheet.rows).tolist()) if row != GONE}
        odd = [
            line
            for line, row in placed.items()
            if not (sheet.answered[line] or sheet.fingerprints[line])
            and self._as_in_data(self._given[line], row) != texts[row]
        ]
        if not odd or len(odd) > len(placed) / 2 or (self.is_by_place and len(odd) > len(placed) / 10):
            return
        in_data = spelled_cells(self._records.frame[self.columns].iloc[[placed[line] for line in odd]])
        for line, record, cells in zip(odd, self._remembered(odd), in_data, strict=True):
            if self._by_checksum[line] == placed[line] or (record.cells == cells and not sheet[FINGERPRINT][line]):
                sheet.refuse(
                    line,
                    f"Its {GIVEN} is {sheet[GIVEN][line]!r}, but the data has {texts[placed[line]]!r}. Either the data "
                    f"has changed, or an answer was typed there instead of under {CORRECTED}.",
                )

    def _had_labels(self, line: int) -> list[str]:
        """The label as given, and last the answer, which `apply` may have put in its place."""
        given, answer, mark = self._given[line], self._sheet[CORRECTED][line], self._sheet.fingerprints[line]
        if given is None or self._labels.is_majority:
            return []
        earlier = (
            map(self._by_code.get, (mark.original, mark.answer)) if mark else self._alike.get(retyped_key(given), ())
        )
        return [name for name in (given, *earlier, self._labels.find(answer) or answer or given) if name is not None]

    @cached_property
    def _alike(self) -> dict[str, set[str]]:
        """The classes that a spreadsheet would make one."""
        alike: dict[str, set[str]] = {}
        for name in self._classes:
            alike.setdefault(retyped_key(name), set()).add(name)
        return alike

    def _line(self, line: int, row: int, record: Record, given: str, first_draw: int | None) -> Line:
        mark, typed = self._sheet.fingerprints[line], self._sheet[CORRECTED][line]
        answer = self._class_of(line, typed, strict=row != GONE) if typed else None
        code = label_code(answer or cannot_tell(list(self._classes))) if typed else ""
        return Line(
            row,
            record if first_draw is None else replace(record, draw=first_draw),
            self._by_code.get(mark.original, given) if mark else given,
            is_check=mark.spot_check if mark else first_draw is not None,
            is_answered=bool(typed),
            answer=answer,
            came_filled=bool(mark and mark.answer == code),
            replaces=bool(mark and mark.answer and mark.answer != code),
            notes={name: texts[line] for name, texts in self._notes.items() if texts[line]},
        )

    def _class_of(self, line: int, typed: str, strict: bool) -> str | None:
        if typed not in self._meanings:
            added = (name for name in self._classes if spelling_key(name) == spelling_key(typed))
            self._meanings[typed] = set(filter(None, [self._labels.find(typed) or next(added, None)]))
        if not self._meanings[typed]:
            if spelling_key(typed) in ("?", "cannot tell"):
                return None
            if not strict:
                return typed
            self._sheet.refuse(line, f"{typed!r} is not a class. {self._labels.hint(typed)}")
        chosen, *rivals = sorted(self._meanings[typed])
        if rivals:
            self._sheet.refuse(
                line,
                f"{typed!r} may be the class {chosen!r} or {rivals[0]!r}, as a spreadsheet has retyped "
                "the labels. A sheet made with --xlsx keeps them apart.",
            )
        return chosen

    def _check_no_rivals(self, found: list[Line], lines: list[int]) -> None:
        answers: dict[int, str | None] = {}
        for line, one in zip(lines, found, strict=True):
            if one.is_answered and one.row != GONE and answers.setdefault(one.row, one.answer) != one.answer:
                self._sheet.refuse(line, f"It is listed twice, as {answers[one.row]!r} and as {one.answer!r}.")
