"""Mechanical Turk's batch results: a row for each assignment, with `Input.` and `Answer.` columns among its own."""

import json
import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from raoloss.cells.names import match_name
from raoloss.cells.text import as_text, matches
from raoloss.errors import InputError
from raoloss.tables.exports.roles import with_roles
from raoloss.tables.json_text import rewritten
from raoloss.tables.nested import Shape, with_value
from raoloss.tables.views import Edits, Folded, Respelled, View

_KEY, _ANNOTATOR, _STATUS = "HITId", "WorkerId", "AssignmentStatus"
_INPUT, _ANSWER, _FORM = "Input.", "Answer.", "Answer.taskAnswers"


def read(stored: pd.DataFrame, asked: str | None) -> View | None:
    """The answers, if `stored` is a batch of results. `asked` is the label that the user has named."""
    view: View = Respelled(stored, (_KEY, _ANNOTATOR, _STATUS, _INPUT, _ANSWER))
    if not {_KEY, _ANNOTATOR} <= set(view.frame) or not _answers(view.frame):
        return None
    is_rejected = matches(as_text(view.frame.reindex(columns=[_STATUS])[_STATUS]), "(?i)^rejected$")
    view = _WithoutRejected(view, is_rejected)
    if _FORM in view.frame and not match_name([_FORM], asked):
        view = _OpenedForms(view)
    for name, columns in _radio_buttons(view.frame).items():
        if name not in view.frame and not match_name(columns.values(), asked):
            view = Folded(view, name, columns)
    own = [name for name in view.frame if not name.startswith(_INPUT)]
    answers = _answers(view.frame)
    return with_roles(
        view,
        "Mechanical Turk",
        key=_KEY,
        annotator=_ANNOTATOR,
        answers=answers,
        bookkeeping=own,
        asked=asked,
        void_rows=np.flatnonzero(is_rejected).tolist(),
    )


def _answers(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame if f"{name}.".startswith(_ANSWER)]


def _radio_buttons(frame: pd.DataFrame) -> dict[str, dict[str, str]]:
    """A form gives each button a column of true or false: `Answer.topic.sport`, or `Answer.sport.on`."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for column in _answers(frame):
        texts = as_text(frame[column]).drop_null().unique()
        if len(texts) and matches(texts, "(?i)^(true|false)$").all():
            name, _, button = re.sub(r"(?i)\.on$", "", column).rpartition(".")
            groups[name][button] = column
    return {name: columns for name, columns in groups.items() if len(columns) > 1}


class _WithoutRejected(View):
    """The answers of an assignment that the requester has rejected are empty."""

    def __init__(self, view: View, is_rejected: np.ndarray) -> None:
        super().__init__(view)
        source = view.frame
        emptied = {name: source[name].astype(object).mask(is_rejected, None) for name in _answers(source)}
        self.frame = source.assign(**emptied)
        if n_rejected := int(is_rejected.sum()):
            self.notes.append(f"Assignments that were rejected count as no answer: {n_rejected:,}.")


class _OpenedForms(View):
    """Some forms put all their answers into one cell, as JSON. Here each has a column, as with other forms."""

    def __init__(self, source: View) -> None:
        super().__init__(source)
        self._cells = [cell if isinstance(cell, str) else "[{}]" for cell in self.frame[_FORM]]
        self._forms = list(map(_form, self._cells))
        self._shape = Shape(self._forms)
        answers = self._shape.frame(self._forms).add_prefix(_ANSWER)
        self._names = set(answers)
        self.frame = pd.concat([self.frame.drop(columns=_FORM), answers], axis=1)

    def _source_edits(self, edits: Edits) -> Edits:
        forms: dict[int, Any] = {}
        for name in self._names & set(edits):
            path = self._shape.path_of(name.removeprefix(_ANSWER))
            for row, cell in edits[name].items():
                forms[row] = with_value(forms.get(row, self._forms[row]), path, cell)
        cells = {
            row: rewritten(self._cells[row], [self._forms[row]], [form], self._cells[row].isascii())
            for row, form in forms.items()
        }
        return {name: cells for name, cells in edits.items() if name not in self._names} | {_FORM: cells}


def _form(cell: str) -> dict[str, Any]:
    try:
        (form,) = json.loads(cell)
        return dict(form.items())
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"The column {_FORM!r} should hold a form's answers as JSON, but has {cell[:40]!r}.") from None
