"""A model of format 1 goes on reading cells as its training data was read, even after it is saved again."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from raoloss.cells.numbers import WrittenNumbers
from raoloss.cells.units import Units
from raoloss.features.column_reader import ColumnReader, Notations
from raoloss.features.kinds import Column, ColumnCells
from raoloss.features.schema import Schema


def stored_schema(data: Mapping[str, Any]) -> Schema:
    return (FirstSchema if data.get("reading") == 1 else Schema).from_json(data)


class FirstSchema(Schema):
    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"reading": 1}

    def _reader(self, cells: Mapping[str, ColumnCells], notations: Notations | None) -> ColumnReader:
        return _FirstReader(self.used, cells, self.decimal, self.date_order, notations)

    def _used_cells(self, frame: pd.DataFrame) -> dict[str, ColumnCells]:
        return {name: _FirstCells(cells.column) for name, cells in super()._used_cells(frame).items()}


class _FirstReader(ColumnReader):
    def _category(self, text: str) -> str:
        """`1.5` and `1.50` differ."""
        plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
        key = plain.rstrip(".") or plain
        code = re.fullmatch(r"0*(\d+)(\.0+)?", key)
        return code[1] if code else key

    def _on_one_scale(self, column: Column, values: np.ndarray, is_percentage: np.ndarray) -> np.ndarray:
        return values


class _FirstCells(ColumnCells):
    @cached_property
    def numbers(self) -> WrittenNumbers:
        """A workbook's true numbers are read as the texts around them are."""
        return WrittenNumbers(self.values)

    @cached_property
    def units(self) -> Units:
        return _LiteralUnits(self.numbers)


class _LiteralUnits(Units):
    """`45%` is 45, `84k` is 84, and the commonest unit is that of all."""

    def __init__(self, numbers: WrittenNumbers) -> None:
        self.names = np.array([unit.lower() for unit in numbers.units], dtype=object)
        self.powers = np.zeros(len(self.names))
        self._n_numbers = 0
