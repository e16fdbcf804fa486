"""Parquet."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import TableFile, changed_cells, rows_a_chunk

# With pandas' own types, one gap would turn a column of integers into floats.
_KEEP_GAPS = {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for name in ("Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64")
}


class ParquetFile(TableFile):
    suffixes = (".parquet", ".pq")
    damage = (pa.ArrowException, OSError)

    @cached_property
    def _stored(self) -> pq.FileMetaData:
        return pq.read_metadata(self.path)

    @cached_property
    def int96_columns(self) -> list[str]:
        """The times in the type that Spark and Hive write."""
        return [leaf.path for leaf in self._stored.schema if leaf.physical_type == "INT96"]

    @cached_property
    def _int96_unit(self) -> str:
        """INT96 has nanoseconds and any year. Arrow's nanoseconds wrap around beyond 1677 to 2262."""
        if not self.int96_columns:
            return "ns"
        coarse, fine = (_leaves(self._open(unit).read(self.int96_columns)) for unit in ("us", "ns"))
        fits = all(np.array_equal(us, ns // 1000) for us, ns in zip(coarse, fine, strict=True))
        return "ns" if fits else "us"

    def _types(self) -> list[tuple[bool, str]]:
        """What other programs see of each column's type, and Arrow does not. A plain integer needs no annotation."""
        leaves = self._stored.schema
        return [(leaf.physical_type == "INT96", leaf.logical_type.type.replace("INT", "NONE")) for leaf in leaves]

    def _open(self, int96_unit: str) -> pq.ParquetFile:
        return pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit)

    def _check_size(self) -> None:
        stored = self._stored
        limits.check_size(stored.num_rows, stored.num_columns)
        unpacked = sum(stored.row_group(group).total_byte_size for group in range(stored.num_row_groups))
        limits.check(unpacked, limits.UNPACKED_BYTES, "bytes when unpacked")

    def _frames(self) -> Iterator[pd.DataFrame]:
        with self._open(self._int96_unit) as file:
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            for batch in file.iter_batches(rows_a_chunk(len(names)), columns=names):
                frame = batch.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_KEEP_GAPS.get)
                # Each chunk has categories of its own, and chunks that differ in them cannot be joined.
                yield frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))

    def copy_with(self, column: str, changes: Mapping[int, Any], out: Path) -> None:
        with self._open(self._int96_unit) as file:
            table = file.read()
        field = table.schema.field(column)
        table = table.set_column(table.schema.get_field_index(column), field, _with_values(table[column], changes))
        stored = self._stored
        leaves, metadata = list(stored.schema), stored.metadata or {}
        chunks = [stored.row_group(0).column(place) for place in range(stored.num_columns)]
        with pq.ParquetWriter(
            out,
            table.schema,
            compression={chunk.path_in_schema: chunk.compression.replace("UNCOMPRESSED", "NONE") for chunk in chunks},
            use_deprecated_int96_timestamps=bool(self.int96_columns),
            store_decimal_as_integer=any(leaf.precision > 0 and "INT" in leaf.physical_type for leaf in leaves),
            use_compliant_nested_type=not any(".list.item" in leaf.path for leaf in leaves),
            store_schema=False,  # the file's own is among its metadata, if it has one
        ) as writer:
            writer.write_table(table, row_group_size=stored.row_group(0).num_rows or None)
            writer.add_key_value_metadata(metadata)

    def changes_in(self, path: Path, column: str) -> dict[int, Any]:
        """Frames would hide types, the index, and the last digits of times and of numbers in lists."""
        copy = self._at(path)
        for unit in ("us", "ns") if self.int96_columns else ("ns",):
            with self._open(unit) as ours, copy._open(unit) as theirs:
                if ours.schema_arrow != theirs.schema_arrow or self._types() != copy._types():
                    raise InputError("the types of the columns differ")
                for name in (name for name in ours.schema_arrow.names if name != column):
                    if _encoded(ours.read([name])) != _encoded(theirs.read([name])):
                        raise InputError(f"column {name!r} differs")
                before, after = (file.read([column])[column].to_pylist() for file in (ours, theirs))
        return changed_cells(before, after)


def _leaves(table: pa.Table) -> Iterator[np.ndarray]:
    """The filled cells of each column of times, at any depth, as integers."""
    arrays = [column.combine_chunks() for column in table.columns]
    while arrays:
        array = arrays.pop()
        if pa.types.is_timestamp(array.type):
            yield array.drop_null().cast(pa.int64()).to_numpy()
        elif pa.types.is_struct(array.type):
            arrays += array.flatten()
        elif pa.types.is_nested(array.type):
            arrays.append(array.values)


def _with_values(column: pa.ChunkedArray, changes: Mapping[int, Any]) -> pa.Array:
    labels = column.to_pylist()
    for row, value in changes.items():
        labels[row] = value
    if not pa.types.is_dictionary(column.type):
        return pa.array(labels, column.type)
    categories = column.combine_chunks().dictionary  # keep them, and their order
    codes = pc.index_in(pa.array(labels, categories.type), categories).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, categories, ordered=column.type.ordered)


def _encoded(table: pa.Table) -> pa.Buffer:
    """Values as bytes, which unlike Arrow's `equals` takes NaN to equal NaN."""
    sink = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), sink, use_dictionary=False, write_statistics=False, store_schema=False)
    return sink.getvalue()
