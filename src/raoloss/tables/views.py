"""The table that the commands work on, where it differs from the one that is stored, and the way back."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from raoloss.cells.names import listing, name_key
from raoloss.errors import InputError

Edits = Mapping[str, Mapping[int, Any]]
"""New cells, by column and then by row. A column that the table lacks is added."""


@dataclass(frozen=True)
class Export:
    """What a labelling tool uses the columns of its export for."""

    tool: str
    key: str | None
    """The item that an answer is about."""
    annotator: str | None
    """None if there are no annotators to tell apart."""
    label: str | None
    """None where several columns could be the label."""
    answers: Sequence[str]
    """Every column that annotators filled in. New data lacks these, so none is a feature."""
    bookkeeping: Sequence[str]
    """The tool's own columns, the annotator's among them. These are no features either."""
    void_rows: frozenset[int] = frozenset()
    """The rows whose answer would not count even if it were corrected."""
    verified_rows: frozenset[int] = frozenset()
    """The rows whose answer is marked as the truth."""


class View:
    """A table made from another one. This one changes nothing."""

    export: Export | None = None

    def __init__(self, source: "pd.DataFrame | View") -> None:
        self._source = source if isinstance(source, View) else None
        self.frame: pd.DataFrame = self._source.frame if self._source else source
        self.notes: list[str] = list(self._source.notes) if self._source else []

    def stored_edits(self, edits: Edits) -> Edits:
        """The edits of the file's own records that have the effect of these edits of `frame`."""
        edits = self._source_edits(edits)
        return self._source.stored_edits(edits) if self._source else edits

    def _source_edits(self, edits: Edits) -> Edits:
        return edits


class Taken(View):
    """Some rows of a table, in any order and as often as `rows` lists them."""

    def __init__(self, source: View, rows: Sequence[int]) -> None:
        super().__init__(source)
        self._rows, self.frame = rows, self.frame.iloc[rows].reset_index(drop=True)

    def _source_edits(self, edits: Edits) -> Edits:
        return {name: {self._rows[row]: cell for row, cell in cells.items()} for name, cells in edits.items()}


class Folded(View):
    """Several columns as one column of records, such as `cats.bug` and `cats.billing` as `cats`."""

    def __init__(self, view: View, name: str, columns: Mapping[str, str]) -> None:
        """`columns` names the column for each key of the records."""
        super().__init__(view)
        source = view.frame
        self._name, self._columns = name, columns
        parts = source[list(columns.values())].astype(object)
        rows = parts.where(parts.notna(), None).to_numpy().tolist()
        self._records = [
            {key: cell for key, cell in zip(columns, row, strict=True) if cell is not None} for row in rows
        ]
        self.frame = source.drop(columns=parts.columns)
        place = min(map(source.columns.get_loc, parts))
        self.frame.insert(place, name, pd.Series([record or None for record in self._records], source.index, object))

    def _source_edits(self, edits: Edits) -> Edits:
        found: dict[str, dict[int, Any]] = defaultdict(dict)
        for row, record in edits.get(self._name, {}).items():
            for key, cell in record.items():
                if repr(cell) != repr(self._records[row].get(key)):
                    found[self._columns.get(key, f"{self._name}.{key}")][row] = cell
        return {**found, **{name: cells for name, cells in edits.items() if name != self._name}}


class Named(View):
    """With the names of classes in the columns that store their numbers. A negative number is no label."""

    def __init__(self, source: View, names: Mapping[str, Sequence[str]]) -> None:
        super().__init__(source)
        self._names = names
        for column, own in names.items():
            numbers = self.frame[column].astype("Int64").fillna(-1)
            if (numbers >= len(own)).any():
                raise InputError(f"Column {column!r} has the class {numbers.max()}, but names only {len(own)} classes.")
            self.frame = self.frame.assign(**{column: numbers.map(dict(enumerate(own)))})

    def _source_edits(self, edits: Edits) -> Edits:
        found = dict(edits)
        for column in self._names.keys() & edits:
            numbers = {name: number for number, name in enumerate(self._names[column])}
            if new := set(edits[column].values()) - set(numbers):
                raise InputError(f"The ClassLabel {column!r} has no class {listing(new, 'or')}. Add it there first.")
            found[column] = {row: numbers[name] for row, name in edits[column].items()}
        return found


class Respelled(View):
    """With a tool's own spelling of column names whose letter case or spacing was changed."""

    def __init__(self, source: View, names: Collection[str]) -> None:
        """A name that ends with a dot stands for all that start with it."""
        super().__init__(source)
        by_key = {name_key(name): name for name in names}
        spelled = {}
        for column in self.frame:
            start, dot, rest = column.partition(".")
            spelled[column] = by_key.get(name_key(start + dot), start + dot) + rest
        self._stored = {new: old for old, new in spelled.items() if new not in self.frame}
        self.frame = self.frame.rename(columns={old: new for new, old in self._stored.items()})

    def _source_edits(self, edits: Edits) -> Edits:
        return {self._stored.get(name, name): cells for name, cells in edits.items()}


def fields_of(columns: Iterable[str], name: str) -> list[str]:
    """The columns that the record `name` was flattened to. There are none if a column has that name itself."""
    keys = {column: name_key(column) for column in columns}
    if name_key(name) in keys.values():
        return []
    return [column for column, key in keys.items() if key.startswith(f"{name_key(name)}.")]


def with_record(view: View, name: str | None) -> View:
    """The table with the record `name` as one column again, if it was flattened."""
    if not name or not (fields := fields_of(view.frame, name)):
        return view
    spelled = ".".join(fields[0].split(".")[: name.count(".") + 1])
    return Folded(view, spelled, {field[len(spelled) + 1 :]: field for field in fields})
