"""Labels that are not stored plainly: as numbers with names, or as the only value in `["bug"]` or `{"topic": "bug"}`.

Where a cell holds more than that, nothing is guessed: the error shows an expression that names one value.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import pandas as pd

from raoloss.cells.names import listing
from raoloss.cells.text import as_text, is_nested, matches
from raoloss.errors import InputError
from raoloss.tables.expressions import advice_on_naming
from raoloss.tables.nested import Steps, fields_of, parsed, spelled_like, with_value
from raoloss.tables.views import RowCells, View

_LEVELS = " > "
_ABOUT_SCORES = "If it has a score for each class, replace it by a column of the classes, under the same name."


def with_record_as_column(view: View, name: str) -> View:
    """If `name` is a record, which was flattened, it is one column again. It may have only one field."""
    fields = fields_of(view.frame, name)
    if len(fields) > 1:
        raise InputError(f"The label {name!r} is a record. Name one of its fields: {listing(fields)}. {_ABOUT_SCORES}")
    if not fields:
        return view
    steps, depth = fields[0].split("."), name.count(".") + 1
    path = tuple(steps[depth:])

    def write(row: RowCells, record: Any) -> RowCells:
        return {fields[0]: spelled_like(row[fields[0]], reduce(getitem, path, record))}

    records = (with_value(None, path, parsed(cell)) for cell in view.frame[fields[0]])
    return view.with_column(".".join(steps[:depth]), records, write).without(fields)


def with_class_names(view: View, column: str, names: list[str]) -> View:
    """With the names of classes in a column that stores their numbers. A negative number is no label."""
    numbers = view.frame[column].astype("Int64").fillna(-1)
    if (numbers >= len(names)).any():
        raise InputError(f"Column {column!r} has the class {numbers.max()}, but names only {len(names)} classes.")

    def write(_: RowCells, name: str) -> RowCells:
        if name not in names:
            raise InputError(f"The ClassLabel {column!r} has no class {name!r}. Add it there first.")
        return {column: names.index(name)}

    return view.with_column(column, numbers.map(dict(enumerate(names))), write)


def several_labels(column: object, rows: Sequence[int], first: Sequence[Any], advice: str) -> InputError:
    """The error for these `rows`, counted from 0, of which the first has the labels `first`."""
    count = f"{len(rows):,} rows have" if len(rows) > 1 else "One row has"
    return InputError(
        f"{count} several labels in the column {column!r}, such as {listing(first)} in row {rows[0] + 1}. "
        f"If a row may have any number of labels, pass --target tags. {advice}".strip()
    )


def is_wrapped(column: pd.Series) -> bool:
    """Whether any cell is a list or a record, or spells one. `[UNK]` and the range `[10, 20]` are names of classes."""
    if column.dtype.kind != "O" or is_nested(column):
        return column.dtype.kind == "O"
    texts = as_text(column).drop_null().unique()
    texts = texts.filter(matches(texts, r"^\s*[[{]"))
    others = texts.filter(~matches(texts, r"^\s*\[[-\d.e]+,\s*[-\d.e]+\]\s*$")).to_pylist()
    return any(isinstance(parsed(text), dict | list) for text in others)


def plain_labels(column: pd.Series) -> pd.Series:
    """The class of each row, or None. It is `column` itself if no label is in a list or a record.

    >>> plain_labels(pd.Series([["bug"], [], '{"choices": ["billing"]}'])).tolist()
    ['bug', None, 'billing']
    """
    if not is_wrapped(column):
        return column
    names = [list(dict.fromkeys(row or ())) for row in listed_labels(column)]
    if several := [row for row, own in enumerate(names) if len(own) > 1]:
        raise several_labels(column.name, several, names[several[0]], _advice(column))
    return pd.Series([own[0] if own else None for own in names], column.index, object, column.name)


def listed_labels(column: pd.Series) -> list[list[Any] | None]:
    """All the values in each cell, or None if it is empty. They must all be in one field."""
    cells = list(map(parsed, column))
    rows = [dict(_classes(cell)) for cell in cells]
    fields = {".".join(step for step in path if isinstance(step, str)) for row in rows for path in row} - {""}
    if len(fields) > 1:
        raise InputError(
            f"The label column {column.name!r} has the fields {listing(sorted(fields))}. {_advice(column)}"
        )
    return [None if cell is None else list(row.values()) for cell, row in zip(cells, rows, strict=True)]


def _advice(column: pd.Series) -> str:
    return f"{advice_on_naming(column)} {_ABOUT_SCORES}".strip()


def with_listed_labels(column: pd.Series, names: dict[int, list[Any]]) -> dict[int, Any]:
    """The reverse of `listed_labels`. A cell that lists nothing takes the form of one that does."""
    example = next(filter(_wraps_a_class, column), "[0]" if isinstance(column.dropna().iloc[0], str) else [0])
    forms = {row: column.iloc[row] if _wraps_a_class(column.iloc[row]) else example for row in names}
    return {
        row: spelled_like(form, _listing(parsed(form), names[row], form is not example)) for row, form in forms.items()
    }


def _listing(value: Any, names: list[Any], is_own: bool) -> Any:
    """An item of the list may be a record, whose other fields stay if its name does."""
    found = list(_classes(value))
    (path, old), *_ = found
    place = max((place for place, step in enumerate(path) if isinstance(step, int)), default=len(path))
    kept = {str(name).strip(): reduce(getitem, own[: place + 1], value) for own, name in found if is_own}
    items = [kept.get(str(name)) or with_value(None, path[place + 1 :], _stored_like(old, name)) for name in names]
    return with_value(value, path[:place], items)


def _stored_like(old: Any, name: Any) -> Any:
    return str(name).split(_LEVELS) if isinstance(old, _Nested) else name


def wrapped_labels(column: pd.Series, names: dict[int, Any]) -> dict[int, Any]:
    """The reverse of `plain_labels`: the cells of these rows, counted from 0, with other classes in them."""
    if not is_wrapped(column):
        return names
    is_usual = sum(isinstance(parsed(cell), dict | list) for cell in column) > column.count() / 2
    example = next(filter(_wraps_a_class, column), None) if is_usual else None
    # A cell that is empty, or a bare word such as `Skip`, takes the form that most cells have.
    forms = {row: column.iloc[row] if _wraps_a_class(column.iloc[row]) else example for row in names}
    return {row: spelled_like(form, _holding(parsed(form), names[row])) for row, form in forms.items()}


def _wraps_a_class(cell: Any) -> bool:
    return any(path for path, _ in _classes(parsed(cell)))


def _holding(value: Any, name: Any) -> Any:
    for path, old in list(_classes(value)) or [((), None)]:
        value = with_value(value, path, _stored_like(old, name))
    return value


class _Nested(str):
    """A class that is stored as the list of its levels."""


def _classes(value: Any, path: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Each value in a cell, with the way to it. Label Studio stores a nested choice as a list within its list."""
    if isinstance(value, list) and path[-2:-1] in (("choices",), ("taxonomy",)):
        yield path, _Nested(_LEVELS.join(map(str, value)))
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _classes(item, (*path, step))
    elif value is not None:
        yield path, value
