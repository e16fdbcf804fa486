"""A review sheet as it comes back: in any order, with rows or columns removed or added, saved by any program."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd

from raoloss.cells.names import name_key
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.labels import MOST_CLASSES
from raoloss.labels.spelling import retyped_key, spelling_key
from raoloss.tables.file import ReadOptions
from raoloss.tables.fingerprint import Fingerprint, labels_by_code
from raoloss.tables.labels import Labels
from raoloss.tables.reading import read_table
from raoloss.tables.sheet import (
    CORRECTED,
    FINGERPRINT,
    FLAGGED,
    GIVEN,
    OWN_COLUMNS,
    PROBABILITY,
    ROW,
    SPOT_CHECK,
    SUGGESTED,
    name_in_sheet,
)
from raoloss.tables.spreadsheet import without_guard

# Other programs retype such labels beyond recognition: 1-5 as 5-Jan, true as WAHR, NA as an empty cell.
_RETYPED = re.compile(r"(?i)\d|^(true|false|n/?a|nan|none|null)$")
_TRUE = "1 true wahr vrai verdadero verdadeiro vero waar sant sand sann tosi prawda pravda igaz doğru истина"
_FALSE = "0 false falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis yanliş ложь"
TRUTH = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


def may_be_retyped(label: str, cell: str, labels: Labels) -> bool:
    """Whether a program could have made `cell` of `label`. An empty label may have been a mark of no label."""
    if retyped_key(cell) == retyped_key(label) or (not label and labels.options.is_missing(cell)):
        return True
    return bool(not cell or _RETYPED.search(label)) and not labels.find(cell)


class ReturnedSheet:
    """Its cells as text. A line is a place among its rows."""

    def __init__(self, path: str | os.PathLike[str], frame: pd.DataFrame | None = None) -> None:
        """`frame` stands for the file's contents, if those had to be converted."""
        self.name = os.fspath(path)
        self.frame = frame = (
            read_table(path, ReadOptions(plain_table=True), expect=[CORRECTED]) if frame is None else frame
        )
        own = {name_key(name): name for name in OWN_COLUMNS}
        self._own = {own[name_key(name)]: frame[name] for name in frame if name_key(name) in own}
        self.others = frame[[name for name in frame if name_key(name) not in own]].rename(columns=without_guard)
        self._texts: dict[str, list[str]] = {}
        if CORRECTED not in self._own:
            raise InputError(f"{self.name}: This is not a review sheet, as it has no column {CORRECTED!r}.")
        self.rows = [self._row_number(text) for text in self[ROW]]
        try:
            self.fingerprints = [Fingerprint.parse(text) for text in self[FINGERPRINT]]
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def __len__(self) -> int:
        return len(self.others)

    def __contains__(self, name: str) -> bool:
        return name in self._own

    def __getitem__(self, name: str) -> list[str]:
        """One of the sheet's own columns. One that was deleted is empty."""
        if name not in self._texts:
            self._texts[name] = plain_texts(self._own[name]) if name in self else [""] * len(self)
        return self._texts[name]

    def data_columns(self, columns: Iterable[str]) -> dict[str, str]:
        """For each of `others` that shows one of the data's `columns`, that column. A program may respell a header."""
        by_header = {name_in_sheet(name): name for name in columns}
        by_key = {name_key(header): name for header, name in by_header.items()}
        return {name: by_header.get(name, by_key[name_key(name)]) for name in self.others if name_key(name) in by_key}

    @cached_property
    def answered(self) -> np.ndarray:
        """A mask of the lines that have an answer."""
        return np.array([bool(text) for text in self[CORRECTED]], bool)

    @cached_property
    def has_label_checksum(self) -> np.ndarray:
        """A mask of the lines whose fingerprint shows what their given label was."""
        return np.array([bool(mark and mark.given) for mark in self.fingerprints], bool)

    def is_filled(self, header: str) -> bool:
        """Whether a column has cells even where nobody has answered. It is then the data's, and no reviewer's."""
        blank = ~self.answered
        return bool(blank.sum() >= 10 and self.others[header].notna()[blank].mean() > 0.9)

    def refuse(self, line: int, problem: str) -> NoReturn:
        where = f"row {self.rows[line]}" if self.rows[line] else f"line {line + 2}"
        raise InputError(f"{self.name}, {where}: {problem}")

    def _row_number(self, text: str) -> int | None:
        if text and not re.fullmatch(r"[1-9]\d{0,9}(\.0*)?", text):
            raise InputError(f"{self.name}: The column {ROW!r} holds {text!r}, which is not a row number.")
        return int(float(text)) if text else None

    @property
    def has_exact_labels(self) -> bool:
        """Whether the sheet shows classes that differ in spelling alone, and so was made with --exact-labels."""
        classes = set(self[GIVEN])
        return len(set(map(spelling_key, classes))) < len(classes)

    def label_column(self, frame: pd.DataFrame) -> str:
        """The one column of `frame` that the sheet does not show, and that has the most of its labels."""
        shown = set(self.data_columns(frame).values())
        labels = {retyped_key(text) for text in {*self[GIVEN], *self[CORRECTED]} - {"", "?"}}
        fit = {
            name: len(
                labels & set(map(retyped_key, as_text(frame[name]).drop_null().unique()[:MOST_CLASSES].to_pylist()))
            )
            for name in [name for name in frame if name not in shown] or frame
        }
        best, *rivals = (name for name in fit if fit[name] == max(fit.values()))
        if rivals:
            raise InputError(f"{self.name}: Cannot tell which column of the data it corrects. Name it with --label.")
        return best

    def given_labels(self, labels: Labels, classes: Collection[str]) -> list[str | None]:
        """Each line's label when the sheet was written. None if the sheet no longer shows it."""
        by_code = labels_by_code(classes)
        known = {text: labels.find(text) if text else None for text in set(self[GIVEN])}
        known |= {
            text: text for text, name in known.items() if text and not name and not self._is_garbled(text, labels)
        }
        pairs = zip(self.fingerprints, self[GIVEN], strict=True)
        return [by_code.get(mark.given, known[text]) if mark else known[text] for mark, text in pairs]

    def _is_garbled(self, text: str, labels: Labels) -> bool:
        return any(may_be_retyped(name, text, labels) for name in ("", *labels.classes))

    def spellings(self, given: Sequence[str | None]) -> dict[str, set[str]]:
        """The classes that each spelling under given_label stands for."""
        meanings = defaultdict(set)
        for text, label in set(zip(self[GIVEN], given, strict=True)):
            if text and label:
                meanings[text].add(label)
        return dict(meanings)

    def check_not_typed_over(self, labels: Labels, classes: Collection[str]) -> None:
        """An answer in the wrong column would be lost, and its row taken for skipped."""
        by_code = labels_by_code(classes)
        has_words = {
            name: bool(set(map(str.casefold, set(self[name]))) & set(TRUTH) - {"0", "1"})
            for name in (FLAGGED, SPOT_CHECK)
        }
        for line, mark in enumerate(self.fingerprints):
            if self[CORRECTED][line]:
                continue
            written = {GIVEN: by_code.get(mark.given), SUGGESTED: by_code.get(mark.suggested)} if mark else {}
            for name, label in written.items():
                cell = self[name][line]
                if cell and label is not None and cell != label and not may_be_retyped(label, cell, labels):
                    self._refuse_typed_over(line, name)
            for name in (FLAGGED, SPOT_CHECK):
                cell = self[name][line].casefold()
                truth = None if cell.isdigit() and has_words[name] else TRUTH.get(cell)
                if cell and (truth is None or (mark and truth != getattr(mark, name))):
                    self._refuse_typed_over(line, name)
            if self[PROBABILITY][line][:1].isalpha() and labels.find(self[PROBABILITY][line]):
                self._refuse_typed_over(line, PROBABILITY)

    def _refuse_typed_over(self, line: int, name: str) -> NoReturn:
        self.refuse(line, f"Its {name} is {self[name][line]!r}, which was typed over. Answers go under {CORRECTED}.")


def plain_texts(column: pd.Series) -> list[str]:
    return [without_guard(text.strip()) for text in as_text(column).fill_null("").to_pylist()]
