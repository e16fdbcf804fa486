"""Lists and records inside records. A record's fields are columns: the `text` in `fields` is `fields.text`."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from raoloss.cells.names import name_key
from raoloss.tables.formats.json_text import rewritten

JsonObject = dict[str, Any]
Steps = tuple[str | int, ...]
"""The keys and positions that lead to a value."""

_CONTAINERS = (dict, list, tuple, set, np.ndarray)


class Shape:
    """The fields that some records have, at any depth, in the order in which they first occur."""

    def __init__(self, records: Iterable[Mapping[str, Any]] = ()) -> None:
        self._fields: dict[str, Shape] = {}
        self._has_other_values = False
        self._last_form: tuple[object, ...] = ()
        self._last_nested: list[str] = []
        for record in records:
            self._add(record)

    def _add(self, record: Mapping[str, Any]) -> None:
        form = (*record, *map(type, record.values()))
        if form != self._last_form:  # most records are like the one before
            self._last_form, self._last_nested = form, [key for key in record if isinstance(record[key], dict)]
            for key, value in record.items():
                field = self._fields.get(key) or self._fields.setdefault(key, Shape())
                field._has_other_values |= not isinstance(value, dict | None)
        for key in self._last_nested:
            self._fields[key]._add(record[key])

    @property
    def _has_columns(self) -> bool:
        return bool(self._fields) and not self._has_other_values

    def paths(self) -> Iterator[tuple[str, ...]]:
        """The way to each column's values."""
        for key, field in self._fields.items():
            yield from ((key, *rest) for rest in (field.paths() if field._has_columns else [()]))

    def frame(self, records: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
        """The records as rows. Unlike `pd.json_normalize`, a gap does not turn a column of long IDs into floats."""
        paths = list(self.paths())
        columns = dict(enumerate(self._columns(records)))
        return pd.DataFrame(columns, copy=False).set_axis([".".join(path) for path in paths], axis=1)

    def _columns(self, records: Sequence[Mapping[str, Any]]) -> Iterator[pd.Series]:
        for key, field in self._fields.items():
            cells = [record.get(key) for record in records]
            if field._has_columns:
                yield from field._columns([cell or {} for cell in cells])
            else:
                yield pd.Series(cells, dtype=object)

    def path_of(self, column: str) -> Steps:
        """A column that no record has is a new field: of the record that its name starts with, or else at the top."""
        paths = {".".join(path): path for path in self.paths()}
        records = {".".join(path[:end]): path[:end] for path in paths.values() for end in range(1, len(path))}
        record, _, field = column.rpartition(".")
        return paths.get(column) or ((*records[record], field) if record in records else (column,))


def fields_of(columns: Iterable[str], name: str) -> list[str]:
    """The columns that the record `name` was flattened to. There are none if a column has that name itself."""
    keys = {column: name_key(column) for column in columns}
    if name_key(name) in keys.values():
        return []
    return [column for column, key in keys.items() if key.startswith(f"{name_key(name)}.")]


def with_value(container: Any, path: Steps, value: Any) -> Any:
    """A copy of nested records and lists with `value` at `path`. What is missing on the way is made.

    >>> with_value({"a": [{"b": 1}], "c": None}, ("a", 0, "b"), 2), with_value({"c": None}, ("c", "d"), 3)
    ({'a': [{'b': 2}], 'c': None}, {'c': {'d': 3}})
    """
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        items = container if isinstance(container, list) else []
        return [*items[:step], with_value(items[step] if step < len(items) else None, rest, value), *items[step + 1 :]]
    record = container if isinstance(container, dict) else {}
    return {**record, step: with_value(record.get(step), rest, value)}


def leaves(value: Any, path: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Each value that is neither a list nor a record, with the way to it."""
    if not isinstance(value, dict | list):
        yield path, value
        return
    for step, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, (*path, step))


def parsed(cell: Any) -> Any:
    """A cell as plain lists and records, which a text may spell as JSON or as Python does. An empty one is None."""
    if not (isinstance(cell, str) and cell.lstrip().startswith(("[", "{"))):
        return _plain(cell) if isinstance(cell, _CONTAINERS) or not pd.isna(cell) else None
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            # NumPy leaves the commas out, and Python would join the names.
            return _plain(ast.literal_eval(re.sub(r"'\s+'", "', '", cell.strip())))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return cell


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, _CONTAINERS):
        return list(map(_plain, value))
    return value.item() if isinstance(value, np.generic) and value.dtype.kind != "M" else value


def spelled_like(cell: Any, value: Any) -> Any:
    """The reverse of `parsed`: `value` as text, if `cell` is a text that spells a list or a record."""
    if not isinstance(cell, str) or isinstance(parsed(cell), str):
        return value
    try:
        return rewritten(cell.strip(), json.loads(cell), value, ascii_only=cell.isascii())
    except ValueError:
        return repr(value)
