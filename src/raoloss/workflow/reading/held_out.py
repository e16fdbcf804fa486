"""The labelled rows of --test."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from raoloss.cells.names import find_name, listing, match_name
from raoloss.errors import InputError, naming
from raoloss.features.schema import NoFeaturesError, Schema
from raoloss.tables import open_table
from raoloss.workflow.job import Job
from raoloss.workflow.reading.annotators import read_items
from raoloss.workflow.reading.columns import as_in
from raoloss.workflow.reading.data import LabelledData
from raoloss.workflow.reading.for_model import parsed_for


class HeldOutData:
    """`label_texts` has the labels as the training `data` spells them, and `cells` their rows."""

    def __init__(self, job: Job, data: LabelledData) -> None:
        self._job, labels, names = job, data.labels, data.columns.label_columns
        reading = replace(job.reading, sheet=job.test_sheet)
        with open_table(str(job.test), reading, expect=[*names, *data.others]) as self._table:
            frame = self._table.read(*names)
        with naming(self._table.name):
            frame, cells = self._items(frame, data)
            texts = labels.texts_of(cells)
            used = labels.names_used(texts)
            if not any(texts) or (used and used.isdisjoint(labels.classes)):
                raise InputError(f"None of its labels is a class of {data.table.name}.")
        self.cells, self.label_texts = frame[texts != ""], texts[texts != ""]
        self.notes = [f"{self._table.name}: {note}" for note in self._table.notes]
        if unknown := sorted(used.difference(labels.classes)):
            self.notes.append(f"Test labels that the training data lacks count as misses: {listing(unknown)}.")
        with suppress(NoFeaturesError):  # that is a fault of the training data, and is reported as such
            self.read(data.schema())  # a missing or unreadable column shows now, and not after the training

    def read(self, schema: Schema) -> tuple[pd.DataFrame, list[str]]:
        """The cells as `schema` parses them, and all notes."""
        parsed, odd_cells = parsed_for(schema, self._table, self.cells, self._job)
        return parsed, [*self.notes, *(f"{self._table.name}: {note}" for note in odd_cells)]

    def _items(self, frame: pd.DataFrame, data: LabelledData) -> tuple[pd.DataFrame, pd.Series]:
        """The rows and their labels. If the file has annotators as the data does, their majority is the label."""
        own = data.columns
        layout = replace(own, id=own.id if own.annotator else None, ignore=(), types={}, group=None)
        if data.labels.is_majority and all(match_name(frame, name) for name in layout.named):
            items = read_items(frame, as_in(layout, self._table, frame), is_export=bool(self._table.export))
            return items.all_others, items.labels.values
        return frame, frame[find_name(frame, "label" if own.more_labels else data.label)]
