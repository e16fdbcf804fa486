"""Turn the files that `fit` is given into what the classifier takes. Every mistake shows here, before training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa

from raoloss.cells.names import find_name, listing
from raoloss.cells.notation import proven_setting
from raoloss.cells.numbers import WrittenNumbers
from raoloss.cells.text import as_text, matches
from raoloss.errors import InputError
from raoloss.features.schema import Schema, infer_schema
from raoloss.tables import Labels, ReadOptions, clean_labels, find_column, open_table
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


@dataclass(frozen=True)
class TrainingData:
    name: str
    label: str
    id_column: str | None
    labels: Labels
    others: pd.DataFrame
    """Every column but the label, as in the file."""
    features: pd.DataFrame
    column_types: dict[str, str]
    decimal: str | None
    date_order: str | None
    copies: list[str]
    """Columns left out because they repeat the label."""
    notes: list[str]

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
    labels, others = clean_labels(frame[label]), frame.drop(columns=label)
    id_column = find_column(frame, columns.id) if columns.id else None
    types = {find_column(frame, name): kind for name, kind in columns.types.items()}
    types |= {find_column(frame, name): "ignored" for name in [*columns.ignore, *filter(None, [id_column])]}
    if label in types:
        raise InputError(f"{label!r} is the label column, so --ignore, --id and --type cannot name it.")
    copies, warnings = _label_copies(others, labels, types)
    features = others.drop(columns=copies)
    decimal = columns.decimal or likely_decimal(table, features)
    notes = [*warnings, *table.notes, *labels.notes()]
    return TrainingData(
        table.name, label, id_column, labels, others, features, types, decimal, columns.date_order, copies, notes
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
    return None if proven_setting([with_commas]) == "," else "."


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
        features = schema.parse(frame)[[bool(text) for text in texts]]
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    found = {text: data.labels.find(text) for text in set(texts) - {""}}
    if not any(found.values()):
        raise InputError(f"{table.name}: None of its labels is a class of {data.name}.")
    notes = []
    if unknown := sorted(text for text, name in found.items() if name is None):
        notes.append(f"Test labels that the training data lacks count as misses: {listing(unknown)}.")
    return HeldOutData(features, [found[text] or text for text in texts if text], notes)
