"""Cells of any type as text, and what counts as empty."""

import reprlib
import unicodedata
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# These stand for "no value" among numbers and dates only. As a category, NA may be Namibia.
PLACEHOLDER = r"(?i)^(n/?a|n\.a\.|<na>|nan|nat|null|none|nil|missing|unknown|\\N|[-–—?.]+|#[a-z/0]+[!?]?)$"

_NESTED = (list, tuple, set, dict, bytes, np.ndarray)
_TYPE_OF_OBJECTS = {
    "floating": "float64",
    "mixed-integer-float": "float64",
    "boolean": "boolean",
}


def narrowed(column: pd.Series) -> pd.Series:
    """Give a column of Python objects the type that all its values share, if they share one."""
    if column.dtype != object:
        return column
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found in _TYPE_OF_OBJECTS:
        return column.where(column.notna(), None).astype(_TYPE_OF_OBJECTS[found])
    if found == "integer" and column.dropna().abs().max() < 2**63:
        return column.astype("Int64")
    if found in ("date", "datetime", "datetime64"):
        return _as_datetimes(column)
    return column


def _as_datetimes(column: pd.Series) -> pd.Series:
    dates = pd.to_datetime(column, utc=True, errors="coerce").dt.tz_localize(None)
    if dates.count() == column.count():
        return dates
    # pandas 2 converts a column to nanoseconds, which cannot hold 9999-12-31.
    cells = [None if pd.isna(cell) else pd.Timestamp(cell).to_datetime64() for cell in column]
    return pd.Series(np.array(cells, "datetime64[us]"), column.index, name=column.name)


def _holds_decimals(column: pd.Series) -> bool:
    return column.dtype == object and pd.api.types.infer_dtype(column, skipna=True) == "decimal"


def computable(column: pd.Series) -> pd.Series:
    """Like `narrowed`, and decimals become integers or floats. As a key or as text, a decimal must stay exact."""
    if _holds_decimals(column):
        is_whole = all(cell.as_tuple().exponent == 0 for cell in column.dropna())
        cells = [None if pd.isna(cell) else int(cell) if is_whole else float(cell) for cell in column]
        column = pd.Series(cells, column.index, object, column.name)
    return narrowed(column)


def is_nested(column: pd.Series) -> bool:
    """Whether any cell is a list, a record or bytes."""
    return column.dtype == object and any(issubclass(kind, _NESTED) for kind in set(map(type, column.to_numpy())))


def _abridged(cell: object) -> object:
    return (
        reprlib.repr(cell[:7].tolist() if isinstance(cell, np.ndarray) else cell) if isinstance(cell, _NESTED) else cell
    )


def as_text(column: pd.Series) -> pa.Array:
    """Spell every cell of a column of any type. An empty cell becomes null."""
    column = narrowed(column)
    if column.dtype.kind in "iuf" or isinstance(column.dtype, pd.StringDtype):
        cells = pa.array(column, from_pandas=True)
    elif _holds_decimals(column):
        cells = pa.array(column.map("{:f}".format, na_action="ignore"), from_pandas=True)
    else:
        cells = pa.array((column.map(_abridged) if is_nested(column) else column).astype("string"), from_pandas=True)
    cells = cells.cast(pa.large_string())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def tidy(texts: pa.Array) -> pa.Array:
    """Trim texts, and bring their Unicode forms and spaces to one. A blank text becomes null."""
    if (is_odd := matches(texts, r"[^ -~]|  ")).any():
        odd = texts.filter(is_odd).dictionary_encode()
        forms = (unicodedata.normalize("NFKC", text) for text in odd.dictionary.to_pylist())
        plain = pa.array([" ".join(text.replace("\0", " ").split()) for text in forms], texts.type)
        texts = pc.replace_with_mask(texts, is_odd, plain.take(odd.indices))
    texts = pc.ascii_trim_whitespace(texts)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Whether `pattern` occurs in each text."""
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def contains(texts: pa.Array, part: str) -> np.ndarray:
    """Like `matches` for a plain text, and several times as fast."""
    return pc.match_substring(texts, part).fill_null(False).to_numpy(zero_copy_only=False)


def groups(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The named groups of `pattern` in each text, null where it does not occur."""
    found = pc.extract_regex(texts, pattern)
    return {field.name: values for field, values in zip(found.type, found.flatten(), strict=True)}


class Cells:
    """A column as text. The costly work is done once for each distinct value, and spread back over the rows."""

    def __init__(self, column: pd.Series) -> None:
        self.column = computable(column)

    @cached_property
    def texts(self) -> pa.Array:
        """Each row's tidied text, and null for an empty cell."""
        return self._encoded.dictionary_decode()

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        written = as_text(self.column).dictionary_encode()
        return tidy(written.dictionary).dictionary_encode().take(written.indices)

    @property
    def distinct(self) -> pa.Array:
        """Each text once, in the order in which they first occur."""
        return self._encoded.dictionary

    @cached_property
    def values(self) -> pa.Array:
        """The distinct texts, with null for those such as `n/a` that stand for no value."""
        return pc.if_else(matches(self.distinct, PLACEHOLDER), None, self.distinct)

    @property
    def n_filled(self) -> int:
        """The number of cells that are not empty."""
        return len(self._encoded) - self._encoded.null_count

    def spread(self, per_distinct: np.ndarray, empty: object) -> np.ndarray:
        """Turn one entry for each distinct text into one for each row."""
        padded = np.append(per_distinct, np.array([empty], dtype=per_distinct.dtype))
        return padded[self._encoded.indices.fill_null(-1).to_numpy()]
