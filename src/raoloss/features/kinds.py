"""Decide what one column holds: numbers, dates, categories, text, vectors, or keys that are no feature."""

import statistics
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.cells.dates import WrittenDates
from raoloss.cells.notation import Written, readable
from raoloss.cells.numbers import WrittenNumbers
from raoloss.cells.text import Cells, is_nested, matches
from raoloss.cells.units import Units
from raoloss.cells.vectors import as_vector
from raoloss.labels.spelling import retyped_key

RUNNING_NUMBER = "a running number"
LIKE_AN_ID = "a different whole number in each row"  # only the labels can tell whether it is a key or a rank

_SAMPLE = 2000  # values that are enough to rule a kind out
_VECTOR_SAMPLE = 200
_ENOUGH_READABLE = 0.8  # of a column's distinct values
_NEARLY_UNIQUE = 0.9
_ROWS_TO_SHOW_A_DRAW = 500
_NEARLY_ALL = 0.98
_WORDS_OF_PROSE = 3.5  # in the mean; names have two or three
_MOST_LONG_CATEGORIES = 30
_FILE_NAME = r"^[\d.]+\.\pL\pL\w*$"  # `12.png` is not 12 of a unit
_SCRIPT_WITHOUT_SPACES = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{6}"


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
    magnitude: float = 0.0
    """The largest size of its numbers, to one digit. It tells 45 that means 45% from 0.45."""
    width: int = 0
    """The length of its vectors."""


class ColumnCells(Cells):
    """A column with its readings as numbers and as dates, each made when first needed."""

    @cached_property
    def numbers(self) -> WrittenNumbers:
        return WrittenNumbers.of(self)

    @cached_property
    def units(self) -> Units:
        return Units(self.numbers)

    @cached_property
    def dates(self) -> WrittenDates:
        return WrittenDates(self.values)

    @cached_property
    def vector_widths(self) -> list[int]:
        """The length of the list of numbers in each of some filled cells. Empty unless nearly all hold one."""
        filled = self.column.dropna()
        sample = filled.iloc[:: 1 + len(filled) // _VECTOR_SAMPLE].to_numpy(object)
        vectors = [vector for vector in map(as_vector, sample) if vector is None or len(vector)]
        widths = [len(vector) for vector in vectors if vector is not None]
        return widths if len(widths) >= _ENOUGH_READABLE * len(vectors) else []

    @property
    def vector_width(self) -> int:
        """The usual length of the column's vectors, or 0 if it holds none."""
        return statistics.mode(self.vector_widths or [0])

    def written(self, kind: str) -> Written | None:
        """The column's texts read as `kind`, or None if it has no texts to read that way."""
        if kind == "number" and not is_numeric(self.column):
            return self.numbers
        if kind == "date" and not is_datetime(self.column):
            return self.dates
        return None


def is_numeric(column: pd.Series) -> bool:
    """Whether the column's type is one of numbers or durations."""
    return column.dtype.kind in "iufm"


def is_datetime(column: pd.Series) -> bool:
    """Whether the column's type is one of dates."""
    return column.dtype.kind == "M"


def infer_kind(cells: ColumnCells) -> tuple[str, str]:
    """One of the schema's `KINDS`, and the reason to show the user. The column's name plays no part."""
    column = cells.column
    if not column.notna().any():
        return "ignored", "empty"
    if column.dtype.kind in "iu":
        return _kind_of_integers(np.array(column.dropna(), dtype=f"{column.dtype.kind}8"))
    if is_numeric(column):
        return "number", "numbers"
    if is_datetime(column):
        return "date", "dates"
    if cells.vector_width > 1:
        return _kind_of_lists(cells)
    if is_nested(column):
        return "ignored", "lists, records or bytes"
    if cells.values.null_count == len(cells.values) <= 1:
        return "ignored", "empty"
    if isinstance(column.dtype, pd.CategoricalDtype) and len(cells.distinct) <= cells.n_filled / 2:
        return _category(cells)
    return _kind_of_texts(cells)


def _kind_of_lists(cells: ColumnCells) -> tuple[str, str]:
    # One short vector among many is damage, and gets an error that names its row.
    if cells.vector_widths.count(cells.vector_width) < _NEARLY_ALL * len(cells.vector_widths):
        return "ignored", "lists of different lengths"
    return "vector", f"lists of {cells.vector_width:,} numbers"


def _kind_of_texts(cells: ColumnCells) -> tuple[str, str]:
    filled = cells.values.drop_null()
    sample = filled.take(np.linspace(0, len(filled) - 1, min(len(filled), _SAMPLE)).astype(int))
    if not len(sample):
        return _category(cells)
    if matches(sample, _FILE_NAME).mean() >= _ENOUGH_READABLE:
        return _kind_of_words(cells)
    numbers = WrittenNumbers(sample)
    units = Units(numbers)
    if (readable(numbers) & ~units.other_than(units.usual())).mean() < _ENOUGH_READABLE:
        is_dates = readable(WrittenDates(sample)).mean() >= _ENOUGH_READABLE
        return ("date", "dates") if is_dates else _kind_of_words(cells)
    if not matches(sample, r"^\d+(\.0+)?$").all():
        return "number", "numbers"
    if matches(sample, r"^0\d|^\d{16}").any():
        return _kind_of_codes(len(cells.distinct), cells.n_filled, "codes made of digits")
    integers = cells.spread(cells.numbers.readings["."], np.nan)
    return _kind_of_integers(integers[~np.isnan(integers)])


def _kind_of_integers(values: np.ndarray) -> tuple[str, str]:
    n_rows = len(values)
    if n_rows < 10 or len(pd.unique(values[:_SAMPLE])) < _NEARLY_UNIQUE * min(n_rows, _SAMPLE):
        return "number", "whole numbers"
    # Measurements repeat by chance, at least as often as evenly drawn numbers do. Keys do not.
    span = float(int(values.max()) - int(values.min()) + 1)
    by_chance = n_rows + span * np.expm1(-n_rows / span)
    distinct = np.unique(values)
    has_even_steps = np.unique(np.diff(distinct), return_counts=True)[1].max() >= n_rows / 2
    # The file may also be sorted by a measurement, whose steps are uneven.
    if (np.all(values[1:] > values[:-1]) or np.all(values[1:] < values[:-1])) and (has_even_steps or by_chance >= 4):
        return "ignored", RUNNING_NUMBER
    is_unique = n_rows - len(distinct) <= by_chance / 10
    if is_unique and (by_chance >= 6 or has_even_steps or _are_drawn_evenly(distinct)):
        return "number", LIKE_AN_ID
    return "number", "whole numbers"


def _are_drawn_evenly(ordered: np.ndarray) -> bool:
    """As hashes and random keys are, by Kolmogorov and Smirnov's test at 0.1%."""
    shares = ordered.astype(float) - float(ordered[0])
    distance = np.abs(shares / shares[-1] - np.linspace(0, 1, len(ordered))).max()
    return len(ordered) >= _ROWS_TO_SHOW_A_DRAW and bool(distance < 2 / len(ordered) ** 0.5)


def _kind_of_codes(n_distinct: int, n_rows: int, what: str) -> tuple[str, str]:
    if n_distinct >= _NEARLY_UNIQUE * n_rows:
        return "ignored", "an ID: a different code in nearly every row"
    return "category", f"{n_distinct:,} {what}"


def _kind_of_words(cells: ColumnCells) -> tuple[str, str]:
    n_distinct, sample = len(cells.distinct), cells.distinct[:_SAMPLE]
    words = _mean_words(sample)
    # The longer the values, the fewer different ones it takes to be text rather than names of categories.
    enough = 0 if words >= 6 else min(cells.n_filled / 2, _MOST_LONG_CATEGORIES if words >= 3 else 100)
    if (words > 1.5 and n_distinct > enough) or _has_no_spaces(sample):
        return "text", "free text"
    if n_distinct < _NEARLY_UNIQUE * cells.n_filled or cells.n_filled < 10:
        return _category(cells)
    if matches(sample, r"[\d/@_]").mean() > 0.5:
        return "ignored", "an ID: a different code in nearly every row"
    return "text", "a different word in nearly every row"


def is_prose(column: pd.Series) -> bool:
    """Whether a column of text holds sentences or phrases, and not codes, names or a few long categories."""
    texts = column.dropna().drop_duplicates()
    if len(texts) <= min(_MOST_LONG_CATEGORIES, column.count() / 2):
        return False
    sample = pa.array(texts.iloc[:: 1 + len(texts) // _SAMPLE].tolist())
    return _mean_words(sample) >= _WORDS_OF_PROSE or _has_no_spaces(sample)


def _mean_words(texts: pa.Array) -> float:
    return pc.mean(pc.count_substring_regex(pc.utf8_replace_slice(texts, 0, 0, " "), r" [^\pL\d ]*\pL")).as_py()


def _has_no_spaces(texts: pa.Array) -> bool:
    return bool(matches(texts, _SCRIPT_WITHOUT_SPACES).mean() > 0.5)


def _category(cells: Cells) -> tuple[str, str]:
    n_distinct = len(set(map(retyped_key, cells.distinct.to_pylist())))
    return "category", f"{n_distinct:,} different values" if n_distinct > 1 else "one value only"
