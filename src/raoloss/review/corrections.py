"""What a returned sheet says, and of which records."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from raoloss.errors import InputError
from raoloss.labels.spelling import spelling_key
from raoloss.review.history import History
from raoloss.review.log import Entry, Heading
from raoloss.tables.identity.matching import GONE, Sought, locate
from raoloss.tables.identity.recoding import check_not_recoded
from raoloss.tables.identity.records import Record, Records, spelled_cells
from raoloss.tables.sheets.fingerprint import label_code
from raoloss.tables.sheets.returned_sheet import ReturnedSheet
from raoloss.tables.sheets.sheet import CORRECTED, GIVEN, ROW, cannot_tell

_LINES_COMPARED = 200  # unanswered lines, which show whether the sheet is of this data and these classes


class OtherDataError(InputError):
    """None of a sheet's records is in the data."""


class Corrections:
    """`all_others` has the data's ignored columns too. A column that the data neither has nor `had` holds notes."""

    def __init__(
        self, sheet: ReturnedSheet, records: Records, history: History, all_others: pd.DataFrame, had: Collection[str]
    ) -> None:
        self._sheet, self._records, self._history, self._all_others = sheet, records, history, all_others
        self._labels, self._classes, label = history.labels, history.classes, str(history.labels.values.name)
        if any(sheet.fingerprints) and label in sheet.data_columns([label, *all_others]).values():
            raise OtherDataError(f"{sheet.name}: It shows {label!r}, so it corrects another column.")
        self._shown = sheet.data_columns(records.frame)
        if records.id_column and not self._shown:  # in a plain file, `id` stands for the ID, whatever its name
            self._shown = dict.fromkeys(sheet.data_columns(["id"]), records.id_column)
        self._of_data = sheet.data_columns([label, *had, *all_others]) | self._shown
        self.is_by_place = not (self._shown or any(sheet.fingerprints))
        if self.is_by_place and ROW not in sheet:
            raise InputError(f"{sheet.name}: It needs the column {ROW!r}, or one of the data's, such as its ID.")
        known = dict.fromkeys(
            ["", *self._labels.texts, *history.told.values(), *self._classes, *self._labels.former_names]
        )
        self._by_code = {label_code(name): name for name in known}
        found = {text: self._labels.find(text) for text in set(sheet[GIVEN]) if text}
        self._given = [  # each line's label when the sheet was written, or None if it is not known
            self._by_code.get(mark.given, text) if mark and mark.given else found.get(text)
            for mark, text in zip(sheet.fingerprints, sheet[GIVEN], strict=True)
        ]

    def read(self, heading: Heading, by: str) -> Iterator[tuple[Entry, int, str | None]]:
        """An entry for each line that adds to the history. Beside it are its row, and why it has none if it is GONE."""
        sheet, texts = self._sheet, self._labels.texts
        note_columns = {name: name for name in sheet.others if name not in self._of_data}
        lines = sheet.lines_to_log(note_columns)
        unchecked = {line for line, mark in enumerate(sheet.fingerprints) if not (mark and mark.given)}
        rows = self._rows(sorted({*lines, *unchecked, *range(0, len(sheet), 1 + len(sheet) // _LINES_COMPARED)}))
        self._check_labels(rows, unchecked)
        sheet.check_not_typed_over(self._labels, self._by_code)
        for line in (line for line in rows if self._given[line] is None):
            self._given[line] = texts[rows[line]]
        self._spellings = defaultdict(set)  # a spreadsheet retypes an answer as it does the labels: 1-5 as 5-Jan
        for text, label in set(zip(sheet[GIVEN], self._given, strict=True)):
            if label in self._classes:
                self._spellings[text].add(label)
        all_notes = sheet.cells(lines, note_columns)
        answers: dict[tuple[int, int | None], str | None] = {}
        for line, cells in zip(lines, all_notes.to_numpy(), strict=True):
            row, notes = rows.get(line, GONE), {name: text for name, text in zip(all_notes, cells, strict=True) if text}
            problem = self._sought(line).mismatch(row, texts)
            entry = self._entry(line, GONE if problem else row, heading, by, notes)
            if sheet[CORRECTED][line] and not problem:
                answer = self._class_of(line)
                if answer != (first := answers.setdefault((row, entry.record.draw), answer)):
                    sheet.refuse(line, f"It is listed twice, as {first!r} and as {answer!r}.")
            if problem or entry.action == "answer" or entry.notes or row not in self._history.entries:
                yield entry, GONE if problem else row, problem

    def _rows(self, lines: list[int]) -> dict[int, int]:
        """Of the lines whose record is found. One without a fingerprint names its record by the cells that it shows."""
        sheet, records, rows = self._sheet, self._records, {}
        if self.is_by_place:
            rows = dict(zip(lines, records.rows_numbered(sheet.rows[line] for line in lines).tolist(), strict=True))
            for line in (line for line in lines if rows[line] == GONE and sheet[CORRECTED][line]):
                sheet.refuse(line, "The data has no such row, so this sheet belongs to other data.")
        plain = sheet.cells([line for line in lines if self._shown and not sheet.fingerprints[line]], self._shown)
        for cells in (*self._fingerprinted(lines), plain):
            if len(cells):
                sought = list(map(self._sought, cells.index, spelled_cells(cells)))
                rows |= zip(cells.index, locate(records, self._labels.texts, sought, list(cells)), strict=True)
        if set(rows.values()) <= {GONE}:
            raise OtherDataError(
                f"{sheet.name}: None of its records is in the data with the cells that it had, so this sheet belongs "
                "to other data or other options. Keep it in its run's folder. If the rows have moved, it needs its "
                "fingerprint column, or an ID."
            )
        # The log has shared out the identical rows that it has answers for, and a second sharing might differ.
        is_shared = np.isin(records.keys, records.keys[list(self._history.answers)])
        is_shared &= pd.Index(records.keys).duplicated(keep=False)
        moved = {line for line, row in rows.items() if sheet.rows[line] != records.row_numbers[row]}
        return {line: row for line, row in rows.items() if row != GONE and not (line in moved and is_shared[row])}

    def _fingerprinted(self, lines: list[int]) -> Iterator[pd.DataFrame]:
        """The cells that give each line's digest, by line. A spreadsheet may retype the sheet's, so they come last."""
        sheet, records = self._sheet, self._records
        marks = {line: mark for line in lines if (mark := sheet.fingerprints[line])}
        wanted = pd.Series({line: int(mark.content or mark.key, 16) for line, mark in marks.items()}, dtype=np.uint64)
        as_shown = Records(self._all_others[list(sheet.data_columns(self._all_others).values())])
        for version in (records, as_shown, Records(sheet.cells(list(marks), self._of_data))):
            if len(wanted):
                rows = pd.Series(np.tile(np.arange(version.n_rows), 2), np.r_[version.contents, version.keys])
                rows = wanted.map(rows[~rows.index.duplicated()]).dropna().astype(np.intp)
                yield version.content(rows.to_numpy()).set_axis(rows.index)
                wanted = wanted.drop(rows.index)

    def _sought(self, line: int, cells: str = "") -> Sought:
        """`apply` may have put the line's answer, or an earlier one, in the place of its label."""
        given, typed, mark = self._given[line], self._sheet[CORRECTED][line], self._sheet.fingerprints[line]
        record = Record(mark.key if mark else "", mark.draw if mark else None, self._sheet.rows[line], cells)
        if given is None or self._labels.is_majority:
            return Sought(record, set())
        earlier = map(self._by_code.get, (mark.original, mark.answer)) if mark else ()
        names = [name for name in (given, *earlier, typed or given) if name is not None]
        return Sought(record, {self._labels.find(name) or name for name in names})

    def _check_labels(self, rows: dict[int, int], unchecked: set[int]) -> None:
        """Where a line has no checksum of its given label, only the data shows that the label was typed over."""
        sheet, texts = self._sheet, self._labels.texts
        rows = {line: row for line, row in rows.items() if row not in self._history.answers}
        uncorrected = (line for line in rows if sheet[CORRECTED][line] in ("", sheet[GIVEN][line]))
        check_not_recoded(((self._given[n] or "", texts[rows[n]]) for n in uncorrected), self._labels, sheet.name)
        for line in sorted(unchecked & rows.keys()):
            if (self.is_by_place or not sheet[CORRECTED][line]) and not self._sought(line).fits(texts[rows[line]]):
                sheet.refuse(
                    line,
                    f"Its {GIVEN} is {sheet[GIVEN][line]!r}, but the data has {texts[rows[line]]!r}. Either the data "
                    f"has changed, or an answer was typed there instead of under {CORRECTED}.",
                )

    def _entry(self, line: int, row: int, heading: Heading, by: str, notes: dict[str, str]) -> Entry:
        """Without what the history knows already, since an old answer that is read again must not undo a later one."""
        history, mark, typed = self._history, self._sheet.fingerprints[line], self._sheet[CORRECTED][line]
        earlier, given = history.entries.get(row, ()), self._given[line] or ""
        known = {note for one in earlier for note in one.notes.items()} | history.notes_on(row).items()
        given = self._by_code.get(mark.original, given) if mark else given
        entry = Entry(heading, "show", self._sought(line).record, given, by=by, notes=dict(notes.items() - known))
        entry = replace(entry, why="random" if mark and mark.spot_check else "suspect")
        if not typed:
            return entry
        answer = typed if row == GONE else self._class_of(line)
        came_filled = bool(mark and mark.answer in map(label_code, (typed, answer or cannot_tell(self._classes))))
        answers = [one for one in earlier if one.action == "answer"]
        own = [history.class_of(one.answer) for one in answers if one.by == by]
        settles = bool(mark and row in history.disputed and mark.answer == label_code(history.spelled(row)))
        if not settles and (own[-1] == answer if own else came_filled and answers):
            return entry
        shown = mark.answer if mark and mark.answer and not came_filled else None
        seen = [
            vote.id
            for vote in history.votes.get(row, ())
            if settles or vote.by == by or shown in (label_code(vote.answer), label_code(history.class_of(vote.answer)))
        ]
        return replace(entry, action="answer", answer=answer, seen=seen)

    def _class_of(self, line: int) -> str | None:
        """None is "cannot tell"."""
        typed, mark = self._sheet[CORRECTED][line], self._sheet.fingerprints[line]
        is_as_written = mark and label_code(typed) in (mark.given, mark.suggested, mark.answer)
        if is_as_written and not self._spellings[typed] and self._labels.find(typed) == typed:
            return typed  # the sheet's own 1.375, even where the data writes thousands so
        if not self._spellings[typed]:
            try:
                self._spellings[typed].add(self._labels.read(typed, self._classes, may_add=False))
            except InputError as error:
                if spelling_key(typed) not in ("?", "cannot tell"):
                    self._sheet.refuse(line, str(error))
        names = sorted(self._spellings[typed])
        if len(names) > 1:
            problem = (
                f"{typed!r} may be the class {names[0]!r} or {names[1]!r}, as a spreadsheet has retyped the labels."
            )
            self._sheet.refuse(line, f"{problem} A sheet made with --xlsx keeps them apart.")
        return names[0] if names else None
