"""Records inside records, as columns with dotted names: the `text` in `fields` is the column `fields.text`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

Path = tuple[str | int, ...]
"""The keys and positions that lead to a value."""

# A record with this many keys, most of them absent from most rows, is a bag of words or the like, and stays one cell.
_MANY_KEYS = 200
_LEAST_FILLED = 0.1


class Shape:
    """The fields that some records have, at any depth, in the order in which they first occur."""

    def __init__(self, records: Iterable[Mapping[str, Any]] = ()) -> None:
        self._fields: dict[str, Shape] = {}
        self._n_records = self._n_values = 0
        self._has_other_values = False
        self._last_form: tuple[object, ...] = ()
        self._last_nested: list[str] = []
        for record in records:
            self._add(record)

    def _add(self, record: Mapping[str, Any]) -> None:
        self._n_records += 1
        self._n_values += len(record)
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
        n_keys = len(self._fields)
        is_bag = n_keys > _MANY_KEYS and self._n_values < _LEAST_FILLED * n_keys * self._n_records
        return n_keys > 0 and not self._has_other_values and not is_bag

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

    def path_of(self, column: str) -> Path:
        """A column that no record has is a new field at the top."""
        return next((path for path in self.paths() if ".".join(path) == column), (column,))


def with_value(container: Any, path: Path, value: Any) -> Any:
    """A copy of nested records and lists with `value` at `path`. Records that are missing on the way are made.

    >>> with_value({"a": [{"b": 1}], "c": None}, ("a", 0, "b"), 2), with_value({"c": None}, ("c", "d"), 3)
    ({'a': [{'b': 2}], 'c': None}, {'c': {'d': 3}})
    """
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        return [with_value(item, rest, value) if place == step else item for place, item in enumerate(container)]
    record = container or {}
    return {**record, step: with_value(record.get(step), rest, value)}
