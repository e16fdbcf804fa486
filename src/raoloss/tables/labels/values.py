"""What columns of numbers and of tags share: their labels are not from a list, but each has one text."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from raoloss.cells.names import listing
from raoloss.errors import InputError
from raoloss.labels.codes import MISSING, encode
from raoloss.tables.labels.column import LabelOptions, Labels

_STRATA = 10


class ValueLabels(Labels):
    """`values` are floats, or sorted tuples of names."""

    parse: ClassVar[Any]
    format: ClassVar[Any]
    """Functions from one of the `texts` to its value, and back."""

    @classmethod
    def from_texts(cls, texts: pd.Series, options: LabelOptions, notation: dict[str, Any]) -> Self:
        values = [cls.parse(text) if text else None for text in texts.fillna("")]
        return cls(pd.Series(values, texts.index, name=texts.name), {}, options, notation=notation)

    @cached_property
    def texts(self) -> np.ndarray:
        codes, values = pd.factorize(self.values)
        return np.array([*map(self.format, values), ""], dtype=object)[codes]

    def find(self, text: str) -> str | None:
        with suppress(ValueError, TypeError):
            if self.format(self.parse(text)) == text:
                return text
        with suppress(InputError):
            return self.read(text, may_add=False) if text.strip() else None
        return None

    @property
    def stored(self) -> pd.Series:
        return pd.Series(self.texts, self.values.index, name=self.values.name)

    @property
    def strata(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted labels, cut into runs."""
        codes = pd.factorize(self.values, sort=True)[0]
        ranks = pd.Series(codes).where(codes != MISSING).rank(method="min", pct=True)
        return encode(np.ceil(_STRATA * ranks).to_numpy())

    def agrees(self, a: str, b: str) -> bool:
        if a == b or not (a and b and self.target):
            return a == b
        return bool(self.target.agrees(self.target.parsed([a]), self.target.parsed([b]))[0])

    def notes(self) -> list[str]:
        return self._notes_on_cells()

    def replaced(self, names: Mapping[int, str]) -> pd.Series:
        texts = pd.Series(self.replaced_texts(names), self.values.index, object, self.values.name)
        return self.from_texts(texts, self.options, self.notation).values


def refusal(column: pd.Series, rows: np.ndarray, problem: str, advice: str) -> InputError:
    """The error for the cells of the mask `rows`."""
    numbers, first = column.index[rows] + 1, column[rows].iloc[:1].tolist()[0]
    where = f"{'rows' if len(numbers) > 1 else 'row'} {listing(numbers.tolist())}"
    return InputError(f"The label column {column.name!r} has {problem} in {where}, such as {first!r}. {advice}".strip())


def require_variety(labels: ValueLabels) -> None:
    """Labels that a model is only tested on need none."""
    name, rows = labels.values.name, np.flatnonzero(labels.texts != "") + 1
    if not len(rows):
        raise InputError(f"The label column {name!r} is empty.")
    if len(set(labels.texts) - {""}) == 1 and not labels.options.is_test:
        where = f"every row that has a label ({listing(rows.tolist(), most=3)})"
        raise InputError(f"The label column {name!r} is constant: it is {labels.texts[rows[0] - 1]} in {where}.")
