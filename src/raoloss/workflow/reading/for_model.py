"""A file's rows, read as a model has read its training rows."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from raoloss.errors import naming
from raoloss.features.schema import Schema
from raoloss.stored.first_files import as_read_for
from raoloss.tables import TableFile
from raoloss.workflow.job import ColumnOptions, Job


def schema_for(schema: Schema, table: TableFile, frame: pd.DataFrame, asked: ColumnOptions) -> Schema:
    """The stored column types, with what is known about the notation of another file."""
    has_points = table.decimal_mark(frame) == "." and all(column.setting != "," for column in schema.columns)
    return replace(schema, decimal=asked.decimal or ("." if has_points else None), date_order=asked.date_order)


def parsed_for(schema: Schema, table: TableFile, frame: pd.DataFrame, job: Job) -> tuple[pd.DataFrame, list[str]]:
    """Rows of `table` as `predict` would parse them, and notes on odd cells."""
    kinds = {column.name: column.kind for column in schema.used}
    cells = with_image_paths(as_read_for(schema, table, frame), kinds, job.paths_from)
    with naming(table.name):
        parsed, notes = schema_for(schema, table, cells, job.columns).read(cells)
    return parsed, list(notes.values())


def with_image_paths(frame: pd.DataFrame, column_types: Mapping[str, str], folder: Path) -> pd.DataFrame:
    """With the relative paths of its images starting from `folder`."""
    images = [name for name, kind in column_types.items() if kind == "image" and name in frame and folder != Path()]
    paths = {name: frame[name].map(lambda path: str(folder / str(path).strip()), "ignore") for name in images}
    return frame.assign(**paths) if paths else frame
