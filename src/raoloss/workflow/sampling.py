"""The rows of a large file that a run holds: a random sample, and those that its answers are about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.cells.text import as_text, computable
from raoloss.errors import InputError
from raoloss.labels import MOST_CLASSES
from raoloss.labels.codes import MISSING
from raoloss.review.evidence_file import read_settings
from raoloss.review.log import AnswerLog, Heading
from raoloss.tables import LabelOptions, find_column, limits
from raoloss.tables.file import TableFile
from raoloss.tables.label_cells import plain_labels
from raoloss.tables.matching import rows_with_cells
from raoloss.tables.records import Record, Records, spelled_cells
from raoloss.tables.returned_sheet import ReturnedSheet
from raoloss.tables.sample import Sample, row_digests, take_rows
from raoloss.workflow import outputs
from raoloss.workflow.column_defaults import with_defaults
from raoloss.workflow.job import ColumnOptions

SAMPLE_ROWS, _SAMPLE_CELLS, _SAMPLE_BYTES = 200_000, 50_000_000, 1_000_000_000
_MOST_HELD_OUT = 20_000
_FEWEST_GROUPS = 50
_ROWS_OF_A_RARE_LABEL = 40
_MOST_EQUAL_ROWS = 20  # that are held for one remembered record


class RandomSample(Sample):
    """Labelled rows, drawn by a digest of their group, ID or cells.

    So a group is drawn whole, and the same rows are drawn again once the file has been corrected or sorted.

    Attributes:
        spellings: For each row of the file, a number for its label as it is written, or `MISSING`.
        n_drawn: How many of the rows were drawn. The others have a rare label or an answer.
        held_out: Further rows drawn at random, if the file has any that the sample lacks.
        splits_groups: Whether some rows share their group, ID or cells with too many others to be drawn with them.
    """

    def __init__(
        self, whole: TableFile, columns: ColumnOptions, folder: Path | None, sheets: Sequence[ReturnedSheet]
    ) -> None:
        head = next(whole.chunks())
        columns = with_defaults(columns, whole, head)
        if columns.annotator or columns.more_labels:
            raise InputError(f"{whole.name} is too large to hold, and annotators' answers cannot be sampled.")
        label, keys = find_column(head, str(columns.label)), _key_columns(head, columns)
        remembered, numbers = _Remembered(folder, sheets, list(head)), dict[str, int]()
        spellings, digests = [], []
        for chunk in whole.chunks(label):
            spellings.append(_spellings(chunk[label], numbers, columns.labels))
            digests.append([row_digests(chunk[names]) for names in keys])
            remembered.search(chunk)
        if not numbers:
            raise InputError(f"The label column {label!r} is empty.")
        self.spellings = np.concatenate(spellings)
        size = _sample_size(head)
        draws, self.splits_groups = _draws(np.hstack(digests), size // _FEWEST_GROUPS)
        del digests
        drawn, held_out = _lowest(draws, self.spellings != MISSING, size)
        own = np.unique(np.r_[drawn, _of_rare_labels(self.spellings, drawn, draws), remembered.positions()])
        rows = take_rows(whole, np.union1d(own, held_out))
        super().__init__(whole, rows[rows.index.isin(own)])
        others = rows[~rows.index.isin(own)]
        self.n_drawn, self.held_out = len(drawn), Sample(whole, others) if len(others) else None


def _key_columns(head: pd.DataFrame, columns: ColumnOptions) -> list[list[str]]:
    """The sets of columns by which to draw, the most binding first."""
    named = [[find_column(head, name)] for name in (columns.group, columns.id) if name]
    unused = {find_column(head, name) for name in (str(columns.label), *columns.ignore)}
    return named if columns.id else [*named, sorted(set(head) - unused)]


def _spellings(labels: pd.Series, numbers: dict[str, int], options: LabelOptions) -> np.ndarray:
    """Spellings that are new join `numbers`."""
    texts = as_text(computable(plain_labels(labels))).fill_null("").dictionary_encode()
    codes = [
        numbers.setdefault(text, len(numbers)) if text.strip() and not options.is_missing(text.strip()) else MISSING
        for text in texts.dictionary.to_pylist()
    ]
    limits.check(len(numbers), MOST_CLASSES, f"different labels in {labels.name!r}")
    return np.array(codes, np.int16)[texts.indices.to_numpy()]


def _sample_size(head: pd.DataFrame) -> int:
    bytes_a_row = head.memory_usage(deep=True).sum() / len(head)
    return int(min(SAMPLE_ROWS, _SAMPLE_CELLS / head.shape[1], _SAMPLE_BYTES / bytes_a_row))


def _draws(keys: np.ndarray, most_rows: int) -> tuple[np.ndarray, bool]:
    """Each row's first key that at most `most_rows` share, or else a digest of its position. And whether any lacks one.

    Drawn whole, a few large groups would be all of the sample.
    """
    draws, is_crowded = pd.util.hash_array(np.arange(keys.shape[1]) + 1), np.zeros(0, bool)
    for key in keys[::-1]:
        ordered = np.sort(key)
        is_crowded = pd.Index(key).isin(np.unique(ordered[most_rows:][ordered[most_rows:] == ordered[:-most_rows]]))
        np.copyto(draws, key, where=~is_crowded)
    return draws, bool(is_crowded.any())


def _lowest(draws: np.ndarray, labelled: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of about `size` labelled rows with the lowest draws, and of the next few, to be held out."""
    ranks = [size, size + min(size, _MOST_HELD_OUT)]
    if labelled.sum() <= ranks[1]:
        return np.flatnonzero(labelled), np.zeros(0, np.intp)
    first, second = np.partition(draws[labelled], ranks)[ranks]
    return np.flatnonzero(labelled & (draws < first)), np.flatnonzero(labelled & (first <= draws) & (draws < second))


def _of_rare_labels(spellings: np.ndarray, drawn: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Enough rows of each label that the `drawn` rows have too few of."""
    is_rare = np.bincount(spellings[drawn], minlength=spellings.max() + 1) < _ROWS_OF_A_RARE_LABEL
    rows = np.flatnonzero(np.append(is_rare, False)[spellings])  # `MISSING` reads the last entry
    rows = rows[np.argsort(draws[rows])]
    return pd.Series(rows).groupby(spellings[rows]).head(_ROWS_OF_A_RARE_LABEL).to_numpy()


class _Remembered:
    """Rows that may be those of a folder's log, or of sheets. Which they really are is settled as for any table."""

    def __init__(self, folder: Path | None, sheets: Sequence[ReturnedSheet], columns: list[str]) -> None:
        edited = map(ReturnedSheet, outputs.edited_sheets(folder, ())) if folder else ()
        self._sought = [
            *(_in_folder(folder) if folder else ()),
            *(_in_sheet(one, columns) for one in (*sheets, *edited)),
        ]
        self._found: dict[str, set[int]] = defaultdict(set)

    def search(self, chunk: pd.DataFrame) -> None:
        records = Records(chunk)
        for numbers, cells, columns in self._sought:
            for number, record, rows in zip(numbers, cells, rows_with_cells(records, cells, columns), strict=True):
                for position in (chunk.index.start + row for row in rows):
                    if position + 1 == number or len(self._found[record]) < _MOST_EQUAL_ROWS:
                        self._found[record].add(position)

    def positions(self) -> np.ndarray:
        """Of the rows with a record's cells. Where there are none, as for a sheet without cells, of its row number."""
        pairs = (pair for numbers, cells, _ in self._sought for pair in zip(numbers, cells, strict=True))
        numbered = [number - 1 for number, record in pairs if number and not self._found.get(record)]
        return np.array([*numbered, *set().union(*self._found.values())], np.intp)


_Sought = tuple[Sequence[int | None], Sequence[str], Sequence[str]]
"""The row numbers of some records, the digests of their cells, and the names of those cells."""


def _in_folder(folder: Path) -> Iterator[_Sought]:
    by_heading: dict[Heading, set[Record]] = defaultdict(set)
    for entry in AnswerLog(folder / outputs.LOG).read():
        by_heading[entry.heading].add(entry.record)
    for heading, records in by_heading.items():
        yield [record.row for record in records], [record.cells for record in records], heading.columns
    if known := read_settings(folder / outputs.EVIDENCE).get("row_sample"):  # by these, the job is known again
        yield [None] * len(known["cells"]), known["cells"], known["columns"]


def _in_sheet(sheet: ReturnedSheet, columns: Sequence[str]) -> _Sought:
    shown = sheet.data_columns(columns)
    lines = sheet.lines_to_log(name for name in sheet.others if name not in shown)
    return [sheet.rows[line] for line in lines], spelled_cells(sheet.cells(lines, shown)), list(shown.values())
