"""A label column of numbers, read as people write them, and written back in the same way."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from raoloss.cells.notation import needed_settings, proven_setting, readable, settle
from raoloss.cells.numbers import WrittenNumbers
from raoloss.cells.text import Cells, matches, tidy
from raoloss.cells.units import PERCENT, Units
from raoloss.errors import InputError
from raoloss.labels import MOST_CLASSES
from raoloss.labels.texts import number_text
from raoloss.tables.labels.column import LabelOptions, without_marks
from raoloss.tables.labels.values import ValueLabels, refusal, require_variety
from raoloss.tables.labels.wrapped import plain_labels, wrapped_labels

_MOST_FRACTIONS = 20  # that can be classes, such as half stars
_CELLS_LOOKED_AT = 2_000
_PARTS = re.compile(r"(?P<before>\D*?)(?P<whole>\d(?:[\d.,'’\s]*\d)?)(?P<after>[^-\d)]*)")


class NumberLabels(ValueLabels):
    """A number keeps the column's unit: `45%` is 45, and `$84k` is 84,000."""

    kind = "number"
    parse, format = staticmethod(float), staticmethod(number_text)

    @staticmethod
    def is_plain(column: pd.Series, options: LabelOptions) -> bool:
        """Whether the cells are numbers, and too many different ones to be classes."""
        cells = Cells(plain_labels(column))
        written = WrittenNumbers(cells.values.drop_null())
        is_number = readable(written) & ~matches(written.texts, r"^0\d")  # 007 is a code
        if cells.column.dtype.kind == "b" or is_number.sum() <= 0.9 * len(is_number):
            return False
        n_fractions = np.sum(matches(written.texts, r"[.,]\d*[1-9]"))
        return n_fractions > _MOST_FRACTIONS or len(is_number) > min(max(cells.n_filled / 2, 2), MOST_CLASSES)

    @classmethod
    def of(cls, column: pd.Series, options: LabelOptions) -> Self:
        """
        >>> labels = NumberLabels.of(pd.Series(["1.200,50 €", "n/a", "80,00 €"]), LabelOptions())
        >>> labels.texts.tolist(), labels.cells(pd.Series(["", ""]), {0: labels.read("2500,5")})
        (['1200.5', '', '80'], {0: '2.500,50 €'})
        """
        values, notation = _read_column(column, options, options.decimal)
        labels = cls(pd.Series(values, column.index, name=column.name), {}, options, notation=notation)
        require_variety(labels)
        return labels

    @cached_property
    def classes(self) -> dict[str, Any]:
        return {}

    @property
    def description(self) -> str:
        return f"with numbers from {self.values.min():,.6g} to {self.values.max():,.6g} as labels"

    def names_in(self, text: str) -> list[str]:
        return []

    def read(self, typed: str, added: Collection[str] = (), may_add: bool = True) -> str:
        notation, written = self.notation, WrittenNumbers(tidy(pa.array([typed])))
        units, pointed, with_comma = Units(written), written.readings["."][0], written.readings[","][0]
        if not np.isfinite(np.fmin(pointed, with_comma)):
            raise InputError(f"{typed!r} is not a number.")
        if units.other_than(unit := notation.get("unit", "")).any():
            raise InputError(f"{typed!r} has another unit than the labels, which have {unit or 'none'}.")
        number = with_comma if np.isnan(pointed) else pointed
        if abs(pointed - with_comma) > 0:  # as 1,234 and 1.234 do, so the file's own use of the mark decides
            mark = "," if "," in typed else "."
            is_decimal = mark == notation.get("decimal", ".") or (mark == "." and notation["most_places"] >= 3)
            if is_decimal == (mark == notation.get("thousands")):
                advice = f"Write {typed.replace(mark, '')!r}, or else add a 0 after the last digit."
                raise InputError(f"{typed!r} can be read in two ways. {advice}")
            number = (min if is_decimal else max)(pointed, with_comma, key=abs)
        return self._checked(_scaled(np.array([number]), units)[0], typed)

    def accept(self, text: str, added: Collection[str] = ()) -> str:
        """The log's 1.234 is not read again, as a file with decimal commas would make it 1234."""
        is_read = self.find(text) == text and np.isfinite(float(text))
        return self._checked(float(text), text) if is_read else self.read(text)

    def _checked(self, number: float, typed: str) -> str:
        is_whole = number % 1 == 0 and abs(number) < 2**53
        if self.notation.get("type") == "int" and self.options.has_fixed_types and not is_whole:
            raise InputError(f"The column {self.values.name!r} holds whole numbers, so it cannot take {typed!r}.")
        return number_text(number)

    def texts_of(self, column: pd.Series) -> np.ndarray:
        decimal = self.options.decimal if self.notation.get("type") != "text" else self.notation["decimal"]
        return NumberLabels(pd.Series(_read_column(column, self.options, decimal)[0]), {}, self.options).texts

    def cells(self, column: pd.Series, answers: Mapping[int, str]) -> dict[int, Any]:
        return wrapped_labels(column, {row: _cell(Decimal(text), self.notation) for row, text in answers.items()})


def _scaled(numbers: np.ndarray, units: Units) -> np.ndarray:
    """Rounded, so that 1.1k is 1,100 exactly."""
    return np.where(units.powers > 0, units.scaled(numbers).round(6), numbers)


def _read_column(column: pd.Series, options: LabelOptions, decimal: str | None) -> tuple[np.ndarray, dict[str, Any]]:
    """Each row's number or NaN, and the column's notation."""
    stored = plain_labels(column)
    cells = Cells(without_marks(stored, options))
    written, advice = WrittenNumbers.of(cells), "Mend those cells, or name a mark of no label with --missing-label."
    if (rows := cells.spread(~readable(written) & cells.values.is_valid().to_numpy(False), False)).any():
        raise refusal(stored, rows, "no number", advice)
    is_text = cells.column.dtype.kind not in "iuf"
    decimal = proven_setting(needed_settings(written)) or decimal if is_text else "."
    decimal, numbers = settle(str(column.name), written, decimal)
    units = Units(written)
    if (rows := cells.spread(np.isinf(numbers), False)).any():
        raise refusal(stored, rows, "an infinite value", advice)
    counts = Counter(filter(None, cells.spread(units.names, "")))
    unit = counts.most_common(1)[0][0] if units.usual() else ""
    if (rows := cells.spread(units.other_than(unit), False)).any():
        raise refusal(stored, rows, "another unit than the rest", "Convert those cells.")
    is_exact = pd.api.types.infer_dtype(stored) == "decimal"
    kind = "text" if is_text else "decimal" if is_exact else "float" if cells.column.dtype.kind == "f" else "int"
    spelled = stored.dropna().head(_CELLS_LOOKED_AT).map(str).tolist()
    notation = {"type": kind, "unit": unit} | _notation(spelled, decimal or ".")
    return cells.spread(_scaled(numbers, units), np.nan), notation


def _notation(texts: list[str], decimal: str) -> dict[str, Any]:
    """What most of the cells have before, between and after their digits."""
    parts = [found for text in texts if (found := _PARTS.fullmatch(text.strip().lstrip("+-−")))]
    around = Counter((part["before"], part["after"]) for part in parts if not re.search("[-−.,]$", part["before"]))
    before, after = max(around, key=around.__getitem__, default=("", ""))
    marks = Counter(mark for part in parts for mark in re.findall(r"\D", part["whole"]) if mark != decimal)
    places = [len(part["whole"].partition(decimal)[2]) for part in parts] or [0]
    units = Units(WrittenNumbers(tidy(pa.array([f"{before}1{after}"]))))
    notation = {"decimal": decimal, "thousands": max(marks, key=marks.__getitem__, default="")}
    notation |= {"before": before, "after": after, "power": 0 if units.names[0] == PERCENT else int(units.powers[0])}
    return notation | {"least_places": min(places), "most_places": max(places)}


def _cell(number: Decimal, notation: Mapping[str, Any]) -> Any:
    if notation["type"] != "text":
        is_whole = notation["type"] == "int" and number == number.to_integral()
        return number if notation["type"] == "decimal" else int(number) if is_whole else float(number)
    size = abs(number).scaleb(-notation["power"]).normalize()
    digits = f"{size:,.{max(notation['least_places'], -int(size.as_tuple().exponent))}f}"
    digits = digits.translate({ord(","): notation["thousands"], ord("."): notation["decimal"]})
    return f"{'-' * (number < 0)}{notation['before']}{digits}{notation['after']}"
