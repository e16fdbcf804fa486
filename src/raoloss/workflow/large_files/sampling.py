"""The rows of a large file that a run holds: a random sample, and those that its answers are about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.cells.text import as_text, computable
from raoloss.errors import InputError
from raoloss.labels import MOST_CLASSES
from raoloss.labels.codes import MISSING
from raoloss.review.evidence_file import read_settings
from raoloss.review.log import AnswerLog
from raoloss.tables import LabelOptions, TableFile, limits
from raoloss.tables.identity.matching import rows_with_cells
from raoloss.tables.identity.records import Records, spelled_cells
from raoloss.tables.labels.kinds import kind_of, read_labels
from raoloss.tables.labels.wrapped import plain_labels
from raoloss.tables.sample import Sample, row_digests, take_rows
from raoloss.tables.sheets.returned_sheet import ReturnedSheet
from raoloss.workflow import outputs
from raoloss.workflow.job import ColumnOptions
from raoloss.workflow.reading.columns import with_defaults

SAMPLE_ROWS, _SAMPLE_CELLS, _SAMPLE_BYTES = 200_000, 50_000_000, 1_000_000_000
_FEWEST_GROUPS = 50
_ROWS_OF_A_RARE_LABEL = 40
_MOST_EQUAL_ROWS = 20  # that are held for one remembered record


class RandomSample(Sample):
    """Labelled rows, drawn by a digest of their group, ID or cells, and the rows that have a rare label or an answer.

    So a group is drawn whole, and the same rows are drawn again once the file has been corrected or sorted.

    Attributes:
        spellings: For each row of the file, a number for its label as it is written, or `MISSING`.
        splits_groups: Whether some rows share their digest with too many others, and were drawn by their position.
    """

    def __init__(
        self, whole: TableFile, columns: ColumnOptions, folder: Path | None, sheets: Sequence[ReturnedSheet]
    ) -> None:
        head = next(whole.chunks(*filter(None, [columns.label])))
        columns = with_defaults(columns, whole, head)
        if columns.annotator or columns.more_labels:
            raise InputError(f"{whole.name} is too large to hold, and annotators' answers cannot be sampled.")
        label, key = str(columns.label), columns.group or columns.id
        drawn_by = [key] if key else sorted(set(head) - {label, *columns.ignore})
        remembered, numbers = _Remembered(folder, sheets, list(head)), dict[str, int]()
        spellings, digests, labels = [], [], None
        if kind_of(head[label], columns.labels) != "class":
            labels = read_labels(head[label], replace(columns.labels, is_test=True))
        for chunk in whole.chunks(label):
            # Numbers and tags have no rare classes to look for, so they only count as there or not.
            cells = chunk[label] if labels is None else pd.Series(np.where(labels.texts_of(chunk[label]), "label", ""))
            spellings.append(_spellings(cells, numbers, columns.labels))
            digests.append(row_digests(chunk[drawn_by]))
            remembered.search(chunk)
        if not numbers:
            raise InputError(f"The label column {label!r} is empty.")
        self.spellings, draws = np.concatenate(spellings), np.concatenate(digests)
        bytes_a_row = head.memory_usage(deep=True).sum() / len(head)
        size = int(min(SAMPLE_ROWS, _SAMPLE_CELLS / head.shape[1], _SAMPLE_BYTES / bytes_a_row))
        in_large_groups = _in_large_groups(draws, size // _FEWEST_GROUPS)  # drawn whole, a few would be all the sample
        draws[in_large_groups] = pd.util.hash_array(in_large_groups + 1)
        self.splits_groups = len(in_large_groups) > 0
        rows = np.union1d(_drawn(draws, self.spellings, size), remembered.positions())
        super().__init__(whole, take_rows(whole, rows))


def _spellings(labels: pd.Series, numbers: dict[str, int], options: LabelOptions) -> np.ndarray:
    """Spellings that are new join `numbers`."""
    texts = as_text(computable(plain_labels(labels))).fill_null("").dictionary_encode()
    codes = [
        numbers.setdefault(text, len(numbers)) if text.strip() and not options.is_missing(text.strip()) else MISSING
        for text in texts.dictionary.to_pylist()
    ]
    limits.check(len(numbers), MOST_CLASSES, f"different labels in {labels.name!r} (for amounts, pass --target number)")
    return np.array(codes, np.int16)[texts.indices.to_numpy()]


def _in_large_groups(digests: np.ndarray, most_rows: int) -> np.ndarray:
    """The positions of the digests that more than `most_rows` rows share."""
    ordered = np.sort(digests)
    common = np.unique(ordered[most_rows:][ordered[most_rows:] == ordered[:-most_rows]])
    return np.flatnonzero(pd.Index(digests).isin(common))


def _drawn(draws: np.ndarray, spellings: np.ndarray, size: int) -> np.ndarray:
    """The positions of about `size` labelled rows with the lowest draws, and of enough rows of each rare label."""
    is_drawn = spellings != MISSING
    if is_drawn.sum() > size:
        is_drawn &= draws < np.partition(draws[is_drawn], size)[size]
    is_rare = np.bincount(spellings[is_drawn], minlength=spellings.max() + 1) < _ROWS_OF_A_RARE_LABEL
    rare = np.flatnonzero(np.append(is_rare, False)[spellings])  # `MISSING` reads the last entry
    rare = rare[np.argsort(draws[rare])]
    is_drawn[pd.Series(rare).groupby(spellings[rare]).head(_ROWS_OF_A_RARE_LABEL).to_numpy()] = True
    return np.flatnonzero(is_drawn)


class _Remembered:
    """Rows that may be those of a folder's log, or of sheets. Which they really are is settled as for any table."""

    def __init__(self, folder: Path | None, sheets: Sequence[ReturnedSheet], columns: list[str]) -> None:
        self._sought: dict[tuple[str, ...], set[tuple[int | None, str]]] = defaultdict(set)
        for names, number, cells in _remembered(folder, sheets, columns):
            self._sought[tuple(names)].add((number, cells))
        self._found: dict[str, set[int]] = defaultdict(set)

    def search(self, chunk: pd.DataFrame) -> None:
        records = Records(chunk)
        for names, sought in self._sought.items():
            alike = rows_with_cells(records, [cells for _, cells in sought], names)
            for (number, cells), rows in zip(sought, alike, strict=True):
                for position in (chunk.index.start + row for row in rows):
                    if position + 1 == number or len(self._found[cells]) < _MOST_EQUAL_ROWS:
                        self._found[cells].add(position)

    def positions(self) -> np.ndarray:
        """Of the rows with a record's cells. Where there are none, as for a sheet without cells, of its row number."""
        sought = set().union(*self._sought.values())
        numbered = [number - 1 for number, cells in sought if number and not self._found.get(cells)]
        return np.array([*numbered, *set().union(*self._found.values())], np.intp)


def _remembered(
    folder: Path | None, sheets: Sequence[ReturnedSheet], columns: list[str]
) -> Iterator[tuple[Sequence[str], int | None, str]]:
    """For each record: the names of its cells, its row number, and the cells' digests."""
    if folder:
        sheets = [*sheets, *map(ReturnedSheet, outputs.edited_sheets(folder, ()))]
        for entry in AnswerLog(folder / outputs.LOG).read():
            yield entry.heading.columns, entry.record.row, entry.record.cells
        if known := read_settings(folder / outputs.EVIDENCE).get("row_sample"):  # by these, the job is known again
            yield from ((known["columns"], None, cells) for cells in known["cells"])
    for sheet in sheets:
        shown = sheet.data_columns(columns)
        lines = sheet.lines_to_log(name for name in sheet.others if name not in shown)
        for line, cells in zip(lines, spelled_cells(sheet.cells(lines, shown)), strict=True):
            yield list(shown.values()), sheet.rows[line], cells
