"""`raoloss predict`: a saved model's answers for a table of any length, a chunk at a time."""

import sys
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from raoloss.atomic import atomic_path
from raoloss.cells.names import listing
from raoloss.cells.text import as_text
from raoloss.classifier import RobustClassifier, load
from raoloss.errors import InputError
from raoloss.features.schema import Schema
from raoloss.tables import ReadOptions, find_column, open_table
from raoloss.tables.file import TableFile
from raoloss.tables.folder import ImageFolder
from raoloss.workflow.inputs import ColumnOptions, schema_for
from raoloss.workflow.outputs import check_output_file

_OWN_COLUMNS = ("row", "prediction", "confidence")
_EXAMPLES = 3
_DECIMALS = 6


def predict_file(
    model_path: Path,
    data: str,
    out: Path | None,
    columns: ColumnOptions,
    reading: ReadOptions,
    probabilities: bool,
    on_rows: Callable[[int], None],
) -> list[str]:
    """Write predictions to `out`, or as CSV to standard output. Returns notes for the user.

    `on_rows` is told how many rows are done, as their total is not known beforehand.
    """
    if out is not None:
        if out.suffix.lower() in (".xlsx", ".json", ".jsonl", ".gz"):
            raise InputError("Predictions are written as CSV, TSV or Parquet. Give --out such a name.")
        check_output_file(out, [model_path, data])
    model = load(model_path)
    if model.schema_ is None:
        raise InputError(f"{model_path} was trained on a sparse matrix and has no columns. Use it from Python.")
    unreadable: dict[str, list[str]] = {}
    with open_table(data, reading, expect=[column.name for column in model.schema_.used]) as table:
        chunks = _predictions(model, model.schema_, table, columns, probabilities, unreadable, on_rows)
        if out is None:
            _write_text(chunks, sys.stdout.buffer, ",")
        else:
            with atomic_path(out) as draft, draft.open("wb") as stream:
                if out.suffix.lower() == ".parquet":
                    _write_parquet(chunks, stream)
                else:
                    _write_text(chunks, stream, "\t" if out.suffix.lower() == ".tsv" else ",")
    return table.notes + [
        f"Column {name!r} has cells that could not be read, such as {listing(cells)}. They counted as empty."
        for name, cells in unreadable.items()
    ]


def _predictions(
    model: RobustClassifier,
    stored: Schema,
    table: TableFile,
    columns: ColumnOptions,
    probabilities: bool,
    unreadable: dict[str, list[str]],
    on_rows: Callable[[int], None],
) -> Iterator[pd.DataFrame]:
    key = columns.id or ("image" if isinstance(table, ImageFolder) else None)
    chunks = table.chunks()
    first = next(chunks)
    schema = schema_for(stored, table, first, columns)
    for chunk in chain([first], chunks):
        features, skipped = schema.read(chunk)
        for name, cells in skipped.items():
            unreadable.setdefault(name, cells[:_EXAMPLES])
        chances = model.predict_proba(features)
        result: dict[str, object] = {"row": chunk.index + 1}
        if key:
            name = find_column(chunk, key)
            ids = pd.array(as_text(chunk[name]).to_pylist(), dtype="string")
            result[f"{name} (data)" if name in _OWN_COLUMNS else name] = ids
        rounded = chances.astype(float).round(_DECIMALS)
        result |= {"prediction": model.classes_[chances.argmax(axis=1)], "confidence": rounded.max(axis=1)}
        if probabilities:
            result |= {f"probability_{name}": rounded[:, place] for place, name in enumerate(model.classes_)}
        yield pd.DataFrame(result)
        on_rows(chunk.index.stop)


def _write_text(chunks: Iterator[pd.DataFrame], stream: BinaryIO, delimiter: str) -> None:
    for place, chunk in enumerate(chunks):
        text = chunk.to_csv(sep=delimiter, index=False, header=place == 0, lineterminator="\n")
        stream.write(text.encode())
        stream.flush()


def _write_parquet(chunks: Iterator[pd.DataFrame], stream: BinaryIO) -> None:
    tables = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    first = next(tables)
    with pq.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
