"""What a returned sheet says, and of which records."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raoloss.cells.names import name_key
from raoloss.errors import InputError
from raoloss.labels.spelling import spelling_key
from raoloss.tables.fingerprint import Fingerprint, label_code, labels_by_code
from raoloss.tables.labels import Labels
from raoloss.tables.matching import GONE, Sought, digests_of, locate, mismatch
from raoloss.tables.recoding import check_not_recoded
from raoloss.tables.records import Record, Records, spelled_cells
from raoloss.tables.returned_sheet import ReturnedSheet, may_be_retyped, plain_texts
from raoloss.tables.sheet import CORRECTED, GIVEN, ROW, cannot_tell, name_in_sheet

_WITNESSES = 200  # unanswered lines, which show whether the sheet is of this data and these classes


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
    is_answered: bool
    answer: str | None
    """None is "cannot tell"."""
    came_filled: bool
    """Whether the answer was there when the sheet was written."""
    replaces: bool
    """Whether another answer was."""
    problem: str | None
    """Why `row` is GONE."""
    notes: dict[str, str]


class Corrections:
    """`classes` are the data's and those that reviewers have added.

    `not_notes` names columns that the data has or had. Any other that the sheet has is a reviewer's own.
    """

    def __init__(
        self,
        sheet: ReturnedSheet,
        records: Records,
        labels: Labels,
        classes: Collection[str],
        not_notes: Collection[str],
    ) -> None:
        self._sheet, self._records, self._labels, self._classes = sheet, records, labels, classes
        self._given = sheet.given_labels(labels, classes)
        self._by_code = labels_by_code([*classes, *labels.former_names])
        shown, label = sheet.data_columns(records.frame), str(labels.values.name)
        if records.id_column and not shown:  # in a plain file, `id` stands for the ID, whatever its name
            shown = dict.fromkeys(sheet.data_columns(["id"]), records.id_column)
        strange = [header for header in sheet.others if header not in shown]
        if name_key(label) in map(name_key, strange) and any(sheet.fingerprints):
            raise OtherDataError(f"{sheet.name}: It shows {label!r}, so it corrects another column.")
        taken = {name_key(name_in_sheet(name)) for name in (*not_notes, label)}
        notes = [header for header in strange if name_key(header) not in taken and not sheet.is_filled(header)]
        self._notes = {header: plain_texts(sheet.others[header]) for header in notes}
        self._shown, self._lost = shown, [header for header in strange if header not in notes]
        self.is_by_place = not (shown or any(sheet.fingerprints))
        """Whether the row numbers are all that there is to go by."""
        if self.is_by_place and ROW not in sheet:
            raise InputError(f"{sheet.name}: It needs the column {ROW!r}, or one of the data's, such as its ID.")

    def read(self, answered_rows: Collection[int] = ()) -> list[Line]:
        """`answered_rows` have earlier answers, which `apply` may have put in the place of their labels."""
        sheet = self._sheet
        telling = sheet.answered | np.array([bool(mark and mark.spot_check) for mark in sheet.fingerprints], bool)
        for notes in self._notes.values():
            telling |= np.array([bool(text) for text in notes], bool)
        spread = np.arange(len(sheet)) % (1 + len(sheet) // _WITNESSES) == 0
        found = self._located(np.flatnonzero(telling | spread | ~sheet.has_label_checksum).tolist())
        rows = {line: row for line, (_, row) in found.items() if row != GONE}
        if not rows:
            raise OtherDataError(
                f"{sheet.name}: None of its records is in the data with the cells that it had, so this sheet belongs "
                "to other data. If the rows have moved, it needs its fingerprint column, or an ID."
            )
        for line in (line for line in rows if not sheet.has_label_checksum[line]):
            self._given[line] = self._as_in_data(self._given[line], rows[line])
        self._check_labels({line: row for line, row in rows.items() if row not in answered_rows})
        sheet.check_not_typed_over(self._labels, self._classes)
        self._meanings = sheet.spellings(self._given)
        lines = {line: self._line(line, *found[line]) for line in np.flatnonzero(telling).tolist()}
        self._check_no_rivals(lines)
        return list(lines.values())

    def _check_labels(self, rows: dict[int, int]) -> None:
        """Where a line has no checksum of its given label, only the data shows that the label was typed over."""
        sheet, texts = self._sheet, self._labels.texts
        uncorrected = (line for line in rows if sheet[CORRECTED][line] in ("", sheet[GIVEN][line]))
        check_not_recoded(((self._given[n] or "", texts[rows[n]]) for n in uncorrected), self._labels, sheet.name)
        for line, row in rows.items():
            is_checked = self.is_by_place or not (sheet.answered[line] or sheet.has_label_checksum[line])
            if is_checked and (had := self._had_labels(line)) and texts[row] not in had:
                sheet.refuse(
                    line,
                    f"Its {GIVEN} is {sheet[GIVEN][line]!r}, but the data has {texts[row]!r}. Either the data has "
                    f"changed, or an answer was typed there instead of under {CORRECTED}.",
                )

    def _as_in_data(self, given: str | None, row: int) -> str | None:
        actual = self._labels.texts[row]
        return actual if given is None or may_be_retyped(actual, given, self._labels) else given

    def _located(self, lines: list[int]) -> dict[int, tuple[Record, int]]:
        """Each line's record, and its row. A line without a fingerprint names its record by the cells that it shows."""
        sheet, records = self._sheet, self._records
        rows = dict.fromkeys(lines, GONE)
        if self.is_by_place:
            rows = dict(zip(lines, records.rows_numbered(sheet.rows[line] for line in lines).tolist(), strict=True))
            for line in (line for line in lines if rows[line] == GONE and sheet.answered[line]):
                sheet.refuse(line, "The data has no such row, so this sheet belongs to other data.")
        marks = {line: mark for line in lines if (mark := sheet.fingerprints[line])}
        plain = self._cells([line for line in lines if line not in marks and self._shown], self._shown)
        for columns, cells in (*self._fingerprinted(marks), (list(self._shown.values()), plain)):
            if sought := [Sought(self._record(line, text), self._had_labels(line)) for line, text in cells.items()]:
                rows |= zip(cells, locate(records, self._labels.texts, sought, columns).tolist(), strict=True)
        return {line: (self._record(line, ""), row) for line, row in rows.items()}

    def _record(self, line: int, cells: str) -> Record:
        mark = self._sheet.fingerprints[line]
        return Record(mark.key if mark else "", mark.draw if mark else None, self._sheet.rows[line], cells)

    def _cells(self, lines: list[int], headers: Collection[str]) -> dict[int, str]:
        texts = {header: plain_texts(self._sheet.others[header].iloc[lines]) for header in headers}
        return dict(zip(lines, spelled_cells(pd.DataFrame(texts, index=lines, dtype=object)), strict=True))

    def _fingerprinted(self, marks: dict[int, Fingerprint]) -> Iterator[tuple[list[str], dict[int, str]]]:
        """The cells that give each line's digest, in batches by the columns that they are of.

        A spreadsheet may retype what the sheet shows, so the data's own cells are tried first: all of them, and then
        those without any new column. The sheet's cells serve where the data has lost or renumbered a column.
        """
        records = self._records
        wanted = pd.Series({line: int(mark.content or mark.key, 16) for line, mark in marks.items()}, dtype=np.uint64)
        shown = list(self._shown.values())
        for version in [records, Records(records.frame[shown])] if 0 < len(shown) < len(records.columns) else [records]:
            if len(wanted):
                rows = pd.Series(np.tile(np.arange(records.n_rows), 2), np.r_[version.contents, version.keys])
                rows = wanted.map(rows[~rows.index.duplicated()]).dropna().astype(np.intp)
                in_data = spelled_cells(version.content(rows.to_numpy()))
                yield version.columns, dict(zip(rows.index, in_data, strict=True))
                wanted = wanted.drop(rows.index)
        columns, cells = [*shown, *self._lost], self._cells(list(wanted.index), [*self._shown, *self._lost])
        is_intact = digests_of(list(cells.values()), columns) == wanted.to_numpy()
        yield columns, {line: cells[line] for line in wanted.index[is_intact]}

    def _had_labels(self, line: int) -> list[str]:
        """The label as given, and last the answer, which `apply` may have put in its place."""
        given, answer, mark = self._given[line], self._sheet[CORRECTED][line], self._sheet.fingerprints[line]
        if given is None or self._labels.is_majority:
            return []
        earlier = map(self._by_code.get, (mark.original, mark.answer)) if mark else ()
        return [self._labels.find(name) or name for name in (given, *earlier, answer or given) if name is not None]

    def _line(self, line: int, record: Record, row: int) -> Line:
        mark, typed, given = self._sheet.fingerprints[line], self._sheet[CORRECTED][line], self._given[line] or ""
        problem = mismatch(Sought(record, self._had_labels(line)), row, typed, self._labels)
        answer = self._class_of(line, typed, strict=not problem) if typed else None
        codes = map(label_code, (typed, answer or cannot_tell(list(self._classes))))
        came_filled = bool(mark and mark.answer in codes)
        return Line(
            GONE if problem else row,
            record,
            self._by_code.get(mark.original, given) if mark else given,
            is_check=bool(mark and mark.spot_check),
            is_answered=bool(typed),
            answer=answer,
            came_filled=came_filled,
            replaces=bool(mark and mark.answer and not came_filled),
            problem=problem,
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

    def _check_no_rivals(self, lines: dict[int, Line]) -> None:
        answers: dict[tuple[int, int | None], str | None] = {}
        for line, one in lines.items():
            if one.is_answered and one.row != GONE:
                first = answers.setdefault((one.row, one.record.draw), one.answer)
                if first != one.answer:
                    self._sheet.refuse(line, f"It is listed twice, as {first!r} and as {one.answer!r}.")
