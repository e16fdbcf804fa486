"""How large a table may be."""

from raoloss.errors import InputError

ROWS = 5_000_000
COLUMNS = 25_000
CELLS = 250_000_000
CELL_LENGTH = 1_000_000
LINE_LENGTH = 20_000_000
UNPACKED_BYTES = 4_000_000_000
PACKING_RATIO = 500  # real tables pack up to about 100 to 1; the formats reach 1,000 to 1 on one repeated byte
_ALWAYS_UNPACKED_BYTES = 100_000_000


class TooLargeError(InputError):
    """A table is too large to hold whole. It can still be read in chunks."""


def check(count: int, limit: int, what: str, error: type[InputError] = InputError) -> None:
    """Raises if there are more than `limit` of `what`."""
    if count > limit:
        raise error(f"More than {limit:,} {what}, which is the limit.")


def check_size(n_rows: int, n_columns: int, n_bytes: int = 0) -> None:
    """For a table that is held in memory whole."""
    check(n_rows, ROWS, "rows", TooLargeError)
    check(n_rows * n_columns, CELLS, "cells", TooLargeError)
    check(n_bytes, UNPACKED_BYTES, "bytes when unpacked", TooLargeError)


def check_unpacked(unpacked: int, packed: int) -> None:
    """Raises if a file of `packed` bytes unpacks to too many."""
    check(unpacked, min(UNPACKED_BYTES, max(_ALWAYS_UNPACKED_BYTES, PACKING_RATIO * packed)), "bytes when unpacked")
