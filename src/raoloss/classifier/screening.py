"""Columns that would hide wrong labels from the audit, and so are no features unless the user says so."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from raoloss.cells.names import listing
from raoloss.cells.text import as_text, matches
from raoloss.classifier.label_copies import find_label_copies, name_words
from raoloss.features.kinds import ColumnCells, infer_kind

_KEY_WORD = r"(id|uuid|guid|key|no|nr|nbr|num|number|code|ref|name|email)"
_LABELLER = re.compile(
    rf"((.* )?(annotator|labell?er|rater|grader|tagger|turker)|(.* )?(annotated|labell?ed|rated|graded|tagged|coded|"
    rf"classified|reviewed) ?by|reviewer|coder|judge|(crowd |mturk )?worker(?= ?{_KEY_WORD})|worker)( ?{_KEY_WORD})?"
)
_ENTITY = re.compile(
    r"(.* )?(?P<entity>customer|cust|client|user|patient|subject|subj|participant|respondent|person|individual|speaker|"
    r"author|writer|member|student|employee|account|household|donor|animal|player|session|conversation|device)"
    rf"( ?(?P<key>{_KEY_WORD}))?"
)
_FEWEST_ENTITIES = 5
_FEWEST_NAMED_ENTITIES = 30  # fewer values without digits are kinds: of device, of account, of school subject


class ColumnWarning(UserWarning):
    """A column was left out, or may hide wrong labels."""


@dataclass(frozen=True)
class Screening:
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
    """`asked` has the types that the user has set, and `keys` the columns that the user groups the rows by."""
    found = Screening()

    def leave_out(names: list[str], reason: str, fact: str) -> bool:
        if set(names) & set(asked) or len(found.left_out) + len(names) + len(ignored) >= table.shape[1]:
            return False
        found.left_out.update(dict.fromkeys(names, reason))
        found.notes.append(f"{fact} Left out; --type COLUMN=TYPE (in Python, column_types=) keeps a column.")
        return True

    ignored = [name for name, kind in asked.items() if kind == "ignored"]
    for name, column in table.items():
        if name not in keys and _names_labeller(name, column):
            fact = f"Column {name!r} names the labeller, whose mistakes a model would learn."
            leave_out([name], "names the labeller", fact)
        elif name in keys or _names_entity(name, column):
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


def _names_labeller(name: str, column: pd.Series) -> bool:
    return bool(_LABELLER.fullmatch(" ".join(name_words(name)))) and _holds_keys(column) and column.nunique() > 1


def _names_entity(name: str, column: pd.Series) -> bool:
    named = _ENTITY.fullmatch(" ".join(name_words(name)))
    if not named or not _holds_keys(column):
        return False
    values = as_text(column).drop_null()
    distinct = values.unique()
    if not _FEWEST_ENTITIES <= len(distinct) < len(values):
        return False
    if named["key"]:
        return True
    if named[1] is not None:  # such as "calls per customer"
        return False
    kind = infer_kind(name, ColumnCells(column))[0]
    if kind == "date" or (kind == "text" and named["entity"] in ("subject", "conversation")):
        return False
    return len(distinct) >= _FEWEST_NAMED_ENTITIES or bool(matches(distinct, r"^\S*[\d@]\S*$").all())


def _holds_keys(column: pd.Series) -> bool:
    """Not measurements or prose, which may go by the same names."""
    sample = as_text(column.head(2000)).drop_null()
    return len(sample) > 0 and not matches(sample, r"^-?\d+[.,]\d*[1-9]|(\S+\s+){6}").any()
