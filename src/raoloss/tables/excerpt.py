"""Some rows of a Parquet file that is too large to hold, as a table of their own."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import TableFile
from raoloss.tables.parquet import ParquetFile
from raoloss.tables.views import Edits


class ParquetExcerpt(ParquetFile):
    """It reads as those rows alone, and a copy of it is a copy of the whole file.

    Args:
        whole: The file.
        places: Where the rows are in it, counted from 0. They are taken once each and in order, if the file has them.
    """

    places: np.ndarray

    def __init__(self, whole: TableFile, places: np.ndarray) -> None:
        super().__init__(whole.path, whole.name, replace(whole.options, plain_table=True), whole.expect)
        self.places = np.unique(places[(places >= 0) & (places < self.n_rows)])

    def _frames(self) -> Iterator[pd.DataFrame]:
        yield from self._kept_frames

    @cached_property
    def _kept_frames(self) -> list[pd.DataFrame]:
        """Finding them takes a pass over the file."""
        frames = []
        for start, batch in self._batches(None, limits.rows_a_part(self._stored.num_columns)):
            first, end = np.searchsorted(self.places, [start, start + len(batch)])
            if first < end:
                frames.append(self._frame(batch.take(self.places[first:end] - start)))
        return frames

    def _write(self, edits: Edits, out: Path) -> None:
        in_file = {name: {int(self.places[row]): cell for row, cell in cells.items()} for name, cells in edits.items()}
        super()._write(in_file, out)

    def _at(self, path: Path) -> Self:
        return type(self)(ParquetFile(path, self.name, self.options, self.expect), self.places)

    def _check_copy(self, copy: Self, but: Collection[str]) -> None:
        """Outside the excerpt, no column may differ."""
        super()._check_copy(copy, but)
        for name in but:
            ours, theirs = (table.column(name).drop(self.places) for table in (self, copy))
            if not ours.equals(theirs):
                raise InputError(f"column {name!r} differs")
