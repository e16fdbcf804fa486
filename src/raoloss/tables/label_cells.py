"""A label cell that holds just one class, but not plainly: `["bug"]`, `{"label": "bug"}` or `{"bug": 0.9, "ui": 0.1}`.

Where a cell holds more than that, nothing is guessed: the error shows an expression that names one value.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

import pandas as pd

from raoloss.cells.names import listing
from raoloss.cells.text import as_text, is_nested, matches
from raoloss.errors import InputError
from raoloss.tables.expressions import advice_on_naming
from raoloss.tables.nested import Path, parsed, spelled_like, with_value

# Label Studio's cells have the last three. Under the last two, a list within the list is a path through a hierarchy.
_CLASS_FIELDS = ("label", "labels", "rating", "choices", "taxonomy")
_LEVELS = " > "
_NO_CLASSES = {*_CLASS_FIELDS, "score", "confidence", "probability", "prob", "start"}
_MARKS = {"true": True, "false": False}


def several_labels(column: object, rows: Sequence[int], first: Sequence[Any], advice: str) -> InputError:
    """The error for these `rows`, counted from 0, of which the first has the labels `first`."""
    count = f"{len(rows):,} rows have" if len(rows) > 1 else "One row has"
    return InputError(
        f"{count} several labels in the column {column!r}, such as {listing(first)} in row {rows[0] + 1}. "
        "This command needs one class a row. For multi-label data, use raoloss.audit_labels in Python, as "
        f"docs/label-shapes.md shows. {advice}".strip()
    )


def plain_labels(column: pd.Series) -> pd.Series:
    """The class of each row, or None. It is `column` itself if no label is in a list or a record.

    >>> plain_labels(pd.Series([["bug"], [], '{"choices": ["billing"]}'])).tolist()
    ['bug', None, 'billing']
    """
    cells = LabelCells(column)
    if not cells.are_wrapped:
        return column
    if several := [row for row, names in enumerate(cells.names) if len(names) > 1]:
        raise several_labels(column.name, several, cells.names[several[0]], advice_on_naming(column))
    return pd.Series([names[0] if names else None for names in cells.names], column.index, object, column.name)


class LabelCells:
    """A label column, whose cells may be lists and records, or spell them."""

    def __init__(self, column: pd.Series) -> None:
        self._column = column

    @cached_property
    def are_wrapped(self) -> bool:
        """Whether any cell is a list or a record. A class may be named like one, as `[UNK]` and `[10, 20]` are."""
        if self._column.dtype.kind != "O" or is_nested(self._column):
            return self._column.dtype.kind == "O"
        texts = as_text(self._column).drop_null().unique()
        texts = texts.filter(matches(texts, r"^\s*[[{]"))
        others = texts.filter(~matches(texts, r"^\s*\[[-\d.e]+,\s*[-\d.e]+\]\s*$")).to_pylist()
        return any(isinstance(parsed(text), dict | list) for text in others) or (len(texts) > 0 and self._hold_scores)

    @cached_property
    def _values(self) -> list[Any]:
        return list(map(parsed, self._column))

    @cached_property
    def _hold_scores(self) -> bool:
        """Whether the cells have a number for each class: under its name, or as probabilities at its position."""
        filled = [value for value in self._values if value]
        scores = list(takewhile(bool, map(_scores, filled)))
        names, are_chances = set().union(*scores), _are_chances(scores)
        if len(scores) < len(filled) or len(names) < 2 or not names.isdisjoint(_NO_CLASSES):
            return False
        if all(isinstance(value, dict) or _is_ranking(value) for value in filled):
            # An ID is no count of votes. Among chances, `id` may be Indonesian.
            return are_chances or not any(re.search(r"(?i)(^|_)id$", str(name)) for name in names)
        is_full = all(len(one) == len(names) for one in scores)
        return are_chances and is_full and sum(sum(one.values()) > 0.98 for one in scores) > len(scores) / 2

    @cached_property
    def names(self) -> list[list[Any]]:
        """The classes that each cell names."""
        if self._hold_scores:
            scores = list(map(_scores, self._values))
            are_chances = _are_chances(scores)
            return [_best(one, are_chances) for one in scores]
        rows = [[name for _, name in _places(value)] for value in self._values]
        if unclear := next((name for names in rows for name in names if isinstance(name, dict | bytes)), None):
            held = f"records with the fields {listing(unclear, most=4)}" if isinstance(unclear, dict) else "bytes"
            advice = advice_on_naming(self._column) or "Name a column of classes."
            raise InputError(f"The label column {self._column.name!r} holds {held}. {advice}")
        return [list(dict.fromkeys(names)) for names in rows]

    def holding(self, row: int, name: Any) -> Any:
        """The cell of `row`, counted from 0, in its own form but with the class `name`."""
        if not self.are_wrapped:
            return name
        form = row if self._is_form(self._values[row]) else self._first_form
        value = self._values[form]
        if self._hold_scores:
            return spelled_like(self._column.iloc[form], self._marked(value, name))
        paths = [path for path, _ in _places(value)]
        if form != row:  # such a cell takes the form of another, but none of that row's offsets or scores
            value, paths = None, paths[:1]
        for path in paths:
            value = with_value(value, path, str(name).split(_LEVELS) if _is_path(self._values[form], path) else name)
        return spelled_like(self._column.iloc[form], value)

    def _is_form(self, value: Any) -> bool:
        """Whether a cell shows how a class is written. A bare word among records, such as `Skip`, does not."""
        is_stray = self._has_mostly_records and not isinstance(value, dict | list)
        return bool(_scores(value)) if self._hold_scores else any(_places(value)) and not is_stray

    @cached_property
    def _has_mostly_records(self) -> bool:
        return sum(isinstance(value, dict) for value in self._values) > sum(map(bool, self._values)) / 2

    @cached_property
    def _first_form(self) -> int:
        return next(row for row, value in enumerate(self._values) if self._is_form(value))

    def _marked(self, scores: Any, name: Any) -> Any:
        """With all the score on one class."""
        if _is_ranking(scores):
            marked = self._marked({one["label"]: one["score"] for one in scores}, name)
            return [{"label": label, "score": score} for label, score in marked.items()]
        old = dict(enumerate(scores)) if isinstance(scores, list) else scores
        if name not in old and isinstance(scores, list):
            raise InputError(f"The scores in {self._column.name!r} have no place for the new class {name!r}.")
        old = {key: score for key, score in old.items() if score is not None}
        for key, score in (old | {name: old.get(name, next(iter(old.values())))}).items():
            scores = with_value(scores, (key,), _mark_like(score, key == name))
        return scores


def _places(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each class that a cell names, with the way to it. A record that names none comes whole."""
    if isinstance(value, dict) and value:
        fields = [field for field in _CLASS_FIELDS if field in value] or list(value)
        yield from _places(value[fields[0]], (*path, fields[0])) if len(fields) == 1 else [(path, value)]
    elif isinstance(value, list) and path[-2:-1] in (("choices",), ("taxonomy",)):
        yield path, _LEVELS.join(map(str, value))
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from _places(item, (*path, place))
    elif value not in (None, {}):
        yield path, value


def _is_path(value: Any, path: Path) -> bool:
    """Whether the class at `path` is spelled as a list of its levels."""
    for step in path:
        value = value[step]
    return isinstance(value, list)


def _is_ranking(value: Any) -> bool:
    """Whether a cell lists classes with their scores, as Hugging Face's pipelines do."""
    items = value if isinstance(value, list) else []
    return len(items) > 1 and all(isinstance(one, dict) and one.keys() == {"label", "score"} for one in items)


def _scores(value: Any) -> dict[Any, float]:
    """The numbers of a list or a record, by position or key. Empty if it holds anything else."""
    value = {one["label"]: one["score"] for one in value} if _is_ranking(value) else value
    items = value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())
    try:
        return {key: _number(score) for key, score in items if score is not None}
    except (ValueError, TypeError):
        return {}


def _number(score: Any) -> float:
    return float(_MARKS.get(score.lower(), score) if isinstance(score, str) else score)


def _are_chances(scores: list[dict[Any, float]]) -> bool:
    """And not votes or logits."""
    return all(0 <= score <= 1 for one in scores for score in one.values())


def _best(scores: dict[Any, float], are_chances: bool) -> list[Any]:
    """The classes whose chance is above a half, or else the one with the highest score. A tie names none."""
    likely = [name for name, score in scores.items() if are_chances and score > 0.5]
    top = max(scores.values(), default=0)
    best = [name for name, score in scores.items() if score == top and any(scores.values())]
    return likely or (best if len(best) == 1 else [])


def _mark_like(old: Any, is_on: bool) -> Any:
    """Full or no score, in the type and spelling of `old`."""
    if _number(old) == is_on:
        return old
    if not isinstance(old, str):
        return type(old)(is_on)
    if old.lower() not in _MARKS:
        return str(float(is_on) if "." in old else int(is_on))
    return str(is_on).lower() if old.islower() else str(is_on).upper() if old.isupper() else str(is_on)
