"""A job's labelled table, with one row for each item. Every mistake in the options shows here, before training."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raoloss.checks.likeness import key_codes
from raoloss.errors import InputError
from raoloss.features.schema import Schema
from raoloss.tables import Labels, TableFile
from raoloss.tables.formats.folder import ImageFolder
from raoloss.tables.identity.records import Records
from raoloss.tables.sample import Sample
from raoloss.workflow.job import ColumnOptions, Job
from raoloss.workflow.reading.annotators import read_items
from raoloss.workflow.reading.columns import ignoring_all_but, note_on_export, with_defaults
from raoloss.workflow.reading.for_model import with_image_paths


@dataclass(frozen=True)
class LabelledData:
    table: TableFile
    columns: ColumnOptions
    """As they are used, under their exact names. An ignored column is no `id` here, and has no type."""
    labels: Labels
    all_others: pd.DataFrame
    """Every column but the labels and the annotator. It is for recognising rows; what is written shows `others`."""
    records: Records
    of_line: np.ndarray
    """The row of each of the file's lines."""
    groups: pd.DataFrame
    """The keys whose rows stay in one fold."""
    notes: list[str]
    verified: dict[int, str]
    """The class of each row that the data itself marks as true."""
    paths_from: Path = Path()

    @property
    def label(self) -> str:
        return str(self.columns.label)

    @cached_property
    def others(self) -> pd.DataFrame:
        return self.records.frame.reset_index(drop=True)

    @cached_property
    def features(self) -> pd.DataFrame:
        """The `others`, with images that open from any folder."""
        return with_image_paths(self.others, self.columns.types, self.paths_from)

    @property
    def column_types(self) -> dict[str, str]:
        """The ID is no feature unless the user gives it a type: it may be the text itself."""
        return ({self.columns.id: "ignored"} if self.columns.id else {}) | dict(self.columns.types)

    @property
    def has_features(self) -> bool:
        return any(self.column_types.get(name) != "ignored" for name in self.others)

    @cached_property
    def notation(self) -> dict[str, Any]:
        """The arguments that tell a model how to read the cells. Decimal commas are left to show themselves."""
        decimal = self.columns.decimal or ("." if self.table.decimal_mark(self.others) == "." else None)
        return {"decimal": decimal, "date_order": self.columns.date_order}

    def schema(self) -> Schema:
        """The use that a classifier would make of each column, for a caller that fits none."""
        from raoloss.checks.screening import screen_columns  # slow to import

        classes, codes = self.labels.strata
        options: dict[str, Any] = {"label_name": self.label, "keys": list(self.groups), **self.notation}
        found = screen_columns(self.features, codes, classes, column_types=self.column_types, **options)
        return replace(found.schema, notes=(*found.notes, *found.schema.notes))


def read_data(job: Job, table: TableFile) -> LabelledData:
    """`table` is the job's open file, or a sample of it."""
    frame = table.read(job.columns.label, *job.columns.more_labels)
    columns = with_defaults(job.columns, table, frame)
    notes = [note_on_export(table.export, columns)] if table.export else []
    if job.ignores_others:
        before, columns = set(columns.ignore), ignoring_all_but(job.features, columns, frame)
        if n_unknown := len(set(columns.ignore) - before):
            notes.append(
                f"The model was fitted with --ignore, so columns that it does not know are ignored: {n_unknown:,}. "
                "--type COLUMN=ignored shows one."
            )
    data = labelled_data(table, frame, columns)
    return replace(data, notes=[*notes, *table.notes, *data.notes, *data.labels.notes()], paths_from=job.paths_from)


def labelled_data(table: TableFile, frame: pd.DataFrame, columns: ColumnOptions) -> LabelledData:
    """`frame` is what `table.read` gave, and `columns` have its exact names."""
    items = read_items(frame, columns, is_export=bool(table.export))
    all_others, ignored = items.all_others, sorted({*columns.ignore, *items.left_out})
    for name in set(columns.label_columns) & {*columns.types, *ignored, columns.id}:
        raise InputError(f"{name!r} is the label column, so --ignore, --id and --type cannot name it.")
    if (group := columns.group) and group not in all_others:
        role = "annotator" if group == columns.annotator else "label"
        raise InputError(f"{group!r} is the {role} column, so --group cannot name it.")
    keys = [name for name in dict.fromkeys([group, columns.id]) if name and _repeats(all_others[name])]
    groups = all_others[keys].rename(columns={name: f"ignored column {at + 1}" for at, name in enumerate(ignored)})
    others = all_others.drop(columns=ignored)
    types = {name: kind for name, kind in columns.types.items() if name in others}
    columns = replace(columns, id=columns.id if columns.id in others else None, ignore=ignored, types=types)
    in_file = others.set_axis(table.rows.index) if isinstance(table, Sample) else others
    records, verified = Records(in_file, columns.id, isinstance(table, ImageFolder)), {}
    if table.export and (lines := sorted(table.export.verified_rows)) and not columns.more_labels:
        marked = zip(
            items.of_line[lines].tolist(), items.labels.texts_of(frame[columns.label].iloc[lines]), strict=True
        )
        verified = {row: text for row, text in marked if items.labels.find(text)}
    return LabelledData(table, columns, items.labels, all_others, records, items.of_line, groups, items.notes, verified)


def _repeats(key: pd.Series) -> bool:
    codes = key_codes(key)
    return bool((codes >= 0).sum() > codes.max() + 1)
