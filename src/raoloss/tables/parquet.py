"""Parquet."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.arrow import ArrowFile, flattened
from raoloss.tables.file import SUFFIXES
from raoloss.tables.views import Edits

_CELLS_A_ROW_GROUP = 25_000_000


class ParquetFile(ArrowFile):
    """A Parquet file. A copy keeps its row groups, its compression and the types that other programs see."""

    suffixes = SUFFIXES["parquet"]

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
    def _schema(self) -> pa.Schema:
        with self._open("ns") as file:
            return file.schema_arrow

    def _check_size(self) -> None:
        stored = self._stored
        unpacked = sum(stored.row_group(group).total_byte_size for group in range(stored.num_row_groups))
        limits.check_size(stored.num_rows, stored.num_columns, unpacked)

    def _batches(self, size: int) -> Iterator[pa.RecordBatch]:
        with self._open(self._int96_unit) as file:
            yield from file.iter_batches(size)

    def _row_groups(self) -> Iterator[pa.RecordBatch]:
        """A very long one comes in pieces."""
        with self._open(self._int96_unit) as file:
            for group in range(file.num_row_groups):
                yield from file.iter_batches(_CELLS_A_ROW_GROUP // self._stored.num_columns, [group])

    def _write(self, edits: Edits, out: Path) -> None:
        tables = self._edited(self._row_groups(), edits)
        first = next(tables)
        stored = self._stored
        leaves, metadata = list(stored.schema), dict(stored.metadata or {})
        # Arrow's own account of the types is among the metadata, if the file has one. It must list added columns.
        has_new_types = not set(edits) <= set(self._columns) and metadata.pop(b"ARROW:schema", None) is not None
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
                    before, after = (flattened(file.read([stored])) for file in (ours, theirs))
                    for name in (name for name in before.column_names if name not in but):
                        if _encoded(before.select([name])) != _encoded(after.select([name])):
                            raise InputError(f"column {name!r} differs")


def write_tables(tables: Iterator[pa.Table], out: Path | IO[bytes]) -> None:
    """Write one Parquet file from tables that have the same columns, holding one at a time."""
    first = next(tables)
    with pq.ParquetWriter(out, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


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


def _encoded(table: pa.Table) -> pa.Buffer:
    """Values as bytes, which unlike Arrow's `equals` takes NaN to equal NaN."""
    sink = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), sink, use_dictionary=False, write_statistics=False, store_schema=False)
    return sink.getvalue()
