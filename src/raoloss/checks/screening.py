"""Choose the columns of a training table. Only the user's option, a known layout or the labels' evidence drops one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from raoloss.cells.names import find_name, listing
from raoloss.cells.numbers import rough_numbers
from raoloss.checks.association import informs
from raoloss.checks.keys import find_entity, find_ids, is_code
from raoloss.checks.leaks import Leak, find_leaks, find_votes_and_results
from raoloss.checks.likeness import alike_in_table
from raoloss.features.kinds import RUNNING_NUMBER, Column
from raoloss.features.schema import NoFeaturesError, Schema, infer_schema
from raoloss.labels.codes import MISSING

_SAMPLE_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2_000_000, 1_000, 20_000
_LEAKS_IN_FULL = 3
_RESTATES, _GROUPS = "restates the label", "groups the rows"
_LEFT_OUT = "Left out; --type COLUMN=TYPE (in Python, column_types=) keeps a column."
_ADVICE = (
    "What was derived from the label hides every error: leave it out with --ignore "
    '(in Python, as "ignored" in column_types=).'
)


class ColumnWarning(UserWarning):
    """A column was left out, or may hide wrong labels."""


@dataclass(eq=False)
class Screening:
    """The use of each column, and what to tell the user about it."""

    schema: Schema
    parsed: pd.DataFrame
    asked: Collection[str]
    """The columns whose type the user has set."""
    notes: list[str]
    entity: str | None = None
    """The column that was found to say whose row it is."""

    def leave_out(self, names: list[str], reason: str) -> bool:
        """Stop using these columns, unless the user has asked for one of them or no other would be left."""
        if set(names) & set(self.asked) or all(column.name in names for column in self.schema.used):
            return False
        columns = (Column(one.name, "ignored", reason) if one.name in names else one for one in self.schema.columns)
        self.schema = replace(self.schema, columns=tuple(columns))
        return True


def screen_columns(
    table: pd.DataFrame,
    labels: np.ndarray,
    classes: np.ndarray,
    *,
    label_name: str = "",
    keys: Collection[str] = (),
    column_types: Mapping[Any, str] | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Screening:
    """Decide how each column is used, and say which ones give the label away.

    `labels` are positions in `classes`, or `MISSING`. The user groups the rows by `keys`, which are then no features.
    The other options are those of `infer_schema`, and a column whose type the user has set is used as asked.
    """
    asked = {find_name(table.columns, name): kind for name, kind in (column_types or {}).items()}
    size = np.clip(_SAMPLE_CELLS // max(table.shape[1], 1), _FEWEST_ROWS, _MOST_ROWS)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels != MISSING))[:size]
    sample, notes = table.iloc[rows], []
    if votes := [one for one in find_votes_and_results(sample, labels[rows], classes, label_name) if one not in asked]:
        notes.append(f"Votes and results of an earlier round restate the label: {listing(votes)}. {_LEFT_OUT}")
    reasons = dict.fromkeys(votes, _RESTATES)
    if set(table) - set(keys) - {name for name, kind in asked.items() if kind == "ignored"}:
        reasons |= {name: _GROUPS for name in keys if name in table and name not in asked}
    try:
        types = asked | dict.fromkeys(reasons, "ignored")
        schema = infer_schema(table, column_types=types, decimal=decimal, date_order=date_order)
    except NoFeaturesError as error:
        raise NoFeaturesError(" ".join([str(error), *notes])) from None
    columns = tuple(replace(column, reason=reasons.get(column.name, column.reason)) for column in schema.columns)
    found = Screening(replace(schema, columns=columns), schema.parse(table), asked, notes)
    _screen_ids(found, sample, rows, labels[rows])
    # A row's copies agree with it in every column, and so prove nothing.
    rows = rows[~pd.Series(alike_in_table(found.parsed.iloc[rows], found.schema)).duplicated().to_numpy()]
    _screen_entities(found, rows, labels[rows])
    _screen_leaks(found, rows, labels[rows], classes)
    return found


def _screen_ids(found: Screening, sample: pd.DataFrame, rows: np.ndarray, labels: np.ndarray) -> None:
    """Leave out the IDs. Where one follows the label it might be a rank, so the user is told."""
    ids = find_ids(found.parsed.iloc[rows], list(found.schema.used), labels)
    ids = ids if found.leave_out(ids, "an ID: a different number in each row") else []
    running = [column.name for column in found.schema.columns if column.reason == RUNNING_NUMBER]
    for name in [*running, *ids]:
        if informs(pd.Series(rough_numbers(sample[name])), labels):
            found.notes.append(
                f"Column {name!r} only numbers the rows, in an order that follows the label. {_LEFT_OUT}"
            )


def _screen_entities(found: Screening, rows: np.ndarray, labels: np.ndarray) -> None:
    columns = [column for column in found.schema.used if column.name not in found.asked]
    if entity := find_entity(found.parsed, columns, rows, labels):
        found.entity = entity.name
        note = f"Column {entity.name!r} says whose row it is: rows with one value have one label, so they share a fold."
        is_left_out = is_code(entity, found.parsed[entity.name]) and found.leave_out([entity.name], _GROUPS)
        found.notes.append(f"{note} {_LEFT_OUT}" if is_left_out else note)


def _screen_leaks(found: Screening, rows: np.ndarray, labels: np.ndarray, classes: np.ndarray) -> None:
    columns, kept = [column for column in found.schema.used if column.name != found.entity], []
    for leak in find_leaks(found.parsed.iloc[rows], columns, labels, classes):
        if leak.is_label and found.leave_out(leak.columns, _RESTATES):
            found.notes.append(f"{_fact(leak)}, and would hide every error. {_LEFT_OUT}")
        else:
            kept.append(leak)
    if kept:
        rest = [name for leak in kept[_LEAKS_IN_FULL:] for name in leak.columns]
        facts = [*map(_fact, kept[:_LEAKS_IN_FULL]), *([f"The like holds for {listing(rest)}"] if rest else [])]
        found.notes.append(f"{'. '.join(facts)}. {_ADVICE}")


def _fact(leak: Leak) -> str:
    names = listing(leak.columns)
    subject = f"Columns {names} together decide" if leak.columns[1:] else f"Column {names} decides"
    return f"{subject} the label in {leak.agreement:.1%} of the rows"
