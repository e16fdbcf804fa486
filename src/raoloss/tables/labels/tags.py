"""A label column with any number of tags a row: lists, or names with a separator between them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.labels import MOST_CLASSES
from raoloss.labels.spelling import spelling_key
from raoloss.labels.texts import NO_TAGS, tags_of, tags_text
from raoloss.tables import limits
from raoloss.tables.labels.column import SEPARATORS, LabelOptions, joined_by, joined_spellings, meant_class
from raoloss.tables.labels.values import ValueLabels, refusal, require_variety
from raoloss.tables.labels.wrapped import is_wrapped, listed_labels, with_listed_labels
from raoloss.tables.nested import parsed

_PLAIN_SHARE = 0.02  # of the labelled rows have several names. In fewer, the second may be a slip


class TagLabels(ValueLabels):
    """An empty list is a row with no tags. So is an empty cell among separated names, which have no other way."""

    kind = "tags"
    parse, format = staticmethod(tags_of), staticmethod(tags_text)

    @staticmethod
    def is_plain(column: pd.Series, options: LabelOptions) -> bool:
        """Lists that repeat a name, or hold fractions, are rather votes, tokens' labels or scores."""
        if is_wrapped(column):
            rows = [row for row in listed_labels(column) if row]
            if any(len(set(row)) < len(row) or float in map(type, row) for row in rows):
                return False
            return sum(len(row) > 1 for row in rows) > _PLAIN_SHARE * len(rows)
        if column.dtype.kind != "O" or options.exact:
            return False
        counts = as_text(column).to_pandas().value_counts()
        separator, joined = joined_by(counts.index)
        return bool(separator and counts[list(joined)].sum() > _PLAIN_SHARE * counts.sum())

    @classmethod
    def of(cls, column: pd.Series, options: LabelOptions) -> Self:
        """
        >>> labels = TagLabels.of(pd.Series(["joy; Fear", None, "fear", "fear"]), LabelOptions())
        >>> labels.texts.tolist(), labels.cells(pd.Series(["joy"]), {0: labels.read("Fear, joy")})
        (['fear | joy', '(none)', 'fear', 'fear'], {0: 'joy; fear'})
        """
        rows, notation = _read_column(column, options)
        written = pd.Series(list(chain.from_iterable(filter(None, rows))), dtype=object)
        joined = joined_spellings(written, options)
        limits.check(joined.values.nunique(), MOST_CLASSES, f"tags in the label column {column.name!r}")
        usual = dict(zip(written, joined.values, strict=True))
        usual = {text: meant_class(name, options.known) or name for text, name in usual.items()}
        values = [row if row is None else tuple(sorted({usual[name] for name in row})) for row in rows]
        labels = cls(pd.Series(values, column.index, object, column.name), joined.merged, options, notation=notation)
        require_variety(labels)
        return labels

    @cached_property
    def classes(self) -> dict[str, Any]:
        """The tags."""
        return {name: name for name in sorted({*self.options.known, *chain.from_iterable(self.values.dropna())})}

    @property
    def description(self) -> str:
        return f"with {len(self.classes):,} tags"

    def names_in(self, text: str) -> list[str]:
        return list(tags_of(text))

    def read(self, typed: str, added: Collection[str] = (), may_add: bool = True) -> str:
        """It takes a list, or names with any of the usual separators."""
        known, separator = {*self.classes, *added}, self.notation.get("separator", "").strip()
        if not isinstance(names := parsed(typed), list):
            marks = [mark for mark in SEPARATORS if mark == separator or not any(mark in name for name in known)]
            is_none = spelling_key(typed) in (NO_TAGS, "none", "-") and not meant_class(typed, known)
            names = [] if is_none else [typed] if typed in known else re.split(f"[{''.join(marks)}\n]", typed)
        tags = []
        for name in filter(None, (str(name).strip() for name in names)):
            tags.append(meant_class(name, known) or name)
            if tags[-1] not in known and not may_add:
                raise InputError(f"{name!r} is not a tag. {self.hint(name)} For no tags, write {NO_TAGS}.")
            if (separator and separator in name) or (self.notation.get("type") == "int" and not tags[-1].isdecimal()):
                raise InputError(f"The column {self.values.name!r} cannot hold a tag that is named {name!r}.")
        return tags_text(tags)

    def texts_of(self, column: pd.Series) -> np.ndarray:
        # Another file may write its tags in another way, and a part of this one may not show how it does.
        own, cells = self.notation.get("separator", ""), as_text(column).drop_null().unique().to_pylist()
        differs = not any(own.strip() in cell for cell in cells) and joined_by(cells)[0] if own else cells
        rows = _read_column(column, self.options, None if differs else own)[0]
        meant = {name: meant_class(name, self.classes) or name for name in set(chain.from_iterable(filter(None, rows)))}
        return np.array(["" if row is None else tags_text(map(meant.get, row)) for row in rows], dtype=object)

    def cells(self, column: pd.Series, answers: Mapping[int, str]) -> dict[int, Any]:
        """The tags that stay keep their order and their spelling."""
        separator, new = self.notation.get("separator"), {}
        rows = _read_column(column.iloc[list(answers)], self.options, separator or "")[0]
        for (row, answer), written in zip(answers.items(), rows, strict=True):
            had = {meant_class(name, self.classes) or name: name for name in written or ()}
            tags = tags_of(answer)
            new[row] = [had[name] for name in had if name in tags] + [name for name in tags if name not in had]
        if separator:
            return {row: separator.join(names) or self.notation["none"] for row, names in new.items()}
        as_stored = int if self.notation["type"] == "int" else str
        return with_listed_labels(column, {row: list(map(as_stored, names)) for row, names in new.items()})

    def notes(self) -> list[str]:
        notes, n_empty = super().notes(), int(np.sum(self.texts == NO_TAGS))
        if n_empty and self.notation.get("none") == "":
            notes.append(f"Empty cells count as rows with no tags: {n_empty:,}. If not labelled, pass --missing-label=")
        return notes


def _read_column(
    column: pd.Series, options: LabelOptions, separator: str | None = None
) -> tuple[list[list[str] | None], dict[str, Any]]:
    """Each row's names as they are written, or None if it has no label; and the column's notation."""
    if separator == "" or is_wrapped(column):
        rows = listed_labels(column)
        if (odd := np.array([row is not None and len(set(row)) < len(row) - 1 for row in rows])).any():
            raise refusal(column, odd, "lists that repeat their items", "A list must name the row's tags.")
        is_int = all(type(name) is int for row in rows for name in row or ())
        return [None if row is None else _names(row, options) for row in rows], {"type": "int" if is_int else "text"}
    texts = [text.strip() for text in as_text(column).fill_null("").to_pylist()]
    separator = separator or _separator(Counter(texts))
    none = NO_TAGS if NO_TAGS in texts or options.is_missing("") else ""
    split = {text: None if none and not text else _names(text.split(separator.strip()), options) for text in set(texts)}
    return [split[text] for text in texts], {"type": "text", "separator": separator, "none": none}


def _names(row: Iterable[Any], options: LabelOptions) -> list[str] | None:
    names = [name for name in (str(name).strip() for name in row) if name not in ("", NO_TAGS)]
    return None if any(map(options.is_missing, names)) else names


def _separator(counts: Counter[str]) -> str:
    """With the spaces that it most often has around it."""
    mark = joined_by(counts)[0] or next((mark for mark in SEPARATORS if any(mark in text for text in counts)), "|")
    spaced = Counter(found for text in counts for found in re.findall(rf" *[{mark}] *", text))
    return max(spaced, key=spaced.__getitem__, default=mark)
