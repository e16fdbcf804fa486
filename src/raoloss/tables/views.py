"""The table that the commands work on, where it differs from the one that is stored, and the way back."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

Edits = Mapping[str, Mapping[int, Any]]
"""New cells, by column and then by row. A column that the table lacks is added."""

RowCells = dict[str, Any]
"""Some cells of one row, by column."""


@dataclass(frozen=True)
class Export:
    """What a labelling tool uses the columns of its export for."""

    tool: str
    key: str | None
    """The item that an answer is about."""
    annotator: str | None
    """None if there are no annotators to tell apart."""
    answers: Sequence[str]
    """Every column that annotators filled in. New data lacks these, so none is a feature."""
    bookkeeping: Sequence[str]
    """The tool's own columns, the annotator's among them. These are no features either."""
    label: str | None = None
    """None where several columns could be the label."""
    void_rows: frozenset[int] = frozenset()
    """The rows whose answer would not count even if it were corrected."""
    verified_rows: frozenset[int] = frozenset()
    """The rows whose answer is marked as the truth."""


@dataclass(frozen=True)
class View:
    """A table made from a file's own records. `stored_edits` turns edits of it into edits of those records."""

    frame: pd.DataFrame
    stored_edits: Callable[[Edits], Edits] = dict
    notes: Sequence[str] = ()
    export: Export | None = None

    def derived(self, frame: pd.DataFrame, back: Callable[[Edits], Edits] = dict) -> "View":
        """A view of another frame, whose edits `back` turns into edits of this one."""
        return replace(self, frame=frame, stored_edits=lambda edits: self.stored_edits(back(edits)))

    def with_column(self, name: str, cells: Iterable[Any], write: Callable[[RowCells, Any], RowCells]) -> "View":
        """With a column made from the others. `write(row, cell)` gives the cells that make a row show a new one."""

        def back(edits: Edits) -> Edits:
            found = defaultdict(dict, {column: dict(edits[column]) for column in edits if column != name})
            for row, cell in edits.get(name, {}).items():
                edited = {column: found[column][row] for column in found if row in found[column]}
                for column, new in write(self.frame.iloc[row].to_dict() | edited, cell).items():
                    found[column][row] = new
            return found

        return self.derived(self.frame.assign(**{name: pd.Series(list(cells), self.frame.index, object)}), back)

    def without(self, columns: Iterable[str]) -> "View":
        """Without these columns, which edits can still reach through others."""
        return self.derived(self.frame.drop(columns=list(columns)))

    def counting(self, what: str, count: int) -> "View":
        """With a note on how many of something there are, if there are any."""
        return replace(self, notes=[*self.notes, f"{what}: {count:,}."]) if count else self
