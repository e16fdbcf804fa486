"""Files as they were read for models and review sheets of format 1, which go on expecting them so."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from raoloss.features.schema import Schema
from raoloss.stored.first_schema import FirstSchema
from raoloss.tables.file import TableFile
from raoloss.tables.formats.delimited import DelimitedFile
from raoloss.tables.nested import with_value


def as_read_for(schema: Schema, table: TableFile, frame: pd.DataFrame) -> pd.DataFrame:
    """Rows of `table`, with their cells as the release that made `schema` read them."""
    if not isinstance(schema, FirstSchema):
        return frame
    if isinstance(table, DelimitedFile):
        return _from_text_file(frame, table.delimiter)
    from raoloss.tables.formats.parquet import ParquetFile  # slow to import
    from raoloss.tables.formats.workbook import Workbook

    if isinstance(table, ParquetFile):
        return _from_parquet(frame, table.int96_columns)
    return _from_workbook(frame) if isinstance(table, Workbook) else frame


def possible_first_readings(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """For a frame whose file is not known."""
    yield from (_from_text_file(frame, delimiter) for delimiter in ",;\t|")
    yield from (_from_parquet(frame, int96_columns) for int96_columns in ([], list(frame)))
    yield _from_workbook(frame)
    records = {name[:place] for name in frame for place, letter in enumerate(name) if letter == "."}
    if records and records.isdisjoint(frame):
        yield from (_with_records(frame, keeps_empty_fields) for keeps_empty_fields in (True, False))


def _with_records(frame: pd.DataFrame, keeps_empty_fields: bool) -> pd.DataFrame:
    """A record was one cell, where it now has a column for each field."""
    rows = []
    for row in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        nested: dict[str, Any] = {}
        for name, cell in row.items():
            if cell is not None or keeps_empty_fields or "." not in name:
                nested = with_value(nested, tuple(name.split(".")), cell)
        rows.append(nested)
    return pd.DataFrame(rows, frame.index, dtype=object)


def _from_text_file(frame: pd.DataFrame, delimiter: str) -> pd.DataFrame:
    spaces_after_quote = re.compile(rf'(?<=") +(?=[{re.escape(delimiter)}\r\n])')
    return _with_texts(frame, lambda text: spaces_after_quote.sub("", text))


def _from_workbook(frame: pd.DataFrame) -> pd.DataFrame:
    escaped = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]")
    return _with_texts(frame, lambda text: escaped.sub(lambda found: f"_x{ord(found[0]):04X}_", text))


def _with_texts(frame: pd.DataFrame, rewrite: Callable[[str], str]) -> pd.DataFrame:
    frame = frame.copy()
    for name in (name for name in frame if frame[name].dtype.kind == "O"):
        cells = [rewrite(cell) if isinstance(cell, str) else cell for cell in frame[name].tolist()]
        frame[name] = pd.Series(cells, frame.index, object)
    return frame


def _from_parquet(frame: pd.DataFrame, int96_columns: Collection[str]) -> pd.DataFrame:
    """Decimals were floats, and INT96 times were counted in nanoseconds, which wrap around beyond 1677 to 2262."""
    frame = frame.copy()
    for name, column in frame.items():
        if column.dtype == object and pd.api.types.infer_dtype(column) == "decimal":
            frame[name] = column.astype("float64")
        elif name in int96_columns and column.dtype == np.dtype("datetime64[us]"):
            wrapped = (column.to_numpy().view(np.int64) * 1000).view("datetime64[ns]")
            frame[name] = pd.Series(wrapped, frame.index).where(column.notna())
    return frame
