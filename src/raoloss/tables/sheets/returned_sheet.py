"""A review sheet as it comes back: in any order, with rows or columns removed or added, saved by any program."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NoReturn

import numpy as np
import pandas as pd
from pandas.api.types import is_number

from raoloss.cells.names import find_name, name_key
from raoloss.cells.text import as_text
from raoloss.errors import InputError, naming
from raoloss.labels import MOST_CLASSES
from raoloss.labels.spelling import retyped_key
from raoloss.tables.file import ReadOptions
from raoloss.tables.labels.column import Labels
from raoloss.tables.reading import read_table
from raoloss.tables.sheets import sheet
from raoloss.tables.sheets.fingerprint import Fingerprint
from raoloss.tables.sheets.sheet import CORRECTED, FLAGGED, GIVEN, LIKELY, PROBABILITY, ROW, SPOT_CHECK, SUGGESTED
from raoloss.tables.spreadsheet import without_guard

_MOST_TYPED_OVER = 0.05  # of the lines
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class ReturnedSheet:
    """Its cells as text. A line is a place among its rows. `frame` stands for the file, if that had to be converted."""

    def __init__(self, path: str | os.PathLike[str], frame: pd.DataFrame | None = None) -> None:
        if frame is None:
            frame = read_table(path, ReadOptions(plain_table=True), expect=[CORRECTED])
        self.name, self.frame = os.fspath(path), frame
        own = {name_key(name): name for name in sheet.OWN_COLUMNS}
        self._own = {own[name_key(name)]: _texts(frame[name]) for name in frame if name_key(name) in own}
        self.others = frame[[name for name in frame if name_key(name) not in own]].rename(columns=without_guard)
        self._empty = [""] * len(frame)
        with naming(self.name):
            if CORRECTED not in self:
                raise InputError(f"This is not a review sheet, as it has no column {CORRECTED!r}.")
            self.rows = list(map(_row_number, self[ROW]))
            self.fingerprints = list(map(Fingerprint.parse, self[sheet.FINGERPRINT]))
        # Typed, 1.234 may mean 1234. As a number cell, or pasted from the likely value, it cannot: a 0 shows that.
        answers, cells = self[CORRECTED], frame[find_name(frame, CORRECTED)]
        for line, text in enumerate(answers):
            if _MAY_BE_THOUSANDS.fullmatch(text) and (is_number(cells.iloc[line]) or text == self[LIKELY][line]):
                answers[line] += "0"

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return name in self._own

    def __getitem__(self, name: str) -> list[str]:
        """One of the sheet's own columns. One that was deleted is empty."""
        return self._own.get(name, self._empty)

    def data_columns(self, columns: Iterable[str]) -> dict[str, str]:
        """For each of `others` that shows one of the data's `columns`, that column. A program may respell a header."""
        by_header = {sheet.name_in_sheet(name): name for name in columns}
        by_key = {name_key(header): name for header, name in by_header.items()}
        return {name: by_header.get(name, by_key[name_key(name)]) for name in self.others if name_key(name) in by_key}

    def cells(self, lines: list[int], columns: Mapping[str, str]) -> pd.DataFrame:
        """Some of `others`, under the names that `columns` gives their headers."""
        texts = {name: _texts(self.others[header].iloc[lines]) for header, name in columns.items()}
        return pd.DataFrame(texts, lines, dtype=object)

    def lines_to_log(self, notes: Iterable[str]) -> list[int]:
        """Those with an answer, a spot check, or a cell in one of the columns of `notes`."""
        has_note = self.others[list(notes)].notna().any(axis=1)
        is_check = [bool(mark and mark.spot_check) for mark in self.fingerprints]
        return np.flatnonzero(np.any([list(map(bool, self[CORRECTED])), is_check, has_note], axis=0)).tolist()

    def refuse(self, line: int, problem: str) -> NoReturn:
        where = f"row {self.rows[line]}" if self.rows[line] else f"line {line + 2}"
        raise InputError(f"{self.name}, {where}: {problem}")

    def label_column(self, frame: pd.DataFrame) -> str:
        """The one column of `frame` that the sheet does not show, and that has the most of its labels."""
        shown, n_shared = set(self.data_columns(frame).values()), {}
        labels = set(map(retyped_key, {*self[GIVEN], *self[CORRECTED]} - {"", "?"}))
        for name in [name for name in frame if name not in shown] or frame:
            values = as_text(frame[name]).drop_null().unique()[:MOST_CLASSES].to_pylist()
            n_shared[name] = len(labels.intersection(map(retyped_key, values)))
        best, *rivals = (name for name in n_shared if n_shared[name] == max(n_shared.values()))
        if rivals:
            raise InputError(f"{self.name}: Cannot tell which column of the data it corrects. Name it with --label.")
        return best

    def check_not_typed_over(self, labels: Labels, by_code: Mapping[str, str]) -> None:
        """An answer in the wrong column would be lost. A program that retypes a value does so on every line."""
        marks = {line: mark for line, mark in enumerate(self.fingerprints) if mark}
        written: dict[str, list[str | None]] = {
            GIVEN: [by_code.get(mark.given) for mark in marks.values()],
            SUGGESTED: [by_code.get(mark.suggested) for mark in marks.values()],
            FLAGGED: [str(mark.flagged) for mark in marks.values()],
            SPOT_CHECK: [str(mark.spot_check) for mark in marks.values()],
            PROBABILITY: ["a number"] * len(marks),
        }
        for name, values in written.items():
            cells = list(map(self[name].__getitem__, marks))
            n_written, n_read = Counter(values), Counter(zip(values, cells, strict=True))
            differing = {pair for pair in n_read if pair[0] not in (None, pair[1])}
            is_retyped = sum(map(n_read.__getitem__, differing)) > _MOST_TYPED_OVER * len(marks)
            for line, value, cell in zip(marks, values, cells, strict=True):
                if (value, cell) not in differing or (name == PROBABILITY and not cell[:1].isalpha()):
                    continue
                # Many numbers occur only once, so only the column as a whole can show that a program retyped them.
                is_alone = (
                    n_written[value] == 1 and not is_retyped and not labels.agrees(str(value), labels.find(cell) or "")
                )
                is_odd = is_alone or 2 * n_read[value, cell] <= n_written[value]
                if is_odd and not self[CORRECTED][line] and labels.find(cell):
                    self.refuse(line, f"Its {name} is {cell!r}, which was typed over. Answers go under {CORRECTED}.")


def _row_number(text: str) -> int | None:
    if text and not re.fullmatch(r"[1-9]\d{0,9}(\.0*)?", text):
        raise InputError(f"The column {ROW!r} holds {text!r}, which is not a row number.")
    return int(float(text)) if text else None


def _texts(column: pd.Series) -> list[str]:
    return [without_guard(text.strip()) for text in as_text(column).fill_null("").to_pylist()]
