"""Read a reviewer's answers back from a sheet, after making sure that it was made from this data."""

import os
import re
from collections import defaultdict
from itertools import compress
from typing import NoReturn

import numpy as np
import pandas as pd

from raoloss.cells.names import name_key
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.labels import MOST_CLASSES
from raoloss.labels.spelling import retyped_key, spelling_key
from raoloss.tables.fingerprint import StoredFingerprints
from raoloss.tables.labels import Labels
from raoloss.tables.reading import open_table
from raoloss.tables.sheet import (
    CORRECTED,
    FINGERPRINT,
    GIVEN,
    OWN_COLUMNS,
    ROW,
    name_in_sheet,
)
from raoloss.tables.spreadsheet import without_guard

# Other programs retype such labels beyond recognition: 1-5 as 5-Jan, true as WAHR, NA as an empty cell.
_RETYPED = re.compile(r"(?i)\d|^(true|false|n/?a|nan|none|null)$")


class Corrections:
    """A review sheet as it comes back: in any order, with rows or columns removed, saved by any program."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        self._cells: dict[str, list[str]] = defaultdict(list)
        wanted = {name_key(name): name for name in (ROW, GIVEN, CORRECTED, FINGERPRINT)}
        with open_table(path, expect=[ROW, GIVEN, CORRECTED]) as table:
            for chunk in table.chunks():
                for name in (name for name in chunk if name_key(name) in wanted):
                    texts = as_text(chunk[name]).fill_null("").to_pylist()
                    self._cells[wanted[name_key(name)]] += (without_guard(text.strip()) for text in texts)
        for name in (ROW, CORRECTED):
            if name not in self._cells:
                raise InputError(f"{self.name}: This is not a review sheet, as it has no column {name!r}.")
        self.data_columns = [without_guard(name) for name in chunk if name not in OWN_COLUMNS]
        self._rows = np.array([self._row_number(text) - 1 for text in self._cells[ROW]])

    @property
    def has_exact_labels(self) -> bool:
        """Whether the sheet shows classes that differ in spelling alone, and so was made with --exact-labels."""
        classes = set(self._cells.get(GIVEN, []))
        return len(set(map(spelling_key, classes))) < len(classes)

    @property
    def _fingerprints(self) -> StoredFingerprints:
        try:
            return StoredFingerprints(self._cells.get(FINGERPRINT, []))
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def _row_number(self, text: str) -> int:
        if not re.fullmatch(r"[1-9]\d{0,9}(\.0*)?", text):
            raise InputError(f"{self.name}: The column {ROW!r} holds {text!r}, which is not a row number.")
        return int(float(text))

    def _refuse(self, row: int, problem: str) -> NoReturn:
        raise InputError(f"{self.name}, row {row + 1}: {problem}")

    def _check_length(self, n_rows: int) -> None:
        if self._rows.max() >= n_rows and GIVEN in self._cells:
            # Format 1 listed a table's footer as a last row with no label.
            kept = (self._rows < n_rows) | np.any([list(map(bool, self._cells[n])) for n in (GIVEN, CORRECTED)], axis=0)
            self._rows = self._rows[kept]
            self._cells = {name: list(compress(cells, kept)) for name, cells in self._cells.items()}
        if self._rows.max(initial=0) >= n_rows:
            self._refuse(self._rows.max(), f"The data has only {n_rows:,} rows, so this sheet belongs to other data.")

    def label_column(self, frame: pd.DataFrame) -> str:
        """The column of `frame` that the sheet is about: one that it does not show, and that has its labels."""
        self._check_length(len(frame))
        taken = set(map(name_key, [*self.data_columns, *map(name_in_sheet, self._fingerprints.ignored(frame))]))
        candidates = [name for name in frame if name_key(name_in_sheet(name)) not in taken] or list(frame)
        given = [retyped_key(text) for text in self._cells.get(GIVEN, [])[:2000]]
        answers = set(map(retyped_key, set(self._cells[CORRECTED]) - {""}))
        agreement = {}
        for name in candidates:
            cells = as_text(frame[name].iloc[self._rows[:2000]]).fill_null("").to_pylist()
            values = as_text(frame[name]).drop_null().unique()[:MOST_CLASSES].to_pylist()
            agreement[name] = (
                sum(retyped_key(cell) == label for cell, label in zip(cells, given, strict=False)),
                answers <= set(map(retyped_key, values)),
            )
        best = [name for name in candidates if agreement[name] == max(agreement.values())]
        if len(best) > 1:
            raise InputError(f"{self.name}: Cannot tell which column of the data it corrects. Name it with --label.")
        return best[0]

    def decisions(self, others: pd.DataFrame, labels: Labels) -> dict[int, str]:
        """The class that the reviewer chose, by row (counted from 0)."""
        self._check_length(len(others))
        self._check_fingerprints(others, str(labels.values.name))
        meanings = self._check_given(labels) if GIVEN in self._cells else {}
        decisions: dict[int, str] = {}
        for row, answer in zip(self._rows.tolist(), self._cells[CORRECTED], strict=True):
            if answer:
                if answer not in meanings:
                    meanings[answer] = set(filter(None, [labels.find(answer)]))
                if not meanings[answer]:
                    self._refuse(row, f"{answer!r} is not a class. {labels.hint(answer)}")
                chosen, *rivals = sorted(meanings[answer])
                if rivals:
                    self._refuse(
                        row,
                        f"{answer!r} may be the class {chosen!r} or {rivals[0]!r}, as a spreadsheet has retyped "
                        "the labels. A sheet made with --xlsx keeps them apart.",
                    )
                if decisions.setdefault(row, chosen) != chosen:
                    self._refuse(row, f"It is listed twice, as {decisions[row]!r} and as {chosen!r}.")
        return decisions

    def _check_fingerprints(self, others: pd.DataFrame, label: str) -> None:
        if FINGERPRINT in self._cells and (misfits := self._fingerprints.misfits(others, self._rows, label)).any():
            self._refuse(
                self._rows[misfits.argmax()],
                "That row of the data has other content, so this sheet belongs to other data. If the data was "
                f"only edited, and its rows kept their order, delete the sheet's column {FINGERPRINT!r}.",
            )

    def _check_given(self, labels: Labels) -> dict[str, set[str]]:
        """Compare the sheet's given labels with the data's. Returns the classes that each spelling stands for."""
        meanings: dict[str, set[str]] = defaultdict(set)
        triples = zip(self._cells[GIVEN], self._cells[CORRECTED], labels.texts[self._rows], strict=True)
        for (given, answer, actual), row in dict(zip(triples, self._rows, strict=True)).items():
            same = retyped_key(given) == retyped_key(actual) or (not actual and labels.options.is_missing(given))
            if not same and answer and labels.find(answer) == actual:
                continue  # this correction is in the data already
            # An empty one may have been a mark of no label.
            retyped = FINGERPRINT in self._cells and (not given or _RETYPED.search(actual)) and not labels.find(given)
            if not same and not retyped:
                self._refuse(
                    row,
                    f"Its {GIVEN} is {given!r}, but the data has {actual!r}. Either this sheet belongs to other "
                    f"data, or an answer was typed there instead of under {CORRECTED}.",
                )
            meanings[given].add(actual)
        return dict(meanings)
