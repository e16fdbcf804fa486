"""Parquet."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raoloss.tables import limits
from raoloss.tables.file import TableFile, rows_a_chunk

# With pandas' own types, one gap would turn a column of integers into floats.
_KEEP_GAPS = {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for name in ("Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64")
}


class ParquetFile(TableFile):
    suffixes = (".parquet", ".pq")
    damage = (pa.ArrowException, OSError)

    def _check_size(self) -> None:
        stored = pq.read_metadata(self.path)
        limits.check_size(stored.num_rows, stored.num_columns)
        unpacked = sum(stored.row_group(group).total_byte_size for group in range(stored.num_row_groups))
        limits.check(unpacked, limits.UNPACKED_BYTES, "bytes when unpacked")

    def _frames(self) -> Iterator[pd.DataFrame]:
        with pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False) as file:
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            for batch in file.iter_batches(rows_a_chunk(len(names)), columns=names):
                frame = batch.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_KEEP_GAPS.get)
                # Each chunk has categories of its own, and chunks that differ in them cannot be joined.
                yield frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))

    def copy_with(self, column: str, changes: Mapping[int, Any], out: Path) -> None:
        table = pq.ParquetFile(self.path).read()
        field, labels = table.schema.field(column), table[column].to_pylist()
        for row, value in changes.items():
            labels[row] = value
        if pa.types.is_dictionary(field.type):  # keep the categories, and their order
            categories = table[column].combine_chunks().dictionary
            codes = pc.index_in(pa.array(labels, categories.type), categories).cast(field.type.index_type)
            corrected = pa.DictionaryArray.from_arrays(codes, categories, ordered=field.type.ordered)
        else:
            corrected = pa.array(labels).cast(field.type)
        pq.write_table(table.set_column(table.schema.get_field_index(column), field, corrected), out)
