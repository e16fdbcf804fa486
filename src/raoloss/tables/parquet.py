"""Parquet."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import SUFFIXES, TableFile, rows_a_chunk
from raoloss.tables.views import Edits

_INDEX = "__index_level_"
_CELLS_A_ROW_GROUP = 25_000_000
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

    @property
    def n_rows(self) -> int:
        """Of the whole file."""
        with self._naming_the_file():
            return int(self._stored.num_rows)

    @cached_property
    def columns(self) -> list[str]:
        """The names of the columns."""
        with self._naming_the_file(), self._open("ns") as file:
            names = _flattened(file.schema_arrow.empty_table()).column_names
        return [name for name in names if not name.startswith(_INDEX)]

    def _check_size(self) -> None:
        stored = self._stored
        limits.check_size(stored.num_rows, stored.num_columns)
        unpacked = sum(stored.row_group(group).total_byte_size for group in range(stored.num_row_groups))
        limits.check(unpacked, limits.UNPACKED_BYTES, "bytes when unpacked")

    def _frames(self) -> Iterator[pd.DataFrame]:
        for _, batch in self._batches(None, rows_a_chunk(len(self.columns))):
            yield self._frame(batch)

    def _batches(self, names: list[str] | None, size: int) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Each with the place of its first row."""
        with self._open(self._int96_unit) as file:
            start, names = 0, names or [name for name in file.schema_arrow.names if not name.startswith(_INDEX)]
            for batch in file.iter_batches(size, columns=names):
                yield start, batch
                start += len(batch)

    @staticmethod
    def _frame(batch: pa.RecordBatch) -> pd.DataFrame:
        table = _flattened(pa.Table.from_batches([batch]))
        frame = table.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_KEEP_GAPS.get)
        # Each chunk has categories of its own, and chunks that differ in them cannot be joined.
        return frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))

    def _edited_groups(self, edits: Edits) -> Iterator[pa.Table]:
        """The file's row groups with the edits. A very long one comes in pieces."""
        new = [name for name in edits if name not in self.columns]
        added = {name: _new_column([edits[name].get(row) for row in range(self.n_rows)]) for name in new}
        changes = {
            name: pd.Series(cells, dtype=object).sort_index() for name, cells in edits.items() if name not in new
        }
        start, size = 0, _CELLS_A_ROW_GROUP // self._stored.num_columns
        with self._open(self._int96_unit) as file:
            for batch in chain.from_iterable(file.iter_batches(size, [group]) for group in range(file.num_row_groups)):
                table, last = pa.Table.from_batches([batch]), start + len(batch) - 1
                here = {
                    name: {row - start: cell for row, cell in cells.loc[start:last].items()}
                    for name, cells in changes.items()
                }
                for place, field in enumerate(table.schema):
                    if _reaches(field.name, {name: cells for name, cells in here.items() if cells}):
                        table = table.set_column(place, field, _edited(batch[place], field.name, here))
                for name, column in added.items():
                    table = table.append_column(name, column[start : last + 1])
                yield table
                start = last + 1

    def _write(self, edits: Edits, out: Path) -> None:
        tables = self._edited_groups(edits)
        first = next(tables)
        stored = self._stored
        leaves, metadata = list(stored.schema), dict(stored.metadata or {})
        # Arrow's own account of the types is among the metadata, if the file has one. It must list added columns.
        has_new_types = not set(edits) <= set(self.columns) and metadata.pop(b"ARROW:schema", None) is not None
        chunks = [stored.row_group(0).column(place) for place in range(stored.num_columns)]
        with pq.ParquetWriter(
            out,
            first.schema,
            compression={chunk.path_in_schema: chunk.compression.replace("UNCOMPRESSED", "NONE") for chunk in chunks},
            use_deprecated_int96_timestamps=bool(self.int96_columns),
            store_decimal_as_integer=any(leaf.precision > 0 and "INT" in leaf.physical_type for leaf in leaves),
            use_compliant_nested_type=not any(".list.item" in leaf.path for leaf in leaves),
            store_schema=has_new_types,
        ) as writer:
            for table in chain([first], tables):
                writer.write_table(table, row_group_size=len(table))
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


def write_tables(tables: Iterator[pa.Table], out: Path | IO[bytes]) -> None:
    """Write one Parquet file from tables that have the same columns, holding one at a time."""
    first = next(tables)
    with pq.ParquetWriter(out, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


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
    cells = pa.array(labels, column.type.value_type)
    categories = pa.concat_arrays([column.dictionary, cells.drop_null()]).unique()  # keep them, and their order
    codes = pc.index_in(cells, categories).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, categories, ordered=column.type.ordered)


def _encoded(table: pa.Table) -> pa.Buffer:
    """Values as bytes, which unlike Arrow's `equals` takes NaN to equal NaN."""
    sink = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), sink, use_dictionary=False, write_statistics=False, store_schema=False)
    return sink.getvalue()
