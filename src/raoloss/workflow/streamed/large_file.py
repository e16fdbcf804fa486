"""A large file as its sample has shown it: how its cells are read, its labels, and which rows belong together."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from raoloss.audit.evidence import Grouping
from raoloss.cells.names import listing
from raoloss.classifier.copies import copies_by_digest, group_rows, row_digests
from raoloss.errors import InputError
from raoloss.features.column_reader import Notes
from raoloss.labels.codes import MISSING
from raoloss.progress import Progress
from raoloss.report.wording import counted
from raoloss.tables import find_column
from raoloss.tables.excerpt import ParquetExcerpt
from raoloss.tables.parquet import ParquetFile
from raoloss.workflow.inputs import TrainingData, with_image_paths
from raoloss.workflow.job import Job
from raoloss.workflow.streamed.sampling import Sample


class LargeFile:
    """`data` has the rows of `sample`, and maybe others.

    Attributes:
        labels: Each row's class, as a position among those of `data`, or `MISSING`.
        notes: On odd cells of the rows that have been parsed.
    """

    def __init__(self, job: Job, table: ParquetFile, sample: Sample, data: TrainingData) -> None:
        self._job, self._table, self._data = job, table, data
        self.schema, self.notes = data.schema(), Notes()
        cells = data.features.dtypes
        as_written = [one for one in self.schema.used if one.kind in ("number", "date") and cells[one.name].kind == "O"]
        # The cell that shows whether the day or the month comes first may be in the last row.
        parts = table.parts([column.name for column in as_written]) if as_written else ()
        self._notation = {**self.schema.evidence([]), **replace(self.schema, columns=tuple(as_written)).evidence(parts)}
        by_spelling = np.full(sample.spellings.max() + 2, MISSING, np.int16)
        classes = pd.Index(data.labels.classes).get_indexer(data.labels.texts)
        by_spelling[sample.spellings[data.records.places]] = classes
        self.labels = by_spelling[sample.spellings]

    def parsed(self, cells: pd.DataFrame) -> pd.DataFrame:
        try:
            with_paths = with_image_paths(cells, self._data.column_types, self._job.paths_from)
            parsed, notes = self.schema.read(with_paths, self._notation)
        except InputError as error:
            raise InputError(f"{self._table.name}: {error}") from None
        self.notes = notes | self.notes
        return parsed

    def parts(self, progress: Progress, stage: str) -> Iterator[pd.DataFrame]:
        """The used columns and the ID, indexed by the rows' places."""
        names = [column.name for column in self.schema.used] + list(filter(None, [self._data.id_column]))
        for part in self._table.parts(names):
            progress(stage, part.index.start / self._table.n_rows)
            yield part
        progress(stage, 1)

    def groups(self, progress: Progress) -> tuple[np.ndarray, list[str]]:
        """A number for each row, shared by its copies and its group, and notes on them."""
        digests = (row_digests(self.parsed(part), self.schema) for part in self.parts(progress, "Finding copies"))
        copies, data, notes = copies_by_digest(np.hstack(list(digests))), self._data, []
        if repeats := len(copies) - copies.max() - 1:
            notes.append(f"Rows that repeat another: {repeats:,}. A row is never judged by a model that saw its copy.")
        # A key that repeats in the file need not repeat in the sample.
        named = [find_column(data.all_others, name) for name in (self._job.columns.group, data.id_column) if name]
        keys = [self._table.column(name) for name in dict.fromkeys([*named, *data.group_columns])]
        groups = group_rows(Grouping(copies, copies), keys).groups
        if groups.max() != copies.max():
            shown = [key.name if key.name in data.others else "an ignored column" for key in keys if not key.is_unique]
            notes.append(
                f"The rows fall into {counted(groups.max() + 1, 'group')} by {listing(shown)}. "
                "A row is never judged by a model that saw its group."
            )
        return groups.astype(np.int32), notes

    def excerpt(self, places: np.ndarray) -> TrainingData:
        """Other rows of the file, read as the sample was, and with the notes on the labels of the whole file."""
        data, frame = self._data, ParquetExcerpt(self._table, places).read()
        all_others = frame[list(data.all_others)]
        notes = [note for note in data.notes if note not in set(data.labels.notes())]
        whole = pd.Categorical.from_codes(self.labels, list(data.labels.classes.values()))
        return replace(
            data,
            labels=replace(data.labels, values=data.labels.values_of(self.labels[places])),
            all_others=all_others,
            features=all_others[list(data.features)],
            groups=all_others[[]],
            notes=notes + replace(data.labels, values=pd.Series(whole)).notes(),
            records=replace(data.records, frame=all_others[list(data.records.frame)], places=places),
        )
