"""What the formats that Arrow reads share: typed columns, records as columns, and the names of classes."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.tables.file import TableFile, rows_a_chunk
from raoloss.tables.nested import with_value
from raoloss.tables.views import Edits

# With pandas' own types, one gap would turn a column of integers into floats.
_KEEP_GAPS = {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for name in ("Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64")
}


class ArrowFile(TableFile):
    """A table with a column for each field of its records."""

    damage = (pa.ArrowException, OSError, json.JSONDecodeError)
    has_fixed_types = True

    @property
    @abstractmethod
    def _schema(self) -> pa.Schema: ...

    @abstractmethod
    def _batches(self, size: int) -> Iterator[pa.RecordBatch]:
        """The rows in order, at most `size` at a time."""

    @cached_property
    def _columns(self) -> dict[str, tuple[str, ...]]:
        """The way to each column's values."""
        return {".".join(path): path for path in _paths(self._schema)}

    def class_names(self, column: str) -> list[str] | None:
        """Those of a `ClassLabel`, which Hugging Face's `datasets` writes among the schema's metadata."""
        about = json.loads((self._schema.metadata or {}).get(b"huggingface", b"{}"))
        feature = about.get("info", {}).get("features") or {}
        for step in self._columns.get(column, ()):
            feature = feature.get(step, {})
        is_wanted = not (self.options.class_numbers or self.options.plain_table)
        return feature["names"] if is_wanted and feature.get("_type") == "ClassLabel" else None

    def _frames(self) -> Iterator[pd.DataFrame]:
        for batch in self._batches(rows_a_chunk(len(self._columns))):
            table = pa.table(batch).drop_columns([name for name in self._columns if name.startswith("__index_level_")])
            while any(map(pa.types.is_struct, table.schema.types)):
                table = table.flatten()
            frame = table.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_KEEP_GAPS.get)
            # Each chunk has categories of its own, and chunks that differ in them cannot be joined.
            yield frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))

    def _edited(self, batches: Iterable[pa.RecordBatch], edits: Edits) -> Iterator[pa.Table]:
        """Each of the file's batches, with the edits. An added column is text, if no cell shows another type."""
        filled = {name: [cell for cell in cells.values() if cell is not None] for name, cells in edits.items()}
        added = {name: pa.infer_type(filled[name] or [""]) for name in edits if name not in self._columns}
        rows = range(0)
        for batch in batches:
            table, rows = pa.table(batch), range(rows.stop, rows.stop + len(batch))
            for name, cells in edits.items():
                if name in added:
                    table = table.append_column(name, pa.array(map(cells.get, rows), added[name]))
                elif here := {row - rows.start: cells[row] for row in rows if row in cells}:
                    top, *inner = self._columns[name]
                    column = _with_values(table[top].combine_chunks(), tuple(inner), here)
                    table = table.set_column(table.schema.get_field_index(top), table.field(top), column)
            yield table


def _paths(fields: Iterable[pa.Field]) -> Iterator[tuple[str, ...]]:
    for field in fields:
        yield from ((field.name, *rest) for rest in (_paths(field.type) if pa.types.is_struct(field.type) else [()]))


def _with_values(column: pa.Array, path: tuple[str, ...], changes: dict[int, Any]) -> pa.Array:
    old = enumerate(column.to_pylist())
    values = [with_value(value, path, changes[row]) if row in changes else value for row, value in old]
    if not pa.types.is_dictionary(column.type):
        return pa.array(values, column.type)
    cells = pa.array(values, column.type.value_type)
    categories = pa.concat_arrays([column.dictionary, cells.drop_null()]).unique()  # keep them, and their order
    codes = pc.index_in(cells, categories).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, categories, ordered=column.type.ordered)
