"""Read a table's cells as the values that a schema says they are."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from raoloss.cells.dates import from_serial_numbers, to_datetimes, without_zone
from raoloss.cells.names import listing
from raoloss.cells.notation import Written, needed_settings, proven_setting, readable, settle
from raoloss.cells.text import as_text, matches
from raoloss.cells.units import PERCENT, Units, are_percentage_points
from raoloss.cells.vectors import packed_vectors
from raoloss.errors import InputError
from raoloss.features.kinds import Column, ColumnCells, is_numeric
from raoloss.labels.spelling import retyped_key

Notes = dict[tuple[str, str], str]
"""By column and topic, so that a long table gets each note once."""

_SETTINGS_TO_TELL = {",": "with a decimal comma", "dmy": "day first", "mdy": "month first"}


@dataclass
class Notation:
    """What a column's cells show of how they are written."""

    settings: set[str] = field(default_factory=set)
    """The decimal marks or date orders that some cell needs."""
    unit: str = ""


Notations = Mapping[str, Notation]


def find_notations(used: Sequence[Column], chunks: Iterable[Mapping[str, ColumnCells]]) -> Notations:
    columns = [column for column in used if column.kind in ("number", "date")]
    notations = {column.name: Notation() for column in columns}
    for chunk in chunks:
        for column in columns:
            notation, cells = notations[column.name], chunk[column.name]
            if column.kind == "number" and _shows_nothing_new(cells, notation):
                continue
            if written := cells.written(column.kind):
                notation.settings |= needed_settings(written)
                if column.kind == "number" and not notation.unit:
                    notation.unit = cells.units.usual()
    return notations


def _shows_nothing_new(cells: ColumnCells, notation: Notation) -> bool:
    """Plain numbers need no parsing here, once the point is known for the decimal mark."""
    telling = r"[^-\d.]|\..*\." if "." in notation.settings else r"[^-\d]"
    return is_numeric(cells.column) or not matches(as_text(cells.column), telling).any()


class ColumnReader:
    """Reads one table. A column that leaves its notation open follows the table's other columns."""

    def __init__(
        self,
        used: Sequence[Column],
        cells: Mapping[str, ColumnCells],
        decimal: str | None,
        date_order: str | None,
        notations: Notations | None = None,
    ) -> None:
        self._cells = cells
        self._notations = notations or find_notations(used, [cells])
        self._asked = {"number": decimal, "date": date_order}
        needed: dict[str, set[str]] = {"number": set(), "date": set()}
        for column in used:
            if column.kind in needed:
                needed[column.kind] |= self._notations[column.name].settings
        self._shown = {kind: proven_setting(settings) for kind, settings in needed.items()}
        self._settings: dict[str, str | None] = {}
        self.notes: Notes = {}

    def learn_notation(self, column: Column) -> Column:
        """Add to `column` how its numbers or dates are written. That goes into the model file, and quotes no cell."""
        if column.kind not in self._asked:
            return column
        column = replace(column, unit=self._notations[column.name].unit)
        values, setting = self.read(column), self._settings.get(column.name)
        remarks = [column.reason, *([f"in {column.unit}"] if column.unit else [])]
        if setting in _SETTINGS_TO_TELL and (written := self._cells[column.name].written(column.kind)):
            first, second = written.readings.values()
            remarks += [] if np.array_equal(first, second, equal_nan=True) else [_SETTINGS_TO_TELL[setting]]
        if (column.name, "unreadable") in self.notes:
            remarks.append("but for some cells, taken as empty")
        magnitude = float(f"{min(_largest(values), 1e300):.0e}") if column.kind == "number" else 0.0
        return replace(column, setting=setting, magnitude=magnitude, reason=", ".join(remarks))

    def read(self, column: Column) -> Any:
        cells = self._cells[column.name]
        if column.kind == "number":
            return self._read_numbers(column, cells)
        if column.kind == "date":
            return self._read_dates(column, cells)
        if column.kind == "vector":
            return packed_vectors(cells.column, column.width)
        if column.kind == "category":
            keys = pd.Series(np.array([self._category(text) for text in cells.distinct.to_pylist()], dtype=object))
            return keys.array.take(cells.spread(np.arange(len(keys)), -1), allow_fill=True)
        texts = cells.texts if column.kind == "text" else as_text(cells.column)
        return texts.to_numpy(zero_copy_only=False)

    def _category(self, text: str) -> str:
        return retyped_key(text)

    def _read_numbers(self, column: Column, cells: ColumnCells) -> np.ndarray:
        is_percentage = np.zeros(len(cells.column), bool)
        if cells.written("number"):
            units = cells.units
            values = self._spread(column, cells, self._in_unit(column, cells, units))
            is_percentage = cells.spread(units.names == PERCENT, False)
        elif cells.column.dtype.kind == "m":
            values = cells.column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
        else:
            values = cells.column.to_numpy(np.float64, na_value=np.nan)
        if (infinite := np.isinf(values)).any():
            index = cells.column.index
            row = infinite.argmax() + 1 + (index.start if isinstance(index, pd.RangeIndex) else 0)
            raise InputError(f"Column {column.name!r} has an infinite value in row {row}. Empty that cell or cap it.")
        return self._on_one_scale(column, values, is_percentage)

    def _in_unit(self, column: Column, cells: ColumnCells, units: Units) -> np.ndarray:
        """The number that each distinct text stands for, and NaN where it is in a unit that is not the column's."""
        unit = column.unit or self._notations[column.name].unit
        values = np.where(units.other_than(unit), np.nan, units.scaled(self._settle(column, cells.numbers)))
        known = ~np.isnan(values)
        if (multiplied := known & (units.powers > 0)).any():
            first = int(multiplied.argmax())
            self._note(column, "multiplied", f"{cells.values[first].as_py()!r} was read as {values[first]:,.12g}")
        if unit not in ("", PERCENT) and (not column.unit or (known & (units.names == "")).any()):
            self._note(column, "unit", f"numbers with {unit!r} and without it were taken to be in one unit")
        return values

    def _on_one_scale(self, column: Column, values: np.ndarray, is_percentage: np.ndarray) -> np.ndarray:
        """45% is 0.45. Where people leave out the sign, 45 is the same percentage, and not 4500%."""
        is_bare, fraction = ~is_percentage & ~np.isnan(values), _largest(values[is_percentage])
        if column.unit == PERCENT and is_bare.any():
            if are_percentage_points(np.quantile(np.abs(values[is_bare]), 0.75), max(fraction, column.magnitude)):
                self._note(column, "percent", "numbers without a % sign were read as percentages, 45 as 45%")
                return np.where(is_bare, values / 100, values)
        elif not column.unit and is_percentage.any() and are_percentage_points(column.magnitude, fraction):
            self._note(column, "percent", "45% was read as 45, since the training data had such numbers with no sign")
            return np.where(is_percentage, values * 100, values)
        return values

    def _read_dates(self, column: Column, cells: ColumnCells) -> np.ndarray:
        if not cells.written("date"):
            return without_zone(cells.column)
        seconds = self._settle(column, cells.dates)
        if (~readable(cells.dates)).sum() > cells.values.null_count:
            serial = from_serial_numbers(np.fmin(*cells.numbers.readings.values()))
            seconds = np.where(np.isnan(seconds), serial, seconds)
        return to_datetimes(self._spread(column, cells, seconds))

    def _settle(self, column: Column, written: Written) -> np.ndarray:
        own = proven_setting(self._notations[column.name].settings)
        preferences = own, self._asked[column.kind], self._shown[column.kind], column.setting
        self._settings[column.name], values = settle(column.name, written, *preferences)
        return values

    def _spread(self, column: Column, cells: ColumnCells, values: np.ndarray) -> np.ndarray:
        """Go from distinct values to rows. A few unreadable cells count as empty; a column of them is a mistake."""
        if unreadable := cells.values.filter(np.isnan(values)).drop_null().to_pylist():
            expected = f"{column.kind}s in {column.unit}" if column.unit else f"{column.kind}s"
            examples = listing(unreadable, most=3)
            if len(unreadable) > max(2, int(np.sum(~np.isnan(values)))):
                raise InputError(f"Column {column.name!r} should hold {expected}, but holds {examples}.")
            self._note(column, "unreadable", f"cells that are no {expected}, such as {examples}, were taken as empty")
        return cells.spread(values, np.nan)

    def _note(self, column: Column, topic: str, text: str) -> None:
        self.notes.setdefault((column.name, topic), f"In column {column.name!r}, {text}.")


def _largest(values: np.ndarray) -> float:
    return float(np.fmax.reduce(np.abs(values), initial=0))
