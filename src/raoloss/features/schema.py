"""How each column of a table is used. It is inferred once, stored with the model, and applied to new tables."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from raoloss.cells.dates import WrittenDates, from_serial_numbers, to_datetimes, without_zone
from raoloss.cells.names import find_name, listing, name_key
from raoloss.cells.notation import proven_setting, readable, settle
from raoloss.cells.numbers import WrittenNumbers
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.features.kinds import ColumnCells, infer_kind

KINDS = ("number", "category", "date", "text", "image", "ignored")
_SETTINGS_TO_TELL = {",": "with a decimal comma", "dmy": "day first", "mdy": "month first"}


@dataclass(frozen=True)
class Column:
    """One column's use, and the reason for it."""

    name: str
    kind: str
    reason: str
    setting: str | None = None
    """The decimal mark or date order that the column had, if it showed one."""
    unit: str = ""
    """What was written beside its numbers, such as `kg` or `$`."""


@dataclass(frozen=True)
class Schema:
    """The use of every column, with the decimal mark and date order if the user named them."""

    columns: tuple[Column, ...]
    decimal: str | None = None
    date_order: str | None = None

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
        """The used columns of `frame` as float64, datetime64 or strings. Parsing the result again changes nothing."""
        return self.read(frame)[0]

    def read(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
        """Like `parse`. Also gives, by column, the cells that are no number or date and so count as empty."""
        reader = _Reader(self, _cells_by_name(frame))
        read = {column.name: reader.read(column) for column in self.used}
        parsed = pd.DataFrame({name: result.values for name, result in read.items()}, index=frame.index, copy=False)
        return parsed, {name: result.unreadable for name, result in read.items() if result.unreadable}

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "columns": [asdict(column) for column in self.columns]}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Schema":
        return cls(tuple(Column(**column) for column in data["columns"]), data["decimal"], data["date_order"])


def _natural_order(column: Column) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name_key(column.name))]


def infer_schema(
    frame: pd.DataFrame,
    *,
    column_types: Mapping[Any, str] | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Schema:
    """Decide how to use each column of `frame`.

    `column_types` maps names to one of `KINDS`, and overrides what is inferred. `decimal` ("." or ",") and
    `date_order` ("dmy" or "mdy") are needed only where the cells leave them open.

    >>> frame = pd.DataFrame({"price": ["1.234,5", "7,25"], "sold": ["31/01/2024", "01/02/2024"]})
    >>> schema = infer_schema(frame)
    >>> [column.kind for column in schema.columns], schema.parse(frame)["price"].tolist()
    (['number', 'date'], [1234.5, 7.25])
    """
    cells = _cells_by_name(frame)
    chosen = {find_name(cells, name): kind for name, kind in (column_types or {}).items()}
    columns = [
        Column(name, chosen[name], "as asked") if name in chosen else Column(name, *infer_kind(name, cells[name]))
        for name in cells
    ]
    draft = Schema(tuple(columns), decimal, date_order)
    if not draft.used:
        reasons = "; ".join(f"{column.name!r}: {column.reason}" for column in columns[:5]) or "there is none"
        raise InputError(f"No column can be used as a feature ({reasons}).")
    reader = _Reader(draft, cells)
    return replace(draft, columns=tuple(reader.learn_spelling(column) for column in columns))


def _cells_by_name(frame: pd.DataFrame) -> dict[str, ColumnCells]:
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        raise InputError(f"More than one column is named {listing(names[names.duplicated()].unique())}.")
    return {str(name): ColumnCells(column) for name, column in frame.items()}


@dataclass(frozen=True)
class _Read:
    values: Any
    setting: str | None = None
    unreadable: list[str] = field(default_factory=list)


class _Reader:
    """Reads one table by a schema. A column that leaves its spelling open follows the table's other columns."""

    def __init__(self, schema: Schema, cells: Mapping[str, ColumnCells]) -> None:
        self._cells = {
            column.name: cells[column.name if column.name in cells else find_name(cells, column.name)]
            for column in schema.used
        }
        self._asked = {"number": schema.decimal, "date": schema.date_order}
        self._shown = {
            kind: proven_setting(
                filter(None, (self._cells[column.name].written(kind) for column in schema.used if column.kind == kind))
            )
            for kind in self._asked
        }

    def learn_spelling(self, column: Column) -> Column:
        """Add to `column` how its numbers or dates are written."""
        written = self._cells[column.name].written(column.kind) if column.kind in self._asked else None
        if written is None:
            return column
        if isinstance(written, WrittenNumbers):
            column = replace(column, unit=written.usual_unit())
        read = self.read(column)
        remarks = [column.reason]
        if column.unit:
            remarks.append(f"in {column.unit}")
        first, second = written.readings.values()
        if read.setting in _SETTINGS_TO_TELL and not np.array_equal(first, second, equal_nan=True):
            remarks.append(_SETTINGS_TO_TELL[read.setting])
        if read.unreadable:
            remarks.append(f"but for {listing(read.unreadable, most=3)}, taken as empty")
        return replace(column, setting=read.setting, reason=", ".join(remarks))

    def read(self, column: Column) -> _Read:
        cells = self._cells[column.name]
        if column.kind == "number":
            return self._read_numbers(column, cells)
        if column.kind == "date":
            return self._read_dates(column, cells)
        if column.kind == "category":
            keys = np.array([_category_key(text) for text in cells.distinct.to_pylist()], dtype=object)
            return _Read(cells.spread(keys, None))
        texts = cells.texts if column.kind == "text" else as_text(cells.column)
        return _Read(texts.to_numpy(zero_copy_only=False))

    def _read_numbers(self, column: Column, cells: ColumnCells) -> _Read:
        if cells.written("number"):
            setting, values = self._settle(column, cells.numbers)
            foreign = cells.numbers.in_other_units(column.unit or cells.numbers.usual_unit())
            read = _spread(column, cells, np.where(foreign, np.nan, values), setting)
        elif cells.column.dtype.kind == "m":
            read = _Read(cells.column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan))
        else:
            read = _Read(cells.column.to_numpy(np.float64, na_value=np.nan))
        infinite = np.isinf(read.values)
        if infinite.any():
            index = cells.column.index
            row = infinite.argmax() + 1 + (index.start if isinstance(index, pd.RangeIndex) else 0)
            raise InputError(f"Column {column.name!r} has an infinite value in row {row}. Empty that cell or cap it.")
        return read

    def _read_dates(self, column: Column, cells: ColumnCells) -> _Read:
        if not cells.written("date"):
            return _Read(without_zone(cells.column))
        setting, seconds = self._settle(column, cells.dates)
        if (~readable(cells.dates)).sum() > cells.values.null_count:
            serial = from_serial_numbers(np.fmin(*cells.numbers.readings.values()))
            seconds = np.where(np.isnan(seconds), serial, seconds)
        read = _spread(column, cells, seconds, setting)
        return replace(read, values=to_datetimes(read.values))

    def _settle(self, column: Column, written: WrittenNumbers | WrittenDates) -> tuple[str | None, np.ndarray]:
        return settle(column.name, written, self._asked[column.kind], self._shown[column.kind], column.setting)


def _spread(column: Column, cells: ColumnCells, values: np.ndarray, setting: str | None) -> _Read:
    """Go from distinct values to rows. A few unreadable cells count as empty; a column of them is a mistake."""
    unreadable = cells.values.filter(np.isnan(values)).drop_null().to_pylist()
    if len(unreadable) > max(2, int(np.sum(~np.isnan(values)))):
        expected = f"{column.kind}s in {column.unit}" if column.unit else f"{column.kind}s"
        raise InputError(f"Column {column.name!r} should hold {expected}, but holds {listing(unreadable, most=3)}.")
    return _Read(cells.spread(values, np.nan), setting, unreadable)


def _category_key(text: str) -> str:
    """One spelling for a category. A code is the same whether a program saved it as 7, 007 or 7.0."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    key = plain.rstrip(".") or plain
    code = re.fullmatch(r"0*(\d+)(\.0+)?", key)
    return code[1] if code else key
