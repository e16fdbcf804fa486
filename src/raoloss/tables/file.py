"""What every format of table offers: its rows in chunks, or whole, and a copy with some labels changed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import pandas as pd
import pyarrow.compute as pc

from raoloss.cells.names import listing
from raoloss.cells.text import as_text, narrowed
from raoloss.errors import InputError
from raoloss.tables import limits

UNNAMED = "unnamed column "
_CELLS_A_CHUNK = 500_000
_MOST_ROWS_A_CHUNK = 10_000

_Row = TypeVar("_Row")


@dataclass(frozen=True)
class ReadOptions:
    """What a file may leave open. Each is detected if it is None."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None


class TableFile(ABC):
    """An open table. `notes` tells the user what was left out, once the rows have been read.

    `expect` names columns that the caller needs. They help to find the header and the sheet.
    """

    suffixes: ClassVar[tuple[str, ...]]
    damage: ClassVar[tuple[type[Exception], ...]] = ()
    """What this format's library raises for a broken file."""

    points_are_likely = True
    """Whether the format itself suggests decimal points."""

    def __init__(self, path: Path, name: str, options: ReadOptions, expect: Sequence[str]) -> None:
        self.path = path
        self.name = name
        self.options = options
        self.expect = expect
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        """Tell the user, once, however often the rows are read."""
        if text not in self.notes:
            self.notes.append(text)

    def _check_size(self) -> None:  # noqa: B027  (most formats need not)
        """Refuse a table that is too large to hold, where that shows sooner than by reading it."""

    @abstractmethod
    def _frames(self) -> Iterator[pd.DataFrame]:
        """The data rows, in order, in frames with the same columns."""

    @abstractmethod
    def copy_with(self, column: str, changes: Mapping[int, Any], out: Path) -> None:
        """Write the file to `out`, with new values in `column` at these rows (counted from 0)."""

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The rows a few thousand at a time, indexed by their place in the table."""
        n_rows = 0
        with self._naming_the_file():
            for frame in self._frames():
                _check_chunk(frame)
                frame.index = pd.RangeIndex(n_rows, n_rows + len(frame))
                n_rows += len(frame)
                yield frame
            if n_rows == 0:
                raise InputError("There is a header, but no rows.")

    def read(self) -> pd.DataFrame:
        """The whole table."""
        with self._naming_the_file():
            self._check_size()
        chunks = []
        for chunk in self.chunks():
            with self._naming_the_file():
                limits.check_size(chunk.index.stop, chunk.shape[1])
            chunks.append(chunk)
        whole = pd.concat(chunks, ignore_index=True)
        kept = (name for name in whole if not name.startswith(UNNAMED) or whole[name].notna().any())
        return pd.DataFrame({name: narrowed(whole[name]) for name in kept}, copy=False)

    def changes_in(self, path: Path, column: str) -> dict[int, Any]:
        """The cells of `column` that differ in a copy of this file. Raises if anything else differs."""
        changes: dict[int, Any] = {}
        for ours, theirs in zip_longest(self.chunks(), self._at(path).chunks()):
            if ours is None or theirs is None or len(ours) != len(theirs) or set(ours) != set(theirs):
                raise InputError("the rows or the columns differ")
            for name in ours.columns.drop(column):
                if not ours[name].equals(theirs[name]):
                    raise InputError(f"column {name!r} differs")
            changes |= changed_cells(ours[column].tolist(), theirs[column].tolist(), ours.index.start)
        return changes

    def _at(self, path: Path) -> Self:
        return type(self)(path, self.name, self.options, self.expect)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        except self.damage as error:
            raise InputError(f"{self.name}: The file is damaged or is not a table ({error}).") from error


def changed_cells(before: Sequence[Any], after: Sequence[Any], first_row: int = 0) -> dict[int, Any]:
    """By `repr`, to which 1 is not True, and NaN is NaN."""
    pairs = enumerate(zip(before, after, strict=True), start=first_row)
    return {row: new for row, (old, new) in pairs if repr(old) != repr(new)}


def _check_chunk(frame: pd.DataFrame) -> None:
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise InputError(f"More than one column is named {listing(repeated)}. Rename them.")
    for name, column in frame.select_dtypes(exclude="number").items():
        longest = pc.max(pc.utf8_length(as_text(column))).as_py() or 0
        limits.check(longest, limits.CELL_LENGTH, f"characters in a cell of column {name!r}")


def rows_a_chunk(n_columns: int) -> int:
    limits.check(n_columns, limits.COLUMNS, "columns")
    return min(_MOST_ROWS_A_CHUNK, max(200, _CELLS_A_CHUNK // max(n_columns, 1)))


def batches(rows: Iterable[_Row], columns: Sequence[str]) -> Iterator[list[_Row]]:
    size, remaining = rows_a_chunk(len(columns)), iter(rows)
    while batch := list(islice(remaining, size)):
        yield batch
