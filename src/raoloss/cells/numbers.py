"""Numbers as people write them: `1,234.5`, `1.234,5`, `1 234,5`, `(12)`, `$12`, `12 kg`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.cells.text import Cells, contains, groups, matches

_UNIT = r"(?:[\p{Sc}%°‰]|\pL)[\pL\p{Sc}/°%.]{0,7}[23]?"
_WRITTEN = (
    r"^(?P<open>[-+(−–]?) ?(?P<currency>(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR)?) ?(?P<sign>[-+(−–]?)"
    r"(?P<digits>\d(?:[\d.,'’ ]*\d)?\.?|[.,]\d+)(?P<exponent>(?:[eE][-+]?\d+)?)"
    rf"(?P<minus>-?)\)? ?(?P<unit>(?:{_UNIT})?)\)?$"
)


def _grammar(decimal: str, thousands: str) -> str:
    # Groups of two are the Indian way: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return rf"^(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)$"


def _floats(texts: pa.Array) -> np.ndarray:
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


class WrittenNumbers:
    """Texts read as numbers both ways, with a decimal point and with a decimal comma."""

    settings = (".", ",")

    def __init__(self, texts: pa.Array) -> None:
        self.texts = texts
        try:
            self._read_plain()
        except pa.ArrowInvalid:
            self._read_decorated()

    @classmethod
    def of(cls, cells: Cells) -> "WrittenNumbers":
        """A workbook may hold true numbers among texts. Their point is a decimal point, whatever the texts use."""
        numbers = cls(cells.values)
        if cells.column.dtype == object:
            floats = [str(cell) for cell in cells.column.to_numpy() if isinstance(cell, float)]
            is_float = pc.is_in(cells.values, pa.array(floats, cells.values.type)).to_numpy(zero_copy_only=False)
            numbers.readings[","] = np.where(is_float, numbers.readings["."], numbers.readings[","])
        return numbers

    def _read_plain(self) -> None:
        """The quick way, for numbers as programs write them. It raises `ArrowInvalid` for any others."""
        mark, other_mark, pointed = ".", ",", self.texts
        if contains(self.texts, ",").any():
            mark, other_mark = other_mark, mark
            pointed = pc.replace_substring(pc.replace_substring(self.texts, ".", "?"), ",", ".")
        values = _floats(pointed)
        other_values = np.where(contains(pointed, "."), np.nan, values)
        either = matches(pointed, r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
        other_values[either] = np.round(values[either] * 1000)
        self.readings = {mark: values, other_mark: other_values}
        self.units = np.full(len(self.texts), "", dtype=object)

    def _read_decorated(self) -> None:
        part = groups(self.texts, _WRITTEN)

        def joined(*texts: pa.Array) -> pa.Array:
            return pc.binary_join_element_wise(*(text.cast(pa.string()) for text in texts), "")

        signs = np.where(matches(joined(part["open"], part["sign"], part["minus"]), "[-(−–]"), -1.0, 1.0)
        infinite = matches(self.texts, r"(?i)^[-+−]?(inf|infinity|∞)$")
        self.readings = {}
        for decimal, thousands in (".,", ",."):
            digits = pc.if_else(matches(part["digits"], _grammar(decimal, thousands)), part["digits"], None)
            if decimal == ",":  # the Indian groups belong with the point
                digits = pc.if_else(matches(digits, ",.*,"), None, digits)
            bare = pc.replace_substring(pc.replace_substring_regex(digits, f"[{thousands} '’]", ""), ",", ".")
            self.readings[decimal] = np.where(infinite, np.inf, signs * _floats(joined(bare, part["exponent"])))
        self.units = joined(part["currency"], part["unit"]).fill_null("").to_numpy(zero_copy_only=False)

    def is_surely_pointed(self) -> bool:
        """Whether every number is like 1.250. Had the point grouped thousands, some would be below 1000."""
        return bool(np.all(matches(self.texts, r"\d\.\d{3}") | np.isnan(self.readings["."])))


def rough_numbers(column: pd.Series) -> np.ndarray:
    """Each cell as a float, for a look at a column before its notation is settled.

    Args:
        column: Cells of any type. Units are dropped, and `1,234` is taken to have a decimal comma.

    Returns:
        One number for each row, and NaN where the cell holds none.

    >>> rough_numbers(pd.Series(["1,5", "45%", "soon", None])).tolist()
    [1.5, 45.0, nan, nan]
    """
    cells = Cells(column)
    if cells.column.dtype.kind in "biuf":
        return cells.column.to_numpy(np.float64, na_value=np.nan)
    first, second = WrittenNumbers(cells.values).readings.values()
    return cells.spread(np.copysign(np.fmin(np.abs(first), np.abs(second)), np.fmin(first, second)), np.nan)
