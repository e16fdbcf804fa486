"""The exports of labelling tools, each as an ordinary table with one row for each answer."""

import pandas as pd

from raoloss.cells.names import match_name
from raoloss.tables.exports import doccano, label_studio, mechanical_turk, prodigy
from raoloss.tables.views import View

_RECORDS_TO_TELL = 1000
_READERS = (label_studio.read_tasks, label_studio.read_rows, prodigy.read, mechanical_turk.read, doccano.read)


def view_of_export(stored: pd.DataFrame, label: str | None) -> View | None:
    """Recognise a tool's export by its columns.

    Args:
        stored: A file's own records.
        label: The label column that the user has named, if any.

    Returns:
        The answers, with the view's `export` set. None if the records are no tool's.
    """
    return next(filter(None, (read(stored, label) for read in _READERS)), None)


def key_of(stored: pd.DataFrame) -> str | None:
    """The column that names the item, if these records are a tool's."""
    view = view_of_export(stored.head(_RECORDS_TO_TELL), None)
    return match_name(stored, view.export.key) if view and view.export else None
