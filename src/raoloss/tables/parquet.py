"""Parquet."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import SUFFIXES, TableFile, rows_a_chunk
from raoloss.tables.views import Edits

# With pandas' own types, one gap would turn a column of integers into floats.
_KEEP_GAPS = {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for name in ("Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64")
}


class ParquetFile(TableFile):
    """A Parquet file, with a column for each field of its records."""

    suffixes = SUFFIXES["parquet"]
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
                table = _flattened(pa.Table.from_batches([batch]))
                frame = table.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_KEEP_GAPS.get)
                # Each chunk has categories of its own, and chunks that differ in them cannot be joined.
                yield frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))

    def _write(self, edits: Edits, out: Path) -> None:
        with self._open(self._int96_unit) as file:
            table = file.read()
        known = _flattened(table.slice(0, 0)).column_names
        changes = {name: cells for name, cells in edits.items() if name in known}
        for place, field in enumerate(table.schema):
            if _reaches(field.name, changes):
                table = table.set_column(place, field, _edited(table[place].combine_chunks(), field.name, changes))
        for name in (name for name in edits if name not in known):
            table = table.append_column(name, _new_column([edits[name].get(row) for row in range(len(table))]))
        stored = self._stored
        leaves, metadata = list(stored.schema), dict(stored.metadata or {})
        # Arrow's own account of the types is among the metadata, if the file has one. It must list added columns.
        has_new_types = len(changes) < len(edits) and metadata.pop(b"ARROW:schema", None) is not None
        chunks = [stored.row_group(0).column(place) for place in range(stored.num_columns)]
        with pq.ParquetWriter(
            out,
            table.schema,
            compression={chunk.path_in_schema: chunk.compression.replace("UNCOMPRESSED", "NONE") for chunk in chunks},
            use_deprecated_int96_timestamps=bool(self.int96_columns),
            store_decimal_as_integer=any(leaf.precision > 0 and "INT" in leaf.physical_type for leaf in leaves),
            use_compliant_nested_type=not any(".list.item" in leaf.path for leaf in leaves),
            store_schema=has_new_types,
        ) as writer:
            writer.write_table(table, row_group_size=stored.row_group(0).num_rows or None)
            writer.add_key_value_metadata(metadata)

    def _check_copy(self, copy: Self, but: Collection[str]) -> None:
        """Frames would hide types, the index, and the last digits of times and of numbers in lists."""
        for unit in ("us", "ns") if self.int96_columns else ("ns",):
            with self._open(unit) as ours, copy._open(unit) as theirs:
                fields, types = list(theirs.schema_arrow), copy._types()
                n_fields, n_leaves = len(ours.schema_arrow), len(self._types())
                if list(ours.schema_arrow) != fields[:n_fields] or self._types() != types[:n_leaves]:
                    raise InputError("the types of the columns differ")
                if any(field.name not in but for field in fields[n_fields:]):
                    raise InputError("the rows or the columns differ")
                for stored in ours.schema_arrow.names:
                    before, after = (_flattened(file.read([stored])) for file in (ours, theirs))
                    for name in (name for name in before.column_names if name not in but):
                        if _encoded(before.select([name])) != _encoded(after.select([name])):
                            raise InputError(f"column {name!r} differs")


def _flattened(table: pa.Table) -> pa.Table:
    """With a column for each field of a record, such as `fields.text`."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _reaches(name: str, edits: Edits) -> bool:
    return any(f"{column}.".startswith(f"{name}.") for column in edits)


def _edited(array: pa.Array, name: str, edits: Edits) -> pa.Array:
    if not pa.types.is_struct(array.type):
        return _with_values(array, edits[name]) if name in edits else array
    fields = [_edited(array.field(place), f"{name}.{field.name}", edits) for place, field in enumerate(array.type)]
    is_null = array.is_null().to_numpy(zero_copy_only=False)
    is_null[[row for column, cells in edits.items() if column.startswith(f"{name}.") for row in cells]] = False
    return pa.StructArray.from_arrays(fields, fields=list(array.type), mask=pa.array(is_null))


def _new_column(cells: list[Any]) -> pa.Array:
    """Text, if no cell shows another type."""
    return pa.array(cells, None if any(cell is not None for cell in cells) else pa.string())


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


def _with_values(column: pa.Array, changes: Mapping[int, Any]) -> pa.Array:
    labels = column.to_pylist()
    for row, value in changes.items():
        labels[row] = value
    if not pa.types.is_dictionary(column.type):
        return pa.array(labels, column.type)
    categories = column.dictionary  # keep them, and their order
    codes = pc.index_in(pa.array(labels, categories.type), categories).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, categories, ordered=column.type.ordered)


def _encoded(table: pa.Table) -> pa.Buffer:
    """Values as bytes, which unlike Arrow's `equals` takes NaN to equal NaN."""
    sink = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), sink, use_dictionary=False, write_statistics=False, store_schema=False)
    return sink.getvalue()
