"""What the formats that Arrow reads share: typed columns, records as columns, and the names of classes."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.tables.file import TableFile, rows_a_chunk
from raoloss.tables.views import Edits

_INDEX = "__index_level_"
# With pandas' own types, one gap would turn a column of integers into floats.
_KEEP_GAPS = {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for name in ("Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64")
}


class ArrowFile(TableFile):
    """A table with a column for each field of its records."""

    damage = (pa.ArrowException, OSError, json.JSONDecodeError)

    @property
    @abstractmethod
    def _schema(self) -> pa.Schema: ...

    @abstractmethod
    def _batches(self, size: int) -> Iterator[pa.RecordBatch]:
        """The rows in order, at most `size` at a time."""

    @cached_property
    def _columns(self) -> list[str]:
        return flattened(self._schema.empty_table()).column_names

    def class_names(self, column: str) -> list[str] | None:
        """Those of a `ClassLabel`, which Hugging Face's `datasets` writes among the schema's metadata."""
        about = json.loads((self._schema.metadata or {}).get(b"huggingface", b"{}"))
        feature = about.get("info", {}).get("features") or {}
        for step in [column] if column in feature else column.split("."):
            feature = feature.get(step, {})
        is_wanted = not (self.options.class_numbers or self.options.plain_table)
        return feature["names"] if is_wanted and feature.get("_type") == "ClassLabel" else None

    def _frames(self) -> Iterator[pd.DataFrame]:
        for batch in self._batches(rows_a_chunk(len(self._columns))):
            table = flattened(pa.Table.from_batches([batch]))
            table = table.drop_columns([name for name in table.column_names if name.startswith(_INDEX)])
            frame = table.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_KEEP_GAPS.get)
            # Each chunk has categories of its own, and chunks that differ in them cannot be joined.
            yield frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))

    def _edited(self, batches: Iterable[pa.RecordBatch], edits: Edits) -> Iterator[pa.Table]:
        """Each of the file's batches, with the edits."""
        new = [name for name in edits if name not in self._columns]
        added = {name: _new_column([edits[name].get(row) for row in range(self.n_rows)]) for name in new}
        changes = {name: pd.Series(edits[name], dtype=object).sort_index() for name in edits if name not in new}
        start = 0
        for batch in batches:
            table, last = pa.Table.from_batches([batch]), start + len(batch) - 1
            here = {
                name: {row - start: cell for row, cell in cells.loc[start:last].items()}
                for name, cells in changes.items()
            }
            for place, field in enumerate(table.schema):
                if any(cells and f"{name}.".startswith(f"{field.name}.") for name, cells in here.items()):
                    table = table.set_column(place, field, _edited_array(batch[place], field.name, here))
            for name, column in added.items():
                table = table.append_column(name, column[start : last + 1])
            yield table
            start = last + 1


def flattened(table: pa.Table) -> pa.Table:
    """With a column for each field of a record, such as `fields.text`."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _edited_array(array: pa.Array, name: str, edits: Edits) -> pa.Array:
    if not pa.types.is_struct(array.type):
        return _with_values(array, edits[name]) if name in edits else array
    fields = [_edited_array(array.field(at), f"{name}.{field.name}", edits) for at, field in enumerate(array.type)]
    is_null = array.is_null().to_numpy(zero_copy_only=False)
    is_null[[row for column, cells in edits.items() if column.startswith(f"{name}.") for row in cells]] = False
    return pa.StructArray.from_arrays(fields, fields=list(array.type), mask=pa.array(is_null))


def _new_column(cells: list[Any]) -> pa.Array:
    """Text, if no cell shows another type."""
    return pa.array(cells, None if any(cell is not None for cell in cells) else pa.string())


def _with_values(column: pa.Array, changes: Mapping[int, Any]) -> pa.Array:
    labels = column.to_pylist()
    for row, value in changes.items():
        labels[row] = value
    if not pa.types.is_dictionary(column.type):
        return pa.array(labels, column.type)
    cells = pa.array(labels, column.type.value_type)
    categories = pa.concat_arrays([column.dictionary, cells.drop_null()]).unique()  # keep them, and their order
    codes = pc.index_in(cells, categories).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, categories, ordered=column.type.ordered)
