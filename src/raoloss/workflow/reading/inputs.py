"""Turn the files that `fit` is given into what the classifier takes. Every mistake shows here, before training."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.cells.names import find_name, listing, name_key
from raoloss.checks.likeness import key_codes
from raoloss.checks.screening import screen_columns
from raoloss.errors import InputError
from raoloss.features.schema import NoFeaturesError, Schema
from raoloss.labels.codes import MISSING, encode, to_array
from raoloss.tables import Labels, ReadOptions, find_column, open_table
from raoloss.tables.file import TableFile
from raoloss.tables.formats.folder import ImageFolder
from raoloss.tables.identity.records import Records
from raoloss.tables.sample import numbered_as_in_file
from raoloss.workflow.answers import with_last_run
from raoloss.workflow.job import ColumnOptions, Job
from raoloss.workflow.reading.column_defaults import note_on_export, with_defaults
from raoloss.workflow.reading.layouts import Items, read_items
from raoloss.workflow.reading.spelling import likely_decimal, schema_for

_STRATA = 10


@dataclass(frozen=True)
class TrainingData:
    name: str
    label: str
    label_columns: list[str]
    """`label`, and in the wide layout the columns of the other annotators."""
    id_column: str | None
    annotator: str | None
    labels: Labels
    all_others: pd.DataFrame
    """Every column but the label, as in the file. It is for recognising rows; what is written shows `others`."""
    ignored: list[str]
    features: pd.DataFrame
    column_types: dict[str, str]
    decimal: str | None
    date_order: str | None
    groups: pd.DataFrame
    """The keys whose rows stay in one fold."""
    notes: list[str]
    records: Records
    verified: dict[int, str]
    """The class of each row that the data itself marks as true."""
    hides_columns: bool
    """Whether any is ignored, or is read only through expressions."""

    @property
    def others(self) -> pd.DataFrame:
        return self.all_others.drop(columns=self.ignored)

    @property
    def has_features(self) -> bool:
        return any(self.column_types.get(name) != "ignored" for name in self.features)

    @property
    def strata(self) -> tuple[np.ndarray, np.ndarray]:
        """Classes to screen the columns by, and each row's number among them. Other labels are cut into runs."""
        if self.labels.kind == "class":
            return encode(to_array(self.labels.values))
        codes = pd.factorize(self.labels.values, sort=True)[0]
        ranks = pd.Series(codes).where(codes != MISSING).rank(method="min", pct=True)
        return encode(np.ceil(_STRATA * ranks).to_numpy())

    def schema(self) -> Schema:
        """The use that a classifier would make of each column, for a caller that fits none."""
        classes, codes = self.strata
        found = screen_columns(
            self.features,
            codes,
            classes,
            label_name=self.label,
            keys=list(self.groups),
            column_types=self.column_types,
            decimal=self.decimal,
            date_order=self.date_order,
        )
        return replace(found.schema, notes=(*found.notes, *found.schema.notes))


@dataclass(frozen=True)
class HeldOutData:
    """The labelled rows of --test."""

    table: TableFile
    options: ColumnOptions
    cells: pd.DataFrame
    label_texts: list[str]
    notes: list[str]

    def read(self, schema: Schema) -> tuple[pd.DataFrame, list[str]]:
        """The cells as `schema` parses them, and all notes."""
        try:
            parsed, odd_cells = schema_for(schema, self.table, self.cells, self.options).read(self.cells)
        except InputError as error:
            raise InputError(f"{self.table.name}: {error}") from None
        return parsed, [*self.notes, *(f"{self.table.name}: {note}" for note in odd_cells.values())]


def load_training_data(path: str, columns: ColumnOptions, reading: ReadOptions) -> TrainingData:
    with open_table(path, reading, expect=columns.named) as table:
        return _training_data(table, columns)


def _training_data(table: TableFile, columns: ColumnOptions) -> TrainingData:
    frame = table.read(columns.label, *columns.more_labels)
    columns = with_defaults(columns, table, frame)
    notes = [note_on_export(table.export, columns)] if table.export else []
    items = read_items(frame, columns)
    label, labels, all_others = items.label_columns[0], items.labels, items.all_others
    id_column = find_column(frame, columns.id) if columns.id else None
    ignored = sorted({find_column(frame, name) for name in (*columns.ignore, *items.left_out)})
    types = {find_column(frame, name): kind for name, kind in columns.types.items()}
    types = ({id_column: "ignored"} if id_column else {}) | types  # the key may be the text itself
    for name in set(items.label_columns) & {*types, *ignored}:
        raise InputError(f"{name!r} is the label column, so --ignore, --id and --type cannot name it.")
    group = find_column(frame, columns.group) if columns.group else None
    if group and group not in all_others:
        role = "annotator" if group == items.annotator else "label"
        raise InputError(f"{group!r} is the {role} column, so --group cannot name it.")
    keys = [name for name in (group, id_column) if name and _repeats(all_others[name])]
    groups, others = all_others[list(dict.fromkeys(keys))], all_others.drop(columns=ignored)
    types = {name: kind for name, kind in types.items() if name in others}
    return TrainingData(
        name=table.name,
        label=label,
        label_columns=items.label_columns,
        id_column=id_column if id_column in others else None,
        annotator=items.annotator,
        labels=labels,
        all_others=all_others,
        ignored=ignored,
        features=others,
        column_types=types,
        decimal=columns.decimal or likely_decimal(table, others),
        date_order=columns.date_order,
        groups=groups.rename(columns={name: f"ignored column {place + 1}" for place, name in enumerate(ignored)}),
        hides_columns=bool(ignored or table.replaced),
        verified=_verified(table, frame, items),
        notes=[*notes, *table.notes, *items.notes, *labels.notes()],
        records=Records(
            numbered_as_in_file(others, table),
            id_column if id_column in others else None,
            isinstance(table, ImageFolder),
        ),
    )


def _verified(table: TableFile, frame: pd.DataFrame, items: Items) -> dict[int, str]:
    lines = sorted(table.export.verified_rows) if table.export and len(items.label_columns) == 1 else []
    if not lines:
        return {}
    texts = items.labels.texts_of(frame[items.label_columns[0]].iloc[lines])
    return {int(items.of_line[line]): text for line, text in zip(lines, texts, strict=True) if items.labels.find(text)}


def job_data(job: Job, table: TableFile) -> TrainingData:
    """The job's data, knowing what its folder knows of renamed classes, and with images that open from anywhere."""
    data = _training_data(table, job.columns)
    labels = with_last_run(data.labels, job.out)
    return replace(data, labels=labels, features=with_image_paths(data.features, data.column_types, job.paths_from))


def with_image_paths(frame: pd.DataFrame, column_types: Mapping[str, str], folder: Path) -> pd.DataFrame:
    """With the relative paths of its images starting from `folder`."""
    if folder == Path():
        return frame
    images = (name for name, kind in column_types.items() if kind == "image" and name in frame)
    return frame.assign(
        **{name: frame[name].map(lambda path: str(folder / str(path).strip()), "ignore") for name in images}
    )


def _repeats(key: pd.Series) -> bool:
    codes = key_codes(key)
    return bool((codes >= 0).sum() > codes.max() + 1)


def _test_rows(frame: pd.DataFrame, data: TrainingData, columns: ColumnOptions) -> tuple[pd.DataFrame, pd.Series]:
    """The test file's rows and their labels. If it has annotators as the data does, their majority is the label."""
    present = set(map(name_key, frame))
    columns = replace(columns, label=data.label, id=data.id_column, annotator=data.annotator)
    layout = [columns.annotator, columns.id] if columns.annotator else data.label_columns
    if data.labels.is_majority and present >= set(map(name_key, layout)):
        items = read_items(frame, replace(columns, ignore=()))
        return items.all_others, items.labels.values
    return frame, frame[find_name(frame.columns, "label" if data.label_columns[1:] else data.label)]


def load_test_data(path: str, data: TrainingData, columns: ColumnOptions, reading: ReadOptions) -> HeldOutData:
    with open_table(path, reading, expect=[*data.label_columns, *data.features]) as table:
        frame = table.read(*data.label_columns)
    try:
        frame, cells = _test_rows(frame, data, columns)
        texts = data.labels.texts_of(cells)
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    names = {name for text in set(texts) - {""} for name in data.labels.names_in(text)}
    unknown = sorted(names.difference(data.labels.classes))
    if not any(texts) or (names and len(unknown) == len(names)):
        raise InputError(f"{table.name}: None of its labels is a class of {data.name}.")
    notes = [f"{table.name}: {note}" for note in table.notes]
    if unknown:
        notes.append(f"Test labels that the training data lacks count as misses: {listing(unknown)}.")
    test = HeldOutData(table, columns, frame[texts != ""], texts[texts != ""].tolist(), notes)
    with suppress(NoFeaturesError):  # that is a fault of the training data, and is reported as such
        test.read(data.schema())  # a missing or unreadable column shows now, and not after the training
    return test
