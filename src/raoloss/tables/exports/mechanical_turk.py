"""Mechanical Turk's batch results: a row for each assignment, with `Input.` and `Answer.` columns among its own."""

import re
from collections import defaultdict

import jmespath
import numpy as np
import pandas as pd

from raoloss.cells.names import match_name
from raoloss.cells.text import as_text, matches
from raoloss.errors import InputError
from raoloss.tables.exports.roles import with_roles
from raoloss.tables.expressions import Expression, Selected, spelled_path
from raoloss.tables.nested import Shape, parsed
from raoloss.tables.views import Export, Folded, Respelled, View

_KEY, _ANNOTATOR, _STATUS = "HITId", "WorkerId", "AssignmentStatus"
_INPUT, _ANSWER, _FORM = "Input.", "Answer.", "Answer.taskAnswers"


def read(records: View, asked: str | None) -> View | None:
    """The answers, if the records are a batch of results. `asked` is the label that the user has named."""
    view: View = Respelled(records, (_KEY, _ANNOTATOR, _STATUS, _INPUT, _ANSWER))
    frame = view.frame
    if not {_KEY, _ANNOTATOR} <= set(frame) or not _answers(frame):
        return None
    is_rejected = matches(as_text(frame.reindex(columns=[_STATUS])[_STATUS]), "(?i)^rejected$")
    view.frame = frame.assign(**{name: frame[name].astype(object).mask(is_rejected, None) for name in _answers(frame)})
    if is_rejected.any():
        view.notes.append(f"Assignments that were rejected count as no answer: {is_rejected.sum():,}.")
    if _FORM in frame and not match_name([_FORM], asked):
        view = Selected(view, _fields_of_forms(frame[_FORM]))
        view.frame = view.frame.drop(columns=_FORM)
    for name, columns in _radio_buttons(view.frame).items():
        if name not in view.frame and not match_name(columns.values(), asked):
            view = Folded(view, name, columns)
    own, void = [name for name in view.frame if not name.startswith(_INPUT)], np.flatnonzero(is_rejected).tolist()
    export = Export("Mechanical Turk", _KEY, _ANNOTATOR, None, _answers(view.frame), own, frozenset(void))
    return with_roles(view, export, asked)


def _answers(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame if f"{name}.".startswith(_ANSWER)]


def _fields_of_forms(cells: pd.Series) -> dict[str, Expression]:
    """Some forms put all their answers into one cell, as JSON. Each gets the name that other forms would give it."""
    forms = {cell: jmespath.search("[0]", parsed(cell)) for cell in cells.dropna()}
    for cell in (cell for cell, form in forms.items() if not isinstance(form, dict)):
        raise InputError(f"The column {_FORM!r} should hold a form's answers as JSON, but has {cell[:40]!r}.")
    paths = Shape(forms.values()).paths()
    return {_ANSWER + ".".join(path): Expression(_FORM, jmespath.compile(spelled_path("[0]", path))) for path in paths}


def _radio_buttons(frame: pd.DataFrame) -> dict[str, dict[str, str]]:
    """A form gives each button a column of true or false: `Answer.topic.sport`, or `Answer.sport.on`."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for column in _answers(frame):
        texts = as_text(frame[column]).drop_null().unique()
        if len(texts) and matches(texts, "(?i)^(true|false)$").all():
            name, _, button = re.sub(r"(?i)\.on$", "", column).rpartition(".")
            groups[name][button] = column
    return {name: columns for name, columns in groups.items() if len(columns) > 1}
