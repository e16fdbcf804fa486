"""Cells that hold a list of numbers, such as an embedding: as a list or an array, or written out as `[0.1, -2]`."""

import re
from collections.abc import Sized

import numpy as np
import pandas as pd

from raoloss.cells.text import PLACEHOLDER
from raoloss.errors import InputError

# `(1,234)` is no vector, but an accountant's negative number.
_BRACKETED = r"\[(.*)\]|\{(.*)\}|\((.*, .*)\)"
# Without brackets it takes three numbers and two decimal points, unlike `1,234,567.5` or a telephone number.
_BARE = r"(?=[^.]*+\.[^.]*+\.)((?:[-+\d.eE]++[\s,;|]++){2,}+[-+\d.eE]++)"
_WRITTEN = re.compile(rf"\s*(?:{_BRACKETED}|{_BARE})\s*", re.DOTALL)
_NUMPY_SCALAR = re.compile(r"np\.(?:float|u?int)\d+\(([^()]*)\)")
_SEPARATORS = str.maketrans(",;|", "   ")
_EMPTY = np.zeros(0, np.float32)


class PackedVector(bytes):
    """A vector's float32 numbers in a parsed table. Unlike an array, it can be hashed and compared as one cell."""

    __slots__ = ()


def as_vector(cell: object) -> np.ndarray | None:
    """A cell's numbers as float32, of which an empty cell has none. None if it holds something else.

    >>> as_vector("[ 0.5 -2. ]").tolist(), as_vector([1, 2]).tolist(), as_vector(None).tolist(), as_vector("[a, b]")
    ([0.5, -2.0], [1.0, 2.0], [], None)
    """
    if isinstance(cell, str):
        return _written_vector(cell)
    if isinstance(cell, PackedVector):
        return np.frombuffer(cell, np.float32)
    if not isinstance(cell, Sized):
        return _EMPTY if pd.isna(cell) else None
    try:
        numbers = np.asarray(cell)
        if numbers.dtype.kind in "US" or numbers.size not in numbers.shape:  # a batch of one vector will do
            return None
        with np.errstate(over="ignore"):
            return numbers.astype(np.float32).ravel()
    except (ValueError, TypeError, OverflowError):
        return None


def _written_vector(text: str) -> np.ndarray | None:
    """As JSON, Python, NumPy or PostgreSQL write it."""
    if not (found := _WRITTEN.fullmatch(text)):
        return _EMPTY if not text.strip() or re.match(PLACEHOLDER, text.strip()) else None
    items = _NUMPY_SCALAR.sub(r"\1", found[found.lastindex or 0]).replace("null", "nan").strip("[] ")
    try:
        with np.errstate(over="ignore"):
            return np.array(items.translate(_SEPARATORS).split(), np.float32)
    except ValueError:
        return None


def packed_vectors(column: pd.Series, width: int) -> np.ndarray:
    """Read a column of vectors.

    Args:
        column: Lists, arrays or their texts.
        width: The length that each must have.

    Returns:
        A `PackedVector` for each row, and None for an empty cell.

    Raises:
        InputError: For any other cell, or an infinite number. The message names the row.
    """
    first_row = 1 + (column.index.start if isinstance(column.index, pd.RangeIndex) else 0)
    packed = np.full(len(column), None, object)
    for place, cell in enumerate(column.to_numpy(object)):
        numbers = as_vector(cell)
        if numbers is None or len(numbers) not in (0, width) or np.isinf(numbers).any():
            held = "something else" if numbers is None else "an infinite one" if len(numbers) == width else len(numbers)
            raise InputError(
                f"Column {column.name!r} should hold lists of {width} numbers, but row {first_row + place} has {held}."
            )
        if len(numbers):
            packed[place] = cell if isinstance(cell, PackedVector) else PackedVector(numbers.tobytes())
    return packed


def unpacked_vectors(packed: pd.Series | np.ndarray, width: int) -> np.ndarray:
    """The reverse of `packed_vectors`: float32 (rows, width), with NaN in the rows of empty cells."""
    gap = np.full(width, np.nan, np.float32).tobytes()
    cells = [cell if isinstance(cell, bytes) else gap for cell in packed]
    return np.frombuffer(b"".join(cells), np.float32).reshape(len(cells), width)
