"""What every format of table offers: its rows in chunks, or whole, and a copy with some labels changed."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.cells.names import listing, match_name
from raoloss.cells.notation import needed_settings
from raoloss.cells.numbers import WrittenNumbers
from raoloss.cells.text import as_text, is_nested, matches, narrowed
from raoloss.errors import InputError, naming
from raoloss.tables import limits
from raoloss.tables.exports import as_export
from raoloss.tables.exports.roles import with_roles
from raoloss.tables.expressions import advice_on_naming, expressions_among, with_expressions
from raoloss.tables.labels.wrapped import with_class_names, with_record_as_column
from raoloss.tables.nested import parsed
from raoloss.tables.views import Edits, Export, View

SUFFIXES = {
    "text": (".csv", ".tsv", ".tab", ".txt"),
    "json": (".jsonl", ".ndjson", ".json"),
    "workbook": (".xlsx", ".xlsm"),
    "parquet": (".parquet", ".pq"),
    "archive": (".zip",),
}
UNNAMED = "unnamed column "
_CELLS_A_CHUNK = 500_000
_MOST_ROWS_A_CHUNK = 10_000

_Row = TypeVar("_Row")


@dataclass(frozen=True)
class ReadOptions:
    """What a file may leave open. Each of the first four is detected if it is None.

    Attributes:
        sheet: The name of a workbook's sheet.
        encoding: The encoding of a text file, by Python's name for it.
        delimiter: The character between the fields of a text file, or the word `tab` or `space`.
        header: Whether a row names the columns. If none does, they are named 1, 2, 3 and so on.
        plain_table: Whether to read a labelling tool's export as any other table.
        class_numbers: Whether a label column keeps its numbers, though the file names their classes.
    """

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    plain_table: bool = False
    class_numbers: bool = False


class TableFile(ABC):
    """An open table. Each format is a subclass that reads its records and writes a copy with edits.

    Args:
        path: Where the unpacked content is.
        name: What to call the file in messages.
        options: What the file may leave open.
        expect: Columns that the caller needs. They help to find the header and the sheet. One that is an expression
            becomes a column of that name, in place of the column that it starts from.

    Attributes:
        notes: What the user should know about the reading, once the rows have been read.
        export: After `read`, the roles of the columns if the file is a labelling tool's export. Otherwise None.
        replaced: The columns that expressions have taken the place of, once the rows have been read.
    """

    suffixes: tuple[str, ...]
    damage: ClassVar[tuple[type[Exception], ...]] = ()
    """What this format's library raises for a broken file."""

    points_are_likely = True
    """Whether the format itself suggests decimal points."""

    has_fixed_types = False
    """Whether a column of whole numbers can hold no others."""

    def __init__(self, path: Path, name: str, options: ReadOptions, expect: Sequence[str]) -> None:
        self.path = path
        self.name = name
        self.options = options
        self.expect = expect
        self.notes: list[str] = []
        self.export: Export | None = None
        self.replaced: list[str] = []
        self._labels: tuple[str, ...] = ()
        self._records = pd.DataFrame()
        self._view: View | None = None

    def note(self, text: str) -> None:
        """Tell the user, once, however often the rows are read."""
        if text not in self.notes:
            self.notes.append(text)

    def class_names(self, column: str) -> list[str] | None:
        """The names of the classes whose numbers a column holds, if the file has them and they are to be used."""
        return None

    def decimal_mark(self, frame: pd.DataFrame) -> str | None:
        """A comma if the first of these rows show one, and else a point if the format suggests it."""
        texts = [as_text(column) for _, column in frame.head(1000).select_dtypes(exclude="number").items()]
        cells = pa.concat_arrays([pa.array([], pa.large_string()), *texts])
        needed = needed_settings(WrittenNumbers(cells.filter(matches(cells, r"^.{0,20}\d,\d.{0,20}$"))))
        return "," if needed == {","} else "." if self.points_are_likely else None

    def _check_size(self) -> None:  # noqa: B027  (most formats need not)
        """Refuse a table that is too large to hold, where that shows sooner than by reading it."""

    @abstractmethod
    def _frames(self) -> Iterator[pd.DataFrame]:
        """The data rows, in order, in frames with the same columns."""

    @abstractmethod
    def _write(self, edits: Edits, out: Path) -> None:
        """Write the file to `out`, with these edits of its own records."""

    def chunks(self, *labels: str) -> Iterator[pd.DataFrame]:
        """The file's own records, a few thousand at a time, indexed by their place in the table.

        The columns `labels` have the names of their classes, as in `read`.
        """
        for view in self._selected(self.stored_chunks()):
            with self._naming_the_file():
                yield self._named(view, labels).frame.drop(columns=self.replaced)

    def _selected(self, frames: Iterable[pd.DataFrame]) -> Iterator[View]:
        """Each frame with the expected expressions. It is an error if one finds nothing in a filled column."""
        expressions, advice = None, {}
        for frame in frames:
            if expressions is None:
                expressions = expressions_among(self.expect, frame.columns)
                self.replaced = list(dict.fromkeys(one.column for one in expressions.values()))
                sources = {name: frame[one.column] for name, one in expressions.items()}
                advice = {name: advice_on_naming(cells) for name, cells in sources.items() if any(map(parsed, cells))}
            view = with_expressions(View(frame), expressions)
            advice = {name: text for name, text in advice.items() if view.frame[name].isna().all()}
            yield view
        for name, text in advice.items():
            raise InputError(f"{self.name}: The expression {name!r} finds nothing in any row. {text}".strip())

    def _named(self, view: View, labels: Iterable[str]) -> View:
        for label in filter(None, labels):
            view = with_record_as_column(view, label)
            if (column := match_name(view.frame, label)) and (names := self.class_names(column)):
                view = with_class_names(view, column, names)
        return view

    def stored_chunks(self, to_hold: bool = False) -> Iterator[pd.DataFrame]:
        """Like `chunks`, but with just the file's own columns, as they are stored. `to_hold` limits their number."""
        n_rows = 0
        with self._naming_the_file():
            for frame in self._frames():
                _check_chunk(frame)
                frame.index = pd.RangeIndex(n_rows, n_rows + len(frame))
                n_rows += len(frame)
                limits.check_size(n_rows if to_hold else 0, frame.shape[1])
                yield frame
            if n_rows == 0:
                raise InputError("There is a header, but no rows.")

    def records(self) -> pd.DataFrame:
        """All of the file's own records, with each cell in the type that it is stored in."""
        with self._naming_the_file():
            self._check_size()
        return pd.concat(self.stored_chunks(to_hold=True), ignore_index=True)

    def read(self, label: str | None = None, *more_labels: str) -> pd.DataFrame:
        """The whole table, with each column in the type that all its cells share, if they share one.

        A labelling tool's export gives one row for each answer, and sets `export`. The columns `label` and
        `more_labels` get the names of their classes, if the file has those.
        """
        self._labels, self._records = (label or "", *more_labels), self.records()
        (view,) = self._selected([self._records])
        with self._naming_the_file():
            view = self._named(view if self.options.plain_table else as_export(view, label), self._labels)
        self._view = with_roles(view, view.export, label) if view.export else view
        self.export, whole = self._view.export, self._view.frame
        for note in self._view.notes:
            self.note(note)
        kept = (name for name in whole if not name.startswith(UNNAMED) or whole[name].notna().any())
        return pd.DataFrame({name: narrowed(whole[name]) for name in kept if name not in self.replaced}, copy=False)

    def copy_with(self, column: str, changes: Mapping[int, Any], out: Path) -> None:
        """Write a copy of the file with new cells in `column`, by their rows in the table that `read` gives."""
        self._write(self._last_view().stored_edits({column: changes}), out)

    def copy_adding(self, columns: Mapping[str, Sequence[Any]], out: Path) -> None:
        """Write a copy with these columns added or overwritten. Each has a cell or None for each row of `read`."""
        self._write(self._last_view().stored_edits({name: dict(enumerate(columns[name])) for name in columns}), out)

    def changes_in(self, path: Path, column: str, *others: str) -> dict[int, Any]:
        """The cells of `column` that differ in the copy at `path`, by row. A column that we lack counts as empty.

        It is an error if anything differs outside that column and the `others`.
        """
        view, copy, columns = self._last_view(), self._at(path), (column, *others)
        copy.read(*self._labels)
        ours, theirs = view.frame, copy._last_view().frame
        added = [name for name in columns if name not in ours]
        if self.options.header is False and added:  # they have no names there
            numbers = dict(zip(theirs.columns[-len(added) :], added, strict=True))
            theirs, copy._records = theirs.rename(columns=numbers), copy._records.rename(columns=numbers)
        if len(ours) != len(theirs) or not set(columns) <= set(theirs):
            raise InputError("the rows or the columns differ")
        changes = {name: _changed_cells(ours.get(name, [None] * len(ours)), theirs[name]) for name in columns}
        filled = {name: {row: cell for row, cell in changes[name].items() if cell is not None} for name in columns}
        self._check_copy(copy, but=set(view.stored_edits(filled)))
        return changes[column]

    def _check_copy(self, copy: Self, but: Collection[str]) -> None:
        """Raises unless the copy's records equal ours in all other columns."""
        ours, theirs = (table._records.drop(columns=list(but), errors="ignore") for table in (self, copy))
        if len(ours) != len(theirs) or set(ours) != set(theirs):
            raise InputError("the rows or the columns differ")
        for name in ours:
            if not _are_equal(ours[name], theirs[name]):
                raise InputError(f"column {name!r} differs")

    def _last_view(self) -> View:
        if self._view is None:
            self.read()
        assert self._view is not None
        return self._view

    def _at(self, path: Path) -> Self:
        return type(self)(path, self.name, self.options, self.expect)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            with naming(self.name):
                yield
        except self.damage as error:
            raise InputError(f"{self.name}: The file is damaged or is not a table ({error}).") from error


def _changed_cells(before: Iterable[Any], after: Iterable[Any]) -> dict[int, Any]:
    """The new cells by row. Unlike ==, `repr` tells 1 from True."""
    pairs = ([None if pd.isna(cell) is True else cell for cell in pair] for pair in zip(before, after, strict=True))
    return {row: new for row, (old, new) in enumerate(pairs) if repr(old) != repr(new)}


def _are_equal(ours: pd.Series, theirs: pd.Series) -> bool:
    """pandas cannot compare records that hold arrays, so nested cells are compared as bytes."""
    if not is_nested(ours):
        return ours.equals(theirs)
    return all(pickle.dumps(old) == pickle.dumps(new) for old, new in zip(ours, theirs, strict=True))


def _check_chunk(frame: pd.DataFrame) -> None:
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise InputError(f"More than one column is named {listing(repeated)}. Rename them.")
    for name, column in frame.select_dtypes(exclude="number").items():
        texts = column[[isinstance(cell, str) for cell in column]] if is_nested(column) else column
        longest = pc.max(pc.utf8_length(as_text(texts))).as_py() or 0
        limits.check(longest, limits.CELL_LENGTH, f"characters in a cell of column {name!r}")


def rows_a_chunk(n_columns: int) -> int:
    """How many rows to hold at a time. Raises if there are too many columns."""
    limits.check(n_columns, limits.COLUMNS, "columns")
    return min(_MOST_ROWS_A_CHUNK, max(200, _CELLS_A_CHUNK // max(n_columns, 1)))


def batches(rows: Iterable[_Row], columns: Sized) -> Iterator[list[_Row]]:
    """The rows in lists of `rows_a_chunk`."""
    size, remaining = rows_a_chunk(len(columns)), iter(rows)
    while batch := list(islice(remaining, size)):
        yield batch
