"""Parquet."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import SUFFIXES
from raoloss.tables.formats.arrow import ArrowFile
from raoloss.tables.views import Edits

_CELLS_A_ROW_GROUP = 25_000_000


class ParquetFile(ArrowFile):
    """A Parquet file. A copy keeps its row groups, its compression and the types that other programs see."""

    suffixes = SUFFIXES["parquet"]

    @cached_property
    def _stored(self) -> pq.FileMetaData:
        return pq.read_metadata(self.path)

    @property
    def int96_columns(self) -> list[str]:
        """The times in the type that Spark and Hive write."""
        return [leaf.path for leaf in self._stored.schema if leaf.physical_type == "INT96"]

    @property
    def _schema(self) -> pa.Schema:
        return self._stored.schema.to_arrow_schema()

    def _check_size(self) -> None:
        stored = self._stored
        unpacked = sum(stored.row_group(group).total_byte_size for group in range(stored.num_row_groups))
        limits.check_size(stored.num_rows, stored.num_columns, unpacked)

    def _batches(self, size: int) -> Iterator[pa.RecordBatch]:
        # INT96 has any year, and nanoseconds would wrap around beyond 1677 to 2262.
        with pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us") as file:
            yield from file.iter_batches(size)

    def _row_groups(self) -> Iterator[pa.RecordBatch]:
        """A very long one comes in pieces."""
        with pq.ParquetFile(self.path, coerce_int96_timestamp_unit="us") as file:
            for group in range(file.num_row_groups):
                yield from file.iter_batches(_CELLS_A_ROW_GROUP // self._stored.num_columns, [group])

    def _write(self, edits: Edits, out: Path) -> None:
        stored = self._stored
        leaves, metadata = list(stored.schema), dict(stored.metadata or {})
        # Arrow's own account of the types is among the metadata, if the file has one. It must list added columns.
        has_new_types = not set(edits) <= set(self._columns) and metadata.pop(b"ARROW:schema", None) is not None
        chunks = [stored.row_group(0).column(place) for place in range(stored.num_columns)]
        write_tables(
            self._edited(self._row_groups(), edits),
            out,
            metadata,
            compression={chunk.path_in_schema: chunk.compression.replace("UNCOMPRESSED", "NONE") for chunk in chunks},
            use_deprecated_int96_timestamps=bool(self.int96_columns),
            store_decimal_as_integer=any(leaf.precision > 0 and "INT" in leaf.physical_type for leaf in leaves),
            use_compliant_nested_type=not any(".list.item" in leaf.path for leaf in leaves),
            store_schema=has_new_types,
        )
        if self._hidden_details(out) != self._hidden_details(self.path):
            raise InputError(f"{self.name}: A copy would change a column's type, or lose the nanoseconds of its times.")

    def _hidden_details(self, path: Path) -> tuple[list[str], pa.Table]:
        """What other programs see of our columns in a file, and our frames do not. An integer needs no annotation."""
        with pq.ParquetFile(path) as file:
            types = [leaf.logical_type.type.replace("INT", "NONE") for leaf in file.schema]
            return types[: self._stored.num_columns], file.read(self.int96_columns)


def write_tables(tables: Iterator[pa.Table], out: Path | IO[bytes], metadata: Any = None, **options: Any) -> None:
    """Write one Parquet file from tables that have the same columns, with a row group for each."""
    first = next(tables)
    with pq.ParquetWriter(out, first.schema, **options) as writer:
        for table in chain([first], tables):
            writer.write_table(table, row_group_size=len(table))
        writer.add_key_value_metadata(metadata or {})
