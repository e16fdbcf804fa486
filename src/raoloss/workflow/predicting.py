"""`raoloss predict`: a saved model's answers for a table of any length, a chunk at a time."""

import codecs
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from raoloss.atomic import atomic_path
from raoloss.cells.text import as_text
from raoloss.classifier.model import Model
from raoloss.errors import InputError
from raoloss.features.column_reader import Notes
from raoloss.features.schema import Schema
from raoloss.stored.first_files import as_read_for
from raoloss.tables import ReadOptions, find_column, open_table
from raoloss.tables.exports import key_of
from raoloss.tables.file import TableFile
from raoloss.tables.folder import ImageFolder
from raoloss.tables.spreadsheet import csv_lines
from raoloss.workflow.job import ColumnOptions
from raoloss.workflow.outputs import check_output_file, column_names, has_content, not_ours
from raoloss.workflow.spelling import schema_for

_OWN_COLUMNS = ("row", "prediction", "confidence")
_PROBABILITY = "probability_"
_DECIMALS = 6


@dataclass(frozen=True)
class PredictJob:
    """The arguments of `raoloss predict`. Without `out`, CSV goes to standard output."""

    model: Path
    data: str
    out: Path | None
    columns: ColumnOptions
    reading: ReadOptions
    probabilities: bool = False
    overwrite: bool = False


def predict_file(job: PredictJob, on_rows: Callable[[int], None]) -> list[str]:
    """Returns notes for the user. `on_rows` is told how many rows are done."""
    if job.out is not None:
        _check_out(job, job.out)
    model, schema = load_table_model(job.model)
    notes: Notes = {}
    expect = [*(column.name for column in schema.used), *filter(None, [job.columns.id])]
    with open_table(job.data, job.reading, expect=expect) as table:
        chunks = _predictions(job, model, schema, table, notes, on_rows)
        if job.out is None:
            _write_text(chunks, sys.stdout.buffer, ",")
        else:
            with atomic_path(job.out) as draft, draft.open("wb") as stream:
                if job.out.suffix.lower() == ".parquet":
                    _write_parquet(chunks, stream)
                else:
                    _write_text_file(chunks, stream, "\t" if job.out.suffix.lower() == ".tsv" else ",")
    return [*table.notes, *notes.values()]


def load_table_model(path: Path) -> tuple[Model, Schema]:
    """A saved model that can read a table, and its columns."""
    model = Model.load(path)
    if model.schema is None:
        raise InputError(f"{path} was trained on a sparse matrix and has no columns. Use it from Python.")
    return model, model.schema


def _check_out(job: PredictJob, out: Path) -> None:
    if out.suffix.lower() in (".xlsx", ".json", ".jsonl", ".gz"):
        raise InputError("Predictions are written as CSV, TSV or Parquet. Give --out such a name.")
    check_output_file(out, [job.model, job.data])
    if has_content(out) and not (job.overwrite or _holds_predictions(out)):
        raise not_ours(out)


def _holds_predictions(path: Path) -> bool:
    """Whether a file has the columns that `predict` writes, and no others."""
    names = [name for name in column_names(path, _OWN_COLUMNS) if not name.startswith(_PROBABILITY)]
    return len(names) in (3, 4) and (names[0], *names[-2:]) == _OWN_COLUMNS


def _as_trained(table: TableFile, schema: Schema, chunk: pd.DataFrame) -> pd.DataFrame:
    if table.options.header is False and chunk.shape[1] == len(schema.columns):
        # With no label among them, the columns are the model's, in its order.
        chunk = chunk.set_axis([column.name for column in schema.columns], axis=1)
    return as_read_for(schema, table, chunk)


def _predictions(
    job: PredictJob,
    model: Model,
    stored: Schema,
    table: TableFile,
    notes: Notes,
    on_rows: Callable[[int], None],
) -> Iterator[pd.DataFrame]:
    chunks = (_as_trained(table, stored, chunk) for chunk in table.chunks())
    first = next(chunks)
    key = job.columns.id or ("image" if isinstance(table, ImageFolder) else key_of(first))
    schema = schema_for(stored, table, first, job.columns)
    # The cell that shows whether the day or the month comes first may be in the last row.
    evidence = schema.evidence(chain([first], chunks))
    for chunk in table.chunks():
        features, found = schema.read(_as_trained(table, schema, chunk), evidence)
        notes |= found | notes
        chances = model.probabilities(features)
        result: dict[str, object] = {"row": chunk.index + 1}
        if key:
            name = find_column(chunk, key)
            ids = pd.array(as_text(chunk[name]).to_pylist(), dtype="string")
            result[f"{name} (data)" if name in _OWN_COLUMNS else name] = ids
        rounded = chances.astype(float).round(_DECIMALS)
        result |= {"prediction": model.classes[chances.argmax(axis=1)], "confidence": rounded.max(axis=1)}
        if job.probabilities:
            result |= {f"{_PROBABILITY}{name}": rounded[:, place] for place, name in enumerate(model.classes)}
        yield pd.DataFrame(result)
        on_rows(chunk.index.stop)


def _write_text(chunks: Iterator[pd.DataFrame], stream: IO[bytes], delimiter: str) -> bool:
    """Returns whether all of it was ASCII."""
    is_ascii = True
    for place, chunk in enumerate(chunks):
        text = csv_lines(chunk, delimiter, header=place == 0)
        is_ascii &= text.isascii()
        stream.write(text.encode())
        stream.flush()
    return is_ascii


def _write_text_file(chunks: Iterator[pd.DataFrame], stream: IO[bytes], delimiter: str) -> None:
    """With a byte-order mark if Excel needs one, which only the last row can tell."""
    with tempfile.TemporaryFile() as rows:
        stream.write(b"" if _write_text(chunks, rows, delimiter) else codecs.BOM_UTF8)
        rows.seek(0)
        shutil.copyfileobj(rows, stream)


def _write_parquet(chunks: Iterator[pd.DataFrame], stream: IO[bytes]) -> None:
    from raoloss.tables.parquet import write_tables  # slow to import

    write_tables((pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks), stream)
