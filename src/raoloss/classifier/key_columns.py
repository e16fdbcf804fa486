"""Recognise the columns that say who labelled a row, or whose row it is."""

import re

import numpy as np
import pandas as pd

from raoloss.cells.numbers import rough_numbers
from raoloss.cells.text import as_text, matches
from raoloss.classifier.label_copies import name_words
from raoloss.features.kinds import ColumnCells, infer_kind

# These match a name's words, joined by spaces.
_ID = r"(id|uid|uuid|guid|key|hash)"
_SUFFIX = rf"({_ID}|no|nr|nbr|number|code|ref|name|username|login|email|initials)"
_LABELLER = re.compile(
    r"((.* )?(annotator|labell?er|rater|grader|tagger|turker|assessor|evaluator|moderator)s?|annotation source|"
    r"(.* )?(annotated|labell?ed|rated|graded|tagged|coded|classified|reviewed|completed) ?by|label source|"
    rf"(qa |label )?reviewer|coder|judge|(crowd |mturk )?worker|reader(?= ?{_ID}))( ?{_SUFFIX})?( \d+)?"
)
_PERSON = r"customer|cust|client|patient|subject|subj|usubj|participant|respondent|speaker|writer|donor|mrn"
_OWNER = (
    r"user|person|individual|author|member|student|employee|account|household|animal|player|driver|session|"
    r"conversation|device"
)
_ENTITY = re.compile(
    rf"(?P<id_first>{_ID} )?(?P<qualifier>.* )?((?P<person>{_PERSON})|{_OWNER})( ?(?P<suffix>{_SUFFIX}))?"
)
_ANY_KEY = re.compile(rf"(.* )?{_ID}|{_ID} .*")

_FEWEST_ENTITIES = 5
_FEWEST_DOUBTFUL_ENTITIES = 30  # fewer may be kinds or counts: of device, of account, of people in a household
_NEAR_COPIES = 0.1  # the share of the measurements' variance that is left within a key's rows
_SAMPLE, _MOST_MEASUREMENTS = 20_000, 50


def names_labeller(name: str, column: pd.Series) -> bool:
    """Whether a column says who labelled each row, going by its name and its cells."""
    if not _LABELLER.fullmatch(" ".join(name_words(name))) or not _holds_keys(column):
        return False
    distinct = as_text(column).drop_null().unique()
    return len(distinct) > 1 and not matches(distinct, r"(?i)^(yes|no|y|n|true|false)$").all()


def names_entity(name: str, table: pd.DataFrame) -> bool:
    """Whether the column `name` of `table` says whose row it is, as the key of a customer or a subject does."""
    words, column = " ".join(name_words(name)), table[name]
    named = _ENTITY.fullmatch(words)
    if not (named or _ANY_KEY.fullmatch(words)) or not _holds_keys(column):
        return False
    values = as_text(column).drop_null()
    distinct = values.unique()
    if not _FEWEST_ENTITIES <= len(distinct) < len(values):
        return False
    is_many = len(distinct) >= _FEWEST_DOUBTFUL_ENTITIES
    if not named:  # such as a lesion's ID, or a shop's, which is a fair feature
        return is_many and _rows_are_near_copies(name, table)
    if named["id_first"] or re.fullmatch(_ID, named["suffix"] or ""):
        return True
    if named["qualifier"] and not named["suffix"]:  # such as "calls per customer"
        return False
    kind = infer_kind(name, ColumnCells(column))[0]
    if kind == "date" or (kind == "text" and words in ("subject", "conversation")):
        return False
    # `S07` is a key anywhere, and a bare number where it stands for a person.
    key = r"^\S*[\d@]\S*$" if named["person"] else r"^\pL+[-_]?\d+$|@"
    return is_many or bool(matches(distinct, key).all())


def _holds_keys(column: pd.Series) -> bool:
    """Not measurements or prose, which may go by the same names."""
    sample = as_text(column.head(2000)).drop_null()
    return len(sample) > 0 and not matches(sample, r"^-?\d+[.,]\d*[1-9]|(\S+\s+){6}").any()


def _rows_are_near_copies(name: str, table: pd.DataFrame) -> bool:
    """Whether most measurements hardly vary among the rows that share a value of this column."""
    codes = pd.factorize(table[name])[0]
    rows = np.argsort(codes, kind="stable")[-_SAMPLE:]
    others = table.drop(columns=name).iloc[rows, :_MOST_MEASUREMENTS].select_dtypes(exclude=["datetime", "datetimetz"])
    numbers = pd.DataFrame({column: rough_numbers(cells) for column, cells in others.items()}, index=range(len(rows)))
    numbers = numbers.loc[:, numbers.nunique() > _FEWEST_ENTITIES]
    within = numbers.groupby(codes[rows]).var().mean() / numbers.var()
    return bool(len(within) > 1 and within.median() < _NEAR_COPIES)
