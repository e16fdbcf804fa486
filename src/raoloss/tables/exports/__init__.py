"""The exports of labelling tools, each as an ordinary table with one row for each answer."""

import pandas as pd

from raoloss.cells.names import match_name
from raoloss.tables.exports import doccano, label_studio, mechanical_turk, prodigy
from raoloss.tables.views import View

_READERS = (label_studio.read_tasks, label_studio.read_rows, prodigy.read, mechanical_turk.read, doccano.read)


def as_export(records: View, label: str | None) -> View:
    """With its `export` set, if the records have a tool's columns. `label` is what the user has named, if anything."""
    return next(filter(None, (read(records, label) for read in _READERS)), records)


def key_of(stored: pd.DataFrame) -> str | None:
    """The column that names the item, if these records are a tool's."""
    export = as_export(View(stored), None).export
    return match_name(stored, export.key) if export else None
