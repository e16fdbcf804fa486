"""Turn the files that `fit` is given into what the classifier takes. Every mistake shows here, before training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa

from raoloss.cells.names import find_name, listing
from raoloss.cells.notation import needed_settings
from raoloss.cells.numbers import WrittenNumbers
from raoloss.cells.text import as_text, matches
from raoloss.errors import InputError
from raoloss.features.schema import Schema, infer_schema
from raoloss.tables import LabelOptions, Labels, ReadOptions, clean_labels, find_column, open_table
from raoloss.tables.file import TableFile
from raoloss.tables.folder import ImageFolder
from raoloss.workflow.label_copies import find_label_copies


@dataclass(frozen=True)
class ColumnOptions:
    """What the user said about the columns."""

    label: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None
    labels: LabelOptions = field(default_factory=LabelOptions)


@dataclass(frozen=True)
class TrainingData:
    name: str
    label: str
    id_column: str | None
    labels: Labels
    all_others: pd.DataFrame
    """Every column but the label, as in the file. It is for recognising rows; what is written shows `others`."""
    ignored: list[str]
    features: pd.DataFrame
    column_types: dict[str, str]
    decimal: str | None
    date_order: str | None
    copies: list[str]
    """Columns left out because they repeat the label."""
    notes: list[str]

    @property
    def others(self) -> pd.DataFrame:
        return self.all_others.drop(columns=self.ignored)

    def schema(self) -> Schema:
        return infer_schema(
            self.features, column_types=self.column_types, decimal=self.decimal, date_order=self.date_order
        )


@dataclass(frozen=True)
class HeldOutData:
    features: pd.DataFrame
    label_texts: list[str]
    notes: list[str]


def load_training_data(path: str, columns: ColumnOptions, reading: ReadOptions) -> TrainingData:
    with open_table(path, reading, expect=[columns.label or "label"]) as table:
        frame = table.read()
    if isinstance(table, ImageFolder):
        columns = replace(columns, label=columns.label or "label", types={"image": "image"})
    if columns.label is None:
        raise InputError(f"Name the column of labels with --label. The columns are {listing(frame.columns)}.")
    label = find_column(frame, columns.label)
    labels, all_others = clean_labels(frame[label], columns.labels), frame.drop(columns=label)
    id_column = find_column(frame, columns.id) if columns.id else None
    ignored = sorted({find_column(frame, name) for name in columns.ignore})
    types = {find_column(frame, name): kind for name, kind in columns.types.items()}
    types |= {id_column: "ignored"} if id_column else {}
    if label in (*types, *ignored):
        raise InputError(f"{label!r} is the label column, so --ignore, --id and --type cannot name it.")
    others = all_others.drop(columns=ignored)
    types = {name: kind for name, kind in types.items() if name in others}
    copies, warnings = _label_copies(others, labels, types)
    features = others.drop(columns=copies)
    if not features.shape[1]:
        raise InputError(f"{table.name} has no column to learn from beside the label {label!r}.")
    return TrainingData(
        name=table.name,
        label=label,
        id_column=id_column if id_column in others else None,
        labels=labels,
        all_others=all_others,
        ignored=ignored,
        features=features,
        column_types=types,
        decimal=columns.decimal or likely_decimal(table, features),
        date_order=columns.date_order,
        copies=copies,
        notes=[*warnings, *table.notes, *labels.notes()],
    )


def _label_copies(others: pd.DataFrame, labels: Labels, types: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The columns to leave out as copies of the label, and a note on each suspect."""
    candidates = others.drop(columns=[name for name, kind in types.items() if kind == "ignored"])
    left_out: list[str] = []
    notes = []
    for copy in find_label_copies(candidates, labels):
        fact = f"Column {copy.column!r} all but copies the label (it decides {copy.agreement:.1%} of the rows)"
        if copy.is_label and copy.column not in types and len(left_out) + 1 < candidates.shape[1]:
            left_out.append(copy.column)
            notes.append(f"{fact} and would hide every error, so it was left out. --type COLUMN=category keeps it.")
        else:
            notes.append(f"{fact}. If it was derived from the label, it hides every error: leave it out with --ignore.")
    return left_out, notes


def likely_decimal(table: TableFile, frame: pd.DataFrame) -> str | None:
    """A point where the format suggests one, as commas between fields do, unless the cells show decimal commas."""
    if not table.points_are_likely:
        return None
    texts = [as_text(column) for _, column in frame.head(1000).select_dtypes(exclude="number").items()]
    cells = pa.concat_arrays([pa.array([], pa.large_string()), *texts])
    with_commas = WrittenNumbers(cells.filter(matches(cells, r"^.{0,20}\d,\d.{0,20}$")))
    return None if needed_settings(with_commas) == {","} else "."


def schema_for(schema: Schema, table: TableFile, frame: pd.DataFrame, asked: ColumnOptions) -> Schema:
    """The stored column types, with what is known about the spelling of another file."""
    trained_on_commas = any(column.setting == "," for column in schema.columns)
    decimal = asked.decimal or (None if trained_on_commas else likely_decimal(table, frame))
    return replace(schema, decimal=decimal, date_order=asked.date_order)


def load_test_data(path: str, data: TrainingData, columns: ColumnOptions, reading: ReadOptions) -> HeldOutData:
    with open_table(path, reading, expect=[data.label]) as table:
        frame = table.read()
    schema = schema_for(data.schema(), table, frame, columns)
    try:
        texts = as_text(frame[find_name(frame.columns, data.label)]).fill_null("").to_pylist()
        features, cell_notes = schema.read(frame)
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    found = {text: data.labels.find(text) for text in set(texts) if text and not columns.labels.is_missing(text)}
    if not any(found.values()):
        raise InputError(f"{table.name}: None of its labels is a class of {data.name}.")
    notes = [f"{table.name}: {note}" for note in (*table.notes, *cell_notes.values())]
    if unknown := sorted(text for text, name in found.items() if name is None):
        notes.append(f"Test labels that the training data lacks count as misses: {listing(unknown)}.")
    labelled = features[[text in found for text in texts]]
    return HeldOutData(labelled, [found[text] or text for text in texts if text in found], notes)
