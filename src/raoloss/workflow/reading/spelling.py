"""What a file's format and cells suggest of how it writes its numbers."""

from dataclasses import replace

import pandas as pd
import pyarrow as pa

from raoloss.cells.notation import needed_settings
from raoloss.cells.numbers import WrittenNumbers
from raoloss.cells.text import as_text, matches
from raoloss.features.schema import Schema
from raoloss.tables.file import TableFile
from raoloss.workflow.job import ColumnOptions


def likely_decimal(table: TableFile, frame: pd.DataFrame) -> str | None:
    """A point where the format suggests one, as commas between fields do, unless the cells show decimal commas."""
    return "." if table.points_are_likely and not shows_decimal_commas(frame) else None


def shows_decimal_commas(frame: pd.DataFrame) -> bool:
    texts = [as_text(column) for _, column in frame.head(1000).select_dtypes(exclude="number").items()]
    cells = pa.concat_arrays([pa.array([], pa.large_string()), *texts])
    return needed_settings(WrittenNumbers(cells.filter(matches(cells, r"^.{0,20}\d,\d.{0,20}$")))) == {","}


def schema_for(schema: Schema, table: TableFile, frame: pd.DataFrame, asked: ColumnOptions) -> Schema:
    """The stored column types, with what is known about the spelling of another file."""
    trained_on_commas = any(column.setting == "," for column in schema.columns)
    decimal = asked.decimal or (None if trained_on_commas else likely_decimal(table, frame))
    return replace(schema, decimal=decimal, date_order=asked.date_order)
