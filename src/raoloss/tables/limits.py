"""How large a table may be."""

from raoloss.errors import InputError

ROWS = 5_000_000
COLUMNS = 25_000
CELLS = 250_000_000
# A Parquet file beyond those, or beyond UNPACKED_BYTES, is fitted in parts, up to these.
STREAMED_ROWS, STREAMED_CELLS, STREAMED_CLASSES = 50_000_000, 2_500_000_000, 200
CELL_LENGTH = 1_000_000
LINE_LENGTH = 20_000_000
UNPACKED_BYTES = 4_000_000_000
PACKING_RATIO = 500  # real tables pack up to about 100 to 1; the formats reach 1,000 to 1 on one repeated byte
_ALWAYS_UNPACKED_BYTES = 100_000_000
_ROWS_A_PART, _CELLS_A_PART = 100_000, 10_000_000


def check(count: int, limit: int, what: str) -> None:
    """Raises if there are more than `limit` of `what`."""
    if count > limit:
        raise InputError(f"More than {limit:,} {what}, which is the limit.")


def check_size(n_rows: int, n_columns: int) -> None:
    """For a table that is held in memory whole."""
    check(n_rows, ROWS, "rows")
    check(n_rows * n_columns, CELLS, "cells")


def check_streamed_size(n_rows: int, n_columns: int) -> None:
    """For a table that is read in parts."""
    check(n_rows, STREAMED_ROWS, "rows")
    check(n_rows * n_columns, STREAMED_CELLS, "cells")


def rows_a_part(n_columns: int) -> int:
    """How many rows of such a table to hold at a time."""
    return min(_ROWS_A_PART, _CELLS_A_PART // n_columns)


def check_unpacked(unpacked: int, packed: int) -> None:
    """Raises if a file of `packed` bytes unpacks to too many."""
    check(unpacked, min(UNPACKED_BYTES, max(_ALWAYS_UNPACKED_BYTES, PACKING_RATIO * packed)), "bytes when unpacked")
