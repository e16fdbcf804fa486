"""Some rows of a file that is too large to hold, as a table of their own."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from raoloss.errors import InputError
from raoloss.tables.file import TableFile
from raoloss.tables.identity.records import cell_digests, combined
from raoloss.tables.views import Edits


class Sample(TableFile):
    """It reads as those rows alone, and a copy of it is a copy of the whole file.

    Args:
        whole: The file, in any format.
        rows: Some of its records, as `take_rows` gives them.
    """

    def __init__(self, whole: TableFile, rows: pd.DataFrame) -> None:
        super().__init__(whole.path, whole.name, replace(whole.options, plain_table=True), whole.expect)
        self.whole, self.rows = whole, rows
        self.suffixes, self.points_are_likely, self.notes = whole.suffixes, whole.points_are_likely, whole.notes
        self.has_fixed_types = whole.has_fixed_types

    def class_names(self, column: str) -> list[str] | None:
        return self.whole.class_names(column)

    def _frames(self) -> Iterator[pd.DataFrame]:
        yield self.rows.reset_index(drop=True)

    def _write(self, edits: Edits, out: Path) -> None:
        in_file = {name: {int(self.rows.index[row]): cells[row] for row in cells} for name, cells in edits.items()}
        self.whole._write(in_file, out)

    def _at(self, path: Path) -> "Sample":
        copy = self.whole._at(path)
        return Sample(copy, take_rows(copy, self.rows.index.to_numpy()))

    def _check_copy(self, copy: Self, but: Collection[str]) -> None:
        """Outside the sample, no cell may differ."""
        super()._check_copy(copy, but)
        if not np.array_equal(self._digests_of_others(), copy._digests_of_others()):
            raise InputError("rows that nobody answered differ")

    def _digests_of_others(self) -> np.ndarray:
        return np.delete(np.concatenate([row_digests(chunk) for chunk in self.whole.stored_chunks()]), self.rows.index)


def take_rows(table: TableFile, positions: np.ndarray) -> pd.DataFrame:
    """Read some records of a table, holding only one chunk of the others at a time.

    Args:
        table: The file.
        positions: Where the records are in it, counted from 0, distinct and in ascending order.

    Returns:
        Those that the file has, indexed by their positions.
    """
    taken = []
    for chunk in table.stored_chunks():
        first, end = np.searchsorted(positions, [chunk.index.start, chunk.index.stop])
        taken.append(chunk.loc[positions[first:end]])
    return pd.concat(taken)


def row_digests(frame: pd.DataFrame) -> np.ndarray:
    """64 bits for each row. Numbers are not spelled out, which is quick, but ties the digests to the file's format."""
    columns = (
        pd.util.hash_pandas_object(cells, index=False).to_numpy()
        if cells.dtype.kind in "biufM"
        else cell_digests(cells)
        for _, cells in frame.items()
    )
    return combined(columns, len(frame))
