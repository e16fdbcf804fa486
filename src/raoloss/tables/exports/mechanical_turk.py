"""Mechanical Turk's batch results: a row for each assignment, with `Input.` and `Answer.` columns among its own."""

import re
from collections import defaultdict
from dataclasses import replace

import jmespath
import numpy as np
import pandas as pd

from raoloss.cells.names import match_name, name_key
from raoloss.cells.text import as_text, matches
from raoloss.errors import InputError
from raoloss.tables.expressions import Expression, spelled_path, with_expressions
from raoloss.tables.nested import Shape, parsed
from raoloss.tables.views import Export, RowCells, View


def read(view: View, asked: str | None) -> View | None:
    """The answers, if the records are a batch of results. `asked` is the label that the user has named."""
    frame = view.frame
    key, annotator, status, form = (
        match_name(frame, name) for name in ("HITId", "WorkerId", "AssignmentStatus", "Answer.taskAnswers")
    )
    if not (key and annotator and _columns(frame, "answer")):
        return None
    is_rejected = matches(as_text(frame[status]), "(?i)^rejected$") if status else np.zeros(len(frame), bool)
    counted = {name: frame[name].astype(object).mask(is_rejected, None) for name in _columns(frame, "answer")}
    view = view.derived(frame.assign(**counted))
    view = view.counting("Assignments that were rejected count as no answer", int(is_rejected.sum()))
    if form and not match_name([form], asked) and (fields := _fields_of_form(view.frame[form])):
        view = with_expressions(view, fields).without([form])
    for name, buttons in _radio_buttons(view.frame).items():
        if name not in view.frame and not match_name(buttons.values(), asked):
            view = _with_pressed(view, name, buttons)
    own = [name for name in view.frame if name not in _columns(frame, "input")]
    void = frozenset(np.flatnonzero(is_rejected).tolist())
    export = Export("Mechanical Turk", key, annotator, _columns(view.frame, "answer"), own, void_rows=void)
    return replace(view, export=export)


def _columns(frame: pd.DataFrame, prefix: str) -> list[str]:
    return [name for name in frame if name_key(name).partition(".")[0] == prefix]


def _fields_of_form(cells: pd.Series) -> dict[str, Expression]:
    """Some forms put all their answers into one cell, as JSON. Each gets the name that other forms would give it."""
    forms = (jmespath.search("[0]", parsed(cell)) for cell in cells)
    paths = Shape(form for form in forms if isinstance(form, dict)).paths()
    found = {".".join(["Answer", *path]): jmespath.compile(spelled_path("[0]", path)) for path in paths}
    return {name: Expression(str(cells.name), compiled) for name, compiled in found.items()}


def _radio_buttons(frame: pd.DataFrame) -> dict[str, dict[str, str]]:
    """A form gives each button a column of true or false: `Answer.topic.sport`, or `Answer.sport.on`."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for column in _columns(frame, "answer"):
        texts = as_text(frame[column]).drop_null()
        if len(texts) and matches(texts, "(?i)^(true|false)$").all():
            name, _, button = re.sub(r"(?i)\.on$", "", column).rpartition(".")
            groups[name][button] = column
    return {name: buttons for name, buttons in groups.items() if len(buttons) > 1}


def _with_pressed(view: View, name: str, buttons: dict[str, str]) -> View:
    """With one column in place of the buttons' own, which lists those that were pressed."""
    rows = view.frame[list(buttons.values())].to_numpy(object)
    spelled = {str(cell).lower(): cell for cell in rows.flat}

    def write(_: RowCells, pressed: list[str]) -> RowCells:
        if not set(pressed) <= set(buttons):
            raise InputError(f"The form {name!r} has no button for the class {pressed[0]!r}.")
        return {column: spelled["true" if button in pressed else "false"] for button, column in buttons.items()}

    cells = ([button for button, cell in zip(buttons, row, strict=True) if str(cell).lower() == "true"] for row in rows)
    return view.with_column(name, cells, write).without(buttons.values())
