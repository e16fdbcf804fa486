"""Columns that would hide wrong labels from the audit, and so are no features unless the user says so."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from raoloss.cells.names import listing
from raoloss.classifier.key_columns import names_entity, names_labeller
from raoloss.classifier.label_copies import find_label_copies, find_votes_and_results

_LEFT_OUT = "Left out; --type COLUMN=TYPE (in Python, column_types=) keeps a column."


class ColumnWarning(UserWarning):
    """A column was left out, or may hide wrong labels."""


@dataclass(frozen=True)
class Screening:
    """What `screen_columns` has found."""

    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each column."""
    entities: list[str] = field(default_factory=list)
    """The columns whose rows stay in one fold."""
    notes: list[str] = field(default_factory=list)


def screen_columns(
    table: pd.DataFrame,
    labels: np.ndarray,
    classes: np.ndarray,
    label_name: str,
    asked: Mapping[str, str],
    keys: Collection[str],
) -> Screening:
    """Find the columns that name the labeller, name whose row it is, or restate the label.

    Args:
        table: The features, as given.
        labels: Each row's class as a position in `classes`, or `MISSING`; shape (rows,).
        classes: The names of the classes.
        label_name: The name of the label column, which a copy's name may resemble.
        asked: The types that the user has set, by column. Such a column is not left out.
        keys: The columns that the user groups the rows by.

    Returns:
        The columns to leave out, those that group the rows, and notes for the user.
    """
    found = Screening()

    def leave_out(names: list[str], reason: str, fact: str) -> bool:
        if set(names) & set(asked) or len(found.left_out) + len(names) + len(ignored) >= table.shape[1]:
            return False
        found.left_out.update(dict.fromkeys(names, reason))
        found.notes.append(f"{fact} {_LEFT_OUT}")
        return True

    ignored = [name for name, kind in asked.items() if kind == "ignored"]
    if votes := [name for name in find_votes_and_results(table, labels, classes, label_name) if name not in asked]:
        found.left_out.update(dict.fromkeys(votes, "restates the label"))  # even if no other column remains
        found.notes.append(f"Votes and results of an earlier round restate the label: {listing(votes)}. {_LEFT_OUT}")
    for name, column in table.drop(columns=votes).items():
        if name not in keys and names_labeller(name, column):
            fact = f"Column {name!r} names the labeller, whose mistakes a model would learn."
            leave_out([name], "names the labeller", fact)
        elif name in keys or names_entity(name, table):
            fact = f"Column {name!r} says whose row it is, so a model could look the label up."
            if leave_out([name], "groups the rows", fact) or name in ignored:
                found.entities.append(name)
    for copy in find_label_copies(table.drop(columns=[*ignored, *found.left_out]), labels, classes, label_name):
        names = listing(copy.columns)
        subject = f"Columns {names} together decide" if copy.columns[1:] else f"Column {names} decides"
        fact = f"{subject} the label in {copy.agreement:.1%} of the rows"
        if not (
            copy.is_label and leave_out(copy.columns, "restates the label", f"{fact}, and would hide every error.")
        ):
            found.notes.append(
                f"{fact}. What was derived from the label hides every error: leave it out with --ignore."
            )
    return found
