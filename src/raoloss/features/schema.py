"""How each column of a table is used. It is inferred once, stored with the model, and applied to new tables."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pandas as pd

from raoloss.cells.dates import WrittenDates
from raoloss.cells.names import find_name, listing, name_key
from raoloss.cells.numbers import WrittenNumbers
from raoloss.errors import InputError
from raoloss.features.column_reader import ColumnReader, Notations, Notes, find_notations
from raoloss.features.kinds import Column, ColumnCells, infer_kind

KINDS = ("number", "category", "date", "text", "image", "vector", "ignored")


@dataclass(frozen=True)
class Schema:
    """The use of every column, with the decimal mark and date order if the user named them."""

    columns: tuple[Column, ...]
    decimal: str | None = None
    date_order: str | None = None
    notes: tuple[str, ...] = field(default=(), compare=False)
    """What was done about odd cells of the table that it was inferred from. They quote cells, so no file holds them."""

    def __post_init__(self) -> None:
        for option, value, allowed in (
            ("decimal mark", self.decimal, WrittenNumbers.settings),
            ("date order", self.date_order, WrittenDates.settings),
        ):
            if value is not None and value not in allowed:
                raise InputError(f"The {option} must be {listing(allowed, 'or')}, not {value!r}.")
        for column in self.columns:
            if column.kind not in KINDS:
                raise InputError(f"Column {column.name!r} cannot be {column.kind!r}. Choose {listing(KINDS, 'or')}.")

    @property
    def used(self) -> tuple[Column, ...]:
        """In the order of their names, so that the order of a table's columns does not change a model."""
        return tuple(sorted((column for column in self.columns if column.kind != "ignored"), key=_natural_order))

    def parse(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Read a table's cells as the values that this schema says they are.

        Args:
            frame: A table with the used columns, in any order. Parsing an earlier result again changes nothing.

        Returns:
            The used columns, as float64, datetime64, strings or `PackedVector`s.

        Raises:
            InputError: If a column is missing, or does not hold its kind of value.
        """
        return self.read(frame)[0]

    def read(self, frame: pd.DataFrame, notations: Notations | None = None) -> tuple[pd.DataFrame, Notes]:
        """Like `parse`, with notes on odd cells. For one chunk of a table, pass the `notations` of them all."""
        reader = self._reader(self._used_cells(frame), notations)
        values = {column.name: reader.read(column) for column in self.used}
        return pd.DataFrame(values, index=frame.index, copy=False), reader.notes

    def notations(self, chunks: Iterable[pd.DataFrame]) -> Notations:
        """What a whole table shows of how its numbers and dates are written."""
        return find_notations(self.used, map(self._used_cells, chunks))

    def _reader(self, cells: Mapping[str, ColumnCells], notations: Notations | None) -> ColumnReader:
        return ColumnReader(self.used, cells, self.decimal, self.date_order, notations)

    def _used_cells(self, frame: pd.DataFrame) -> dict[str, ColumnCells]:
        cells = _cells_by_name(frame)
        names = (column.name for column in self.used)
        return {name: cells[name if name in cells else find_name(cells, name)] for name in names}

    def to_json(self) -> dict[str, Any]:
        """The schema as the model file holds it."""
        stored = {"decimal": self.decimal, "date_order": self.date_order}
        return {"columns": [asdict(column) for column in self.columns], **stored}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Schema":
        """The reverse of `to_json`."""
        return cls(tuple(Column(**column) for column in data["columns"]), data["decimal"], data["date_order"])


def _natural_order(column: Column) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name_key(column.name))]


class NoFeaturesError(InputError):
    """Every column is an ID, is constant or empty, or is ignored."""


def infer_schema(
    frame: pd.DataFrame,
    *,
    column_types: Mapping[Any, str] | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Schema:
    """Decide how to use each column of a table.

    Args:
        frame: The table, without its label.
        column_types: One of `KINDS` for any column, by name. It overrides what is inferred.
        decimal: "." or ",". It is needed only where the cells leave the decimal mark open.
        date_order: "dmy" or "mdy". It is needed only where the cells leave the order open.

    Returns:
        Each column's use, with the reason for it.

    Raises:
        InputError: If no column can be a feature, or a column's notation is ambiguous.

    >>> frame = pd.DataFrame({"price": ["1.234,5", "7,25"], "sold": ["31/01/2024", "01/02/2024"]})
    >>> schema = infer_schema(frame)
    >>> [column.kind for column in schema.columns], schema.parse(frame)["price"].tolist()
    (['number', 'date'], [1234.5, 7.25])
    """
    cells = _cells_by_name(frame)
    chosen = {find_name(cells, name): kind for name, kind in (column_types or {}).items()}
    columns = [
        Column(name, chosen[name], "as asked") if name in chosen else Column(name, *infer_kind(cells[name]))
        for name in cells
    ]
    columns = [_with_width(column, cells[column.name]) if column.kind == "vector" else column for column in columns]
    draft = Schema(tuple(columns), decimal, date_order)
    if not draft.used:
        reasons = "; ".join(f"{column.name!r}: {column.reason}" for column in columns[:5]) or "there is none"
        raise NoFeaturesError(f"No column can be used as a feature ({reasons}).")
    reader = ColumnReader(draft.used, cells, decimal, date_order)
    learnt = tuple(reader.learn_notation(column) for column in columns)
    return replace(draft, columns=learnt, notes=tuple(reader.notes.values()))


def _with_width(column: Column, cells: ColumnCells) -> Column:
    if not cells.vector_width:
        raise InputError(f"Column {column.name!r} cannot be a vector: it does not hold lists of numbers.")
    return replace(column, width=cells.vector_width)


def _cells_by_name(frame: pd.DataFrame) -> dict[str, ColumnCells]:
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        raise InputError(f"More than one column is named {listing(names[names.duplicated()].unique())}.")
    return {str(name): ColumnCells(column) for name, column in frame.items()}
