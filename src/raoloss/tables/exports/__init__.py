"""The exports of labelling tools, each as an ordinary table with one row for each answer."""

import pandas as pd

from raoloss.cells.names import match_name
from raoloss.tables.exports import doccano, label_studio, mechanical_turk, prodigy
from raoloss.tables.views import View

_RECORDS_TO_TELL = 1000
_READERS = (label_studio.read_tasks, label_studio.read_rows, prodigy.read, mechanical_turk.read, doccano.read)


def view_of_export(records: View, label: str | None) -> View | None:
    """The answers, with the view's `export` set, if a file's own records have the columns of a tool's export.

    `label` is the column that the user has named, if any.
    """
    return next(filter(None, (read(records, label) for read in _READERS)), None)


def key_of(stored: pd.DataFrame) -> str | None:
    """The column that names the item, if these records are a tool's."""
    view = view_of_export(View(stored.head(_RECORDS_TO_TELL)), None)
    return match_name(stored, view.export.key) if view and view.export else None
