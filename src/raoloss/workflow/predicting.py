"""`raoloss predict`: a saved model's answers for a table of any length, a chunk at a time."""

import codecs
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from raoloss.atomic import atomic_path
from raoloss.cells.names import find_name
from raoloss.cells.text import as_text
from raoloss.classifier.model import Model
from raoloss.errors import InputError
from raoloss.features.column_reader import Notes
from raoloss.features.schema import Schema
from raoloss.stored.first_files import as_read_for
from raoloss.tables import ReadOptions, TableFile, open_table
from raoloss.tables.exports import key_of
from raoloss.tables.formats.folder import ImageFolder
from raoloss.tables.predictions import OWN_COLUMNS, RANGE
from raoloss.tables.spreadsheet import csv_lines
from raoloss.workflow.job import ColumnOptions
from raoloss.workflow.outputs import check_output_file, column_names, has_content, not_ours
from raoloss.workflow.reading.for_model import schema_for

_PROBABILITY = "probability_"
_DECIMALS = 6


def load_table_model(path: Path) -> tuple[Model, Schema]:
    """A saved model that can read a table, and its columns."""
    model = Model.load(path)
    if model.schema is None:
        raise InputError(f"{path} was trained on a sparse matrix and has no columns. Use it from Python.")
    return model, model.schema


def predict_chunks(
    path: Path, data: str, columns: ColumnOptions, reading: ReadOptions, every_class: bool, notes: list[str]
) -> Iterator[pd.DataFrame]:
    """What the model at `path` says of each row of `data`. After the last chunk, `notes` has those for the user."""
    model, stored = load_table_model(path)
    odd_cells: Notes = {}
    expect = [*(column.name for column in stored.used), *filter(None, [columns.id])]
    with open_table(data, reading, expect=expect) as table:
        first = next(_as_trained(table, stored))
        key = columns.id or ("image" if isinstance(table, ImageFolder) else key_of(first))
        schema = schema_for(stored, table, first, columns)
        # The cell that shows whether the day or the month comes first may be in the last row.
        notation = schema.notations(_as_trained(table, stored))
        for chunk in _as_trained(table, stored):
            parsed, found = schema.read(chunk, notation)
            odd_cells = found | odd_cells
            probabilities = model.probabilities(parsed)
            result: dict[str, object] = {"row": chunk.index + 1}
            if key:
                name = find_name(chunk, key)
                ids = pd.array(as_text(chunk[name]).to_pylist(), dtype="string")
                result[f"{name} (data)" if name in OWN_COLUMNS else name] = ids
            result["prediction"] = model.target.cells(model.target.decide(probabilities))
            for name, column in model.target.table(probabilities.astype(float)).items():
                if every_class or not name.startswith(_PROBABILITY):
                    result[name] = column if name in RANGE else column.round(_DECIMALS)
            yield pd.DataFrame(result)
    notes += [*table.notes, *odd_cells.values()]


def _as_trained(table: TableFile, schema: Schema) -> Iterator[pd.DataFrame]:
    for chunk in table.chunks():
        if table.options.header is False and chunk.shape[1] == len(schema.columns):
            chunk.columns = [column.name for column in schema.columns]  # the label's absence has shifted their numbers
        yield as_read_for(schema, table, chunk)


def check_out(out: Path, inputs: list[str], overwrite: bool) -> None:
    """Unasked, only a file with just the columns of predictions is replaced."""
    if out.suffix.lower() in (".xlsx", ".json", ".jsonl", ".gz"):
        raise InputError("Predictions are written as CSV, TSV or Parquet. Give --out such a name.")
    check_output_file(out, inputs)
    if has_content(out) and not overwrite:
        names = [name for name in column_names(out, OWN_COLUMNS[:2]) if not name.startswith(_PROBABILITY)]
        if names[:1] != ["row"] or "prediction" not in names[1:3] or not set(names[2:]) <= set(OWN_COLUMNS):
            raise not_ours(out)


def write_predictions(chunks: Iterator[pd.DataFrame], out: Path | None) -> None:
    """Without `out`, CSV goes to standard output."""
    if out is None:
        _write_text(chunks, sys.stdout.buffer, ",")
    elif out.suffix.lower() == ".parquet":
        from raoloss.tables.formats.parquet import write_tables  # slow to import

        with atomic_path(out) as draft:
            write_tables((pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks), draft)
    else:
        with tempfile.TemporaryFile() as rows, atomic_path(out) as draft, draft.open("wb") as stream:
            if not _write_text(chunks, rows, "\t" if out.suffix.lower() == ".tsv" else ","):
                stream.write(codecs.BOM_UTF8)  # Excel needs it, and only the last row can tell
            rows.seek(0)
            shutil.copyfileobj(rows, stream)


def _write_text(chunks: Iterator[pd.DataFrame], stream: IO[bytes], delimiter: str) -> bool:
    """Returns whether all of it was ASCII."""
    is_ascii = True
    for place, chunk in enumerate(chunks):
        text = csv_lines(chunk, delimiter, header=place == 0)
        is_ascii &= text.isascii()
        stream.write(text.encode())
        stream.flush()
    return is_ascii
