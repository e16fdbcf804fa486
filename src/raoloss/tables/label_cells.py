"""A label inside a cell: `["bug"]`, `{"bug": 0.9, "billing": 0.1}`, `[{"labels": ["bug"]}]`, or such JSON as text."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from raoloss.cells.names import listing
from raoloss.cells.text import as_text, is_nested, matches
from raoloss.errors import InputError
from raoloss.tables.json_text import rewritten
from raoloss.tables.nested import Path, with_value

# The fields in which labelling tools put the class, the likeliest first.
_CLASS_FIELDS = ("label", "labels", "choices", "taxonomy", "rating", "result", "value", "class", "category", "name")
_ABOUT_A_CLASS = {"label", "score", "confidence", "probability", "prob", "start"}
_LEVELS = " > "
# Not `[UNK]` or `[10, 20]`, which are names of classes.
_WRITTEN = r"""(?s)^\s*(\[\s*[-\d.]*\s*\]|\{\s*\}|[[{].*["'].*[\]}])\s*$"""
_NUMBERS = r"^\s*\[[-\d.e,\s]*\]\s*$"
_MARKS = {"true": True, "false": False}

_Scores = dict[Any, tuple[Path, Any]]
"""Each class's score in one cell, with the way to it."""


class SeveralLabelsError(InputError):
    """Some rows have more than one class."""

    @classmethod
    def of(cls, column: object, rows: Sequence[int], first: Sequence[Any], advice: str = "") -> Self:
        """The error for these `rows`, counted from 0, of which the first has the labels `first`."""
        count = f"{len(rows):,} rows have" if len(rows) > 1 else "One row has"
        return cls(
            f"{count} several labels in the column {column!r}, such as {listing(first)} in row {rows[0] + 1}. "
            "This command needs one class a row. For multi-label data, use raoloss.audit_labels in Python, as "
            f"docs/label-shapes.md shows. {advice}".strip()
        )


def plain_labels(column: pd.Series) -> pd.Series:
    """Take each label out of the list or record that it may be in.

    Args:
        column: One cell for each row.

    Returns:
        The class of each row, or None. It is `column` itself if no label is wrapped.

    Raises:
        SeveralLabelsError: If some row has more than one class.
        InputError: If the cells are bytes, or records that name no class.

    >>> plain_labels(pd.Series([["bug"], [], '{"choices": ["billing"]}'])).tolist()
    ['bug', None, 'billing']
    """
    return LabelCells(column).classes


def plain_text(text: str) -> str:
    """The one class that a text such as `["bug"]` names, or else the text."""
    names = [name for _, name in _places(_parsed(text), ())]
    return str(names[0]) if len(names) == 1 else text


class LabelCells:
    """A label column, whose cells may hold more than their class."""

    def __init__(self, column: pd.Series) -> None:
        self._column = column

    @cached_property
    def are_wrapped(self) -> bool:
        """Whether any cell is a list or a record, or spells one."""
        if self._column.dtype.kind != "O" or is_nested(self._column):
            return self._column.dtype.kind == "O"
        texts = as_text(self._column).drop_null().unique()
        if matches(texts, _NUMBERS).all() and _is_score_matrix(list(map(_parsed, texts[:100].to_pylist()))):
            return True
        return any(
            isinstance(_parsed(text), dict | list) for text in texts.filter(matches(texts, _WRITTEN)).to_pylist()
        )

    @cached_property
    def _values(self) -> list[Any]:
        return [_parsed(cell) for cell in self._column.astype(object).where(self._column.notna(), None)]

    @cached_property
    def _scores(self) -> list[_Scores] | None:
        """One for each row. None unless the whole column holds scores."""
        if _is_score_matrix(self._values):
            return [{place: ((place,), score) for place, score in enumerate(cell or [])} for cell in self._values]
        scores = [_scores_in(value) for value in self._values]
        are_all = all(found or not value for found, value in zip(scores, self._values, strict=True))
        return scores if are_all and len({name for found in scores for name in found}) > 1 else None

    @cached_property
    def classes(self) -> pd.Series:
        """The result of `plain_labels`."""
        if not self.are_wrapped:
            return self._column
        rows = self._best_scored(self._scores) if self._scores else list(map(self._named_in, self._values))
        if several := [row for row, names in enumerate(rows) if len(names) > 1]:
            raise SeveralLabelsError.of(self._column.name, several, rows[several[0]])
        cells = [names[0] if names else None for names in rows]
        return pd.Series(cells, self._column.index, object, self._column.name)

    def _named_in(self, value: Any) -> list[Any]:
        names = [name for _, name in _places(value, ())]
        if unknown := next((name for name in names if isinstance(name, dict | bytes)), None):
            held = f"records with the fields {listing(unknown, most=4)}" if isinstance(unknown, dict) else "bytes"
            raise InputError(f"The label column {self._column.name!r} holds {held}. Name a column of classes.")
        return list(dict.fromkeys(names))

    def _best_scored(self, scores: list[_Scores]) -> list[list[Any]]:
        numbers = [{name: float(_number(score) or 0) for name, (_, score) in found.items()} for found in scores]
        are_marks = all(0 <= score <= 1 for found in numbers for score in found.values())  # and not votes or logits
        rows = []
        for found in numbers:
            top = max(found.values(), default=0)
            best = [name for name, score in found.items() if score == top and any(found.values())]
            marked = [name for name, score in found.items() if are_marks and score > 0.5]
            rows.append(marked or (best if len(best) == 1 else []))
        return rows

    def holding(self, row: int, name: Any, example: int | None) -> Any:
        """Put another class into a cell, and keep the cell's form.

        Args:
            row: The cell's row, counted from 0.
            name: The class.
            example: A row that has this class, if there is one. Where each class has just one cell, that is copied.

        Returns:
            The new cell.
        """
        if self._scores:
            form = row if self._scores[row] else next(place for place, found in enumerate(self._scores) if found)
            return self._spelled(form, self._marked(form, self._scores[form], name))
        if example is not None and self._is_one_cell_a_class:
            return self._spelled(example, self._values[example])
        if not any(_places(value := self._values[row], ())):
            # An empty cell takes the form of another, but none of that row's offsets or scores.
            row = next(place for place, value in enumerate(self._values) if any(_places(value, ())))
            value = _only_along(next(_places(self._values[row], ()))[0], name)
        for path, _ in list(_places(value, ())):
            value = with_value(value, path, str(name).split(_LEVELS) if "taxonomy" in path else name)
        return self._spelled(row, value)

    @cached_property
    def _is_one_cell_a_class(self) -> bool:
        labelled = self.classes.notna().to_numpy()
        cells = {repr(value) for value, is_labelled in zip(self._values, labelled, strict=True) if is_labelled}
        return len(cells) == self.classes.nunique()

    def _marked(self, row: int, scores: _Scores, name: Any) -> Any:
        """All the score on one class."""
        value, (path, sample) = self._values[row], next(iter(scores.values()))
        if name not in scores:
            if isinstance(value, list):
                raise InputError(f"The scores in {self._column.name!r} have no place for the new class {name!r}.")
            scores = scores | {name: ((name, *path[1:]), sample)}
        for other, (path, old) in scores.items():
            value = with_value(value, path, _mark_like(old, other == name))
        return value

    def _spelled(self, row: int, value: Any) -> Any:
        """As text, if the cell of `row` is."""
        cell, old = self._column.iloc[row], self._values[row]
        if not isinstance(cell, str) or isinstance(old, str):
            return value
        try:
            return rewritten(cell.strip(), json.loads(cell), value, ascii_only=cell.isascii())
        except ValueError:
            return repr(value)


def _parsed(cell: Any) -> Any:
    """As plain lists and records, which text may spell as JSON or as Python does."""
    if isinstance(cell, np.ndarray | list | tuple | set):
        return [item if isinstance(item, str) else _parsed(item) for item in cell]
    if isinstance(cell, dict):
        return {key: item if isinstance(item, str) else _parsed(item) for key, item in cell.items()}
    if isinstance(cell, np.generic):
        return cell.item()
    if not (isinstance(cell, str) and cell.lstrip().startswith(("[", "{"))):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return _python_literal(cell)


def _python_literal(text: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            # NumPy leaves the commas out, and Python would join the names.
            return _parsed(ast.literal_eval(re.sub(r"'\s+'", "', '", text.strip())))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def _places(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """Each class that a cell names, with the way to it."""
    if isinstance(value, dict):
        if (field := _class_field(value)) is not None:
            yield from _places(value[field], (*path, field))
        elif value:
            yield path, value
    elif isinstance(value, list) and path[-2:-1] == ("taxonomy",):
        yield path, _LEVELS.join(map(str, value))
    elif isinstance(value, list):
        is_span = list(map(type, value)) == [int, int, str]  # its start, its end and its class
        for place, item in list(enumerate(value))[2 * is_span :]:
            yield from _places(item, (*path, place))
    elif value is not None:
        yield path, value


def _only_along(path: Path, value: Any) -> Any:
    """Nested lists and records that hold nothing but `value`."""
    for step in reversed(path):
        value = [value] if isinstance(step, int) else {step: value}
    return value


def _class_field(record: dict[str, Any]) -> str | None:
    return next((field for field in _CLASS_FIELDS if field in record), next(iter(record)) if len(record) == 1 else None)


def _scores_in(value: Any, path: Path = ()) -> _Scores:
    """A record's score for each class. Empty if it is another kind of record."""
    if isinstance(value, list) and len(value) == 1:
        return _scores_in(value[0], (*path, 0))
    if isinstance(value, list) and all(isinstance(one, dict) and one.keys() == {"label", "score"} for one in value):
        return {one["label"]: ((*path, place, "score"), one["score"]) for place, one in enumerate(value)}
    if not isinstance(value, dict) or _describes_one_class(value):
        return {}
    scores: _Scores = {}
    for name, item in value.items():
        if isinstance(item, dict) and len(item) > 1 and len(value) == 1:
            return _scores_in(item, (*path, name))
        if isinstance(item, dict) and len(item) == 1:  # as in {"bug": {"on": true}}
            ((key, score),) = item.items()
            scores[name] = (*path, name, key), score
        elif item is not None:
            scores[name] = (*path, name), item
    return scores if all(_number(score) is not None for _, score in scores.values()) else {}


def _describes_one_class(record: dict[str, Any]) -> bool:
    """Its numbers are then a class's code, and what is known about it. `id` alone may be Indonesian."""
    return not _ABOUT_A_CLASS.isdisjoint(record) or ("id" in record and not set(_CLASS_FIELDS).isdisjoint(record))


def _is_score_matrix(values: list[Any]) -> bool:
    """Whether the cells are lists of one length, with a mark or a probability for each class."""
    filled = [value for value in values if value]
    lengths = {len(value) if isinstance(value, list) else 0 for value in filled}
    return (
        len(lengths) == 1
        and min(lengths) > 1
        and all(isinstance(item, int | float) and 0 <= item <= 1 for value in filled for item in value)
        and sum(sum(value) > 0.98 for value in filled) > len(filled) / 2
    )


def _number(score: Any) -> float | None:
    try:
        return float(_MARKS.get(score.lower(), score) if isinstance(score, str) else score)
    except (ValueError, TypeError):
        return None


def _mark_like(old: Any, is_on: bool) -> Any:
    """Full or no score, in the type and spelling of `old`."""
    if _number(old) == is_on:
        return old
    if not isinstance(old, str):
        return type(old)(is_on)
    if old.lower() not in _MARKS:
        return str(float(is_on) if "." in old else int(is_on))
    return str(is_on).lower() if old.islower() else str(is_on).upper() if old.isupper() else str(is_on)
