"""The exports of labelling tools, each as an ordinary table with one row for each answer."""

import pandas as pd

from raoloss.tables.exports import doccano, label_studio, mechanical_turk, prodigy
from raoloss.tables.views import View, with_record

_RECORDS_TO_TELL = 1000
_READERS = (label_studio.read_tasks, label_studio.read_rows, prodigy.read, mechanical_turk.read, doccano.read)


def view_of(stored: pd.DataFrame, label: str | None) -> View:
    """The table to work on, for a file's own records and the label column that the user has named, if any."""
    view = next(filter(None, (read(stored, label) for read in _READERS)), None)
    return view or with_record(View(stored), label)


def key_of(stored: pd.DataFrame) -> str | None:
    """The column that names the item, if these records are a tool's."""
    export = view_of(stored.head(_RECORDS_TO_TELL), None).export
    return export.key if export and export.key in stored else None
